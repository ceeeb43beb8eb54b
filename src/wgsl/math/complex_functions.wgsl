// Complex division and functions, with the special cases and branch cuts of C99's Annex G.

//! for C:R in c64:f32 c128:f64
fn times_i_C(z: Value_C) -> Value_C { return Value_C(negative_R(z.y), z.x); }
fn over_i_C(z: Value_C) -> Value_C { return Value_C(z.y, negative_R(z.x)); }
fn times_real_C(z: Value_C, a: Value_R) -> Value_C { return Value_C(multiply_R(z.x, a), multiply_R(z.y, a)); }

// Smith's method, as in NumPy. Scaling keeps the sums finite, and clear of the subnormals.
fn divide_C(dividend: Value_C, divisor: Value_C) -> Value_C {
    let steep = less_R(abs_R(divisor.x), abs_R(divisor.y));
    let exponent = max(exponent_C(dividend), exponent_C(divisor));
    let power = min(EXPONENT_LIMIT_R - 2 - exponent, 60);
    let a = scale_C(where_C(steep, over_i_C(dividend), dividend), power);
    let b = scale_C(where_C(steep, over_i_C(divisor), divisor), power);
    let ratio = divide_R(b.y, b.x);
    let size = select(add_R(b.x, multiply_R(b.y, ratio)), Value_R(), is_zero_C(divisor));
    let turned = Value_C(add_R(a.x, multiply_R(a.y, ratio)), subtract_R(a.y, multiply_R(a.x, ratio)));
    let top = where_C(is_zero_C(divisor), dividend, turned);
    return Value_C(divide_R(top.x, size), divide_R(top.y, size));
}

// For parts of moderate size.
fn length_C(z: Value_C) -> Value_R { return root_R(multiply_add_R(z.x, z.x, square_R(z.y))); }

fn sign_C(z: Value_C) -> Value_C {
    let scaled = scale_C(z, -exponent_C(z));
    let length = length_C(scaled);
    let unit = Value_C(divide_R(scaled.x, length), divide_R(scaled.y, length));
    let axis = Value_C(select(Value_R(), sign_R(z.x), isinf_R(z.x)),
                       select(Value_R(), sign_R(z.y), isinf_R(z.y)));
    return where_C(is_zero_C(z) | (isinf_R(z.x) != isinf_R(z.y)), axis, unit);
}

fn sqrt_C(z: Value_C) -> Value_C {
    let half_power = exponent_C(z) >> 1u;
    let scaled = scale_C(z, -2 * half_power);
    let finite = scale_R(root_R(times_R(sum_R(abs_R(scaled.x), length_C(scaled)), 0.5)), half_power);
    let large = select(finite, infinity_R(), isinf_C(z));
    let small = select(select(abs_R(divide_R(z.y, times_R(large, 2.0))), large, isinf_R(z.y)), Value_R(),
                       is_zero_C(z));
    return Value_C(select(large, small, signbit_R(z.x)),
                   copysign_R(select(small, large, signbit_R(z.x)), z.y));
}

// a * factor * 2^exponent with no overflow on the way. Zero wins over NaN.
fn stretched_R(a: Value_R, factor: Value_R, exponent: i32) -> Value_R {
    let size = scale_R(product_R(fraction_R(a), fraction_R(factor)),
                       exponent + exponent_R(a) + exponent_R(factor));
    let result = select(select(size, nan_R(), isnan_R(a) | isnan_R(factor)), Value_R(), is_zero_R(a) |
                        is_zero_R(factor));
    return negate_if_R(signbit_R(a) != signbit_R(factor), result);
}

// (a cos y, b sin y) * 2^exponent, which is infinite if x is, even where y has no direction.
fn turned_C(z: Value_C, direction: Value_C, a: Value_R, b: Value_R, exponent: i32) -> Value_C {
    let x = select(stretched_R(a, direction.x, exponent), infinity_R(), isinf_R(z.x) & !isfinite_R(z.y));
    return Value_C(x, stretched_R(b, direction.y, exponent));
}

fn exp_along_C(z: Value_C, direction: Value_C, power: Power_R) -> Value_C {
    let size = plus_R(power.rest, 1.0);
    let vanishes = isinf_R(z.x) & signbit_R(z.x) & !isfinite_R(z.y);
    return where_C(vanishes, Value_C(), turned_C(z, direction, size, size, power.exponent));
}

