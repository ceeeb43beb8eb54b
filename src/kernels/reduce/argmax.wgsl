// The first greatest of each stretch of a row of i32. LANES invocations share a stretch, and each keeps the best that
// it has seen; only those meet as the 64-bit keys that kernels/reduce/argmax.c describes.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32, $subgroupInput) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = number * (INVOCATIONS / LANES) + local / LANES;
    let row = min(job / parameters.stretches, parameters.rows - 1u);
    let stretch = job % parameters.stretches;
    let end = min((stretch + 1u) * parameters.stretch_length, parameters.length);
    let last_run = (end - 1u) / WIDTH * WIDTH;

    // No value is this low. A run that is loaded again, past the end, is no better than it was.
    var best = i32(-2147483648);
    var place = 0u;
    for (var first = stretch * parameters.stretch_length + local % LANES * WIDTH; first < end; first += STEPS * LANES * WIDTH) {
#unroll s STEPS
        let at_$s = min(first + $s * LANES * WIDTH, last_run);
        let run_$s = load$WIDTH_values(row, at_$s);
#end
#unroll s STEPS
#unroll i WIDTH
        place = select(place, at_$s + $i, run_$s[$i] > best);
        best = max(best, run_$s[$i]);
#end
#end
    }
    let key = subtract_i64(vec2(0u, bitcast<u32>(max(best, -2147483647))), vec2(select(parameters.length, place, best > i32(-2147483648)), 0u));
    let greatest = greatest_key(key, local, subgroup_size);
    if ((local % LANES == 0u) & (job < parameters.rows * parameters.stretches)) { store_keys(row, stretch, greatest); }
}
