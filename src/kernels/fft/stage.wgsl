// One stage of kernels/fft/stockham.wgsl, which is added once for each. It joins $radix finished transforms of
// $span points into one. A lane does $rounds such butterflies; those past the end repeat the last.

const BUTTERFLIES_$stage = LENGTH / $radix;

fn butterfly_number_$stage(round: u32) -> u32 { return min(lane + round * LANES, BUTTERFLIES_$stage - 1u); }
fn is_own_$stage(round: u32) -> bool { return lane + round * LANES < BUTTERFLIES_$stage; }

// Where in the transform a lane's point comes from, and where it goes.
fn source_$stage(round: u32, i: u32) -> u32 { return butterfly_number_$stage(round) + i * BUTTERFLIES_$stage; }

fn target_$stage(round: u32, i: u32) -> u32 {
    let number = butterfly_number_$stage(round);
    return number / $span * ($span * $radix) + number % $span + i * $span;
}

// Hands the results to workgroup memory: whole, or one part of each.
fn put_$stage(part: u32) {
#unroll r rounds
    if is_own_$stage($r) {
#unroll i radix
        exchange[place(target_$stage($r, $i))] = part_of(points[$r * $radix + $i], part);
#end
    }
#end
}

fn stage_$stage() {
#if stage
#unroll part PARTS
    if $stage + $part > 1 { workgroupBarrier(); }
    if $stage == 1 { take_seat(LOADS_INTERLEAVED); }
    put_$previous($part);
    workgroupBarrier();
    if $stage == 1 { take_seat(STORES_INTERLEAVED); }
#unroll r rounds
#unroll i radix
    points[$r * $radix + $i] = with_part(points[$r * $radix + $i], $part, source_$stage($r, $i));
#end
#end
#end
#else
#unroll r rounds
#unroll i radix
    points[$r * $radix + $i] = signal_at(source_$stage($r, $i));
#end
#end
#end

#unroll r rounds
    {
#if stage
        // The roots for powers of two are computed, and the others are their products.
        var roots: array<Point, $radix>;
        let k = butterfly_number_$stage($r) % $span;
#unroll bit bits
        roots[1 << $bit] = root(k << $bit, $span * $radix, QUARTER_TURN / ($span.0 * $radix));
#end
#unroll i radix
#if i
        if ($i & ($i - 1)) != 0 { roots[$i] = product(roots[$i & ($i - 1)], roots[$i & -$i]); }
        points[$r * $radix + $i] = product(points[$r * $radix + $i], roots[$i]);
#end
#end
#end
        let terms = butterfly_$radix(array<Point, $radix>(
#unroll i radix
            points[$r * $radix + $i],
#end
        ));
#unroll i radix
        points[$r * $radix + $i] = terms[$i];
#end
    }
#end

#if isLast
#if FROM_REAL
    var opposites: array<Point, POINTS>;
#unroll part PARTS
    workgroupBarrier();
    put_$stage($part);
    workgroupBarrier();
#unroll r rounds
#unroll i radix
    opposites[$r * $radix + $i] = with_part(opposites[$r * $radix + $i], $part, opposite(target_$stage($r, $i)));
#end
#end
#end
    set_middle_term(points[0]);
#unroll r rounds
#unroll i radix
    points[$r * $radix + $i] =
        0.5 * untangled(points[$r * $radix + $i], opposites[$r * $radix + $i], target_$stage($r, $i));
#end
#end
#end
#unroll r rounds
    if is_own_$stage($r) & is_in_batch {
#unroll i radix
        set_term(target_$stage($r, $i), points[$r * $radix + $i]);
#end
    }
#end
#end
}
