// Convolution as a matrix product whose right operand is never stored: rows are output channels, columns are
// the pixels of all images, and the depth counts quads, each four input channels at one tap. So one test
// against the borders serves four loads, and no padded copy is needed.
//
// A workgroup makes TILE_ROWS x INVOCATIONS outputs, and an invocation ROWS x 8, its columns spread so that
// neighbours read and write neighbouring memory. Each step stages QUADS quads in workgroup memory while the
// next are fetched into registers. A job with too few tiles is split along the depth, and summed afterwards.

const QUADS = 4u;
const ROW_LANES = 8u;
const COLUMN_LANES = INVOCATIONS / 8u;
const TILE_ROWS = ROW_LANES * ROWS;

var<workgroup> staged_weights: array<vec4<f32>, TILE_ROWS * QUADS>;
var<workgroup> staged_pixels: array<vec4<f32>, QUADS * INVOCATIONS>;

// The rows of neighbouring lanes are staged side by side, so that they lie in different banks.
fn staged_row(slot: u32) -> u32 { return slot / QUADS % ROW_LANES * ROWS + slot / QUADS / ROW_LANES; }

// Channel `lane` of the quad that starts at `channel`, or the last one if there is no such channel.
fn quad_channel(channel: u32, lane: u32) -> u32 {
    return select(channel + lane, min(channel + lane, parameters.channels - 1u), RAGGED != 0u);
}

fn without_missing(channel: u32, values: vec4<f32>) -> vec4<f32> {
#if RAGGED
    return select(vec4<f32>(), values, channel + vec4(0u, 1u, 2u, 3u) < vec4(parameters.channels));
#else
    return values;
#end
}

fn fetch_weights(output: u32, quad: u32) -> vec4<f32> {
    let channel = quad / TAPS * 4u;
    if (channel >= parameters.channels) { return vec4<f32>(); }
    return without_missing(channel, vec4(
#unroll i 4
        load_weights(output, quad_channel(channel, $i), quad % TAPS),
#end
    ));
}

// `corner` is the window's (x, y); in the padding before the image it has wrapped round.
fn fetch_pixels(image: u32, first_channel: u32, corner: vec2<u32>, quad: u32) -> vec4<f32> {
    let channel = quad / TAPS * 4u;
    let x = corner.x + quad % TAPS % TAP_COLUMNS * parameters.dilation_x;
    let y = corner.y + quad % TAPS / TAP_COLUMNS * parameters.dilation_y;
    if ((channel >= parameters.channels) | (x >= parameters.width) | (y >= parameters.height)) {
        return vec4<f32>();
    }
    return without_missing(channel, vec4(
#unroll i 4
        load_images(image, first_channel + quad_channel(channel, $i), y, x),
#end
    ));
}

fn add_products(sum: f32, a: vec4<f32>, b: vec4<f32>) -> f32 {
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id);
    if (number >= parameters.workgroups) { return; }
    let first_row = number % parameters.row_tiles * TILE_ROWS;
    let first_column = number / parameters.row_tiles % parameters.column_tiles * INVOCATIONS;
    let layer = number / parameters.row_tiles / parameters.column_tiles;
    let part = layer % parameters.parts;
    let first_channel = layer / parameters.parts * parameters.channels;
    let first_output = layer / parameters.parts * parameters.rows;
    let row_lane = local / COLUMN_LANES;
    let column_lane = local % COLUMN_LANES;

    let fetched_column = min(first_column + local, parameters.columns - 1u);
    let image = fetched_column / parameters.pixels;
    let pixel = fetched_column % parameters.pixels;
    let corner = vec2(pixel % parameters.output_width * parameters.stride_x - parameters.padding_x,
                      pixel / parameters.output_width * parameters.stride_y - parameters.padding_y);
    var quad = part * parameters.steps * QUADS;
#unroll i WEIGHT_FETCHES
    let output_$i = first_output + min(first_row + staged_row($i * INVOCATIONS + local), parameters.rows - 1u);
    var next_weights_$i = fetch_weights(output_$i, quad + local % QUADS);
#end
#unroll i 4
    var next_pixels_$i = fetch_pixels(image, first_channel, corner, quad + $i);
#end
#unroll row ROWS
#unroll column 8
    var sum_$row_$column = 0.0;
#end
#end

    for (var remaining = parameters.steps; remaining > 0u; remaining--) {
        workgroupBarrier();
#unroll i WEIGHT_FETCHES
        staged_weights[$i * INVOCATIONS + local] = next_weights_$i;
#end
#unroll i 4
        staged_pixels[$i * INVOCATIONS + local] = next_pixels_$i;
#end
        workgroupBarrier();
        quad += QUADS;
        if (remaining > 1u) {
#unroll i WEIGHT_FETCHES
            next_weights_$i = fetch_weights(output_$i, quad + local % QUADS);
#end
#unroll i 4
            next_pixels_$i = fetch_pixels(image, first_channel, corner, quad + $i);
#end
        }
#if ROLLED
        for (var staged = 0u; staged < QUADS; staged++)
#end
#unroll copy COPIES
        {
#if !ROLLED
            const staged = u32($copy);
#end
#unroll column 8
            let pixels_$column = staged_pixels[staged * INVOCATIONS + $column * COLUMN_LANES + column_lane];
#end
#unroll row ROWS
            let weights_$row = staged_weights[($row * ROW_LANES + row_lane) * QUADS + staged];
#unroll column 8
            sum_$row_$column = add_products(sum_$row_$column, weights_$row, pixels_$column);
#end
#end
        }
#end
    }

    // The sums move down a column each turn, so that the ops fused into the store are spelled once.
    let row = first_row + row_lane * ROWS;
    if (row >= parameters.rows) { return; }
    let end = min(first_column + INVOCATIONS, parameters.columns);
    for (var column = first_column + column_lane; column < end; column += COLUMN_LANES) {
        let sums = array<Value_f32, ROWS>(
#unroll row ROWS
            sum_$row_0,
#end
        );
        store$ROWS_sums(part, column / parameters.pixels, first_output + row, column % parameters.pixels, sums);
#unroll row ROWS
        sum_$row_0 = sum_$row_1; sum_$row_1 = sum_$row_2; sum_$row_2 = sum_$row_3; sum_$row_3 = sum_$row_4;
        sum_$row_4 = sum_$row_5; sum_$row_5 = sum_$row_6; sum_$row_6 = sum_$row_7;
#end
    }
}
