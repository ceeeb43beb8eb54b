// scale 2, the runs' scales' top bits 2 and low bits 4, indices into a table 128
const SOURCE_BIAS = 128.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    let bytes = SOURCE_bytes(block + 8u + 16u * run, 0u, first & 15u);
    return SOURCE_look_up(SOURCE_plane(bytes, 4u, first >> 4u, 0u), quant_iq4_table());
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let top = (SOURCE_word(block >> 2u) >> (16u + 2u * run)) & 3u;
    let low = (SOURCE_word((block >> 2u) + 1u) >> (4u * run)) & 15u;
    return vec2(SOURCE_half(block) * f32(i32((top << 4u) | low) - 32), 0.0);
}
