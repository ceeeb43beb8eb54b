// scale 2, top bits 4, low bits 16
const SOURCE_BIAS = 16.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    let low = SOURCE_plane(SOURCE_bytes(block + 6u, 0u, first & 15u), 4u, first >> 4u, 0u);
    return low | SOURCE_fifth_bits(SOURCE_four(block + 2u), first);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    return vec2(SOURCE_half(block), 0.0);
}
