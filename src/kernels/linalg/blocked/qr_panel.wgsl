// Householder's QR of a panel of BLOCK columns. An invocation holds one quad of ROWS rows in registers, and a
// workgroup a chunk of CHUNK rows. If that is the whole panel, one dispatch does all columns. Else the panel is
// SPLIT: a dispatch applies one column's reflection, and leaves each workgroup's share of the sums for the next.
//
// R's block stays in place, the vectors go to their own region, and each column's notes are t, the head of v, and
// the diagonal of R.

const GROUPS = LANES / BLOCK_QUADS;
const CHUNK = GROUPS * ROWS;

var<workgroup> columns: array<Quad, (1u + SPLIT) * CHUNK / 4u>;
var<workgroup> pivot_row: array<Quad, BLOCK_QUADS>;
var<workgroup> factors: array<Quad, BLOCK_QUADS>;
// Stored only at the end, since a barrier waits for stores.
var<workgroup> notes: array<Quad, BLOCK>;

var<private> own: array<Quad, ROWS>;
var<private> below: array<Number, ROWS>; // The present column, under the diagonal.
var<private> top: u32;                   // The invocation's first row within the panel.

fn quad() -> u32 { return lane % BLOCK_QUADS; }
fn group() -> u32 { return lane / BLOCK_QUADS; }

fn fetch_chunk(chunk: u32) {
    top = chunk * CHUNK + group();
#unroll i ROWS
    let row_$i = parameters.first + min(top + $i * GROUPS, parameters.rows - 1u);
    own[$i] = only(get_quad(row_$i, parameters.first + 4u * quad()), vec4(top + $i * GROUPS < parameters.rows));
#end
}

// Only an invocation's first rows can reach up to the diagonal.
fn may_be_diagonal(i: u32) -> bool { return i * GROUPS < BLOCK; }

fn take_column(k: u32, side: u32) {
    let start = side * (CHUNK / 4u) + group();
    if quad() == k / 4u {
#unroll q ROW_QUADS
        columns[start + $q * GROUPS] = quad_of(
#unroll i 4
            pick(own[4 * $q + $i], k % 4u),
#end
        );
#end
    }
    workgroupBarrier();
#unroll q ROW_QUADS
    let taken_$q = columns[start + $q * GROUPS];
#unroll i 4
    below[4 * $q + $i] =
        select(pick(taken_$q, $i), Number(), may_be_diagonal(4 * $q + $i) & (top + (4 * $q + $i) * GROUPS <= k));
#end
#end
}

// Adds the products of column k with all, under the diagonal, and sets row k aside.
fn add_overlaps(k: u32, start: Quad) -> Quad {
    var sum = start;
#unroll i ROWS
    sum = add_multiple(conjugate(below[$i]), own[$i], sum);
    if may_be_diagonal($i) & (top + $i * GROUPS == k) { pivot_row[quad()] = own[$i]; }
#end
    return sum;
}

// From every invocation's share of those products: the multiple of v that each later column gains.
fn make_reflection(k: u32, share: Quad) {
    deposit(quad(), group(), share);
    gather();
    if lane < BLOCK_QUADS {
        let h = reflection_of(pick(pivot_row[k / 4u], k % 4u), real_part(pick(gathered(k / 4u), k % 4u)));
        let overlaps = add_multiple(conjugate(h.head), pivot_row[lane], gathered(lane));
        factors[lane] = only(multiple(-conjugate(h.t), overlaps), columns_from(4u * lane) > vec4(k));
        if lane == 0u { notes[k] = quad_of(h.t, h.head, from_real(h.image), Number()); }
    }
    workgroupBarrier();
}

fn reflect_rows(k: u32) {
    let own_factors = factors[quad()];
    let own_head = pick(notes[k], 1u);
#unroll i ROWS
    let v_$i = select(below[$i], own_head, may_be_diagonal($i) & (top + $i * GROUPS == k));
    own[$i] = add_multiple(v_$i, own_factors, own[$i]);
#end
}

fn store_row(row: u32, values: Quad, is_finished: bool) {
    if row >= parameters.rows { return; }
    let column = parameters.first + 4u * quad();
    if !is_finished | (row < BLOCK) { put_quad(parameters.first + row, column, values); }
    if !is_finished { return; }
    var v = only(values, columns_from(4u * quad()) < vec4(row));
    if row / 4u == quad() {
        v = either(v, four(pick(notes[row], 1u)), columns_from(4u * quad()) == vec4(row));
    }
    put_quad(parameters.first + row, parameters.vectors + column, v);
}

fn store_chunk(is_finished: bool) {
#unroll i ROWS
    store_row(top + $i * GROUPS, own[$i], is_finished);
#end
}

#if SPLIT
// Each workgroup's sums, and then row k, lie in rows of their own, apart for even and odd k.
fn shares_row(k: u32) -> u32 { return parameters.shares_row + k % 2u * (parameters.workgroups_each + 1u); }

fn run(workgroup: u32) {
    let k = parameters.column;
    let count = parameters.workgroups_each;
    if k > 0u {
        var share = Quad();
        for (var first = 0u; first < count; first += GROUPS) {
            let other = first + group();
            if other < count { share = plus(share, get_quad(shares_row(k - 1u) + other, 4u * quad())); }
        }
        if lane < BLOCK_QUADS { pivot_row[lane] = get_quad(shares_row(k - 1u) + count, 4u * lane); }
        if lane + 1u < k { notes[lane] = get_quad(parameters.first + lane, parameters.notes); }
        make_reflection(k - 1u, share);
    }
    var share = Quad();
    for (var chunk = workgroup; chunk * CHUNK < parameters.rows; chunk += count) {
        fetch_chunk(chunk);
        take_column(max(k, 1u) - 1u, 0u);
        if k > 0u {
            reflect_rows(k - 1u);
            store_chunk(k == BLOCK);
        }
        take_column(k, 1u);
        share = add_overlaps(k, share);
    }
    deposit(quad(), group(), share);
    gather();
    if (workgroup + lane == 0u) & (k > 0u) { put_quad(parameters.first + k - 1u, parameters.notes, notes[k - 1u]); }
    if lane < BLOCK_QUADS {
        put_quad(shares_row(k) + workgroup, 4u * lane, gathered(lane));
        if workgroup == 0u { put_quad(shares_row(k) + count, 4u * lane, pivot_row[lane]); }
    }
}
#else
fn run(workgroup: u32) {
    fetch_chunk(0u);
    for (var k = 0u; k < BLOCK; k++) {
        take_column(k, 0u);
        make_reflection(k, add_overlaps(k, Quad()));
        reflect_rows(k);
    }
    if lane < BLOCK { put_quad(parameters.first + lane, parameters.notes, notes[lane]); }
    store_chunk(true);
}
#end
