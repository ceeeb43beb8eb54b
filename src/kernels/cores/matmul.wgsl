// Matmul on subgroup matrices. A workgroup computes TILE_ROWS by TILE_COLUMNS results, TILE_DEPTH products at a
// time; each of its DOWN by ACROSS subgroups holds ROW_FRAGMENTS by COLUMN_FRAGMENTS fragments of them. The next
// tiles are fetched into registers before the present ones are multiplied, and with two BUFFERS stashed beside
// them, which saves a barrier. The sums leave through the same workgroup memory, a row of fragments at a time,
// since only there can an invocation see them.
const SUMS_PITCH = TILE_COLUMNS / 4u + 1u;
const BAND_ROWS = DOWN * FRAGMENT_ROWS;

var<workgroup> tiles: array<vec4<u32>, max(BUFFERS * (a_SIZE + b_SIZE), BAND_ROWS * SUMS_PITCH)>;

fn put_band(slice: Slice, first_row: u32, tile_column: u32, local: u32) {
    workgroupBarrier();
    for (var quad = local; quad < BAND_ROWS * TILE_COLUMNS / 4u; quad += INVOCATIONS) {
        let place = vec2(quad / (TILE_COLUMNS / 4u), quad % (TILE_COLUMNS / 4u));
        let sums = bitcast<vec4<f32>>(tiles[place.x * SUMS_PITCH + place.y]);
        let row = first_row + place.x;
        let column = tile_column + place.y * 4u;
        if (row < parameters.rows && column < parameters.columns) {
            store4_product($slice, row, column, array(sums.x, sums.y, sums.z, sums.w));
        }
    }
    workgroupBarrier();
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32,
        @builtin(subgroup_id) subgroup: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    // Tiles go down a column first: weights, which are the larger operand, are then read from memory once.
    let tile_row = number % parameters.row_tiles * TILE_ROWS;
    let tile_column = number / parameters.row_tiles % parameters.column_tiles * TILE_COLUMNS;
    let slice = slice_at(number / parameters.row_tiles / parameters.column_tiles);
    // If the driver chooses smaller subgroups, the extra ones repeat the others' work.
    let own_row = subgroup / ACROSS % DOWN * FRAGMENT_ROWS;
    let own_column = subgroup % ACROSS * COLUMN_FRAGMENTS * FRAGMENT_COLUMNS;

#unroll f A_FETCHES
    let a_fetch_$f = (local + $f * INVOCATIONS) % a_ALL_FETCHES;
    var a_next_$f = a_fetch(slice, tile_row, slice.depth_start, a_fetch_$f);
#end
#unroll f B_FETCHES
    let b_fetch_$f = (local + $f * INVOCATIONS) % b_ALL_FETCHES;
    var b_next_$f = b_fetch(slice, tile_column, slice.depth_start, b_fetch_$f);
#end
#unroll r ROW_FRAGMENTS
#unroll c COLUMN_FRAGMENTS
    var sums_$r_$c = Sums();
#end
#end

    for (var tile_k = slice.depth_start; tile_k < slice.depth_end; tile_k += TILE_DEPTH) {
        let a_start = tile_k / TILE_DEPTH % BUFFERS * (a_SIZE + b_SIZE);
        let b_start = a_start + a_SIZE;
        let depth_left = slice.depth_end - tile_k;
#unroll f A_FETCHES
        a_stash(a_start, depth_left, a_fetch_$f, a_next_$f);
#end
#unroll f B_FETCHES
        b_stash(b_start, depth_left, b_fetch_$f, b_next_$f);
#end
        workgroupBarrier();
        if (depth_left > TILE_DEPTH) {
#unroll f A_FETCHES
            a_next_$f = a_fetch(slice, tile_row, tile_k + TILE_DEPTH, a_fetch_$f);
#end
#unroll f B_FETCHES
            b_next_$f = b_fetch(slice, tile_column, tile_k + TILE_DEPTH, b_fetch_$f);
#end
        }
#unroll k DEPTH_FRAGMENTS
        {
#unroll c COLUMN_FRAGMENTS
            let right_$c = b_fragment(b_start, own_column + $c * FRAGMENT_COLUMNS, $k * FRAGMENT_DEPTH);
#end
#unroll r ROW_FRAGMENTS
            let left_$r = a_fragment(a_start, own_row + $r * BAND_ROWS, $k * FRAGMENT_DEPTH);
#unroll c COLUMN_FRAGMENTS
            sums_$r_$c = subgroupMatrixMultiplyAccumulate(left_$r, right_$c, sums_$r_$c);
#end
#end
        }
#end
        if (BUFFERS == 1u) { workgroupBarrier(); }
    }
    if (BUFFERS != 1u) { workgroupBarrier(); }

#unroll r ROW_FRAGMENTS
#unroll c COLUMN_FRAGMENTS
    subgroupMatrixStore<row_major>(&tiles, own_row * SUMS_PITCH + (own_column + $c * FRAGMENT_COLUMNS) / 4u, sums_$r_$c, SUMS_PITCH);
#end
    put_band(slice, tile_row + $r * BAND_ROWS, tile_column, local);
#end
}