fn exp_C(z: Value_C) -> Value_C {
    return exp_along_C(z, direction_R(angle_R(z.y)), exp_parts_R(bounded_R(z.x)));
}

// Near 1, e^x cos y - 1 is expm1(x) cos y - sin^2 y / (1 + cos y).
fn expm1_C(z: Value_C) -> Value_C {
    let direction = direction_R(angle_R(z.y));
    let power = exp_parts_R(bounded_R(z.x));
    let full = exp_along_C(z, direction, power);
    let drop = quotient_R(square_R(direction.y), plus_R(direction.x, 1.0));
    let near = subtract_R(multiply_R(select(less_one_R(power), z.x, is_tiny_R(z.x)), direction.x), drop);
    return Value_C(select(plus_R(full.x, -1.0), near, (abs(rough_R(z.x)) < 1.0) &
                          (rough_R(direction.x) > 0.0)), full.y);
}

fn sinh_C(z: Value_C) -> Value_C {
    let both = hyperbolic_R(z.x);
    return turned_C(z, direction_R(angle_R(z.y)), both.sine, both.cosine, both.exponent);
}

fn cosh_C(z: Value_C) -> Value_C {
    let both = hyperbolic_R(z.x);
    return turned_C(z, direction_R(angle_R(z.y)), both.cosine, both.sine, both.exponent);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y).
fn tanh_C(z: Value_C) -> Value_C {
    let both = hyperbolic_R(z.x);
    let direction = direction_R(angle_R(z.y));
    let size = multiply_add_R(both.sine, both.sine, square_R(direction.x));
    let x = stretched_R(both.sine, quotient_R(both.cosine, size), 0);
    let y = stretched_R(direction.y, quotient_R(direction.x, size), -2 * both.exponent);
    let unit = (abs(rough_R(z.x)) > 20.0) & (isinf_R(z.x) | isfinite_R(z.y));
    return Value_C(copysign_R(select(x, one_R(), unit), z.x),
                   select(y, Value_R(), isinf_R(z.x) & !isfinite_R(z.y)));
}

fn sin_C(z: Value_C) -> Value_C {
    let w = sinh_C(times_i_C(z));
    return Value_C(w.y, select(negative_R(w.x), abs_R(w.x), !isfinite_R(z.x)));
}

fn cos_C(z: Value_C) -> Value_C { return cosh_C(times_i_C(z)); }
fn tan_C(z: Value_C) -> Value_C { return over_i_C(tanh_C(times_i_C(z))); }

// The real part is log1p(|z|^2 - 1) / 2, of a z scaled to lie near the unit circle.
fn log_C(z: Value_C) -> Value_C {
    let exponent = select(exponent_C(z), 0, exponent_C(z) == -1);
    let scaled = scale_C(Value_C(abs_R(z.x), abs_R(z.y)), -exponent);
    let large = maximum_R(scaled.x, scaled.y);
    let excess = multiply_add_R(plus_R(large, -1.0), plus_R(large, 1.0),
                                square_R(minimum_R(scaled.x, scaled.y)));
    let x = times_R(log1p_scaled_R(opaque_R(excess), 2 * exponent), 0.5);
    return Value_C(select(x, infinity_R(), isinf_C(z)), atan2_R(z.y, z.x));
}

fn log2_C(z: Value_C) -> Value_C { return times_real_C(log_C(z), log2_e_R()); }
fn log10_C(z: Value_C) -> Value_C { return times_real_C(log_C(z), log10_e_R()); }

// What rounding 1 + x lost is put back through the derivative.
fn log1p_C(z: Value_C) -> Value_C {
    let x = opaque_R(plus_R(opaque_R(z.x), 1.0));
    let result = log_C(Value_C(x, z.y));
    let slope = quotient_R(x, multiply_add_R(x, x, square_R(z.y)));
    let mended = add_R(result.x, multiply_R(subtract_R(z.x, plus_R(x, -1.0)), slope));
    return Value_C(select(result.x, mended, (abs(rough_R(z.x)) < 0.5) & isfinite_R(z.y)), result.y);
}

