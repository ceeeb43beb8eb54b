// Householder's reflections I - tau v v^H, in the frame of kernels/linalg/small.wgsl and in LAPACK's form: v starts with a 1
// that is not stored, and the rest of it replaces what it clears. The row below the input holds each tau.

// Clears column k below row `first`, which becomes real.
fn make_reflection(k: u32, first: u32) {
    // Scaled, the squares neither overflow nor vanish.
    let exponent = exponent_$T(at(heaviest_row(k, first), k));
    var own = Real();
    for (var row = first + 1u + lane; row < parameters.rows; row += TEAM) {
        own = add_$R(own, squared(scale_$T(at(row, k), -exponent)));
    }
    let tail = real_part(team_sum(from_real(own), 1u));
    let head = scale_$T(at(first, k), -exponent);
    meet();

    let is_clear = is_zero_$R(tail) & is_real(head);
    let image = negative_$R(copysign_$R(sqrt_$R(add_$R(squared(head), tail)), real_part(head)));
    let leading = subtract_$T(head, from_real(image));
    let factor = where_$T(is_clear, Number(), reciprocal(leading));
    for (var row = first + 1u + lane; row < parameters.rows; row += TEAM) {
        put(row, k, multiply_$T(scale_$T(at(row, k), -exponent), factor));
    }
    if lane == 0u && !is_clear {
        put(first, k, from_real(scale_$R(image, exponent)));
        put(parameters.rows, k, negative_$T(divided(leading, image)));
    }
    meet();
}

#if !ONE_COLUMN
fn direction(row: u32, k: u32) -> Number { return where_$T(row == k, whole(1.0), at(row, k)); }

fn apply_reflection(k: u32, tau: Number, first_column: u32, end_column: u32) {
    for (var start = first_column; start < end_column; start += across()) {
        let column = start + lane_column();
        let end_row = select(0u, parameters.rows, column < end_column);
        var own = Number();
        for (var row = k + lane_row(); row < end_row; row += down()) {
            own = multiply_add_$T(conjugate(direction(row, k)), at(row, column), own);
        }
        let factor = negative_$T(multiply_$T(tau, team_sum(own, across())));
        for (var row = k + lane_row(); row < end_row; row += down()) {
            put(row, column, multiply_add_$T(direction(row, k), factor, at(row, column)));
        }
    }
    meet();
}

// Leaves R and the reflections in the input's place, and fills the columns after it, if any, with Q.
fn triangulate() {
    let columns = parameters.columns;
    let steps = min(parameters.rows, columns);
    put_identity(0u, columns, parameters.width - columns);
    for (var k = 0u; k < steps; k++) {
        make_reflection(k, k);
        apply_reflection(k, conjugate(at(parameters.rows, k)), k + 1u, columns);
    }
    for (var k = steps; k > 0u; k--) {
        apply_reflection(k - 1u, at(parameters.rows, k - 1u), columns + k - 1u, parameters.width);
    }
}
#end
