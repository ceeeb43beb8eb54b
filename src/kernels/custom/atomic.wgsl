// One atomic operation on an output of a custom kernel.
fn $verb$name(index: u32, value: Value_$T) -> Value_$T {
    if (index >= size_$name()) { return 0; }
    return Value_$T(atomic$operation_$port(index, u32(value)));
}
