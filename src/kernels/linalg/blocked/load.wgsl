// Fills the workspace: up to three sources, ones that continue the first one's diagonal, and zeros. A workgroup
// takes a square tile, so that a transposed source is read in whole cache lines too.

fn initial(at: vec2u) -> Value_$T {
    let a = at - vec2(parameters.a_row, parameters.a_column);
    if all(a < vec2(parameters.a_rows, parameters.a_columns)) { return load_a(matrix, a.x, a.y); }
#if HAS_B
    let b = at - vec2(parameters.b_row, parameters.b_column);
    if all(b < vec2(parameters.b_rows, parameters.b_columns)) { return load_b(matrix, b.x, b.y); }
#end
#if HAS_C
    let c = at - vec2(parameters.c_row, parameters.c_column);
    if all(c < vec2(parameters.c_rows, parameters.c_columns)) { return load_c(matrix, c.x, c.y); }
#end
    return to_value(from_real(Real(u32((a.x == a.y) & (a.x < parameters.diagonal)))));
}

fn run(tile: u32) {
    let corner = TILE * vec2(tile / parameters.across, tile % parameters.across);
    for (var item = lane; item < TILE * TILE; item += LANES) {
        let at = corner + vec2(item / TILE, item % TILE);
        if all(at < vec2(parameters.height, parameters.width)) { store_work(matrix, at.x, at.y, initial(at)); }
    }
}
