// Circular functions and their inverses, for f32 and f64.

// pi / 2 * 2^63.
const HALF_PI_BITS = vec2(0x2168c235u, 0xc90fdaa2u);

struct Window_u192 { high: vec2u, middle: vec2u, low: vec2u }

//! for C:R in c64:f32 c128:f64
// quadrant * pi / 2 + rest, with |rest| at most about pi / 4.
struct Angle_R { quadrant: i32, rest: Value_R }

// `count` words of TWO_OVER_PI from bit `first`, as the low end of a number of 192 bits.
// The table is indexed in one place, since some drivers copy it at each.
fn two_over_pi_window_R(first: u32, count: u32) -> Window_u192 {
    var window = Window_u192();
    var previous = 0u;
    for (var at = 0u; at <= count; at++) {
        let word = TWO_OVER_PI_R[first / 32u + at];
        let bits = shift_left_u64(vec2(word, previous), first % 32u).y;
        window = Window_u192(vec2(window.middle.y, window.high.x), vec2(window.low.y, window.middle.x),
                             vec2(bits, window.low.x));
        previous = word;
    }
    return window;
}

fn angle_R(a: Value_R) -> Angle_R {
    let size = abs(rough_R(a));
    let turns = round(rough_R(a) * 0.63661975);
    let count = exact_R(-turns);
    // The first two steps are exact while the count has 12 bits.
    let first = opaque_R(multiply_add_R(count, half_pi_head_R(), a));
    let second = opaque_R(multiply_add_R(count, half_pi_middle_R(), first));
    var angle = Angle_R(i32(turns), select(multiply_add_R(count, half_pi_tail_R(), second), a, is_tiny_R(a)));
    if (size > 6000.0) | (abs(rough_R(angle.rest)) < size * 0x1p-21f) {
        let far = far_angle_R(a);
        let rest = select(nan_R(), negate_if_R(signbit_R(a), far.rest), isfinite_R(a));
        angle = Angle_R(select(far.quadrant, -far.quadrant, signbit_R(a)), rest);
    }
    return angle;
}

fn angle_of_half_turns_R(a: Value_R) -> Angle_R {
    let within_turn = difference_R(a, times_R(round_R(times_R(a, 0.5)), 2.0));
    let turns = round(2.0 * rough_R(within_turn));
    let rest = select(opaque_R(plus_R(opaque_R(within_turn), -0.5 * turns)), a, is_tiny_R(a));
    return Angle_R(i32(turns), multiply_R(rest, times_R(half_pi_R(), 2.0)));
}

// The cosine and the sine.
fn direction_R(angle: Angle_R) -> Value_C {
    let r = angle.rest;
    let square = square_R(r);
    let sine = select(multiply_add_R(product_R(r, square), sin_series_R(square), r), r, is_tiny_R(r));
    let cosine = multiply_add_R(square, cos_series_R(square), one_R());
    let odd = (angle.quadrant & 1) != 0;
    return Value_C(negate_if_R(((angle.quadrant + 1) & 2) != 0, select(cosine, sine, odd)),
                   negate_if_R((angle.quadrant & 2) != 0, select(sine, cosine, odd)));
}

fn cos_R(a: Value_R) -> Value_R { return direction_R(angle_R(a)).x; }
fn sin_R(a: Value_R) -> Value_R { return direction_R(angle_R(a)).y; }

fn tan_R(a: Value_R) -> Value_R {
    let direction = direction_R(angle_R(a));
    return select(quotient_R(direction.y, direction.x), a, is_tiny_R(a));
}

fn cospi_R(a: Value_R) -> Value_R {
    let cosine = direction_R(angle_of_half_turns_R(a)).x;
    return select(cosine, abs_R(cosine), is_zero_R(cosine));
}

fn sinpi_R(a: Value_R) -> Value_R {
    let sine = direction_R(angle_of_half_turns_R(a)).y;
    return select(sine, copysign_R(sine, a), is_zero_R(sine));
}

// count * pi / 2 + offset.
fn from_quadrant_R(count: f32, offset: Value_R) -> Value_R {
    let near = opaque_R(multiply_add_R(exact_R(count), half_pi_head_R(), offset));
    return select(multiply_add_R(exact_R(count), half_pi_rest_R(), near), offset, count == 0.0);
}

