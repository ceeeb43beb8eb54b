// Convolution as an implicit GEMM on the tile loop (kernels/matmul/tiled.wgsl). The weights are its left operand.
// The right one is never stored: its columns are the pixels of all images, and its depth the channels and taps.
//
// The four pixels of a quad lie a quarter of the tile apart, so that neighbouring invocations read and write
// neighbouring memory although a window is not aligned.
const QUAD_SPACING = TILE_COLUMNS / 4u;

// The windows of a block's pixels. In the padding before the image, their coordinates have wrapped round.
struct Windows {
    images: vec4<u32>,
    top: vec4<u32>,
    left: vec4<u32>,
    k: u32,
}

fn b_locate(tile_column: u32, block: u32) -> Windows {
    let place = b_place(block);
    let columns = min(tile_column + place.x + QUAD_SPACING * vec4(0u, 1u, 2u, 3u), vec4(parameters.columns - 1u));
    let images = columns / parameters.pixels;
    let pixels = columns - images * parameters.pixels;
    let y = pixels / parameters.output_width;
    let x = pixels - y * parameters.output_width;
    return Windows(images, y * parameters.stride_y - parameters.padding_y,
                   x * parameters.stride_x - parameters.padding_x, 4u * place.y);
}

fn b_fetch(slice: Slice, windows: Windows, tile_k: u32) -> Block {
    var fetched = Block();
#unroll i 4
    {
        let k = min(tile_k + windows.k + $i, slice.depth_end - 1u);
        let channel = slice.batch * parameters.channels + k / TAPS;
        let y = windows.top + k % TAPS / TAP_COLUMNS * parameters.dilation_y;
        let x = windows.left + k % TAP_COLUMNS * parameters.dilation_x;
        fetched[$i] = Quad(
#unroll pixel 4
            padded(windows.images[$pixel], channel, y[$pixel], x[$pixel]),
#end
        );
    }
#end
    return fetched;
}

fn put(slice: Slice, row: u32, tile_column: u32, quad: u32, sums: Quad) {
#unroll pixel 4
    {
        let column = tile_column + quad + $pixel * QUAD_SPACING;
        let image = column / parameters.pixels;
        if ((row < parameters.rows) & (column < parameters.columns)) {
            store_sums(slice.split, image, slice.batch, row, column - image * parameters.pixels, sums[$pixel]);
        }
    }
#end
}
