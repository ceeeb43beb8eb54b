// IEEE 754 binary64 arithmetic in 32-bit integers: round to nearest even, subnormals included.
// It has no loops and few branches, so that a GPU's lanes stay together.

alias Value_f64 = vec2<u32>;
fn decode_f64(bits: vec2u) -> Value_f64 { return bits; }
fn encode_f64(a: Value_f64) -> vec2u { return a; }
fn opaque_f64(a: Value_f64) -> Value_f64 { return a; }

// The finite number mantissa * 2^(exponent - 1023 - 62). A mantissa's last bit is sticky: it is set
// if any bit below it was dropped.
struct Parts_f64 { sign: u32, exponent: i32, mantissa: vec2u }

fn parts_f64(a: Value_f64) -> Parts_f64 {
    let bits = encode_f64(a);
    let field = (bits.y >> 20u) & 0x7ffu;
    let mantissa = vec2(bits.x, (bits.y & 0xfffffu) | (min(field, 1u) << 20u));
    return Parts_f64(bits.y & SIGN_BIT, i32(max(field, 1u)), shift_left_u64(mantissa, 10u));
}

// With the leading one at bit 62. Zero gets an exponent below that of any product.
fn normal_parts_f64(a: Value_f64) -> Parts_f64 {
    let parts = parts_f64(a);
    let shift = leading_zeros_u64(parts.mantissa) - 1u;
    let exponent = select(parts.exponent - i32(shift), -4096, shift == 63u);
    return Parts_f64(parts.sign, exponent, shift_left_u64(parts.mantissa, shift));
}

fn shift_sticky_u64(a: vec2u, count: u32) -> vec2u {
    let bounded = min(count, 63u);
    let mask = ~(0xffffffffu << (bounded & 31u));
    let lost = select(a.x & mask, a.x | (a.y & mask), bounded >= 32u);
    return shift_right_u64(a, bounded) | vec2(min(lost, 1u), 0u);
}

// For an exponent of at least 1.
fn pack_f64(parts: Parts_f64) -> Value_f64 {
    let shift = min(leading_zeros_u64(parts.mantissa), u32(parts.exponent));
    let mantissa = shift_left_u64(parts.mantissa, shift & 63u);
    let field = select(u32(parts.exponent) - shift, 0u, (mantissa.x | mantissa.y) == 0u);
    let kept = shift_right_u64(mantissa, 11u);
    let up = ((mantissa.x & 0x7ffu) + (kept.x & 1u) + 0x3ffu) >> 11u;
    // The leading one, and a carry from rounding, each add to the exponent field.
    let bits = select(add_u64(kept, vec2(up, field << 20u)), vec2(0u, INFINITE_TOP), field >= 0x7feu);
    return decode_f64(vec2(bits.x, bits.y | parts.sign));
}

fn pack_any_f64(parts: Parts_f64) -> Value_f64 {
    let exponent = max(parts.exponent, 1);
    return pack_f64(Parts_f64(parts.sign, exponent,
                              shift_sticky_u64(parts.mantissa, u32(exponent - parts.exponent))));
}

fn sum_parts_f64(a: Parts_f64, b: Parts_f64) -> Parts_f64 {
    let swap = a.exponent < b.exponent;
    let large = select(a.mantissa, b.mantissa, swap);
    let small = shift_sticky_u64(select(b.mantissa, a.mantissa, swap), u32(abs(a.exponent - b.exponent)));
    // With opposite signs, small + ~large is the complement of large - small, and one below small - large.
    let opposed = u32(i32(a.sign ^ b.sign) >> 31u);
    let sum = add_u64(large ^ vec2(opposed), small);
    let keeps_sign = u32(i32(sum.y) >> 31u) & opposed;
    let turned = opposed & ~keeps_sign;
    let mantissa = add_u64(sum ^ vec2(keeps_sign), vec2(turned & 1u, 0u));
    let sign = select(a.sign, b.sign, swap) ^ (turned & SIGN_BIT);
    return Parts_f64(select(sign, a.sign & b.sign, (mantissa.x | mantissa.y) == 0u),
                     max(a.exponent, b.exponent), mantissa);
}