fn atan2_R(y: Value_R, x: Value_R) -> Value_R {
    let steep = less_R(abs_R(x), abs_R(y));
    let slope = abs_R(divide_R(select(y, x, steep), select(x, y, steep)));
    let ratio = select(slope, cast_bool_R(isinf_R(x)), (isinf_R(x) & isinf_R(y)) |
                       (is_zero_R(x) & is_zero_R(y)));
    // Above 1/2, the angle is measured from the diagonal.
    let diagonal = rough_R(ratio) > 0.5;
    let t = select(ratio, quotient_R(plus_R(ratio, -1.0), plus_R(ratio, 1.0)), diagonal);
    let square = square_R(t);
    let offset = select(multiply_add_R(product_R(t, square), atan_series_R(square), t), t, is_tiny_R(t));
    let count = select(f32(steep), 0.5, diagonal);
    let angle = from_quadrant_R(select(count, 2.0 - count, signbit_R(x)),
                                negate_if_R(steep != signbit_R(x), offset));
    return copysign_R(angle, y);
}

fn atan_R(a: Value_R) -> Value_R { return atan2_R(a, one_R()); }

// asin |a| up to 1/2, and acos |a| beyond, where that is the smaller.
fn small_arc_R(a: Value_R) -> Value_R {
    let far = abs(rough_R(a)) > 0.5;
    let square = select(square_R(a), multiply_add_R(abs_R(a), exact_R(-0.5), exact_R(0.5)), far);
    let t = select(abs_R(a), times_R(root_R(square), 2.0), far);
    return select(multiply_add_R(product_R(t, square), asin_series_R(square), t), t, is_tiny_R(t));
}

fn asin_R(a: Value_R) -> Value_R {
    let arc = small_arc_R(a);
    return copysign_R(select(arc, from_quadrant_R(1.0, negative_R(arc)), abs(rough_R(a)) > 0.5), a);
}

fn acos_R(a: Value_R) -> Value_R {
    let far = abs(rough_R(a)) > 0.5;
    return from_quadrant_R(select(1.0, 2.0 * f32(signbit_R(a)), far),
                           negate_if_R(far == signbit_R(a), small_arc_R(a)));
}

//! end
// Payne and Hanek's reduction of |a|: the mantissa times the bits of 2 / pi that decide the product
// modulo 4. The top two bits of `turns` count quadrants.
fn far_angle_f32(a: f32) -> Angle_f32 {
    let mantissa = (encode_f32(a) & 0x7fffffu) | 0x800000u;
    let window = two_over_pi_window_f32(u32(clamp(exponent_f32(a), -1, 127) + 7), 3u);
    let outer = vec2(multiply_high_u32(mantissa, window.low.x), mantissa * window.middle.x);
    let turns = add_u64(outer, wide_product_u32(mantissa, window.low.y));
    let fraction = shift_left_u64(turns, 2u);
    let size = cast_u64_f32(multiply_high_u64(abs_i64(fraction), HALF_PI_BITS)) * 0x1p-63f;
    return Angle_f32(i32((turns.y + 0x20000000u) >> 30u), negate_if_f32(signbit_i64(fraction), size));
}

fn far_angle_f64(a: Value_f64) -> Angle_f64 {
    let parts = parts_f64(a);
    let mantissa = shift_right_u64(parts.mantissa, 10u);
    let window = two_over_pi_window_f64(u32(clamp(parts.exponent, 1022, 2046) - 1013), 6u);
    let carried = multiply_high_u64(mantissa, window.low);
    let below = add_u64(multiply_u64(mantissa, window.middle), carried);
    let upper = add_u64(multiply_u64(mantissa, window.high), multiply_high_u64(mantissa, window.middle));
    let turns = add_u64(upper, cast_bool_u64(less_u64(below, carried)));

    // No f64 comes within 2^-62 of a whole number of quadrants, so the high half is never 0.
    let negative = (turns.y & 0x20000000u) != 0u;
    let fill = vec2(0u - u32(negative));
    let high = (shift_left_u64(turns, 2u) | shift_right_u64(below, 62u)) ^ fill;
    let zeros = leading_zeros_u64(high) & 63u;
    let fraction = shift_left_u64(high, zeros) |
        shift_right_u64(shift_left_u64(below, 2u) ^ fill, (64u - zeros) & 63u);
    let rest = pack_f64(Parts_f64(fill.x & SIGN_BIT, 1022 - i32(zeros),
                                  multiply_high_u64(fraction, HALF_PI_BITS)));
    return Angle_f64(i32((turns.y + 0x20000000u) >> 30u), rest);
}
