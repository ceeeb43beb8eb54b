// Powers, logarithms and what is made of them, for f32 and f64.

//! for R in f32 f64
// (1 + rest) * 2^exponent.
struct Power_R { exponent: i32, rest: Value_R }

fn value_of_R(power: Power_R) -> Value_R { return scale_R(plus_R(power.rest, 1.0), power.exponent); }

fn expm1_near_R(a: Value_R) -> Value_R { return multiply_add_R(square_R(a), exp_series_R(a), a); }

// a - count * ln 2.
fn less_ln2s_R(a: Value_R, count: f32) -> Value_R {
    let near = opaque_R(multiply_add_R(exact_R(-count), ln2_head_R(), a));
    return multiply_add_R(exact_R(-count), ln2_rest_R(), near);
}

// e^a, for a bounded `a`. Adding 1.5 * 2^23 rounds to a whole number, and leaves it in the low bits.
fn exp_parts_R(a: Value_R) -> Power_R {
    let shifted = opaque_f32(fma(rough_R(a), log2_e_f32(), 0x1.8p23f));
    return Power_R(bitcast<i32>(shifted) - 0x4b400000, expm1_near_R(less_ln2s_R(a, shifted - 0x1.8p23f)));
}

// Past this bound, e^a times any number overflows or underflows.
fn bounded_R(a: Value_R) -> Value_R { return limited_R(a, 1.5 * EXPONENT_LIMIT_R); }

fn exp_R(a: Value_R) -> Value_R { return value_of_R(exp_parts_R(bounded_R(a))); }

// 2^(high + low), for a bounded sum.
fn exp2_sum_R(high: Value_R, low: Value_R) -> Value_R {
    let whole = round(rough_R(high) + rough_R(low));
    let rest = sum_R(opaque_R(plus_R(high, -whole)), low);
    return value_of_R(Power_R(i32(whole), expm1_near_R(product_R(rest, ln2_R()))));
}

fn exp2_R(a: Value_R) -> Value_R { return exp2_sum_R(bounded_R(a), Value_R()); }

// For an exponent in the normal range.
fn less_one_R(power: Power_R) -> Value_R {
    let scale = two_to_R(power.exponent);
    return multiply_add_R(scale, power.rest, opaque_R(plus_R(scale, -1.0)));
}

fn expm1_R(a: Value_R) -> Value_R {
    let power = exp_parts_R(bounded_R(a));
    let moderate = less_one_R(Power_R(clamp(power.exponent, -60, 60), power.rest));
    return select(select(moderate, value_of_R(power), power.exponent > 60), a, is_tiny_R(a));
}

fn sigmoid_R(a: Value_R) -> Value_R {
    let small = exp_R(negative_R(abs_R(a)));
    let top = select(one_R(), small, signbit_R(a));
    return select(quotient_R(top, plus_R(small, 1.0)), top, is_tiny_R(small));
}

// Both are to be multiplied by 2^exponent.
struct Hyperbolic_R { exponent: i32, sine: Value_R, cosine: Value_R }

fn hyperbolic_R(a: Value_R) -> Hyperbolic_R {
    let power = exp_parts_R(bounded_R(abs_R(a)));
    // Past 2^30 the falling exponential is lost in the rising one.
    let exponent = max(power.exponent - 32, 0);
    let moderate = Power_R(power.exponent - exponent, power.rest);
    let rising = opaque_R(product_R(plus_R(power.rest, 1.0), two_to_R(moderate.exponent)));
    let growth = less_one_R(moderate);
    let twice_sine = select(sum_R(growth, quotient_R(growth, rising)), rising, exponent > 0);
    let cosine = times_R(sum_R(rising, quotient_R(one_R(), rising)), 0.5);
    return Hyperbolic_R(exponent, select(copysign_R(times_R(twice_sine, 0.5), a), a, is_tiny_R(a)), cosine);
}

fn sinh_R(a: Value_R) -> Value_R {
    let both = hyperbolic_R(a);
    return select(scale_R(both.sine, both.exponent), a, is_tiny_R(a));
}

fn cosh_R(a: Value_R) -> Value_R {
    let both = hyperbolic_R(a);
    return scale_R(both.cosine, both.exponent);
}

fn tanh_R(a: Value_R) -> Value_R {
    let growth = less_one_R(exp_parts_R(times_R(abs_R(a), 2.0)));
    let size = select(quotient_R(growth, plus_R(opaque_R(growth), 2.0)), one_R(), abs(rough_R(a)) > 20.0);
    return select(copysign_R(size, a), a, is_tiny_R(a));
}

// |a| with 1 + rest between the roots of 1/2 and 2.
fn log_parts_R(a: Value_R) -> Power_R {
    let fraction = fraction_R(a);
    let high = rough_R(fraction) > 1.4142135;
    let rest = multiply_add_R(fraction, exact_R(select(1.0, 0.5, high)), exact_R(-1.0));
    return Power_R(exponent_R(a) + i32(high), opaque_R(rest));
}