// Limbs of 14 bits, so that a column of their products needs no carry.
fn limbs_f64(mantissa: vec2u) -> vec4u {
    return vec4(mantissa.x >> 10u, (mantissa.x >> 24u) | (mantissa.y << 8u), mantissa.y >> 6u,
                mantissa.y >> 20u) & vec4(0x3fffu);
}

fn product_parts_f64(left: Value_f64, right: Value_f64) -> Parts_f64 {
    let p = normal_parts_f64(left);
    let q = normal_parts_f64(right);
    let a = limbs_f64(p.mantissa);
    let b = limbs_f64(q.mantissa);
    let column0 = a.x * b.x;
    let column1 = (column0 >> 14u) + a.x * b.y + a.y * b.x;
    let column2 = (column1 >> 14u) + a.x * b.z + a.y * b.y + a.z * b.x;
    let column3 = (column2 >> 14u) + a.x * b.w + a.y * b.z + a.z * b.y + a.w * b.x;
    let column4 = (column3 >> 14u) + a.y * b.w + a.z * b.z + a.w * b.y;
    let column5 = (column4 >> 14u) + a.z * b.w + a.w * b.z;
    let sticky = min(((column0 | column1 | column2) & 0x3fffu) | (column3 & 1u), 1u);
    let low = sticky | ((column3 & 0x3fffu) >> 1u) | ((column4 & 0x3fffu) << 13u) | (column5 << 27u);
    return Parts_f64(p.sign ^ q.sign, p.exponent + q.exponent - 1022,
                     vec2(low, (column5 >> 5u) + a.w * (b.w << 9u)));
}

// The sum, and the product, when an operand is infinite or NaN.
fn special_sum_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    return select(select(a, b, top_f64(b) > top_f64(a)), decode_f64(NAN_BITS_f64),
                  all(encode_f64(a) == encode_f64(negative_f64(b))));
}

fn special_product_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    let invalid = (max(top_f64(a), top_f64(b)) > INFINITE_TOP) | (min(top_f64(a), top_f64(b)) == 0u);
    return decode_f64(select(vec2(0u, INFINITE_TOP | (sign_bit_f64(a) ^ sign_bit_f64(b))), NAN_BITS_f64,
                             invalid));
}

fn add_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    let sum = pack_f64(sum_parts_f64(parts_f64(a), parts_f64(b)));
    return select(special_sum_f64(a, b), sum, isfinite_f64(a) & isfinite_f64(b));
}

fn subtract_f64(a: Value_f64, b: Value_f64) -> Value_f64 { return add_f64(a, negative_f64(b)); }

fn multiply_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    return select(special_product_f64(a, b), pack_any_f64(product_parts_f64(a, b)), isfinite_f64(a) &
                  isfinite_f64(b));
}

// The product keeps 62 bits, and the sum is rounded once.
fn multiply_add_f64(a: Value_f64, b: Value_f64, sum: Value_f64) -> Value_f64 {
    let finite = isfinite_f64(a) & isfinite_f64(b);
    var result = pack_f64(sum_parts_f64(product_parts_f64(a, b), parts_f64(sum)));
    if !(finite & isfinite_f64(sum)) {
        result = special_sum_f64(select(special_product_f64(a, b), Value_f64(), finite), sum);
    }
    return result;
}

// Long division by up to 18 bits at a time. An estimated digit may be one short, so the rest is
// below twice the divisor until the end.
struct Division_u64 { quotient: vec2u, rest: vec2u }

fn divide_step_u64(state: Division_u64, divisor: vec2u, count: u32) -> Division_u64 {
    let digit = vec2(u32(estimate_u64(state.rest) * low_reciprocal_u64(divisor) * f32(1u << count)), 0u);
    let rest = subtract_u64(shift_left_u64(state.rest, count), multiply_u64(divisor, digit));
    return Division_u64(add_u64(shift_left_u64(state.quotient, count), digit), rest);
}

