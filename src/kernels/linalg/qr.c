// QR. Where the kernels of blocked/ do not run, the columns of a large matrix are halved until a kernel takes
// them, and reflections are applied many at a time, by matmul.
#include "kernels/linalg/qr.h"

#include <math.h>

#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/small.h"

// Applying more at once would spend most of the work on their zeros.
enum { MOST_AT_ONCE = 128 };

// The reflections take V y from x. Each y is tau v^H times what the earlier ones have left, which is a
// triangular system in the products V^H V.
static td_tensor *reflect_at_once(tdi_reflections product, td_tensor *x, bool adjoint) {
    td_tensor *numbers = tdi_diagonal_numbers(product.packed);
    td_tensor *v = tdi_stored(td_where(tdi_is_below(numbers, 0), product.packed, tdi_is_below(numbers, 1)));
    td_tensor *taus = adjoint ? tdi_adjoint(product.taus) : td_transpose(product.taus);
    td_tensor *weighted = tdi_stored(td_multiply(taus, tdi_adjoint(v)));
    td_tensor *y = tdi_solve_triangular(td_matmul(weighted, v), td_matmul(weighted, x),
                                        (adjoint ? TDI_LOWER : TDI_UPPER) | TDI_UNIT_DIAGONAL);
    return tdi_stored(td_subtract(x, td_matmul(v, y)));
}

// NOLINTBEGIN(misc-no-recursion): each level halves the columns.
td_tensor *tdi_reflect(tdi_reflections product, td_tensor *x, bool adjoint) {
    TDI_ACCEPT("qr", product.packed, product.taus, x);
    td_scope scope = td_scope_begin(x->context);
    int64_t count = tdi_columns(product.taus), split = tdi_split_point(count);
    if (count <= MOST_AT_ONCE) return td_scope_end(scope, reflect_at_once(product, x, adjoint));
    tdi_reflections early = {tdi_column_range(product.packed, 0, split),
                             tdi_column_range(product.taus, 0, split)};
    tdi_reflections late = {tdi_block(product.packed, split, TD_OPEN, split, count),
                            tdi_column_range(product.taus, split, count)};
    if (adjoint) x = tdi_reflect(early, x, true);
    x = tdi_above(tdi_row_range(x, 0, split), tdi_reflect(late, tdi_row_range(x, split, TD_OPEN), adjoint));
    return td_scope_end(scope, adjoint ? x : tdi_reflect(early, x, false));
}

// R lies in `packed` too, on the diagonal and above it. `x` has at least as many rows as columns.
static tdi_reflections triangulate(td_tensor *x) {
    int64_t rows = tdi_rows(x), columns = tdi_columns(x), split = tdi_split_point(columns);
    if (tdi_is_panel(x)) {
        td_tensor *work = tdi_factorise_small(
            x, NULL, (tdi_small_job){.kind = TDI_SMALL_QR, .height = rows + 1, .width = columns});
        return (tdi_reflections){tdi_row_range(work, 0, rows), tdi_row_range(work, rows, TD_OPEN)};
    }
    td_scope scope = td_scope_begin(x->context);
    tdi_reflections left = triangulate(tdi_column_range(x, 0, split));
    td_tensor *right = tdi_reflect(left, tdi_column_range(x, split, columns), true);
    tdi_reflections rest = triangulate(tdi_row_range(right, split, rows));
    td_tensor *results[] = {tdi_beside(left.packed, tdi_above(tdi_row_range(right, 0, split), rest.packed)),
                            tdi_beside(left.taus, rest.taus)};
    tdi_scope_end_all(scope, results, TDI_COUNT(results));
    return (tdi_reflections){results[0], results[1]};
}
// NOLINTEND(misc-no-recursion)

td_tensor *tdi_qr(td_tensor *x, int64_t q_columns, td_tensor **q) {
    *q = x;
    TDI_ACCEPT("qr", x);
    int64_t rows = tdi_rows(x), columns = tdi_columns(x), count = tdi_min(rows, columns);
    int64_t width = columns + q_columns, r_rows = q_columns ? q_columns : count;
    bool is_small = tdi_is_small(x, tdi_max(columns, (int64_t)sqrt((double)rows * (double)width / 2)));
    td_tensor *blocked = is_small ? NULL : tdi_blocked_qr(x, q_columns, q);
    if (blocked) return blocked;
    if (q_columns && width <= 2 * TDI_WIDEST_PANEL && rows * width <= TDI_PANEL_ELEMENTS / 2) {
        td_tensor *work = tdi_factorise_small(
            x, NULL, (tdi_small_job){.kind = TDI_SMALL_QR, .height = rows + 1, .width = width});
        *q = tdi_block(work, 0, rows, columns, width);
        return tdi_block(work, 0, r_rows, 0, columns);
    }
    tdi_reflections product = triangulate(tdi_column_range(x, 0, count));
    td_tensor *r = td_triu(tdi_row_range(product.packed, 0, r_rows), 0);
    if (q_columns) *q = tdi_reflect(product, tdi_stored(tdi_identity_like(x, rows, q_columns)), false);
    return columns > count ? tdi_beside(r, tdi_reflect(product, tdi_column_range(x, count, columns), true))
                           : r;
}

td_tensor *tdi_lower_qr(const tdi_call *call) {
    return tdi_qr(call->inputs[0], *(const int64_t *)call->settings, &call->results[1]);
}
