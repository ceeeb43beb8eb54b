// For an adapter that neither fuses `fma` nor divides exactly, as D3D12 allows.

// Dekker's product: each factor is cut into halves of 12 bits, whose products are exact.
fn residual_f32(a: f32, b: f32, c: f32) -> f32 {
    let a_head = head_f32(a);
    let b_head = head_f32(b);
    let a_tail = opaque_f32(a - a_head);
    let b_tail = opaque_f32(b - b_head);
    let rest = opaque_f32(opaque_f32(c - a_head * b_head) - a_head * b_tail);
    return opaque_f32(rest - a_tail * b_head) - a_tail * b_tail;
}

fn has_exact_residuals() -> bool { return true; }
