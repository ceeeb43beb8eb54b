// One operand of kernels/cores/matmul.wgsl. Its tile lies in workgroup memory as it does in the tensor, along the
// depth or across it, since a fragment can be loaded either way. A spare run in each row moves the next to other
// banks. A line is a row of the left operand, or a column of the right one.
#if alongDepth
const $side_PITCH = TILE_DEPTH / 8u + 1u;
const $side_SIZE = $lines * $side_PITCH;
#else
const $side_PITCH = $lines / 8u + 1u;
const $side_SIZE = TILE_DEPTH * $side_PITCH;
#end
const $side_FETCHES_IN_ROW = ($side_PITCH - 1u) * 8u / $width;
const $side_ALL_FETCHES = $lines * TILE_DEPTH / $width;

alias $side_Fetched = array<vec4<u32>, $runs>;

// A fetch's row of the tile, and its first element in that row.
fn $side_place(fetch: u32) -> vec2<u32> {
    var row = fetch / $side_FETCHES_IN_ROW;
    // Eight invocations store at a time. If they cover two rows, those four apart lie in different banks.
    if ($side_PITCH == 5u && $width == 8) { row = (row & ~7u) | ((row & 1u) << 2u) | ((row >> 1u) & 3u); }
    return vec2(row, fetch % $side_FETCHES_IN_ROW * $width);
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
    return $side_Fetched(bits8_$side(slice.batch, $coordinates));
#else
    let values = load$width_$side(slice.batch, $coordinates);
    return $side_Fetched(
#unroll r runs
        vec4(
#unroll i 4
            pair(values[$r * 8 + $i * 2], values[$r * 8 + $i * 2 + 1]),
#end
        ),
#end
    );
#end
}

fn $side_cleared(depth_left: u32, fetch: u32, fetched: $side_Fetched) -> $side_Fetched {
    let place = $side_place(fetch);
    return $side_Fetched(
#unroll r runs
#if alongDepth
        before(fetched[$r], place.y + $r * 8u, depth_left),
#else
        select(vec4(0u), fetched[$r], place.x < depth_left),
#end
#end
    );
}

fn $side_stash(start: u32, fetch: u32, fetched: $side_Fetched) {
    let place = $side_place(fetch);
#unroll r runs
    put_run(start + place.x * $side_PITCH + place.y / 8u + $r, fetched[$r]);
#end
}

fn $side_fragment(start: u32, line: u32, k: u32) -> $fragment {
#if alongDepth
    return $load(start + line * $side_PITCH + k / 8u, $side_PITCH);
#else
    return $load(start + k * $side_PITCH + line / 8u, $side_PITCH);
#end
}
