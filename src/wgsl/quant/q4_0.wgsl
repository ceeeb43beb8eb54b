// scale 2, codes 16

fn SOURCE_codes(block: u32, run: u32, quad: u32) -> vec4<f32> {
    return quant_values(quant_plane(SOURCE_bytes(block + 2u, quad & 3u), 4u, quad >> 2u), 8.0);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    return vec2(SOURCE_half(block), 0.0);
}
