// A workgroup computes a tile of TILE_ROWS by TILE_COLUMNS results, TILE_DEPTH products at a time, from the
// operands' tiles in workgroup memory (kernels/matmul/side.wgsl).
//
// An invocation holds ROW_QUADS by COLUMN_QUADS patches of 4 by 4 sums in named variables, which stay in
// registers. Its patches lie far apart, so that neighbours read neighbouring quads and store whole cache lines. The
// next tiles are fetched into registers before the present ones are multiplied, which hides the loads' latency.
// With two BUFFERS they are stashed beside the present ones, which saves a barrier.
//
// A product with few tiles cannot fill the device so. Then K_GROUPS sets of invocations each take a share of
// every tile's depth, and add up their sums at the end: split-K without a second dispatch.
//
// Beside this file stand `locate` and `fetch` for each side, and `put`: those of a matmul, or of a convolution.
alias Block = array<Quad, 4>;

const DEPTH_QUADS = TILE_DEPTH / 4u;
const DOWN = TILE_ROWS / (4u * ROW_QUADS);
const ACROSS = TILE_COLUMNS / (4u * COLUMN_QUADS);
// The invocations side by side in a run of 32, which a GPU executes together.
const PATCH = min(ACROSS, max(PATCH_COLUMNS, 32u / DOWN));

fn accumulate(a: Value_$T, b: Quad, sum: Quad) -> Quad {
#if IS_F32
    return fma(Quad(a), b, sum);
#else
    return Quad(multiply_add_$T(a, b[0], sum[0]), multiply_add_$T(a, b[1], sum[1]),
                multiply_add_$T(a, b[2], sum[2]), multiply_add_$T(a, b[3], sum[3]));
#end
}

#if JOINS_GROUPS
var<workgroup> exchange: array<array<array<Quad, DOWN * ACROSS>, K_GROUPS>, 4>;

fn joined_sums(row: u32, lane: u32) -> Quad {
    var total = Quad();
#unroll g K_GROUPS
    let sums_$g = exchange[row][$g][lane];
    total = Quad(add_$T(total[0], sums_$g[0]), add_$T(total[1], sums_$g[1]), add_$T(total[2], sums_$g[2]),
                 add_$T(total[3], sums_$g[3]));
#end
    return total;
}
#end

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let tile_column = number % parameters.column_tiles * TILE_COLUMNS;
    let tile_row = number / parameters.column_tiles % parameters.row_tiles * TILE_ROWS;
    let slice = slice_at(number / parameters.column_tiles / parameters.row_tiles);
    // Each four invocations form a square, so that two of them read every quad, which halves a read's cost.
    let lane = local % (DOWN * ACROSS);
    let group = local / (DOWN * ACROSS) % K_GROUPS;
    let square = lane / 4u;
    let down = square / (PATCH / 2u) % (DOWN / 2u) * 2u + lane / 2u % 2u;
    let across = lane / (PATCH * DOWN) * PATCH + square % (PATCH / 2u) * 2u + lane % 2u;

    // If there are more invocations than blocks, the first ones fetch from `a` and the last ones from `b`. If
    // none does BOTH, one variable serves.
#unroll f A_FETCHES
    let a_block_$f = local + $f * INVOCATIONS;
    let has_a_$f = a_BLOCKS >= INVOCATIONS || a_block_$f < a_BLOCKS;
    let a_start_$f = a_locate(tile_row, a_block_$f);
    var a_next_$f: Block;
    if (has_a_$f) { a_next_$f = a_fetch(slice, a_start_$f, slice.depth_start); }
#end
#unroll f B_FETCHES
    let b_block_$f = (local + b_BLOCKS) % INVOCATIONS + $f * INVOCATIONS;
    let has_b_$f = b_BLOCKS >= INVOCATIONS || b_block_$f < b_BLOCKS;
    let b_start_$f = b_locate(tile_column, b_block_$f);
#if BOTH
    var b_next_$f: Block;
#end
    if (has_b_$f) { $bNext_$f = b_fetch(slice, b_start_$f, slice.depth_start); }
#end
#unroll r ROW_QUADS
#unroll i 4
#unroll c COLUMN_QUADS
    var sums_$r_$i_$c = Quad();
#end
#end
#end

    let first_buffer = slice.depth_start / TILE_DEPTH % BUFFERS;
    let depth = slice.depth_end - slice.depth_start;
#unroll f A_FETCHES
    if (has_a_$f) { a_stash(first_buffer, depth, a_block_$f, a_next_$f); }
#end
#unroll f B_FETCHES
    if (has_b_$f) { b_stash(first_buffer, depth, b_block_$f, $bNext_$f); }
#end
    for (var tile_k = slice.depth_start; tile_k < slice.depth_end; tile_k += TILE_DEPTH) {
        let buffer = tile_k / TILE_DEPTH % BUFFERS;
        let depth_left = slice.depth_end - tile_k;
        workgroupBarrier();
        // The last iteration fetches and stashes a tile too, which nothing reads: a branch here costs more.
#unroll f A_FETCHES
        var a_next_$f: Block;
#end
#if BOTH
#unroll f B_FETCHES
        var b_next_$f: Block;
#end
#end
#unroll f A_FETCHES
        if (has_a_$f) { a_next_$f = a_fetch(slice, a_start_$f, tile_k + TILE_DEPTH); }
#end
#unroll f B_FETCHES
        if (has_b_$f) { $bNext_$f = b_fetch(slice, b_start_$f, tile_k + TILE_DEPTH); }
#end
#unroll k GROUP_DEPTH
        {
#unroll c COLUMN_QUADS
            let b_$c = b_tile[buffer][$k / 4][group].quads[$k % 4][$c][across];
#end
#unroll r ROW_QUADS
            let a_$r = a_tile[buffer][$k / 4][group].quads[$k % 4][$r][down];
#unroll i 4
#unroll c COLUMN_QUADS
            sums_$r_$i_$c = accumulate(a_$r[$i], b_$c, sums_$r_$i_$c);
#end
#end
#end
        }
#end
        if (BUFFERS == 1u) { workgroupBarrier(); }
#unroll f A_FETCHES
        if (has_a_$f) { a_stash((buffer + 1u) % BUFFERS, depth_left - TILE_DEPTH, a_block_$f, a_next_$f); }
#end
#unroll f B_FETCHES
        if (has_b_$f) { b_stash((buffer + 1u) % BUFFERS, depth_left - TILE_DEPTH, b_block_$f, $bNext_$f); }
#end
    }

    // The stores are in loops, so that the ops fused into them are spelled once for each patch.
#if JOINS_GROUPS
#unroll r ROW_QUADS
#unroll c COLUMN_QUADS
#unroll i 4
    exchange[$i][group][lane] = sums_$r_$i_$c;
#end
    workgroupBarrier();
    for (var i = group; i < 4u; i += K_GROUPS) {
        put(slice, tile_row + 4u * (down + $r * DOWN) + i, tile_column, across + $c * ACROSS, joined_sums(i, lane));
    }
    workgroupBarrier();
#end
#end
#else
    for (var i = 0u; i < 4u; i++) {
#unroll r ROW_QUADS
#unroll c COLUMN_QUADS
        put(slice, tile_row + 4u * (down + $r * DOWN) + i, tile_column, across + $c * ACROSS, sums_$r_0_$c);
        sums_$r_0_$c = sums_$r_1_$c;
        sums_$r_1_$c = sums_$r_2_$c;
        sums_$r_2_$c = sums_$r_3_$c;
#end
#end
    }
#end
}
