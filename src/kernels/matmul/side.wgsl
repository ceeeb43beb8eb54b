// One operand of the tiled kernel, added once for each. Its lines are the rows of `a` or the columns of `b`.
//
// Its tile lies in workgroup memory depth by depth, in quads of four lines. It is fetched in blocks of four
// lines by four depths, along whichever is contiguous, and a block that came along the depth is transposed in
// registers. So every load and every access to the tile is a whole vector.
const $side_LINE_QUADS = $lines / 4u;
const $side_BLOCKS = $side_LINE_QUADS * DEPTH_QUADS;

// Nested so that, of an invocation's reads, all but one index are constants and need no bounds check.
struct $side_Depths {
    quads: array<array<array<Quad, $side_LINE_QUADS / $quads>, $quads>, 4>,
#if alongDepth
    // Shifts the next four depths to other memory banks, which spreads the stores of transposed blocks.
    skew: array<Quad, max(8u / DEPTH_QUADS, 1u)>,
#end
}

var<workgroup> $side_tile: array<array<$side_Depths, DEPTH_QUADS>, BUFFERS>;

// A block's first line and depth within the tile.
fn $side_place(block: u32) -> vec2<u32> {
#if alongDepth
    return 4u * vec2(block / DEPTH_QUADS, block % DEPTH_QUADS);
#else
    return 4u * vec2(block % $side_LINE_QUADS, block / $side_LINE_QUADS);
#end
}

// Past an edge it repeats what lies inside: such lines are never stored, and such depths are cleared below.
fn $side_fetch(slice: Slice, tile_line: u32, tile_k: u32, block: u32) -> Block {
    let first = vec2(tile_line, tile_k) + $side_place(block);
    let last = vec2(parameters.$count, slice.depth_end) - 1u;
    var fetched: Block;
#unroll i 4
    {
#if alongDepth
        let line = min(first.x + $i, last.x);
        let k = min(first.y, last.y & ~3u);
#else
        let line = min(first.x, last.x & ~3u);
        let k = min(first.y + $i, last.y);
#end
        let run = load4_$side(slice.batch, $coordinates);
        fetched[$i] = Quad(run[0], run[1], run[2], run[3]);
    }
#end
    return fetched;
}

// The selects also do the transposing. Without them a driver moves the registers right after the loads, and so
// waits for them there.
fn $side_stash(buffer: u32, depth_left: u32, block: u32, fetched: Block) {
    let place = $side_place(block);
    let quad = place.x / 4u;
    let spread = $side_LINE_QUADS / $quads;
#unroll i 4
    {
        let inside = place.y + $i < depth_left;
        $side_tile[buffer][place.y / 4u].quads[$i][quad / spread][quad % spread] = Quad(
#unroll line 4
#if alongDepth
            where_$T(inside, fetched[$line][$i], Value_$T()),
#else
            where_$T(inside, fetched[$i][$line], Value_$T()),
#end
#end
        );
    }
#end
}
