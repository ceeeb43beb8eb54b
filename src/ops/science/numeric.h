// Small pieces that the transforms and the factorisations share. Results go to the innermost scope.
#pragma once

#include "ops/pick.h"

/// f32, f64, complex64 or complex128: the 16-bit floats become f32, and bools and integers f64.
td_dtype tdi_working_dtype(td_dtype dtype);

static inline bool tdi_is_complex(const td_tensor *x) {
    return tdi_is_kind(td_dtype_of(x), TDI_KIND_COMPLEX);
}

/// The gap between 1 and the next number of a working dtype.
static inline double tdi_epsilon(td_dtype dtype) {
    return tdi_real_dtype(dtype) == TD_F32 ? 0x1p-23 : 0x1p-52;
}

/// A weak scalar in the context of `x`.
static inline td_tensor *tdi_number(td_tensor *x, double value) { return td_scalar(td_context_of(x), value); }

static inline td_tensor *tdi_conjugate(td_tensor *x) { return tdi_is_complex(x) ? td_conj(x) : x; }
static inline td_tensor *tdi_real_part(td_tensor *x) { return tdi_is_complex(x) ? td_real(x) : x; }

/// `x` times a real factor, part by part: cheaper than a complex product, and an infinite part stays apart.
td_tensor *tdi_scaled(td_tensor *x, td_tensor *factor);

/// The sum in the dtype of `x`, which td_sum would widen.
td_tensor *tdi_sum_in_dtype(td_tensor *x, uint32_t mask);

/// Hands `count` results to the outer scope, returns the first, and puts the others where `outputs` points,
/// unless that is NULL. If one is poisoned, all are.
td_tensor *tdi_deliver(td_scope scope, td_tensor **results, td_tensor **const *outputs, size_t count);

/// Moves `axis` of both tensors last, and checks that it has one length and that the other axes broadcast.
td_status tdi_align_vectors(const char *op, td_tensor *pair[2], int axis, td_error *error);

/// For a loop with a scope for each step: `*carried` is retained, and gives way to `next`.
static inline void tdi_replace(td_tensor **carried, td_tensor *next) {
    td_retain(next);
    td_release(*carried);
    *carried = next;
}

/// Gives a retained tensor to the innermost scope instead.
td_tensor *tdi_hand_over(td_tensor *carried);
