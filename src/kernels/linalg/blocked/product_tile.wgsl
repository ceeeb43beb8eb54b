// The matrix products within a workspace, which tdi_product_kind lists. A workgroup computes TILE_ROWS by 64
// results, and an invocation four quads of them, from tiles in workgroup memory. The depth is mostly one block,
// so memory sets the pace, and the kernel is kept short to compile quickly.

const ACROSS = 16u;
const DEPTH_QUADS = TILE_DEPTH / 4u;
const LEFT_QUADS = TILE_ROWS * DEPTH_QUADS;
const RIGHT_QUADS = TILE_DEPTH * ACROSS;

var<workgroup> left_tile: array<Quad, LEFT_QUADS>;
var<workgroup> right_tile: array<Quad, RIGHT_QUADS>;

// One part of the product. The corners are those of the operands' first elements in it.
struct Part { result: vec2u, left: vec2u, right: vec2u, rows: u32, columns: u32, depth: u32 }

fn part_of(number: u32) -> Part {
    let start = number * parameters.part_depth;
    var part = Part(vec2(parameters.target_row, parameters.target_column),
                    vec2(parameters.left_row, parameters.left_column),
                    vec2(parameters.right_row + start, parameters.right_column),
                    parameters.rows, parameters.columns, min(parameters.part_depth, parameters.depth - start));
#if PROJECTS
    part.result.x += number * BLOCK;
    part.left.x += start;
#end
#if BLOCK_DIAGONAL
    let first_row = start - start % parameters.span;
    part.result += vec2(first_row, start);
    part.left += vec2(first_row, start);
    part.right.y += start;
    part.rows = min(parameters.span, parameters.rows - first_row);
    part.columns = part.depth;
#end
    return part;
}

fn left_quad(part: Part, first_row: u32, first_k: u32, item: u32) -> Quad {
#if ADJOINT
    let at = vec2(first_k + item / (TILE_ROWS / 4u), first_row + item % (TILE_ROWS / 4u) * 4u);
    if any(at >= vec2(part.depth, part.rows)) { return Quad(); }
#else
    let at = vec2(first_row + item / DEPTH_QUADS, first_k + item % DEPTH_QUADS * 4u);
    if any(at >= vec2(part.rows, part.depth)) { return Quad(); }
#end
    return get_quad(part.left.x + at.x, part.left.y + at.y);
}

fn right_quad(part: Part, first_column: u32, first_k: u32, item: u32) -> Quad {
    let at = vec2(first_k + item / ACROSS, first_column + item % ACROSS * 4u);
    if any(at >= vec2(part.depth, part.columns)) { return Quad(); }
#if PROJECTS
    return get_quad(part.right.x + at.x, at.y + select(part.right.y - BLOCK, part.left.y, at.y < BLOCK));
#else
    return get_quad(part.right.x + at.x, part.right.y + at.y);
#end
}

fn multiply_tile(tile: u32) {
    let part = part_of(tile / parameters.across / parameters.down);
    let first_row = tile / parameters.across % parameters.down * TILE_ROWS;
    let first_column = tile % parameters.across * (4u * ACROSS);
    if (parameters.is_upper != 0u) & (first_column + 4u * ACROSS <= first_row) { return; }
    let down = lane / ACROSS;
    let across = lane % ACROSS;
    let own = vec2(first_row + 4u * down, first_column + 4u * across);
    let is_inside = all(own < vec2(part.rows, part.columns));
    let at = part.result + own;

    const SUBTRACTS = PROJECTS + BLOCK_DIAGONAL == 0u;
#unroll i 4
    var sums_$i = Quad();
    var old_$i = Quad();
    if SUBTRACTS & is_inside { old_$i = get_quad(at.x + $i, at.y); }
#end
    for (var first_k = 0u; first_k < part.depth; first_k += TILE_DEPTH) {
#unroll i LEFT_FETCHES
        let left_$i = left_quad(part, first_row, first_k, min(lane + $i * LANES, LEFT_QUADS - 1u));
#end
#unroll i RIGHT_FETCHES
        let right_$i = right_quad(part, first_column, first_k, min(lane + $i * LANES, RIGHT_QUADS - 1u));
#end
        workgroupBarrier();
#unroll i LEFT_FETCHES
        if lane + $i * LANES < LEFT_QUADS { left_tile[lane + $i * LANES] = left_$i; }
#end
#unroll i RIGHT_FETCHES
        if lane + $i * LANES < RIGHT_QUADS { right_tile[lane + $i * LANES] = right_$i; }
#end
        workgroupBarrier();
        for (var quad = 0u; quad < min(DEPTH_QUADS, (part.depth - first_k) / 4u); quad++) {
#unroll k 4
            let b_$k = right_tile[(4u * quad + $k) * ACROSS + across];
#if ADJOINT
            let a_$k = conjugates(left_tile[(4u * quad + $k) * (TILE_ROWS / 4u) + down]);
#else
            let a_$k = left_tile[(4u * down + $k) * DEPTH_QUADS + quad];
#end
#end
#unroll k 4
#unroll i 4
#if ADJOINT
            sums_$i = add_multiple(pick(a_$k, $i), b_$k, sums_$i);
#else
            sums_$i = add_multiple(pick(a_$i, $k), b_$k, sums_$i);
#end
#end
#end
        }
    }
    if !is_inside { return; }
#unroll i 4
    put_quad(at.x + $i, at.y, either(sums_$i, minus(old_$i, sums_$i), vec4(SUBTRACTS)));
#end
}
