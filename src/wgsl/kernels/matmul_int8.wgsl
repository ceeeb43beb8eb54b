// Rows that matmul_int8_round.wgsl has rounded, times a quantized matrix, on packed dot products of bytes. A run
// of 32 products is an exact integer, which the two runs' scales then weigh.
//
// A workgroup computes TILE_ROWS by TILE_COLUMNS results from STAGED runs at a time in workgroup memory, while
// the next ones are fetched into registers. An invocation holds OWN_ROWS rows of COLUMN_QUADS quads of sums.
// The first columns of all quads are staged first, and so on, so that neighbours read neighbouring words.
const DOWN = TILE_ROWS / OWN_ROWS;
const QUADS = TILE_COLUMNS / 4u;
const ACROSS = QUADS / COLUMN_QUADS;
const PATCH = min(ACROSS, max(8u, 32u / DOWN));

struct Run {
    front: vec4<u32>,
    back: vec4<u32>,
    factors: vec2<f32>,
}

var<workgroup> a_codes: array<vec4<u32>, STAGED * 2u * TILE_ROWS>;
var<workgroup> a_factors: array<vec2<f32>, STAGED * TILE_ROWS>;
// The spare elements move each run to other memory banks.
const B_PITCH = 2u * TILE_COLUMNS + 8u / STAGED;
var<workgroup> b_staged: array<vec4<u32>, STAGED * B_PITCH>;
var<workgroup> b_scales: array<f32, STAGED * TILE_COLUMNS>;
var<workgroup> b_offsets: array<f32, STAGED * TILE_COLUMNS>;

fn b_word(index: u32) -> u32 { return load_blocks(min(index, parameters.last_word)); }

fn b_words(index: u32) -> vec4<u32> {
    let words = load4_blocks(min(4u * index, parameters.last_word & ~3u));
    return vec4<u32>(words[0], words[1], words[2], words[3]);
}

// A run past the end has the last one's codes, and factors of zero.
fn fetch_a(tile_row: u32, first_run: u32, item: u32) -> Run {
    let row = min(tile_row + item % TILE_ROWS, parameters.rows - 1u);
    let wanted = first_run + item / TILE_ROWS % STAGED;
    let run = min(wanted, parameters.runs - 1u);
    let front = load4_codes(4u * (2u * run * parameters.rows + row));
    let back = load4_codes(4u * ((2u * run + 1u) * parameters.rows + row));
    let factors = load2_factors(2u * (run * parameters.rows + row));
    return Run(vec4<u32>(front[0], front[1], front[2], front[3]), vec4<u32>(back[0], back[1], back[2], back[3]),
               select(vec2<f32>(), vec2<f32>(factors[0], factors[1]), wanted == run));
}

fn less_bias(codes: vec4<u32>) -> vec4<u32> {
    return (codes + vec4((128u - u32(b_BIAS)) * 0x01010101u)) ^ vec4(0x80808080u);
}

fn fetch_b(tile_column: u32, first_run: u32, item: u32) -> Run {
    let place = item / STAGED % TILE_COLUMNS;
    let column = min(tile_column + place % QUADS * 4u + place / QUADS, parameters.columns - 1u);
    let run = column * parameters.runs + min(first_run + item % STAGED, parameters.runs - 1u);
    let block = run / BLOCK_RUNS * BLOCK_BYTES;
    return Run(less_bias(b_codes(block, run % BLOCK_RUNS, 0u)), less_bias(b_codes(block, run % BLOCK_RUNS, 16u)),
               b_factors(block, run % BLOCK_RUNS, 0u));
}

fn dot_of(a_front: vec4<u32>, a_back: vec4<u32>, b_front: vec4<u32>, b_back: vec4<u32>) -> f32 {
    var sum = 0;
#unroll w 4
    sum = dot4I8Packed(a_front[$w], b_front[$w]) + sum;
    sum = dot4I8Packed(a_back[$w], b_back[$w]) + sum;
#end
    return f32(sum);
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
