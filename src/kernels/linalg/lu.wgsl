// Gaussian elimination with partial pivoting, in the frame of kernels/linalg/small.wgsl; kernels/linalg/small.h has the layouts.

// Returns whether rows were exchanged.
fn eliminate(k: u32, end_column: u32) -> bool {
    let chosen = heaviest_row(k, k);
    for (var column = lane; column < parameters.width && chosen != k; column += TEAM) {
        let displaced = at(k, column);
        put(k, column, at(chosen, column));
        put(chosen, column, displaced);
    }
    meet();
    let pivot = at(k, k);
    for (var row = k + 1u + lane; row < parameters.rows && !is_zero_$T(pivot); row += TEAM) {
        put(row, k, divide_$T(at(row, k), pivot));
    }
    meet();
    subtract_product(k, vec2(k + 1u, parameters.rows), vec2(k + 1u, end_column));
    return chosen != k;
}

#if HAS_RIGHT
fn factorise() {
    let size = parameters.columns;
    for (var k = 0u; k < size; k++) { _ = eliminate(k, parameters.width); }
    for (var done = 0u; done < size; done++) {
        let k = size - 1u - done;
        let pivot = at(k, k);
        failed |= is_zero_$T(pivot);
        for (var column = size + lane; column < parameters.width; column += TEAM) {
            put(k, column, divide_$T(at(k, column), pivot));
        }
        meet();
        subtract_product(k, vec2(0u, k), vec2(size, parameters.width));
    }
    meet();
}
#else
// The exponents add up apart from the rest, so that only the whole product can overflow.
fn product_of_pivots(parity: f32) -> Number {
    var product = whole(parity);
    var exponent = 0;
    for (var k = 0u; k < parameters.columns; k++) {
        let own = exponent_$T(at(k, k));
        product = multiply_$T(product, scale_$T(at(k, k), -own));
        exponent += own;
    }
    return where_$T(is_zero_$T(product), Number(), scale_$T(product, exponent));
}

fn factorise() {
    for (var row = lane; row < parameters.rows; row += TEAM) { put(row, parameters.columns, whole(f32(row))); }
    meet();
    var parity = 1.0;
    for (var k = 0u; k < parameters.columns; k++) {
        let exchanged = eliminate(k, parameters.columns);
        parity = select(parity, -parity, exchanged);
    }
    if lane == 0u {
        put(parameters.rows, 0u, whole(parity));
        put(parameters.rows, parameters.columns, product_of_pivots(parity));
    }
    meet();
}
#end
