// low bits 128, top bits 64, signed group scales 16, scale 2
const SOURCE_BIAS = 32.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    let low = SOURCE_bytes(block + 64u * (run >> 2u) + 32u * (run & 1u), 0u, first);
    let top = SOURCE_bytes(block + 128u + 32u * (run >> 2u), 0u, first);
    return SOURCE_plane(top, 2u, run & 3u, 4u) | SOURCE_plane(low, 4u, (run >> 1u) & 1u, 0u);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let factor = i32(SOURCE_byte(block + 192u + 2u * run + half) ^ 0x80u) - 128;
    return vec2(SOURCE_half(block + 208u) * f32(factor), 0.0);
}
