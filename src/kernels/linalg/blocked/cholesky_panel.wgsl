// One block row of U in A = U^H U. Each of the first workgroups takes one tile of it, and factorises the diagonal
// block for itself along the way; an invocation holds a quad of each. The others meanwhile subtract the block row
// before this one from the rows below, so a step takes the longer of the two, not their sum.
//
// A lies one block lower than U, so that no workgroup overwrites what another reads.

// Row j of both, for even and for odd j.
var<workgroup> corner_rows: array<Quad, 2u * BLOCK_QUADS>;
var<workgroup> tile_rows: array<Quad, 2u * BLOCK_QUADS>;

fn run(tile: u32) {
    if tile < parameters.panel_tiles { factorise_tile(tile); } else { multiply_tile(tile - parameters.panel_tiles); }
}

fn factorise_tile(tile: u32) {
    let k = lane / BLOCK_QUADS;
    let quad = lane % BLOCK_QUADS;
    let row = parameters.first + k;
    let column = parameters.first + tile * BLOCK + 4u * quad;
    var corner = get_quad(row + BLOCK, parameters.first + 4u * quad);
    var own = get_quad(row + BLOCK, column);
    var corner_sum = Quad();
    var own_sum = Quad();
    for (var earlier = max(parameters.first, BLOCK) - BLOCK; earlier < parameters.first; earlier += 8u) {
#unroll j 8
        let factor_$j = conjugate(get_one(earlier + $j, row));
        corner_sum = add_multiple(factor_$j, get_quad(earlier + $j, parameters.first + 4u * quad), corner_sum);
        own_sum = add_multiple(factor_$j, get_quad(earlier + $j, column), own_sum);
#end
    }
    corner = minus(corner, corner_sum);
    own = minus(own, own_sum);

    var own_pivot = Real();
    for (var j = 0u; j < BLOCK; j++) {
        let side = j % 2u * BLOCK_QUADS;
        if k == j {
            corner_rows[side + quad] = corner;
            tile_rows[side + quad] = own;
        }
        workgroupBarrier();
        let pivot = real_part(pick(corner_rows[side + j / 4u], j % 4u));
        own_pivot = select(own_pivot, pivot, k == j);
        if k > j {
            let factor = -over_real(conjugate(pick(corner_rows[side + k / 4u], k % 4u)), pivot);
            corner = add_multiple(factor, corner_rows[side + quad], corner);
            own = add_multiple(factor, tile_rows[side + quad], own);
        }
    }
    let root = root_$R(own_pivot);
    own = quad_of(over_real(pick(own, 0u), root), over_real(pick(own, 1u), root),
                  over_real(pick(own, 2u), root), over_real(pick(own, 3u), root));
    put_quad(row, column, either(own, four(from_real(root)), columns_from(column) == vec4(row)));
    if (tile + quad == 0u) & (own_pivot <= 0.0) & !isnan_$R(own_pivot) {
        put_quad(parameters.failure_row, 0u, four(from_real(1.0)));
    }
}
