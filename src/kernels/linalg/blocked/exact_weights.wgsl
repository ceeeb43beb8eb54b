// Replaces each weight by the one for which the roots are exact. Those make the eigenvectors orthogonal, however
// near the roots are.

fn run(workgroup: u32) {
    find_merge(workgroup);
    let pole = Quad(entry(poles_row(), own));
    let rank = Quad(entry(RANKS, own));
    var share = Quad(1.0);
    for (var at = first_quad(); at < end; at += 4u * TEAM) {
        let ranks = Quad(vec4i(columns_from(at) - start));
        let from_roots = distances(entries(ORIGINS, at), entries(ORIGIN_RANKS, at), pole, rank) - entries(OFFSETS, at);
        let from_poles = select(distances(entries(SORTED_POLES, at), ranks, pole, rank), Quad(-1.0), ranks == rank);
        share *= select(Quad(1.0), quotients(from_roots, from_poles), is_inside(at));
    }
    deposit(team(), place(), share);
    workgroupBarrier();
    if !writes { return; }
    for (var other = 1u; other < TEAM; other++) { share *= terms[other * SUM_COUNT + team()]; }
    let size = root_$R(abs((share.x * share.y) * (share.z * share.w)));
    store_work(matrix, parameters.lists + WEIGHTS, own, copysign_$R(size, entry(WEIGHTS, own)));
}
