
// The entry point of a custom kernel without a grid: one invocation for each element of the first output.
@compute @workgroup_size(ELEMENTS_PER_WORKGROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let index = workgroup_number(id) * ELEMENTS_PER_WORKGROUP + local;
    if (index < parameters.elements) { element(index); }
}
