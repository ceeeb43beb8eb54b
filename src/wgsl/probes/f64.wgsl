// Mesa turns AMD's f64 division into a product with the reciprocal, and lavapipe flushes f64 subnormals.
fn of_bits(bits: u64) -> f64 { return bitcast<f64>(bits ^ u64(parameters.zero)); }
fn opaque(a: f64) -> f64 { return of_bits(bitcast<u64>(a)); }

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) local: u32) {
    let root = opaque(f64(f32(2u * local + 3u)) * 65537.0lf);
    let factor = opaque(f64(f32(7u * local + 49u)));
    let is_exact = (opaque(factor / opaque(factor)) == 1.0lf) & (opaque(opaque(root * factor) / root) == factor) &
                   (opaque(sqrt(opaque(root * root))) == root);

    let bits = u64(local + 1u);
    let keeps_subnormals = (bitcast<u64>(of_bits(bits) + of_bits(bits + 1lu)) == 2lu * bits + 1lu) &
                           (bitcast<u64>(of_bits(bits) * opaque(4.0lf)) == 4lu * bits);
    report(fails_unless(is_exact, F64_DIVISION) | fails_unless(keeps_subnormals, F64_SUBNORMALS));
}
