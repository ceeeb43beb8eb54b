// One rounded row. A team of LANES invocations takes OUTPUTS columns, and deals their runs out among its lanes,
// STEPS at a time, so that a team's loads are of neighbouring blocks.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32, $subgroupInput) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let first = (number * INVOCATIONS + local) / LANES * OUTPUTS;
    let lane = local % LANES;
    // Codes that fit a signed byte stay as they are, and the row's sum makes up for their bias.
    let bias = u32(b_BIAS) % 128u;
#unroll l OUTPUTS
    var sum_$l = 0.0;
#end
    for (var start = lane; start < parameters.runs; start += STEPS * LANES) {
#unroll s STEPS
#unroll l OUTPUTS
        let b_$s_$l = run_of_b(first + $l, start + $s * LANES, b_BIAS < 128.0);
#end
#end
#unroll s STEPS
        let a_$s = run_of_a(0u, start + $s * LANES);
#unroll l OUTPUTS
        sum_$l += (dot_of(a_$s.front, a_$s.back, b_$s_$l.front, b_$s_$l.back) * a_$s.factors.x -
                   f32(bias) * a_$s.factors.y) * b_$s_$l.factors.x;
#if HAS_OFFSETS
        sum_$l += b_$s_$l.factors.y * a_$s.factors.y;
#end
#end
#end
    }

    var own = 0.0;
#unroll l OUTPUTS
    own = select(own, sum_of_lanes(sum_$l, local, subgroup_size), lane == $l);
#end
    if (lane < OUTPUTS && first + lane < parameters.columns) { store_product(0u, first + lane, own); }
}