// log(1 + a) is 2 atanh(s) with s = a / (2 + a), and 2 s is a - s a,
// so only a small term carries the error of s.
fn log1p_near_R(a: Value_R) -> Value_R {
    let s = quotient_R(a, plus_R(a, 2.0));
    let square = square_R(s);
    return multiply_add_R(s, multiply_add_R(times_R(square, 2.0), log_series_R(square), negative_R(a)), a);
}

// `result`, unless `a` has no finite logarithm.
fn checked_log_R(a: Value_R, result: Value_R) -> Value_R {
    let real = select(select(a, result, isfinite_R(a)), nan_R(), signbit_R(a));
    return select(real, negative_R(infinity_R()), is_zero_R(a));
}

fn log_of_R(power: Power_R) -> Value_R {
    let count = exact_R(f32(power.exponent));
    return multiply_add_R(count, ln2_head_R(), opaque_R(multiply_add_R(count, ln2_rest_R(),
                                                                       log1p_near_R(power.rest))));
}

fn log_R(a: Value_R) -> Value_R { return checked_log_R(a, log_of_R(log_parts_R(a))); }

fn log2_R(a: Value_R) -> Value_R {
    let power = log_parts_R(a);
    return checked_log_R(a, multiply_add_R(log1p_near_R(power.rest), log2_e_R(),
                                           exact_R(f32(power.exponent))));
}

fn log10_R(a: Value_R) -> Value_R {
    let power = log_parts_R(a);
    let count = exact_R(f32(power.exponent));
    let small = multiply_add_R(log1p_near_R(power.rest), log10_e_R(), product_R(count, log10_2_rest_R()));
    return checked_log_R(a, multiply_add_R(count, log10_2_head_R(), opaque_R(small)));
}

// log((1 + a) * 2^extra).
fn log1p_scaled_R(a: Value_R, extra: i32) -> Value_R {
    let sum = opaque_R(plus_R(a, 1.0));
    let lost = difference_R(a, plus_R(sum, -1.0));
    let power = log_parts_R(sum);
    let rest = multiply_add_R(lost, two_to_R(-clamp(power.exponent, -60, 60)), power.rest);
    return select(checked_log_R(sum, log_of_R(Power_R(power.exponent + extra, rest))), a, is_tiny_R(a) &
                  (extra == 0));
}

fn log1p_R(a: Value_R) -> Value_R { return log1p_scaled_R(opaque_R(a), 0); }

// The exponential would magnify the gap's rounding error, so Knuth's two-sum recovers it.
fn logaddexp_R(a: Value_R, b: Value_R) -> Value_R {
    let large = opaque_R(maximum_R(a, b));
    let small = opaque_R(minimum_R(a, b));
    let gap = opaque_R(difference_R(small, large));
    let seen = opaque_R(sum_R(gap, large));
    let lost = difference_R(opaque_R(difference_R(small, seen)),
                            difference_R(large, difference_R(seen, gap)));
    let power = exp_parts_R(bounded_R(gap));
    let mend = select(Value_R(), lost, rough_R(gap) > -800.0);
    let rest = multiply_add_R(plus_R(power.rest, 1.0), mend, power.rest);
    let result = add_R(large, log1p_R(value_of_R(Power_R(power.exponent, opaque_R(rest)))));
    return select(result, large, isinf_R(large));
}

// asinh(a), as if a huge `a` were 2^extra times as large.
fn asinh_scaled_R(a: Value_R, extra: i32) -> Value_R {
    let size = abs_R(a);
    let square = square_R(size);
    let moderate = sum_R(size, quotient_R(square, plus_R(root_R(plus_R(square, 1.0)), 1.0)));
    let result = log1p_scaled_R(select(opaque_R(moderate), size, is_huge_R(a) | is_tiny_R(a)),
                                i32(is_huge_R(a)) + extra);
    return copysign_R(result, a);
}

fn asinh_R(a: Value_R) -> Value_R { return asinh_scaled_R(a, 0); }

fn acosh_R(a: Value_R) -> Value_R {
    let excess = opaque_R(plus_R(a, -1.0));
    let moderate = sum_R(excess, root_R(multiply_add_R(excess, excess, times_R(excess, 2.0))));
    return select(log1p_scaled_R(select(opaque_R(moderate), a, is_huge_R(a)), i32(is_huge_R(a))), nan_R(),
                  signbit_R(excess));
}

fn atanh_R(a: Value_R) -> Value_R {
    let size = abs_R(a);
    let result = times_R(log1p_R(quotient_R(times_R(size, 2.0), difference_R(one_R(), size))), 0.5);
    return select(select(copysign_R(result, a), a, is_tiny_R(a)), nan_R(), rough_R(size) > 1.0);
}

// A number of more than the working precision: a head, and the rest.
struct Split_R { head: Value_R, rest: Value_R }

// a + b + c, where `a` is exact and either 0 or the largest, `b` is exact and `c` is small.
fn split_sum_R(a: Value_R, b: Value_R, c: Value_R) -> Split_R {
    let head = head_R(sum_R(sum_R(a, b), c));
    return Split_R(head, sum_R(opaque_R(sum_R(opaque_R(difference_R(a, head)), b)), c));
}

