// What f64 does on its bits alone, which serves the emulated type and the native one alike.

const INFINITE_TOP = 0x7ff00000u;
const NAN_BITS_f64 = vec2(0u, 0x7ff80000u);

// The high word without the sign, odd if the low word is not 0: enough to tell zero, infinity and NaN.
fn top_f64(a: Value_f64) -> u32 { return (encode_f64(a).y & 0x7fffffffu) | min(encode_f64(a).x, 1u); }
fn sign_bit_f64(a: Value_f64) -> u32 { return encode_f64(a).y & SIGN_BIT; }
fn infinity_f64() -> Value_f64 { return decode_f64(vec2(run_time_zero(), INFINITE_TOP)); }
fn nan_f64() -> Value_f64 { return decode_f64(NAN_BITS_f64 | vec2(run_time_zero(), 0u)); }

fn isnan_f64(a: Value_f64) -> bool { return top_f64(a) > INFINITE_TOP; }
fn isinf_f64(a: Value_f64) -> bool { return top_f64(a) == INFINITE_TOP; }
fn isfinite_f64(a: Value_f64) -> bool { return (encode_f64(a).y & INFINITE_TOP) != INFINITE_TOP; }
fn signbit_f64(a: Value_f64) -> bool { return encode_f64(a).y >= SIGN_BIT; }
fn negative_f64(a: Value_f64) -> Value_f64 { return opaque_f64(negate_if_f64(true, a)); }
fn abs_f64(a: Value_f64) -> Value_f64 { return decode_f64(encode_f64(a) & vec2(0xffffffffu, 0x7fffffffu)); }
fn copysign_f64(a: Value_f64, b: Value_f64) -> Value_f64 { return negate_if_f64(signbit_f64(b), abs_f64(a)); }

fn negate_if_f64(condition: bool, a: Value_f64) -> Value_f64 {
    return decode_f64(encode_f64(a) ^ vec2(0u, select(0u, SIGN_BIT, condition)));
}

fn equal_f64(a: Value_f64, b: Value_f64) -> bool {
    return (all(encode_f64(a) == encode_f64(b)) & !isnan_f64(a)) | ((top_f64(a) | top_f64(b)) == 0u);
}

fn less_f64(a: Value_f64, b: Value_f64) -> bool {
    let fill = vec2(u32(i32(encode_f64(a).y & encode_f64(b).y) >> 31u));
    let larger = max(top_f64(a), top_f64(b));
    return less_i64(encode_f64(a) ^ fill, encode_f64(b) ^ fill) & (larger != 0u) & (larger <= INFINITE_TOP);
}

fn less_equal_f64(a: Value_f64, b: Value_f64) -> bool { return less_f64(a, b) | equal_f64(a, b); }

fn nextafter_f64(a: Value_f64, b: Value_f64) -> Value_f64 {
    let step = cast_i32_i64(select(-1, 1, less_f64(a, b) != signbit_f64(a)));
    let next = select(add_u64(encode_f64(a), step), vec2(1u, sign_bit_f64(b)), top_f64(a) == 0u);
    return select(select(decode_f64(next), b, equal_f64(a, b)), nan_f64(), isnan_f64(a) | isnan_f64(b));
}

// The bits that lie below the units, for a magnitude of at least 1.
fn fraction_mask_f64(a: Value_f64) -> vec2u {
    return shift_right_u64(vec2(0xffffffffu, 0xfffffu), u32(clamp(i32(top_f64(a) >> 20u) - 1023, 0, 52)));
}

// Adds `carry` to the bits and clears the fraction; a magnitude below 1 becomes 0, or 1 if `to_one`.
fn whole_f64(a: Value_f64, carry: vec2u, to_one: bool) -> Value_f64 {
    let small = vec2(0u, sign_bit_f64(a) | select(0u, 0x3ff00000u, to_one));
    return decode_f64(select(add_u64(encode_f64(a), carry) & ~fraction_mask_f64(a), small,
                             top_f64(a) < 0x3ff00000u));
}

fn trunc_f64(a: Value_f64) -> Value_f64 { return whole_f64(a, vec2u(), false); }
fn ceil_f64(a: Value_f64) -> Value_f64 { return negative_f64(floor_f64(negative_f64(a))); }

fn floor_f64(a: Value_f64) -> Value_f64 {
    return whole_f64(a, select(vec2u(), fraction_mask_f64(a), signbit_f64(a)), signbit_f64(a) &
                     (top_f64(a) != 0u));
}

fn round_f64(a: Value_f64) -> Value_f64 {
    let mask = fraction_mask_f64(a);
    let odd = cast_u64_bool(encode_f64(a) & add_u64(mask, vec2(1u, 0u)));
    let carry = add_u64(shift_right_u64(mask, 1u), vec2(u32(odd) & mask.x, 0u));
    return whole_f64(a, carry, top_f64(a) > 0x3fe00000u);
}

// Numbers overflow at 2 to this power.
const EXPONENT_LIMIT_f64 = 1024;

// Widens 0 or a normal f32, such as a literal.
fn exact_f64(a: f32) -> Value_f64 {
    let magnitude = magnitude_bits_f32(a);
    let high = select((magnitude >> 3u) + 0x38000000u, 0u, magnitude == 0u);
    return decode_f64(vec2(magnitude << 29u, high | (encode_f32(a) & SIGN_BIT)));
}

// A stand-in that compares with any short literal as `a` does: rounded to odd, and kept finite and normal.
fn rough_f64(a: Value_f64) -> f32 {
    let bits = encode_f64(a);
    let top = top_f64(a);
    let bounded = clamp(bits.y & 0x7fffffffu, 0x38100000u, 0x47efffffu) - 0x38000000u;
    let finite = select((bounded << 3u) | (bits.x >> 29u) | min(bits.x << 3u, 1u), 0u, top == 0u);
    let special = select(0x7fc00000u, 0x7f800000u, top == INFINITE_TOP);
    return decode_f32(select(special, finite, top < INFINITE_TOP) | sign_bit_f64(a));
}

// The leading bits, so few that a product of heads, or of a head and what a head leaves, is exact.
fn head_f64(a: Value_f64) -> Value_f64 { return decode_f64(vec2(0u, encode_f64(a).y & 0xfffffff0u)); }

// |a| is fraction * 2^exponent, with the fraction in [1, 2).
fn exponent_f64(a: Value_f64) -> i32 { return normal_parts_f64(a).exponent - 1023; }

fn fraction_f64(a: Value_f64) -> Value_f64 {
    return decode_f64(shift_right_u64(normal_parts_f64(a).mantissa, 10u) | vec2(0u, 0x3ff00000u));
}

// An f64 remainder never flushes.
fn lift_f64(divisor: Value_f64) -> i32 { return 0; }
fn lifted_f64(a: Value_f64, lift: i32) -> Value_f64 { return a; }

// For a power whose result is normal.
fn two_to_f64(power: i32) -> Value_f64 { return decode_f64(vec2(0u, u32(power + 1023) << 20u)); }

// a * 2^power, which may overflow or underflow.
fn scale_f64(a: Value_f64, power: i32) -> Value_f64 {
    var parts = normal_parts_f64(a);
    parts.exponent += power;
    return select(a, pack_any_f64(parts), isfinite_f64(a));
}
