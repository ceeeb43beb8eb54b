// Selection by regular sampling. Short tiles are sorted, and every SPACING-th element of each is a sample.
// The sorted samples give two bounds that enclose the wanted ranks, with few elements strictly between them
// whatever the data. So all shapes are fixed, and nothing waits.
#include "ops/order_statistic.h"

#include "ops/pick.h"

enum { TILE = 1024, SPACING = 16 };

// The elements of each ascending tile that lie strictly between the bounds, and then `high` up to `capacity`.
static td_tensor *between(td_tensor *tiles, td_tensor *starts, td_tensor *high, int64_t capacity) {
    td_context *context = td_context_of(tiles);
    td_tensor *stops = td_maximum(td_count_nonzero(td_less(tiles, high), TD_DIMS(1), false), starts);
    td_tensor *ends = td_cumulative_sum(td_subtract(stops, starts), 0, TD_DTYPE_DEFAULT, false);
    td_tensor *slots = td_iota(context, TD_I64, TD_DIMS(capacity));
    td_tensor *tile = td_searchsorted(td_slice(ends, 0, 0, -1, 1), slots, true);
    td_tensor *column = td_add(slots, td_take(td_subtract(stops, ends), tile, 0));
    td_tensor *indices[] = {tile, td_minimum(column, td_scalar_int(context, TILE - 1))};
    return td_where(td_less(slots, td_select(ends, 0, -1)), td_index(tiles, indices, 2, TD_DIMS(0, 1)), high);
}

tdi_selection tdi_select_ranks(td_tensor *x, td_tensor *rank) {
    td_context *context = td_context_of(x);
    int64_t count = tdi_ceil_divide(td_size(x), TILE), spare = count * TILE - td_size(x);
    if (spare) x = td_pad(x, TD_DIMS(0), TD_DIMS(spare), TD_PAD_CONSTANT, td_max(x, TD_ALL_AXES, false));
    td_tensor *tiles = td_sort(td_reshape(x, TD_DIMS(count, TILE)), 1, false);
    td_tensor *samples =
        td_sort(td_reshape(td_slice(tiles, 1, SPACING - 1, TD_OPEN, SPACING), TD_DIMS(-1)), 0, false);

    // At least (r + 1) * SPACING elements are at most sample r, and at most r * SPACING + `slack` are below
    // it.
    int64_t slack = count * (SPACING - 1);
    td_tensor *spacing = td_scalar_int(context, SPACING), *zero = td_scalar_int(context, 0);
    td_tensor *first = td_floor_divide(tdi_plus(rank, -slack), spacing);
    td_tensor *last = td_floor_divide(tdi_plus(rank, 1), spacing);
    td_tensor *low = td_where(td_less(first, zero), td_min(td_select(tiles, 1, 0), TD_ALL_AXES, false),
                              td_take(samples, td_maximum(first, zero), 0));
    td_tensor *high = td_take(samples, td_minimum(last, td_scalar_int(context, td_size(samples) - 1)), 0);

    td_tensor *starts = td_count_nonzero(td_less_equal(tiles, low), TD_DIMS(1), false);
    td_tensor *parts[] = {td_reshape(low, TD_DIMS(1)),
                          td_sort(between(tiles, starts, high, 2 * slack + 2 * (int64_t)SPACING), 0, false)};
    return (tdi_selection){td_concat(parts, 2, 0), tdi_plus(td_sum(starts, TD_ALL_AXES, false), -1)};
}
