// How far one kernel can reach into storage that is larger than a binding.
#include "kernels/kernels.h"

// Kernels find positions with 32-bit arithmetic, and a span must leave room for the view that it starts from.
#define MAX_SPAN ((int64_t)1 << 30)

// A span of two segments touches three at most, which leaves bindings for the indices and the result.
enum { SPAN_SEGMENTS = 2 };

int64_t tdi_span_limit(const td_context *context, td_dtype dtype) {
    if (tdi_on_host(context)) return MAX_SPAN;
    int64_t bytes = SPAN_SEGMENTS * tdi_segment_bytes(&context->graph.limits, INT64_MAX / 4);
    return tdi_min(MAX_SPAN, bytes / tdi_dtypes[dtype].size * tdi_dtypes[dtype].block);
}

double tdi_segments_reached(const td_tensor *x, uint32_t mask, int *widest) {
    const tdi_view *view = &x->edge.view;
    const tdi_dtype_row *row = &tdi_dtypes[x->edge.dtype];
    int64_t total = 0, most = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t reach = mask >> axis & 1 ? tdi_abs(view->strides[axis]) * (view->shape[axis] - 1) : 0;
        total += reach;
        if (reach > most) *widest = axis;
        most = tdi_max(most, reach);
    }
    if (tdi_on_host(x->context)) return 0;
    // Positions have 31 bits, which bounds the reach as small segments would.
    int64_t segment = tdi_min(tdi_segment_bytes(&x->context->graph.limits, INT64_MAX / 4),
                              INT32_MAX / 2 / TDI_MOST_SEGMENTS_REACHED);
    return (double)total * row->size / row->block / (double)segment;
}

td_tensor *tdi_with_near_lines(td_tensor *x, int axis) {
    if (tdi_is_poison(x)) return x;
    int64_t reach = (x->edge.view.shape[axis] - 1) * tdi_abs(x->edge.view.strides[axis]);
    // The widest dtype, since any may lie behind a pending cast.
    bool near = tdi_view_is_contiguous(&x->edge.view) || reach <= tdi_span_limit(x->context, TD_C128);
    return near ? x : tdi_stored(td_copy(x));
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
