// Eigenvalues and singular values. A small matrix takes Jacobi's method, in one kernel. A large one is
// reflected into a real tridiagonal or bidiagonal one; that is solved by divide and conquer, and its vectors
// are reflected back. Each of the three is composed from ops where the kernels of blocked/ do not run.
#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/qr.h"
#include "kernels/linalg/small.h"
#include "kernels/linalg/tridiagonal.h"

typedef struct {
    td_tensor *v, *tau; ///< A column, and a 1 x 1 matrix.
} reflection;

// Clears `column` below its element `first`. What is left of it, v and tau go to the bottom of column k of
// `record`, which has a row more than it has columns.
static reflection clear_column(td_tensor *column, int64_t first, td_tensor *record, int64_t k) {
    int64_t rows = tdi_rows(column);
    tdi_small_job job = {.kind = TDI_SMALL_REFLECTION, .height = 2 * rows + 1, .width = 1, .skipped = first};
    td_tensor *work = tdi_factorise_small(column, NULL, job), *packed = tdi_row_range(work, 0, rows + 1);
    td_tensor *place = tdi_block(record, -rows - 1, TD_OPEN, k, k + 1);
    td_tensor *written = tdi_is_poison(place) ? place : tdi_write(record, &place->edge.view, packed, NULL, 0);
    if (tdi_is_poison(written)) return (reflection){written, written};
    return (reflection){tdi_row_range(work, rows + 1, TD_OPEN), tdi_row_range(work, rows, rows + 1)};
}

// The reflections of a record whose first `skipped` rows none of them moves, times `x`.
static td_tensor *reflect_back(td_tensor *record, int64_t skipped, td_tensor *x) {
    int64_t size = tdi_columns(record), count = size - skipped;
    tdi_reflections product = {tdi_block(record, skipped, size, 0, count),
                               tdi_block(record, size, TD_OPEN, 0, count)};
    return tdi_above(tdi_row_range(x, 0, skipped),
                     tdi_reflect(product, tdi_row_range(x, skipped, size), false));
}

static td_tensor *band(td_tensor *record, int64_t offset) {
    return td_expand_dims(tdi_real_part(td_diagonal(record, offset)), -2);
}

// tau x v. As a sum of products it is one kernel for many sizes, where matmul would be tuned to each.
static td_tensor *image_of(td_tensor *x, reflection h) {
    return tdi_stored(td_multiply(h.tau, td_sum(td_multiply(x, td_transpose(h.v)), TD_DIMS(-1), true)));
}

// Deals with row and column `at` of `x`, which are number k of the whole matrix, and returns the new `x`.
typedef td_tensor *reduction_step(td_tensor *x, int64_t at, td_tensor **records, int64_t k);

// The record has the bands on its diagonal and below it.
static td_tensor *tridiagonal_step(td_tensor *x, int64_t at, td_tensor **records, int64_t k) {
    reflection h = clear_column(tdi_column_range(x, at, at + 1), at + 1, records[0], k);
    td_tensor *image = image_of(x, h);
    td_tensor *overlap = td_multiply(image_of(tdi_adjoint(image), h), tdi_number(x, 0.5));
    td_tensor *w = tdi_stored(td_subtract(image, td_multiply(overlap, h.v)));
    return td_subtract(x, td_add(td_multiply(h.v, tdi_adjoint(w)), td_multiply(w, tdi_adjoint(h.v))));
}

// The record of the left reflections has the diagonal, and that of the right ones the other band below it.
static td_tensor *bidiagonal_step(td_tensor *x, int64_t at, td_tensor **records, int64_t k) {
    reflection left = clear_column(tdi_column_range(x, at, at + 1), at, records[0], k);
    x = tdi_stored(td_subtract(x, td_multiply(left.v, tdi_adjoint(image_of(tdi_adjoint(x), left)))));
    reflection right = clear_column(tdi_adjoint(tdi_row_range(x, at, at + 1)), at + 1, records[1], k);
    return td_subtract(x, td_multiply(image_of(x, right), tdi_adjoint(right.v)));
}

