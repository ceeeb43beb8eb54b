// Pooling, as a reduction over gathered windows: one kernel, with no padded copy.
#include "ops/window.h"

typedef struct {
    td_pool_desc desc;
    tdi_windows windows;
    int leading; ///< The axes before the spatial ones.
} pooling;

static td_status check_pooling(const char *op, td_tensor *x, int rank, const td_pool_desc *given,
                               pooling *pool, td_error *error) {
    *pool = (pooling){.leading = td_rank(x) - rank};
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

static taps taps_of(td_tensor *x, const pooling *pool) {
    int rank = pool->windows.rank;
    tdi_picks picks = tdi_picks_of(x);
    picks.shape.count += rank;
    taps found = {.axes.count = rank};
    bool padded = false;
    for (int i = 0; i < rank; i++) {
        const tdi_slide *slide = &pool->windows.axes[i];
        int64_t extent = (slide->kernel - 1) * slide->dilation + 1;
        td_tensor *steps = tdi_coordinates(x->context, 2 * rank, rank + i, slide->kernel, extent);
        td_tensor *index =
            td_add(window_starts(x->context, slide, 2 * rank, i), tdi_times(steps, slide->dilation));
        td_tensor *wide = td_astype(index, TD_I64);
        index = picks.indices[pool->leading + i] = tdi_index_if(tdi_is_below(index, slide->length), index);
        found.places = i ? td_add(tdi_times(found.places, slide->length), wide) : wide;
        found.outside = i ? td_logical_or(found.outside, tdi_is_below(index, 0)) : tdi_is_below(index, 0);
        found.axes.values[i] = i - rank;
        picks.shape.values[pool->leading + i] = slide->count;
        picks.shape.values[pool->leading + rank + i] = slide->kernel;
        padded |= slide->before > 0 || (slide->count - 1) * slide->stride + extent > slide->length;
    }
    found.values = padded ? tdi_pick(x, &picks) : tdi_window_view(x, &pool->windows);
    if (!padded) found.outside = NULL;
    return found;
}

static td_tensor *max_pool(const char *op, int rank, td_tensor *x, const td_pool_desc *desc,
                           td_tensor **indices) {
    TDI_ACCEPT(op, x);
    td_context *context = x->context;
    pooling pool;
    TDI_CHECK(context, check_pooling(op, x, rank, desc, &pool, &error));
    td_dtype dtype = tdi_value_dtype(td_dtype_of(x));
    td_scope scope = td_scope_begin(context);
    taps found = taps_of(x, &pool);
    td_tensor *least = tdi_filled(context, dtype, TD_NO_DIMS, tdi_op_identity(TDI_OP_MAXIMUM, dtype));
    td_tensor *values = found.outside ? td_where(found.outside, least, found.values) : found.values;
    td_tensor *results[2] = {td_max(values, found.axes, false), NULL};
    if (indices) {
        td_tensor *hit =
            td_logical_or(td_equal(values, tdi_with_unit_axes(results[0], 0, rank)), td_isnan(values));
        if (found.outside) hit = td_logical_and(hit, td_logical_not(found.outside));
        results[1] =
            td_min(td_where(hit, found.places, td_scalar_int(context, INT64_MAX)), found.axes, false);
    }
    tdi_scope_end_all(scope, results, TDI_COUNT(results));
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
        td_tensor *start = window_starts(context, slide, pool->windows.rank, i);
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
    taps found = taps_of(x, &pool);
    td_tensor *sums = td_sum(td_astype(found.values, compute), found.axes, false);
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
