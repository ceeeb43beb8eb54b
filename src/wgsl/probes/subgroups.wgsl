// Kernels take the lane of an invocation to be its index modulo the subgroup's size, and shuffle by it. Intel's
// drivers may report a larger size than they run, and WGSL allows any order.
@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) local: u32, @builtin(subgroup_size) size: u32,
        @builtin(subgroup_invocation_id) lane: u32) {
    var holds = (countOneBits(size) == 1u) & (size >= 4u) & (lane == local % size);
    holds &= subgroupAdd(1u | parameters.zero) == size;
    for (var distance = 1u; distance < size; distance <<= 1u) {
        holds &= subgroupShuffleXor(local, distance) == (local ^ distance);
    }
    report(fails_unless(holds, SUBGROUPS));
}
