// Casts. Each rounds once, to the nearest; a float saturates at an integer's ends, and NaN gives 0.

//! for T in i32 u32 f32 f64
fn cast_T_T(a: Value_T) -> Value_T { return a; }

//! for T in i32 u32 i64 u64 f32 f64 c64 c128
fn cast_T_bool(a: Value_T) -> bool { return not_equal_T(a, Value_T()); }

//! for S in bool i32 u32, T in i32 u32 f32
fn cast_S_T(a: S) -> T { return T(a); }

//! for T in i64 u64
fn cast_bool_T(a: bool) -> vec2u { return vec2(u32(a), 0u); }
fn cast_i32_T(a: i32) -> vec2u { return vec2(u32(a), u32(a >> 31u)); }
fn cast_u32_T(a: u32) -> vec2u { return vec2(a, 0u); }
fn cast_T_i32(a: vec2u) -> i32 { return i32(a.x); }
fn cast_T_u32(a: vec2u) -> u32 { return a.x; }
fn cast_i64_T(a: vec2u) -> vec2u { return a; }
fn cast_u64_T(a: vec2u) -> vec2u { return a; }
fn cast_f32_T(a: f32) -> vec2u { return saturate_T(signbit_f32(a), truncated_f32(a), isnan_f32(a)); }
fn cast_f64_T(a: Value_f64) -> vec2u { return saturate_T(signbit_f64(a), truncated_f64(a), isnan_f64(a)); }

//! end
fn cast_f32_bool(a: f32) -> bool { return magnitude_bits_f32(a) != 0u; }
fn cast_f64_bool(a: Value_f64) -> bool { return top_f64(a) != 0u; }
fn cast_bool_f64(a: bool) -> Value_f64 { return exact_f64(f32(a)); }

// SwiftShader's own conversion rounds twice above 2^31.
fn cast_u32_f32(a: u32) -> f32 { return fma(f32(i32(a >> 16u)), 0x1p16f, f32(i32(a & 0xffffu))); }

fn cast_f32_i32(a: f32) -> i32 {
    return select(select(i32(clamp(a, -0x1p31f, 0x1.fffffep30f)), 0x7fffffff, a >= 0x1p31f), 0, isnan_f32(a));
}

fn cast_f32_u32(a: f32) -> u32 {
    return select(select(u32(clamp(a, 0.0, 0x1.fffffep31f)), 0xffffffffu, a >= 0x1p32f), 0u, isnan_f32(a));
}

// The whole part of mantissa * 2^(exponent - 63), or all ones if that is more.
fn truncated_u64(mantissa: vec2u, exponent: i32) -> vec2u {
    return select(bitwise_right_shift_u64(mantissa, vec2(u32(63 - exponent), 0u)), vec2(0xffffffffu),
                  exponent > 63);
}

fn truncated_f32(a: f32) -> vec2u {
    return truncated_u64(vec2(0u, (encode_f32(a) << 8u) | SIGN_BIT), exponent_f32(a));
}
fn truncated_f64(a: Value_f64) -> vec2u {
    return truncated_u64(shift_left_u64(parts_f64(a).mantissa, 1u), parts_f64(a).exponent - 1023);
}
fn saturate_u64(negative: bool, magnitude: vec2u, nan: bool) -> vec2u {
    return select(magnitude, vec2u(), negative | nan);
}

fn saturate_i64(negative: bool, magnitude: vec2u, nan: bool) -> vec2u {
    let lowest = vec2(0u, SIGN_BIT);
    let bounded = select(minimum_u64(magnitude, ~lowest), negative_u64(minimum_u64(magnitude, lowest)),
                         negative);
    return select(bounded, vec2u(), nan);
}

fn cast_f64_u32(a: Value_f64) -> u32 { return minimum_u64(cast_f64_u64(a), vec2(0xffffffffu, 0u)).x; }

fn cast_f64_i32(a: Value_f64) -> i32 {
    let magnitude = min(cast_f64_u32(abs_f64(a)), 0x7fffffffu + u32(signbit_f64(a)));
    return i32(select(magnitude, 0u - magnitude, signbit_f64(a)));
}

