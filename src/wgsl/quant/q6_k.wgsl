// low bits 128, top bits 64, signed group scales 16, scale 2

fn SOURCE_codes(block: u32, run: u32, quad: u32) -> vec4<f32> {
    let low_start = block + 64u * (run >> 2u) + 32u * (run & 1u);
    let low = quant_plane(SOURCE_bytes(low_start, quad), 4u, (run >> 1u) & 1u);
    let top = quant_plane(SOURCE_bytes(block + 128u + 32u * (run >> 2u), quad), 2u, run & 3u);
    return quant_values((top << 4u) | low, 32.0);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let factor = i32(SOURCE_byte(block + 192u + 2u * run + half) ^ 0x80u) - 128;
    return vec2(SOURCE_half(block + 208u) * f32(factor), 0.0);
}
