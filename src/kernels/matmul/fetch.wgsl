// Fetches a side's blocks (kernels/matmul/side.wgsl) from its port, as vectors where its strides allow.

// What an invocation works out once for each of its blocks: where that starts, in the first tile.
fn $side_locate(tile_start: u32, block: u32) -> vec2<u32> { return vec2(tile_start, 0u) + 4u * $side_place(block); }

// Past an edge it repeats what lies inside: such rows and columns are never stored, and such depths are cleared.
// If the depth divides into tiles (EVEN), only a whole tile can lie past it, which spares each load its check.
fn $side_fetch(slice: Slice, start: vec2<u32>, tile_k: u32) -> Block {
    let first = start + vec2(0u, select(tile_k, min(tile_k, slice.depth_end - TILE_DEPTH), EVEN != 0u));
    let last = vec2(parameters.$count, slice.depth_end) - 1u;
    var fetched: Block;
#unroll i 4
    {
#if alongDepth
        let outer = min(first.x + $i, last.x);
        let k = select(min(first.y, last.y & ~3u), first.y, EVEN != 0u);
#else
        let outer = min(first.x, last.x & ~3u);
        let k = select(min(first.y + $i, last.y), first.y + $i, EVEN != 0u);
#end
        let run = load4_$side(slice.batch, $coordinates);
        fetched[$i] = Quad(run[0], run[1], run[2], run[3]);
    }
#end
    return fetched;
}
