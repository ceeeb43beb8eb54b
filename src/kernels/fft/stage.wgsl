// One stage of kernels/fft/stockham.wgsl, which is added once for each. It joins `radix` finished transforms of
// `span` points into one. A lane does `rounds` such butterflies; those past the end repeat the last.

const BUTTERFLIES_$stage = LENGTH / $radix;

fn is_own_$stage(round: u32) -> bool { return lane + round * LANES < BUTTERFLIES_$stage; }

// Where in the transform a butterfly's first point comes from, and where it goes. The others lie BUTTERFLIES apart
// before, and `span` apart after.
fn source_$stage(round: u32) -> u32 { return min(lane + round * LANES, BUTTERFLIES_$stage - 1u); }
fn target_$stage(round: u32) -> u32 {
    return source_$stage(round) / $span * ($span * $radix) + source_$stage(round) % $span;
}

// Hands the results to workgroup memory: whole, or one part of each.
fn put_$stage(part: u32) {
#unroll r rounds
    if is_own_$stage($r) {
#unroll i radix
        exchange[place(target_$stage($r), $i * $span)] = part_of(points[$r * $radix + $i], part);
#end
    }
#end
}

fn take_$stage() {
#if stage
#unroll part PARTS
    if $stage + $part > 1 { workgroupBarrier(); }
    if $stage == 1 { take_seat(LOADS_INTERLEAVED); }
    put_$previous($part);
    workgroupBarrier();
    if $stage == 1 { take_seat(STORES_INTERLEAVED); }
#unroll r rounds
#unroll i radix
    points[$r * $radix + $i] =
        with_part(points[$r * $radix + $i], $part, place(source_$stage($r), $i * BUTTERFLIES_$stage));
#end
#end
#end
#else
#unroll r rounds
#if TO_REAL
    let twiddle_$r = half_root(source_0($r));
#unroll i radix
    points[$r * $radix + $i] = pair_at(source_0($r) + $i * BUTTERFLIES_0, product(twiddle_$r, HALF_ROOTS_$radix[$i]));
#end
#else
#unroll i radix
    points[$r * $radix + $i] = signal_at(source_0($r) + $i * BUTTERFLIES_0);
#end
#end
#end
#end
}

#if isLast
#if FROM_REAL
// The lower half of the points fetch their opposites, and give two terms each.
fn finish() {
    var opposites: array<Point, POINTS>;
#unroll part PARTS
    workgroupBarrier();
    put_$stage($part);
    workgroupBarrier();
#unroll r rounds
#unroll i lowerHalf
    opposites[$r * $radix + $i] =
        with_part(opposites[$r * $radix + $i], $part, place(opposite(target_$stage($r) + $i * $span), 0u));
#end
#end
#end
#unroll r rounds
    let twiddle_$r = half_root(target_$stage($r));
#unroll i lowerHalf
    {
        let k = target_$stage($r) + $i * $span;
        if is_own_$stage($r) & is_in_batch & (2u * k <= LENGTH) {
            let twiddle = product(twiddle_$r, HALF_ROOTS_$radix[$i]);
            let terms = untangled(points[$r * $radix + $i], opposites[$r * $radix + $i], twiddle);
            set_term(k, 0.5 * terms[0]);
            if 2u * k < LENGTH { set_term(LENGTH - k, 0.5 * terms[1]); }
        }
    }
#end
#end
}
#else
fn finish() {
#if PERIOD
    let phase = u32(load_phase(inner));
    let powers = powers_$radix(factor_root(phase * $span), factor_root(phase * $span * min(4u, $radix - 1)));
#end
#unroll r rounds
#if PERIOD
    let twiddle_$r = factor_root(phase * target_$stage($r));
    points[$r * $radix] = product(points[$r * $radix], twiddle_$r);
#unroll i radix
#if i
    points[$r * $radix + $i] = product(points[$r * $radix + $i], product(twiddle_$r, powers[$i]));
#end
#end
#end
    if is_own_$stage($r) & is_in_batch {
#unroll i radix
        set_term(target_$stage($r) + $i * $span, points[$r * $radix + $i]);
#end
    }
#end
}
#end
#end

fn stage_$stage() {
    take_$stage();
#unroll r rounds
    {
#if stage
        const STEP = QUARTER_TURN / ($span.0 * $radix);
        let k = source_$stage($r) % $span;
        let w = select(root(k, $span * $radix, STEP), near_root(Real(4u * k) * STEP), $radix >= 8);
        let powers = powers_$radix(w, root(4u * k, $span * $radix, STEP));
#end
        let terms = butterfly_$radix(array<Point, $radix>(
            points[$r * $radix],
#unroll i radix
#if i
#if stage
            product(points[$r * $radix + $i], powers[$i]),
#else
            points[$r * $radix + $i],
#end
#end
#end
        ));
#unroll i radix
        points[$r * $radix + $i] = terms[$i];
#end
    }
#end
}
