// group scales and depths 16, codes 64, scale 2, depth 2

fn SOURCE_codes(block: u32, run: u32, quad: u32) -> vec4<f32> {
    return quant_values(quant_plane(SOURCE_bytes(block + 16u + 32u * (run >> 2u), quad), 2u, run & 3u), 0.0);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let byte = SOURCE_byte(block + 2u * run + half);
    return vec2(SOURCE_half(block + 80u) * f32(byte & 15u), -SOURCE_half(block + 82u) * f32(byte >> 4u));
}
