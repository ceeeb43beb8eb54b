// One operand of kernels/cores/matmul.wgsl. Its tile lies in workgroup memory as it does in the tensor, along the depth or
// along the lines, since a fragment can be loaded either way. A spare run in each row moves the next to other banks.
#if alongDepth
const $side_PITCH = TILE_DEPTH / 8u + 1u;
const $side_SIZE = $lines * $side_PITCH;
#else
const $side_PITCH = $lines / 8u + 1u;
const $side_SIZE = TILE_DEPTH * $side_PITCH;
#end
const $side_FETCHES_IN_ROW = ($side_PITCH - 1u) * 8u / $width;
const $side_ALL_FETCHES = $lines * TILE_DEPTH / $width;

#if raw
alias $side_Fetched = vec4<u32>;
#else
alias $side_Fetched = array<f32, $width>;
#end

// A fetch's row of the tile, and its first element in that row.
fn $side_place(fetch: u32) -> vec2<u32> {
    return vec2(fetch / $side_FETCHES_IN_ROW, fetch % $side_FETCHES_IN_ROW * $width);
}

// Past an edge it repeats what lies inside: such lines are never stored, and such depths are cleared below.
fn $side_fetch(slice: Slice, tile_line: u32, tile_k: u32, fetch: u32) -> $side_Fetched {
    let place = $side_place(fetch);
    let last = vec2(parameters.$count, slice.depth_end) - 1u;
#if alongDepth
    let line = min(tile_line + place.x, last.x);
    let k = min(tile_k + place.y, last.y / $width * $width);
#else
    let line = min(tile_line + place.y, last.x / $width * $width);
    let k = min(tile_k + place.x, last.y);
#end
#if raw
    return bits8_$side(slice.batch, $coordinates);
#else
    return load$width_$side(slice.batch, $coordinates);
#end
}

fn $side_stash(start: u32, depth_left: u32, fetch: u32, fetched: $side_Fetched) {
    let place = $side_place(fetch);
#unroll r runs
    {
#if raw
        var run = fetched;
#else
        var run = packed(array(
#unroll i 8
            fetched[$r * 8 + $i],
#end
        ));
#end
        if (depth_left < TILE_DEPTH) {
#if alongDepth
            run = before(run, place.y + $r * 8u, depth_left);
#else
            run = select(vec4(0u), run, place.x < depth_left);
#end
        }
        tiles[start + place.x * $side_PITCH + place.y / 8u + $r] = run;
    }
#end
}

fn $side_fragment(start: u32, line: u32, k: u32) -> $fragment {
#if alongDepth
    return subgroupMatrixLoad<$fragment, $order>(&tiles, start + line * $side_PITCH + k / 8u, $side_PITCH);
#else
    return subgroupMatrixLoad<$fragment, $order>(&tiles, start + k * $side_PITCH + line / 8u, $side_PITCH);
#end
}