// Kahan's form. With asin z = u + i v, this is cos u cosh v, to be set against x = sin u cosh v, and v.
fn arc_C(z: Value_C) -> Value_C {
    let huge = is_huge_R(times_R(z.x, 0x1p-4f)) | is_huge_R(times_R(z.y, 0x1p-4f));
    let x = scale_R(z.x, -2 * i32(huge));
    let y = scale_R(z.y, -2 * i32(huge));
    let a = sqrt_C(Value_C(difference_R(one_R(), x), negative_R(y)));
    let b = sqrt_C(Value_C(plus_R(x, 1.0), y));
    let run = select(subtract_R(multiply_R(a.x, b.x), multiply_R(a.y, b.y)), abs_R(z.y), huge);
    let rise = subtract_R(multiply_R(a.x, b.y), multiply_R(a.y, b.x));
    let v = asinh_scaled_R(select(rise, y, is_tiny_R(x) & is_tiny_R(y)), 2 * i32(huge));
    return Value_C(select(run, one_R(), is_zero_R(z.x)),
                   copysign_R(select(v, infinity_R(), isinf_C(z)), z.y));
}

fn asin_C(z: Value_C) -> Value_C {
    let arc = arc_C(z);
    return Value_C(atan2_R(z.x, arc.x), arc.y);
}

fn acos_C(z: Value_C) -> Value_C {
    let arc = arc_C(z);
    return Value_C(atan2_R(abs_R(arc.x), z.x), negative_R(arc.y));
}

fn asinh_C(z: Value_C) -> Value_C { return times_i_C(asin_C(over_i_C(z))); }

fn acosh_C(z: Value_C) -> Value_C {
    let angle = acos_C(z);
    return Value_C(abs_R(angle.y), copysign_R(angle.x, z.y));
}

// The real part is log1p(4 x / |1 - z|^2) / 4. Next to the pole that overflows, and is log(2 / |1 - z|) / 2.
fn atanh_C(z: Value_C) -> Value_C {
    let size = abs_R(z.x);
    let gap = difference_R(one_R(), size);
    let distance = hypot_R(gap, z.y);
    let close = is_tiny_R(distance);
    let first = divide_R(select(size, exact_R(0x1p60f), close),
                         select(distance, fraction_R(distance), close));
    let ratio = select(scale_R(divide_R(first, distance), 2), first, close);
    let logarithm = log1p_scaled_R(opaque_R(ratio), select(0, -59 - exponent_R(distance), close));
    let finite = select(scale_R(logarithm, i32(close) - 2), infinity_R(), is_zero_R(distance));
    let x = copysign_R(select(finite, Value_R(), isinf_C(z) | is_zero_R(size)), z.x);

    let run = times_R(difference_R(product_R(gap, plus_R(size, 1.0)), square_R(z.y)), 0.5);
    let y = atan2_R(limited_R(z.y, 0x1p100f), select(run, negative_R(infinity_R()), isinf_C(z)));
    return Value_C(x, scale_R(y, -1));
}

fn atan_C(z: Value_C) -> Value_C { return over_i_C(atanh_C(times_i_C(z))); }

// As in NumPy, a small whole power is a product, which keeps Gaussian integers exact.
fn pow_C(a: Value_C, b: Value_C) -> Value_C {
    let one = Value_C(one_R(), Value_R());
    if is_zero_C(b) { return one; }
    if is_zero_C(a) { return where_C(rough_R(b.x) > 0.0, Value_C(), Value_C(nan_R(), nan_R())); }
    if !(is_zero_R(b.y) & is_whole_R(b.x) & (abs(rough_R(b.x)) < 100.0)) {
        return exp_C(multiply_C(b, log_C(a)));
    }
    let count = u32(abs(rough_R(b.x)));
    var result = a;
    // Two turns for each bit after the first: a square, and a product if the bit is set.
    for (var turn = 2u * firstLeadingBit(count); turn > 0u; turn--) {
        let squaring = turn % 2u == 0u;
        if squaring | (((count >> (turn / 2u)) & 1u) != 0u) {
            result = multiply_C(result, where_C(squaring, result, a));
        }
    }
    return where_C(signbit_R(b.x), divide_C(one, result), result);
}
