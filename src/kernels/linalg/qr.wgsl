// QR, or the reflection of a single column, on kernels/linalg/reflect.wgsl.

fn factorise() {
#if ONE_COLUMN
    let first = parameters.skipped;
    if first >= parameters.rows { return; }
    make_reflection(0u, first);
    for (var row = first + lane; row < parameters.rows; row += TEAM) {
        put(parameters.rows + 1u + row, 0u, where_$T(row == first, whole(1.0), at(row, 0u)));
    }
    meet();
#else
    triangulate();
    if parameters.width > parameters.columns { clear_triangle(false); }
#end
}
