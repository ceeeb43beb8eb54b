// Jacobi's method, in the frame of kernels/linalg/small.wgsl; kernels/linalg/small.h has the layout.
//
// Each rotation of two columns clears an element: of the matrix itself if it is HERMITIAN, where the rows turn
// too, and else of its Gram matrix, so that the columns become orthogonal. A round pairs off all the columns,
// as a tournament does its players, and their rotations are independent.

// The columns (x, y) become (c x - conj(sine) y, sine x + c y). Unlike c, 1 - c keeps a small angle's digits.
struct Rotation { first: u32, second: u32, is_needed: u32, versine: Real, sine: Number }
var<$space> rotations: array<Rotation, MOST_PAIRS>;

fn vectors_row() -> u32 { return parameters.rows + 1u; }
fn values_row() -> u32 { return parameters.height - 1u; }

// Scales the largest element to between 1 and 2, and returns its exponent.
fn normalise() -> i32 {
    let size = parameters.rows * parameters.columns;
    var best = vec2u();
    for (var item = lane; item < size; item += TEAM) {
        best = heavier(best, vec2(weight(at(item / parameters.columns, item % parameters.columns)), item));
    }
    let place = team_heaviest(best).y;
    let largest = at(place / parameters.columns, place % parameters.columns);
    failed = !isfinite_$T(largest);
    meet();
    for (var item = lane; item < size; item += TEAM) {
        let row = item / parameters.columns;
        let column = item % parameters.columns;
        put(row, column, scale_$T(at(row, column), -exponent_$T(largest)));
    }
    meet();
    return exponent_$T(largest);
}

// The 2 x 2 matrix (first, coupling; conj(coupling), second) of two columns.
struct Block { first: Real, second: Real, coupling: Number }

#if HERMITIAN
fn block_of(p: u32, q: u32) -> Block { return Block(real_part(at(p, p)), real_part(at(q, q)), at(p, q)); }
fn negligible_square(block: Block) -> f32 { return 0x1p-4f; }
#else
fn block_of(p: u32, q: u32) -> Block {
    var block = Block();
    for (var row = 0u; row < parameters.rows; row++) {
        let x = at(row, p);
        let y = at(row, q);
        block = Block(add_$R(block.first, squared(x)), add_$R(block.second, squared(y)),
                      multiply_add_$T(conjugate(x), y, block.coupling));
    }
    return block;
}

// The sum's own rounding, and what the QR factorisation afterwards absorbs in a column that is nearly zero.
fn negligible_square(block: Block) -> f32 {
    let a = rough_$R(block.first);
    let b = rough_$R(block.second);
    return f32(parameters.rows) * a * b + 0x1p-8f * max(max(a, b), two_to_f32(-2 * i32(FRACTION_BITS)));
}
#end

fn rotation_of(pair: u32, round_number: u32, rounds: u32) -> Rotation {
    let home = (round_number + pair) % rounds;
    let away = select((round_number + rounds - pair) % rounds, rounds, pair == 0u);
    var rotation = Rotation(min(home, away), max(home, away), 0u, Real(), Number());
    if rotation.second >= parameters.columns { return rotation; }
    let block = block_of(rotation.first, rotation.second);
    let coupling = squared(block.coupling);
    let in_last_places = rough_$R(scale_$R(coupling, 2 * i32(FRACTION_BITS)));
    if failed || in_last_places <= negligible_square(block) { return rotation; }

    let half_gap = times_$R(subtract_$R(block.second, block.first), 0.5);
    let radius = sqrt_$R(multiply_add_$R(half_gap, half_gap, coupling));
    let tangent = divided(block.coupling, add_$R(half_gap, copysign_$R(radius, half_gap)));
    let slope = squared(tangent);
    let secant_squared = plus_$R(slope, 1.0);
    rotation.versine = divide_$R(slope, add_$R(secant_squared, sqrt_$R(secant_squared)));
    rotation.sine = times(tangent, subtract_$R(one_$R(), rotation.versine));
    rotation.is_needed = 1u;
    return rotation;
}

