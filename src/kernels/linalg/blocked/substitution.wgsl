// Solves a triangular system of one block, for a square tile of right sides. An invocation holds one quad of the
// tile, and one row is finished between two barriers. The diagonal counts as ones: the caller divides each row by
// it first, which keeps the divisions out of the sequence.

// The odd pitch keeps a column out of one bank.
var<workgroup> triangle: array<Number, BLOCK * (BLOCK + 1u)>;
var<workgroup> solved_rows: array<Quad, 2u * BLOCK_QUADS>;

fn own_row() -> u32 { return lane / BLOCK_QUADS; }
fn own_column() -> u32 { return lane % BLOCK_QUADS * 4u; }

fn divided(q: Quad, z: Number) -> Quad {
    return quad_of(over(pick(q, 0u), z), over(pick(q, 1u), z), over(pick(q, 2u), z), over(pick(q, 3u), z));
}

// Both quads are at the invocation's own place in their blocks.
fn substituted(coefficients: Quad, right: Quad, is_upper: bool) -> Quad {
    let k = own_row();
#unroll i 4
    triangle[k * (BLOCK + 1u) + own_column() + $i] = pick(coefficients, $i);
#end
    var own = right;
    for (var done = 0u; done + 1u < BLOCK; done++) {
        let j = select(done, BLOCK - 1u - done, is_upper);
        let slot = done % 2u * BLOCK_QUADS + lane % BLOCK_QUADS;
        if k == j { solved_rows[slot] = own; }
        workgroupBarrier();
        if select(k > j, k < j, is_upper) {
            own = add_multiple(-triangle[k * (BLOCK + 1u) + j], solved_rows[slot], own);
        }
    }
    return own;
}
