// Sorting rows of any size, and top-k.
#include "kernels/sort/order.h"

// Top-k looks at groups first, if they can be this long, in rows longer than a tile or in many of them.
enum { LEAST_GROUP = 4, LONG_ROW = 4096, MANY_ELEMENTS = 1 << 18 };

// For each place in the stable merge of two sorted vectors, its place in their concatenation.
static td_tensor *merge_order(td_tensor *first, td_tensor *second, bool descending) {
    TDI_ACCEPT("sort", first, second);
    int64_t length = td_size(first);
    td_tensor *places = tdi_positions(first->context, TD_DIMS(length + td_size(second)));
    td_tensor *landings = td_add(tdi_search(second, first, (tdi_search_side){.descending = descending}),
                                 tdi_positions(first->context, TD_DIMS(length)));
    td_tensor *landed = tdi_search(landings, places, (tdi_search_side){.right = false});
    td_tensor *next = tdi_pick_along(landings, tdi_index_if(tdi_is_below(landed, length), landed), 0);
    td_tensor *from_first = td_logical_and(tdi_is_below(landed, length), td_equal(next, places));
    return td_where(from_first, landed, tdi_plus(td_subtract(places, landed), length));
}

// For a matrix over more segments than the merge sort's kernels can bind.
static tdi_sorted sort_halves(td_tensor *x, bool descending, tdi_sort_results wanted) {
    int axis = td_dim(x, 0) == 1;
    int64_t half = td_dim(x, axis) / 2;
    if (axis == 1) wanted |= TDI_SORT_KEYS;
    td_scope scope = td_scope_begin(x->context);
    tdi_sorted first = tdi_sort_rows(td_slice(x, axis, 0, half, 1), descending, wanted);
    tdi_sorted second = tdi_sort_rows(td_slice(x, axis, half, TD_OPEN, 1), descending, wanted);
    td_tensor *joined[2] = {NULL, NULL};
    if (wanted & TDI_SORT_KEYS) joined[0] = td_concat(TDI_TENSORS(first.keys, second.keys), axis);
    if (wanted & TDI_SORT_POSITIONS)
        joined[1] = td_concat(TDI_TENSORS(first.positions, tdi_plus(second.positions, axis * half)), axis);
    if (axis == 1) {
        td_tensor *order = merge_order(td_select(first.keys, 0, 0), td_select(second.keys, 0, 0), descending);
        for (int i = 0; i < 2 && joined[i]; i++) joined[i] = tdi_pick_along(joined[i], order, 1);
    }
    tdi_scope_end_all(scope, joined, 2);
    return (tdi_sorted){joined[0], joined[1]};
}

static tdi_sorted sort_whole(td_tensor *x, bool descending, tdi_sort_results wanted) {
    if (tdi_is_poison(x)) return (tdi_sorted){x, x};
    int64_t limit = tdi_span_limit(x->context, tdi_order_dtype(x->context, td_dtype_of(x))) / 2;
    return (td_size(x) > limit ? sort_halves : tdi_merge_sort)(x, descending, wanted);
}

// Rows that begin with the first `k` of each sorted row. Those lie in the `k` groups of neighbours whose best
// elements come first. Candidates stay in the order of their groups, so equal ones keep theirs.
// NOLINTNEXTLINE(misc-no-recursion): each call has a fraction of the length.
static tdi_sorted sort_leaders(td_tensor *x, int64_t k, bool descending, tdi_sort_results wanted) {
    if (tdi_is_poison(x)) return (tdi_sorted){x, x};
    int64_t rows = td_dim(x, 0), length = td_dim(x, 1), group = 1;
    while (4 * group * group * tdi_max(k, 1) <= length) group *= 2;
    if (!k || group < LEAST_GROUP || (length <= LONG_ROW && td_size(x) < MANY_ELEMENTS) ||
        tdi_is_kind(td_dtype_of(x), TDI_KIND_COMPLEX))
        return sort_whole(x, descending, wanted);
    int64_t groups = length / group, rest = length % group;
    bool is_float = tdi_is_kind(tdi_compute_dtype(x), TDI_KIND_FLOAT),
         greatest_first = descending && !is_float;
    td_tensor *grouped = td_reshape(td_slice(x, 1, 0, groups * group, 1), TD_DIMS(rows, groups, group));
    td_tensor *best = tdi_reduce(greatest_first ? TDI_OP_MAXIMUM : TDI_OP_MINIMUM,
                                 is_float ? tdi_order_keys(grouped, descending) : grouped, 1U << 2, false);
    td_tensor *chosen = sort_leaders(best, k, greatest_first, TDI_SORT_POSITIONS).positions;
    chosen = sort_whole(td_slice(chosen, 1, 0, k, 1), false, TDI_SORT_KEYS).keys;
    if (rest) chosen = td_pad(chosen, TD_DIMS(0, 0), TD_DIMS(0, 1), TD_PAD_CONSTANT, tdi_int_like(x, groups));
    td_tensor *candidates =
        td_add(td_expand_dims(tdi_times(chosen, group), 2), tdi_positions(x->context, TD_DIMS(group)));
    candidates = td_slice(td_reshape(candidates, TD_DIMS(rows, -1)), 1, 0, k * group + rest, 1);
    tdi_sorted leaders = sort_leaders(tdi_pick_in_rows(x, candidates), k, descending, wanted);
    if (wanted & TDI_SORT_POSITIONS)
        leaders.positions = tdi_pick_in_rows(candidates, td_slice(leaders.positions, 1, 0, k, 1));
    return leaders;
}

td_tensor *tdi_lower_sort(const tdi_call *call) {
    const tdi_sort_settings *settings = call->settings;
    tdi_sort_results wanted = (tdi_sort_results)settings->wanted;
    tdi_sorted sorted = sort_leaders(call->inputs[0], settings->kept, settings->descending, wanted);
    if (wanted == TDI_SORT_BOTH) call->results[1] = td_slice(sorted.positions, 1, 0, settings->kept, 1);
    return td_slice(wanted & TDI_SORT_KEYS ? sorted.keys : sorted.positions, 1, 0, settings->kept, 1);
}
