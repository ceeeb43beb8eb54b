// Running totals of one tile of each of a few sequences. An invocation scans ITEMS neighbours in registers, and
// the `lanes` invocations of a sequence combine their totals four at a time, at growing distances. With TOTALS it
// stores only the tile's total; the scan of those comes back as `carries`, so no workgroup waits for another.
//
// Nothing is combined with an identity, which a complex product with an infinity would notice. What is loaded
// past the end reaches only positions past the end.

var<workgroup> totals: array<array<Value_$T, INVOCATIONS>, 2>;

// Whether the total at `later` includes the element at `earlier`. Equal keys are neighbours.
fn joined(earlier: u32, later: u32) -> bool {
#if KEYED
    let last = parameters.length - 1u;
    return load_keys(min(earlier, last)) == load_keys(min(later, last));
#else
    return true;
#end
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id);
    if (number >= parameters.workgroups) { return; }
    let lanes = 1u << parameters.lane_bits;
    let sequence_bits = countTrailingZeros(INVOCATIONS) - parameters.lane_bits;
    let block = number / parameters.tiles;
    let tile = number - block * parameters.tiles;
    // Neighbouring invocations take whichever of lanes and sequences are neighbours in memory.
#if ALONG
    let lane = local & (lanes - 1u);
    let lane_step = 1u;
    let sequence = (block << sequence_bits) + (local >> parameters.lane_bits);
    let outer = sequence;
    let inner = 0u;
#else
    let lane = local >> sequence_bits;
    let lane_step = 1u << sequence_bits;
    let sequence = (block << sequence_bits) + (local & (lane_step - 1u));
    let outer = sequence / parameters.inners;
    let inner = sequence - outer * parameters.inners;
#end
    let start = tile * lanes * ITEMS;
    let first = start + lane * ITEMS;
    let last = first + ITEMS - 1u;
    let live = sequence < parameters.sequences && first < parameters.length;

    var items: array<Value_$T, ITEMS>;
    if (live) { items = $load(outer, first, inner); }
#unroll i LATER_ITEMS
    if (joined(first + u32($i), first + u32($i) + 1u)) { items[$i + 1] = $op_$T(items[$i], items[$i + 1]); }
#end

    var total = items[ITEMS - 1u];
    // Writing to each side alternately takes one barrier a step.
    var side = 0u;
    totals[side][local] = total;
    workgroupBarrier();
    for (var distance = 1u; distance < lanes; distance *= 4u) {
#unroll i 3
        {
            let back = ($i + 1u) * distance;
            if (lane >= back) {
                if (joined(last - back * ITEMS, last)) {
                    total = $op_$T(totals[side][local - back * lane_step], total);
                }
            }
        }
#end
        side ^= 1u;
        totals[side][local] = total;
        workgroupBarrier();
    }

#if TOTALS
    if (live && lane == lanes - 1u) { store_result(outer, tile, inner, total); }
#else
    if (!live) { return; }
    if (first > 0u) {
        var before = totals[side][local - select(0u, lane_step, lane > 0u)];
        if (tile > 0u && joined(start - 1u, first - 1u)) {
            let carry = load_carries(outer, tile - 1u, inner);
            if (lane > 0u) { before = $op_$T(carry, before); } else { before = carry; }
        }
#unroll i ITEMS
        if (joined(first - 1u, first + u32($i))) { items[$i] = $op_$T(before, items[$i]); }
#end
    }
    $store(outer, first, inner, items);
#end
}
