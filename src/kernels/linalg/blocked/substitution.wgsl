// Solves a triangular system of one block, for a square tile of right sides. An invocation holds one quad of the
// tile, and one row is finished between two barriers. The step defines `finished`, which applies the diagonal.

// The odd pitch serves reads of rows and of columns alike.
var<workgroup> triangle: array<Number, BLOCK * (BLOCK + 1u)>;
var<workgroup> solved_rows: array<Quad, 2u * BLOCK_QUADS>;

fn own_row() -> u32 { return lane / BLOCK_QUADS; }
fn own_column() -> u32 { return lane % BLOCK_QUADS * 4u; }

fn divided(q: Quad, z: Number) -> Quad {
    return quad_of(over(pick(q, 0u), z), over(pick(q, 1u), z), over(pick(q, 2u), z), over(pick(q, 3u), z));
}

// Both quads are at the invocation's own place in their blocks. `is_upper` describes the triangle after it has
// been transposed.
fn substituted(coefficients: Quad, right: Quad, is_upper: bool, is_transposed: bool) -> Quad {
    let k = own_row();
    let steps = select(vec2(BLOCK + 1u, 1u), vec2(1u, BLOCK + 1u), is_transposed);
#unroll i 4
    triangle[dot(steps, vec2(k, own_column() + $i))] = pick(coefficients, $i);
#end
    workgroupBarrier();
    let diagonal = triangle[k * (BLOCK + 2u)];
    var own = right;
    for (var done = 0u; done < BLOCK; done++) {
        let j = select(done, BLOCK - 1u - done, is_upper);
        let slot = done % 2u * BLOCK_QUADS + lane % BLOCK_QUADS;
        let factor = -triangle[k * (BLOCK + 1u) + j];
        if k == j {
            own = finished(own, diagonal);
            solved_rows[slot] = own;
        }
        workgroupBarrier();
        if select(k > j, k < j, is_upper) { own = add_multiple(factor, solved_rows[slot], own); }
    }
    return own;
}
