// Picking as a gather: a load that computed offsets move.
#include "kernels/kernels.h"

static td_tensor *gather(td_tensor *x, const tdi_picks *picks, int64_t span) {
    const tdi_view *from = &x->edge.view;
    tdi_view source = {.rank = picks->shape.count, .offset = from->offset};
    for (int axis = 0; axis < source.rank; axis++) source.shape[axis] = picks->shape.values[axis];

    td_tensor *offsets = NULL, *least = NULL;
    int indexed = 0;
    int64_t all_strides = 0;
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
        all_strides |= stride;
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
    return tdi_gather(view, offsets, span, (int32_t)(all_strides & -all_strides));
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

td_tensor *tdi_lower_pick(const tdi_call *call) {
    td_tensor *x = call->inputs[0];
    tdi_picks picks = tdi_picks_in(call);
    const tdi_view *from = &x->edge.view;
    int64_t span = 1, widest = 0;
    int widest_axis = 0;
    for (int axis = 0; axis < from->rank; axis++) {
        int64_t reach = picks.indices[axis] ? (from->shape[axis] - 1) * tdi_abs(from->strides[axis]) : 0;
        span += reach;
        if (reach > widest) {
            widest = reach;
            widest_axis = axis;
        }
    }
    return span > tdi_span_limit(x->context, x->edge.dtype) ? pick_from_halves(x, &picks, widest_axis)
                                                            : gather(x, &picks, span);
}
