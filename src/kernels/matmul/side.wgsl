// One operand of the tile loop, added once for each. Its outer axis is the rows of `a` or the columns of `b`.
//
// Its tile lies in workgroup memory depth by depth, in quads along the outer axis. It is fetched in blocks of
// four by four, along whichever axis is contiguous, and a block that came along the depth is transposed in
// registers. So every access to the tile is a whole vector.
const $side_OUTER_QUADS = $length / 4u;
const $side_BLOCKS = $side_OUTER_QUADS * DEPTH_QUADS;

// Nested so that, of an invocation's reads, all but one index are constants and need no bounds check.
struct $side_Depths {
    quads: array<array<array<Quad, $side_OUTER_QUADS / $quads>, $quads>, 4>,
#if alongDepth
    // Shifts the next four depths to other memory banks, which spreads the stores of transposed blocks.
    skew: array<Quad, max(8u / DEPTH_QUADS, 1u)>,
#end
}

var<workgroup> $side_tile: array<array<array<$side_Depths, K_GROUPS>, DEPTH_QUADS / K_GROUPS>, BUFFERS>;

// A block's place within the tile, in quads: along the outer axis, and along the depth.
fn $side_place(block: u32) -> vec2<u32> {
#if alongDepth
    return vec2(block / DEPTH_QUADS, block % DEPTH_QUADS);
#else
    return vec2(block % $side_OUTER_QUADS, block / $side_OUTER_QUADS);
#end
}

// Clears what lies past the depth. The selects also do the transposing. Without them a driver moves the registers
// right after the loads, and so waits for them there.
fn $side_stash(buffer: u32, depth_left: u32, block: u32, fetched: Block) {
    let place = $side_place(block);
    let spread = $side_OUTER_QUADS / $quads;
#unroll i 4
    {
#if alongDepth
        let inside = 4u * place.y + $i < depth_left;
#else
        let inside = (EVEN != 0u) | (4u * place.y + $i < depth_left);
#end
        $side_tile[buffer][place.y / K_GROUPS][place.y % K_GROUPS].quads[$i][place.x / spread][place.x % spread] = Quad(
#unroll outer 4
#if alongDepth
            where_$T(inside, fetched[$outer][$i], Value_$T()),
#else
            where_$T(inside, fetched[$i][$outer], Value_$T()),
#end
#end
        );
    }
#end
}
