// The hardware's f32 functions, with the accuracy that WGSL promises and no care for special values.

//! for N in exp exp2 log log2 sin cos tan sqrt
fn N_f32(a: f32) -> f32 { return N(a); }

//! end
fn log10_f32(a: f32) -> f32 { return log(a) * log10_e_f32(); }
fn multiply_f32(a: f32, b: f32) -> f32 { return a * b; }
fn subtract_f32(a: f32, b: f32) -> f32 { return a - b; }
fn difference_f32(a: f32, b: f32) -> f32 { return a - opaque_f32(b); }
fn divide_f32(a: f32, b: f32) -> f32 { return a / b; }
fn sigmoid_f32(a: f32) -> f32 { return 1.0 / (1.0 + exp(min(-a, 88.0))); }

// Some built-ins divide one exponential by another, and give NaN once those overflow.
fn tanh_f32(a: f32) -> f32 { return tanh(clamp(a, -10.0, 10.0)); }
