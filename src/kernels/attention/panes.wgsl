// The tiles of attention and of its gradients, in f32. A workgroup scores ROWS of one operand against STREAMED of
// the other (kernels/attention/score.wgsl), and weighs a third by the scores (kernels/attention/weigh.wgsl). Both are
// matmuls that stage STAGED of their depth at a time, in the two panes below.
//
// An invocation holds ROW_QUADS quads of neighbouring rows, against STREAMED_QUADS quads of streamed rows, which
// lie ACROSS apart. A vec4 is always a quad of rows.
const INVOCATIONS = DOWN * ACROSS;
const ROWS = 4u * ROW_QUADS * DOWN;
const STREAMED = 4u * STREAMED_QUADS * ACROSS;
// The streamed rows of one quad of every invocation.
const SLAB = 4u * ACROSS;
const STAGED_QUADS = STAGED / 4u;
// Two spare quads move each depth of a pane to other memory banks.
const SPARE = 2u;

alias Scores = array<array<vec4<f32>, 4u * STREAMED_QUADS>, ROW_QUADS>;
alias Sums = array<array<vec4<f32>, 4u * COLUMN_QUADS>, ROW_QUADS>;

// It holds the weights of one slab at a time, since NVIDIA's driver shares 48 KB among the workgroups of a processor.
// While the scores are computed, its first stage holds rows.
var<workgroup> left_pane: array<array<array<vec4<f32>, ROWS / 4u + SPARE>, STAGED>, SLAB / STAGED>;
var<workgroup> right_pane: array<array<vec4<f32>, max(STREAMED_QUADS, COLUMN_QUADS) * ACROSS + SPARE>, STAGED>;

alias ScoreFetch = array<mat4x4<f32>, SCORE_FETCHES>;
alias WeighFetch = array<vec4<f32>, WEIGH_FETCHES>;

struct Lane {
    index: u32,
    down: u32,
    across: u32,
}

// Each four invocations form a square, so that two of them read every quad, which halves a read's cost.
fn lane_at(local: u32) -> Lane {
    const PATCH = min(ACROSS, 8u);
    let square = local / 4u;
    return Lane(local % INVOCATIONS, square / (PATCH / 2u) % (DOWN / 2u) * 2u + local / 2u % 2u,
                (local / (PATCH * DOWN) * PATCH + square % (PATCH / 2u) * 2u + local % 2u) % ACROSS);
}

// The first of a tile's rows or streamed rows, and the last that may be loaded.
struct Span {
    first: u32,
    last: u32,
}

// Where in a tile an invocation's quad of rows lies, and its streamed row.
fn own_rows(lane: Lane, quad: u32) -> vec4<u32> { return 4u * (lane.down + quad * DOWN) + vec4(0u, 1u, 2u, 3u); }
fn own_streamed(lane: Lane, number: u32) -> u32 { return lane.across + number * ACROSS; }

fn as_quad(run: array<Value_f32, 4>) -> vec4<f32> { return vec4(run[0], run[1], run[2], run[3]); }

// An invocation's quad of rows, in one of the SLAB depths of the left pane.
fn put_left(lane: Lane, depth: u32, r: u32, quad: vec4<f32>) { left_pane[depth / STAGED][depth % STAGED][lane.down + r * DOWN] = quad; }
fn get_left(lane: Lane, depth: u32, r: u32) -> vec4<f32> { return left_pane[depth / STAGED][depth % STAGED][lane.down + r * DOWN]; }

// The sums of the first row in a quad, for a quad of columns.
fn first_row(sums: ptr<function, Sums>, r: u32, c: u32) -> vec4<f32> {
    return vec4((*sums)[r][4u * c].x, (*sums)[r][4u * c + 1u].x, (*sums)[r][4u * c + 2u].x, (*sums)[r][4u * c + 3u].x);
}

// Makes the next row of each quad its first, so that a loop can store them and spell its fused ops once.
fn next_rows(sums: ptr<function, Sums>) {
#unroll r ROW_QUADS
#unroll j OWN_COLUMNS
    (*sums)[$r][$j] = (*sums)[$r][$j].yzwx;
#end
#end
}

fn as_run(quad: vec4<f32>) -> array<Value_f32, 4> { return array<Value_f32, 4>(quad.x, quad.y, quad.z, quad.w); }
