#include "kernels/linalg/small.h"

#include <float.h>
#include <string.h>

#include "cpu/cpu.h"
#include "kernels/linalg/blocks.h"

enum { BATCH, ROW, COLUMN, RIGHT_COLUMN, KEPT_ROW, KEPT_COLUMN };
enum { PORT_LEFT, PORT_RIGHT };

// Private memory has two sizes, since an invocation clears all of it. A team is a power of four.
enum { SMALL_SOLO = 80, LARGE_SOLO = 160, SMALL_TEAM = 64, LARGE_TEAM = 256, SMALL_TEAM_ELEMENTS = 4608 };

// What is left of the 16 KiB that every device has, beside a small team's sums and rotations.
enum { SHARED_BYTES = 13 * 1024 };

// A NaN whose payload no arithmetic makes, and which is the same number in both precisions. It lets the check
// for a failure fuse into the kernel, which a second output would not.
static int64_t failure_bits(td_dtype real) { return real == TD_F32 ? 0x7fdeadfa : 0x7ffbd5bf40000000; }

static bool works_in_output(const tdi_small_job *job, td_dtype dtype) {
    bool is_any_size = job->kind == TDI_SMALL_REFLECTION; // One kernel then serves a whole reduction.
    return is_any_size || job->height * job->width * tdi_dtypes[dtype].size > SHARED_BYTES;
}

// Returns how many matrices a workgroup takes.
static int configure_team(tdi_setup *setup, const tdi_small_job *job, td_dtype dtype) {
    int64_t elements = job->height * job->width;
    bool in_output = works_in_output(job, dtype), is_solo = !in_output && elements <= LARGE_SOLO;
    int team = is_solo ? 1 : elements <= SMALL_TEAM_ELEMENTS ? SMALL_TEAM : LARGE_TEAM;
    int64_t solo_capacity = elements <= SMALL_SOLO ? SMALL_SOLO : LARGE_SOLO;
    tdi_setup_constant(setup, "SOLO", is_solo);
    tdi_setup_constant(setup, "IN_OUTPUT", in_output);
    // FXC refuses a barrier in a loop whose end depends on the data. Sweeps after convergence change nothing.
    tdi_setup_constant(setup, "STOPS_EARLY", is_solo || !setup->target->may_be_fxc);
    tdi_setup_constant(setup, "TEAM", team);
    tdi_setup_constant(setup, "LANES", is_solo ? SMALL_TEAM : team);
    // The less workgroup memory a team takes, the more teams run at once.
    int64_t shared_capacity = SHARED_BYTES / tdi_dtypes[dtype].size;
    while (shared_capacity >= 2 * tdi_max(elements, LARGE_SOLO * 2)) shared_capacity /= 2;
    tdi_setup_constant(setup, "CAPACITY", is_solo ? solo_capacity : in_output ? 0 : shared_capacity);
    tdi_setup_define(setup, "space", is_solo ? "private" : "workgroup");
    tdi_setup_uniform(setup, "across",
                      tdi_min(tdi_power_below(setup->extents[COLUMN]), team == LARGE_TEAM ? 16 : 8));
    return is_solo ? SMALL_TEAM : 1;
}

