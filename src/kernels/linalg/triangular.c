// Triangular systems. Where the kernels of blocked/ do not run, a large one is halved until a kernel
// substitutes through them, with matmul between the halves.
#include "cpu/cpu.h"
#include "kernels/linalg/blocked/blocked.h"

enum { BATCH, ROW, DEPTH, COLUMN };
enum { PORT_TRIANGLE, PORT_RIGHT, PORT_RESULT };
enum { MOST_ROWS = 32, LANES = 64 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    unsigned form = *(const unsigned *)setup->settings;
    int64_t count = setup->extents[BATCH] * setup->extents[COLUMN];
    tdi_setup_dtype(setup, "T", tdi_port_dtype(setup, PORT_RIGHT));
    tdi_setup_constant(setup, "LANES", LANES);
    tdi_setup_constant(setup, "MOST_ROWS", MOST_ROWS);
    tdi_setup_constant(setup, "UNIT_DIAGONAL", (form & TDI_UNIT_DIAGONAL) != 0);
    tdi_setup_uniform(setup, "upper", form & TDI_UPPER);
    tdi_setup_uniform(setup, "count", count);
    tdi_setup_uniform(setup, "rows", setup->extents[ROW]);
    tdi_setup_uniform(setup, "columns", setup->extents[COLUMN]);
    tdi_setup_workgroups(setup, tdi_ceil_divide(count, LANES));
    tdi_setup_include(setup, "kernels/linalg/substitute.wgsl");
    return TD_OK;
}

// The host works on whole rows of a strip of columns, with the scalar loops.
typedef struct {
    tdi_cpu_call *call;
    td_dtype dtype;
    int64_t size, pitch; ///< The bytes of an element, and of a row of the strip.
    char *triangle, *solved, *factors, *products, *difference;
} strip;

static void substitute_strip(const strip *work, int64_t number, int64_t column, int64_t count) {
    unsigned form = *(const unsigned *)work->call->kernel->settings;
    int64_t rows = work->call->kernel->extents[ROW];
    size_t size = (size_t)work->size;
    for (int64_t done = 0; done < rows; done++) {
        int64_t row = form & TDI_UPPER ? rows - 1 - done : done;
        const int64_t at[] = {number, row, column};
        char *value = work->solved + done * work->pitch;
        tdi_cpu_load(work->call, PORT_RIGHT, at, 2, count, value);
        for (int64_t known = 0; known < done + !(form & TDI_UNIT_DIAGONAL); known++) {
            int64_t depth = form & TDI_UPPER ? rows - 1 - known : known;
            tdi_cpu_copy(size, work->factors, 1, work->triangle + (row * rows + depth) * work->size, 0,
                         count);
            if (known == done) {
                tdi_cpu_apply(TDI_OP_DIVIDE, work->dtype, work->difference, value, work->factors, count);
            } else {
                tdi_cpu_apply(TDI_OP_MULTIPLY, work->dtype, work->products, work->factors,
                              work->solved + known * work->pitch, count);
                tdi_cpu_apply(TDI_OP_SUBTRACT, work->dtype, work->difference, value, work->products, count);
            }
            tdi_cpu_copy(size, value, 1, work->difference, 1, count);
        }
        tdi_cpu_store(work->call, PORT_RESULT, at, 2, count, value);
    }
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    const int64_t *extents = call->kernel->extents;
    td_dtype dtype = tdi_cpu_port_dtype(call, PORT_RIGHT);
    int64_t rows = extents[ROW], width = tdi_min(tdi_round_up(extents[COLUMN], TDI_CPU_LANES), TDI_CPU_BLOCK);
    strip work = {.call = call,
                  .dtype = dtype,
                  .size = tdi_dtypes[dtype].size,
                  .pitch = width * tdi_dtypes[dtype].size};
    work.triangle = tdi_cpu_buffer(call->arena, dtype, rows * rows);
    work.solved = tdi_cpu_buffer(call->arena, dtype, rows * width);
    work.factors = tdi_cpu_buffer(call->arena, dtype, width);
    work.products = tdi_cpu_buffer(call->arena, dtype, width);
    work.difference = tdi_cpu_buffer(call->arena, dtype, width);
    if (call->arena->failed) return tdi_fail_memory(error, "eval");
    for (int64_t number = 0; number < extents[BATCH]; number++) {
        tdi_cpu_load_tile(call, PORT_TRIANGLE, (int64_t[]){number, 0, 0}, 1, rows, 2, rows, work.triangle,
                          rows);
        for (int64_t column = 0; column < extents[COLUMN]; column += width)
            substitute_strip(&work, number, column, tdi_min(extents[COLUMN] - column, width));
    }
    return TD_OK;
}

static const tdi_template substitute_template = {
    .name = "substitute",
    .port_names = (const char *const[]){"triangle", "right", "result"},
    .separable = 1 << BATCH | 1 << COLUMN,
    .configure = configure,
    .run = run,
};

static td_tensor *substitute(td_tensor *triangle, td_tensor *right, unsigned form) {
    uint8_t batch = (uint8_t)(td_rank(right) - 2);
    const tdi_port port = {3, {BATCH, ROW, COLUMN}, {batch, 1, 1}, false, 0};
    const tdi_input inputs[] = {{triangle, {3, {BATCH, ROW, DEPTH}, {batch, 1, 1}, false, UINT16_MAX}},
                                {right, port}};
    return tdi_apply(right->context,
                     &(tdi_template_call){.template = &substitute_template,
                                          .inputs = inputs,
                                          .input_count = 2,
                                          .outputs = &(tdi_output){td_dtype_of(right), td_shape(right), port},
                                          .output_count = 1,
                                          .settings = &form,
                                          .settings_size = sizeof form},
                     NULL);
}

td_tensor *tdi_lower_substitute(const tdi_call *call) {
    td_tensor *triangle = call->inputs[0], *right = call->inputs[1];
    unsigned form = *(const unsigned *)call->settings;
    int64_t size = tdi_rows(triangle), split = tdi_split_point(size);
    if (size <= MOST_ROWS) return substitute(triangle, right, form);
    td_tensor *blocked = tdi_blocked_substitute(triangle, right, form);
    if (blocked) return blocked;

    // The half that needs no other comes first: the top of a lower triangle, and the bottom of an upper one.
    const int64_t starts[] = {0, split}, ends[] = {split, size};
    int first = form & TDI_UPPER, second = !first;
    td_scope scope = td_scope_begin(right->context);
    td_tensor *halves[2], *first_rows = tdi_row_range(triangle, starts[first], ends[first]);
    td_tensor *second_rows = tdi_row_range(triangle, starts[second], ends[second]);
    halves[first] = tdi_solve_triangular(tdi_column_range(first_rows, starts[first], ends[first]),
                                         tdi_row_range(right, starts[first], ends[first]), form);
    td_tensor *known = td_matmul(tdi_column_range(second_rows, starts[first], ends[first]), halves[first]);
    halves[second] =
        tdi_solve_triangular(tdi_column_range(second_rows, starts[second], ends[second]),
                             td_subtract(tdi_row_range(right, starts[second], ends[second]), known), form);
    return td_scope_end(scope, tdi_above(halves[0], halves[1]));
}
