// What the attention kernels share. Both walk the keys a tile at a time and keep, for each query, the greatest
// score so far, the sum of the weights relative to it, and the weighted sum of the values, so no score is
// stored. A split job deals the tiles out one by one, which keeps the splits even however few keys are
// visible.
struct Job {
    batch: u32,
    split: u32,
    rows: u32,
    columns: u32,
}

fn job_at(number: u32) -> Job {
    let columns = number % parameters.column_groups;
    let rest = number / parameters.column_groups;
    let slices = rest / parameters.row_groups;
    // Under a causal mask the last rows have the most work, so they start first.
    let rows = parameters.row_groups - 1u - rest % parameters.row_groups;
    return Job(slices / parameters.splits, slices % parameters.splits, rows, columns);
}

fn visible_keys(batch: u32, row: u32) -> u32 {
    return min(u32(max(load_limits(batch, row), 0)), parameters.keys);
}

// Whether a query gives `vacancy()`: if it sees no key, and with HIDES_NAN if a weight is NaN.
fn is_vacant(total: Value_$T) -> bool { return equal_$T(total, Value_$T()) | ((HIDES_NAN != 0u) & isnan_$T(total)); }
