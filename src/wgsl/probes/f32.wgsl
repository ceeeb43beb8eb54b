// The forms that math/f32.wgsl uses, on values that the compiler cannot know: some the same in every invocation, as
// scalars are, and some not, as elements are.
fn opaque(a: f32) -> f32 { return bitcast<f32>(bitcast<u32>(a) ^ parameters.zero); }
fn element(bits: u32, local: u32) -> f32 { return bitcast<f32>(bits ^ (parameters.zero * local)); }

// Division by a reciprocal misses a good share of these.
fn divides_exactly(local: u32) -> bool {
    let root = opaque(f32(2u * local + 3u));
    let factor = opaque(f32(7u * local + 49u));
    return (opaque(root / opaque(root)) == 1.0) & (opaque(opaque(root * factor) / root) == factor) &
           (opaque(sqrt(opaque(root * root))) == root);
}

fn keeps_order(local: u32) -> bool {
    let one = element(0x3f800000u, local);
    let large = element(0x4e800000u, local);
    let nan = element(0x7fc00000u, local);
    let lost = opaque(((large + one) - opaque(large)) - opaque(one)) == -1.0;
    let absorbed = opaque((one + opaque(0x1p31f)) + opaque(-0x1p31f)) == 0.0;
    // Each of the three is lost alone, and no two together.
    let in_turn = opaque(large + element(0x42200000u, local) + element(0x42300000u, local) +
                         element(0x42400000u, local)) == large;
    let unordered = select(1.0, 2.0, nan < one) + select(4.0, 8.0, one <= opaque(nan)) +
                    select(16.0, 32.0, nan == opaque(one));
    return lost & absorbed & in_turn & (unordered == 21.0);
}

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) local: u32) {
    let near_one = element(0x3f800800u, local);
    let is_fused = fma(near_one, opaque(near_one), -0x1.002p0f) > 0.0;
    report(fails_unless(is_fused | divides_exactly(local), FMA) | fails_unless(keeps_order(local), SUM_ORDER));
}
