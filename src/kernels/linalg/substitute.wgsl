// Solves with a small triangular matrix. Each invocation substitutes through one column of the right side.

@compute @workgroup_size(LANES)
fn main(@builtin(workgroup_id) workgroup_id: vec3u, @builtin(local_invocation_index) invocation: u32) {
    let item = workgroup_number(workgroup_id) * LANES + invocation;
    if item >= parameters.count { return; }
    let number = item / parameters.columns;
    let column = item % parameters.columns;

    var solved: array<Value_$T, MOST_ROWS>;
    for (var done = 0u; done < parameters.rows; done++) {
        let row = nth_row(done);
        var value = load_right(number, row, column);
        for (var known = 0u; known < done; known++) {
            value = multiply_add_$T(negative_$T(load_triangle(number, row, nth_row(known))), solved[known], value);
        }
#if !UNIT_DIAGONAL
        value = divide_$T(value, load_triangle(number, row, row));
#end
        solved[done] = value;
        store_result(number, row, column, value);
    }
}

fn nth_row(n: u32) -> u32 { return select(n, parameters.rows - 1u - n, parameters.upper != 0u); }
