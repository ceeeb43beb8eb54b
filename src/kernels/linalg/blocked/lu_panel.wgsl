// Finishes a panel of LU whose pivots are chosen. The first workgroups each take a tile to the right of the
// diagonal block: they exchange its rows, and solve for U. The others each take a tile below that block, read its
// rows from where they lay before the exchanges, and store the adjoint of L apart, for the product that follows.

var<workgroup> sources: array<u32, BLOCK>;

fn row_number(k: u32, column: u32) -> u32 { return u32(real_part(get_one(parameters.first + k, column))); }

fn run(tile: u32) {
    let is_below = tile >= parameters.tiles_beside;
    let k = own_row();
    let end = parameters.first + BLOCK;
    let start = end + BLOCK * select(tile, tile - parameters.tiles_beside, is_below);
    let along = start + own_column();
    let destination = row_number(k, parameters.notes);
    let winner = row_number(k, parameters.winners);

    if lane < BLOCK { sources[lane] = start + lane; }
    workgroupBarrier();
    if (own_column() == 0u) & (destination - start < BLOCK) { sources[destination - start] = parameters.first + k; }
    workgroupBarrier();
    var coefficients: Quad;
    var own: Quad;
    var displaced: Quad;
    if is_below {
        // Both are read transposed. A zero pivot leaves its column of L zero.
#unroll i 4
        let upper_$i = get_one(parameters.first + own_column() + $i, parameters.corners + k);
        let below_$i = get_one(sources[own_column() + $i], parameters.first + k);
#end
        let pivot = get_one(parameters.first + k, parameters.corners + k);
        coefficients = only(divided(quad_of(upper_0, upper_1, upper_2, upper_3), pivot), vec4(!is_zero(pivot)));
        own = only(divided(quad_of(below_0, below_1, below_2, below_3), pivot), vec4(!is_zero(pivot)));
    } else {
        coefficients = get_quad(parameters.first + k, parameters.corners + own_column());
        own = get_quad(winner, along);
        displaced = get_quad(parameters.first + k, along);
    }
    storageBarrier();
    own = substituted(coefficients, own, false);
    if is_below {
        put_quad(parameters.multipliers + k, along, conjugates(own));
    } else {
        put_quad(parameters.first + k, along, own);
        if destination >= end { put_quad(destination, along, displaced); }
    }
}
