// Attention on subgroup matrices: ROWS queries against KEYS keys at a time. Each subgroup keeps the fragments of
// its queries, and of their weighted sums, in registers. The scores go through workgroup memory, where SHARERS
// invocations for each query turn them into weights.
//
// Fragments give no cheap way to scale a row. So the weights are relative to a reference score that need not be the
// greatest so far: it moves, and the sums are scaled, only when a weight would come near f16's limit.
const SHARERS = INVOCATIONS / ROWS;
const OWN_KEYS = KEYS / SHARERS;
const OWN_COLUMNS = FRAGMENT_COLUMNS / SHARERS;
const MOST_WEIGHT = 4096.0;
const LOG2_E = 1.442695041;

// A spare run or quad moves each row to other banks. The queries pass through the same memory before the rest.
const WEIGHT_PITCH = KEYS / 8u + 1u;
const SCORE_PITCH = KEYS / 4u + 1u;
const VALUES_START = KEYS * keys_PITCH;
const WEIGHTS_START = VALUES_START + KEYS * values_PITCH;
const FIRST_QUAD = WEIGHTS_START + ROWS * WEIGHT_PITCH;
const RUNS = max(FIRST_QUAD, ROWS * keys_PITCH);
const QUADS = ROWS * SCORE_PITCH;

var<workgroup> exchange: array<f32, INVOCATIONS>;
var<workgroup> farthest: atomic<u32>;
// One more than the first key of the last tile in which a weight was too large.
var<workgroup> outgrown: atomic<u32>;

// An invocation's part of one query.
struct Share {
    batch: u32,
    row: u32,
    limit: u32,
    tile_row: u32,
    number: u32,
}

fn without_padding(run: vec4<u32>, number: u32) -> vec4<u32> {
    if (FEATURES == FEATURE_RUNS * 8u) { return run; }
    return before(run, number * 8u, FEATURES);
}

fn stash_keys(fetch: u32, run: vec4<u32>) {
    let place = keys_place(fetch);
    put_run(place.x * keys_PITCH + place.y, without_padding(run, place.y));
}

// What a cache holds past its end, even NaN, has no effect.
fn stash_values(fetch: u32, run: vec4<u32>, keys_left: u32) {
    let place = values_place(fetch);
    put_run(VALUES_START + place.x * values_PITCH + place.y, select(vec4(0u), run, place.x < keys_left));
}

// They are all loaded before any weight is stored, since the compiler cannot tell that the two lie apart.
fn own_scores(own: Share, first: u32) -> array<vec4<f32>, OWN_QUADS> {
    let at = own.tile_row * SCORE_PITCH + own.number * OWN_QUADS;
    let key = first + own.number * OWN_KEYS;
    var scores: array<vec4<f32>, OWN_QUADS>;
#unroll r OWN_RUNS
    let mask_$r = load8_mask(own.batch, own.row, min(key + $r * 8u, (parameters.keys - 1u) / 8u * 8u));
#unroll h 2
    scores[$r * 2 + $h] = fma(quad_at(at + $r * 2u + $h), vec4(query_factor()),
                              vec4(mask_$r[$h * 4], mask_$r[$h * 4 + 1], mask_$r[$h * 4 + 2], mask_$r[$h * 4 + 3]));
#end
#end
    if (key + OWN_KEYS > own.limit) {
#unroll q OWN_QUADS
        scores[$q] = select(vec4(unseen()), scores[$q], key + $q * 4u + vec4(0u, 1u, 2u, 3u) < vec4(own.limit));
#end
    }
    return scores;
}

// Stores the share's weights, and returns their sum.
fn weigh(own: Share, scores: array<vec4<f32>, OWN_QUADS>, reference: f32) -> f32 {
    var totals = vec4(0.0);
#unroll r OWN_RUNS
    {
        let low = exp2((scores[$r * 2] - reference) * LOG2_E);
        let high = exp2((scores[$r * 2 + 1] - reference) * LOG2_E);
        totals += low + high;
        let run = vec4(pair(low.x, low.y), pair(low.z, low.w), pair(high.x, high.y), pair(high.z, high.w));
        put_run(WEIGHTS_START + own.tile_row * WEIGHT_PITCH + own.number * OWN_RUNS + $r, run);
    }
#end
    return (totals.x + totals.y) + (totals.z + totals.w);
}

