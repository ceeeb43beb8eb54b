// group scales and depths 16, codes 64, scale 2, depth 2
const SOURCE_BIAS = 0.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    return SOURCE_plane(SOURCE_bytes(block + 16u + 32u * (run >> 2u), 0u, first), 2u, run & 3u, 0u);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let byte = SOURCE_byte(block + 2u * run + half);
    return vec2(SOURCE_half(block + 80u) * f32(byte & 15u), -SOURCE_half(block + 82u) * f32(byte >> 4u));
}
