// Sorts the poles of each merge, and takes their weights from the ends of the halves' eigenvectors.

fn run(workgroup: u32) {
    find_merge(workgroup);
    let pole = entry(poles_row(), own);
    var count = Quad();
    for (var at = first_quad(); at < end; at += 4u * TEAM) {
        let others = entries(poles_row(), at);
        let is_before = (others < Quad(pole)) | ((others == Quad(pole)) & (columns_from(at) < vec4(own)));
        count += only(Quad(1.0), is_before & is_inside(at));
    }
    let rank = team_sum(count);
    if !writes { return; }

    // The last merge may lack a second half; the last coupling is zero.
    let middle = min(start + parameters.span / 2u, end);
    let coupling = entry(COUPLINGS, middle - 1u);
    let root = root_$R(abs(coupling));
    let weight = get_one(parameters.vectors + own, select(middle, middle - 1u, own < middle)) *
                 select(copysign_$R(root, coupling), root, own < middle);
    store_work(matrix, parameters.lists + RANKS, own, rank);
    store_work(matrix, parameters.lists + SORTED_POLES, min(start + u32(rank), end - 1u), pole);
    store_work(matrix, parameters.lists + WEIGHTS, own, weight);
    store_work(matrix, parameters.lists + SQUARES, own, max(weight * weight, EPSILON / 4 * nudge()));
}
