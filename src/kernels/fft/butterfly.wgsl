// The transform of $radix points in registers. It is added once for each radix, after those of its factors.

// exp(-pi i k / $radix): the roots of unity, and those halfway between.
const HALF_ROOTS_$radix = array<Point, 2 * $radix>($roots);

// w^i for each i, from w and w^4; the products lose less than an epsilon.
fn powers_$radix(w: Point, fourth: Point) -> array<Point, $radix> {
    var powers: array<Point, $radix>;
#unroll i radix
#if i
    {
        const LOWEST = $i & -$i;
        const PART = select(LOWEST, $i / 2, LOWEST == $i);
        powers[$i] = select(select(product(powers[PART], powers[$i - PART]), fourth, $i == 4), w, $i == 1);
    }
#end
#end
    return powers;
}

fn butterfly_$radix(x: array<Point, $radix>) -> array<Point, $radix> {
    var y: array<Point, $radix>;
#if isTwo
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
#end
#if isFour
    let odd = times_minus_i(x[1] - x[3]);
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = (x[0] - x[2]) + odd;
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = (x[0] - x[2]) - odd;
#end
#if pairs
    // An odd prime. Opposite points have the same cosine and opposite sines, as have opposite terms.
    y[0] = x[0];
#unroll n pairs
    let sum_$n = x[$n + 1] + x[$radix - 1 - $n];
    let difference_$n = times_minus_i(x[$radix - 1 - $n] - x[$n + 1]);
    y[0] += sum_$n;
#end
#unroll k pairs
    {
        var even = x[0];
        var odd = Point();
#unroll n pairs
        even += sum_$n * HALF_ROOTS_$radix[($n + 1) * ($k + 1) % $radix * 2].x;
        odd += difference_$n * HALF_ROOTS_$radix[($n + 1) * ($k + 1) % $radix * 2].y;
#end
        y[$k + 1] = even + odd;
        y[$radix - 1 - $k] = even - odd;
    }
#end
#end
#if first
    // Cooley and Tukey's step, on the points as a matrix of $first rows and $second columns.
#unroll n second
    let column_$n = butterfly_$first(array<Point, $first>(
#unroll i first
        x[$i * $second + $n],
#end
    ));
#end
#unroll k first
    let row_$k = butterfly_$second(array<Point, $second>(
        column_0[$k],
#unroll n second
#if n
#if k
        product(column_$n[$k], HALF_ROOTS_$radix[2 * $n * $k]),
#else
        column_$n[0],
#end
#end
#end
    ));
#unroll n second
    y[$n * $first + $k] = row_$k[$n];
#end
#end
#end
    return y;
}
