#include "wgsl/matmul.h"
#include "cpu/cpu.h"
#include "ops/contract.h"
#include "ops/cores.h"
#include "ops/matmul_int8.h"
#include "ops/matmul_norm.h"
#include "ops/ops.h"

enum { BATCH = TDI_MATMUL_BATCH, ROW = TDI_MATMUL_ROW, COLUMN = TDI_MATMUL_COLUMN, DEPTH = TDI_MATMUL_DEPTH };

// About how many lines of one operand share each load of the other: in a tile, and beside a few vectors.
enum { TYPICAL_TILE = 64, FEW_VECTORS = 8, LINES_BESIDE_VECTORS = 8 };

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

static uint16_t reuse_of(int64_t own_lines, int64_t other_lines) {
    int64_t sharing = own_lines <= FEW_VECTORS ? LINES_BESIDE_VECTORS : TYPICAL_TILE;
    return (uint16_t)tdi_min(tdi_ceil_divide(other_lines, sharing), UINT16_MAX);
}

static td_tensor *widened(td_tensor *x, td_dtype dtype) {
    return tdi_value_dtype(td_dtype_of(x)) == dtype ? x : td_astype(x, dtype);
}

static bool may_take_norm(const td_tensor *matrix, const int64_t *extents, td_dtype dtype) {
    const td_context *context = matrix->context;
    return !tdi_on_host(context) && !(context->flags & (TD_CONTEXT_NO_FUSION | TD_CONTEXT_NO_FAST_KERNELS)) &&
           tdi_matmul_can_normalise(&context->info, extents, dtype, td_dtype_of(matrix));
}

// Beside a quantized operand, an f32 one may have any range. Returns the factors by which the product is then
// too small, or NULL.
static td_tensor *fit_for_cores(td_tensor **a, td_tensor **b, tdi_contraction axes, td_dims shape) {
    bool fits_a = tdi_is_quantized(td_dtype_of(*b));
    if (fits_a == tdi_is_quantized(td_dtype_of(*a))) return NULL;
    for (int axis = axes.batch; axis < shape.count; axis++)
        if ((axis < axes.batch + axes.row) != fits_a) shape.values[axis] = 1;
    uint32_t depth = ((1U << axes.depth) - 1) << (axes.batch + (fits_a ? axes.row : 0));
    return td_reshape(tdi_fit_f16(fits_a ? a : b, depth), shape);
}

