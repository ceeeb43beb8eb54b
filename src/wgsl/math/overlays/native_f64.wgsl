// f64 in hardware, wherever subnormals do not matter. The adapter has u64 too, the only way to an f64's bits.

alias Value_f64 = f64;
fn decode_f64(bits: vec2u) -> f64 { return bitcast<f64>(u64(bits.x) | (u64(bits.y) << 32u)); }
fn encode_f64(a: f64) -> vec2u { return vec2(u32(bitcast<u64>(a)), u32(bitcast<u64>(a) >> 32u)); }
fn opaque_f64(a: f64) -> f64 { return decode_f64(encode_f64(a) ^ vec2(run_time_zero(), 0u)); }

fn sum_f64(a: f64, b: f64) -> f64 { return a + b; }
fn difference_f64(a: f64, b: f64) -> f64 { return a - opaque_f64(b); }
fn product_f64(a: f64, b: f64) -> f64 { return a * b; }
fn quotient_f64(a: f64, b: f64) -> f64 { return a / opaque_f64(b); }
fn root_f64(a: f64) -> f64 { return sqrt(a); }
fn multiply_add_f64(a: f64, b: f64, sum: f64) -> f64 { return fma(a, b, sum); }

fn multiply_high_u32(a: u32, b: u32) -> u32 { return u32((u64(a) * u64(b)) >> 32u); }

// Each half converts exactly, so the sum rounds once.
fn cast_u64_f64(a: vec2u) -> f64 { return opaque_f64(fma(f64(a.y), exact_f64(0x1p32f), f64(a.x))); }
fn cast_i64_f64(a: vec2u) -> f64 { return opaque_f64(fma(f64(bitcast<i32>(a.y)), exact_f64(0x1p32f), f64(a.x))); }

// Written out, since naga's loop guards keep a driver from unrolling.
//! for P in exp log pow sin cos atan asin erf erfc
fn P_step_f64(sum: f64, x: f64, at: i32) -> f64 {
    return select(sum, fma(sum, x, decode_f64(P_terms[min(at, P_term_count - 1)])), at < P_term_count);
}

fn P_steps_f64(sum: f64, x: f64, at: i32) -> f64 {
    return P_step_f64(P_step_f64(P_step_f64(P_step_f64(sum, x, at), x, at + 1), x, at + 2), x, at + 3);
}

fn P_series_f64(x: f64) -> f64 {
    let sum = P_steps_f64(P_steps_f64(P_steps_f64(decode_f64(P_terms[0]), x, 1), x, 5), x, 9);
    return P_steps_f64(P_steps_f64(P_steps_f64(sum, x, 13), x, 17), x, 21);
}
