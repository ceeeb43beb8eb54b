// What the matmul kernels share. A slice is one product of the batch over one part of the depth; a split
// product has several parts, whose sums are added afterwards.
struct Slice {
    part: u32,
    batch: u32,
    depth_start: u32,
    depth_end: u32,
}

fn slice_at(number: u32) -> Slice {
#if SPLIT
    let part = number / parameters.batches;
    let start = part * parameters.part_depth;
    return Slice(part, number % parameters.batches, start, min(start + parameters.part_depth, parameters.depth));
#else
    return Slice(0u, number, 0u, parameters.depth);
#end
}
