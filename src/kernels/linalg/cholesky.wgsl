// Cholesky's factorisation, in the frame of kernels/linalg/small.wgsl. Row k holds column k's conjugate for the update.

fn factorise() {
    let size = parameters.rows;
    for (var k = 0u; k < size; k++) {
        let pivot = real_part(at(k, k));
        failed |= less_equal_$R(pivot, Real());
        let root = sqrt_$R(pivot);
        meet();
        for (var row = k + lane; row < size; row += TEAM) {
            let value = where_$T(row == k, from_real(root), divided(at(row, k), root));
            put(k, row, conjugate(value));
            put(row, k, value);
        }
        meet();
        subtract_product(k, vec2(k + 1u, size), vec2(k + 1u, size));
    }
    clear_triangle(true);
}
