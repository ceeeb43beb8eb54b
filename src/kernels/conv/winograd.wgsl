// The three transforms of Winograd's F(4x4, 3x3). A tile of 4 x 4 results needs 36 products for each pair of
// channels, not 144, and those of all tiles and channels are 36 matmuls. An invocation transforms one tile or
// filter, first along its rows and then along its columns.
//
// The points are 0, ±NEAR, ±FAR and infinity, which lose less to rounding than the usual ±1 and ±2.
const NEAR = 0.625;
const FAR = 1.5;
const NEAR2 = NEAR * NEAR;
const FAR2 = FAR * FAR;
alias Six = array<f32, 6>;

#if FILTERS
fn transform(g0: f32, g1: f32, g2: f32) -> Six {
    let near = g0 + NEAR2 * g2;
    let far = g0 + FAR2 * g2;
    const NEAR_SCALE = 1.0 / (2.0 * NEAR2 * (NEAR2 - FAR2));
    const FAR_SCALE = 1.0 / (2.0 * FAR2 * (FAR2 - NEAR2));
    return Six(g0 * (1.0 / (NEAR2 * FAR2)), (near + NEAR * g1) * NEAR_SCALE, (near - NEAR * g1) * NEAR_SCALE,
               (far + FAR * g1) * FAR_SCALE, (far - FAR * g1) * FAR_SCALE, g2);
}

fn run(output: u32, channel: u32) {
#unroll y 3
    let row_$y = transform(load_weights(output, channel, $y, 0), load_weights(output, channel, $y, 1),
                           load_weights(output, channel, $y, 2));
#end
#unroll x 6
    let column_$x = transform(row_0[$x], row_1[$x], row_2[$x]);
#unroll y 6
    store_transformed($y * 6 + $x, output, channel, column_$x[$y]);
#end
#end
}
#else
// A tile's image, and the row and column of its first result.
fn tile_place(tile: u32) -> vec3<u32> {
    let strip = tile / parameters.tiles_across;
    let image = strip / parameters.tiles_down;
    return vec3(image, 4u * (strip - image * parameters.tiles_down), 4u * (tile - strip * parameters.tiles_across));
}
#end

#if INPUTS
fn transform(d: Six) -> Six {
    let near = vec2(d[4] - FAR2 * d[2], NEAR * (d[3] - FAR2 * d[1]));
    let far = vec2(d[4] - NEAR2 * d[2], FAR * (d[3] - NEAR2 * d[1]));
    return Six(NEAR2 * FAR2 * d[0] - (NEAR2 + FAR2) * d[2] + d[4], near.x + near.y, near.x - near.y,
               far.x + far.y, far.x - far.y, NEAR2 * FAR2 * d[1] - (NEAR2 + FAR2) * d[3] + d[5]);
}

// The tiles that only round their count up repeat the last one.
fn run(channel: u32, tile: u32) {
    let place = tile_place(min(tile, parameters.tiles - 1u));
#unroll y 6
    let row_$y = transform(Six(
#unroll x 6
        padded(place.x, channel, place.y + $y - parameters.padding_y, place.z + $x - parameters.padding_x),
#end
    ));
#end
#unroll x 6
    let column_$x = transform(Six(row_0[$x], row_1[$x], row_2[$x], row_3[$x], row_4[$x], row_5[$x]));
#unroll y 6
    store_transformed($y * 6 + $x, channel, tile, column_$x[$y]);
#end
#end
}
#end

#if OUTPUTS
fn transform(m: Six) -> vec4<f32> {
    let even = vec2(m[1] + m[2], m[3] + m[4]);
    let odd = vec2(m[1] - m[2], m[3] - m[4]);
    return vec4(m[0] + even.x + even.y, NEAR * odd.x + FAR * odd.y, NEAR2 * even.x + FAR2 * even.y,
                NEAR2 * NEAR * odd.x + FAR2 * FAR * odd.y + m[5]);
}

// Four results side by side, by their definition.
fn direct(image: u32, output: u32, y: u32, x: u32) -> vec4<f32> {
    var sums = vec4<f32>();
    for (var k = 0u; k < 9u * parameters.channels; k++) {
        let tap = vec2(k % 3u, k / 3u % 3u);
        sums += load_weights(output, k / 9u, tap.y, tap.x) * vec4(
#unroll i 4
            padded(image, k / 9u, y + tap.y - parameters.padding_y, x + $i + tap.x - parameters.padding_x),
#end
        );
    }
    return sums;
}

fn run(output: u32, tile: u32) {
    if (tile >= parameters.tiles) { return; }
    let place = tile_place(tile);
#unroll x 6
    let column_$x = transform(Six(
#unroll y 6
        load_products($y * 6 + $x, output, tile),
#end
    ));
#end
#unroll y 4
    var row_$y = transform(Six(column_0[$y], column_1[$y], column_2[$y], column_3[$y], column_4[$y], column_5[$y]));
#end
    // The rows move up at each iteration, so that the ops fused into the store are spelled once.
    for (var y = place.y; y < min(place.y + 4u, parameters.output_height); y++) {
        // The transforms spread an infinity or a NaN over the tile, past the windows that hold it.
        if (!isfinite_f32(row_0.x + row_0.y + row_0.z + row_0.w)) { row_0 = direct(place.x, output, y, place.z); }
        store4_sums(place.x, output, y, place.z, array<Value_f32, 4>(row_0.x, row_0.y, row_0.z, row_0.w));
        row_0 = row_1;
        row_1 = row_2;
        row_2 = row_3;
    }
}
#end

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id) * INVOCATIONS + local;
    if (number < parameters.invocations) { run(number / parameters.inner, number % parameters.inner); }
}