fn divide_finish_u64(state: Division_u64, divisor: vec2u) -> Division_u64 {
    let over = !less_u64(state.rest, divisor);
    return Division_u64(add_u64(state.quotient, vec2(u32(over), 0u)),
                        subtract_u64(state.rest, select(vec2u(), divisor, over)));
}

fn long_quotient_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    let p = normal_parts_f64(a);
    let q = normal_parts_f64(b);
    let divisor = shift_right_u64(q.mantissa, 10u);
    let first = divide_step_u64(Division_u64(vec2u(), shift_right_u64(p.mantissa, 10u)), divisor, 18u);
    let last = divide_finish_u64(divide_step_u64(divide_step_u64(first, divisor, 18u), divisor, 18u),
                                 divisor);
    let mantissa = shift_left_u64(last.quotient, 8u) | cast_bool_u64(cast_u64_bool(last.rest));
    let quotient = pack_any_f64(Parts_f64(p.sign ^ q.sign, p.exponent - q.exponent + 1023, mantissa));

    let larger = max(top_f64(a), top_f64(b));
    let extreme = vec2(0u, (p.sign ^ q.sign) | select(0u, INFINITE_TOP, top_f64(a) > top_f64(b)));
    let special = select(extreme, NAN_BITS_f64, (larger > INFINITE_TOP) | (top_f64(a) == top_f64(b)));
    return select(quotient, decode_f64(special), (larger >= INFINITE_TOP) | (top_f64(b) == 0u));
}

// The exact remainder of two positive, finite numbers with a >= b.
fn modulo_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    let p = normal_parts_f64(a);
    let q = normal_parts_f64(b);
    let divisor = shift_right_u64(q.mantissa, 10u);
    var state = Division_u64(vec2u(), shift_right_u64(p.mantissa, 10u));
    for (var gap = p.exponent - q.exponent; gap > 0; gap -= 18) {
        state = divide_step_u64(state, divisor, u32(min(gap, 18)));
    }
    return pack_any_f64(Parts_f64(0u, q.exponent,
                                  shift_left_u64(divide_finish_u64(state, divisor).rest, 10u)));
}

// A Newton step that adds `count` bits to a root of `square`. The residual is small, so it survives wrapping.
fn root_step_u64(root: vec2u, square: vec2u, count: u32) -> vec2u {
    let residual = subtract_u64(square, multiply_u64(root, root));
    let size = estimate_u64(abs_i64(residual)) / estimate_u64(root) * f32(1u << (count - 1u));
    return add_u64(shift_left_u64(root, count),
                   cast_i32_i64(i32(round(negate_if_f32(signbit_i64(residual), size)))));
}

fn long_root_f64(a: Value_f64) -> Value_f64 {
    let p = normal_parts_f64(a);
    let square = shift_right_u64(p.mantissa, 9u + u32(p.exponent & 1));
    let first = root_step_u64(vec2(u32(sqrt(estimate_u64(square))), 0u), square, 14u);
    let root = root_step_u64(first, shift_left_u64(square, 28u), 13u);
    // The root is the nearest one of 54 bits, and the residual's sign says on which side the true one lies.
    let side = sign_i64(subtract_u64(shift_left_u64(square, 54u), multiply_u64(root, root)));
    let result = pack_f64(Parts_f64(0u, (p.exponent + 1023) >> 1u, add_u64(shift_left_u64(root, 9u), side)));
    return select(select(select(a, result, isfinite_f64(a)), decode_f64(NAN_BITS_f64), signbit_f64(a)), a,
                  top_f64(a) == 0u);
}

// A loop, since some drivers inline every call.
//! for P in exp log pow sin cos atan asin erf erfc
fn P_series_f64(x: Value_f64) -> Value_f64 {
    var sum = P_terms[0];
    for (var at = 1; at < P_term_count; at++) { sum = multiply_add_f64(sum, x, P_terms[at]); }
    return sum;
}

fn divide_f64(a: Value_f64, b: Value_f64) -> Value_f64 { return long_quotient_f64(a, b); }
fn sqrt_f64(a: Value_f64) -> Value_f64 { return long_root_f64(a); }
