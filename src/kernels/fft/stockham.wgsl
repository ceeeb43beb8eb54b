// Stockham's FFT for one length, in hardware floats, reading and writing memory once.
//
// LANES invocations share a transform, and a workgroup does TOGETHER transforms. In each stage
// (kernels/fft/stage.wgsl) a lane transforms a few points in registers; between stages the points change hands
// through workgroup memory, whole or in two PARTS, the real one first. A real signal is read or written as
// LENGTH pairs.

var<private> points: array<Point, POINTS>;
var<private> workgroup: u32;
var<private> invocation: u32;
var<private> lane: u32;
var<private> member: u32; // Which of the workgroup's transforms.
var<private> outer: u32;
var<private> inner: u32;
var<private> is_in_batch: bool;

// Neighbouring invocations take neighbours in memory, which along a strided axis belong to different transforms.
fn take_seat(interleaved: u32) {
    member = select(invocation / LANES, invocation % TOGETHER, interleaved != 0u);
    lane = select(invocation % LANES, invocation / TOGETHER, interleaved != 0u);
    is_in_batch = workgroup * TOGETHER + member < parameters.count;
    let number = min(workgroup * TOGETHER + member, parameters.count - 1u);
#if HAS_INNER
    outer = number / parameters.inner;
    inner = number % parameters.inner;
#else
    outer = number;
#end
}

// The swizzle keeps the first stage's strided writes out of each other's banks.
fn place(at: u32) -> u32 { return member * PITCH + (at ^ (at / SWIZZLE % SWIZZLE)); }

#if BY_PARTS
var<workgroup> exchange: array<Real, TOGETHER * PITCH>;
fn part_of(z: Point, part: u32) -> Real { return select(z.x, z.y, part != 0u); }
fn with_part(z: Point, part: u32, at: u32) -> Point {
    return select(z, Point(exchange[place(at)]), vec2(part == 0u, part != 0u));
}
#else
var<workgroup> exchange: array<Point, TOGETHER * PITCH>;
fn part_of(z: Point, part: u32) -> Point { return z; }
fn with_part(z: Point, part: u32, at: u32) -> Point { return exchange[place(at)]; }
#end

fn opposite(at: u32) -> u32 { return select(LENGTH - at, 0u, at == 0u); }

#if FROM_REAL
fn signal_at(at: u32) -> Point {
    let pair = load2_signal(outer, 2u * at, inner);
    return Point(pair[0], pair[1]);
}

fn set_middle_term(first: Point) {
    if is_in_batch & (lane == 0u) { set_term(LENGTH, Point(first.x - first.y, 0.0)); }
}
#else
fn element(at: u32) -> Point {
#if PADDED
    if at >= parameters.elements { return Point(); }
#end
    let z = load_signal(outer, at, inner);
    return mirrored(Point(z.x, z.y));
}

fn signal_at(at: u32) -> Point {
#if TO_REAL
    let is_kept = vec2(true, at != 0u);
    return untangled(select(Point(), element(at), is_kept), select(Point(), element(LENGTH - at), is_kept), at);
#else
    return element(at);
#end
}
#end

fn set_term(at: u32, term: Point) {
#if TO_REAL
    store2_spectrum(outer, 2u * at, inner, array<Value_$R, 2>(term.x, -term.y));
#else
#if CROPPED
    if at >= parameters.terms { return; }
#end
#if PERIOD
    let z = mirrored(product(term, root(at * u32(load_phase(inner)), PERIOD, QUARTER_TURN / $PERIOD.0)));
#else
    let z = mirrored(term);
#end
    store_spectrum(outer, at, inner, Value_$T(z.x, z.y));
#end
}

@compute @workgroup_size(LANES * TOGETHER)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id);
    if number >= parameters.workgroups { return; }
    workgroup = number;
    invocation = local;
    take_seat(LOADS_INTERLEAVED);
#unroll s STAGES
    stage_$s();
#end
}
