// One round of tournament pivoting (Grigori, Demmel and Xiang) for a panel of BLOCK columns. A workgroup
// eliminates among LANES candidate rows, with partial pivoting, and passes the BLOCK rows that it chose on to the
// next round. The last round has one workgroup, whose factors are those of the diagonal block.
//
// An invocation keeps one row in registers, and rotates it left after each column, so that the loop need not be
// unrolled: the present column comes first, and the finished ones last.

var<workgroup> best_keys: array<atomic<u32>, BLOCK>;
var<workgroup> pivot_row: array<Quad, BLOCK_QUADS>;
var<workgroup> pivot_place: u32;

// Orders rows by the leading bits of a magnitude, in which NaN is the largest, and then prefers the first.
fn key_of(z: Number) -> u32 {
#if SINGLE
    let bits = max(magnitude_bits_f32(real_part(z)), magnitude_bits_f32(imaginary_part(z)));
#else
    let bits = max(top_f64(real_part(z)), top_f64(imaginary_part(z)));
#end
    return (bits / LANES + 1u) * LANES + (LANES - 1u - lane);
}

fn exchanged(place: u32, a: u32, b: u32) -> u32 { return select(select(place, a, place == b), b, place == a); }

fn run(group: u32) {
    let candidate = group * LANES + lane;
    var is_candidate = candidate < parameters.candidates;
    var row = parameters.first + min(candidate, parameters.candidates - 1u);
    if parameters.round > 0u { row = u32(real_part(get_one(row, parameters.earlier_winners))); }
    var x: array<Number, BLOCK>;
#unroll q QUADS
    let loaded_$q = get_quad(row, parameters.first + 4u * $q);
#unroll i 4
    x[4 * $q + $i] = pick(loaded_$q, $i);
#end
#end

    // Where the exchanges have taken this row, and the one that was number `lane` of the diagonal block.
    var place = row;
    var displaced = parameters.first + lane;
    var rank = BLOCK;
    var signed_pivot = Number();
    if lane < BLOCK { atomicStore(&best_keys[lane], 0u); }
    workgroupBarrier();
    for (var j = 0u; j < BLOCK; j++) {
        let key = select(0u, key_of(x[0]), is_candidate);
#if SUBGROUPS
        let contends = is_candidate & (key == subgroupMax(key));
#else
        let contends = is_candidate;
#end
        if contends { atomicMax(&best_keys[j], key); }
        workgroupBarrier();
        if is_candidate & (key == atomicLoad(&best_keys[j])) {
            is_candidate = false;
            rank = j;
            pivot_place = place;
#unroll q QUADS
            pivot_row[$q] = only(quad_of(x[4 * $q], x[4 * $q + 1], x[4 * $q + 2], x[4 * $q + 3]),
                                 columns_from(4u * $q) < vec4(BLOCK - j));
#end
        }
        workgroupBarrier();
#unroll q QUADS
        let pivots_$q = pivot_row[$q];
#end
        let pivot = pick(pivots_0, 0u);
        let factor = select(Number(), over(x[0], pivot), is_candidate & !is_zero(pivot));
        let finished = select(x[0], factor, is_candidate);
#unroll q QUADS
#unroll i 4
        x[max(4 * $q + $i - 1, 0)] = x[4 * $q + $i] - times(factor, pick(pivots_$q, $i));
#end
#end
        x[BLOCK - 1u] = finished;

        let source = pivot_place;
        place = exchanged(place, source, parameters.first + j);
        displaced = exchanged(displaced, source, parameters.first + j);
        if lane == j { signed_pivot = select(-pivot, pivot, source == parameters.first + j); }
    }

    if rank < BLOCK {
        put_quad(parameters.first + group * BLOCK + rank, parameters.winners, four(from_real(Real(row))));
    }
    if parameters.workgroups_each > 1u { return; }
    if rank < BLOCK {
#unroll q QUADS
        put_quad(parameters.first + rank, parameters.corners + 4u * $q,
                 quad_of(x[4 * $q], x[4 * $q + 1], x[4 * $q + 2], x[4 * $q + 3]));
#end
    }
    if lane < BLOCK {
        put_quad(parameters.first + lane, parameters.notes,
                 quad_of(from_real(Real(displaced)), signed_pivot, Number(), Number()));
        if is_zero(signed_pivot) { put_quad(parameters.failure_row, 0u, four(from_real(1.0))); }
    }
}
