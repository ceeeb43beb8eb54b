// Native f64 for a compiler that regroups sums.

fn sum_f64(a: f64, b: f64) -> f64 { return opaque_f64(a + b); }
fn difference_f64(a: f64, b: f64) -> f64 { return opaque_f64(a - opaque_f64(b)); }
