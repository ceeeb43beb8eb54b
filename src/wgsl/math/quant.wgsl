// What the quantized loads in wgsl/quant share. They handle codes four to a word, one to a byte.

// The codes less `bias`. Each is masked into a float at the place where its lowest bit is worth 1,
// which is exact and cheaper than a conversion.
fn quant_values(codes: u32, bias: f32) -> vec4<f32> {
    let halves = vec4(codes, codes, codes >> 16u, codes >> 16u);
    let fields = halves & vec4(0xffu, 0xff00u, 0xffu, 0xff00u);
    let powers = vec4(0x1p23f, 0x1p15f, 0x1p23f, 0x1p15f);
    return bitcast<vec4<f32>>(fields | bitcast<vec4<u32>>(powers)) - (powers + bias);
}

// The scale and the offset of a run of Q4_K or Q5_K, from the block's first 16 bytes: a scale and a depth,
// and six-bit factors for each. The first four runs have those in a byte of the second and of the third
// word. The others have a byte of the fourth, below the two bits that those leave free.
fn quant_six_bit_factors(head: vec4<u32>, run: u32) -> vec2<f32> {
    let shift = 8u * (run & 3u);
    let bytes = head.yz >> vec2(shift);
    let nibbles = vec2(head.w >> shift, head.w >> (shift + 4u)) & vec2(15u);
    let factors = select(((bytes >> vec2(2u)) & vec2(48u)) | nibbles, bytes & vec2(63u), run < 4u);
    return vec2<f32>(factors) * vec2(decode_f16(head.x & 0xffffu), -decode_f16(head.x >> 16u));
}

// The 16 values of IQ4_NL and IQ4_XS, each plus 128 in a byte.
fn quant_iq4_table() -> vec4<u32> { return vec4(0x3f2d1801u, 0x766a5d4fu, 0xa6998d81u, 0xf1d9c5b5u); }
