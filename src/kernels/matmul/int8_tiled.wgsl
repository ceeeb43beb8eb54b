// A workgroup computes TILE_ROWS by TILE_COLUMNS results from STAGED runs at a time in workgroup memory, while
// the next ones are fetched into registers. An invocation holds OWN_ROWS rows of COLUMN_QUADS quads of sums.
// The first columns of all quads are staged first, and so on, so that neighbours read neighbouring words.
const DOWN = TILE_ROWS / OWN_ROWS;
const QUADS = TILE_COLUMNS / 4u;
const ACROSS = QUADS / COLUMN_QUADS;
const PATCH = min(ACROSS, max(8u, 32u / DOWN));

var<workgroup> a_codes: array<vec4<u32>, STAGED * 2u * TILE_ROWS>;
var<workgroup> a_factors: array<vec2<f32>, STAGED * TILE_ROWS>;
// The spare elements move each run to other memory banks.
const B_PITCH = 2u * TILE_COLUMNS + 8u / STAGED;
var<workgroup> b_staged: array<vec4<u32>, STAGED * B_PITCH>;
var<workgroup> b_scales: array<f32, STAGED * TILE_COLUMNS>;
var<workgroup> b_offsets: array<f32, STAGED * TILE_COLUMNS>;

fn fetch_a(tile_row: u32, first_run: u32, item: u32) -> Run {
    return run_of_a(min(tile_row + item % TILE_ROWS, parameters.rows - 1u), first_run + item / TILE_ROWS % STAGED);
}

fn fetch_b(tile_column: u32, first_run: u32, item: u32) -> Run {
    let place = item / STAGED % TILE_COLUMNS;
    return run_of_b(tile_column + place % QUADS * 4u + place / QUADS, first_run + item % STAGED, false);
}

fn put(row: u32, column: u32, sums: vec4<f32>) {
    if (row < parameters.rows && column < parameters.columns) {
        store4_product(row, column, array<Value_f32, 4>(sums.x, sums.y, sums.z, sums.w));
    }
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    // Workgroups that run together share columns, so the matrix comes from memory once.
    let tile_row = number % parameters.row_tiles * TILE_ROWS;
    let tile_column = number / parameters.row_tiles * TILE_COLUMNS;
    let down = local / PATCH % DOWN;
    let across = local / (PATCH * DOWN) * PATCH + local % PATCH;

#unroll f A_FETCHES
    let a_item_$f = (local + $f * INVOCATIONS) % (STAGED * TILE_ROWS);
    var a_next_$f = fetch_a(tile_row, 0u, a_item_$f);
#end
#unroll f B_FETCHES
    let b_item_$f = (local + $f * INVOCATIONS) % (STAGED * TILE_COLUMNS);
    var b_next_$f = fetch_b(tile_column, 0u, b_item_$f);
#end
#unroll i OWN_ROWS
#unroll c COLUMN_QUADS
    var sums_$i_$c = vec4<f32>();
#end
#end

    for (var first_run = 0u; first_run < parameters.runs; first_run += STAGED) {
#unroll f A_FETCHES
        if (local + $f * INVOCATIONS < STAGED * TILE_ROWS) {
            let place = a_item_$f + a_item_$f / TILE_ROWS * TILE_ROWS;
            a_codes[place] = a_next_$f.front;
            a_codes[place + TILE_ROWS] = a_next_$f.back;
            a_factors[a_item_$f] = a_next_$f.factors;
        }
#end
#unroll f B_FETCHES
        if (local + $f * INVOCATIONS < STAGED * TILE_COLUMNS) {
            let run = b_item_$f % STAGED;
            let place = b_item_$f / STAGED;
            b_staged[run * B_PITCH + place] = b_next_$f.front;
            b_staged[run * B_PITCH + TILE_COLUMNS + place] = b_next_$f.back;
            b_scales[run * TILE_COLUMNS + place] = b_next_$f.factors.x;
#if HAS_OFFSETS
            b_offsets[run * TILE_COLUMNS + place] = b_next_$f.factors.y;
#end
        }
#end
        workgroupBarrier();
#unroll f A_FETCHES
        a_next_$f = fetch_a(tile_row, first_run + STAGED, a_item_$f);
#end
#unroll f B_FETCHES
        b_next_$f = fetch_b(tile_column, first_run + STAGED, b_item_$f);
#end
#unroll s STAGED
        {
#unroll i OWN_ROWS
            let a_front_$i = a_codes[(2u * $s) * TILE_ROWS + down + $i * DOWN];
            let a_back_$i = a_codes[(2u * $s + 1u) * TILE_ROWS + down + $i * DOWN];
            let a_factors_$i = a_factors[$s * TILE_ROWS + down + $i * DOWN];
#end
#unroll c COLUMN_QUADS
#unroll j 4
            {
                let place = $j * QUADS + $c * ACROSS + across;
                let front = b_staged[$s * B_PITCH + place];
                let back = b_staged[$s * B_PITCH + TILE_COLUMNS + place];
                let scale = b_scales[$s * TILE_COLUMNS + place];
#unroll i OWN_ROWS
                sums_$i_$c[$j] += dot_of(a_front_$i, a_back_$i, front, back) * (scale * a_factors_$i.x);
#if HAS_OFFSETS
                sums_$i_$c[$j] += b_offsets[$s * TILE_COLUMNS + place] * a_factors_$i.y;
#end
#end
            }
#end
#end
        }
#end
        workgroupBarrier();
    }

#unroll i OWN_ROWS
#unroll c COLUMN_QUADS
    put(tile_row + down + $i * DOWN, tile_column + 4u * (across + $c * ACROSS), sums_$i_$c);
#end
#end
}
