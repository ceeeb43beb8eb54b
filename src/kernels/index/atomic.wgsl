// Combines integers into bins with atomics. Their sum or maximum is the same in any order, so results repeat.
// A sum has 64 bits, in two words: whoever makes the low word overflow carries into the high one.
//
// If the bins fit, a workgroup combines its items in CACHED bins of its own first, so that few atomics reach memory.
#if CACHED
var<workgroup> cache: array<array<atomic<u32>, CACHED>, WORDS>;
#end

#if ADDS
fn combine(bin: u32, value: vec2<u32>) {
    if ((value.x | value.y) == 0u) { return; }
    let high = value.y + u32(atomicAdd_totals(bin, 0u, value.x) > ~value.x);
    if (high != 0u) { atomicAdd_totals(bin, 1u, high); }
}
#else
fn combine(bin: u32, value: u32) {
    if (value > load_totals(bin, 0u)) { atomicMax_totals(bin, 0u, value); }
}
#end

fn take(bin: u32, value: Value_$T) {
#if !CACHED
    combine(bin, encode_$T(value));
#else
#if ADDS
    let words = encode_$T(value);
    let high = words.y + u32(atomicAdd(&cache[0][bin], words.x) > ~words.x);
    if (high != 0u) { atomicAdd(&cache[1][bin], high); }
#else
    if (value > atomicLoad(&cache[0][bin])) { atomicMax(&cache[0][bin], value); }
#end
#end
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
#if CACHED
    for (var bin = local; bin < parameters.bins; bin += INVOCATIONS) {
#unroll word WORDS
        atomicStore(&cache[$word][bin], 0u);
#end
    }
    workgroupBarrier();
#end
    let end = min((number + 1u) * parameters.share, parameters.items);
    for (var first = number * parameters.share + local; first < end; first += STEPS * INVOCATIONS) {
#unroll s STEPS
        let item_$s = min(first + $s * INVOCATIONS, end - 1u);
        let bin_$s = load_bins(item_$s);
        let value_$s = load_values(item_$s);
#end
#unroll s STEPS
        if ((bin_$s >= 0) & (first + $s * INVOCATIONS < end)) { take(u32(bin_$s), value_$s); }
#end
    }
#if CACHED
    workgroupBarrier();
    for (var bin = local; bin < parameters.bins; bin += INVOCATIONS) {
#if ADDS
        combine(bin, vec2(atomicLoad(&cache[0][bin]), atomicLoad(&cache[1][bin])));
#else
        combine(bin, atomicLoad(&cache[0][bin]));
#end
    }
#end
}
