// Loads from one buffer of quantized blocks; wgsl/quant.h has the contract. SOURCE stands for the
// buffer's name. A block is one or eight runs of 32 values, and a run is eight quads. A format's file
// opens with its fields and their bytes, and gives
//
//   SOURCE_codes(block, run, quad)    four codes, as floats
//   SOURCE_factors(block, run, half)  the scale and the offset that turn 16 codes into values
//
// The wide loads pass constants for `quad` and `half`, so the compiler reads each word once.

fn SOURCE_byte(address: u32) -> u32 {
    return (SOURCE_word(address >> 2u) >> (8u * (address & 3u))) & 0xffu;
}

fn SOURCE_half(address: u32) -> f32 {
    return decode_f16((SOURCE_word(address >> 2u) >> (8u * (address & 2u))) & 0xffffu);
}

// Four-byte field number `index` from the even address `start`.
fn SOURCE_bytes(start: u32, index: u32) -> u32 {
    let low = SOURCE_word((start >> 2u) + index);
    let high = SOURCE_word((start >> 2u) + index + 1u);
    return select(low, (low >> 16u) | (high << 16u), (start & 2u) != 0u);
}

fn SOURCE_quad(block: u32, run: u32, quad: u32, factors: vec2<f32>) -> vec4<f32> {
    return SOURCE_codes(block, run, quad) * factors.x + factors.y;
}

fn SOURCE_load4(block: u32, index: u32) -> vec4<f32> {
    let run = index >> 5u;
    return SOURCE_quad(block, run, (index >> 2u) & 7u, SOURCE_factors(block, run, (index >> 4u) & 1u));
}

fn SOURCE_load(block: u32, index: u32) -> f32 {
    let values = SOURCE_load4(block, index);
    let pair = select(values.xy, values.zw, (index & 2u) != 0u);
    return select(pair.x, pair.y, (index & 1u) != 0u);
}

fn SOURCE_load8(block: u32, index: u32) -> array<vec4<f32>, 2> {
    let run = index >> 5u;
    let quad = (index >> 2u) & 6u;
    let factors = SOURCE_factors(block, run, quad >> 2u);
    return array(SOURCE_quad(block, run, quad, factors), SOURCE_quad(block, run, quad | 1u, factors));
}

fn SOURCE_load32(block: u32, index: u32) -> array<vec4<f32>, 8> {
    let run = index >> 5u;
    let first = SOURCE_factors(block, run, 0u);
    let second = SOURCE_factors(block, run, 1u);
    return array(
        SOURCE_quad(block, run, 0u, first), SOURCE_quad(block, run, 1u, first),
        SOURCE_quad(block, run, 2u, first), SOURCE_quad(block, run, 3u, first),
        SOURCE_quad(block, run, 4u, second), SOURCE_quad(block, run, 5u, second),
        SOURCE_quad(block, run, 6u, second), SOURCE_quad(block, run, 7u, second),
    );
}
