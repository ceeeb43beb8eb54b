// Rows that kernels/matmul/int8_round.wgsl has rounded, times a quantized matrix, on packed dot products of bytes. A run
// of 32 products is an exact integer, which the two runs' scales then weigh. kernels/matmul/int8_tiled.wgsl or
// kernels/matmul/int8_gemv.wgsl follows.
struct Run {
    front: vec4<u32>,
    back: vec4<u32>,
    factors: vec2<f32>,
}

fn b_word(index: u32) -> u32 { return load_blocks(min(index, parameters.last_word)); }

fn b_words(index: u32) -> vec4<u32> {
    let words = load4_blocks(min(4u * index, parameters.last_word & ~3u));
    return vec4<u32>(words[0], words[1], words[2], words[3]);
}

// A run past the end has the last one's codes, and factors of zero.
fn run_of_a(row: u32, wanted: u32) -> Run {
    let run = min(wanted, parameters.runs - 1u);
    let front = load4_codes(4u * (2u * run * parameters.rows + row));
    let back = load4_codes(4u * ((2u * run + 1u) * parameters.rows + row));
    let factors = load2_factors(2u * (run * parameters.rows + row));
    return Run(vec4<u32>(front[0], front[1], front[2], front[3]), vec4<u32>(back[0], back[1], back[2], back[3]),
               select(vec2<f32>(), vec2<f32>(factors[0], factors[1]), wanted == run));
}

fn as_signed(codes: vec4<u32>, keeps_bias: bool) -> vec4<u32> {
    return select((codes + vec4((128u - u32(b_BIAS)) * 0x01010101u)) ^ vec4(0x80808080u), codes, keeps_bias);
}

fn run_of_b(column: u32, wanted: u32, keeps_bias: bool) -> Run {
    let run = min(column, parameters.columns - 1u) * parameters.runs + min(wanted, parameters.runs - 1u);
    let block = run / BLOCK_RUNS * BLOCK_BYTES;
    return Run(as_signed(b_codes(block, run % BLOCK_RUNS, 0u), keeps_bias),
               as_signed(b_codes(block, run % BLOCK_RUNS, 16u), keeps_bias), b_factors(block, run % BLOCK_RUNS, 0u));
}

fn dot_of(a_front: vec4<u32>, a_back: vec4<u32>, b_front: vec4<u32>, b_back: vec4<u32>) -> f32 {
    var sum = 0;
#unroll w 4
    sum = dot4I8Packed(a_front[$w], b_front[$w]) + sum;
    sum = dot4I8Packed(a_back[$w], b_back[$w]) + sum;
#end
    return f32(sum);
}
