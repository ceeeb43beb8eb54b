// The derivatives of the Fourier transform and of the factorisations.
#include "ops/science/fft.h"
#include "ops/science/matrix.h"
#include "transform/rules.h"

static td_tensor *half(td_tensor *x) { return td_multiply(x, tdi_number(x, 0.5)); }

void tdi_pull_fft(const tdi_pull *pull) {
    tdi_fft_settings back = *(const tdi_fft_settings *)pull->call.settings;
    td_tensor *g = pull->cotangents[0];
    back.inverse = !back.inverse;
    if (back.symmetry == TDI_FFT_COMPLEX) {
        pull->gradients[0] = tdi_fft("grad", g, back);
    } else if (back.symmetry == TDI_FFT_FROM_REAL) {
        back.symmetry = TDI_FFT_TO_REAL;
        pull->gradients[0] =
            tdi_fft("grad", td_where(tdi_has_conjugate(g, back.axis, back.length), half(g), g), back);
    } else {
        back.symmetry = TDI_FFT_FROM_REAL;
        td_tensor *terms = tdi_fft("grad", g, back);
        pull->gradients[0] =
            td_where(tdi_has_conjugate(terms, back.axis, back.length), td_add(terms, terms), terms);
    }
}

static td_tensor *minus_outer_product(td_tensor *a, td_tensor *b) {
    return td_negative(td_matmul(a, tdi_adjoint(b)));
}
static td_tensor *as_matrices(td_tensor *numbers) { return tdi_with_unit_axes(numbers, 0, 2); }
static td_tensor *as_rows(td_tensor *vectors) { return td_expand_dims(vectors, -2); }
static td_tensor *as_columns(td_tensor *vectors) { return td_expand_dims(vectors, -1); }
static td_tensor *skew(td_tensor *x) { return td_subtract(x, tdi_adjoint(x)); }

static td_tensor *with_diagonal(td_tensor *x, td_tensor *diagonal) {
    return td_where(tdi_diagonal_numbers(x), x, diagonal);
}

// `x` times the inverse of a triangle's adjoint.
static td_tensor *divided_by_adjoint(td_tensor *x, td_tensor *triangle, unsigned form) {
    return tdi_adjoint(tdi_solve_triangular(triangle, tdi_adjoint(x), form));
}

void tdi_pull_substitute(const tdi_pull *pull) {
    unsigned form = *(const unsigned *)pull->call.settings;
    pull->gradients[1] =
        tdi_solve_triangular(tdi_adjoint(pull->call.inputs[0]), pull->cotangents[0], form ^ TDI_UPPER);
    td_tensor *all = minus_outer_product(pull->gradients[1], pull->call.results[0]);
    int64_t margin = form & TDI_UNIT_DIAGONAL ? 1 : 0;
    pull->gradients[0] = form & TDI_UPPER ? td_triu(all, margin) : td_tril(all, -margin);
}

void tdi_pull_solve(const tdi_pull *pull) {
    pull->gradients[1] =
        tdi_operate(TDI_OPERATION_SOLVE, pull->call.name,
                    TDI_TENSORS(tdi_adjoint(pull->call.inputs[0]), pull->cotangents[0]), TDI_NO_SETTINGS);
    pull->gradients[0] = minus_outer_product(pull->gradients[1], pull->call.results[0]);
}

// The gradient is Hermitian, as if both triangles were read.
void tdi_pull_cholesky(const tdi_pull *pull) {
    td_tensor *upper = tdi_adjoint(pull->call.results[0]), *product = td_matmul(upper, pull->cotangents[0]);
    td_tensor *middle = half(td_add(td_tril(product, 0), tdi_adjoint(td_tril(product, -1))));
    pull->gradients[0] = divided_by_adjoint(tdi_solve_triangular(upper, middle, TDI_UPPER), upper, TDI_UPPER);
}

// The cofactors of a singular matrix are those of one that differs from it by a rounding error.
void tdi_pull_det(const tdi_pull *pull) {
    td_tensor *x = pull->call.inputs[0], *zero = tdi_number(x, 0);
    td_tensor *largest = td_max(td_abs(td_stop_gradient(x)), TD_DIMS(-2, -1), true);
    td_tensor *error = td_multiply(td_where(largest, largest, tdi_number(x, 1)),
                                   tdi_number(x, 4 * tdi_epsilon(td_dtype_of(x))));
    x = with_diagonal(x, td_add(x, td_where(as_matrices(pull->call.results[0]), zero, error)));
    td_tensor *factor = td_multiply(pull->cotangents[0], tdi_conjugate(td_det(x)));
    pull->gradients[0] = td_multiply(as_matrices(factor), td_inv(tdi_adjoint(x)));
}

void tdi_pull_slogdet(const tdi_pull *pull) {
    td_tensor *x = pull->call.inputs[0], *factor = tdi_cotangent_or_zeros(pull, 1);
    if (tdi_is_complex(x) && pull->cotangents[0])
        factor =
            td_complex(factor, td_imag(td_multiply(pull->cotangents[0], td_conj(pull->call.results[0]))));
    pull->gradients[0] = td_multiply(as_matrices(factor), td_inv(tdi_adjoint(x)));
}

