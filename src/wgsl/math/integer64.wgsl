// 64-bit integers, as a low and a high word.

//! for T in i64 u64
alias Value_T = vec2<u32>;
fn decode_T(bits: vec2u) -> vec2u { return bits; }
fn encode_T(a: vec2u) -> vec2u { return a; }
fn negative_T(a: vec2u) -> vec2u { return subtract_T(vec2u(), a); }
fn add_T(a: vec2u, b: vec2u) -> vec2u { return vec2(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
fn subtract_T(a: vec2u, b: vec2u) -> vec2u { return vec2(a.x - b.x, a.y - b.y - u32(a.x < b.x)); }
fn equal_T(a: vec2u, b: vec2u) -> bool { return all(a == b); }
fn less_equal_T(a: vec2u, b: vec2u) -> bool { return !less_T(b, a); }
fn maximum_T(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_T(a, b)); }
fn minimum_T(a: vec2u, b: vec2u) -> vec2u { return select(a, b, less_T(b, a)); }

fn multiply_T(a: vec2u, b: vec2u) -> vec2u {
    return vec2(a.x * b.x, multiply_high_u32(a.x, b.x) + a.x * b.y + a.y * b.x);
}

fn bitwise_left_shift_T(a: vec2u, b: vec2u) -> vec2u {
    return select(vec2u(), shift_left_u64(a, b.x), less_u64(b, vec2(64u, 0u)));
}

//! end
fn less_u64(a: vec2u, b: vec2u) -> bool { return select((a.y < b.y), (a.x < b.x), a.y == b.y); }
fn less_i64(a: vec2u, b: vec2u) -> bool { return select((i32(a.y) < i32(b.y)), (a.x < b.x), a.y == b.y); }
fn leading_zeros_u64(a: vec2u) -> u32 {
    return countLeadingZeros(select(a.y, a.x, a.y == 0u)) + select(0u, 32u, a.y == 0u);
}
fn wide_product_u32(a: u32, b: u32) -> vec2u { return vec2(a * b, multiply_high_u32(a, b)); }

// Both take a count below 64.
fn shift_left_u64(a: vec2u, count: u32) -> vec2u {
    let low = a.x << (count & 31u);
    let high = (a.y << (count & 31u)) | ((a.x >> 1u) >> (~count & 31u));
    return select(vec2(low, high), vec2(0u, low), count >= 32u);
}

fn shift_right_u64(a: vec2u, count: u32) -> vec2u {
    let high = a.y >> (count & 31u);
    let low = (a.x >> (count & 31u)) | ((a.y << 1u) << (~count & 31u));
    return select(vec2(low, high), vec2(high, 0u), count >= 32u);
}

fn bitwise_right_shift_u64(a: vec2u, b: vec2u) -> vec2u {
    return select(vec2u(), shift_right_u64(a, b.x), less_u64(b, vec2(64u, 0u)));
}

fn bitwise_right_shift_i64(a: vec2u, b: vec2u) -> vec2u {
    let fill = vec2(u32(i32(a.y) >> 31u));
    return bitwise_right_shift_u64(a ^ fill, b) ^ fill;
}

fn multiply_high_u64(a: vec2u, b: vec2u) -> vec2u {
    let middle = add_u64(wide_product_u32(a.y, b.x), vec2(multiply_high_u32(a.x, b.x), 0u));
    let other = add_u64(wide_product_u32(a.x, b.y), vec2(middle.x, 0u));
    return add_u64(add_u64(wide_product_u32(a.y, b.y), vec2(middle.y, 0u)), vec2(other.y, 0u));
}

// Within one ULP.
fn estimate_u64(a: vec2u) -> f32 { return fma(f32(a.y), 0x1p32f, f32(a.x)); }

// Small enough that estimate_u64(a) times this never exceeds a / b.
fn low_reciprocal_u64(b: vec2u) -> f32 { return 0x1.ffffep-1f / estimate_u64(b); }

// Each turn takes about 19 bits of the quotient from an estimate.
fn floor_divide_u64(a: vec2u, b: vec2u) -> vec2u {
    if (a.y | b.y) == 0u || (b.x | b.y) == 0u { return vec2(floor_divide_u32(a.x, b.x), 0u); }
    let reciprocal = low_reciprocal_u64(b);
    var quotient = vec2u();
    var rest = a;
    while !less_u64(rest, b) {
        let part = cast_f32_u64(max(estimate_u64(rest) * reciprocal, 1.0));
        quotient = add_u64(quotient, part);
        rest = subtract_u64(rest, multiply_u64(part, b));
    }
    return quotient;
}
