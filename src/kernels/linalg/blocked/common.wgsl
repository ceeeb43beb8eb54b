// What every step of a blocked factorisation starts with (kernels/linalg/blocked/workspace.h). The step's own
// file defines `run`, which gets the workgroup's number among those of its matrix.
//
// A Number is real or complex, and a Quad is four of them. A step that stores only quads also loads them whole.

alias Real = Value_$R;
alias Reals = vec4<Real>;

const BLOCK_QUADS = BLOCK / 4u;

var<private> lane: u32;
var<private> matrix: u32;

#if SINGLE
fn ratio(a: Real, b: Real) -> Real { return divide_f32(a, b); }
#else
fn ratio(a: Real, b: Real) -> Real { return quotient_f64(a, b); }
#end

fn pick_real(x: Reals, i: u32) -> Real { return select(select(x.x, x.y, i == 1u), select(x.z, x.w, i == 3u), i > 1u); }

#if COMPLEX
alias Number = vec2<Real>;
struct Quad { x: Reals, y: Reals }

fn from_value(z: Value_$T) -> Number { return Number(z.x, z.y); }
fn to_value(z: Number) -> Value_$T { return Value_$T(z.x, z.y); }
fn from_real(x: Real) -> Number { return Number(x, 0.0); }
fn real_part(z: Number) -> Real { return z.x; }
fn imaginary_part(z: Number) -> Real { return z.y; }
fn conjugate(z: Number) -> Number { return Number(z.x, -z.y); }
fn times(a: Number, b: Number) -> Number { return Number(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
fn over_real(z: Number, x: Real) -> Number { return Number(ratio(z.x, x), ratio(z.y, x)); }

// Smith's division, which squares nothing.
fn over(a: Number, b: Number) -> Number {
    let is_steep = abs(b.x) < abs(b.y);
    let flat = select(b, b.yx, is_steep);
    let slope = ratio(flat.y, flat.x);
    return over_real(times(a, select(Number(1.0, -slope), Number(slope, -1.0), is_steep)), flat.x + flat.y * slope);
}

fn quad_of(a: Number, b: Number, c: Number, d: Number) -> Quad {
    return Quad(Reals(a.x, b.x, c.x, d.x), Reals(a.y, b.y, c.y, d.y));
}
fn pick(q: Quad, i: u32) -> Number { return Number(pick_real(q.x, i), pick_real(q.y, i)); }
fn plus(a: Quad, b: Quad) -> Quad { return Quad(a.x + b.x, a.y + b.y); }
fn minus(a: Quad, b: Quad) -> Quad { return Quad(a.x - b.x, a.y - b.y); }
fn conjugates(q: Quad) -> Quad { return Quad(q.x, -q.y); }
fn either(a: Quad, b: Quad, takes_b: vec4<bool>) -> Quad {
    return Quad(select(a.x, b.x, takes_b), select(a.y, b.y, takes_b));
}
fn add_products(a: Quad, b: Quad, sum: Quad) -> Quad {
    return Quad(fma(-a.y, b.y, fma(a.x, b.x, sum.x)), fma(a.y, b.x, fma(a.x, b.y, sum.y)));
}
#else
alias Number = Real;
alias Quad = Reals;

fn from_value(z: Value_$T) -> Number { return z; }
fn to_value(z: Number) -> Value_$T { return z; }
fn from_real(x: Real) -> Number { return x; }
fn real_part(z: Number) -> Real { return z; }
fn imaginary_part(z: Number) -> Real { return 0.0; }
fn conjugate(z: Number) -> Number { return z; }
fn times(a: Number, b: Number) -> Number { return a * b; }
fn over_real(z: Number, x: Real) -> Number { return ratio(z, x); }
fn over(a: Number, b: Number) -> Number { return ratio(a, b); }

fn quad_of(a: Number, b: Number, c: Number, d: Number) -> Quad { return Quad(a, b, c, d); }
fn pick(q: Quad, i: u32) -> Number { return pick_real(q, i); }
fn plus(a: Quad, b: Quad) -> Quad { return a + b; }
fn minus(a: Quad, b: Quad) -> Quad { return a - b; }
fn conjugates(q: Quad) -> Quad { return q; }
fn either(a: Quad, b: Quad, takes_b: vec4<bool>) -> Quad { return select(a, b, takes_b); }
fn add_products(a: Quad, b: Quad, sum: Quad) -> Quad { return fma(a, b, sum); }
#end

fn four(z: Number) -> Quad { return quad_of(z, z, z, z); }
fn add_multiple(a: Number, b: Quad, sum: Quad) -> Quad { return add_products(four(a), b, sum); }
fn multiple(a: Number, b: Quad) -> Quad { return add_multiple(a, b, Quad()); }
fn only(q: Quad, is_kept: vec4<bool>) -> Quad { return either(Quad(), q, is_kept); }
fn total(q: Quad) -> Number { return (pick(q, 0u) + pick(q, 1u)) + (pick(q, 2u) + pick(q, 3u)); }
fn is_zero(z: Number) -> bool { return is_zero_$R(real_part(z)) & is_zero_$R(imaginary_part(z)); }

// The four columns of the quad that starts at one.
fn columns_from(column: u32) -> vec4u { return column + vec4(0u, 1u, 2u, 3u); }

fn get_one(row: u32, column: u32) -> Number { return from_value(load_work(matrix, row, column)); }

fn get_quad(row: u32, column: u32) -> Quad {
    let q = load4_work(matrix, row, column);
    return quad_of(from_value(q[0]), from_value(q[1]), from_value(q[2]), from_value(q[3]));
}

fn put_quad(row: u32, column: u32, q: Quad) {
    store4_work(matrix, row, column, array<Value_$T, 4>(
        to_value(pick(q, 0u)), to_value(pick(q, 1u)), to_value(pick(q, 2u)), to_value(pick(q, 3u))));
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) invocation: u32) {
    let number = workgroup_number(workgroup_id);
    if number >= parameters.workgroups { return; }
    lane = invocation;
    matrix = number / parameters.workgroups_each;
    run(number % parameters.workgroups_each);
}
