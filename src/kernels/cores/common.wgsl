// What the kernels on subgroup matrices share, and all that differs between their dialects. A fragment is what one
// subgroup multiplies at a time, with f32 sums. Operands wait in workgroup memory as runs of eight 16-bit values,
// and sums leave through it as quads of four f32, since only there can an invocation see them. A kernel declares
// how many it needs, as RUNS and QUADS. The quads may share the runs' memory, from run FIRST_QUAD on.
#if TINT
alias Left = subgroup_matrix_left<f16, FRAGMENT_DEPTH, FRAGMENT_ROWS>;
alias Right = subgroup_matrix_right<f16, FRAGMENT_COLUMNS, FRAGMENT_DEPTH>;
alias Sums = subgroup_matrix_result<f32, FRAGMENT_COLUMNS, FRAGMENT_ROWS>;

var<workgroup> runs: array<vec4<u32>, max(RUNS, FIRST_QUAD + QUADS)>;

fn put_run(at: u32, run: vec4<u32>) { runs[at] = run; }
fn quad_at(at: u32) -> vec4<f32> { return bitcast<vec4<f32>>(runs[FIRST_QUAD + at]); }
fn put_quad(at: u32, quad: vec4<f32>) { runs[FIRST_QUAD + at] = bitcast<vec4<u32>>(quad); }

fn left_by_rows(at: u32, pitch: u32) -> Left { return subgroupMatrixLoad<Left, row_major>(&runs, at, pitch); }
fn left_by_columns(at: u32, pitch: u32) -> Left { return subgroupMatrixLoad<Left, col_major>(&runs, at, pitch); }
fn right_by_rows(at: u32, pitch: u32) -> Right { return subgroupMatrixLoad<Right, row_major>(&runs, at, pitch); }
fn right_by_columns(at: u32, pitch: u32) -> Right { return subgroupMatrixLoad<Right, col_major>(&runs, at, pitch); }
fn sums_at(at: u32, pitch: u32) -> Sums { return subgroupMatrixLoad<Sums, row_major>(&runs, FIRST_QUAD + at, pitch); }
fn put_sums(at: u32, pitch: u32, sums: Sums) { subgroupMatrixStore<row_major>(&runs, FIRST_QUAD + at, sums, pitch); }
fn multiply_add(left: Left, right: Right, sums: Sums) -> Sums { return subgroupMatrixMultiplyAccumulate(left, right, sums); }
#else
// naga takes a fragment's component from the array that it is loaded from. With WORDS, the device corrects that.
#if WORDS
alias Component = f32;
const VECTORS_IN_RUN = 1u;
const QUADS_START = FIRST_QUAD;
var<workgroup> runs: array<vec4<f32>, max(RUNS, FIRST_QUAD + QUADS)>;

fn put_run(at: u32, run: vec4<u32>) { runs[at] = bitcast<vec4<f32>>(run); }
#else
alias Component = f16;
const VECTORS_IN_RUN = 2u;
const QUADS_START = 0u;
var<workgroup> runs: array<vec4<f16>, 2u * RUNS>;
var<workgroup> quads: array<vec4<f32>, QUADS>;

fn put_run(at: u32, run: vec4<u32>) {
    runs[2u * at] = vec4<f16>(vec4(unpack2x16float(run.x), unpack2x16float(run.y)));
    runs[2u * at + 1u] = vec4<f16>(vec4(unpack2x16float(run.z), unpack2x16float(run.w)));
}
#end
alias Left = $matrix<Component, A>;
alias Right = $matrix<Component, B>;
alias Sums = $matrix<f32, C>;

fn quad_at(at: u32) -> vec4<f32> { return $quads[QUADS_START + at]; }
fn put_quad(at: u32, quad: vec4<f32>) { $quads[QUADS_START + at] = quad; }

// The forms with a T are row-major.
fn left_by_rows(at: u32, pitch: u32) -> Left { return coopLoadT<Left>(&runs[at * VECTORS_IN_RUN], pitch * VECTORS_IN_RUN); }
fn left_by_columns(at: u32, pitch: u32) -> Left { return coopLoad<Left>(&runs[at * VECTORS_IN_RUN], pitch * VECTORS_IN_RUN); }
fn right_by_rows(at: u32, pitch: u32) -> Right { return coopLoadT<Right>(&runs[at * VECTORS_IN_RUN], pitch * VECTORS_IN_RUN); }
fn right_by_columns(at: u32, pitch: u32) -> Right { return coopLoad<Right>(&runs[at * VECTORS_IN_RUN], pitch * VECTORS_IN_RUN); }
fn sums_at(at: u32, pitch: u32) -> Sums { return coopLoadT<Sums>(&$quads[QUADS_START + at], pitch); }
fn multiply_add(left: Left, right: Right, sums: Sums) -> Sums { return coopMultiplyAdd(left, right, sums); }

fn put_sums(at: u32, pitch: u32, sums: Sums) {
    // naga panics if this is written inline.
    let place = &$quads[QUADS_START + at];
    coopStoreT(sums, place, pitch);
}
#end

#if BFLOAT
alias BrainFloatOperands = u32;

// In the upper half. Ties go away from zero.
fn rounded(value: f32) -> u32 {
    let bits = bitcast<u32>(value);
    return select(bits + 0x8000u, bits | 0x400000u, isnan_f32(value));
}

fn pair(low: f32, high: f32) -> u32 { return (rounded(low) >> 16u) | (rounded(high) & 0xffff0000u); }
#else
#if TINT
fn pair(low: f32, high: f32) -> u32 { return bitcast<u32>(vec2<f16>(vec2(low, high))); }
#else
fn pair(low: f32, high: f32) -> u32 { return pack2x16float(vec2(low, high)); }
#end
#end

fn packed(run: array<Value_f32, 8>) -> vec4<u32> {
    return vec4(pair(run[0], run[1]), pair(run[2], run[3]), pair(run[4], run[5]), pair(run[6], run[7]));
}

// Clears the elements of a run that starts at `first` from `end` on.
fn before(run: vec4<u32>, first: u32, end: u32) -> vec4<u32> {
    let places = first + vec4(0u, 2u, 4u, 6u);
    return run & select(select(vec4(0u), vec4(0xffffu), places < vec4(end)), vec4(0xffffffffu), places + 1u < vec4(end));
}
