// A block of reflections I - t v v^H takes V y from a column x. Each y is t v^H times what the earlier reflections
// have left of x, which is a triangular system in V^H V and V^H x. This adds up the parts of both, and solves it.

fn run(tile: u32) {
    let is_adjoint = parameters.is_adjoint != 0u;
    let t = get_one(parameters.first + own_row(), parameters.notes);
    let own_t = select(t, conjugate(t), is_adjoint);
    let column = tile * BLOCK + own_column();
    var overlaps = Quad();
    var projections = Quad();
    for (var part = 0u; part < parameters.parts; part += 8u) {
#unroll i 8
        let row_$i = parameters.parts_row + min(part + $i, parameters.parts - 1u) * BLOCK + own_row();
        let counts_$i = vec4(part + $i < parameters.parts);
        overlaps = plus(overlaps, only(get_quad(row_$i, own_column()), counts_$i));
        projections = plus(projections, only(get_quad(row_$i, BLOCK + column), counts_$i));
#end
    }
    let solution = substituted(multiple(own_t, overlaps), multiple(own_t, projections), !is_adjoint);
    put_quad(parameters.solution_row + own_row(), column, solution);
}
