// scale 2, signed codes 32
const SOURCE_BIAS = 128.0f;

fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    return SOURCE_bytes(block, 2u, first) ^ SOURCE_Codes(0x80808080u);
}

fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    return vec2(SOURCE_scale(block), 0.0);
}
