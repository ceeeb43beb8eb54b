// exponent 1, four-bit floats 16
const SOURCE_BIAS = 128.0f;

// The table holds twice the floats' values, which makes them whole.
fn SOURCE_codes(block: u32, run: u32, first: u32) -> SOURCE_Codes {
    let table = vec4(0x83828180u, 0x8c888684u, 0x7d7e7f80u, 0x74787a7cu);
    return SOURCE_look_up(SOURCE_plane(SOURCE_bytes(block + 1u, 0u, first & 15u), 4u, first >> 4u, 0u), table);
}

// 2^(exponent - 128), which is subnormal for the lowest two.
fn SOURCE_factors(block: u32, run: u32, half: u32) -> vec2<f32> {
    let exponent = SOURCE_byte(block);
    return vec2(bitcast<f32>(select((exponent - 1u) << 23u, 0x00200000u << (exponent & 1u), exponent < 2u)), 0.0);
}
