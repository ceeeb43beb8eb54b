#include "kernels/matmul/lower.h"

#include "kernels/cores/cores.h"
#include "kernels/matmul/matmul.h"

enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN, DEPTH = TDI_MATMUL_DEPTH };

// About how many rows or columns of one operand share each load of the other: in a tile, and beside a few
// vectors.
enum { TYPICAL_TILE = 64, FEW_VECTORS = 8, OUTPUTS_BESIDE_VECTORS = 8 };

static const tdi_template matmul_template = {
    .name = "matmul",
    .port_names = (const char *const[]){"a", "b", "product"},
    .separable = 1U << BATCH | 1U << ROW | 1U << COLUMN,
    .configure = tdi_matmul_configure,
    .run = tdi_cpu_matmul,
};

static const tdi_template normalising_template = {
    .name = "norm_matmul",
    .port_names = (const char *const[]){"a", "b", "squares", "count", "epsilon", "product"},
    .separable = 1U << COLUMN,
    .configure = tdi_matmul_configure,
};

static int64_t count_of(const int64_t *lengths, int count) {
    int64_t product = 1;
    for (int axis = 0; axis < count; axis++) product *= lengths[axis];
    return product;
}

static uint16_t reuse_of(int64_t own_length, int64_t other_length) {
    int64_t sharing = own_length <= FEW_VECTORS ? OUTPUTS_BESIDE_VECTORS : TYPICAL_TILE;
    return (uint16_t)tdi_min(tdi_ceil_divide(other_length, sharing), UINT16_MAX);
}

static td_tensor *widened(td_tensor *x, td_dtype dtype) {
    return tdi_value_dtype(td_dtype_of(x)) == dtype ? x : td_astype(x, dtype);
}

void tdi_norm_inputs(const tdi_norm *norm, tdi_port port, tdi_input *unscaled, tdi_input factor[3]) {
    // Every workgroup loads these, but they are one multiplication each, which is never worth a kernel.
    port.reuse = 1;
    *unscaled = (tdi_input){norm->unscaled, port};
    factor[0] = (tdi_input){norm->squares, port};
    factor[1] = (tdi_input){norm->count, {0}};
    factor[2] = (tdi_input){norm->epsilon, {0}};
}

// Beside a quantized operand, an f32 one may have any range, unless the context takes f16's for all. Returns
// the factors by which the product is then too small, or NULL.
static td_tensor *fit_for_cores(td_tensor **a, td_tensor **b, tdi_contraction axes, td_dims shape) {
    bool fits_a = tdi_is_quantized(td_dtype_of(*b));
    if (fits_a == tdi_is_quantized(td_dtype_of(*a)) || tdi_target_of(*a)->may_round_to_f16) return NULL;
    for (int axis = axes.batch; axis < shape.count; axis++)
        if ((axis < axes.batch + axes.row) != fits_a) shape.values[axis] = 1;
    uint32_t depth = ((1U << axes.depth) - 1) << (axes.batch + (fits_a ? axes.row : 0));
    return td_reshape(tdi_fit_f16(fits_a ? a : b, depth), shape);
}

