// Rows kernels. Some lanes share each row, and each takes a chunk of it at a time. A pass over the row feeds
// the reductions whose inputs are ready, and the last one stores. If one chunk covers the row its values stay
// in registers from pass to pass; otherwise each pass is a loop that computes them again.
#include "base/arith.h"
#include "wgsl/access.h"
#include "wgsl/forms.h"
#include "wgsl/lanes.h"

// A lane that adds more chunks than LONG_LOOP adds them in blocks, which keeps rounding errors small.
enum { LONG_LOOP = 64, BLOCK = 32, LEAST_COALESCED_LANES = 8 };

typedef struct {
    tdi_sweep sweep;
    tdi_lanes lanes;
    bool looped, blocked;
    int *passes; ///< By value: how many passes must come before it.
} rows_plan;

static int chunk_length(const rows_plan *plan) {
    return plan->lanes.lanes * plan->sweep.steps * plan->sweep.width;
}

// How many rows neighbouring invocations should cover: more than one if rows lie side by side in memory.
static int64_t adjacent_rows(const tdi_writer *writer, const tdi_value *largest) {
    const tdi_axis *row = tdi_access_inner_axis(largest, 0), *element = tdi_access_inner_axis(largest, 1);
    if (!row || !element || !row->stride || tdi_abs(row->stride) >= tdi_abs(element->stride)) return 1;
    return tdi_min(tdi_power_above(row->size), writer->target->tuning.adjacent_rows);
}

static int choose_width(const tdi_kernel *kernel, const tdi_value *largest, int64_t limit) {
    int width = largest ? (int)tdi_min(tdi_min(8, 16 / tdi_dtypes[largest->dtype].size), limit) : 1;
    return kernel->extents[1] % width == 0 && tdi_access_is_vector(kernel, largest, 1, width) ? width : 1;
}

static void choose_layout(rows_plan *plan, int pass_count) {
    tdi_writer *writer = plan->sweep.writer;
    const tdi_kernel *kernel = writer->kernel;
    const tdi_tuning *tuning = &writer->target->tuning;
    const tdi_value *largest = tdi_access_largest(kernel->bodies);
    int64_t length = tdi_power_above(kernel->extents[1]), limit = tdi_copy_limit(writer, kernel->bodies);
    bool is_small = kernel->extents[0] <= tuning->small_elements / kernel->extents[1];
    int invocations = tdi_writer_invocations(writer, tuning->row_invocations);
    int64_t adjacent = is_small ? 1 : tdi_min(adjacent_rows(writer, largest), invocations);
    int64_t share = is_small ? 1 : tdi_min(tuning->row_elements, limit);
    int width = adjacent > 1 ? 1 : choose_width(kernel, largest, share);

    int64_t lanes = length / share;
    if (adjacent == 1) lanes = tdi_max(lanes, tdi_min(LEAST_COALESCED_LANES, length / width));
    int64_t most_lanes =
        adjacent > 1 ? invocations / adjacent : tdi_writer_invocations(writer, tuning->row_lanes);
    lanes = length <= tuning->serial_length ? 1 : tdi_max(1, tdi_min(lanes, most_lanes));
    int64_t registers = tdi_min(tuning->row_registers, limit);
    if (pass_count == 1 && !is_small) registers = tdi_min(registers, share);
    plan->looped = length / lanes > registers;
    plan->sweep.width = width;
    plan->sweep.steps = (int)tdi_max(1, (plan->looped ? share : length / lanes) / width);
    invocations = (int)tdi_max(invocations, lanes);
    plan->lanes = (tdi_lanes){invocations, (int)lanes, adjacent > 1 ? invocations / (int)lanes : 1};
    plan->blocked = length / chunk_length(plan) > LONG_LOOP;
}

static void place_chunk(rows_plan *plan, const char *start) {
    tdi_writer *writer = plan->sweep.writer;
    for (int step = 0; step < plan->sweep.steps; step++) {
        const char *element =
            tdi_format(writer, "%s + %du", start, step * plan->lanes.lanes * plan->sweep.width);
        tdi_sweep_step(&plan->sweep, step, element,
                       tdi_format(writer, "has_row && %s < %s", element, tdi_writer_extent(writer, 1)));
    }
}

static const char *combine(tdi_writer *writer, const tdi_value *reduce, const char *a, const char *b) {
    return tdi_spell_op(writer, reduce->op, reduce->dtype, reduce->dtype, tdi_format(writer, "%s, %s", a, b));
}