fn greatest_of(scores: array<vec4<f32>, OWN_QUADS>, reference: f32) -> f32 {
    var all = vec4(reference);
#unroll q OWN_QUADS
    all = max(all, scores[$q]);
#end
    return max(max(all.x, all.y), max(all.z, all.w));
}

fn scale_sums(own: Share, factor: f32) {
    workgroupBarrier();
    for (var quad = 0u; quad < OWN_COLUMNS / 4u; quad++) {
        let at = own.tile_row * SCORE_PITCH + own.number * OWN_COLUMNS / 4u + quad;
        put_quad(at, quad_at(at) * factor);
    }
    workgroupBarrier();
}

// A query that sees no key gives zeros.
fn put_results(job: Job, own: Share, first_column: u32, total: f32) {
    let factor = 1.0 / total;
    for (var offset = own.number * OWN_COLUMNS; offset < (own.number + 1u) * OWN_COLUMNS; offset += STORE_WIDTH) {
        let at = own.tile_row * SCORE_PITCH + offset / 4u;
        if (first_column + offset < COLUMNS) {
            store$storeWidth_result($job, own.row, first_column + offset, array<Value_f32, STORE_WIDTH>(
#unroll i STORE_WIDTH
                select(quad_at(at + $i / 4u)[$i % 4] * factor, vacancy(), is_vacant(total)),
#end
            ));
        }
    }
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) index: u32,
        @builtin(subgroup_id) subgroup: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = job_at(number);
    let local = index % INVOCATIONS;
    let row = min(job.rows * ROWS + local % ROWS, parameters.rows - 1u);
    let own = Share(job.batch, row, visible_keys(job.batch, row), local % ROWS, local / ROWS);
    // Subgroups past those that the rows need repeat the others' work.
    let own_row = subgroup * ROW_FRAGMENTS * FRAGMENT_ROWS % ROWS;
    let first_column = job.columns * COLUMN_RUNS * 8u;

    if (local == 0u) {
        atomicStore(&farthest, 0u);
        atomicStore(&outgrown, 0u);
    }
#unroll f QUERY_FETCHES
    {
        let fetch = local + $f * INVOCATIONS;
        let place = vec2(fetch / FEATURE_RUNS, fetch % FEATURE_RUNS);
        let query = min(job.rows * ROWS + place.x, parameters.rows - 1u);
        var run = load8_queries(job.batch, query, min(place.y, (FEATURES - 1u) / 8u) * 8u);
#unroll i 8
        run[$i] *= 1.0 / query_factor();
#end
        put_run(place.x * keys_PITCH + place.y, without_padding(packed(run), place.y));
    }
#end
    workgroupBarrier();
    atomicMax(&farthest, own.limit);
#unroll r ROW_FRAGMENTS
#unroll k FEATURE_FRAGMENTS
    let queries_$r_$k = left_by_rows((own_row + $r * FRAGMENT_ROWS) * keys_PITCH + $k * FRAGMENT_DEPTH / 8u, keys_PITCH);
#end
#unroll c COLUMN_FRAGMENTS
    var sums_$r_$c = Sums();
#end
#end
    let limit = workgroupUniformLoad(&farthest);

    let start = job.split * KEYS;
    let stride = parameters.splits * KEYS;
#unroll f KEY_FETCHES
    stash_keys(local + $f * INVOCATIONS, keys_fetch(job.batch, start, limit, 0u, local + $f * INVOCATIONS));
    var next_keys_$f = keys_fetch(job.batch, start + stride, limit, 0u, local + $f * INVOCATIONS);
#end
#unroll f VALUE_FETCHES
    var next_values_$f = values_fetch(job.batch, start, limit, first_column, local + $f * INVOCATIONS);
