// Rounds each run of 32 values to signed bytes and a scale, for matmul_int8.wgsl. An invocation takes one run,
// and neighbours take neighbouring rows. The codes are stored as (run, half, row, 4 words), and the factors as
// (run, row, 2): the scale, and the sum of the rounded values.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id) * INVOCATIONS + local;
    let run = number / parameters.rows;
    let row = number % parameters.rows;
    if (run >= parameters.runs) { return; }
    let values = load32_values(row, run * 32u);

    // Compared as bits, so that an infinity or a NaN reaches the scale and with it the row's results.
    var sizes = vec4<u32>();
#unroll q 8
    let quad_$q = vec4<f32>(values[4 * $q], values[4 * $q + 1], values[4 * $q + 2], values[4 * $q + 3]);
    sizes = max(sizes, bitcast<vec4<u32>>(quad_$q) & vec4(0x7fffffffu));
#end
    let largest = bitcast<f32>(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
    let inverse = select(0.0, 1.0 / largest, largest > 0x1p-120f);

    var sum = 0;
#unroll q 8
    let codes_$q = pack4x8snorm(quad_$q * inverse);
    sum += dot4I8Packed(codes_$q, 0x01010101u);
#end
    let front = 4u * (2u * run * parameters.rows + row);
    store4_codes(front, array<Value_u32, 4>(codes_0, codes_1, codes_2, codes_3));
    store4_codes(front + 4u * parameters.rows, array<Value_u32, 4>(codes_4, codes_5, codes_6, codes_7));
    let scale = largest / 127.0;
    store2_factors(2u * number, array<Value_f32, 2>(scale, scale * f32(sum)));
}
