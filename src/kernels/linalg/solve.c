// LU and Cholesky, and what follows from them. A small matrix takes one kernel, and a large one those of
// blocked/. Where they do not run, it is halved until one kernel takes the part, so that nearly all the work
// is matmul.
#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/small.h"

typedef struct {
    td_tensor *packed; ///< L below the diagonal, U on it and above.
    td_tensor *order;  ///< A column of i32: the row that each came from.
    td_tensor *parity; ///< The sign of that permutation, as a 1 x 1 matrix.
} lu_factors;

static td_tensor *reordered(td_tensor *x, td_tensor *order) {
    TDI_ACCEPT("solve", x, order);
    tdi_picks picks = tdi_picks_of(x);
    picks.indices[td_rank(x) - 2] = order;
    return tdi_pick(x, &picks);
}

static lu_factors factorise_panel(td_tensor *x) {
    int64_t rows = tdi_rows(x), columns = tdi_columns(x);
    td_tensor *work = tdi_factorise_small(
        x, NULL, (tdi_small_job){.kind = TDI_SMALL_LU, .height = rows + 1, .width = columns + 1});
    return (lu_factors){
        tdi_block(work, 0, rows, 0, columns),
        tdi_stored(td_astype(tdi_real_part(tdi_block(work, 0, rows, columns, TD_OPEN)), TD_I32)),
        tdi_block(work, rows, TD_OPEN, 0, 1)};
}

// NOLINTBEGIN(misc-no-recursion): each level halves the columns.
static lu_factors factorise(td_tensor *x) {
    if (tdi_is_panel(x)) return factorise_panel(x);
    td_scope scope = td_scope_begin(x->context);
    int64_t split = tdi_split_point(tdi_columns(x));
    lu_factors left = factorise(tdi_column_range(x, 0, split));
    td_tensor *corner = tdi_row_range(left.packed, 0, split),
              *below = tdi_row_range(left.packed, split, TD_OPEN);
    td_tensor *right = tdi_stored(reordered(tdi_column_range(x, split, TD_OPEN), left.order));
    td_tensor *top =
        tdi_solve_triangular(corner, tdi_row_range(right, 0, split), TDI_LOWER | TDI_UNIT_DIAGONAL);
    lu_factors rest =
        factorise(tdi_stored(td_subtract(tdi_row_range(right, split, TD_OPEN), td_matmul(below, top))));
    td_tensor *results[] = {
        tdi_above(tdi_beside(corner, top), tdi_beside(reordered(below, rest.order), rest.packed)),
        tdi_above(tdi_row_range(left.order, 0, split),
                  reordered(tdi_row_range(left.order, split, TD_OPEN), rest.order)),
        td_multiply(left.parity, rest.parity),
    };
    tdi_scope_end_all(scope, results, TDI_COUNT(results));
    return (lu_factors){results[0], results[1], results[2]};
}

// A failure in one part makes the later ones NaN; `*ok` gathers the parts' own verdicts.
static td_tensor *cholesky_lower(td_tensor *x, td_tensor **ok) {
    *ok = x;
    TDI_ACCEPT("cholesky", x);
    int64_t size = tdi_rows(x), split = tdi_split_point(size);
    td_tensor *blocked = tdi_is_small(x, size) ? NULL : tdi_blocked_cholesky(x, ok);
    if (blocked) return blocked;
    if (size <= TDI_WIDEST_PANEL) {
        td_tensor *lower = tdi_factorise_small(
            x, NULL, (tdi_small_job){.kind = TDI_SMALL_CHOLESKY, .height = size, .width = size});
        *ok = tdi_small_succeeded(lower);
        return lower;
    }
    td_scope scope = td_scope_begin(x->context);
    td_tensor *corner_ok, *rest_ok, *corner = cholesky_lower(tdi_block(x, 0, split, 0, split), &corner_ok);
    td_tensor *top =
        tdi_solve_triangular(corner, tdi_adjoint(tdi_block(x, split, size, 0, split)), TDI_LOWER);
    td_tensor *below = tdi_adjoint(top);
    td_tensor *rest =
        cholesky_lower(td_subtract(tdi_block(x, split, size, split, size), td_matmul(below, top)), &rest_ok);
    td_tensor *results[] = {
        tdi_above(tdi_beside(corner, tdi_zeros_like(x, split, size - split)), tdi_beside(below, rest)),
        td_logical_and(tdi_block(corner_ok, 0, 1, 0, 1), tdi_block(rest_ok, 0, 1, 0, 1)),
    };
    return tdi_deliver(scope, results, &ok, TDI_COUNT(results));
}
// NOLINTEND(misc-no-recursion)

