// What the butterflies and the stages of kernels/fft/stockham.wgsl are made of.

alias Real = Value_$R;
alias Point = vec2<Real>;

const QUARTER_TURN = 1.5707963267948966;

// The coefficients of the cosine and the sine, after the first.
const TAYLOR = array<Point, 8>(
    Point(-1.0 / 2, -1.0 / 6),
    Point(1.0 / 24, 1.0 / 120),
    Point(-1.0 / 720, -1.0 / 5040),
    Point(1.0 / 40320, 1.0 / 362880),
    Point(-1.0 / 3628800, -1.0 / 39916800),
    Point(1.0 / 479001600, 1.0 / 6227020800),
    Point(-1.0 / 87178291200, -1.0 / 1307674368000),
    Point(1.0 / 20922789888000, 1.0 / 355687428096000),
);

fn product(a: Point, b: Point) -> Point { return vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn conjugate(z: Point) -> Point { return vec2(z.x, -z.y); }
fn times_minus_i(z: Point) -> Point { return vec2(z.y, -z.x); }

// The kernel only transforms forwards: an inverse is the conjugate of the transform of the conjugate.
fn mirrored(z: Point) -> Point { return select(z, conjugate(z), INVERSE != 0u); }

// exp(-i angle) up to an eighth of a turn, by Taylor's series. That is faster than a table, whose loads would not
// coalesce.
fn near_root(angle: Real) -> Point {
    let square = angle * angle;
    var series = TAYLOR[TAYLOR_TERMS];
#unroll i TAYLOR_TERMS
    series = fma(series, Point(square), TAYLOR[TAYLOR_TERMS - 1u - $i]);
#end
    return vec2(fma(series.x, square, Real(1)), -fma(series.y * square, angle, angle));
}

// exp(-2 pi i n / period), for n below the period; `step` is pi / 2 / period. Whole quarter turns come off exactly.
fn root(n: u32, period: u32, step: Real) -> Point {
    let quarters = u32(f32(n) * (4.0 / f32(period)) + 0.5);
    let near = near_root(Real(i32(4u * n - quarters * period)) * step);
    let turned = select(near, times_minus_i(near), (quarters & 1u) != 0u);
    return select(turned, -turned, (quarters & 2u) != 0u);
}

// A real signal's transform at k and at LENGTH - k, doubled, from that of its LENGTH pairs at those two places;
// `twiddle` is exp(-pi i k / LENGTH). On conjugates it also leads back.
fn untangled(own: Point, opposite: Point, twiddle: Point) -> array<Point, 2> {
    let even = own + conjugate(opposite);
    let odd = product(times_minus_i(own - conjugate(opposite)), twiddle);
    return array<Point, 2>(even + odd, conjugate(even - odd));
}

fn half_root(k: u32) -> Point { return root(k, 2u * LENGTH, QUARTER_TURN / (2.0 * $LENGTH)); }