static td_tensor *multiply(const tdi_product *job) {
    td_tensor *a = job->a, *b = job->b;
    tdi_contraction axes = job->axes;
    td_dtype dtype = job->result.dtype;
    td_dims shape = job->result.shape;
    td_context *context = a->context;
    const int64_t *lengths = a->edge.view.shape;
    int64_t extents[TDI_MATMUL_GROUPS] = {
        [BATCH] = count_of(lengths, axes.batch),
        [ROW] = count_of(lengths + axes.batch, axes.row),
        [DEPTH] = count_of(lengths + axes.batch + axes.row, axes.depth),
        [COLUMN] = count_of(b->edge.view.shape + axes.batch + axes.depth, axes.column),
    };
    tdi_cores cores;
    bool on_cores = tdi_cores_take_product(a, b, extents[ROW], extents[COLUMN], &cores);
    td_tensor *factors = on_cores ? fit_for_cores(&a, &b, axes, shape) : NULL;
    if (on_cores) tdi_cores_prepare(&a, &b, axes, &cores);
    tdi_input inputs[5] = {
        {widened(a, dtype),
         {3,
          {BATCH, ROW, DEPTH},
          {axes.batch, axes.row, axes.depth},
          .reuse = reuse_of(extents[ROW], extents[COLUMN])}},
        {widened(b, dtype),
         {3,
          {BATCH, DEPTH, COLUMN},
          {axes.batch, axes.depth, axes.column},
          .reuse = reuse_of(extents[COLUMN], extents[ROW])}},
    };
    tdi_output output = {
        dtype, shape, {3, {BATCH, ROW, COLUMN}, {axes.batch, axes.row, axes.column}, .scratch = false}};
    int64_t splits = tdi_on_host(context) ? 1 : tdi_matmul_splits(context->target, extents, dtype, on_cores);
    if (splits > 1) {
        output.shape = TD_DIMS(splits, extents[BATCH], extents[ROW], extents[COLUMN]);
        output.port = (tdi_port){4, {TDI_MATMUL_SPLIT, BATCH, ROW, COLUMN}, {1, 1, 1, 1}, .scratch = false};
    }
    tdi_template_call call = {.template = &matmul_template,
                              .inputs = inputs,
                              .input_count = 2,
                              .outputs = &output,
                              .output_count = 1,
                              .settings = &cores,
                              .settings_size = on_cores ? sizeof cores : 0,
                              .work = 2.0 * (double)td_size(a) * (double)extents[COLUMN]};
    const tdi_port along_depth = {3, {BATCH, ROW, DEPTH}, {0, 0, 1}, .scratch = false};
    if (splits == 1 && job->norm &&
        tdi_matmul_can_normalise(context->target, extents, dtype, td_dtype_of(b))) {
        tdi_norm_inputs(job->norm, along_depth, &inputs[0], &inputs[2]);
        call.template = &normalising_template;
        call.input_count = TDI_COUNT(inputs);
    }
    td_tensor *product = tdi_apply(context, &call, NULL);
    if (splits > 1) product = td_reshape(tdi_reduce(TDI_OP_ADD, product, 1, false), shape);
    return factors ? td_multiply(product, factors) : product;
}

// Halves the depth until a kernel can bind all that one sum reads.
// NOLINTNEXTLINE(misc-no-recursion)
static td_tensor *multiply_halves(const tdi_product *job) {
    td_tensor *a = job->a, *b = job->b;
    tdi_contraction axes = job->axes;
    TDI_ACCEPT("matmul", a, b);
    int in_a = axes.batch + axes.row, in_b = axes.batch, widest_of_a = in_a, widest_of_b = in_b;
    uint32_t depth = (1U << axes.depth) - 1;
    double of_a = tdi_segments_reached(a, depth << in_a, &widest_of_a);
    double of_b = tdi_segments_reached(b, depth << in_b, &widest_of_b);
    if (of_a + of_b <= TDI_MOST_SEGMENTS_REACHED - 1) return multiply(job);
    int axis = of_a > of_b ? widest_of_a - in_a : widest_of_b - in_b;
    int64_t half = td_dim(a, in_a + axis) / 2;
    tdi_product first = {td_slice(a, in_a + axis, 0, half, 1), td_slice(b, in_b + axis, 0, half, 1), axes,
                         job->result, NULL};
    tdi_product second = {td_slice(a, in_a + axis, half, TD_OPEN, 1),
                          td_slice(b, in_b + axis, half, TD_OPEN, 1), axes, job->result, NULL};
    td_tensor *sum = multiply_halves(&first);
    return td_add(sum, multiply_halves(&second));
}

td_tensor *tdi_lower_product(const tdi_call *call, const tdi_norm *norm) {
    tdi_product job = {call->inputs[0], call->inputs[1], *(const tdi_contraction *)call->settings,
                       tdi_shape_of_contract(call, 0), norm};
    td_tensor *product = tdi_lower_int8_product(&job);
    return product ? product : multiply_halves(&job);
}

td_tensor *tdi_lower_contract(const tdi_call *call) { return tdi_lower_product(call, NULL); }