// The reduction of `count` of a chunk's points, in pairs.
static const char *fold(const tdi_sweep *sweep, int number, int first, int count) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *reduce = &sweep->body->values[number];
    const char *folded = count == 1 ? tdi_sweep_name(sweep, reduce->inputs[0], first) : NULL;
    if (!folded) {
        const char *low = fold(sweep, number, first, count / 2);
        folded = combine(writer, reduce, low, fold(sweep, number, first + count / 2, count / 2));
    }
    if (count != sweep->width) return folded;
    int step = first / count;
    tdi_line(&writer->code, "let v%d_run%d = where_%s(inside%d, %s, v%d_identity);", number, step,
             tdi_dtypes[tdi_dtypes[reduce->dtype].compute].brief, step, folded, number);
    return tdi_format(writer, "v%d_run%d", number, step);
}

// The next reduction after `number` that `pass` feeds; the count of values if there is none.
static int next_reduction(const rows_plan *plan, int pass, int number) {
    const tdi_body *body = plan->sweep.body;
    do number++;
    while (number < body->count &&
           (body->values[number].kind != TDI_VALUE_REDUCE || plan->passes[number] != pass + 1));
    return number;
}

#define FOR_REDUCTIONS(number, plan, pass)                                                                   \
    for (int number = next_reduction(plan, pass, -1); (number) < (plan)->sweep.body->count;                  \
         (number) = next_reduction(plan, pass, number))

static void write_chunk(rows_plan *plan, int pass, bool stores, const char *sum) {
    tdi_sweep *sweep = &plan->sweep;
    const tdi_value *values = sweep->body->values;
    for (int number = 0; stores && number < sweep->body->count; number++)
        sweep->states[number].wanted = values[number].kind == TDI_VALUE_STORE && sweep->states[number].varies;
    FOR_REDUCTIONS(number, plan, pass) sweep->states[values[number].inputs[0]].wanted = true;
    tdi_sweep_write(sweep);
    FOR_REDUCTIONS(number, plan, pass) {
        const char *name = tdi_format(sweep->writer, "v%d_%s", number, sum);
        const char *chunk = fold(sweep, number, 0, sweep->steps * sweep->width);
        tdi_line(&sweep->writer->code, "%s = %s;", name,
                 plan->looped ? combine(sweep->writer, &values[number], name, chunk) : chunk);
    }
}

static void write_loop(rows_plan *plan, int pass, bool stores) {
    tdi_sweep *sweep = &plan->sweep;
    tdi_writer *writer = sweep->writer;
    tdi_text *code = &writer->code;
    const char *extent = tdi_writer_extent(writer, 1), *first = "first", *end = extent;
    if (plan->blocked) {
        tdi_line(code, "for (var block = first; block < %s; block += %du) {", extent,
                 BLOCK * chunk_length(plan));
        FOR_REDUCTIONS(number, plan, pass) tdi_line(code, "var v%d_block = v%d_identity;", number, number);
        first = "block";
        end = tdi_format(writer, "min(%s, block + %du)", extent, BLOCK * chunk_length(plan));
    }
    tdi_line(code, "for (var start = %s; start < %s; start += %du) {", first, end, chunk_length(plan));
    place_chunk(plan, "start");
    write_chunk(plan, pass, stores, plan->blocked ? "block" : "lane");
    tdi_line(code, "}");
    if (plan->blocked) {
        FOR_REDUCTIONS(number, plan, pass) {
            const char *lane = tdi_format(writer, "v%d_lane", number);
            tdi_line(
                code, "%s = %s;", lane,
                combine(writer, &sweep->body->values[number], lane, tdi_format(writer, "v%d_block", number)));
        }
        tdi_line(code, "}");
    }
    for (int number = 0; number < sweep->body->count; number++)
        if (sweep->states[number].varies) sweep->states[number].written = false;
}

static void join_lanes(rows_plan *plan, int number) {
    tdi_writer *writer = plan->sweep.writer;
    const tdi_value *reduce = &plan->sweep.body->values[number];
    const char *result = tdi_format(writer, "v%d_lane", number);
    if (plan->lanes.lanes > 1) {
        const char *name =
            tdi_format(writer, "row_%s_%s", tdi_ops[reduce->op].name, tdi_dtypes[reduce->dtype].brief);
        tdi_lanes_declare(writer, name, reduce->op, reduce->dtype, plan->lanes);
        result =
            tdi_format(writer, "%s(%s, local, %s)", name, result, writer->subgroups ? "subgroup_size" : "0u");
    }
    tdi_line(&writer->code, "let v%d = %s;", number, result);
    plan->sweep.states[number].written = true;
}

