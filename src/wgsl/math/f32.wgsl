// f32 arithmetic, and the 16-bit floats that compute in it.
// Nothing here needs a fused `fma` to stay in bounds, and no float comparison is negated to find a NaN.

const SIGN_BIT = 0x80000000u;
const LEAST_NORMAL_f32 = 0x1p-126f;

fn decode_f32(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn encode_f32(a: f32) -> u32 { return bitcast<u32>(a); }
fn magnitude_bits_f32(a: f32) -> u32 { return encode_f32(a) & 0x7fffffffu; }

// The same value, but the optimiser cannot cancel it against, or regroup it with, another.
fn opaque_f32(a: f32) -> f32 { return decode_f32(encode_f32(a) ^ run_time_zero()); }
fn infinity_f32() -> f32 { return decode_f32(0x7f800000u | run_time_zero()); }
fn nan_f32() -> f32 { return decode_f32(0x7fc00000u | run_time_zero()); }

fn isnan_f32(a: f32) -> bool { return magnitude_bits_f32(a) > 0x7f800000u; }
fn isinf_f32(a: f32) -> bool { return magnitude_bits_f32(a) == 0x7f800000u; }
fn isfinite_f32(a: f32) -> bool { return magnitude_bits_f32(a) < 0x7f800000u; }
fn signbit_f32(a: f32) -> bool { return encode_f32(a) >= SIGN_BIT; }
fn abs_f32(a: f32) -> f32 { return decode_f32(magnitude_bits_f32(a)); }
fn negate_if_f32(condition: bool, a: f32) -> f32 {
    return decode_f32(encode_f32(a) ^ select(0u, SIGN_BIT, condition));
}
fn copysign_f32(a: f32, b: f32) -> f32 {
    return decode_f32(magnitude_bits_f32(a) | (encode_f32(b) & SIGN_BIT));
}

// These round where NumPy does: no product is fused into a sum, and x + -x is not folded.
fn negative_f32(a: f32) -> f32 { return decode_f32(encode_f32(a) ^ (SIGN_BIT | run_time_zero())); }
fn add_f32(a: f32, b: f32) -> f32 { return a + b; }
fn subtract_f32(a: f32, b: f32) -> f32 { return a - opaque_f32(b); }
fn multiply_f32(a: f32, b: f32) -> f32 { return opaque_f32(a * b); }

fn product_f32(a: f32, b: f32) -> f32 { return a * b; }
fn multiply_add_f32(a: f32, b: f32, sum: f32) -> f32 { return fma(a, b, sum); }
fn equal_f32(a: f32, b: f32) -> bool { return a == opaque_f32(b); }
fn less_f32(a: f32, b: f32) -> bool { return a < b; }
fn less_equal_f32(a: f32, b: f32) -> bool { return a <= opaque_f32(b); }

//! for N in floor ceil round trunc
fn N_f32(a: f32) -> f32 { return copysign_f32(N(a), a); }

//! end
// c - a * b, where the two nearly cancel. It is exact if `fma` is fused, which a kernel works out once.
fn residual_f32(a: f32, b: f32, c: f32) -> f32 { return fma(-a, b, c); }
fn has_exact_residuals() -> bool { return fma(opaque_f32(0x1.001p0f), 0x1.001p0f, -0x1.002p0f) > 0.0; }

fn is_usable_f32(a: f32) -> bool { return abs(a) >= LEAST_NORMAL_f32; }

// An estimate after one Newton step, unless that gave 0 or NaN. The step needs an exact residual. Without one,
// TD_PROBE_FMA has either found the estimates correctly rounded already, or brought in overlays/unfused.wgsl.
fn refined_f32(estimate: f32, residual: f32, slope: f32) -> f32 {
    let better = fma(residual, slope, estimate);
    return select(estimate, better, is_usable_f32(better) & has_exact_residuals());
}

// a / b where neither the reciprocal nor the residual underflows.
fn quotient_f32(a: f32, b: f32) -> f32 {
    let estimate = a / b;
    return refined_f32(estimate, residual_f32(estimate, b, a), 1.0 / b);
}

fn divide_f32(a: f32, b: f32) -> f32 {
    let scale = select(select(1.0, 0x1p32f, min(abs(a), abs(b)) < 0x1p-90f), 0x1p-32f, abs(b) > 0x1p90f);
    return quotient_f32(opaque_f32(a * scale), b * scale);
}

fn sqrt_f32(a: f32) -> f32 {
    let tiny = a < 0x1p-64f;
    let scaled = a * select(1.0, 0x1p64f, tiny);
    let estimate = opaque_f32(sqrt(scaled));
    let root = refined_f32(estimate, residual_f32(estimate, estimate, scaled), 0.5 * inverseSqrt(scaled));
    return root * select(1.0, 0x1p-32f, tiny);
}

fn rsqrt_f32(a: f32) -> f32 { return inverseSqrt(a); }

// The remainder of a small divisor could flush, so remainders are worked out this many bits higher.
fn lift_f32(divisor: f32) -> i32 { return select(0, 32, abs(divisor) < 0x1p-100f); }
fn lifted_f32(a: f32, lift: i32) -> f32 { return opaque_f32(a * two_to_f32(lift)); }

// The exact, lifted remainder of two positive, finite, normal numbers with a >= b, eight bits a turn.
fn modulo_f32(a: f32, b: f32) -> f32 {
    let divisor = (encode_f32(b) & 0x7fffffu) | 0x800000u;
    var rest = (encode_f32(a) & 0x7fffffu) | 0x800000u;
    var gap = exponent_f32(a) - exponent_f32(b);
    loop {
        rest = (rest << u32(min(gap, 8))) % divisor;
        gap -= 8;
        if gap <= 0 { break; }
    }
    return scale_f32(f32(rest), exponent_f32(b) - 23 + lift_f32(b));
}

// What the code that serves both f32 and f64 is built from; f64.wgsl says what each means.
const EXPONENT_LIMIT_f32 = 128;
fn exact_f32(a: f32) -> f32 { return a; }
fn rough_f32(a: f32) -> f32 { return a; }
fn head_f32(a: f32) -> f32 { return decode_f32(encode_f32(a) & 0xfffff000u); }
fn exponent_f32(a: f32) -> i32 { return i32(magnitude_bits_f32(a) >> 23u) - 127; }
fn fraction_f32(a: f32) -> f32 { return decode_f32((encode_f32(a) & 0x7fffffu) | 0x3f800000u); }
fn two_to_f32(power: i32) -> f32 { return decode_f32(u32(power + 127) << 23u); }

fn scale_f32(a: f32, power: i32) -> f32 {
    let bounded = clamp(power, -252, 254);
    return opaque_f32(a * two_to_f32(bounded >> 1u)) * two_to_f32(bounded - (bounded >> 1u));
}

// NVIDIA's conversion drops the sign of a NaN.
fn decode_f16(bits: u32) -> f32 { return copysign_f32(unpack2x16float(bits).x, decode_f32(bits << 16u)); }
fn decode_bf16(bits: u32) -> f32 { return decode_f32(bits << 16u); }

// To the nearest, ties to even.
fn shift_rounding_u32(a: u32, count: u32) -> u32 {
    return (a + (1u << (count - 1u)) - 1u + ((a >> count) & 1u)) >> count;
}

// pack2x16float may truncate, and is undefined past the largest f16.
fn encode_f16(a: f32) -> u32 {
    let magnitude = magnitude_bits_f32(a);
    let normal = min(shift_rounding_u32(magnitude - 0x38000000u, 13u), 0x7c00u);
    // One ULP of 0.5 is the least subnormal f16.
    let subnormal = encode_f32(abs_f32(a) + 0.5) & 0x7ffu;
    let bits = select(select(normal, subnormal, magnitude < 0x38800000u), 0x7e00u, isnan_f32(a));
    return bits | ((encode_f32(a) >> 16u) & 0x8000u);
}

fn encode_bf16(a: f32) -> u32 {
    return select(shift_rounding_u32(encode_f32(a), 16u), (encode_f32(a) >> 16u) | 0x40u, isnan_f32(a));
}

//! for D in f16 bf16
fn narrow_D(a: f32) -> f32 { return decode_D(encode_D(a)); }

// S is the sign bit. Subnormals are compared as bits, since arithmetic may flush them.
//! for D:S in f16:0x8000u bf16:0x8000u f32:SIGN_BIT
fn nextafter_D(a: f32, b: f32) -> f32 {
    let bits = encode_D(a);
    let goal = encode_D(b);
    let outward = ((bits ^ goal) < S) & (goal > bits);
    let next = select(select(bits - 1u, bits + 1u, outward), (goal & S) | 1u, (bits & ~S) == 0u);
    let arrived = (bits == goal) | (((bits | goal) & ~S) == 0u);
    return select(decode_D(select(next, goal, arrived)), nan_f32(), isnan_f32(a) | isnan_f32(b));
}
