// QR, or the reflection of a single column, on matrix_reflect.wgsl.

fn factorise() {
#if ONE_COLUMN
    if parameters.skipped < parameters.rows { make_reflection(0u, parameters.skipped); }
#else
    triangulate();
    if parameters.width > parameters.columns { clear_triangle(false); }
#end
}
