// scale 2, depth 2, the runs' scales and depths 12, codes 128

fn SOURCE_codes(block: u32, run: u32, quad: u32) -> vec4<f32> {
    return quant_values(quant_plane(SOURCE_bytes(block + 16u + 32u * (run >> 1u), quad), 4u, run & 1u), 0.0);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let factors = quant_six_bit_factors(
        SOURCE_bytes(block, 1u), SOURCE_bytes(block, 2u), SOURCE_bytes(block, 3u), run);
    return factors * vec2(SOURCE_half(block), -SOURCE_half(block + 2u));
}
