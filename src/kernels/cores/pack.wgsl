// Copies (outer, y, x, element) with zeros around it, so that each run of eight elements is one aligned vector.
// Neighbouring invocations take `adjacent` runs of a pixel, and then the next pixel's.
@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let index = workgroup_number(id) * INVOCATIONS + local;
    if (index >= parameters.runs) { return; }
    let runs_in_image = parameters.pixels * parameters.runs_in_pixel;
    let outer = index / runs_in_image;
    let bundle = index % runs_in_image / parameters.adjacent;
    let element = (bundle / parameters.pixels * parameters.adjacent + index % parameters.adjacent) * 8u;
    let pixel = bundle % parameters.pixels;
    let place = vec2(pixel / parameters.packed_width, pixel % parameters.packed_width);
    let source = place - vec2(parameters.top, parameters.left);
    var run = array<Value_$T, 8>();
    if (all(source < vec2(parameters.height, parameters.width))) {
        run = load8_source(outer, source.x, source.y, element);
#unroll i 8
        run[$i] = select(0.0, run[$i], element + $i < parameters.elements);
#end
    }
    store8_packed(outer, place.x, place.y, element, run);
}
