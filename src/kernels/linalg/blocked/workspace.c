#include "kernels/linalg/blocked/workspace.h"

#include <ctype.h>
#include <stdio.h>

#include "kernels/linalg/blocked/blocked.h"

// Each source has a group for its rows, and the next one for its columns.
enum { BATCH, ROW, COLUMN, SOURCE_ROW };
enum { PORT_WORK = TDI_MOST_SOURCES };

enum { LOAD_TILE = 32, LOAD_LANES = 256, PRODUCT_TILE = 64 };

// Of workgroup memory, for what a kernel needs beside its invocations' shares.
enum { SPARE_BYTES = 2048 };

int64_t tdi_block_size(const td_tensor *x, int64_t columns) {
    enum { LONGEST_ROW_BYTES = 256 };
    int64_t widest = tdi_min(tdi_target_of(x)->tuning.linalg_block, LONGEST_ROW_BYTES / tdi_number_bytes(x));
    return tdi_min(widest, tdi_max(tdi_power_above(columns), TDI_QUAD));
}

int64_t tdi_affordable_lanes(const td_tensor *x, int64_t wanted, int64_t numbers) {
    const td_limits *limits = &tdi_target_of(x)->device->limits;
    int64_t fitting = (limits->workgroup_bytes - SPARE_BYTES) / tdi_max(numbers * tdi_number_bytes(x), 1);
    return tdi_power_below(tdi_min(wanted, tdi_min(limits->workgroup_invocations, fitting)));
}

bool tdi_runs_blocked(const td_tensor *x) {
    const tdi_target *target = tdi_target_of(x);
    // Emulated f64 would take many seconds to compile.
    bool is_native = tdi_real_dtype(td_dtype_of(x)) == TD_F32 || target->has_native_f64;
    return !target->on_host && target->has_fast_kernels && is_native &&
           target->device->limits.workgroup_invocations >= LOAD_LANES;
}

bool tdi_workspace_fits(const tdi_workspace *space) {
    const td_tensor *x = space->sources[0].tensor;
    return tdi_runs_blocked(x) && space->height <= tdi_span_limit(x->context, td_dtype_of(x)) / space->width;
}

void tdi_add_argument(tdi_step *step, const char *name, int64_t value) {
    tdi_argument *argument = step->arguments;
    while (argument->name) argument++;
    *argument = (tdi_argument){name, value};
}

void tdi_declare_sums(tdi_step *step, int64_t count, int64_t terms) {
    int64_t runs = tdi_min((int64_t)1 << __builtin_ctzll((uint64_t)terms) / 2, step->lanes / count);
    tdi_add_argument(step, "SUM_COUNT", count);
    tdi_add_argument(step, "SUM_RUNS", runs);
    tdi_add_argument(step, "SUM_RUN_LENGTH", terms / runs);
}

static void push(tdi_workspace *space, tdi_step step) {
    tdi_add_argument(&step, "BLOCK", space->block);
    space->failed |= !TDI_PUSH(&space->sources[0].tensor->context->allocator, space->steps, step);
}

static void push_load(tdi_workspace *space) {
    static const char *const names[TDI_MOST_SOURCES][3] = {
        {"HAS_A", "a_row", "a_column"}, {"HAS_B", "b_row", "b_column"}, {"HAS_C", "c_row", "c_column"}};
    int64_t across = tdi_ceil_divide(space->width, LOAD_TILE);
    int64_t height = space->loaded_height ? space->loaded_height : space->height;
    tdi_step load = {"load",
                     {0},
                     LOAD_LANES,
                     across * tdi_ceil_divide(height, LOAD_TILE),
                     {{"TILE", LOAD_TILE}, {"across", across}, {"diagonal", space->diagonal}}};
    for (int i = 0; i < TDI_MOST_SOURCES; i++) {
        tdi_add_argument(&load, names[i][0], space->sources[i].tensor != NULL);
        tdi_add_argument(&load, names[i][1], space->sources[i].row);
        tdi_add_argument(&load, names[i][2], space->sources[i].column);
    }
    push(space, load);
}

void tdi_add_step(tdi_workspace *space, tdi_step step) {
    if (!space->steps.count) push_load(space);
    if (step.workgroups) push(space, step);
}

