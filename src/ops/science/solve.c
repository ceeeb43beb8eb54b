// LU and Cholesky, and what follows from them. A large matrix is halved until a kernel takes the part, so
// that nearly all the work is matmul.
#include "ops/science/matrix.h"
#include "ops/science/small.h"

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
    int64_t size = tdi_rows(x), split = tdi_split_point(size);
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

static td_tensor *cholesky(td_tensor *x, bool upper) {
    x = tdi_as_matrices("cholesky", x, true);
    if (td_size(x) == 0) return x;
    // The transpose of the upper triangle is the lower one of the conjugate, whose factor is U transposed.
    td_tensor *ok, *lower = cholesky_lower(upper ? td_transpose(x) : x, &ok);
    lower = tdi_require_matrices("cholesky", lower, ok, TDI_INDEFINITE);
    return upper ? td_transpose(lower) : lower;
}

td_tensor *td_cholesky(td_tensor *x, bool upper) {
    td_scope scope = td_scope_begin(td_context_of(x));
    return td_scope_end(scope, cholesky(x, upper));
}

// `b` has the whole batch, and the dtype of `a`.
static td_tensor *solve(const char *op, td_tensor *a, td_tensor *b) {
    TDI_ACCEPT(op, a, b);
    if (td_size(b) == 0) return b;
    int64_t size = tdi_rows(a), width = size + tdi_columns(b);
    td_dims square = tdi_batch_shape(b, size, size);
    if (size <= TDI_WIDEST_PANEL && width <= 2 * TDI_WIDEST_PANEL) {
        tdi_small_job job = {
            .kind = TDI_SMALL_SOLVE, .height = size, .width = width, .kept = {0, size, size, width}};
        td_tensor *x = tdi_factorise_small(td_broadcast_to(a, square), b, job);
        return tdi_require_matrices(op, x, tdi_small_succeeded(x), TDI_SINGULAR);
    }
    lu_factors factors = factorise(a);
    td_tensor *packed = td_broadcast_to(factors.packed, square);
    td_tensor *halfway =
        tdi_solve_triangular(packed, tdi_stored(reordered(b, factors.order)), TDI_LOWER | TDI_UNIT_DIAGONAL);
    td_tensor *ok = td_all(td_expand_dims(td_diagonal(factors.packed, 0), -1), TD_DIMS(-2), true);
    return tdi_require_matrices(op, tdi_solve_triangular(packed, halfway, TDI_UPPER), ok, TDI_SINGULAR);
}

static td_tensor *solve_broadcast(td_tensor *a, td_tensor *b) {
    a = tdi_as_matrices("solve", a, true);
    TDI_ACCEPT("solve", a);
    bool is_vector = td_rank(b) == 1;
    if (td_dim(b, is_vector ? -1 : -2) != tdi_rows(a) || td_rank(b) == 0)
        return tdi_refuse(a->context, TD_ERROR_SHAPE,
                          "solve: a right side of shape %s does not fit matrices of shape %s",
                          tdi_show(td_shape(b)).text, tdi_show(td_shape(a)).text);
    if (is_vector) b = td_expand_dims(b, -1);
    td_tensor *batches[] = {td_zeros(a->context, TD_BOOL, tdi_vectors_shape(a, -1)),
                            td_zeros(a->context, TD_BOOL, tdi_vectors_shape(b, -1))};
    TDI_ACCEPT("solve", b, batches[0], batches[1]);
    td_dims shape;
    TDI_CHECK(a->context, tdi_broadcast_shapes("solve", batches, 2, &shape, &error));
    shape.values[shape.count++] = tdi_rows(b);
    shape.values[shape.count++] = tdi_columns(b);
    td_dtype dtype = td_promote_types(td_dtype_of(a), tdi_working_dtype(td_dtype_of(b)));
    td_tensor *x = solve("solve", td_astype(a, dtype), td_broadcast_to(td_astype(b, dtype), shape));
    return is_vector ? td_select(x, -1, 0) : x;
}

td_tensor *td_solve(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("solve", a, b);
    td_scope scope = td_scope_begin(a->context);
    return td_scope_end(scope, solve_broadcast(a, b));
}

td_tensor *td_inv(td_tensor *x) {
    td_scope scope = td_scope_begin(td_context_of(x));
    x = tdi_as_matrices("inv", x, true);
    return td_scope_end(scope, solve("inv", x, tdi_identity_like(x, tdi_rows(x), tdi_rows(x))));
}

// Fills the sign and the logarithm.
static void signed_logarithm(td_tensor *x, td_tensor *results[2]) {
    results[0] = results[1] = x;
    if (tdi_is_poison(x)) return;
    if (td_size(x) == 0) {
        results[0] = td_ones(x->context, td_dtype_of(x), tdi_vectors_shape(x, -1));
        results[1] = td_zeros(x->context, tdi_real_dtype(td_dtype_of(x)), tdi_vectors_shape(x, -1));
        return;
    }
    lu_factors factors = factorise(x);
    td_tensor *pivots = td_diagonal(factors.packed, 0), *parity = td_squeeze(factors.parity, TD_DIMS(-2, -1));
    // The second sign takes the rounding out of a complex product's magnitude.
    results[0] = td_sign(td_multiply(parity, td_prod(td_sign(pivots), TD_DIMS(-1), false)));
    results[1] = td_sum(td_log(td_abs(pivots)), TD_DIMS(-1), false);
}

td_tensor *td_slogdet(td_tensor *x, td_tensor **logabsdet) {
    td_scope scope = td_scope_begin(td_context_of(x));
    td_tensor *results[2];
    signed_logarithm(tdi_as_matrices("slogdet", x, true), results);
    return tdi_deliver(scope, results, &logabsdet, TDI_COUNT(results));
}

static td_tensor *determinant(td_tensor *x) {
    int64_t size = tdi_rows(x);
    if (td_size(x) && size <= TDI_WIDEST_PANEL) {
        tdi_small_job job = {.kind = TDI_SMALL_LU,
                             .height = size + 1,
                             .width = size + 1,
                             .kept = {size, size + 1, size, size + 1}};
        return td_squeeze(tdi_factorise_small(x, NULL, job), TD_DIMS(-2, -1));
    }
    td_tensor *parts[2];
    signed_logarithm(x, parts);
    return tdi_scaled(parts[0], td_exp(parts[1]));
}

td_tensor *td_det(td_tensor *x) {
    td_scope scope = td_scope_begin(td_context_of(x));
    return td_scope_end(scope, determinant(tdi_as_matrices("det", x, true)));
}
