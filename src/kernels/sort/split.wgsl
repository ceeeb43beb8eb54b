// Before a merge of pairs of sorted runs: for each tile of the result, how many of the elements that precede
// it in its pair come from the first run. Searching here, all at once, spares each merging workgroup a chain
// of dependent loads.

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id) * INVOCATIONS + local;
    let row = number / parameters.tiles;
    if (row >= parameters.rows) { return; }
    let tile = number % parameters.tiles;
    let preceding = (tile * TILE) % (2u * parameters.run);
    let first = tile * TILE - preceding;
    let second = min(first + parameters.run, parameters.length);
    let end = min(second + parameters.run, parameters.length);

    var low = preceding - min(preceding, end - second);
    var high = min(preceding, second - first);
    while (low < high) {
        // The loads of three probes wait together.
#unroll i 3
        let middle_$i = low + (high - low) * ($i + 1u) / 4u;
        let overtaken_$i = before(load_keys(row, second + preceding - 1u - middle_$i),
                                  load_keys(row, first + middle_$i));
#end
#unroll i 3
        if (overtaken_$i) { high = min(high, middle_$i); } else { low = middle_$i + 1u; }
#end
    }
    store_splits(row, tile, i32(low));
}
