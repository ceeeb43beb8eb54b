// Running totals of one tile of each of a few lines. An invocation scans ITEMS neighbours in registers, and
// the `lanes` invocations of a line combine their totals by doubling distances. With TOTALS it stores only
// the tile's total; the scan of those totals comes back as `carries`, so no workgroup waits for another.
//
// Nothing is combined with an identity, which a complex product with an infinity would notice. What is loaded
// past the end reaches only positions past the end.

var<workgroup> totals: array<Value_$T, INVOCATIONS>;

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
    let lanes = parameters.lanes;
    let lines = INVOCATIONS / lanes;
    // Neighbouring invocations take whichever of lanes and lines are neighbours in memory.
    let along = parameters.inners == 1u;
    let lane = select(local / lines, local % lanes, along);
    let lane_step = select(lines, 1u, along);
    let line = (number / parameters.tiles) * lines + select(local % lines, local / lanes, along);
    let outer = line / parameters.inners;
    let inner = line % parameters.inners;
    let tile = number % parameters.tiles;
    let start = tile * lanes * ITEMS;
    let first = start + lane * ITEMS;
    let last = first + ITEMS - 1u;
    let live = line < parameters.lines && first < parameters.length;

    var items: array<Value_$T, ITEMS>;
    if (live) { items = $load(outer, first, inner); }
#unroll i LATER_ITEMS
    if (joined(first + u32($i), first + u32($i) + 1u)) { items[$i + 1] = $op_$T(items[$i], items[$i + 1]); }
#end

    var total = items[ITEMS - 1u];
    totals[local] = total;
    for (var distance = 1u; distance < lanes; distance *= 2u) {
        workgroupBarrier();
        if (lane >= distance && joined(last - distance * ITEMS, last)) {
            total = $op_$T(totals[local - distance * lane_step], total);
        }
        workgroupBarrier();
        totals[local] = total;
    }

#if TOTALS
    if (live && lane == lanes - 1u) { store_result(outer, tile, inner, total); }
#else
    workgroupBarrier();
    if (!live) { return; }
    if (first > 0u) {
        var before = totals[local - select(0u, lane_step, lane > 0u)];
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
