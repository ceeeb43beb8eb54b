// Stores the sums of one row in a quad of the tile's columns.
fn put(slice: Slice, row: u32, tile_column: u32, quad: u32, sums: Quad) {
    let column = tile_column + 4u * quad;
    if (row < parameters.rows && column < parameters.columns) {
        store4_product($slice, row, column, array<Value_$T, 4>(sums[0], sums[1], sums[2], sums[3]));
    }
}
