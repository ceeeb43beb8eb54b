// The gradients of attention, on the panes of kernels/attention/panes.wgsl. Each tile's weights are computed again
// from its scores, so none is stored. One kernel takes queries as its rows and streams the keys; the other takes keys,
// and streams the queries. So each sum has one owner, and results repeat.
//
// The weights here are not yet divided by their total: the cotangents are. For each query, `statistics` has its
// greatest score, and the dot product of its cotangent with its result.
const GREATEST = 0u;
const DELTA = 1u;

// A key that is hidden has no effect, even if its value is NaN.
fn score_gradient(weights: vec4<f32>, products: vec4<f32>, deltas: vec4<f32>) -> vec4<f32> {
    return select(weights * (products - deltas), vec4<f32>(), (bitcast<vec4<u32>>(weights) << vec4(1u)) == vec4(0u));
}

#if OF_QUERIES
fn statistics_of(batch: u32, rows: vec4<u32>, which: u32) -> vec4<f32> {
    return vec4(load_statistics(batch, rows.x, which), load_statistics(batch, rows.y, which),
                load_statistics(batch, rows.z, which), load_statistics(batch, rows.w, which));
}

fn run(job: Job, lane: Lane, first_column: u32) {
    let queries = Span(job.rows * ROWS, parameters.rows - 1u);
    let limits = limits_of_span(lane.index, job.batch, queries, ROWS);
    let rows = min(queries.first + own_rows(lane, 0u), vec4(queries.last));
    let greatest = statistics_of(job.batch, rows, GREATEST);
    let deltas = statistics_of(job.batch, rows, DELTA);
    var sums = Sums();
    for (var first = 0u; first < limits.y; first += STREAMED) {
        let keys = Span(first, limits.y - 1u);
        var next_scores = score_keys_fetch(lane, job.batch, queries, keys, 0u);
        var next_products = score_values_fetch(lane, job.batch, queries, keys, 0u);
        var scores = score_keys(lane, job.batch, queries, keys, 0u, &next_scores);
        var next_keys = weigh_keys_fetch(lane, job.batch, keys, first_column);
        let products = score_values(lane, job.batch, queries, keys, 0u, &next_products);
        mask_scores(lane, job.batch, queries, keys, limits.x, &scores);
#unroll j OWN_STREAMED
        scores[0][$j] = score_gradient(exp(scores[0][$j] - greatest), products[0][$j], deltas);
#end
        weigh_keys(lane, job.batch, keys, first_column, scores, &next_keys, &sums);
    }
    for (var i = 0u; i < 4u; i++) {
        let row = queries.first + own_rows(lane, 0u).x + i;
#unroll c COLUMN_QUADS
        let column_$c = first_column + 4u * (lane.across + $c * ACROSS);
        if ((row <= queries.last) & (column_$c < parameters.features)) {
            store4_first(job.batch, row, column_$c, as_run(first_row(&sums, 0u, $c)));
        }
#end
        next_rows(&sums);
    }
}
#else
fn run(job: Job, lane: Lane, first_column: u32) {
    // Under a causal mask the first keys have the most work, so they start first.
    let keys = Span((parameters.row_groups - 1u - job.rows) * ROWS, parameters.keys - 1u);
    let own_keys = keys.first + own_rows(lane, 0u);
    let masked = min(own_keys, vec4(keys.last));
    var key_sums = Sums();
    var value_sums = Sums();
    for (var first = 0u; first < parameters.rows; first += STREAMED) {
        let queries = Span(first, parameters.rows - 1u);
        if (keys.first >= limits_of_span(lane.index, job.batch, queries, STREAMED).y) { continue; }
        var next_scores = score_keys_fetch(lane, job.batch, keys, queries, 0u);
        var next_products = score_values_fetch(lane, job.batch, keys, queries, 0u);
        var weights = score_keys(lane, job.batch, keys, queries, 0u, &next_scores);
        var gradients = score_values(lane, job.batch, keys, queries, 0u, &next_products);
        var next_cotangents = weigh_cotangents_fetch(lane, job.batch, queries, first_column);
#unroll j OWN_STREAMED
        {
            let row = min(first + own_streamed(lane, $j), queries.last);
            let scores = weights[0][$j] + vec4(load_mask(job.batch, row, masked.x), load_mask(job.batch, row, masked.y),
                                               load_mask(job.batch, row, masked.z), load_mask(job.batch, row, masked.w));
            weights[0][$j] = select(vec4<f32>(), exp(scores - load_statistics(job.batch, row, GREATEST)),
                                    own_keys < vec4(visible_keys(job.batch, row)));
            gradients[0][$j] = score_gradient(weights[0][$j], gradients[0][$j], vec4(load_statistics(job.batch, row, DELTA)));
        }
#end
        var next_queries = weigh_queries_fetch(lane, job.batch, queries, first_column);
        weigh_cotangents(lane, job.batch, queries, first_column, weights, &next_cotangents, &value_sums);
        weigh_queries(lane, job.batch, queries, first_column, gradients, &next_queries, &key_sums);
    }
    for (var key = own_keys.x; key <= min(own_keys.w, keys.last); key++) {
#unroll c COLUMN_QUADS
        let column_$c = first_column + 4u * (lane.across + $c * ACROSS);
        if (column_$c < parameters.features) { store4_first(job.batch, key, column_$c, as_run(first_row(&key_sums, 0u, $c))); }
        if (column_$c < parameters.columns) { store4_second(job.batch, key, column_$c, as_run(first_row(&value_sums, 0u, $c))); }
#end
        next_rows(&key_sums);
        next_rows(&value_sums);
    }
}
#end

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = job_at(number);
    run(job, lane_at(local), job.columns * 4u * COLUMN_QUADS * ACROSS);
}
