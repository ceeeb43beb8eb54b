// Combines the values of a row's lanes in a fixed order; wgsl/lanes.h has the contract.
//
// With subgroups, a butterfly of shuffles combines as many lanes as a subgroup has, whatever its size, and a
// second one combines the subgroups' results. Without, the lanes are halved until one is left.
fn $name(start: Value_$T, local: u32, subgroup_size: u32) -> Value_$T {
    var value = start;
#if shuffles
#unroll level levels
    if ((1u << $level) < subgroup_size) {
        let other = decode_$T(subgroupShuffleXor(encode_$T(value), 1u << $level));
        value = $combined;
    }
#end
    if ($lanes > subgroup_size) {
        let size_bits = firstTrailingBit(subgroup_size);
        if ((local & (subgroup_size - 1u)) == 0u) {
            $exchange[local >> size_bits] = encode_$T(value);
        }
        workgroupBarrier();
        let parts = u32($lanes) >> size_bits;
        let first = ((local - local % $lanes) >> size_bits) + (local & (min(parts, subgroup_size) - 1u));
        value = decode_$T($exchange[first]);
        for (var part = subgroup_size; part < parts; part += subgroup_size) {
            let other = decode_$T($exchange[first + part]);
            value = $combined;
        }
        workgroupBarrier();
#unroll level partLevels
        if ((1u << $level) < min(parts, subgroup_size)) {
            let other = decode_$T(subgroupShuffleXor(encode_$T(value), 1u << $level));
            value = $combined;
        }
#end
    }
#else
    let lane = local / $spacing % $lanes;
    $exchange[local] = encode_$T(value);
    workgroupBarrier();
    for (var left = u32($lanes) / 2u; left > 0u; left /= 2u) {
        if (lane < left) {
            let other = decode_$T($exchange[local + left * $spacing]);
            value = $combined;
            $exchange[local] = encode_$T(value);
        }
        workgroupBarrier();
    }
    value = decode_$T($exchange[local - lane * $spacing]);
    workgroupBarrier();
#end
    return value;
}
