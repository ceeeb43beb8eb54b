// For a device whose pack2x16float is IEEE's conversion: to the nearest, ties to even, and infinite past the largest
// f16. Its NaN has no sign and another payload, so that is still spelled out.
fn encode_f16(a: f32) -> u32 {
    return select(pack2x16float(vec2(a, 0.0)), 0x7e00u | ((encode_f32(a) >> 16u) & 0x8000u), isnan_f32(a));
}
