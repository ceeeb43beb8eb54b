
// What a custom kernel sees of one tensor. Indices come from the caller's code, so each is checked.
const RANK_$name = u32($rank);
fn size_$name() -> u32 { return parameters.size$port; }
fn offset_$name() -> i32 { return bitcast<i32>(parameters.origin$port); }
#if hasShape
fn shape_$name(axis: u32) -> u32 { return array($shape 1u)[min(axis, RANK_$name)]; }
#end
#if hasStrides
fn stride_$name(axis: u32) -> i32 { return bitcast<i32>(array($strides 0u)[min(axis, RANK_$name)]); }
#end
#if byAxes
fn index_of_$port($declared) -> u32 {
    var index = 0u;
#unroll axis rank
    if (i$axis >= parameters.shape$port_$axis) { return 0xffffffffu; }
    index = index * parameters.shape$port_$axis + i$axis;
#end
    return index;
}
#end
#if loads
fn load_$name(index: u32) -> Value_$T {
    if (index >= size_$name()) { return Value_$T(); }
    return load_$port(index);
}
#if byAxes
fn load_$name_at($declared) -> Value_$T { return load_$name(index_of_$port($indices)); }
#end
#if !rank
fn scalar_$name() -> Value_$T { return load_$port(0u); }
#end
#end
#if stores
fn store_$name(index: u32, value: Value_$T) {
    if (index >= size_$name()) { return; }
#if narrows
    store_$port(index, narrow_$T(value));
#else
    store_$port(index, value);
#end
}
#if byAxes
fn store_$name_at($declared value: Value_$T) { store_$name(index_of_$port($indices), value); }
#end
#end
