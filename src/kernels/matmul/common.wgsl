// What the matmul kernels share. A slice is one product of the batch over one split of the depth; a split
// product has several splits, whose sums are added afterwards.
struct Slice {
    split: u32,
    batch: u32,
    depth_start: u32,
    depth_end: u32,
}

fn slice_at(number: u32) -> Slice {
#if SPLIT
    let split = number / parameters.batches;
    let start = split * parameters.depth_of_split;
    return Slice(split, number % parameters.batches, start, min(start + parameters.depth_of_split, parameters.depth));
#else
    return Slice(0u, number, 0u, parameters.depth);
#end
}