// The first columns of a cotangent. The rest are of a basis that is not unique, so nothing may depend on
// them.
static td_tensor *of_unique_columns(td_tensor *g, int64_t count, const char *message) {
    if (tdi_columns(g) == count) return g;
    td_tensor *is_unused = td_logical_not(td_any(tdi_column_range(g, count, TD_OPEN), TD_ALL_AXES, false));
    return td_require(tdi_column_range(g, 0, count), is_unused, TD_ERROR_UNSUPPORTED, message);
}

void tdi_pull_qr(const tdi_pull *pull) {
    td_tensor *x = pull->call.inputs[0];
    int64_t inner = tdi_min(tdi_rows(x), tdi_columns(x));
    td_tensor *r = tdi_row_range(pull->call.results[0], 0, inner),
              *q = tdi_column_range(pull->call.results[1], 0, inner);
    td_tensor *of_r = tdi_row_range(tdi_cotangent_or_zeros(pull, 0), 0, inner);
    td_tensor *of_q = of_unique_columns(tdi_cotangent_or_zeros(pull, 1), inner,
                                        "grad: the further columns of a complete qr have no derivative");
    td_tensor *middle = td_subtract(td_matmul(of_r, tdi_adjoint(r)), td_matmul(tdi_adjoint(q), of_q));
    if (tdi_rows(x) >= tdi_columns(x)) {
        middle = td_add(td_triu(middle, 0), tdi_adjoint(td_triu(middle, 0)));
        pull->gradients[0] =
            divided_by_adjoint(td_add(td_matmul(q, with_diagonal(middle, half(middle))), of_q), r, TDI_UPPER);
        return;
    }
    middle = td_tril(skew(td_negative(middle)), 0);
    td_tensor *square = divided_by_adjoint(td_matmul(q, with_diagonal(middle, half(middle))),
                                           tdi_column_range(r, 0, inner), TDI_UPPER);
    pull->gradients[0] = td_add(tdi_resized(square, td_rank(x) - 1, tdi_columns(x)), td_matmul(q, of_r));
}

// The op's results, with its vectors even if the program did not ask for them.
static void results_with_vectors(const tdi_pull *pull, const void *settings, td_tensor **results,
                                 size_t count) {
    tdi_call call = pull->call;
    for (size_t i = 0; i < call.result_count; i++) results[i] = call.results[i];
    if (call.result_count == count) return;
    call.settings = settings;
    call.results = results;
    call.result_count = count;
    tdi_operate_several(&call);
}

static td_tensor *cotangent_if_any(const tdi_pull *pull, size_t result) {
    return result < pull->call.result_count ? pull->cotangents[result] : NULL;
}

// Element (i, j) is values[j] - values[i], and 1 on the diagonal.
static td_tensor *gaps(td_tensor *values) {
    return with_diagonal(td_subtract(as_rows(values), as_columns(values)), tdi_number(values, 1));
}

void tdi_pull_eigh(const tdi_pull *pull) {
    td_tensor *results[2], *of_vectors = cotangent_if_any(pull, 1),
                           *of_values = as_rows(tdi_cotangent_or_zeros(pull, 0));
    results_with_vectors(pull, pull->call.settings, results, TDI_COUNT(results));
    td_tensor *vectors = results[1], *left = td_multiply(vectors, of_values);
    if (of_vectors) {
        td_tensor *turn =
            td_divide(half(skew(td_matmul(tdi_adjoint(vectors), of_vectors))), gaps(results[0]));
        left = td_matmul(vectors, with_diagonal(turn, of_values));
    }
    pull->gradients[0] = td_matmul(left, tdi_adjoint(vectors));
}

void tdi_pull_svd(const tdi_pull *pull) {
    td_tensor *results[3], *of_values = as_rows(tdi_cotangent_or_zeros(pull, 0));
    results_with_vectors(pull, &(bool){false}, results, TDI_COUNT(results));
    int64_t count = tdi_columns(pull->call.inputs[0]);
    td_tensor *values = results[0], *u = tdi_column_range(results[1], 0, count), *v = results[2];
    td_tensor *left = td_multiply(u, of_values);
    if (cotangent_if_any(pull, 1) || cotangent_if_any(pull, 2)) {
        td_tensor *of_u = of_unique_columns(tdi_cotangent_or_zeros(pull, 1), count,
                                            "grad: the further vectors of a full svd have no derivative");
        td_tensor *along_u = td_matmul(tdi_adjoint(u), of_u),
                  *along_v = td_matmul(tdi_adjoint(v), tdi_cotangent_or_zeros(pull, 2));
        td_tensor *turn = td_add(td_multiply(skew(along_u), as_rows(values)),
                                 td_multiply(as_columns(values), skew(along_v)));
        if (tdi_is_complex(u)) of_values = td_add(of_values, td_divide(half(skew(along_u)), as_rows(values)));
        left = td_matmul(u, with_diagonal(td_divide(turn, gaps(td_square(values))), of_values));
        if (tdi_rows(u) > count && cotangent_if_any(pull, 1))
            left = td_add(left, td_divide(td_subtract(of_u, td_matmul(u, along_u)), as_rows(values)));
    }
    pull->gradients[0] = td_matmul(left, tdi_adjoint(v));
}