static void include_algorithm(tdi_setup *setup, const tdi_small_job *job) {
    static const char *const files[] = {
        [TDI_SMALL_SOLVE] = "kernels/linalg/lu.wgsl",
        [TDI_SMALL_LU] = "kernels/linalg/lu.wgsl",
        [TDI_SMALL_CHOLESKY] = "kernels/linalg/cholesky.wgsl",
        [TDI_SMALL_QR] = "kernels/linalg/qr.wgsl",
        [TDI_SMALL_REFLECTION] = "kernels/linalg/qr.wgsl",
        [TDI_SMALL_EIGH] = "kernels/linalg/jacobi.wgsl",
        [TDI_SMALL_SVD] = "kernels/linalg/jacobi.wgsl",
    };
    bool has_left_vectors = job->kind == TDI_SMALL_SVD && job->width > setup->extents[COLUMN];
    tdi_setup_constant(setup, "HAS_RIGHT", job->kind == TDI_SMALL_SOLVE);
    tdi_setup_constant(setup, "ONE_COLUMN", job->kind == TDI_SMALL_REFLECTION);
    tdi_setup_constant(setup, "HERMITIAN", job->kind == TDI_SMALL_EIGH);
    tdi_setup_constant(setup, "LEFT_VECTORS", has_left_vectors);
    tdi_setup_constant(setup, "MOST_PAIRS", TDI_LARGEST_JACOBI / 2);
    tdi_setup_uniform(setup, "most_sweeps", TDI_MOST_SWEEPS);
    tdi_setup_include(setup, "kernels/linalg/small.wgsl");
    if (job->kind == TDI_SMALL_QR || job->kind == TDI_SMALL_REFLECTION || has_left_vectors)
        tdi_setup_include(setup, "kernels/linalg/reflect.wgsl");
    tdi_setup_include(setup, files[job->kind]);
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_small_job *job = setup->settings;
    td_dtype dtype = tdi_port_dtype(setup, PORT_LEFT), real = tdi_real_dtype(dtype);
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_dtype(setup, "R", real);
    tdi_setup_constant(setup, "COMPLEX", dtype != real);
    tdi_setup_constant(setup, "FRACTION_BITS", (real == TD_F32 ? FLT_MANT_DIG : DBL_MANT_DIG) - 1);
    tdi_setup_define(setup, "weight", real == TD_F32 ? "magnitude_bits_f32" : "top_f64");
    tdi_setup_scalar(setup, "failure_mark", real, (tdi_scalar){.integer = failure_bits(real)});
    tdi_setup_uniform(setup, "count", setup->extents[BATCH]);
    tdi_setup_uniform(setup, "rows", setup->extents[ROW]);
    tdi_setup_uniform(setup, "columns", setup->extents[COLUMN]);
    tdi_setup_uniform(setup, "height", job->height);
    tdi_setup_uniform(setup, "width", job->width);
    tdi_setup_uniform(setup, "skipped", job->skipped);
    tdi_setup_uniform(setup, "first_kept_row", job->kept.first_row);
    tdi_setup_uniform(setup, "first_kept_column", job->kept.first_column);
    tdi_setup_uniform(setup, "kept_rows", setup->extents[KEPT_ROW]);
    tdi_setup_uniform(setup, "kept_columns", setup->extents[KEPT_COLUMN]);
    tdi_setup_workgroups(setup, tdi_ceil_divide(setup->extents[BATCH], configure_team(setup, job, dtype)));
    include_algorithm(setup, job);
    return TD_OK;
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    const tdi_small_job *job = call->kernel->settings;
    const int64_t *extents = call->kernel->extents;
    td_dtype dtype = tdi_cpu_port_dtype(call, PORT_LEFT);
    int64_t elements = job->height * job->width, size = tdi_dtypes[dtype].size;
    int output = (int)call->kernel->signature->input_count;
    char *raw = tdi_cpu_buffer(call->arena, dtype, elements);
    tdi_host_matrix work = {tdi_cpu_buffer(call->arena, TD_C128, elements), extents[ROW], extents[COLUMN],
                            job};
    if (call->arena->failed) return tdi_fail_memory(error, "eval");
    const tdi_scalar mark = {.integer = failure_bits(tdi_real_dtype(dtype))};
    // A single column is stored as one run.
    int along = job->width == 1 ? 1 : 2;

    for (int64_t number = 0; number < extents[BATCH]; number++) {
        const int64_t origin[] = {number, 0, 0};
        memset(raw, 0, (size_t)(elements * size));
        tdi_cpu_load_tile(call, PORT_LEFT, origin, 1, work.rows, 2, work.columns, raw, job->width);
        if (job->kind == TDI_SMALL_SOLVE)
            tdi_cpu_load_tile(call, PORT_RIGHT, origin, 1, work.rows, 2, extents[RIGHT_COLUMN],
                              raw + work.columns * size, job->width);
        tdi_cpu_convert(dtype, TD_C128, work.elements, raw, elements);
        if (tdi_factorise_on_host(&work))
            tdi_cpu_convert(TD_C128, dtype, raw, work.elements, elements);
        else
            tdi_cpu_copy((size_t)size, raw, 1, &mark, 0, elements);
        for (int64_t row = 0; row < (along == 1 ? 1 : extents[KEPT_ROW]); row++)
            tdi_cpu_store(call, output, (int64_t[]){number, row, 0}, along,
                          extents[along == 1 ? KEPT_ROW : KEPT_COLUMN],
                          raw + ((job->kept.first_row + row) * job->width + job->kept.first_column) * size);
    }
    return TD_OK;
}

