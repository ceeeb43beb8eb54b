// Attention for many queries, in f32: a workgroup takes 32 of them against 64 keys at a time, as two small
// matmuls that each stage 16 of their depth. Its 8 x 16 invocations hold 4 x 4 scores each, and 4 x 4 results in
// each of BLOCKS blocks of 64 columns. It all fits the 16 KiB that every device has.
const ROWS = 32u;
const KEYS = 64u;
const STAGED = 16u;
// Four quads of features, and a spare one that moves each key to other memory banks.
const PITCH = 5u;

var<workgroup> queries: array<vec4<f32>, 128>; // Then each invocation's greatest scores, and at last its totals.
var<workgroup> pane: array<vec4<f32>, KEYS * PITCH>; // Keys, then values.
var<workgroup> weights: array<vec4<f32>, KEYS * 8u>;
var<workgroup> limits: array<u32, ROWS>;
var<workgroup> farthest: u32;

// The quad that starts at `first`, with zeros from `extent` on.
fn quad(run: array<Value_f32, 4>, first: u32, extent: u32) -> vec4<f32> {
    return select(vec4<f32>(), vec4(run[0], run[1], run[2], run[3]), first + vec4(0u, 1u, 2u, 3u) < vec4(extent));
}

fn weight_place(key: u32, down: u32) -> u32 { return key * 8u + (down ^ (key & 7u)); }
fn exp4(x: vec4<f32>) -> vec4<f32> { return vec4(exp_f32(x.x), exp_f32(x.y), exp_f32(x.z), exp_f32(x.w)); }

@compute @workgroup_size(128)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let job = job_at(number);
    let across = local % 16u;
    let down = local / 16u;
    let last_row = parameters.rows - 1u;
    let rows = min(job.rows * ROWS + down * 4u + vec4(0u, 1u, 2u, 3u), vec4(last_row));

    if (local < ROWS) { limits[local] = visible_keys(job.batch, min(job.rows * ROWS + local, last_row)); }
    workgroupBarrier();
    let own_limits = vec4(limits[down * 4u], limits[down * 4u + 1u], limits[down * 4u + 2u], limits[down * 4u + 3u]);
    if (local == 0u) {
        var most = 0u;
        for (var row = 0u; row < ROWS; row++) { most = max(most, limits[row]); }
        farthest = most;
    }
    let limit = workgroupUniformLoad(&farthest);

    var greatest = vec4(lowest());
    var total = vec4<f32>();
#unroll b BLOCKS
    var sums_$b = mat4x4<f32>();
#end
    for (var first = job.part * KEYS; first < limit; first += parameters.parts * KEYS) {
#unroll j 4
        var scores_$j = vec4<f32>();
#end
        for (var start = 0u; start < parameters.features; start += STAGED) {
            let feature = start + local % 4u * 4u;
            let safe = select(0u, feature, feature < parameters.features);
            let query = load4_queries(job.batch, min(job.rows * ROWS + local / 4u, last_row), safe);
#unroll h 2
            let key_$h = load4_keys(job.batch, min(first + local / 4u + $h * 32u, limit - 1u), safe);
#end
            queries[local] = quad(query, feature, parameters.features);
#unroll h 2
            pane[(local / 4u + $h * 32u) * PITCH + local % 4u] = quad(key_$h, feature, parameters.features);
#end
            workgroupBarrier();
            for (var run = 0u; run < 4u; run += QUAD_STEPS) {
#unroll s QUAD_STEPS
                let at_$s = down * 16u + run + $s;
                let own_$s = mat4x4(queries[at_$s], queries[at_$s + 4u], queries[at_$s + 8u], queries[at_$s + 12u]);
#unroll j 4
                scores_$j += pane[(across + $j * 16u) * PITCH + run + $s] * own_$s;
#end
#end
            }
            workgroupBarrier();
        }

        var own_greatest = greatest;
#unroll j 4
        let key_$j = first + across + $j * 16u;
        let seen_$j = vec4(key_$j) < own_limits;
#unroll i 4
        scores_$j[$i] += load_mask(job.batch, rows[$i], min(key_$j, limit - 1u));
#end
        own_greatest = select(own_greatest, max(own_greatest, scores_$j), seen_$j);
#end
        queries[local] = own_greatest;
        workgroupBarrier();
        let before = greatest;
        for (var other = 0u; other < 16u; other += KEY_STEPS) {
#unroll s KEY_STEPS
            greatest = max(greatest, queries[down * 16u + other + $s]);
#end
        }
        let fade = exp4(before - greatest);
        total *= fade;
#unroll j 4
        let weights_$j = select(vec4<f32>(), exp4(scores_$j - greatest), seen_$j);
        weights[weight_place(across + $j * 16u, down)] = weights_$j;
        total += weights_$j;
#end

#unroll b BLOCKS
#unroll i 4
        sums_$b[$i] *= fade[$i];
#end
        for (var start = 0u; start < KEYS && first + start < limit; start += STAGED) {
            let column = (job.columns * BLOCKS + $b) * 64u + across * 4u;
#unroll h 2
            let key_of_$h = first + start + down + $h * 8u;
            let run_$h = load4_values(job.batch, min(key_of_$h, limit - 1u), select(0u, column, column < parameters.columns));
#end
#unroll h 2
            pane[local + $h * 128u] = quad(run_$h, column, select(0u, parameters.columns, key_of_$h < limit));
#end
            workgroupBarrier();
            for (var key = 0u; key < STAGED; key += KEY_STEPS) {
#unroll s KEY_STEPS
                let shares_$s = weights[weight_place(start + key + $s, down)];
                let values_$s = pane[(key + $s) * 16u + across];
#unroll i 4
                sums_$b[$i] = fma(vec4(shares_$s[$i]), values_$s, sums_$b[$i]);
#end
#end
            }
            workgroupBarrier();
        }
#end
    }

    queries[local] = total;
    workgroupBarrier();
    total = vec4<f32>();
    for (var other = 0u; other < 16u; other++) { total += queries[down * 16u + other]; }
#unroll b BLOCKS
    {
        var sums = sums_$b;
        for (var element = 0u; element < 16u; element++) {
            let i = element / 4u;
            let row = job.rows * ROWS + down * 4u + i;
            let column = (job.columns * BLOCKS + $b) * 64u + across * 4u + element % 4u;
            if (row <= last_row && column < parameters.columns) {
                put(job, row, column, sums[i][element % 4u], total[i], greatest[i]);
            }
        }
    }
#end
}