// log2 |a|. With s as in log1p_near, the fraction's is (3 s + s^3 + ...) * 2 / (3 ln 2).
fn log2_split_R(a: Value_R) -> Split_R {
    let power = log_parts_R(a);
    let f = power.rest;
    let reciprocal = quotient_R(one_R(), plus_R(f, 2.0));
    let head = head_R(product_R(f, reciprocal));
    // f - head * (2 + f), in steps that are exact.
    let first = opaque_R(multiply_add_R(head, exact_R(-2.0), f));
    let second = opaque_R(multiply_add_R(negative_R(head), head_R(f), first));
    let rest = product_R(multiply_add_R(head, difference_R(head_R(f), f), second), reciprocal);

    let s = sum_R(head, rest);
    let square = square_R(s);
    let slope = plus_R(multiply_add_R(head, sum_R(s, head), square), 3.0);
    let tail = multiply_add_R(product_R(s, square_R(square)), pow_series_R(square), product_R(rest, slope));
    let series = split_sum_R(times_R(head, 3.0), product_R(square_R(head), head), tail);
    let small = multiply_add_R(series.rest, pow_factor_R(), product_R(series.head, pow_factor_rest_R()));
    return split_sum_R(exact_R(f32(power.exponent)), product_R(series.head, pow_factor_head_R()), small);
}

fn is_whole_R(a: Value_R) -> bool { return equal_R(trunc_R(a), a); }

fn pow_R(a: Value_R, b: Value_R) -> Value_R {
    let logarithm = log2_split_R(a);
    let factor = limited_R(b, 0x1p80f);
    let head = head_R(factor);
    let high = opaque_R(product_R(head, logarithm.head));
    let low = multiply_add_R(difference_R(factor, head), logarithm.head, product_R(factor, logarithm.rest));
    var size = exp2_sum_R(bounded_R(high), limited_R(opaque_R(low), 0.25));

    // A whole power of a whole number is whole, which makes 10^2 exactly 100.
    let whole = is_whole_R(b);
    size = select(size, round_R(size), whole & is_whole_R(a) & !signbit_R(b));
    size = select(size, select(Value_R(), infinity_R(), is_zero_R(a) == signbit_R(b)), is_zero_R(a) |
                  isinf_R(a));
    let odd = whole & !is_whole_R(times_R(b, 0.5));
    let invalid = isnan_R(a) | isnan_R(b) | (signbit_R(a) & isfinite_R(a) & !is_zero_R(a) & !whole);
    let result = select(select(negate_if_R(signbit_R(a) & odd, size), nan_R(), invalid), a,
                        equal_R(b, one_R()));
    return select(result, one_R(), is_zero_R(b) | equal_R(a, one_R()));
}

// For |a| <= 1.
fn erf_near_R(a: Value_R) -> Value_R { return multiply_add_R(a, erf_series_R(square_R(a)), a); }

// For a >= 1/2. The square is split, since its rounding error would be multiplied by itself.
fn erfc_far_R(a: Value_R) -> Value_R {
    let x = limited_R(a, 28.0);
    let series = erfc_series_R(quotient_R(plus_R(x, -3.0), plus_R(x, 3.0)));
    let factor = quotient_R(series, plus_R(x, 0.5));
    let head = head_R(x);
    let count = round(rough_R(x) * rough_R(x) * -log2_e_f32());
    let near = opaque_R(less_ln2s_R(negative_R(square_R(head)), count));
    let rest = expm1_near_R(multiply_add_R(difference_R(head, x), sum_R(head, x), near));
    return scale_R(multiply_add_R(factor, rest, factor), i32(count));
}

fn erf_R(a: Value_R) -> Value_R {
    // Scaling keeps a subnormal, and the sign of 0.
    let power = select(0, 60, is_tiny_R(a) & (exponent_R(a) < -120));
    let near = scale_R(erf_near_R(scale_R(a, power)), -power);
    return copysign_R(select(difference_R(one_R(), erfc_far_R(abs_R(a))), near, abs(rough_R(a)) < 1.0), a);
}

fn erfc_R(a: Value_R) -> Value_R {
    let far = erfc_far_R(abs_R(a));
    let signed_far = select(far, difference_R(exact_R(2.0), far), signbit_R(a));
    return select(signed_far, difference_R(one_R(), erf_near_R(a)), abs(rough_R(a) + 0.25) < 0.75);
}

//! end
// Shorter than the general forms, since neural networks spend their time here.
fn exp_f32(a: f32) -> f32 {
    let power = exp_parts_f32(a);
    let normal = decode_f32(encode_f32(power.rest + 1.0) + (u32(power.exponent) << 23u));
    // The product is infinite for a large number, and NaN for NaN.
    return select(select(a * 0x1p127f, normal, a < 88.72284), 0.0, a < -87.33654);
}

// The built-in's error shrinks with erfc. Unfused, erf_near would flush a term for the least normal numbers.
fn erf_f32(a: f32) -> f32 {
    let far = select(1.0 - exp2(erf_tail_series_f32(abs(a))), 1.0, abs(a) > 4.0);
    return select(a * (erf_series_f32(a * a) + 1.0), copysign_f32(far, a), abs(a) > 1.0);
}
