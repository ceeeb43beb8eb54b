// What the kernels on subgroup matrices share. Operands wait in workgroup memory as runs of eight f16, and a
// fragment is what one subgroup multiplies at a time, with f32 sums.
alias Left = subgroup_matrix_left<f16, FRAGMENT_DEPTH, FRAGMENT_ROWS>;
alias Right = subgroup_matrix_right<f16, FRAGMENT_COLUMNS, FRAGMENT_DEPTH>;
alias Sums = subgroup_matrix_result<f32, FRAGMENT_COLUMNS, FRAGMENT_ROWS>;

fn pair(low: f32, high: f32) -> u32 { return bitcast<u32>(vec2<f16>(vec2(low, high))); }

fn packed(run: array<f32, 8>) -> vec4<u32> {
    return vec4(pair(run[0], run[1]), pair(run[2], run[3]), pair(run[4], run[5]), pair(run[6], run[7]));
}

// Clears the elements of a run that starts at `first` from `end` on.
fn before(run: vec4<u32>, first: u32, end: u32) -> vec4<u32> {
    let places = first + vec4(0u, 2u, 4u, 6u);
    return run & select(select(vec4(0u), vec4(0xffffu), places < vec4(end)), vec4(0xffffffffu), places + 1u < vec4(end));
}
