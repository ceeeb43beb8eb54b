// Rounds each run of 32 values to signed bytes and a scale, for kernels/matmul/int8.wgsl. Eight invocations take a run,
// and the next eight that of the next row. The codes are stored as (run, half, row, 4 words), and the factors as
// (run, row, 2): the scale, and the sum of the rounded values.
//
// If it NORMALISES, there is one row, and each workgroup works out its RMS norm's factor.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32, $subgroupInput) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let wanted = (number * INVOCATIONS + local) / 8u;
    let item = min(wanted, parameters.runs * parameters.rows - 1u);
    let run = item / parameters.rows;
    let row = item % parameters.rows;
    let values = load4_values(row, run * 32u + local % 8u * 4u);
    var quad = vec4<f32>(values[0], values[1], values[2], values[3]);
#if NORMALISES
    var sum_of_squares = 0.0;
    for (var start = 4u * local; start < 32u * parameters.runs; start += 16u * INVOCATIONS) {
#unroll s 4
        let at_$s = start + $s * 4u * INVOCATIONS;
        let squares_$s = load4_squares(0u, min(at_$s, 32u * parameters.runs - 4u));
        sum_of_squares += select(0.0, squares_$s[0] + squares_$s[1] + squares_$s[2] + squares_$s[3],
                                 at_$s < 32u * parameters.runs);
#end
    }
    quad *= rsqrt_f32(divide_f32(sum_of_all(sum_of_squares, local, subgroup_size), load_count()) + load_epsilon());
#end

    // Compared as bits, so that an infinity or a NaN reaches the scale and with it the row's results.
    let sizes = bitcast<vec4<u32>>(quad) & vec4(0x7fffffffu);
    let own_size = max(max(sizes.x, sizes.y), max(sizes.z, sizes.w));
    let largest = bitcast<f32>(greatest_of_run(own_size, local, subgroup_size));
    let codes = pack4x8snorm(quad * select(0.0, 1.0 / largest, largest > 0x1p-120f));
    let sum = sum_of_run(dot4I8Packed(codes, 0x01010101u), local, subgroup_size);
    if (wanted != item) { return; }
    store_codes(4u * ((2u * run + local / 4u % 2u) * parameters.rows + row) + local % 4u, codes);
    let scale = largest / 127.0;
    if (local % 8u == 0u) { store2_factors(2u * item, array<Value_f32, 2>(scale, scale * f32(sum))); }
}
