// Attention for few queries, as in decoding: a workgroup takes one. Each invocation scores one key of a tile;
// then TEAMS invocations side by side read a row of values, COLUMN_WIDTH columns each, and SLICES such rows
// are read at once. Memory latency decides the time, so the loads of both steps are unrolled.
const SLICES = INVOCATIONS / TEAMS;
const COLUMNS = TEAMS * COLUMN_WIDTH;

var<workgroup> query: array<Value_$T, FEATURES>;
var<workgroup> visible: u32;
var<workgroup> weights: array<Value_$T, INVOCATIONS>;
var<workgroup> slice_sums: array<Value_$T, SLICES * COLUMNS>;

fn put(job: Job, row: u32, column: u32, sum: Value_$T, total: Value_$T, greatest: Value_$T) {
    let result = where_$T(is_vacant(total), vacancy(), divide_$T(sum, total));
#if IS_SPLIT
    store_result(job.split, job.batch, row, column, result);
    if (column == 0u) {
        store_total(job.split, job.batch, row, total);
        store_greatest(job.split, job.batch, row, greatest);
    }
#else
    store_result(job.batch, row, column, result);
#end
}

fn score_of(job: Job, key: u32) -> Value_$T {
    var score = Value_$T();
    for (var first = 0u; first < FEATURES; first += KEY_STEPS * KEY_WIDTH) {
#unroll s KEY_STEPS
        let run_$s = load$keywidth_keys(job.batch, key, first + $s * KEY_WIDTH);
#end
#unroll s KEY_STEPS
#unroll i KEY_WIDTH
        score = multiply_add_$T(run_$s[$i], query[first + $s * KEY_WIDTH + $i], score);
#end
#end
    }
    return add_$T(score, load_mask(job.batch, job.rows, key));
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32, $subgroupInput) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = job_at(number);
    if (local == INVOCATIONS - 1u) { visible = visible_keys(job.batch, job.rows); }
    for (var feature = local; feature < FEATURES; feature += INVOCATIONS) {
        query[feature] = load_queries(job.batch, job.rows, feature);
    }
    let limit = workgroupUniformLoad(&visible);

    let slice = local / TEAMS;
    let own_column = job.columns * COLUMNS + local % TEAMS * COLUMN_WIDTH;
    let column = select(0u, own_column, own_column < parameters.columns);
    var greatest = lowest();
    var total = Value_$T();
#unroll i COLUMN_WIDTH
    var sum_$i = Value_$T();
#end
    for (var first = job.split * INVOCATIONS; first < limit; first += parameters.splits * INVOCATIONS) {
        let count = min(limit - first, INVOCATIONS);
        var score = lowest();
        if (local < count) { score = score_of(job, first + local); }
        let before = greatest;
        greatest = maximum_$T(greatest, greatest_of_all(score, local, subgroup_size));
        let fade = exp_$T(subtract_$T(before, greatest));
        let weight = where_$T(local < count, exp_$T(subtract_$T(score, greatest)), Value_$T());
        weights[local] = weight;
        total = multiply_add_$T(total, fade, weight);
#unroll i COLUMN_WIDTH
        sum_$i = multiply_$T(sum_$i, fade);
#end
        workgroupBarrier();
        for (var key = slice; key < count; key += VALUE_STEPS * SLICES) {
#unroll s VALUE_STEPS
            let run_$s = load$columnwidth_values(job.batch, first + min(key + $s * SLICES, count - 1u), column);
#end
#unroll s VALUE_STEPS
            if (key + $s * SLICES < count) {
                let share = weights[key + $s * SLICES];
#unroll i COLUMN_WIDTH
                sum_$i = multiply_add_$T(share, run_$s[$i], sum_$i);
#end
            }
#end
        }
        workgroupBarrier();
    }

#unroll i COLUMN_WIDTH
    slice_sums[local * COLUMN_WIDTH + $i] = sum_$i;
#end
    total = sum_of_all(total, local, subgroup_size);
    workgroupBarrier();
    for (var own = local; own < COLUMNS && job.columns * COLUMNS + own < parameters.columns; own += INVOCATIONS) {
        var sum = Value_$T();
        for (var other = 0u; other < SLICES; other += SUM_STEPS) {
#unroll s SUM_STEPS
            sum = add_$T(sum, slice_sums[(other + $s) * COLUMNS + own]);
#end
        }
        put(job, job.rows, job.columns * COLUMNS + own, sum, total, greatest);
    }
}
