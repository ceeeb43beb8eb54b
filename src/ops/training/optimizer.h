// An optimizer's state.
#pragma once

#include "ops/science/numeric.h"

typedef struct {
    char name[40];
    td_tensor *variable; ///< Retained.
} tdi_named_state;

/// One parameter. Those of the state that its optimizer has no use for are NULL.
typedef struct {
    td_tensor *given, *reals; ///< Retained. The second is the same, or the pairs of parts of a complex one.
    td_tensor *master;        ///< An f16 or bf16 parameter in f32.
    /// Adam's two, along a new first axis, so that one kernel updates both; or SGD's momentum.
    td_tensor *moments;
    td_tensor *greatest; ///< Of the second moments so far, for AMSGrad.
} tdi_trained;

struct td_optimizer {
    td_context *context;
    td_optimizer_desc desc;
    td_tensor *step, *learning_rate, *loss_scale, *good_steps;
    TDI_LIST(tdi_named_state) state;
    size_t count;
    tdi_trained parameters[];
};

/// A view of `x`, with the parts of a complex one along a new last axis.
static inline td_tensor *tdi_as_reals(td_tensor *x) {
    return tdi_is_complex(x) ? td_bitcast(td_expand_dims(x, -1), tdi_real_dtype(td_dtype_of(x))) : x;
}
