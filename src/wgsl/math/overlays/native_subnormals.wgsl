// For hardware f64 that keeps subnormals, and so can replace all of the emulation.
// Opaque results keep each rounding where it was written, as the emulation does.

//! for N:M in add:sum subtract:difference multiply:product divide:quotient
fn N_f64(a: f64, b: f64) -> f64 { return opaque_f64(M_f64(a, b)); }

//! end
fn sqrt_f64(a: f64) -> f64 { return opaque_f64(root_f64(a)); }
fn less_f64(a: f64, b: f64) -> bool { return a < b; }