#end
    workgroupBarrier();

    var reference = lowest();
    var total = 0.0;
    for (var first = start; first < limit; first += stride) {
#unroll c KEY_FRAGMENTS
#unroll r ROW_FRAGMENTS
        var scores_$r_$c = Sums();
#end
#end
#unroll k FEATURE_FRAGMENTS
#unroll c KEY_FRAGMENTS
        let keys_$k_$c = right_by_columns($c * FRAGMENT_COLUMNS * keys_PITCH + $k * FRAGMENT_DEPTH / 8u, keys_PITCH);
#unroll r ROW_FRAGMENTS
        scores_$r_$c = multiply_add(queries_$r_$k, keys_$k_$c, scores_$r_$c);
#end
#end
#end
#unroll c KEY_FRAGMENTS
#unroll r ROW_FRAGMENTS
        put_sums((own_row + $r * FRAGMENT_ROWS) * SCORE_PITCH + $c * FRAGMENT_COLUMNS / 4u, SCORE_PITCH, scores_$r_$c);
#end
#end
        workgroupBarrier();
#unroll f KEY_FETCHES
        stash_keys(local + $f * INVOCATIONS, next_keys_$f);
        next_keys_$f = keys_fetch(job.batch, first + 2u * stride, limit, 0u, local + $f * INVOCATIONS);
#end
#unroll f VALUE_FETCHES
        stash_values(local + $f * INVOCATIONS, next_values_$f, limit - first);
        next_values_$f = values_fetch(job.batch, first + stride, limit, first_column, local + $f * INVOCATIONS);
#end

        var gain = 0.0;
        var moves = true;
        if (first != start) {
            gain = weigh(own, own_scores(own, first), reference);
            if (gain > MOST_WEIGHT) { atomicStore(&outgrown, first + 1u); }
#if TINT
            moves = workgroupUniformLoad(&outgrown) == first + 1u;
#else
            workgroupBarrier();
            moves = atomicLoad(&outgrown) == first + 1u;
#end
        }
        if (moves) {
            let scores = own_scores(own, first);
            exchange[local] = greatest_of(scores, reference);
            workgroupBarrier();
            let greatest = max(exchange[own.tile_row], exchange[own.tile_row + INVOCATIONS - ROWS]);
            let fade = exp2((reference - greatest) * LOG2_E);
            reference = greatest;
            total *= fade;
            gain = weigh(own, scores, reference);
            workgroupBarrier();
            if (first != start) {
#unroll c COLUMN_FRAGMENTS
#unroll r ROW_FRAGMENTS
                put_sums((own_row + $r * FRAGMENT_ROWS) * SCORE_PITCH, SCORE_PITCH, sums_$r_$c);
#end
                scale_sums(own, fade);
#unroll r ROW_FRAGMENTS
                sums_$r_$c = sums_at((own_row + $r * FRAGMENT_ROWS) * SCORE_PITCH, SCORE_PITCH);
#end
                workgroupBarrier();
#end
            }
        }
        total += gain;

#unroll k WEIGHT_FRAGMENTS
        {
#unroll r ROW_FRAGMENTS
            let weights_$r = left_by_rows(WEIGHTS_START + (own_row + $r * FRAGMENT_ROWS) * WEIGHT_PITCH + $k * FRAGMENT_DEPTH / 8u, WEIGHT_PITCH);
#end
#unroll c COLUMN_FRAGMENTS
            let values_$c = right_by_rows(VALUES_START + $k * FRAGMENT_DEPTH * values_PITCH + $c * FRAGMENT_COLUMNS / 8u, values_PITCH);
#unroll r ROW_FRAGMENTS
            sums_$r_$c = multiply_add(weights_$r, values_$c, sums_$r_$c);
#end
#end
        }
#end
    }

    exchange[local] = total;
    workgroupBarrier();
    total = exchange[own.tile_row] + select(0.0, exchange[own.tile_row + INVOCATIONS - ROWS], SHARERS == 2u);
    let is_inside = job.rows * ROWS + own.tile_row == row;
#if IS_SPLIT
    if (is_inside && own.number == 0u && job.columns == 0u) {
        store_total(job.split, job.batch, row, total);
        store_greatest(job.split, job.batch, row, reference);
    }
#end
    for (var column = 0u; column < COLUMN_FRAGMENTS; column++) {
#unroll c COLUMN_FRAGMENTS
        if (column == $c) {
#unroll r ROW_FRAGMENTS
            put_sums((own_row + $r * FRAGMENT_ROWS) * SCORE_PITCH, SCORE_PITCH, sums_$r_$c);
#end
        }
#end
        workgroupBarrier();
        if (is_inside) { put_results(job, own, first_column + column * FRAGMENT_COLUMNS, total); }
        workgroupBarrier();
    }
}