// Fills `count` records. The finished rows and columns are dropped only now and then, since each new size may
// cost new kernels.
static void reduce_to_bands(td_tensor *x, reduction_step *step, td_tensor **records, int count) {
    enum { LEAST_KEPT = 96, KEPT_UNIT = 32 };
    int64_t size = tdi_rows(x);
    for (int i = 0; i < count; i++) records[i] = td_copy(tdi_zeros_like(x, size + 1, size));
    td_tensor *rest = td_retain(x);
    for (int64_t k = 0; k < size && !tdi_is_poison(rest); k++) {
        td_scope scope = td_scope_begin(x->context);
        int64_t left = size - k, kept = tdi_rows(rest);
        if (left >= LEAST_KEPT && left % KEPT_UNIT == 0 && 4 * left <= 3 * kept) kept = left;
        td_tensor *corner = tdi_block(rest, -kept, TD_OPEN, -kept, TD_OPEN);
        tdi_replace(&rest, tdi_stored(step(corner, kept - left, records, k)));
        td_scope_end(scope, NULL);
    }
    rest = tdi_hand_over(rest);
    if (tdi_is_poison(rest)) records[0] = rest;
}

// A matrix as real bands, and the reflections that lead back: from blocked/, or else in records.
typedef struct {
    td_tensor *bands, *scale, *records[2];
    tdi_blocked_reflections blocked;
} banded;

static banded reduce(td_tensor *x, bool is_hermitian) {
    banded form = {.scale = tdi_unit_scale(x, TD_DIMS(-2, -1))};
    x = tdi_scaled(x, form.scale);
    if (tdi_is_poison(x)) return (banded){x, x, {x, x}, {0}};
    form.bands = tdi_blocked_bands(x, is_hermitian, &form.blocked);
    if (form.bands) return form;
    reduce_to_bands(tdi_stored(x), is_hermitian ? tridiagonal_step : bidiagonal_step, form.records,
                    2 - is_hermitian);
    form.bands = tdi_above(band(form.records[0], 0), band(form.records[!is_hermitian], -1));
    if (is_hermitian) return form;
    td_tensor *beside = td_reshape(td_transpose(form.bands), tdi_batch_shape(x, 1, 2 * tdi_rows(x)));
    form.bands = tdi_above(tdi_zeros_like(beside, 1, 2 * tdi_rows(x)), beside);
    return form;
}

// `x`, failing where the matrix of that tdi_unit_scale is not finite.
static td_tensor *require_finite(const char *op, td_tensor *x, td_tensor *scale) {
    return tdi_require_matrices(op, x, td_isfinite(scale), TDI_UNCONVERGED);
}

static bool takes_jacobi(td_tensor *x) {
    return tdi_rows(x) <= TDI_LARGEST_JACOBI && (tdi_is_small(x, tdi_columns(x)) || !tdi_runs_blocked(x));
}

static td_tensor *run_jacobi(const char *op, td_tensor *x, tdi_small_job job) {
    td_tensor *work = tdi_factorise_small(x, NULL, job);
    return tdi_require_matrices(op, work, tdi_small_succeeded(work), TDI_UNCONVERGED);
}

static td_tensor *last_row(td_tensor *work, int64_t length) {
    return td_select(tdi_column_range(work, 0, length), -2, -1);
}

td_tensor *tdi_lower_eigh(const tdi_call *call) {
    const char *op = call->name;
    td_tensor *x = tdi_hermitian_from_lower(call->inputs[0]);
    TDI_ACCEPT(op, x);
    td_tensor **vectors = call->result_count > 1 ? &call->results[1] : NULL;
    int64_t size = tdi_rows(x), height = size + (vectors ? size : 0) + 2;
    if (takes_jacobi(x)) {
        td_tensor *work = run_jacobi(op, x,
                                     (tdi_small_job){.kind = TDI_SMALL_EIGH,
                                                     .height = height,
                                                     .width = size,
                                                     .kept = {size + 1, height, 0, size}});
        if (vectors) *vectors = tdi_row_range(work, 0, size);
        return tdi_real_part(last_row(work, size));
    }
    banded form = reduce(x, true);
    td_tensor *values = tdi_tridiagonal_eigenvalues(form.bands, 0, vectors);
    if (vectors) {
        td_tensor *own = td_astype(*vectors, td_dtype_of(x));
        own = form.blocked.vectors ? tdi_blocked_reflect(form.blocked, own)
                                   : reflect_back(form.records[0], 1, own);
        *vectors = require_finite(op, own, form.scale);
    }
    return last_row(require_finite(op, td_divide(values, form.scale), form.scale), size);
}

typedef struct {
    td_tensor *left, *right; ///< U and V.
} bases;

