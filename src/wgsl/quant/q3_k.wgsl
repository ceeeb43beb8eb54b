// top bits 32, low bits 64, group scales' low bits 8 and top bits 4, scale 2

fn SOURCE_codes(block: u32, run: u32, quad: u32) -> vec4<f32> {
    let top = quant_plane(SOURCE_bytes(block, quad), 1u, run);
    let low = quant_plane(SOURCE_bytes(block + 32u + 32u * (run >> 2u), quad), 2u, run & 3u);
    return quant_values((top << 2u) | low, 4.0);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let group = 2u * run + half;
    let top = quant_plane(SOURCE_byte(block + 104u + (group & 3u)), 2u, group >> 2u);
    let low = quant_plane(SOURCE_byte(block + 96u + (group & 7u)), 4u, group >> 3u);
    return vec2(SOURCE_half(block + 108u) * f32(i32((top << 4u) | low) - 32), 0.0);
}
