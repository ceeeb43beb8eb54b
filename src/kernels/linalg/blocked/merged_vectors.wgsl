// Writes the eigenvector of each root, in the basis of its merge's poles, as a row.

fn direction(at: u32) -> Quad {
    let offset = entry(OFFSETS, own);
    let from_root = distances_from(entry(ORIGINS, own), entry(ORIGIN_RANKS, own), at) - offset;
    return only(entries(WEIGHTS, at) * quotients(Quad(offset), from_root), is_inside(at));
}

fn run(workgroup: u32) {
    find_merge(workgroup);
    var squares = Quad();
    for (var at = first_quad(); at < end; at += 4u * TEAM) {
        let unscaled = direction(at);
        squares = fma(unscaled, unscaled, squares);
    }
    let norm = Quad(root_$R(team_sum(squares)));
    if workgroup * (LANES / TEAM) + team() >= parameters.size { return; }
    // A merge is wider at each level, so zeros are all that earlier ones have left around it.
    for (var at = first_quad(); at < end; at += 4u * TEAM) {
        put_quad(parameters.mixing + own, at, quotients(direction(at), norm));
    }
}