tdi_step tdi_product_step(const tdi_workspace *space, tdi_block_product product, int64_t lanes,
                          int64_t bytes) {
    tdi_product_kind kind = product.kind;
    int64_t tile_rows = lanes * TDI_QUAD * TDI_QUAD / PRODUCT_TILE;
    int64_t tile_depth =
        tdi_min(bytes / (2 * tdi_number_bytes(space->sources[0].tensor) * PRODUCT_TILE), tile_rows);
    int64_t part_depth = product.part_depth ? product.part_depth : product.depth;
    int64_t across = tdi_ceil_divide(kind == TDI_BLOCK_DIAGONAL ? part_depth : product.columns, PRODUCT_TILE);
    int64_t down = tdi_ceil_divide(kind == TDI_BLOCK_DIAGONAL ? product.span : product.rows, tile_rows);
    return (tdi_step){"product",
                      {"product_tile"},
                      lanes,
                      across * down * tdi_ceil_divide(product.depth, part_depth),
                      {{"ADJOINT", kind != TDI_SUBTRACT && kind != TDI_BLOCK_DIAGONAL},
                       {"PROJECTS", kind == TDI_PROJECT},
                       {"BLOCK_DIAGONAL", kind == TDI_BLOCK_DIAGONAL},
                       {"TILE_ROWS", tile_rows},
                       {"TILE_DEPTH", tile_depth},
                       {"LEFT_FETCHES", tdi_ceil_divide(tile_rows * tile_depth / TDI_QUAD, lanes)},
                       {"RIGHT_FETCHES", tdi_ceil_divide(PRODUCT_TILE * tile_depth / TDI_QUAD, lanes)},
                       {"is_upper", kind == TDI_SUBTRACT_UPPER},
                       {"target_row", product.target.row},
                       {"target_column", product.target.column},
                       {"left_row", product.left.row},
                       {"left_column", product.left.column},
                       {"right_row", product.right.row},
                       {"right_column", product.right.column},
                       {"rows", product.rows},
                       {"columns", product.columns},
                       {"depth", product.depth},
                       {"part_depth", part_depth},
                       {"span", product.span},
                       {"across", across},
                       {"down", down}}};
}

void tdi_add_product(tdi_workspace *space, tdi_block_product product) {
    int64_t tile_rows = product.kind == TDI_PROJECT ? space->block : PRODUCT_TILE;
    tdi_add_step(space, tdi_product_step(space, product, tile_rows * PRODUCT_TILE / TDI_QUAD / TDI_QUAD,
                                         TDI_BASELINE_WORKGROUP_BYTES));
}

static void include(tdi_setup *setup, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "kernels/linalg/blocked/%s.wgsl", name);
    tdi_setup_include(setup, path);
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    static const char *const extents[] = {"height", "width",     "a_rows", "a_columns",
                                          "b_rows", "b_columns", "c_rows", "c_columns"};
    const tdi_step *step = (const tdi_step *)setup->settings + setup->kernel->launch;
    td_dtype dtype = tdi_port_dtype(setup, PORT_WORK), real = tdi_real_dtype(dtype);
    tdi_setup_name(setup, step->kernel);
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_dtype(setup, "R", real);
    tdi_setup_subgroups(setup);
    tdi_setup_constant(setup, "COMPLEX", dtype != real);
    tdi_setup_constant(setup, "SINGLE", real == TD_F32);
    tdi_setup_constant(setup, "LANES", step->lanes);
    for (const tdi_argument *argument = step->arguments;
         argument < step->arguments + TDI_MOST_ARGUMENTS && argument->name; argument++)
        (isupper((unsigned char)*argument->name) ? tdi_setup_constant
                                                 : tdi_setup_uniform)(setup, argument->name, argument->value);
    for (size_t i = 0; !setup->kernel->launch && i < TDI_COUNT(extents); i++)
        tdi_setup_uniform(setup, extents[i], setup->extents[ROW + i]);
    tdi_setup_uniform(setup, "workgroups_each", step->workgroups);
    tdi_setup_workgroups(setup, step->workgroups * setup->extents[BATCH]);
    tdi_port_widen(setup, PORT_WORK, 2, TDI_QUAD);
    include(setup, "common");
    for (size_t i = 0; i < TDI_COUNT(step->helpers) && step->helpers[i]; i++)
        include(setup, step->helpers[i]);
    include(setup, step->kernel);
    return TD_OK;
}

static const tdi_template workspace_template = {
    .name = "factorise",
    .port_names = (const char *const[]){"a", "b", "c", "work"},
    .separable = 1 << BATCH,
    .configure = configure,
};

static td_tensor *apply_steps(const tdi_workspace *space) {
    td_tensor *x = space->sources[0].tensor;
    uint8_t batch = (uint8_t)(td_rank(x) - 2);
    tdi_input inputs[TDI_MOST_SOURCES];
    for (int i = 0; i < TDI_MOST_SOURCES; i++) {
        uint8_t row = (uint8_t)(SOURCE_ROW + 2 * i);
        td_tensor *source = space->sources[i].tensor;
        inputs[i] = (tdi_input){source ? source : tdi_zeros_like(x, 1, 1),
                                {3, {BATCH, row, (uint8_t)(row + 1)}, {batch, 1, 1}, false, 0}};
    }
    const tdi_output output = {td_dtype_of(x),
                               tdi_batch_shape(x, space->height, space->width),
                               {3, {BATCH, ROW, COLUMN}, {batch, 1, 1}, .scratch = true}};
    return tdi_apply_repeatedly(x->context,
                                &(tdi_template_call){.template = &workspace_template,
                                                     .inputs = inputs,
                                                     .input_count = TDI_MOST_SOURCES,
                                                     .outputs = &output,
                                                     .output_count = 1,
                                                     .settings = space->steps.items,
                                                     .settings_size = space->steps.count * sizeof(tdi_step),
                                                     .work = space->work * (double)tdi_batch_size(x)},
                                (int64_t)space->steps.count);
}

td_tensor *tdi_run_steps(tdi_workspace *space) {
    td_context *context = space->sources[0].tensor->context;
    td_tensor *result = space->failed ? &context->out_of_memory : apply_steps(space);
    tdi_free(&context->allocator, space->steps.items);
    return result;
}
