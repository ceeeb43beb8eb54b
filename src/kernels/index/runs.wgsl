// Combines the rows of a run of equal keys, which a sort has brought together; an invocation takes WIDTH columns.
// It reads only those in the run's last block of BLOCK rows, and what came before is in `carries`, so no run makes
// one invocation work long.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id) * INVOCATIONS + local;
    let run = number / parameters.column_groups;
    if (run >= parameters.runs) { return; }
    let column = (number - run * parameters.column_groups) * WIDTH;
    let start = u32(load_starts(run));
    let end = u32(load_ends(run));
    var totals = array<Value_$T, WIDTH>(
#unroll i WIDTH
        identity(),
#end
    );
    if (start < end) {
        let block = (end - 1u) / BLOCK;
        var row = max(start, block * BLOCK);
        if (start < row) {
            totals = load$WIDTH_carries(block - 1u, column);
        } else {
            totals = load$WIDTH_values(u32(load_sources(row)), column);
            row++;
        }
        for (; row < end; row++) {
            let values = load$WIDTH_values(u32(load_sources(row)), column);
#unroll i WIDTH
            totals[$i] = $op_$T(totals[$i], values[$i]);
#end
        }
    }
    store$WIDTH_totals(run, column, totals);
}