fn turned(own: Number, other: Number, versine: Real, sine: Number) -> Number {
    return add_$T(own, multiply_add_$T(sine, other, times(own, negative_$R(versine))));
}

// Turns the columns, or with `of_rows` the rows, of all pairs.
fn rotate(pairs: u32, of_rows: bool) {
    let length = select(values_row(), parameters.columns, of_rows);
    for (var item = lane; item < pairs * length; item += TEAM) {
        let rotation = rotations[item % pairs];
        if rotation.is_needed == 0u { continue; }
        let along = item / pairs;
        let p = select(vec2(along, rotation.first), vec2(rotation.first, along), of_rows);
        let q = select(vec2(along, rotation.second), vec2(rotation.second, along), of_rows);
        let sine = where_$T(of_rows, conjugate(rotation.sine), rotation.sine);
        let x = at(p.x, p.y);
        let y = at(q.x, q.y);
        let new_x = turned(x, y, rotation.versine, negative_$T(conjugate(sine)));
        let new_y = turned(y, x, rotation.versine, sine);
        put(p.x, p.y, where_$T(of_rows & (along == rotation.second), Number(), new_x));
        put(q.x, q.y, where_$T(of_rows & (along == rotation.first), Number(), new_y));
    }
    meet();
}

// Returns whether any pair needed a rotation.
fn sweep() -> bool {
    let pairs = (parameters.columns + 1u) / 2u;
    let rounds = 2u * pairs - 1u;
    var needed = 0u;
    for (var round_number = 0u; round_number < rounds; round_number++) {
        for (var pair = lane; pair < pairs; pair += TEAM) {
            rotations[pair] = rotation_of(pair, round_number, rounds);
            needed |= rotations[pair].is_needed;
        }
        meet();
        for (var side = 0u; side <= HERMITIAN; side++) { rotate(pairs, side == 1u); }
    }
    return team_heaviest(vec2(needed, 0u)).x != 0u;
}

// Eigenvalues ascend, and singular values descend.
fn sort_columns() {
    for (var k = 0u; k + 1u < parameters.columns; k++) {
        var chosen = k;
        for (var column = k + 1u; column < parameters.columns; column++) {
            let value = negate_if_$R(HERMITIAN == 0u, real_part(at(values_row(), column)));
            if less_$R(value, negate_if_$R(HERMITIAN == 0u, real_part(at(values_row(), chosen)))) { chosen = column; }
        }
        meet();
        for (var row = lane; row < parameters.height; row += TEAM) {
            let displaced = at(row, k);
            put(row, k, at(row, chosen));
            put(row, chosen, displaced);
        }
        meet();
    }
}

fn factorise() {
    let exponent = normalise();
    put_identity(vectors_row(), 0u, values_row() - vectors_row());
    var has_rotated = true;
    for (var sweeps = 0u; sweeps < parameters.most_sweeps; sweeps++) {
        has_rotated = sweep();
#if STOPS_EARLY
        if !has_rotated { break; }
#end
    }
    failed |= has_rotated;
    for (var k = lane; k < parameters.columns; k += TEAM) {
#if HERMITIAN
        let value = block_of(k, k).first;
#else
        let value = sqrt_$R(block_of(k, k).first);
#end
        put(values_row(), k, from_real(scale_$R(value, exponent)));
    }
    meet();
    sort_columns();

#if LEFT_VECTORS
    // R of orthogonal columns is diagonal, so Q is U, and it is orthonormal even where the rank is not full.
    triangulate();
    for (var item = lane; item < parameters.columns * parameters.columns; item += TEAM) {
        let row = vectors_row() + item / parameters.columns;
        let k = item % parameters.columns;
        if signbit_$R(real_part(at(k, k))) { put(row, k, negative_$T(at(row, k))); }
    }
    meet();
#end
}
