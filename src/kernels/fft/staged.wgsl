// The stages of kernels/fft/mixed.wgsl written out for one length of very small factors, for jobs large enough to be
// worth a kernel of their own. The first stage reads the signal, the last writes the spectrum, and those between
// go back and forth in workgroup memory. A workgroup does TOGETHER transforms.

var<workgroup> buffers: array<Value_$T, 2u * TOGETHER * LENGTH>;

// z times a root from the table. `multiple` is a constant, and 0 where that root is 1.
fn turned(z: Value_$T, multiple: u32, root: u32) -> Value_$T {
    if multiple == 0u { return z; }
    let w = load_root(root);
    return Value_$T(z.x * w.x - z.y * w.y, z.x * w.y + z.y * w.x);
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let number = workgroup_number(workgroup_id);
    if number >= parameters.workgroups { return; }
    let first = number * TOGETHER;
#unroll s STAGES
    if $s > 0 { workgroupBarrier(); }
    stage_$s(first, min(TOGETHER, parameters.count - first), lane);
#end
}
