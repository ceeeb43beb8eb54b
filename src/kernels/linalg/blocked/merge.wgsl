// What the steps of one level of divide and conquer share; kernels/linalg/tridiagonal.c explains the method. A team
// of TEAM invocations takes one pole, or one root, and walks over the quads of its merge.

// The rows below the three matrices. Poles are in the halves' own order, and roots ascend.
const COUPLINGS = 0u;
const VALUES = 1u; // Two: the poles and the roots, in turn.
const RANKS = 3u;
const SORTED_POLES = 4u;
const WEIGHTS = 5u;
const SQUARES = 6u;
const ORIGINS = 7u; // The pole that is nearest to each root,
const ORIGIN_RANKS = 8u;
const OFFSETS = 9u; // and how far from it the root lies.

#if SINGLE
const EPSILON = 0x1p-23;
#else
const EPSILON = 0x1p-52;
#end

var<private> own: u32;
var<private> writes: bool;
var<private> start: u32;
var<private> end: u32;

fn team() -> u32 { return lane / TEAM; }
fn place() -> u32 { return lane % TEAM; }

fn find_merge(workgroup: u32) {
    let number = workgroup * (LANES / TEAM) + team();
    own = min(number, parameters.size - 1u);
    writes = (place() == 0u) & (number < parameters.size);
    start = own - own % parameters.span;
    end = min(start + parameters.span, parameters.size);
}

fn first_quad() -> u32 { return start / 4u * 4u + 4u * place(); }
fn is_inside(at: u32) -> vec4<bool> { return (columns_from(at) >= vec4(start)) & (columns_from(at) < vec4(end)); }
fn entry(row: u32, at: u32) -> Real { return get_one(parameters.lists + row, at); }
fn entries(row: u32, at: u32) -> Quad { return get_quad(parameters.lists + row, at); }
fn poles_row() -> u32 { return VALUES + parameters.level % 2u; }
fn nudge() -> Real { return EPSILON / 4 * ratio(1.0, Real(parameters.span)); }

fn quotients(a: Quad, b: Quad) -> Quad {
    return Quad(quotient_$R(a.x, b.x), quotient_$R(a.y, b.y), quotient_$R(a.z, b.z), quotient_$R(a.w, b.w));
}

fn opaque(q: Quad) -> Quad { return Quad(opaque_$R(q.x), opaque_$R(q.y), opaque_$R(q.z), opaque_$R(q.w)); }

// From some poles to others. Both terms have one sign, and must be rounded apart from what follows.
fn distances(from_poles: Quad, from_ranks: Quad, poles: Quad, ranks: Quad) -> Quad {
    return opaque(fma(ranks - from_ranks, Quad(nudge()), opaque(poles - from_poles)));
}

fn distances_from(pole: Real, rank: Real, at: u32) -> Quad {
    return distances(Quad(pole), Quad(rank), entries(poles_row(), at), entries(RANKS, at));
}

fn team_sum(share: Quad) -> Real {
    workgroupBarrier();
    deposit(team(), place(), share);
    gather();
    return total(gathered(team()));
}
