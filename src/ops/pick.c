#include "ops/pick.h"

// Kernels find positions with 32-bit arithmetic, and a span must leave room for the view that it starts from.
#define MAX_SPAN ((int64_t)1 << 30)

// A span of two segments touches three at most, which leaves bindings for the indices and the result.
enum { SPAN_SEGMENTS = 2 };

int64_t tdi_span_limit(const td_context *context, td_dtype dtype) {
    if (tdi_on_host(context)) return MAX_SPAN;
    int64_t bytes = SPAN_SEGMENTS * tdi_segment_bytes(&context->graph.limits, INT64_MAX / 4);
    return tdi_min(MAX_SPAN, bytes / tdi_dtypes[dtype].size * tdi_dtypes[dtype].block);
}

tdi_picks tdi_picks_of(const td_tensor *x) {
    tdi_picks picks = {.shape = td_shape(x)};
    for (int axis = 0; axis < picks.shape.count; axis++) picks.places[axis] = axis;
    return picks;
}

static td_tensor *gather(td_tensor *x, const tdi_picks *picks, int64_t span) {
    const tdi_view *from = &x->edge.view;
    tdi_view source = {.rank = picks->shape.count, .offset = from->offset};
    for (int axis = 0; axis < source.rank; axis++) source.shape[axis] = picks->shape.values[axis];

    td_tensor *offsets = NULL, *least = NULL;
    int indexed = 0;
    bool keeps_sign = true;
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t last = from->shape[axis] - 1, stride = last == 0 ? 0 : from->strides[axis];
        if (!picks->indices[axis]) {
            source.strides[picks->places[axis]] = stride;
            continue;
        }
        td_tensor *index = picks->indices[axis];
        // Cutting has left no more than the sign of an index into a broadcast axis, however long, to matter.
        if (stride == 0) index = td_minimum(index, tdi_int_like(index, 0));
        index = td_astype(index, TD_I32);
        td_tensor *term = tdi_times(index, stride);
        if (stride < 0) {
            source.offset += last * stride;
            term = tdi_plus(term, -last * stride);
        }
        offsets = indexed ? td_add(offsets, term) : term;
        least = indexed ? td_minimum(least, index) : index;
        keeps_sign = indexed++ == 0 && stride > 0;
    }
    td_tensor *view = tdi_view_of(x, x->edge.dtype, &source);
    if (indexed == 0) return view;
    if (!keeps_sign) offsets = td_where(tdi_is_below(least, 0), tdi_int_like(offsets, -1), offsets);
    return tdi_gather(view, offsets, span);
}

// Each half gives zero for the indices of the other.
static td_tensor *pick_from_halves(td_tensor *x, const tdi_picks *picks, int axis) {
    int64_t half = td_dim(x, axis) / 2;
    td_tensor *index = picks->indices[axis], *in_first = tdi_is_below(index, half);
    tdi_picks part = *picks;
    part.indices[axis] = tdi_index_if(in_first, index);
    td_tensor *first = tdi_pick(td_slice(x, axis, 0, half, 1), &part);
    part.indices[axis] = td_maximum(tdi_plus(index, -half), tdi_int_like(index, -1));
    return td_where(in_first, first, tdi_pick(td_slice(x, axis, half, TD_OPEN, 1), &part));
}

td_tensor *tdi_pick(td_tensor *x, const tdi_picks *picks) {
    TDI_ACCEPT("take", x);
    const tdi_view *from = &x->edge.view;
    int64_t span = 1, widest = 0;
    int widest_axis = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        if (!picks->indices[axis]) continue;
        TDI_ACCEPT("take", x, picks->indices[axis]);
        int64_t reach = (from->shape[axis] - 1) * tdi_abs(from->strides[axis]);
        span += reach;
        if (reach > widest) {
            widest = reach;
            widest_axis = axis;
        }
    }
    TDI_CHECK(x->context, tdi_check_shape("take", picks->shape, &error));
    bool empty = td_size(x) == 0;
    for (int axis = 0; axis < picks->shape.count; axis++) empty |= picks->shape.values[axis] == 0;
    if (empty) return td_zeros(x->context, tdi_value_dtype(x->edge.dtype), picks->shape);
    return span > tdi_span_limit(x->context, x->edge.dtype) ? pick_from_halves(x, picks, widest_axis)
                                                            : gather(x, picks, span);
}

