#include "kernels/linalg/blocks.h"

int64_t tdi_split_point(int64_t length) {
    enum { TILE = 32 };
    return length > TILE ? tdi_round_up(length / 2, TILE) : length / 2;
}

td_tensor *tdi_require_matrices(const char *op, td_tensor *x, td_tensor *ok, tdi_matrix_fault fault) {
#define FORMATS(cause)                                                                                       \
    { "%s: the matrix " cause, "%s: matrix %" PRId64 " of a batch of %" PRId64 " " cause }
    static const char *const formats[][2] = {
        [TDI_SINGULAR] = FORMATS("is singular"),
        [TDI_INDEFINITE] = FORMATS("is not positive definite"),
        [TDI_UNCONVERGED] = FORMATS("did not converge; an element may be NaN or infinite"),
    };
    TDI_ACCEPT(op, x, ok);
    td_tensor *numbers = td_iota(x->context, TD_I64, tdi_batch_shape(x, 1, 1));
    return tdi_require(x, ok, numbers, tdi_constant_int(x->context, TD_I64, td_size(numbers)),
                       (tdi_fault){TD_ERROR_LINALG, op, formats[fault][td_rank(x) > 2]});
}
