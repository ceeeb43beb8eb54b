// scale 2, minimum 2, top bits 4, low bits 16
const SOURCE_BIAS = 0.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    let low = SOURCE_plane(SOURCE_bytes(block + 8u, 0u, first & 15u), 4u, first >> 4u, 0u);
    return low | SOURCE_fifth_bits(SOURCE_word((block >> 2u) + 1u), first);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    return vec2(SOURCE_half(block), SOURCE_half(block + 2u));
}
