// Pooling, as a reduction over gathered windows: one kernel, with no padded copy.
#include "ops/window.h"

typedef struct {
    td_pool_desc desc;
    tdi_windows windows;
} pooling;

static td_status check_pooling(const char *op, td_tensor *x, int rank, const td_pool_desc *given,
                               pooling *pool, td_error *error) {
    *pool = (pooling){0};
    td_pool_desc *desc = &pool->desc;
    if (!given || !tdi_read_descriptor(desc, sizeof *desc, given) || desc->kernel.count == 0)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: needs a descriptor with its struct_size and a kernel",
                        op);
    td_dims stride = desc->stride.count ? desc->stride : desc->kernel;
    tdi_window_lists lists = {desc->kernel, stride, desc->padding, desc->dilation, false, desc->ceil_mode};
    TDI_TRY(tdi_windows_of(op, x, rank, &lists, &pool->windows, error));
    for (int i = 0; i < rank; i++) {
        if (pool->windows.axes[i].before > pool->windows.axes[i].kernel / 2)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the padding %s is more than half of the kernel %s",
                            op, tdi_show(desc->padding).text, tdi_show(desc->kernel).text);
    }
    return TD_OK;
}

// Where each window starts on spatial axis `i`, in a tensor of `rank` whose axis `i` counts the windows.
static td_tensor *window_starts(td_context *context, const tdi_slide *slide, int rank, int i) {
    int64_t reach = slide->count * slide->stride + slide->kernel * slide->dilation;
    return tdi_plus(tdi_times(tdi_coordinates(context, rank, i, slide->count, reach), slide->stride),
                    -slide->before);
}

typedef struct {
    td_tensor *values;  ///< (leading..., window..., tap...), with zeros for padding.
    td_tensor *outside; ///< Whether a tap is padding; NULL if none is.
    td_tensor *places;  ///< Each tap's row-major position in its channel.
    td_dims axes;       ///< Of the taps.
} taps;

static taps taps_of(td_tensor *x, const tdi_windows *windows) {
    int rank = (int)windows->rank, leading = td_rank(x) - rank;
    tdi_picks picks = tdi_picks_of(x);
    picks.shape.count += rank;
    taps found = {.axes.count = rank};
    bool padded = false;
    for (int i = 0; i < rank; i++) {
        const tdi_slide *slide = &windows->axes[i];
        int64_t extent = (slide->kernel - 1) * slide->dilation + 1;
        td_tensor *steps = tdi_coordinates(x->context, 2 * rank, rank + i, slide->kernel, extent);
        td_tensor *index =
            td_add(window_starts(x->context, slide, 2 * rank, i), tdi_times(steps, slide->dilation));
        td_tensor *wide = td_astype(index, TD_I64);
        index = picks.indices[leading + i] = tdi_index_if(tdi_is_below(index, slide->length), index);
        found.places = i ? td_add(tdi_times(found.places, slide->length), wide) : wide;
        found.outside = i ? td_logical_or(found.outside, tdi_is_below(index, 0)) : tdi_is_below(index, 0);
        found.axes.values[i] = i - rank;
        picks.shape.values[leading + i] = slide->count;
        picks.shape.values[leading + rank + i] = slide->kernel;
        padded |= slide->before > 0 || (slide->count - 1) * slide->stride + extent > slide->length;
    }
    found.values = padded ? tdi_pick(x, &picks) : tdi_window_view(x, windows);
    if (!padded) found.outside = NULL;
    return found;
}

tdi_type tdi_shape_of_pool(const tdi_call *call, size_t result) {
    const tdi_windows *windows = &((const tdi_pool_settings *)call->settings)->windows;
    tdi_type type = tdi_type_of(call->inputs[0]);
    for (int i = 0; i < windows->rank; i++)
        type.shape.values[type.shape.count - windows->rank + i] = windows->axes[i].count;
    if (result == 1) type.dtype = TD_I64;
    return type;
}

