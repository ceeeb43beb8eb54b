// What the quantized loads in wgsl/quant share. They handle codes four at a time, one to a byte.

// The codes less `bias`. Each is masked into a float at the place where its lowest bit is worth 1,
// which is exact and cheaper than a conversion.
fn quant_values(codes: u32, bias: f32) -> vec4<f32> {
    let halves = vec4(codes, codes, codes >> 16u, codes >> 16u);
    let fields = halves & vec4(0xffu, 0xff00u, 0xffu, 0xff00u);
    let powers = vec4(0x1p23f, 0x1p15f, 0x1p23f, 0x1p15f);
    return bitcast<vec4<f32>>(fields | bitcast<vec4<u32>>(powers)) - (powers + bias);
}

// Field number `plane`, of `bits` bits, of each byte.
fn quant_plane(bytes: u32, bits: u32, plane: u32) -> u32 {
    return (bytes >> (bits * plane)) & (((1u << bits) - 1u) * 0x01010101u);
}

// Nibble number `quad` of `bits`, as the fifth bit of each byte.
fn quant_fifth_bits(bits: u32, quad: u32) -> u32 {
    return (((bits >> (4u * quad)) & 15u) * 0x02040810u) & 0x10101010u;
}

// The six-bit scale and depth of a run of Q4_K or Q5_K. The first four runs have a byte of `scales`
// and of `depths` each. The others have a byte of `rest`, below the two bits that those leave free.
fn quant_six_bit_factors(scales: u32, depths: u32, rest: u32, run: u32) -> vec2<f32> {
    let shift = 8u * (run & 3u);
    let bytes = vec2(scales >> shift, depths >> shift);
    let nibbles = vec2(rest >> shift, rest >> (shift + 4u)) & vec2(15u);
    return vec2<f32>(select(((bytes >> vec2(2u)) & vec2(48u)) | nibbles, bytes & vec2(63u), run < 4u));
}
