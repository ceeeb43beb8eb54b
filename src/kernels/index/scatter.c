// A scatter that touches much of its target combines it with the totals of every destination
// (kernels/index/totals.h). Any other writes only what it picks: a stable sort by destination brings repeated
// indices together, a scan combines each run, and its last element is the only one to write.
#include "kernels/index/scatter.h"

#include "kernels/index/totals.h"
#include "ops/scan.h"
#include "ops/sort.h"

// A pass over the target is cheap beside a sort if it has up to this many destinations for each pick, or in
// all.
enum { DESTINATIONS_FOR_A_PICK = 8, FEW_ELEMENTS = 1 << 16 };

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
    td_tensor *keys; ///< Each destination's offset from the region, or its number; or -1.
    int64_t span;
} scatter_layout;

// With `numbered`, the keys count over the indexed axes alone.
static scatter_layout lay_out(td_tensor *x, const tdi_picks *picks, bool numbered) {
    td_dims counted = td_shape(x);
    for (int axis = 0; numbered && axis < counted.count; axis++)
        if (!picks->indices[axis]) counted.values[axis] = 1;
    tdi_view whole;
    tdi_view_row_major(&whole, counted.count, counted.values);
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

static td_tensor *write_picked(td_tensor *base, const tdi_call *call) {
    td_tensor *x = call->inputs[0], *values = call->inputs[call->input_count - 1];
    td_dtype dtype = td_dtype_of(values);
    int mode = ((const tdi_pick_settings *)call->settings)->mode;
    tdi_picks picks = tdi_picks_in(call);
    scatter_layout layout = lay_out(x, &picks, false);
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

// Rows for the destinations of `x`, in its shape.
static td_tensor *as_target(td_tensor *rows, td_tensor *x, const tdi_picks *picks, bool has_columns) {
    td_dims shape = {0}, places = {.count = td_rank(x)};
    for (int kept = 0; kept < 2; kept++)
        for (int axis = 0; axis < td_rank(x); axis++) {
            if ((picks->indices[axis] == NULL) != kept) continue;
            places.values[axis] = shape.count;
            shape.values[shape.count++] = kept && !has_columns ? 1 : td_dim(x, axis);
        }
    return td_permute(td_reshape(rows, shape), places);
}

// The last value for each destination wins.
static td_tensor *set_all(td_tensor *x, const tdi_picks *picks, tdi_keyed_rows rows) {
    td_tensor *values = rows.values;
    rows.op = TDI_OP_MAXIMUM;
    rows.values = tdi_positions(x->context, TD_DIMS(td_size(rows.keys), 1));
    td_tensor *last = td_select(tdi_totals_by_atomics(&rows), 1, 0);
    last = td_maximum(last, tdi_int_like(last, -1));
    return td_where(as_target(tdi_is_below(last, 0), x, picks, false), x,
                    as_target(tdi_pick_along(values, last, 0), x, picks, true));
}

// The whole result, or NULL if it is better written in part.
static td_tensor *combine_all(const tdi_call *call, bool in_place) {
    td_tensor *x = call->inputs[0], *values = call->inputs[call->input_count - 1];
    const tdi_target *target = tdi_target_of(x);
    int mode = ((const tdi_pick_settings *)call->settings)->mode;
    int64_t most = tdi_most_totalled(values);
    bool has_cpu_twin = tdi_is_kind(td_dtype_of(values), TDI_KIND_INTEGER);
    if (mode == TDI_SCATTER_DISTINCT || (target->on_host && !has_cpu_twin) || !target->has_fast_kernels ||
        !td_size(values) || td_size(x) > most)
        return NULL;
    tdi_picks picks = tdi_picks_in(call);
    scatter_layout layout = lay_out(x, &picks, true);
    TDI_ACCEPT(call->name, layout.keys);
    int64_t count = td_size(layout.keys), width = td_size(values) / count;
    tdi_keyed_rows rows = {
        combining_ops[mode], td_select(layout.keys, 0, 0),
        tdi_with_near_lines(td_reshape(td_permute(values, layout.order), TD_DIMS(count, width)), 0),
        td_size(x) / width};
    bool is_dense = rows.destinations <= DESTINATIONS_FOR_A_PICK * count || td_size(x) <= FEW_ELEMENTS;
    if (!is_dense && (in_place || width <= target->tuning.scatter_atomic_width)) return NULL;
    if (mode == TD_SCATTER_SET) return set_all(x, &picks, rows);

    td_dtype compute = tdi_compute_dtype(values);
    rows.values = td_astype(rows.values, compute);
    td_tensor *totals = width <= target->tuning.scatter_atomic_width ? tdi_totals_by_atomics(&rows) : NULL;
    if (!totals && (target->on_host || td_size(values) > most)) return NULL;
    totals = as_target(totals ? totals : tdi_totals_by_sorting(&rows), x, &picks, true);
    td_tensor *identity = tdi_filled(x->context, compute, TD_NO_DIMS, tdi_op_identity(rows.op, compute));
    td_tensor *combined = tdi_elementwise(rows.op, compute, TDI_TENSORS(td_astype(x, compute), totals));
    // Arithmetic may flush a subnormal number, even with the identity.
    return td_where(td_equal(totals, identity), x, td_astype(combined, td_dtype_of(values)));
}

td_tensor *tdi_scatter_into(td_tensor *base, const tdi_call *call) {
    td_tensor *whole = combine_all(call, true);
    if (!whole) return write_picked(base, call);
    TDI_ACCEPT(call->name, base, whole);
    tdi_view region = base->edge.view;
    return tdi_write(base, &region, td_reshape(whole, td_shape(base)), NULL, 0);
}

td_tensor *tdi_lower_scatter(const tdi_call *call) {
    td_tensor *x = call->inputs[0];
    bool has_contents = tdi_node_of(x)->kind != TDI_NODE_EMPTY;
    td_tensor *whole = has_contents ? combine_all(call, false) : NULL;
    if (whole) return whole;
    return write_picked(has_contents ? td_copy(x) : tdi_empty(x->context, td_dtype_of(x), td_shape(x)), call);
}
