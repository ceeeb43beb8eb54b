// The keys or the values of kernels/cores/attention.wgsl: a tile of KEYS rows, of $sideRuns runs each.
const $side_PITCH = $sideRuns + 1u;

// A fetch's key within the tile, and its run.
fn $side_place(fetch: u32) -> vec2<u32> {
    let within = fetch % (KEYS * $sideRuns);
    return vec2(within / $sideRuns, within % $sideRuns);
}

// Past an edge it repeats what lies inside.
fn $side_fetch(batch: u32, first_key: u32, limit: u32, first_element: u32, fetch: u32) -> vec4<u32> {
    let place = $side_place(fetch);
    let key = min(first_key + place.x, max(limit, 1u) - 1u);
    let element = min(first_element + place.y * 8u, ($elements - 1u) / 8u * 8u);
#if raw
    return bits8_$side(batch, key, element);
#else
    return packed(load8_$side(batch, key, element));
#end
}
