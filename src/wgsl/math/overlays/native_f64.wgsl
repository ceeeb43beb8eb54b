// f64 arithmetic in hardware. The adapter has u64 too, which is the only way to an f64's bits.

alias Value_f64 = f64;
fn decode_f64(bits: vec2u) -> f64 { return bitcast<f64>(u64(bits.x) | (u64(bits.y) << 32u)); }
fn encode_f64(a: f64) -> vec2u { return vec2(u32(bitcast<u64>(a)), u32(bitcast<u64>(a) >> 32u)); }
fn opaque_f64(a: f64) -> f64 { return bitcast<f64>(bitcast<u64>(a) ^ u64(parameters.zero)); }

// Opaque results keep each rounding where it was written, as in the emulation.
fn add_f64(a: f64, b: f64) -> f64 { return opaque_f64(a + b); }
fn subtract_f64(a: f64, b: f64) -> f64 { return opaque_f64(a - opaque_f64(b)); }
fn multiply_f64(a: f64, b: f64) -> f64 { return opaque_f64(a * b); }
fn multiply_add_f64(a: f64, b: f64, sum: f64) -> f64 { return fma(a, b, sum); }
fn divide_f64(a: f64, b: f64) -> f64 { return opaque_f64(a / opaque_f64(b)); }
fn sqrt_f64(a: f64) -> f64 { return opaque_f64(sqrt(a)); }
