// Complex arithmetic. Both types have the real part in `x` and the imaginary part in `y`.

alias Value_c64 = vec2<f32>;
struct Value_c128 { x: Value_f64, y: Value_f64 }
fn decode_c64(bits: vec2u) -> vec2f { return bitcast<vec2f>(bits); }
fn encode_c64(z: vec2f) -> vec2u { return bitcast<vec2u>(z); }
fn decode_c128(bits: vec4u) -> Value_c128 { return Value_c128(decode_f64(bits.xy), decode_f64(bits.zw)); }
fn encode_c128(z: Value_c128) -> vec4u { return vec4(encode_f64(z.x), encode_f64(z.y)); }

fn where_c128(condition: bool, a: Value_c128, b: Value_c128) -> Value_c128 {
    return Value_c128(select(b.x, a.x, condition), select(b.y, a.y, condition));
}

//! for C:R in c64:f32 c128:f64, N in add subtract
fn N_C(a: Value_C, b: Value_C) -> Value_C { return Value_C(N_R(a.x, b.x), N_R(a.y, b.y)); }

//! for C:R in c64:f32 c128:f64, N in negative round
fn N_C(z: Value_C) -> Value_C { return Value_C(N_R(z.x), N_R(z.y)); }

// NumPy orders by the real part, then by the imaginary one.
//! for C:R in c64:f32 c128:f64, N in less less_equal
fn N_C(a: Value_C, b: Value_C) -> bool {
    return (less_R(a.x, b.x) & !isnan_R(a.y) & !isnan_R(b.y)) | (equal_R(a.x, b.x) & N_R(a.y, b.y));
}

//! for C:R in c64:f32 c128:f64
fn complex_R(x: Value_R, y: Value_R) -> Value_C { return Value_C(x, y); }
fn real_C(z: Value_C) -> Value_R { return z.x; }
fn imag_C(z: Value_C) -> Value_R { return z.y; }
fn conj_C(z: Value_C) -> Value_C { return Value_C(z.x, negative_R(z.y)); }
fn abs_C(z: Value_C) -> Value_R { return hypot_R(z.x, z.y); }
fn isnan_C(z: Value_C) -> bool { return isnan_R(z.x) | isnan_R(z.y); }
fn isinf_C(z: Value_C) -> bool { return isinf_R(z.x) | isinf_R(z.y); }
fn isfinite_C(z: Value_C) -> bool { return isfinite_R(z.x) & isfinite_R(z.y); }
fn is_zero_C(z: Value_C) -> bool { return is_zero_R(z.x) & is_zero_R(z.y); }
fn equal_C(a: Value_C, b: Value_C) -> bool { return equal_R(a.x, b.x) & equal_R(a.y, b.y); }
fn maximum_C(a: Value_C, b: Value_C) -> Value_C { return where_C(isnan_C(a) | less_equal_C(b, a), a, b); }
fn minimum_C(a: Value_C, b: Value_C) -> Value_C { return where_C(isnan_C(a) | less_equal_C(a, b), a, b); }
fn scale_C(z: Value_C, power: i32) -> Value_C { return Value_C(scale_R(z.x, power), scale_R(z.y, power)); }
fn exponent_C(z: Value_C) -> i32 { return max(exponent_R(z.x), exponent_R(z.y)); }

fn multiply_C(a: Value_C, b: Value_C) -> Value_C {
    let x = subtract_R(multiply_R(a.x, b.x), multiply_R(a.y, b.y));
    return Value_C(x, add_R(multiply_R(a.x, b.y), multiply_R(a.y, b.x)));
}

fn multiply_add_C(a: Value_C, b: Value_C, sum: Value_C) -> Value_C {
    let x = multiply_add_R(negative_R(a.y), b.y, multiply_add_R(a.x, b.x, sum.x));
    return Value_C(x, multiply_add_R(a.y, b.x, multiply_add_R(a.x, b.y, sum.y)));
}