#define SMALL_TEMPLATE(name, ...)                                                                            \
    { name, (const char *const[]){__VA_ARGS__, "result"}, 1 << BATCH, configure, run, false }
static const tdi_template templates[] = {
    [TDI_SMALL_SOLVE] = SMALL_TEMPLATE("solve", "left", "right"),
    [TDI_SMALL_LU] = SMALL_TEMPLATE("lu", "left"),
    [TDI_SMALL_CHOLESKY] = SMALL_TEMPLATE("cholesky", "left"),
    [TDI_SMALL_QR] = SMALL_TEMPLATE("qr", "left"),
    [TDI_SMALL_REFLECTION] = SMALL_TEMPLATE("reflection", "left"),
    [TDI_SMALL_EIGH] = SMALL_TEMPLATE("eigh", "left"),
    [TDI_SMALL_SVD] = SMALL_TEMPLATE("svd", "left"),
};

td_tensor *tdi_factorise_small(td_tensor *x, td_tensor *right, tdi_small_job job) {
    const tdi_template *template = &templates[job.kind];
    bool has_right = job.kind == TDI_SMALL_SOLVE;
    TDI_ACCEPT(template->name, x, has_right ? right : x);
    if (td_dim(x, -2) > TDI_LONGEST_COLUMN && tdi_target_of(x)->caps_loops)
        return tdi_refuse(x->context, TD_ERROR_LIMIT,
                          "%s: a software adapter takes up to %d rows, not %" PRId64, template->name,
                          TDI_LONGEST_COLUMN, td_dim(x, -2));
    const tdi_window whole = {0, job.height, 0, job.width}, kept = job.kept.end_row ? job.kept : whole;
    bool in_output = works_in_output(&job, td_dtype_of(x));
    job.kept = in_output ? whole : kept;

    uint8_t batch = (uint8_t)(td_rank(x) - 2);
    const tdi_input inputs[] = {{x, {3, {BATCH, ROW, COLUMN}, {batch, 1, 1}, false, 0}},
                                {right, {3, {BATCH, ROW, RIGHT_COLUMN}, {batch, 1, 1}, false, 0}}};
    const tdi_output output = {td_dtype_of(x),
                               tdi_batch_shape(x, job.kept.end_row - job.kept.first_row,
                                               job.kept.end_column - job.kept.first_column),
                               {3, {BATCH, KEPT_ROW, KEPT_COLUMN}, {batch, 1, 1}, in_output, 0}};
    double steps = (double)td_dim(x, -1) * (job.kind >= TDI_SMALL_EIGH ? TDI_MOST_SWEEPS : 2);
    td_tensor *result = tdi_apply(
        x->context,
        &(tdi_template_call){.template = template,
                             .inputs = inputs,
                             .input_count = 1 + has_right,
                             .outputs = &output,
                             .output_count = 1,
                             .settings = &job,
                             .settings_size = sizeof job,
                             .work = (double)td_size(x) / (double)td_dim(x, -1) * (double)job.width * steps},
        NULL);
    return in_output ? tdi_block(result, kept.first_row, kept.end_row, kept.first_column, kept.end_column)
                     : result;
}

td_tensor *tdi_small_succeeded(td_tensor *result) {
    td_tensor *part = tdi_real_part(result);
    TDI_ACCEPT("eval", part);
    td_dtype real = td_dtype_of(part), bits = real == TD_F32 ? TD_I32 : TD_I64;
    return td_not_equal(tdi_elementwise(TDI_OP_BITCAST, bits, TDI_TENSORS(part)),
                        tdi_int_like(part, failure_bits(real)));
}
