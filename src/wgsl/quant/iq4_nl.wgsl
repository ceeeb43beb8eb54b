// scale 2, indices into a table 16
const SOURCE_BIAS = 128.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    return SOURCE_look_up(SOURCE_plane(SOURCE_bytes(block, 2u, first & 15u), 4u, first >> 4u, 0u), quant_iq4_table());
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    return vec2(SOURCE_scale(block), 0.0);
}
