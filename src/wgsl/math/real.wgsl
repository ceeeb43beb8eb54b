// Arithmetic that f32 and f64 build in the same way from their own.

//! for R in f32 f64
fn maximum_R(a: Value_R, b: Value_R) -> Value_R { return select(b, a, less_R(b, a) | isnan_R(a)); }
fn minimum_R(a: Value_R, b: Value_R) -> Value_R { return select(b, a, less_R(a, b) | isnan_R(a)); }
fn rsqrt_R(a: Value_R) -> Value_R { return quotient_R(one_R(), sqrt_R(a)); }

// Zero, or an f32 subnormal that arithmetic would take for it.
fn is_zero_R(a: Value_R) -> bool { return magnitude_bits_f32(rough_R(a)) < 0x800000u; }
fn one_R() -> Value_R { return exact_R(1.0); }

// A tiny number's square is lost next to 1, and 1 next to a huge number.
fn is_tiny_R(a: Value_R) -> bool { return abs(rough_R(a)) < 0x1p-60f; }
fn is_huge_R(a: Value_R) -> bool { return abs(rough_R(a)) > 0x1p60f; }

// Clamps the magnitude, and keeps NaN.
fn limited_R(a: Value_R, limit: f32) -> Value_R {
    return select(a, copysign_R(exact_R(limit), a), abs(rough_R(a)) > limit);
}

// Arithmetic within a function, which may be fused and may flush a subnormal, even in f64.
fn sum_R(a: Value_R, b: Value_R) -> Value_R { return add_R(a, b); }
fn difference_R(a: Value_R, b: Value_R) -> Value_R { return subtract_R(a, b); }
fn product_R(a: Value_R, b: Value_R) -> Value_R { return multiply_R(a, b); }
fn quotient_R(a: Value_R, b: Value_R) -> Value_R { return divide_R(a, b); }
fn root_R(a: Value_R) -> Value_R { return sqrt_R(a); }
fn square_R(a: Value_R) -> Value_R { return product_R(a, a); }
fn plus_R(a: Value_R, literal: f32) -> Value_R { return sum_R(a, exact_R(literal)); }
fn times_R(a: Value_R, literal: f32) -> Value_R { return product_R(a, exact_R(literal)); }

fn sign_R(a: Value_R) -> Value_R {
    return select(select(Value_R(), copysign_R(one_R(), a), cast_R_bool(a)), a, isnan_R(a));
}

fn hypot_R(a: Value_R, b: Value_R) -> Value_R {
    let power = max(exponent_R(a), exponent_R(b));
    let x = scale_R(a, -power);
    let length = scale_R(root_R(multiply_add_R(x, x, square_R(scale_R(b, -power)))), power);
    return select(length, infinity_R(), isinf_R(a) | isinf_R(b));
}

// C's fmod, lifted: exact, and with the sign of `a`.
fn fmod_R(a: Value_R, b: Value_R) -> Value_R {
    if !isfinite_R(a) || isnan_R(b) || is_zero_R(b) { return nan_R(); }
    if less_R(abs_R(a), abs_R(b)) { return lifted_R(a, lift_R(b)); }
    return copysign_R(modulo_R(abs_R(a), abs_R(b)), a);
}

fn remainder_R(a: Value_R, b: Value_R) -> Value_R {
    let rest = fmod_R(a, b);
    let wrapped = add_R(rest, lifted_R(b, lift_R(b)));
    let size = select(wrapped, rest, is_zero_R(rest) | (signbit_R(a) == signbit_R(b)));
    return copysign_R(lifted_R(size, -lift_R(b)), b);
}

// As in Python, the quotient agrees with the remainder, even where a / b rounds up to a whole number.
fn floor_divide_R(a: Value_R, b: Value_R) -> Value_R {
    let rest = fmod_R(a, b);
    let negative = signbit_R(a) != signbit_R(b);
    let multiple = select(subtract_R(lifted_R(a, lift_R(b)), rest), a, is_zero_R(b));
    let near = plus_R(divide_R(multiple, lifted_R(b, lift_R(b))), -f32(negative & !is_zero_R(rest)));
    let below = floor_R(near);
    return negate_if_R(negative, abs_R(plus_R(below, f32(rough_R(difference_R(near, below)) > 0.5))));
}
