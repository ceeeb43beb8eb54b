// Attention on subgroup matrices: 32 queries against 64 keys at a time, with queries and weights rounded to f16.
// Both products go through workgroup memory, where four invocations share each query: they turn its scores into
// weights, and keep its running sums, which fragments give no way to rescale.
const ROWS = 32u;
const KEYS = 64u;
// In runs of eight f16 or of four f32; the spare one moves each row to other banks.
const FEATURE_PITCH = FEATURE_RUNS + 1u;
const HALF_PITCH = 9u;
const SINGLE_PITCH = 17u;
const ACROSS = 64u / FRAGMENT_COLUMNS;
const FRAGMENTS = ROWS / FRAGMENT_ROWS * ACROSS;

var<workgroup> queries: array<vec4<u32>, ROWS * FEATURE_PITCH>;
var<workgroup> pane: array<vec4<u32>, KEYS * max(FEATURE_PITCH, HALF_PITCH)>; // Keys, then values.
var<workgroup> weights: array<vec4<u32>, ROWS * HALF_PITCH>;
var<workgroup> products: array<vec4<f32>, ROWS * SINGLE_PITCH>;
var<workgroup> exchange: array<f32, 128>;
var<workgroup> farthest: atomic<u32>;

fn of_row(row: u32) -> vec4<f32> {
    return vec4(exchange[row * 4u], exchange[row * 4u + 1u], exchange[row * 4u + 2u], exchange[row * 4u + 3u]);
}

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32,
        @builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = job_at(number);
    let own = local / 4u;
    let quarter = local % 4u;
    let row = min(job.rows * ROWS + own, parameters.rows - 1u);
    let own_limit = visible_keys(job.batch, row);
    if (quarter == 0u) { atomicMax(&farthest, own_limit); }
    for (var run = quarter; run < FEATURE_RUNS; run += 4u) {
        let feature = select(0u, run * 8u, run * 8u < parameters.features);
        queries[own * FEATURE_PITCH + run] = before(packed(load8_queries(job.batch, row, feature)), run * 8u, parameters.features);
    }
    let limit = workgroupUniformLoad(&farthest);

    var greatest = lowest();
    var total = 0.0;
    var sums: array<mat4x4<f32>, BLOCKS>;
    for (var first = job.part * KEYS; first < limit; first += parameters.parts * KEYS) {
#unroll f KEY_FETCHES
        {
            let place = vec2((local + $f * 128u) / FEATURE_RUNS, (local + $f * 128u) % FEATURE_RUNS);
            let feature = select(0u, place.y * 8u, place.y * 8u < parameters.features);
            let run = packed(load8_keys(job.batch, min(first + place.x, limit - 1u), feature));
            pane[place.x * FEATURE_PITCH + place.y] = before(run, place.y * 8u, parameters.features);
        }
#end
        workgroupBarrier();
        for (var fragment = subgroup; fragment < FRAGMENTS; fragment += subgroups) {
            let place = vec2(fragment / ACROSS * FRAGMENT_ROWS, fragment % ACROSS * FRAGMENT_COLUMNS);
            var scores = Sums();
            for (var run = 0u; run < FEATURE_RUNS; run += FRAGMENT_DEPTH / 8u) {
                let left = subgroupMatrixLoad<Left, row_major>(&queries, place.x * FEATURE_PITCH + run, FEATURE_PITCH);
                let right = subgroupMatrixLoad<Right, col_major>(&pane, place.y * FEATURE_PITCH + run, FEATURE_PITCH);
                scores = subgroupMatrixMultiplyAccumulate(left, right, scores);
            }
            subgroupMatrixStore<row_major>(&products, place.x * SINGLE_PITCH + place.y / 4u, scores, SINGLE_PITCH);
        }
        workgroupBarrier();

        let own_first = first + quarter * 16u;
        var scores: array<f32, 16>;
        var own_greatest = greatest;
#unroll i 16
        scores[$i] = products[own * SINGLE_PITCH + quarter * 4u + $i / 4][$i % 4] + load_mask(job.batch, row, min(own_first + $i, limit - 1u));
        own_greatest = select(own_greatest, max(own_greatest, scores[$i]), own_first + $i < own_limit);
#end
        exchange[local] = own_greatest;
        workgroupBarrier();
        let all = of_row(own);
        let fade = exp_f32(greatest - max(max(all.x, all.y), max(all.z, all.w)));
        greatest = max(max(all.x, all.y), max(all.z, all.w));
        total *= fade;
#unroll half 2
        {
            var run: array<f32, 8>;
#unroll i 8
            run[$i] = select(0.0, exp_f32(scores[$half * 8 + $i] - greatest), own_first + $half * 8u + $i < own_limit);
            total += run[$i];
#end
            weights[own * HALF_PITCH + quarter * 2u + $half] = packed(run);
        }
#end

#unroll b BLOCKS
#unroll f 4
        {
            let place = vec2(local / 8u + $f * 16u, local % 8u);
            let column = (job.columns * BLOCKS + $b) * 64u + place.y * 8u;
            let run = load8_values(job.batch, min(first + place.x, limit - 1u), select(0u, column, column < parameters.columns));
            pane[place.x * HALF_PITCH + place.y] = select(vec4(0u), packed(run), first + place.x < limit);
        }
#end
        workgroupBarrier();
        for (var fragment = subgroup; fragment < FRAGMENTS; fragment += subgroups) {
            let place = vec2(fragment / ACROSS * FRAGMENT_ROWS, fragment % ACROSS * FRAGMENT_COLUMNS);
            var gains = Sums();
            for (var key = 0u; key < KEYS; key += FRAGMENT_DEPTH) {
                let left = subgroupMatrixLoad<Left, row_major>(&weights, place.x * HALF_PITCH + key / 8u, HALF_PITCH);
                let right = subgroupMatrixLoad<Right, row_major>(&pane, key * HALF_PITCH + place.y / 8u, HALF_PITCH);
                gains = subgroupMatrixMultiplyAccumulate(left, right, gains);
            }
            subgroupMatrixStore<row_major>(&products, place.x * SINGLE_PITCH + place.y / 4u, gains, SINGLE_PITCH);
        }
        workgroupBarrier();
#unroll i 4
        sums[$b][$i] = fma(sums[$b][$i], vec4(fade), products[own * SINGLE_PITCH + $i * 4u + quarter]);
#end
#end
    }

    exchange[local] = total;
    workgroupBarrier();
    total = dot(of_row(own), vec4(1.0));
    var results = sums;
    for (var element = 0u; element < BLOCKS * 16u && job.rows * ROWS + own == row; element++) {
        let column = job.columns * BLOCKS * 64u + element / 4u * 16u + quarter * 4u + element % 4u;
        if (column < parameters.columns) {
            put(job, row, column, results[element / 16u][element / 4u % 4u][element % 4u], total, greatest);
        }
    }
}
