// How many keys the queries of a tile see.
var<workgroup> key_limits: array<atomic<u32>, 2>;
var<workgroup> agreed_limits: vec2<u32>;

// The least and the greatest of all the invocations' limits.
fn limits_of_tile(local: u32, least: u32, greatest: u32) -> vec2<u32> {
    if (local < 2u) { atomicStore(&key_limits[local], 0u); }
    workgroupBarrier();
    atomicMax(&key_limits[0], ~least);
    atomicMax(&key_limits[1], greatest);
    workgroupBarrier();
    if (local == 0u) { agreed_limits = vec2(~atomicLoad(&key_limits[0]), atomicLoad(&key_limits[1])); }
    return workgroupUniformLoad(&agreed_limits);
}

fn limits_of_rows(batch: u32, rows: vec4<u32>) -> vec4<u32> {
    return vec4(visible_keys(batch, rows.x), visible_keys(batch, rows.y), visible_keys(batch, rows.z), visible_keys(batch, rows.w));
}

fn limits_of_span(local: u32, batch: u32, rows: Span, count: u32) -> vec2<u32> {
    var least = parameters.keys;
    var greatest = 0u;
    for (var row = local; row < count; row += INVOCATIONS) {
        let limit = visible_keys(batch, min(rows.first + row, rows.last));
        least = min(least, limit);
        greatest = max(greatest, limit);
    }
    return limits_of_tile(local, least, greatest);
}

// Adds the mask to the scores of a tile of queries, and hides the keys that a query does not see. All of them see
// the first `least` keys.
fn mask_scores(lane: Lane, batch: u32, queries: Span, keys: Span, least: u32, scores: ptr<function, Scores>) {
#unroll r ROW_QUADS
    let rows_$r = min(queries.first + own_rows(lane, $r), vec4(queries.last));
#unroll j OWN_STREAMED
    {
        let key = min(keys.first + own_streamed(lane, $j), keys.last);
        (*scores)[$r][$j] += vec4(load_mask(batch, rows_$r.x, key), load_mask(batch, rows_$r.y, key),
                                  load_mask(batch, rows_$r.z, key), load_mask(batch, rows_$r.w, key));
    }
#end
#end
    if (keys.first + STREAMED > least) {
#unroll r ROW_QUADS
        let limits_$r = limits_of_rows(batch, rows_$r);
#unroll j OWN_STREAMED
        (*scores)[$r][$j] = select(vec4(hidden()), (*scores)[$r][$j], vec4(keys.first + own_streamed(lane, $j)) < limits_$r);
#end
#end
    }
}