// The product in the compute dtype, of operands that are not empty.
static td_tensor *multiply(td_tensor *a, td_tensor *b, tdi_contraction axes, td_dtype dtype, td_dims shape) {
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
    int64_t parts = tdi_on_host(context) ? 1 : tdi_matmul_parts(&context->info, extents, dtype, on_cores);
    if (parts > 1) {
        output.shape = TD_DIMS(parts, extents[BATCH], extents[ROW], extents[COLUMN]);
        output.port = (tdi_port){4, {TDI_MATMUL_PART, BATCH, ROW, COLUMN}, {1, 1, 1, 1}, .scratch = false};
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
    if (parts == 1 && may_take_norm(b, extents, dtype) &&
        tdi_take_pending_norm(a, along_depth, &inputs[0], &inputs[2])) {
        call.template = &normalising_template;
        call.input_count = TDI_COUNT(inputs);
    }
    td_tensor *product = tdi_apply(context, &call, NULL);
    if (parts > 1) product = td_reshape(tdi_reduce(TDI_OP_ADD, product, 1, false), shape);
    return factors ? td_multiply(product, factors) : product;
}

// Halves the depth until a kernel can bind all that one sum reads.
// NOLINTNEXTLINE(misc-no-recursion)
static td_tensor *multiply_halves(td_tensor *a, td_tensor *b, tdi_contraction axes, td_dtype dtype,
                                  td_dims shape) {
    TDI_ACCEPT("matmul", a, b);
    int in_a = axes.batch + axes.row, in_b = axes.batch, widest_of_a = in_a, widest_of_b = in_b;
    uint32_t depth = (1U << axes.depth) - 1;
    double of_a = tdi_segments_reached(a, depth << in_a, &widest_of_a);
    double of_b = tdi_segments_reached(b, depth << in_b, &widest_of_b);
    if (of_a + of_b <= TDI_MOST_SEGMENTS_REACHED - 1) return multiply(a, b, axes, dtype, shape);
    int axis = of_a > of_b ? widest_of_a - in_a : widest_of_b - in_b;
    int64_t half = td_dim(a, in_a + axis) / 2;
    td_tensor *first = multiply_halves(td_slice(a, in_a + axis, 0, half, 1),
                                       td_slice(b, in_b + axis, 0, half, 1), axes, dtype, shape);
    return td_add(first, multiply_halves(td_slice(a, in_a + axis, half, TD_OPEN, 1),
                                         td_slice(b, in_b + axis, half, TD_OPEN, 1), axes, dtype, shape));
}

td_tensor *tdi_contract(td_tensor *a, td_tensor *b, tdi_contraction axes) {
    TDI_ACCEPT("matmul", a, b);
    td_context *context = a->context;
    int rank = axes.batch + axes.row + axes.column;
    if (rank > TD_MAX_RANK)
        return tdi_refuse(context, TD_ERROR_LIMIT, "matmul: the result would have %d axes; the limit is %d",
                          rank, TD_MAX_RANK);
    td_dims shape = td_shape(a);
    shape.count = axes.batch + axes.row;
    for (int axis = axes.batch + axes.depth; axis < td_rank(b); axis++)
        shape.values[shape.count++] = td_dim(b, axis);
    TDI_CHECK(context, tdi_check_shape("matmul", shape, &error));
    td_dtype dtype = tdi_value_dtype(td_dtype_of(a));
    if (td_size(a) == 0 || td_size(b) == 0) return td_zeros(context, dtype, shape);
    td_scope scope = td_scope_begin(context);
    td_tensor *product = dtype == TD_F32 ? tdi_contract_int8(a, b, axes, shape) : NULL;
    if (!product) product = multiply_halves(a, b, axes, tdi_dtypes[dtype].compute, shape);
    return td_scope_end(scope, widened(product, dtype));
}

// The length of the batch axis that is `from_end` before the matrix axes; 1 if `x` has none such.
static int64_t batch_length(const td_tensor *x, int from_end) {
    return from_end < td_rank(x) - 2 ? td_dim(x, td_rank(x) - 3 - from_end) : 1;
}

static td_tensor *with_batch(td_tensor *x, td_dims batch) {
    batch.values[batch.count++] = td_dim(x, -2);
    batch.values[batch.count++] = td_dim(x, -1);
    return td_broadcast_to(x, batch);
}

// Broadcasts the batch axes of two operands of rank 2 or more, which `shown_a` and `shown_b` stand for.
static td_tensor *multiply_batches(td_tensor *a, td_tensor *b, td_dims shown_a, td_dims shown_b) {
    TDI_ACCEPT("matmul", a, b);
    if (td_dim(a, -1) != td_dim(b, -2))
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "matmul: inner sizes differ: %s @ %s",
                          tdi_show(shown_a).text, tdi_show(shown_b).text);
    td_dims batch = {.count = (int32_t)tdi_max(td_rank(a), td_rank(b)) - 2};
    int folded = 0;
    for (int from_end = 0; from_end < batch.count; from_end++) {
        int64_t of_a = batch_length(a, from_end), of_b = batch_length(b, from_end);
        if (of_a != of_b && of_a != 1 && of_b != 1)
            return tdi_refuse(a->context, TD_ERROR_SHAPE, "matmul: the batch axes do not broadcast: %s @ %s",
                              tdi_show(shown_a).text, tdi_show(shown_b).text);
        batch.values[batch.count - 1 - from_end] = of_a == 1 ? of_b : of_a;
        folded += of_b == 1 && folded == from_end;
    }
    // The last batch axes, over which `b` stays the same, count as rows: one tall product reads it less
    // often.
    a = with_batch(a, batch);
    batch.count -= folded;
    for (; folded && td_rank(b) > 2 && td_dim(b, -3) == 1; folded--) b = td_squeeze(b, TD_DIMS(-3));
    return tdi_contract(
        a, with_batch(b, batch),
        (tdi_contraction){(uint8_t)batch.count, (uint8_t)(td_rank(a) - 1 - batch.count), 1, 1});
}

static td_tensor *as_operand(td_tensor *x, td_dtype dtype, int vector_axis) {
    if (tdi_value_dtype(td_dtype_of(x)) != dtype) x = tdi_convert("matmul", x, dtype);
    return td_rank(x) == 1 ? td_expand_dims(x, vector_axis) : x;
}

td_tensor *td_matmul(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("matmul", a, b);
    if (td_rank(a) == 0 || td_rank(b) == 0)
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "matmul: an operand has no axes: %s @ %s",
                          tdi_show(td_shape(a)).text, tdi_show(td_shape(b)).text);
    td_scope scope = td_scope_begin(a->context);
    td_dtype dtype = td_promote_types(td_dtype_of(a), td_dtype_of(b));
    td_tensor *product =
        multiply_batches(as_operand(a, dtype, 0), as_operand(b, dtype, 1), td_shape(a), td_shape(b));
    if (td_rank(a) == 1) product = td_squeeze(product, TD_DIMS(-2));
    if (td_rank(b) == 1) product = td_squeeze(product, TD_DIMS(-1));
    return td_scope_end(scope, product);
}
