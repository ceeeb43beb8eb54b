// Householder's reflection I - t v v^H, whose adjoint turns a column x into a real multiple of its first axis, with
// LAPACK's sign. v is x itself but for its first element, so products with x can be summed before its norm is known.

struct Reflection { t: Number, head: Number, image: Real }

// `tail` is the sum of the squares after `first`. The matrix has been scaled to about 1, so what is negligible is
// far below its rounding, and the squares of anything larger do not underflow.
fn reflection_of(first: Number, tail: Real) -> Reflection {
#if SINGLE
    const NEGLIGIBLE = 0x1p-80;
#else
    const NEGLIGIBLE = 0x1p-800;
#end
    let rest = tail + imaginary_part(first) * imaginary_part(first);
    if (rest < NEGLIGIBLE) & !isnan_$R(rest) { return Reflection(Number(), Number(), real_part(first)); }
    let image = -copysign_$R(root_$R(fma(real_part(first), real_part(first), rest)), real_part(first));
    let head = first - from_real(image);
    return Reflection(over(from_real(-1.0), image * conjugate(head)), head, image);
}
