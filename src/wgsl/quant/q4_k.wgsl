// scale 2, depth 2, the runs' factors 12, codes 128
const SOURCE_BIAS = 0.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    return SOURCE_plane(SOURCE_bytes(block + 16u + 32u * (run >> 1u), 0u, first), 4u, run & 1u, 0u);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    return quant_six_bit_factors(SOURCE_sixteen(block, 0u), run);
}