td_tensor *tdi_lower_cholesky(const tdi_call *call) {
    td_tensor *ok, *lower = cholesky_lower(call->inputs[0], &ok);
    return tdi_require_matrices(call->name, lower, ok, TDI_INDEFINITE);
}

// A matrix that the whole batch shares is factorised once, beside all right sides.
static td_tensor *solve_blocked(td_tensor *a, td_tensor *b, td_tensor **ok) {
    int64_t size = tdi_rows(a);
    if (tdi_batch_size(a) > 1 || tdi_batch_size(b) == 1) {
        a = td_broadcast_to(a, tdi_batch_shape(b, size, size));
        return tdi_is_poison(a) ? NULL : tdi_blocked_solve(a, b, ok);
    }
    td_tensor *beside = td_moveaxis(b, TD_DIMS(-2), TD_DIMS(0)),
              *wide = td_reshape(beside, TD_DIMS(size, -1));
    a = td_reshape(a, TD_DIMS(size, size));
    td_tensor *x = tdi_is_poison(a) || tdi_is_poison(wide) ? NULL : tdi_blocked_solve(a, wide, ok);
    return x ? td_moveaxis(td_reshape(x, td_shape(beside)), TD_DIMS(0), TD_DIMS(-2)) : NULL;
}

td_tensor *tdi_lower_solve(const tdi_call *call) {
    const char *op = call->name;
    td_tensor *a = call->inputs[0], *b = call->inputs[1];
    int64_t size = tdi_rows(a), width = size + tdi_columns(b);
    td_dims square = tdi_batch_shape(b, size, size);
    bool is_one_kernel = size <= TDI_WIDEST_PANEL && width <= 2 * TDI_WIDEST_PANEL;
    td_tensor *ok, *blocked = is_one_kernel && tdi_is_small(a, size) ? NULL : solve_blocked(a, b, &ok);
    if (blocked) return tdi_require_matrices(op, blocked, ok, TDI_SINGULAR);
    if (is_one_kernel) {
        tdi_small_job job = {
            .kind = TDI_SMALL_SOLVE, .height = size, .width = width, .kept = {0, size, size, width}};
        td_tensor *x = tdi_factorise_small(td_broadcast_to(a, square), b, job);
        return tdi_require_matrices(op, x, tdi_small_succeeded(x), TDI_SINGULAR);
    }
    lu_factors factors = factorise(a);
    td_tensor *packed = td_broadcast_to(factors.packed, square);
    td_tensor *halfway =
        tdi_solve_triangular(packed, tdi_stored(reordered(b, factors.order)), TDI_LOWER | TDI_UNIT_DIAGONAL);
    ok = td_all(td_expand_dims(td_diagonal(factors.packed, 0), -1), TD_DIMS(-2), true);
    return tdi_require_matrices(op, tdi_solve_triangular(packed, halfway, TDI_UPPER), ok, TDI_SINGULAR);
}

// Fills the sign and the logarithm. `pivots` are from tdi_blocked_pivots, or NULL.
static void signed_logarithm(td_tensor *x, td_tensor *pivots, td_tensor *results[2]) {
    td_tensor *parity = tdi_number(x, 1);
    if (!pivots) {
        lu_factors factors = factorise(x);
        pivots = td_diagonal(factors.packed, 0);
        parity = td_squeeze(factors.parity, TD_DIMS(-2, -1));
    }
    // The second sign takes the rounding out of a complex product's magnitude.
    results[0] = td_sign(td_multiply(parity, td_prod(td_sign(pivots), TD_DIMS(-1), false)));
    results[1] = td_sum(td_log(td_abs(pivots)), TD_DIMS(-1), false);
}

static td_tensor *blocked_pivots(td_tensor *x) {
    return tdi_is_small(x, tdi_rows(x)) ? NULL : tdi_blocked_pivots(x);
}

td_tensor *tdi_lower_slogdet(const tdi_call *call) {
    signed_logarithm(call->inputs[0], blocked_pivots(call->inputs[0]), call->results);
    return call->results[0];
}

td_tensor *tdi_lower_det(const tdi_call *call) {
    td_tensor *x = call->inputs[0], *pivots = blocked_pivots(x);
    int64_t size = tdi_rows(x);
    if (!pivots && size <= TDI_WIDEST_PANEL) {
        tdi_small_job job = {.kind = TDI_SMALL_LU,
                             .height = size + 1,
                             .width = size + 1,
                             .kept = {size, size + 1, size, size + 1}};
        return td_squeeze(tdi_factorise_small(x, NULL, job), TD_DIMS(-2, -1));
    }
    td_tensor *parts[2];
    signed_logarithm(x, pivots, parts);
    return tdi_scaled(parts[0], td_exp(parts[1]));
}
