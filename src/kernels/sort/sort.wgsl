// One pass of a stable merge sort, a tile to a workgroup. Without MERGE it sorts each tile: ITEMS neighbours
// in an invocation's registers, then runs of doubling length through workgroup memory. Rows shorter than a
// tile share one. With MERGE it makes one tile of the merge of two sorted runs, from the parts that
// kernels/sort/split.wgsl found. Comparing serves keys of every width alike, and reads and writes memory in order.

var<workgroup> shared_keys: array<Key, TILE>;
var<private> keys: array<Value_$T, ITEMS>;
#if POSITIONS
var<workgroup> shared_positions: array<i32, TILE>;
var<private> positions: array<Value_i32, ITEMS>;
#end

// Spreads slots that lie ITEMS apart over the memory's banks, without padding, for which there is no room.
fn spread(slot: u32) -> u32 { return (slot ^ ((slot >> 5u) & 31u)) & (TILE - 1u); }

// Takes the ITEMS elements that follow the first `preceding` in the merge of the slots from `first` up to
// `second` with those from there up to `end`. Of equal keys, the first run's go first.
fn merge(first: u32, second: u32, end: u32, preceding: u32) {
    var low = preceding - min(preceding, end - second);
    var high = min(preceding, second - first);
#if PROBES
#unroll probe PROBES
    {
        let taken = low + (TILE >> ($probe + 1u));
        let overtaken = before(shared_keys[spread(second + preceding - taken)],
                               shared_keys[spread(first + taken - 1u)]);
        low = select(low, taken, (taken <= high) & !overtaken);
    }
#end
#else
    while (low < high) {
        let middle = (low + high) / 2u;
        let overtaken = before(shared_keys[spread(second + preceding - 1u - middle)],
                               shared_keys[spread(first + middle)]);
        if (overtaken) { high = middle; } else { low = middle + 1u; }
    }
#end
    var left = first + low;
    var right = second + preceding - low;
    var left_key = shared_keys[spread(left)];
    var right_key = shared_keys[spread(right)];
#unroll i ITEMS
    {
        let from_right = (right < end) & ((left >= second) | before(right_key, left_key));
        let slot = select(left, right, from_right);
#if POSITIONS
        positions[$i] = shared_positions[spread(slot)];
#end
        let next = shared_keys[spread(slot + 1u)];
        if (from_right) {
            keys[$i] = right_key;
            right_key = next;
            right += 1u;
        } else {
            keys[$i] = left_key;
            left_key = next;
            left += 1u;
        }
    }
#end
}

fn store(row: u32, at: u32) {
#if STORE_KEYS
    $store_first(row, at, keys);
#end
#if POSITIONS
    $store_$positions(row, at, positions);
#end
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id);
    if (number >= parameters.workgroups) { return; }
    let length = parameters.length;
    let tile = number % parameters.tiles;
    let start = tile * TILE;
    let count = min(TILE, length - start);
    let slot = local * ITEMS;

#if MERGE
    let row = number / parameters.tiles;
    let preceding = start % (2u * parameters.run);
    let first = start - preceding;
    let second = min(first + parameters.run, length);
    let split = u32(load_splits(row, tile));
    var next_split = second - first;
    if (start + TILE < min(second + parameters.run, length)) { next_split = u32(load_splits(row, tile + 1u)); }
    let from_first = next_split - split;
#unroll i ITEMS
    {
        let into = min($i * INVOCATIONS + local, count - 1u);
        let at = into + select(second + preceding - next_split, first + split, into < from_first);
        keys[$i] = load_keys(row, at);
#if POSITIONS
        positions[$i] = load_positions(row, at);
#end
    }
#end
#unroll i ITEMS
    shared_keys[spread($i * INVOCATIONS + local)] = keys[$i];
#if POSITIONS
    shared_positions[spread($i * INVOCATIONS + local)] = positions[$i];
#end
#end
    workgroupBarrier();
    if (slot < count) {
        merge(0u, from_first, count, slot);
        store(row, start + slot);
    }
#else
    // Each row has `run` slots, a power of two.
    let row = (number / parameters.tiles) * (TILE / parameters.run) + slot / parameters.run;
    let at = slot % parameters.run;
    let end = slot - at + count;
    let live = row < parameters.rows && at < count;
    if (live) {
        keys = $load_keys(row, start + at);
#if POSITIONS
#unroll i ITEMS
        positions[$i] = i32(start + at) + $i;
#end
#end
        // Odd-even transposition swaps only neighbours, so it is stable.
        for (var sweep = 0u; sweep < ITEMS / 2u; sweep++) {
#unroll step SWAPS
            {
                const LOW = ($step * 2u + $step / (ITEMS / 2u)) % ITEMS;
                if ((at + LOW + 1u < count) & before(keys[LOW + 1u], keys[LOW])) {
                    let key = keys[LOW];
                    keys[LOW] = keys[LOW + 1u];
                    keys[LOW + 1u] = key;
#if POSITIONS
                    let position = positions[LOW];
                    positions[LOW] = positions[LOW + 1u];
                    positions[LOW + 1u] = position;
#end
                }
            }
#end
        }
    }
    for (var run = ITEMS; run < parameters.run; run *= 2u) {
        workgroupBarrier();
#unroll i ITEMS
        shared_keys[spread(slot + $i)] = keys[$i];
#if POSITIONS
        shared_positions[spread(slot + $i)] = positions[$i];
#end
#end
        workgroupBarrier();
        let first = slot & ~(2u * run - 1u);
        if (live) { merge(first, min(first + run, end), min(first + 2u * run, end), slot - first); }
    }
    if (live) { store(row, start + at); }
#end
}
