// Attention for many queries, on the panes of kernels/attention/panes.wgsl: the queries are its rows, and the keys
// are streamed. The invocations that share a row agree on its greatest score at each tile, and on its total at the end.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = job_at(number);
    let lane = lane_at(local);
    let queries = Span(job.rows * ROWS, parameters.rows - 1u);
    let first_column = job.columns * 4u * COLUMN_QUADS * ACROSS;
    let limits = limits_of_span(local, job.batch, queries, ROWS);

    var sums = Sums();
#unroll r ROW_QUADS
    var greatest_$r = vec4(lowest());
    var total_$r = vec4<f32>();
#end
    let ahead = parameters.splits * STREAMED;
    let last_key = max(limits.y, 1u) - 1u;
    var next_keys = score_keys_fetch(lane, job.batch, queries, Span(job.split * STREAMED, last_key), 0u);
    for (var first = job.split * STREAMED; first < limits.y; first += ahead) {
        let keys = Span(first, last_key);
        var scores = score_keys(lane, job.batch, queries, keys, ahead, &next_keys);
        var next_values = weigh_values_fetch(lane, job.batch, keys, first_column);
        mask_scores(lane, job.batch, queries, keys, limits.x, &scores);
#unroll r ROW_QUADS
        let before_$r = greatest_$r;
#unroll j OWN_STREAMED
        greatest_$r = max(greatest_$r, scores[$r][$j]);
#end
        put_left(lane, lane.across, $r, greatest_$r);
#end
        workgroupBarrier();
#unroll r ROW_QUADS
#unroll other ACROSS
        greatest_$r = max(greatest_$r, get_left(lane, $other, $r));
#end
        let fade_$r = exp(before_$r - greatest_$r);
        total_$r *= fade_$r;
#unroll j OWN_STREAMED
        scores[$r][$j] = exp(scores[$r][$j] - greatest_$r);
        total_$r += scores[$r][$j];
#end
#unroll j OWN_COLUMNS
        sums[$r][$j] *= fade_$r;
#end
#end
        workgroupBarrier();
        weigh_values(lane, job.batch, keys, first_column, scores, &next_values, &sums);
    }

#unroll r ROW_QUADS
    put_left(lane, lane.across, $r, total_$r);
#end
    workgroupBarrier();
#unroll r ROW_QUADS
    total_$r = vec4<f32>();
#unroll other ACROSS
    total_$r += get_left(lane, $other, $r);
#end
#end
    for (var i = 0u; i < 4u; i++) {
#unroll r ROW_QUADS
        let row_$r = queries.first + own_rows(lane, $r).x + i;
#unroll c COLUMN_QUADS
        {
            let column = first_column + 4u * (lane.across + $c * ACROSS);
            let result = select(first_row(&sums, $r, $c) / total_$r.x, vec4(vacancy()), is_vacant(total_$r.x));
            if ((row_$r <= queries.last) & (column < parameters.columns)) {
                store4_result($job, row_$r, column, as_run(result));
            }
        }
#end
#if IS_SPLIT
        if ((row_$r <= queries.last) & (first_column + lane.across == 0u)) {
            store_total($job, row_$r, total_$r.x);
            store_greatest($job, row_$r, greatest_$r.x);
        }
#end
        total_$r = total_$r.yzwx;
        greatest_$r = greatest_$r.yzwx;
#end
        next_rows(&sums);
    }
}