// What belongs to the whole row and is ready before `pass`, other than stores.
static void write_row_values(rows_plan *plan, int pass) {
    tdi_sweep *sweep = &plan->sweep;
    for (int number = 0; number < sweep->body->count; number++)
        sweep->states[number].wanted = !sweep->states[number].varies && plan->passes[number] <= pass &&
                                       sweep->body->values[number].kind != TDI_VALUE_STORE;
    tdi_sweep_write(sweep);
}

static void write_pass(rows_plan *plan, int pass, bool stores) {
    tdi_writer *writer = plan->sweep.writer;
    write_row_values(plan, pass);
    FOR_REDUCTIONS(number, plan, pass) {
        const tdi_value *reduce = &plan->sweep.body->values[number];
        tdi_line(&writer->code, "let v%d_identity = %s;", number,
                 tdi_writer_literal(writer, reduce->dtype, tdi_op_identity(reduce->op, reduce->dtype)));
        tdi_line(&writer->code, "var v%d_lane = v%d_identity;", number, number);
    }
    if (plan->looped)
        write_loop(plan, pass, stores);
    else
        write_chunk(plan, pass, stores, "lane");
    FOR_REDUCTIONS(number, plan, pass) join_lanes(plan, number);
}

static void write_row_stores(rows_plan *plan) {
    tdi_sweep *sweep = &plan->sweep;
    bool reloads = false;
    for (int number = 0; number < sweep->body->count; number++) {
        const tdi_value *value = &sweep->body->values[number];
        if (sweep->states[number].varies) continue;
        reloads |= value->kind == TDI_VALUE_LOAD && sweep->writer->kernel->operands[value->operand].written;
        sweep->states[number].wanted = true;
    }
    // Every lane must have loaded a row's old value before the first lane replaces it.
    if (reloads && plan->lanes.lanes > 1) tdi_line(&sweep->writer->code, "storageBarrier();");
    tdi_sweep_write(sweep);
}

// Fills `passes`, and returns how many there are.
static int count_passes(rows_plan *plan) {
    const tdi_body *body = plan->sweep.body;
    int count = 1;
    for (int number = 0; number < body->count; number++) {
        const tdi_value *value = &body->values[number];
        int *before = &plan->passes[number];
        for (int input = 0; input < value->input_count; input++)
            *before = (int)tdi_max(*before, plan->passes[value->inputs[input]]);
        *before += value->kind == TDI_VALUE_REDUCE;
        count = (int)tdi_max(count, *before + plan->sweep.states[number].varies);
    }
    return count;
}

static void place_lane(rows_plan *plan) {
    tdi_writer *writer = plan->sweep.writer;
    tdi_lanes lanes = plan->lanes;
    int rows = lanes.invocations / lanes.lanes;
    if (lanes.lanes > 1 && lanes.spacing == 1) tdi_writer_subgroups(writer);
    tdi_writer_begin_main(writer, lanes.invocations, tdi_ceil_divide(writer->kernel->extents[0], rows));
    tdi_line(&writer->code, "let row = number * %du + local / %du %% %du;", rows,
             lanes.spacing == 1 ? lanes.lanes : 1, rows);
    tdi_line(&writer->code, "let first = local / %du %% %du * %du;", lanes.spacing, lanes.lanes,
             plan->sweep.width);
    tdi_line(&writer->code, "let has_row = row < %s;", tdi_writer_extent(writer, 0));
    tdi_line(&writer->code, "let c0 = select(0u, row, has_row);");
    if (!plan->looped) place_chunk(plan, "first");
}

void tdi_write_rows(tdi_writer *writer) {
    const tdi_body *body = writer->kernel->bodies;
    rows_plan plan = {
        .sweep = {.writer = writer,
                  .body = body,
                  .prefix = "",
                  .group = 1,
                  .stepped = true,
                  .once = "has_row && first == 0u"},
        .passes = TDI_NEW(&writer->scratch, int, body->count),
    };
    if (!plan.passes || !tdi_sweep_begin(&plan.sweep)) return;
    int pass_count = count_passes(&plan);
    choose_layout(&plan, pass_count);
    place_lane(&plan);
    for (int pass = 0; pass < pass_count; pass++) write_pass(&plan, pass, pass + 1 == pass_count);
    write_row_values(&plan, pass_count);
    write_row_stores(&plan);
    tdi_line(&writer->code, "}");
}
