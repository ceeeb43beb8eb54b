// A stable sort by destination brings repeated indices together, a scan combines each run, and its last
// element is the only one to write. There are no atomics, so every dtype works and results repeat.
#include "kernels/index/scatter.h"

#include "ops/scan.h"
#include "ops/sort.h"

static const tdi_op combining_ops[] = {
    [TD_SCATTER_ADD] = TDI_OP_ADD,
    [TD_SCATTER_MULTIPLY] = TDI_OP_MULTIPLY,
    [TD_SCATTER_MAXIMUM] = TDI_OP_MAXIMUM,
    [TD_SCATTER_MINIMUM] = TDI_OP_MINIMUM,
};

// The picks as a list of destinations, each with a block of the kept axes.
typedef struct {
    tdi_view region; ///< (destination, kept...) in a row-major copy; the first stride is 0.
    td_dims order;   ///< The picks' axes: those of the indices, then the kept ones.
    td_tensor *keys; ///< Each destination's offset from the region, or -1.
    int64_t span;
} scatter_layout;

static scatter_layout lay_out(td_tensor *x, const tdi_picks *picks) {
    tdi_view whole;
    tdi_view_row_major(&whole, td_rank(x), x->edge.view.shape);
    scatter_layout layout = {.region = {.rank = 1, .shape = {1}}, .span = 1};
    td_dims destinations = picks->shape;
    td_tensor *least = tdi_constant_int(x->context, TD_I32, 0);
    layout.keys = least;
    uint32_t kept = 0;
    for (int axis = 0; axis < whole.rank; axis++) {
        td_tensor *index = picks->indices[axis];
        if (index) {
            layout.keys = td_add(layout.keys, tdi_times(index, whole.strides[axis]));
            least = td_minimum(least, index);
            layout.span += (whole.shape[axis] - 1) * whole.strides[axis];
            continue;
        }
        kept |= 1u << picks->places[axis];
        destinations.values[picks->places[axis]] = 1;
        layout.region.shape[layout.region.rank] = whole.shape[axis];
        layout.region.strides[layout.region.rank++] = whole.strides[axis];
    }
    for (uint32_t pass = 0; pass < 2; pass++) {
        for (int axis = 0; axis < destinations.count; axis++) {
            if ((kept >> axis & 1) == pass) layout.order.values[layout.order.count++] = axis;
        }
    }
    td_tensor *keys = td_where(tdi_is_below(least, 0), least, layout.keys);
    layout.keys = td_reshape(td_broadcast_to(keys, destinations), TD_DIMS(1, -1));
    layout.region.shape[0] = td_size(layout.keys);
    return layout;
}

td_tensor *tdi_scatter_into(td_tensor *base, const tdi_call *call) {
    td_tensor *x = call->inputs[0], *values = call->inputs[call->input_count - 1];
    td_dtype dtype = td_dtype_of(values);
    int mode = ((const tdi_pick_settings *)call->settings)->mode;
    tdi_picks picks = tdi_picks_in(call);
    scatter_layout layout = lay_out(x, &picks);
    TDI_ACCEPT(call->name, layout.keys);
    layout.region.offset = td_offset(base);
    td_dims listed = tdi_view_shape(&layout.region);
    values = td_reshape(td_permute(values, layout.order), listed);
    td_tensor *offsets = td_select(layout.keys, 0, 0);

    if (mode != TDI_SCATTER_DISTINCT) {
        tdi_sorted sorted = tdi_sort_rows(layout.keys, false, TDI_SORT_BOTH);
        td_tensor *keys = td_select(sorted.keys, 0, 0), *sources = td_select(sorted.positions, 0, 0);
        values = tdi_pick_along(values, sources, 0);
        if (mode != TD_SCATTER_SET) {
            td_tensor *totals = tdi_scan(call->name, combining_ops[mode], values, 0, keys);
            td_tensor *present = td_reshape(td_permute(tdi_pick(x, &picks), layout.order), listed);
            present = td_astype(tdi_pick_along(present, sources, 0),
                                tdi_is_poison(totals) ? dtype : td_dtype_of(totals));
            values = td_astype(
                tdi_elementwise(combining_ops[mode], td_dtype_of(totals), TDI_TENSORS(present, totals)),
                dtype);
        }
        td_tensor *next = td_pad(td_slice(keys, 0, 1, TD_OPEN, 1), TD_DIMS(0), TD_DIMS(1), TD_PAD_CONSTANT,
                                 td_scalar_int(x->context, -1));
        offsets = tdi_index_if(td_not_equal(keys, next), keys);
    }
    return tdi_put(base, layout.region, values, tdi_with_unit_axes(offsets, 0, listed.count - 1),
                   layout.span);
}

td_tensor *tdi_lower_scatter(const tdi_call *call) {
    td_tensor *x = call->inputs[0];
    bool has_contents = tdi_node_of(x)->kind != TDI_NODE_EMPTY;
    return tdi_scatter_into(has_contents ? td_copy(x) : tdi_empty(x->context, td_dtype_of(x), td_shape(x)),
                            call);
}
