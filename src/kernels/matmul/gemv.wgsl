// GEMV: a matrix times a few vectors. An output is a row of `a` or a column of `b`, and has a result for each
// vector. Every element is read once, so the aim is to keep wide loads in flight.
//
// A team of LANES invocations takes OUTPUTS outputs, and deals their depth out among its lanes. Neighbouring
// invocations belong to ADJACENT_TEAMS teams: to one if the matrix is contiguous ALONG_DEPTH, to all if it is
// not, and to a few if it is quantized, where sharing the loads of the vector matters most. The lanes' sums meet
// in workgroup memory, behind one barrier.
//
// If it NORMALISES, the lanes also sum the vector's squares, and the results are scaled by the RMS norm's factor.
const TEAMS = INVOCATIONS / LANES;
const SUMS = OUTPUTS * VECTORS;
// The spare element moves each sum's run to other memory banks.
const PITCH = LANES + 1u;

var<workgroup> lane_sums: array<Value_$T, TEAMS * (SUMS + NORMALISES) * PITCH>;

#if MATRIX_IS_A
fn matrix_run(batch: u32, output: u32, k: u32) -> array<Value_$T, WIDTH> { return load$WIDTH_a(batch, output, k); }
fn vector_run(batch: u32, vector: u32, k: u32) -> array<Value_$T, RUN> { return load$RUN_b(batch, k, vector); }
fn put(slice: Slice, output: u32, vector: u32, sum: Value_$T) { store_product($slice, output, vector, sum); }
#else
fn matrix_run(batch: u32, output: u32, k: u32) -> array<Value_$T, WIDTH> { return load$WIDTH_b(batch, k, output); }
fn vector_run(batch: u32, vector: u32, k: u32) -> array<Value_$T, RUN> { return load$RUN_a(batch, vector, k); }
fn put(slice: Slice, output: u32, vector: u32, sum: Value_$T) { store_product($slice, vector, output, sum); }
#end

fn add_lanes(first: u32) -> Value_$T {
    var total = Value_$T();
    for (var lane = first; lane < first + LANES; lane += LANE_RUN) {
        var run = Value_$T();
#unroll i LANE_RUN
        run = add_$T(run, lane_sums[lane + $i]);
#end
        total = add_$T(total, run);
    }
    return total;
}

@compute @workgroup_size(INVOCATIONS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    let number = workgroup_number(id);
    if (number >= parameters.workgroups) { return; }
    let slice = slice_at(number / parameters.output_groups);
    let team = local / (ADJACENT_TEAMS * LANES) * ADJACENT_TEAMS + local % ADJACENT_TEAMS;
    let lane = local / ADJACENT_TEAMS % LANES;
    let group_output = number % parameters.output_groups * TEAMS * OUTPUTS;
    let first_output = select(0u, group_output + team * OUTPUTS, group_output + team * OUTPUTS < parameters.outputs);

#unroll l OUTPUTS
#unroll v VECTORS
    var sum_$l_$v = Value_$T();
#end
#end
#if NORMALISES
    var sum_of_squares = 0.0;
#end
    for (var start = slice.depth_start + lane * RUN; start < slice.depth_end; start += STEPS * LANES * RUN) {
#unroll s STEPS
        let inside_$s = start + $s * LANES * RUN < slice.depth_end;
        let k_$s = select(start, start + $s * LANES * RUN, inside_$s);
#if ALONG_DEPTH
#unroll l OUTPUTS
        let matrix_$s_$l = matrix_run(slice.batch, min(first_output + $l, parameters.outputs - 1u), k_$s);
#end
#else
        let matrix_$s = matrix_run(slice.batch, first_output, k_$s);
#end
#end
#unroll s STEPS
#if NORMALISES
        {
            let squares = load$RUN_squares(0u, 0u, k_$s);
            var sum = sum_of_squares;
#unroll i RUN
            sum += squares[$i];
#end
            sum_of_squares = select(sum_of_squares, sum, inside_$s);
        }
#end
#unroll v VECTORS
        let vector_$s_$v = vector_run(slice.batch, min(u32($v), parameters.vectors - 1u), k_$s);
#unroll l OUTPUTS
        {
            var sum = sum_$l_$v;
#if ALONG_DEPTH
#unroll i RUN
            sum = multiply_add_$T(matrix_$s_$l[$i], vector_$s_$v[$i], sum);
#end
#else
            sum = multiply_add_$T(matrix_$s[$l], vector_$s_$v[0], sum);
#end
            sum_$l_$v = where_$T(inside_$s, sum, sum_$l_$v);
        }
#end
#end
#end
    }

#unroll l OUTPUTS
#unroll v VECTORS
    lane_sums[((team * OUTPUTS + $l) * VECTORS + $v) * PITCH + lane] = sum_$l_$v;
#end
#end
#if NORMALISES
    lane_sums[(TEAMS * SUMS + team) * PITCH + lane] = sum_of_squares;
#end
    workgroupBarrier();
    for (var sum = local; sum < TEAMS * SUMS; sum += INVOCATIONS) {
        let output = group_output + sum / VECTORS;
        if (output < parameters.outputs && sum % VECTORS < parameters.vectors) {
            var total = add_lanes(sum * PITCH);
#if NORMALISES
            let mean_square = divide_f32(add_lanes(TEAMS * SUMS * PITCH), load_count());
            total *= rsqrt_f32(mean_square + load_epsilon());
#end
            put(slice, output, sum % VECTORS, total);
        }
    }
}
