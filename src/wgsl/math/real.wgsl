// Arithmetic that f32 and f64 build in the same way from their own.

//! for R in f32 f64
fn negative_R(a: Value_R) -> Value_R { return negate_if_R(true, a); }
fn maximum_R(a: Value_R, b: Value_R) -> Value_R { return select(b, a, less_R(b, a) | isnan_R(a)); }
fn minimum_R(a: Value_R, b: Value_R) -> Value_R { return select(b, a, less_R(a, b) | isnan_R(a)); }
fn rsqrt_R(a: Value_R) -> Value_R { return divide_R(one_R(), sqrt_R(a)); }

// Zero, or an f32 subnormal that arithmetic would take for it.
fn is_zero_R(a: Value_R) -> bool { return magnitude_bits_f32(rough_R(a)) < 0x800000u; }
fn one_R() -> Value_R { return exact_R(1.0); }
fn square_R(a: Value_R) -> Value_R { return multiply_R(a, a); }
fn plus_R(a: Value_R, literal: f32) -> Value_R { return add_R(a, exact_R(literal)); }
fn times_R(a: Value_R, literal: f32) -> Value_R { return multiply_R(a, exact_R(literal)); }

// For operands of moderate size.
fn quotient_R(a: Value_R, b: Value_R) -> Value_R { return divide_R(a, b); }

fn sign_R(a: Value_R) -> Value_R {
    return select(select(Value_R(), copysign_R(one_R(), a), cast_R_bool(a)), a, isnan_R(a));
}

fn hypot_R(a: Value_R, b: Value_R) -> Value_R {
    let power = max(exponent_R(a), exponent_R(b));
    let x = scale_R(a, -power);
    let length = scale_R(sqrt_R(multiply_add_R(x, x, square_R(scale_R(b, -power)))), power);
    return select(length, infinity_R(), isinf_R(a) | isinf_R(b));
}

// C's fmod: exact, and with the sign of `a`.
fn fmod_R(a: Value_R, b: Value_R) -> Value_R {
    if !isfinite_R(a) || isnan_R(b) || is_zero_R(b) { return nan_R(); }
    if less_R(abs_R(a), abs_R(b)) { return a; }
    return copysign_R(modulo_R(abs_R(a), abs_R(b)), a);
}

fn remainder_R(a: Value_R, b: Value_R) -> Value_R {
    let rest = fmod_R(a, b);
    return copysign_R(select(add_R(rest, b), rest, is_zero_R(rest) | (signbit_R(a) == signbit_R(b))), b);
}

// As in Python, the quotient agrees with the remainder, even where a / b rounds up to a whole number.
fn floor_divide_R(a: Value_R, b: Value_R) -> Value_R {
    let rest = fmod_R(a, b);
    let negative = signbit_R(a) != signbit_R(b);
    let multiple = select(subtract_R(a, rest), a, is_zero_R(b));
    let near = plus_R(divide_R(multiple, b), -f32(negative & !is_zero_R(rest)));
    let below = floor_R(near);
    return negate_if_R(negative, abs_R(plus_R(below, f32(rough_R(subtract_R(near, below)) > 0.5))));
}
