// Stockham's FFT for one length, in hardware floats, reading and writing memory once.
//
// LANES invocations share a transform, and a workgroup does TOGETHER transforms. In each stage
// (kernels/fft/stage.wgsl) a lane transforms a few points in registers; between stages the points change hands
// through workgroup memory, whole or in two PARTS, the real one first. A real signal is read or written as
// LENGTH pairs.

var<private> points: array<Point, POINTS>;
var<private> first_transform: u32;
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
    is_in_batch = first_transform + member < parameters.count;
    let number = min(first_transform + member, parameters.count - 1u);
#if HAS_INNER
    outer = number / parameters.inner;
    inner = number % parameters.inner;
#else
    outer = number;
#end
}

// The first stage's strided writes would fall into few banks, so each row of SWIZZLE banks is permuted.
fn swizzled(at: u32) -> u32 { return at ^ (at / SWIZZLE % SWIZZLE); }

// Of point `first` + `offset`, where the offset is a constant. In a power of two they have no bit in common.
fn place(first: u32, offset: u32) -> u32 {
    const ARE_APART = (LENGTH & (LENGTH - 1u)) == 0u && SWIZZLE > 1u;
    return member * PITCH + select(swizzled(first + offset), swizzled(first) ^ swizzled(offset), ARE_APART);
}

#if BY_PARTS
var<workgroup> exchange: array<Real, TOGETHER * PITCH>;
fn part_of(z: Point, part: u32) -> Real { return select(z.x, z.y, part != 0u); }
fn with_part(z: Point, part: u32, at: u32) -> Point {
    return select(z, Point(exchange[at]), vec2(part == 0u, part != 0u));
}
#else
var<workgroup> exchange: array<Point, TOGETHER * PITCH>;
fn part_of(z: Point, part: u32) -> Point { return z; }
fn with_part(z: Point, part: u32, at: u32) -> Point { return exchange[at]; }
#end

fn opposite(at: u32) -> u32 { return select(LENGTH - at, 0u, at == 0u); }

#if FROM_REAL
fn signal_at(at: u32) -> Point {
    let pair = load2_signal(outer, 2u * at, inner);
    return Point(pair[0], pair[1]);
}
#else
fn signal_at(at: u32) -> Point {
#if PADDED
    // Without a branch, all loads are under way at once.
    let z = load_signal(outer, min(at, parameters.elements - 1u), inner);
    return select(Point(), mirrored(Point(z.x, z.y)), at < parameters.elements);
#else
    let z = load_signal(outer, at, inner);
    return mirrored(Point(z.x, z.y));
#end
}
#end

#if TO_REAL
// The first and the last term count as real.
fn pair_at(at: u32, twiddle: Point) -> Point {
    let is_kept = vec2(true, at != 0u);
    let own = select(Point(), signal_at(at), is_kept);
    return untangled(own, select(Point(), signal_at(LENGTH - at), is_kept), twiddle)[0];
}

fn set_term(at: u32, term: Point) { store2_spectrum(outer, 2u * at, inner, array<Value_$R, 2>(term.x, -term.y)); }
#else
fn set_term(at: u32, term: Point) {
    let z = mirrored(term);
    if (CROPPED == 0u) | (at < parameters.terms) { store_spectrum(outer, at, inner, Value_$T(z.x, z.y)); }
}
#end

#if PERIOD
fn factor_root(n: u32) -> Point { return root(n, PERIOD, QUARTER_TURN / $PERIOD.0); }
#end

@compute @workgroup_size(LANES * TOGETHER)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id);
    if number >= parameters.workgroups { return; }
    first_transform = number * TOGETHER;
    invocation = local;
    take_seat(LOADS_INTERLEAVED);
#unroll s STAGES
    stage_$s();
#end
    finish();
}
