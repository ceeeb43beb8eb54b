// One block row of the solution of a triangular system, in the place of its right side.

fn finished(own: Quad, diagonal: Number) -> Quad {
    if parameters.is_unit != 0u { return own; }
    return divided(own, diagonal);
}

fn run(tile: u32) {
    let row = parameters.first + own_row();
    let column = parameters.right + tile * BLOCK + own_column();
    let coefficients = get_quad(row, parameters.corner + own_column());
    put_quad(row, column, substituted(coefficients, get_quad(row, column), parameters.is_upper != 0u, false));
}
