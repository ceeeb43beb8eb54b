// top bits 32, low bits 64, group scales' low bits 8 and top bits 4, scale 2
const SOURCE_BIAS = 4.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    let top = SOURCE_plane(SOURCE_bytes(block, 0u, first), 1u, run, 2u);
    return top | SOURCE_plane(SOURCE_bytes(block + 32u + 32u * (run >> 2u), 0u, first), 2u, run & 3u, 0u);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let group = 2u * run + half;
    let top = (SOURCE_byte(block + 104u + (group & 3u)) >> (2u * (group >> 2u))) & 3u;
    let low = (SOURCE_byte(block + 96u + (group & 7u)) >> (4u * (group >> 3u))) & 15u;
    return vec2(SOURCE_half(block + 108u) * f32(i32((top << 4u) | low) - 32), 0.0);
}
