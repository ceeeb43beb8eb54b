// For native f64 whose quotients or roots are not correctly rounded: they are worked out in integers.

fn quotient_f64(a: f64, b: f64) -> f64 { return long_quotient_f64(a, b); }
fn root_f64(a: f64) -> f64 { return long_root_f64(a); }
