// Convolution with few outputs a group, as in a blur or a depthwise layer, where a GEMM's tile would be mostly empty.
//
// An invocation sums ROWS pixels below one another, in each of OUTPUTS channels. It loads a column of SPAN inputs
// into registers once, and TAP_ROWS taps slide down it. Neighbouring invocations take neighbouring columns, so each
// load is coalesced and the cache serves the taps of a row.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id) * INVOCATIONS + local;
    if (number >= parameters.invocations) { return; }
    let strip = number / parameters.output_width;
    let column = number - strip * parameters.output_width;
    let plane = strip / parameters.strips;
    let first_row = (strip - plane * parameters.strips) * ROWS;
    let image = plane / parameters.planes;
    let first_output = (plane - image * parameters.planes) * OUTPUTS;
    let first_channel = first_output / parameters.group_outputs * parameters.channels;
    let top = first_row * parameters.stride_y - parameters.padding_y;
    let left = column * parameters.stride_x - parameters.padding_x;

#unroll o OUTPUTS
    var sums_$o = array<Value_$T, ROWS>();
#end
    var channel = 0u;
    var tap_row = 0u;
    var tap_column = 0u;
    while (channel < parameters.channels) {
        let y = top + tap_row * parameters.dilation_y;
#unroll c TAP_COLUMNS
#if RAGGED
        if (tap_column + $c < parameters.tap_columns)
#end
        {
            let x = left + (tap_column + $c) * parameters.dilation_x;
            let inputs = array<Value_$T, SPAN>(
#unroll i SPAN
                padded(image, first_channel + channel, y + $i * parameters.spacing, x),
#end
            );
#unroll o OUTPUTS
#unroll t TAP_ROWS
            let weight_$o_$t = load_weights(first_output + $o, channel, tap_row + $t, tap_column + $c);
#unroll r ROWS
            sums_$o[$r] = multiply_add_$T(weight_$o_$t, inputs[$r * ROW_STEP + $t], sums_$o[$r]);
#end
#end
#end
        }
#end
        tap_column += TAP_COLUMNS;
        if (tap_column >= parameters.tap_columns) {
            tap_column = 0u;
            tap_row += TAP_ROWS;
        }
        if (tap_row >= parameters.tap_rows) {
            tap_row = 0u;
            channel += 1u;
        }
    }
#unroll o OUTPUTS
    store$ROWS_sums(image, first_output + $o, first_row, column, sums_$o);
#end
}
