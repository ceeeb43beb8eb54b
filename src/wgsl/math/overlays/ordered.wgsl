// For a compiler with fast math, which regroups sums and assumes that no value is NaN. It cannot see through an
// opaque result, and a test of the bits keeps NaN out of each comparison.

fn add_f32(a: f32, b: f32) -> f32 { return opaque_f32(a + b); }
fn subtract_f32(a: f32, b: f32) -> f32 { return opaque_f32(a - opaque_f32(b)); }

fn isnan_f32(a: f32) -> bool { return magnitude_bits_f32(opaque_f32(a)) > 0x7f800000u; }
fn isinf_f32(a: f32) -> bool { return magnitude_bits_f32(opaque_f32(a)) == 0x7f800000u; }
fn isfinite_f32(a: f32) -> bool { return magnitude_bits_f32(opaque_f32(a)) < 0x7f800000u; }

fn are_ordered_f32(a: f32, b: f32) -> bool { return !isnan_f32(a) & !isnan_f32(b); }
fn equal_f32(a: f32, b: f32) -> bool { return select(false, a == opaque_f32(b), are_ordered_f32(a, b)); }
fn less_f32(a: f32, b: f32) -> bool { return select(false, a < b, are_ordered_f32(a, b)); }
fn less_equal_f32(a: f32, b: f32) -> bool { return select(false, a <= opaque_f32(b), are_ordered_f32(a, b)); }
fn is_usable_f32(a: f32) -> bool { return less_equal_f32(LEAST_NORMAL_f32, abs(a)); }