td_tensor *tdi_decompose_pool(const tdi_call *call) {
    const tdi_pool_settings *settings = call->settings;
    td_tensor *x = call->inputs[0];
    taps found = taps_of(x, &settings->windows);
    if (settings->op == TDI_OP_ADD) return td_sum(found.values, found.axes, false);
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    td_tensor *least = tdi_filled(x->context, dtype, TD_NO_DIMS, tdi_op_identity(TDI_OP_MAXIMUM, dtype));
    td_tensor *values = found.outside ? td_where(found.outside, least, found.values) : found.values;
    td_tensor *greatest = td_max(values, found.axes, false);
    if (call->result_count == 1) return greatest;
    td_tensor *hit =
        td_logical_or(td_equal(values, tdi_with_unit_axes(greatest, 0, found.axes.count)), td_isnan(values));
    if (found.outside) hit = td_logical_and(hit, td_logical_not(found.outside));
    call->results[1] = td_min(td_where(hit, found.places, tdi_int_like(x, INT64_MAX)), found.axes, false);
    return greatest;
}

static td_tensor *max_pool(const char *op, int rank, td_tensor *x, const td_pool_desc *desc,
                           td_tensor **indices) {
    TDI_ACCEPT(op, x);
    td_context *context = x->context;
    pooling pool;
    TDI_CHECK(context, check_pooling(op, x, rank, desc, &pool, &error));
    tdi_pool_settings settings = {pool.windows, TDI_OP_MAXIMUM};
    td_tensor *results[2];
    tdi_operate_several(
        &(tdi_call){TDI_OPERATION_POOL, op, &x, 1, TDI_SETTINGS(settings), results, indices ? 2 : 1});
    if (indices) *indices = results[1];
    return results[0];
}

static td_tensor *max_pool_with_indices(const char *op, int rank, td_tensor *x, const td_pool_desc *desc,
                                        td_tensor **indices) {
    td_tensor *result = max_pool(op, rank, x, desc, indices);
    if (indices && tdi_is_poison(result)) *indices = result;
    return result;
}

// How many taps of each window an average counts. Those that overhang the padding never do.
static td_tensor *counted_taps(td_context *context, const pooling *pool) {
    if (pool->desc.divisor) return td_scalar_int(context, pool->desc.divisor);
    td_tensor *count = td_scalar_int(context, 1);
    for (int i = 0; i < pool->windows.rank; i++) {
        const tdi_slide *slide = &pool->windows.axes[i];
        int64_t margin = pool->desc.exclude_padding ? 0 : slide->before;
        td_tensor *start = window_starts(context, slide, (int)pool->windows.rank, i);
        td_tensor *end =
            td_minimum(tdi_plus(start, slide->kernel), tdi_int_like(start, slide->length + margin));
        count = td_multiply(count, td_subtract(end, td_maximum(start, tdi_int_like(start, -margin))));
    }
    return count;
}

static td_tensor *average_pool(const char *op, int rank, td_tensor *x, const td_pool_desc *desc) {
    TDI_ACCEPT(op, x);
    td_context *context = x->context;
    pooling pool;
    TDI_CHECK(context, check_pooling(op, x, rank, desc, &pool, &error));
    for (int i = 0; i < rank; i++) {
        if (pool.windows.axes[i].dilation != 1)
            return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: an average takes no dilation", op);
    }
    // Bools and integers average as float64, as in td_mean.
    bool inexact = tdi_is_kind(td_dtype_of(x), TDI_KIND_FLOAT | TDI_KIND_COMPLEX);
    td_dtype dtype = inexact ? tdi_value_dtype(td_dtype_of(x)) : TD_F64, compute = tdi_dtypes[dtype].compute;
    td_scope scope = td_scope_begin(context);
    tdi_pool_settings settings = {pool.windows, TDI_OP_ADD};
    td_tensor *sums =
        tdi_operate(TDI_OPERATION_POOL, op, TDI_TENSORS(td_astype(x, compute)), TDI_SETTINGS(settings));
    return td_scope_end(scope,
                        td_astype(td_divide(sums, td_astype(counted_taps(context, &pool), compute)), dtype));
}

td_tensor *td_max_pool1d(td_tensor *x, const td_pool_desc *desc, td_tensor **indices) {
    return max_pool_with_indices("max_pool1d", 1, x, desc, indices);
}

td_tensor *td_max_pool2d(td_tensor *x, const td_pool_desc *desc, td_tensor **indices) {
    return max_pool_with_indices("max_pool2d", 2, x, desc, indices);
}

td_tensor *td_avg_pool1d(td_tensor *x, const td_pool_desc *desc) {
    return average_pool("avg_pool1d", 1, x, desc);
}
td_tensor *td_avg_pool2d(td_tensor *x, const td_pool_desc *desc) {
    return average_pool("avg_pool2d", 2, x, desc);
}
