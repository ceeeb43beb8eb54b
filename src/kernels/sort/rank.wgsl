// Merges all the sorted tiles of a row in one pass: an element's place is the number of those that precede it,
// which a binary search finds in each tile. For a few tiles, that costs less than a dispatch for each doubling.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id) * INVOCATIONS + local;
    let row = number / parameters.length;
    if (row >= parameters.rows) { return; }
    let at = number - row * parameters.length;
    let key = load_keys(row, at);
    var rank = 0u;
    for (var first = 0u; first < parameters.length; first += SEARCHES * TILE) {
#unroll s SEARCHES
        let start_$s = first + $s * TILE;
        let end_$s = min(start_$s + TILE, parameters.length);
        var passed_$s = start_$s;
#end
        for (var stride = TILE; stride > 0u; stride >>= PROBES) {
#unroll probe PROBES
#unroll s SEARCHES
            {
                let next = passed_$s + (stride >> $probe);
                let other = load_keys(row, min(next, end_$s) - 1u);
                // Of equal keys, the earlier goes first.
                let precedes = select(before(other, key), !before(key, other), next <= at);
                passed_$s = select(passed_$s, next, precedes & (next <= end_$s));
            }
#end
#end
        }
#unroll s SEARCHES
        rank += passed_$s - start_$s;
#end
    }
#if STORE_KEYS
    store_first(row, rank, key);
#end
#if POSITIONS
    store_$positions(row, rank, load_positions(row, at));
#end
}
