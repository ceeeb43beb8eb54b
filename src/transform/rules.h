// The derivative and batching rules of graph/operations.def. A rule is written with ordinary ops, so it is
// itself differentiated and batched. It passes poison on, and leaves its results in the innermost scope.
#pragma once

#include "ops/science/numeric.h"
#include "transform/function.h"

/// One op on the way back. The gradient of a complex z is dL/dRe(z) + i dL/dIm(z).
typedef struct {
    tdi_call call; ///< With the values that its inputs and results had.
    const tdi_node *node;
    td_tensor *const *cotangents; ///< Of each result; NULL for zeros, but not all of them.
    const bool *wanted;           ///< By input.
    /// To fill for the wanted inputs, where they are not zero. One that the input would broadcast to is
    /// summed.
    td_tensor **gradients;
} tdi_pull;

typedef void tdi_pull_rule(const tdi_pull *pull);

/// One op under vmap. Every input of `call` has a new first axis, along which a shared one has stride 0.
typedef struct {
    tdi_call call;
    const tdi_node *node;
} tdi_batch;

/// Like a lowering, it returns the first result. A result's shape may be any that has its elements in the
/// right order. NULL means that the op must run once for each index.
typedef td_tensor *tdi_batch_rule(const tdi_batch *batch);

#define OPERATION(ID, name, cost, shape, lowering, derivative, batching)                                     \
    tdi_pull_rule derivative;                                                                                \
    tdi_batch_rule batching;
#include "graph/operations.def"
#undef OPERATION

/// A map on the way back. Its values cost nothing until a rule asks for them.
typedef struct tdi_map_pull {
    const tdi_node *node;
    td_tensor *cotangent;
    /// The value of an input, or with the number of inputs, of the result.
    td_tensor *(*value)(struct tdi_map_pull *pull, uint32_t which);
} tdi_map_pull;

/// The gradient of one input, or NULL for zeros.
td_tensor *tdi_pull_map(tdi_map_pull *pull, uint32_t input);

/// The rule for an op whose `decomposition` has a good enough derivative.
void tdi_pull_decomposed(const tdi_pull *pull, tdi_lowering *decomposition);

/// The cotangent of a result, as zeros if it has none.
td_tensor *tdi_cotangent_or_zeros(const tdi_pull *pull, size_t result);

/// The same picks with those axes indexed too along which an index varies, as tdi_scatter needs them.
tdi_picks tdi_picks_to_scatter(td_tensor *x, tdi_picks picks);

static inline td_tensor *tdi_zeros_as(td_tensor *x) {
    return td_zeros(td_context_of(x), tdi_type_of(x).dtype, td_shape(x));
}

/// `x` where `condition`, and else zero, whatever `x` is there.
static inline td_tensor *tdi_masked(td_tensor *condition, td_tensor *x) {
    return td_where(condition, x, tdi_number(x, 0));
}

/// `sum + term`, where NULL is zero.
static inline td_tensor *tdi_accumulate(td_tensor *sum, td_tensor *term) {
    return sum ? td_add(sum, term) : term;
}

static inline td_tensor *tdi_no_derivative(td_context *context, const char *what) {
    return tdi_refuse(
        context, TD_ERROR_UNSUPPORTED,
        "grad: %s has no derivative; give it one with custom_vjp (td_with_derivative), or use stop_gradient",
        what);
}
