// A binary search for each value.

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let query = workgroup_number(workgroup_id) * INVOCATIONS + local;
    if (query >= parameters.queries) { return; }
    let value = load_values(0u, query);
    var low = 0u;
    var high = parameters.length;
    while (low < high) {
        let middle = (low + high) / 2u;
#if RIGHT
        let later = !before(value, load_sorted(0u, middle));
#else
        let later = before(load_sorted(0u, middle), value);
#end
        if (later) { low = middle + 1u; } else { high = middle; }
    }
    store_places(query, i32(low));
}