// The orthonormal columns that are nearest to those of `x`, taken in their order.
static td_tensor *orthonormalised(td_tensor *x) {
    td_tensor *q, *r = tdi_qr(x, tdi_columns(x), &q);
    return td_where(td_signbit(band(r, 0)), td_negative(q), q);
}

// The tridiagonal matrix with both bands in turn beside a diagonal of zeros has the eigenvalues s and -s, and
// eigenvectors with v and u in turn. Those of s and -s mix as s nears zero, so u and v are made orthonormal
// again from the largest s down, which changes each by no more than its s makes harmless.
static td_tensor *large_svd(const char *op, td_tensor *x, bases *vectors) {
    int64_t size = tdi_rows(x);
    banded form = reduce(x, false);
    td_tensor *mixed, *values = tdi_tridiagonal_eigenvalues(form.bands, size, vectors ? &mixed : NULL);
    if (vectors) {
        // U and V become one batch.
        td_dims paired = tdi_batch_shape(x, size, 2);
        paired.values[paired.count++] = size;
        td_tensor *both = td_flip(td_swapaxes(td_reshape(mixed, paired), -2, -3), TD_DIMS(-3, -1)), *sides[2];
        both = td_astype(orthonormalised(both), td_dtype_of(x));
        if (form.blocked.vectors) both = tdi_blocked_reflect(form.blocked, both);
        for (int side = 0; side < 2; side++) {
            td_tensor *own = td_select(both, -3, side);
            if (!form.blocked.vectors) own = reflect_back(form.records[side], side, own);
            sides[side] = require_finite(op, own, form.scale);
        }
        *vectors = (bases){sides[0], sides[1]};
    }
    values = td_divide(td_maximum(td_flip(values, TD_DIMS(-1)), tdi_number(x, 0)), form.scale);
    return last_row(require_finite(op, values, form.scale), size);
}

static td_tensor *small_svd(const char *op, td_tensor *x, bool full, bases *vectors) {
    int64_t rows = tdi_rows(x), columns = tdi_columns(x);
    tdi_small_job job = {.kind = TDI_SMALL_SVD,
                         .height = rows + 2,
                         .width = columns,
                         .kept = {rows + 1, rows + 2, 0, columns}};
    if (vectors)
        job = (tdi_small_job){
            .kind = TDI_SMALL_SVD, .height = rows + columns + 2, .width = columns + (full ? rows : columns)};
    td_tensor *work = run_jacobi(op, x, job);
    if (vectors)
        *vectors =
            (bases){tdi_block(work, 0, rows, columns, TD_OPEN), tdi_block(work, rows + 1, -1, 0, columns)};
    return tdi_real_part(last_row(work, columns));
}

// NOLINTNEXTLINE(misc-no-recursion): a tall matrix becomes a square one.
static td_tensor *svd(const char *op, td_tensor *x, bool full, bases *vectors) {
    if (vectors) *vectors = (bases){x, x};
    TDI_ACCEPT(op, x);
    int64_t rows = tdi_rows(x), columns = tdi_columns(x);
    if (takes_jacobi(x)) return small_svd(op, x, full, vectors);
    if (rows == columns) return large_svd(op, x, vectors);
    td_tensor *q = NULL, *r = tdi_qr(x, !vectors ? 0 : full ? rows : columns, &q);
    td_tensor *values = svd(op, tdi_row_range(r, 0, columns), false, vectors);
    if (!vectors) return values;
    vectors->left = td_matmul(tdi_column_range(q, 0, columns), vectors->left);
    if (full) vectors->left = tdi_beside(vectors->left, tdi_column_range(q, columns, rows));
    return values;
}

td_tensor *tdi_lower_svd(const tdi_call *call) {
    bases vectors;
    bool has_vectors = call->result_count > 1;
    td_tensor *x = call->inputs[0];
    // large_svd needs an axis more.
    if (td_rank(x) == TD_MAX_RANK) x = td_reshape(x, TD_DIMS(-1, tdi_rows(x), tdi_columns(x)));
    td_tensor *values = svd(call->name, x, *(const bool *)call->settings, has_vectors ? &vectors : NULL);
    if (has_vectors) {
        call->results[1] = td_reshape(vectors.left, tdi_shape_of_svd(call, 1).shape);
        call->results[2] = td_reshape(vectors.right, tdi_shape_of_svd(call, 2).shape);
    }
    return td_reshape(values, tdi_shape_of_svd(call, 0).shape);
}