td_tensor *tdi_pick_along(td_tensor *x, td_tensor *indices, int axis) {
    TDI_ACCEPT("take", x, indices);
    tdi_picks picks = {0};
    for (int from = 0; from < td_rank(x); from++) {
        picks.places[from] = picks.shape.count;
        td_dims lengths = from == axis ? td_shape(indices) : TD_DIMS(td_dim(x, from));
        for (int i = 0; i < lengths.count; i++) picks.shape.values[picks.shape.count++] = lengths.values[i];
    }
    picks.indices[axis] = tdi_with_unit_axes(indices, 0, td_rank(x) - 1 - axis);
    return tdi_pick(x, &picks);
}

td_tensor *tdi_pick_in_rows(td_tensor *x, td_tensor *columns) {
    TDI_ACCEPT("take", x, columns);
    return tdi_pick(x, &(tdi_picks){.shape = td_shape(columns), .indices = {NULL, columns}});
}

td_tensor *tdi_put(td_tensor *base, tdi_view region, td_tensor *values, td_tensor *offsets, int64_t span) {
    if (tdi_is_poison(base)) return base;
    int64_t limit = tdi_span_limit(base->context, td_dtype_of(base));
    for (int64_t start = 0; start < span; start += limit, region.offset += limit) {
        int64_t piece = tdi_min(limit, span - start);
        td_tensor *within = tdi_plus(offsets, -start);
        base = tdi_write(base, &region, values, tdi_index_if(tdi_is_below(within, piece), within), piece);
    }
    return base;
}

td_tensor *tdi_with_near_lines(td_tensor *x, int axis) {
    if (tdi_is_poison(x)) return x;
    int64_t reach = (x->edge.view.shape[axis] - 1) * tdi_abs(x->edge.view.strides[axis]);
    // The widest dtype, since any may lie behind a pending cast.
    bool near = tdi_view_is_contiguous(&x->edge.view) || reach <= tdi_span_limit(x->context, TD_C128);
    return near ? x : tdi_stored(td_copy(x));
}

td_tensor *tdi_coordinates(td_context *context, int rank, int axis, int64_t length, int64_t reach) {
    td_dims shape = {.count = rank};
    for (int i = 0; i < rank; i++) shape.values[i] = i == axis ? length : 1;
    return td_iota(context, reach <= INT32_MAX / 2 ? TD_I32 : TD_I64, shape);
}

td_tensor *tdi_with_unit_axes(td_tensor *x, int before, int after) {
    if (tdi_is_poison(x) || before + after == 0) return x;
    const tdi_view *from = &x->edge.view;
    tdi_view view = {.rank = before + from->rank + after, .offset = from->offset};
    for (int axis = 0; axis < view.rank; axis++) {
        bool own = axis >= before && axis < before + from->rank;
        view.shape[axis] = own ? from->shape[axis - before] : 1;
        view.strides[axis] = own ? from->strides[axis - before] : 0;
    }
    return tdi_view_of(x, x->edge.dtype, &view);
}

void tdi_scope_end_all(td_scope scope, td_tensor **keep, size_t count) {
    for (size_t i = 0; i < count; i++) td_retain(keep[i]);
    td_scope_end(scope, NULL);
    for (size_t i = 0; i < count; i++) {
        td_tensor *retained = keep[i];
        if (!retained) continue;
        keep[i] = tdi_again(retained);
        td_release(retained);
    }
}

td_status tdi_check_list(const char *op, const char *name, td_dims list, int64_t least, td_error *error) {
    if (list.count < 0 || list.count > TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s has %d values, but a list holds 0 to %d", op, name,
                        list.count, TD_MAX_RANK);
    for (int i = 0; i < list.count; i++) {
        if (list.values[i] < least)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s must be at least %" PRId64 ", but is %s", op,
                            name, least, tdi_show(list).text);
    }
    return TD_OK;
}
