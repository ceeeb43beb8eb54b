// One reflection on the way to tridiagonal or bidiagonal form, in a single pass over what is left of the matrix M.
//
// Reflecting M's columns takes z v^H from it, where z = t M v. A step applies what the steps before it have left
// pending, makes the next v from one row, and sums its z over the rows below. Every team of ACROSS invocations
// works that row out for itself, beside its own four.
//
// For a HERMITIAN matrix, w v^H + v w^H is pending, where w is z plus a multiple of v. Otherwise the steps take
// turns on the matrix and on its adjoint, and the last two are pending: the older as z v^H, and the newer as v z^H.

const TEAMS = LANES / ACROSS;

var<private> correction: Real;

fn team() -> u32 { return lane / ACROSS; }
fn place() -> u32 { return lane % ACROSS; }

// The four vectors at one quad of places.
struct Pending { older_z: Quad, older_v: Quad, newer_z: Quad, newer_v: Quad }

fn pending_at(at: u32) -> Pending {
    let v = get_quad(parameters.newer_v, at);
    let z = get_quad(parameters.newer_z, at);
#if HERMITIAN
    let w = add_multiple(from_real(correction), v, z);
    return Pending(w, v, w, v);
#else
    return Pending(get_quad(parameters.older_z, at), get_quad(parameters.older_v, at), z, v);
#end
}

// A quad of row number i of `rows`.
fn updated(old: Quad, rows: Pending, i: u32, columns: Pending) -> Quad {
    let older = multiple(pick(rows.older_z, i), conjugates(columns.older_v));
    return minus(old, add_multiple(pick(rows.newer_v, i), conjugates(columns.newer_z), older));
}

#if HERMITIAN
fn find_correction() {
    var share = Quad();
    for (var column = parameters.row / 4u * 4u + 4u * place(); column < parameters.size; column += 4u * ACROSS) {
        let v = get_quad(parameters.newer_v, column);
        share = add_products(conjugates(v), get_quad(parameters.newer_z, column), share);
    }
    // The first step has nothing pending, and reads the note that is always zero.
    let t = get_one(max(parameters.number, 1u) - 1u, parameters.notes + select(3u, 0u, parameters.number > 0u));
    deposit(team(), place(), share);
    gather();
    correction = -0.5 * real_part(times(conjugate(t), total(gathered(team()))));
    workgroupBarrier();
}
#end

fn run(workgroup: u32) {
#if HERMITIAN
    find_correction();
#end
    let wanted = (parameters.row + 1u) / 4u * 4u + 4u * (workgroup * TEAMS + team());
    let first_row = min(wanted, parameters.size - 4u);
    let is_below = (columns_from(first_row) > vec4(parameters.row)) & vec4(wanted < parameters.size);
    let is_first_team = workgroup + team() == 0u;
    let own_rows = pending_at(first_row);
    let source_row = pending_at(parameters.row / 4u * 4u);

    let first_column = parameters.head / 4u * 4u;
    var first_x = Quad();
    var heads = Quad();
    var squares = Quad();
#unroll i 4
    var sums_$i = Quad();
#end
    for (var column = first_column + 4u * place(); column < parameters.size; column += 4u * ACROSS) {
        let columns = pending_at(column);
        let source = get_quad(parameters.top + parameters.row, column);
#unroll i 4
        let old_$i = get_quad(parameters.top + select(parameters.row, first_row + $i, is_below[$i]), column);
#end
        let x = conjugates(updated(source, source_row, parameters.row % 4u, columns));
        let tail = only(x, columns_from(column) > vec4(parameters.head));
        squares = add_products(conjugates(tail), tail, squares);
#unroll i 4
        let new_$i = updated(old_$i, own_rows, $i, columns);
        if is_below[$i] { put_quad(parameters.top + first_row + $i, column, new_$i); }
        sums_$i = add_products(new_$i, tail, sums_$i);
#end
        if column == first_column {
            let at = parameters.head % 4u;
            first_x = x;
            heads = quad_of(pick(new_0, at), pick(new_1, at), pick(new_2, at), pick(new_3, at));
        } else if is_first_team {
            put_quad(parameters.next_v, column, tail);
        }
    }
    deposit(team(), place(), quad_of(total(sums_0), total(sums_1), total(sums_2), total(sums_3)));
    deposit(TEAMS + team(), place(), squares);
    gather();
    if (place() > 0u) | (wanted >= parameters.size) { return; }

    let h = reflection_of(pick(first_x, parameters.head % 4u), real_part(total(gathered(TEAMS + team()))));
    let z = multiple(h.t, add_multiple(h.head, heads, gathered(team())));
    put_quad(parameters.next_z, first_row, only(z, is_below));
    if !is_first_team { return; }
    let v = either(first_x, four(h.head), columns_from(first_column) == vec4(parameters.head));
    put_quad(parameters.next_v, first_column, only(v, columns_from(first_column) >= vec4(parameters.head)));
#if HERMITIAN
    let corner = get_quad(parameters.row, parameters.row / 4u * 4u);
    let diagonal = pick(updated(corner, source_row, parameters.row % 4u, source_row), parameters.row % 4u);
#else
    let diagonal = Number();
#end
    put_quad(parameters.number, parameters.notes, quad_of(h.t, diagonal, from_real(h.image), Number()));
}