//! for R in f32 f64, D:B in i8:127 i16:32767
fn cast_R_D(a: Value_R) -> i32 { return clamp(cast_R_i32(a), -B - 1, B); }

//! for R in f32 f64, D:B in u8:255u u16:65535u
fn cast_R_D(a: Value_R) -> u32 { return min(cast_R_u32(a), B); }

//! end
// An integer as a float of unbounded precision, with its leading one at bit 62.
fn parts_u64(a: vec2u) -> Parts_f64 {
    let zeros = leading_zeros_u64(a);
    return Parts_f64(0u, select(1086 - i32(zeros), 1, zeros == 64u),
                     shift_sticky_u64(shift_left_u64(a, zeros & 63u), 1u));
}

fn parts_i64(a: vec2u) -> Parts_f64 {
    let parts = parts_u64(abs_i64(a));
    return Parts_f64(a.y & SIGN_BIT, parts.exponent, parts.mantissa);
}

fn parts_i32(a: i32) -> Parts_f64 { return parts_i64(cast_i32_i64(a)); }
fn parts_u32(a: u32) -> Parts_f64 { return parts_u64(vec2(a, 0u)); }

// Rounds to an f32 whose last `spare` bits are 0.
fn pack_f32(parts: Parts_f64, spare: u32) -> f32 {
    let field = parts.exponent - 896;
    let mantissa = shift_sticky_u64(parts.mantissa, u32(32 + max(1 - field, 0))).x;
    let bits = (u32(clamp(field, 1, 255) - 1) << 23u) + (shift_rounding_u32(mantissa, 7u + spare) << spare);
    return decode_f32(min(bits, 0x7f800000u) | parts.sign);
}

//! for T in i32 u32 i64 u64
fn cast_T_f64(a: Value_T) -> Value_f64 { return pack_f64(parts_T(a)); }
fn cast_T_bf16(a: Value_T) -> f32 { return pack_f32(parts_T(a), 16u); }

//! for T in i64 u64
fn cast_T_f32(a: vec2u) -> f32 { return pack_f32(parts_T(a), 0u); }

//! for D:B in f32:0u bf16:16u
fn cast_f64_D(a: Value_f64) -> f32 { return select(pack_f32(parts_f64(a), B), nan_f32(), isnan_f64(a)); }

//! end
fn cast_f64_f16(a: Value_f64) -> f32 { return narrow_f16(rough_f64(a)); }

fn cast_f32_f64(a: f32) -> Value_f64 {
    let magnitude = magnitude_bits_f32(a);
    // A subnormal's bits count units of 2^-149, and convert exactly.
    let subnormal = magnitude - 1u < 0x7fffffu;
    let bits = encode_f64(exact_f64(select(a, copysign_f32(f32(magnitude), a), subnormal)));
    let high = select(bits.y | INFINITE_TOP, bits.y - select(0u, 149u << 20u, subnormal), isfinite_f32(a));
    return decode_f64(vec2(bits.x, high));
}

//! for C:R in c64:f32 c128:f64, T in bool i32 u32 i64 u64 f32 f64
fn cast_T_C(a: Value_T) -> Value_C { return Value_C(cast_T_R(a), Value_R()); }

//! for C:R in c64:f32 c128:f64, D in i8 i16 i32 i64 u8 u16 u32 u64 f32 f64
fn cast_C_D(a: Value_C) -> Value_D { return cast_R_D(a.x); }

//! for D in f16 bf16
fn cast_c128_D(a: Value_c128) -> f32 { return cast_f64_D(a.x); }

//! end
fn cast_c64_c128(a: vec2f) -> Value_c128 { return Value_c128(cast_f32_f64(a.x), cast_f32_f64(a.y)); }
fn cast_c128_c64(a: Value_c128) -> vec2f { return vec2(cast_f64_f32(a.x), cast_f64_f32(a.y)); }
