// A finite impulse response filter. A workgroup computes a tile of one row, and takes the weights CHUNK at a
// time, with the samples that they meet, through workgroup memory. An invocation owns RUN neighbouring results
// and slides a window of samples through its registers, so one sample and one weight feed RUN products. RUN is
// odd, which spreads the invocations over the banks.

const TILE = INVOCATIONS * RUN;

var<workgroup> samples: array<Value_$T, TILE + CHUNK>;
var<workgroup> weights: array<Value_$T, CHUNK>;

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) workgroup_id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(workgroup_id);
    if (number >= parameters.workgroups) { return; }
    let row = number / parameters.tiles;
    let start = (number - row * parameters.tiles) * TILE;
    let own = local * RUN;
    var sums: array<Value_$T, RUN>;
    var window: array<Value_$T, RUN>;
    for (var first = 0u; first < parameters.width; first += CHUNK) {
        // What is loaded past the row's end reaches only results past the end.
        for (var i = local; i < TILE + CHUNK; i += INVOCATIONS) {
            samples[i] = load_signal(row, min(start + first + i, parameters.length - 1u));
        }
        if (local < CHUNK) { weights[local] = load_taps(min(first + local, parameters.width - 1u)); }
        workgroupBarrier();
#unroll i SLIDING
        window[$i + 1] = samples[own + $i];
#end
        let count = min(CHUNK, parameters.width - first);
        for (var tap = 0u; tap < count; tap++) {
#unroll i SLIDING
            window[$i] = window[$i + 1];
#end
            window[SLIDING] = samples[own + SLIDING + tap];
            let weight = weights[tap];
#unroll i RUN
            sums[$i] = multiply_add_$T(window[$i], weight, sums[$i]);
#end
        }
        workgroupBarrier();
    }

    // Through workgroup memory again, so that neighbouring invocations store neighbouring results.
#unroll i RUN
    samples[own + $i] = sums[$i];
#end
    workgroupBarrier();
    for (var i = local; i < TILE; i += INVOCATIONS) {
        if (start + i < parameters.results) { store_sums(row, start + i, samples[i]); }
    }
}
