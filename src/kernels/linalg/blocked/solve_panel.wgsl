// One block row of the solution of a triangular system, in the place of its right side.

fn run(tile: u32) {
    let row = parameters.first + own_row();
    let column = parameters.right + tile * BLOCK + own_column();
    let diagonal = get_one(row, parameters.corner + own_row());
    var coefficients = get_quad(row, parameters.corner + own_column());
    var right = get_quad(row, column);
    if parameters.is_unit == 0u {
        coefficients = divided(coefficients, diagonal);
        right = divided(right, diagonal);
    }
    put_quad(row, column, substituted(coefficients, right, parameters.is_upper != 0u));
}
