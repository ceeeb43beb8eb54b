// The frame of the kernels that factorise many small matrices, each in place, in a work matrix.
//
// The work matrix starts as the inputs side by side, with zeros around them; the kernel's own file defines
// `factorise`; and a window of the result is stored. A team of TEAM lanes shares each matrix. A team of one
// keeps it in private memory; a larger one, a whole workgroup, in workgroup memory or else in the output.
// Over a block, the lanes of a team form a grid of down() rows and across() columns.

alias Number = Value_$T;
alias Real = Value_$R;

var<private> lane: u32;
var<private> matrix_number: u32;
var<private> failed: bool; // The same in all lanes.

#if IN_OUTPUT
fn at(row: u32, column: u32) -> Number { return load_result(matrix_number, row, column); }
fn put(row: u32, column: u32, value: Number) { store_result(matrix_number, row, column, value); }
#else
var<$space> work: array<Number, CAPACITY>;
fn at(row: u32, column: u32) -> Number { return work[row * parameters.width + column]; }
fn put(row: u32, column: u32, value: Number) { work[row * parameters.width + column] = value; }
#end

#if COMPLEX
fn from_real(x: Real) -> Number { return Number(x, Real()); }
fn real_part(z: Number) -> Real { return z.x; }
fn is_real(z: Number) -> bool { return is_zero_$R(z.y); }
fn conjugate(z: Number) -> Number { return conj_$T(z); }
fn times(z: Number, x: Real) -> Number { return Number(multiply_$R(z.x, x), multiply_$R(z.y, x)); }
fn divided(z: Number, x: Real) -> Number { return times(z, divide_$R(one_$R(), x)); }
fn squared(z: Number) -> Real { return multiply_add_$R(z.x, z.x, square_$R(z.y)); }
fn reciprocal(z: Number) -> Number { return divided(conjugate(z), squared(z)); }
fn weight(z: Number) -> u32 { return max($weight(z.x), $weight(z.y)); }
#else
fn from_real(x: Real) -> Number { return x; }
fn real_part(z: Number) -> Real { return z; }
fn is_real(z: Number) -> bool { return true; }
fn conjugate(z: Number) -> Number { return z; }
fn times(z: Number, x: Real) -> Number { return multiply_$R(z, x); }
fn divided(z: Number, x: Real) -> Number { return divide_$R(z, x); }
fn squared(z: Number) -> Real { return square_$R(z); }
fn reciprocal(z: Number) -> Number { return divide_$R(one_$R(), z); }
fn weight(z: Number) -> u32 { return $weight(z); }
#end

fn whole(x: f32) -> Number { return from_real(exact_$R(x)); }

// Of two (weight, place) pairs, the heavier; of equal ones, the first in place.
fn heavier(a: vec2u, b: vec2u) -> vec2u { return select(a, b, (b.x > a.x) | ((b.x == a.x) & (b.y < a.y))); }

#if SOLO
fn across() -> u32 { return 1u; }
fn meet() {}
fn team_heaviest(own: vec2u) -> vec2u { return own; }
fn team_sum(own: Number, columns: u32) -> Number { return own; }
#else
fn across() -> u32 { return parameters.across; }

fn meet() {
#if IN_OUTPUT
    storageBarrier();
#end
    workgroupBarrier();
}

var<workgroup> candidates: array<vec2u, TEAM>;
var<workgroup> partial_sums: array<Number, TEAM>;

fn team_heaviest(own: vec2u) -> vec2u {
    candidates[lane] = own;
    for (var apart = TEAM / 4u; apart > 0u; apart /= 4u) {
        workgroupBarrier();
        if lane < apart {
            let near = heavier(candidates[lane], candidates[lane + apart]);
            candidates[lane] = heavier(near, heavier(candidates[lane + 2u * apart], candidates[lane + 3u * apart]));
        }
    }
    return workgroupUniformLoad(&candidates[0]);
}

// The sum over the lanes whose numbers are equal modulo `columns`, a power of two.
fn team_sum(own: Number, columns: u32) -> Number {
    partial_sums[lane] = own;
    workgroupBarrier();
    for (var apart = TEAM / 2u; apart >= columns; apart /= 2u) {
        if lane < apart { partial_sums[lane] = add_$T(partial_sums[lane], partial_sums[lane + apart]); }
        workgroupBarrier();
    }
    let sum = partial_sums[lane % columns];
    workgroupBarrier();
    return sum;
}
#end

fn down() -> u32 { return TEAM / across(); }
fn lane_row() -> u32 { return lane / across(); }
fn lane_column() -> u32 { return lane % across(); }

// The row, from `first` on, of a column's largest element or NaN.
fn heaviest_row(column: u32, first: u32) -> u32 {
    var best = vec2(0u, first);
    for (var row = first + lane; row < parameters.rows; row += TEAM) {
        best = heavier(best, vec2(weight(at(row, column)), row));
    }
    return team_heaviest(best).y;
}

// Takes column k times row k from a block that holds neither; each range is (first, end).
fn subtract_product(k: u32, rows: vec2u, columns: vec2u) {
    for (var row = rows.x + lane_row(); row < rows.y; row += down()) {
        let factor = negative_$T(at(row, k));
        for (var column = columns.x + lane_column(); column < columns.y; column += across()) {
            put(row, column, multiply_add_$T(factor, at(k, column), at(row, column)));
        }
    }
    meet();
}

// Puts ones on the diagonal that starts at an element.
fn put_identity(row: u32, column: u32, size: u32) {
    for (var i = lane; i < size; i += TEAM) { put(row + i, column + i, whole(1.0)); }
    meet();
}

// Clears the input's place above its diagonal, or below it.
fn clear_triangle(upper: bool) {
    for (var row = lane_row(); row < parameters.rows; row += down()) {
        for (var column = lane_column(); column < parameters.columns; column += across()) {
            if select(row > column, row < column, upper) { put(row, column, Number()); }
        }
    }
    meet();
}

fn initial(row: u32, column: u32) -> Number {
    if row >= parameters.rows { return Number(); }
    if column < parameters.columns { return load_left(matrix_number, row, column); }
#if HAS_RIGHT
    return load_right(matrix_number, row, column - parameters.columns);
#else
    return Number();
#end
}

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) invocation: u32) {
    let number = workgroup_number(workgroup_id);
    if number >= parameters.workgroups { return; }
#if SOLO
    matrix_number = number * LANES + invocation;
    if matrix_number >= parameters.count { return; }
#else
    matrix_number = number;
    lane = invocation;
#end

    for (var item = lane; item < parameters.height * parameters.width; item += TEAM) {
        let row = item / parameters.width;
        let column = item % parameters.width;
        put(row, column, initial(row, column));
    }
    meet();
    factorise();

    for (var item = lane; item < parameters.kept_rows * parameters.kept_columns; item += TEAM) {
        let row = item / parameters.kept_columns;
        let column = item % parameters.kept_columns;
        let value = at(parameters.first_kept_row + row, parameters.first_kept_column + column);
        store_result(matrix_number, row, column, where_$T(failed, from_real(failure_mark()), value));
    }
}
