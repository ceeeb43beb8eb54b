// Matmul on subgroup matrices. A workgroup computes TILE_ROWS by TILE_COLUMNS results, TILE_DEPTH products at a
// time; each of its DOWN by ACROSS subgroups holds ROW_FRAGMENTS by COLUMN_FRAGMENTS fragments of them. The next
// tiles are fetched into registers before the present ones are multiplied, and with two BUFFERS stashed beside
// them, which saves a barrier. The sums leave in bands of one fragment's height for each subgroup.
const SUMS_PITCH = TILE_COLUMNS / 4u + 1u;
const BAND_ROWS = DOWN * FRAGMENT_ROWS;
const BAND_STORES = BAND_ROWS * TILE_COLUMNS / STORE_WIDTH;
const RUNS = BUFFERS * (a_SIZE + b_SIZE);
const QUADS = BAND_ROWS * SUMS_PITCH;
const FIRST_QUAD = 0u;

// Tiles go down a column of this many first, so that those in flight share both operands in the cache.
const STRIP_TILES = 16u;

struct Tiles {
    a: array<a_Fetched, A_FETCHES>,
    b: array<b_Fetched, B_FETCHES>,
}

// The remainders tell the compiler that an invocation's fetches lie a fixed distance apart.
fn fetch_number(local: u32, index: u32, count: u32) -> u32 { return (local % INVOCATIONS + index * INVOCATIONS) % count; }

fn fetch_tiles(slice: Slice, origin: vec2<u32>, tile_k: u32, local: u32) -> Tiles {
    var tiles: Tiles;
#unroll f A_FETCHES
    tiles.a[$f] = a_fetch(slice, origin.x, tile_k, fetch_number(local, $f, a_ALL_FETCHES));
#end
#unroll f B_FETCHES
    tiles.b[$f] = b_fetch(slice, origin.y, tile_k, fetch_number(local, $f, b_ALL_FETCHES));
#end
    return tiles;
}

fn stash_tiles(start: u32, depth_left: u32, local: u32, fetched: Tiles) {
    var tiles = fetched;
#if RAGGED_DEPTH
    if (depth_left < TILE_DEPTH) {
#unroll f A_FETCHES
        tiles.a[$f] = a_cleared(depth_left, fetch_number(local, $f, a_ALL_FETCHES), tiles.a[$f]);
#end
#unroll f B_FETCHES
        tiles.b[$f] = b_cleared(depth_left, fetch_number(local, $f, b_ALL_FETCHES), tiles.b[$f]);
#end
    }
#end
#unroll f A_FETCHES
    a_stash(start, fetch_number(local, $f, a_ALL_FETCHES), tiles.a[$f]);
#end
#unroll f B_FETCHES
    b_stash(start + a_SIZE, fetch_number(local, $f, b_ALL_FETCHES), tiles.b[$f]);
#end
}

fn put_band(slice: Slice, first_row: u32, tile_column: u32, local: u32) {
    for (var store = local; store < BAND_STORES; store += INVOCATIONS) {
        let place = vec2(store / (TILE_COLUMNS / STORE_WIDTH), store % (TILE_COLUMNS / STORE_WIDTH) * STORE_WIDTH);
        let row = first_row + place.x;
        let column = tile_column + place.y;
        if (row < parameters.rows && column < parameters.columns) {
            let at = place.x * SUMS_PITCH + place.y / 4u;
            store$storeWidth_product($slice, row, column, array<Value_f32, STORE_WIDTH>(
#unroll i STORE_WIDTH
                quad_at(at + $i / 4u)[(place.y + $i) % 4u],
#end
            ));
        }
    }
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32,
        @builtin(subgroup_id) subgroup: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let slice = slice_at(number / (parameters.row_tiles * parameters.column_tiles));
    let tile = number % (parameters.row_tiles * parameters.column_tiles);
    let strip_start = tile / (STRIP_TILES * parameters.column_tiles) * STRIP_TILES;
    let strip_tiles = min(STRIP_TILES, parameters.row_tiles - strip_start);
    let in_strip = tile - strip_start * parameters.column_tiles;
    let tile_row = (strip_start + in_strip % strip_tiles) * TILE_ROWS;
    let tile_column = in_strip / strip_tiles * TILE_COLUMNS;
    // If the driver chooses smaller subgroups, the extra ones repeat the others' work.
    let own_row = subgroup / ACROSS % DOWN * FRAGMENT_ROWS;
    let own_column = subgroup % ACROSS * COLUMN_FRAGMENTS * FRAGMENT_COLUMNS;

    let origin = vec2(tile_row, tile_column);
    var next = fetch_tiles(slice, origin, slice.depth_start, local);
#unroll r ROW_FRAGMENTS
#unroll c COLUMN_FRAGMENTS
    var sums_$r_$c = Sums();
#end
#end

    for (var tile_k = slice.depth_start; tile_k < slice.depth_end; tile_k += TILE_DEPTH) {
        let start = tile_k / TILE_DEPTH % BUFFERS * (a_SIZE + b_SIZE);
        stash_tiles(start, slice.depth_end - tile_k, local, next);
        workgroupBarrier();
        // The last fetch is wasted, but without a branch the compiler can unpack while the fragments multiply.
        next = fetch_tiles(slice, origin, tile_k + TILE_DEPTH, local);
#unroll k DEPTH_FRAGMENTS
        {
#unroll c COLUMN_FRAGMENTS
            let right_$c = b_fragment(start + a_SIZE, own_column + $c * FRAGMENT_COLUMNS, $k * FRAGMENT_DEPTH);
#end
#unroll r ROW_FRAGMENTS
            let left_$r = a_fragment(start, own_row + $r * BAND_ROWS, $k * FRAGMENT_DEPTH);
#end
#unroll r ROW_FRAGMENTS
#unroll c COLUMN_FRAGMENTS
            sums_$r_$c = multiply_add(left_$r, right_$c, sums_$r_$c);
#end
#end
        }
#end
        if (BUFFERS == 1u) { workgroupBarrier(); }
    }

    // A loop, so that the fused work after the product is compiled once.
    for (var band = 0u; band < ROW_FRAGMENTS; band++) {
        workgroupBarrier();
#unroll r ROW_FRAGMENTS
        if (band == $r) {
#unroll c COLUMN_FRAGMENTS
            put_sums(own_row * SUMS_PITCH + (own_column + $c * FRAGMENT_COLUMNS) / 4u, SUMS_PITCH, sums_$r_$c);
#end
        }
#end
        workgroupBarrier();
        put_band(slice, tile_row + band * BAND_ROWS, tile_column, local);
    }
}
