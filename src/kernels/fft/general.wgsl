// Stockham's FFT for any length of small factors, in workgroup memory, which holds as many transforms as fit.
//
// Before a stage, each run of `span` elements is a finished transform of that length. The stage joins `radix`
// of them, which lie size / radix apart, into one. Each output is a plain sum of `radix` terms: more work than
// butterflies are, but one kernel serves every length, and it has a single product, which keeps emulated f64
// quick to compile.

var<workgroup> buffers: array<Value_$T, 2u * CAPACITY>;

// The kernel only transforms forwards: an inverse is the conjugate of the transform of the conjugate.
fn mirrored(z: Value_$T) -> Value_$T { return Value_$T(z.x, negate_if_$R(parameters.inverse != 0u, z.y)); }

fn next_radix(rest: u32) -> u32 {
    var radix = 2u;
    while rest % radix != 0u { radix++; }
    return select(radix, 4u, rest % 4u == 0u);
}

// (transform, element) of an item, so that neighbouring lanes reach neighbours in memory.
fn place_of(item: u32, transforms: u32) -> vec2u {
    if parameters.inner > 1u { return vec2(item % transforms, item / transforms); }
    return vec2(item / parameters.size, item % parameters.size);
}

fn stage_output(start: u32, at: u32, span: u32, radix: u32) -> Value_$T {
    let apart = parameters.size / radix;
    let step = at % (span * radix) * (apart / span);
    let first = start + at / (span * radix) * span + at % span;
    var sum = buffers[first];
    var root = 0u;
    for (var term = 1u; term < radix; term++) {
        root += step;
        root -= select(0u, parameters.size, root >= parameters.size);
        sum = multiply_add_$T(buffers[first + term * apart], load_root(root), sum);
    }
    return sum;
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let number = workgroup_number(workgroup_id);
    if number >= parameters.workgroups { return; }
    let size = parameters.size;
    let first = number * (CAPACITY / size);
    let transforms = min(CAPACITY / size, parameters.count - first);
    let items = transforms * size;

    for (var item = lane; item < items; item += LANES) {
        let place = place_of(item, transforms);
        let own = first + place.x;
        buffers[place.x * size + place.y] =
            mirrored(load_signal(own / parameters.inner, place.y, own % parameters.inner));
    }
    workgroupBarrier();

    var current = 0u;
    for (var span = 1u; span < size;) {
        let radix = next_radix(size / span);
        for (var item = lane; item < items; item += LANES) {
            let at = item % size;
            buffers[CAPACITY - current + item] = stage_output(current + item - at, at, span, radix);
        }
        workgroupBarrier();
        current = CAPACITY - current;
        span *= radix;
    }

    for (var item = lane; item < items; item += LANES) {
        let place = place_of(item, transforms);
        let own = first + place.x;
        let term = mirrored(buffers[current + place.x * size + place.y]);
        store_spectrum(own / parameters.inner, place.y, own % parameters.inner, term);
    }
}
