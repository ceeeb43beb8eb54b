// An invocation for each result. It suits batches of tiny matrices, whose operands the cache holds, and
// emulated dtypes, whose arithmetic hides the loads. It is also the quickest to compile.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let result = workgroup_number(id) * INVOCATIONS + local;
    if (result >= parameters.results) { return; }
    let column = result % parameters.columns;
    let row = result / parameters.columns % parameters.rows;
    let slice = slice_at(result / parameters.columns / parameters.rows);

    var sum = Value_$T();
    for (var k = slice.depth_start; k < slice.depth_end; k++) {
        sum = multiply_add_$T(load_a(slice.batch, row, k), load_b(slice.batch, k, column), sum);
    }
    store_product($slice, row, column, sum);
}
