// Finds each root of the secular equation as an offset from the nearer of its two poles. The offset's bits are
// decided from the highest, which is bisection however near the pole the root is.

#if SINGLE
const BITS = 31u;
fn with_bit(x: Real, bit: u32) -> Real { return decode_f32(encode_f32(x) | (1u << bit)); }
#else
const BITS = 63u;
fn with_bit(x: Real, bit: u32) -> Real {
    return decode_f64(encode_f64(x) | select(vec2(1u << bit % 32u, 0u), vec2(0u, 1u << bit % 32u), bit >= 32u));
}
#end

fn is_root_above(pole: Real, rank: Real, offset: Real) -> bool {
    var share = Quad();
    for (var at = first_quad(); at < end; at += 4u * TEAM) {
        share += only(quotients(entries(SQUARES, at), distances_from(pole, rank, at) - offset), is_inside(at));
    }
    return team_sum(share) < -1.0;
}

fn run(workgroup: u32) {
    find_merge(workgroup);
    var squares = Quad();
    for (var at = first_quad(); at < end; at += 4u * TEAM) { squares += only(entries(SQUARES, at), is_inside(at)); }
    // The last root is within the sum of the squares of its pole.
    let reach = 2.0 * team_sum(squares);
    let is_last = own + 1u == end;
    let lower = entry(SORTED_POLES, own);
    let upper = entry(SORTED_POLES, min(own + 1u, end - 1u));
    let limit = select(0.5 * (opaque_$R(upper - lower) + nudge()), reach, is_last);

    let is_upper = is_root_above(lower, Real(own - start), limit) & !is_last;
    let origin = select(lower, upper, is_upper);
    let rank = Real(own - start + u32(is_upper));
    var size = Real();
    for (var done = 0u; done < BITS; done++) {
        let trial = with_bit(size, BITS - 1u - done);
        let falls_short = is_root_above(origin, rank, select(trial, -trial, is_upper)) != is_upper;
        size = select(size, trial, falls_short & (trial <= limit));
    }
    if !writes { return; }
    let offset = select(size, -size, is_upper);
    let value = origin + opaque_$R(fma(rank - Real((end - start) / 2u), nudge(), offset));
    store_work(matrix, parameters.lists + ORIGINS, own, origin);
    store_work(matrix, parameters.lists + ORIGIN_RANKS, own, rank);
    store_work(matrix, parameters.lists + OFFSETS, own, offset);
    store_work(matrix, parameters.lists + VALUES + (parameters.level + 1u) % 2u, own, value);
}
