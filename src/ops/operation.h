// Puts an op of graph/operations.def into the graph. Its constructor has checked, promoted and broadcast the
// arguments by then, so that the inputs and the settings say all that the op means.
#pragma once

#include "ops/ops.h"

/// One use of an op, as its rules see it.
typedef struct tdi_call {
    tdi_operation operation;
    const char *name; ///< Of the public function, for messages; static.
    td_tensor *const *inputs;
    size_t input_count;
    /// Part of the plan's key, so it should have no padding. A number that changes from call to call is
    /// better an input of rank 0.
    const void *settings;
    size_t settings_size;
    td_tensor **results;
    size_t result_count;
} tdi_call;

typedef struct {
    td_dtype dtype;
    td_dims shape;
} tdi_type;

/// The dtype and shape of one result.
typedef tdi_type tdi_shape_rule(const tdi_call *call, size_t result);

/// Returns the first result, with any strides, and puts the others into `call->results`. It may use any op,
/// and leaves its intermediate results in the innermost scope.
typedef td_tensor *tdi_lowering(const tdi_call *call);

#define OPERATION(ID, name, cost, shape, lowering, ...)                                                      \
    tdi_shape_rule shape;                                                                                    \
    tdi_lowering lowering;
#include "graph/operations.def"
#undef OPERATION

#define TDI_SETTINGS(settings) &(settings), sizeof(settings)
#define TDI_NO_SETTINGS NULL, 0

/// Fills `call->results`, all with poison if the op fails, and returns the first.
td_tensor *tdi_operate_several(const tdi_call *call);

/// One result of a node with several, which `call` describes; it is made anew if nothing had kept it.
td_tensor *tdi_result_of(td_context *context, const tdi_call *call, tdi_node *node, size_t number);

/// The call that made an op's node, on other inputs. It has no place for its results yet.
static inline tdi_call tdi_call_of(const tdi_node *node, td_tensor *const *inputs) {
    return (tdi_call){.operation = node->meaning->operation,
                      .name = node->meaning->name,
                      .inputs = inputs,
                      .input_count = node->input_count,
                      .settings = node->settings,
                      .settings_size = node->settings_size,
                      .result_count = tdi_max(node->meaning->result_count, 1)};
}

static inline td_tensor *tdi_operate(tdi_operation operation, const char *name, td_tensor *const *inputs,
                                     size_t count, const void *settings, size_t settings_size) {
    td_tensor *result;
    return tdi_operate_several(
        &(tdi_call){operation, name, inputs, count, settings, settings_size, &result, 1});
}

/// Of the values of `x`: float32 for a quantized one.
static inline tdi_type tdi_type_of(const td_tensor *x) {
    return (tdi_type){tdi_value_dtype(td_dtype_of(x)), td_shape(x)};
}

/// A kernel's own sums are in the dtype that `x` computes in.
static inline td_dtype tdi_compute_dtype(const td_tensor *x) {
    return tdi_dtypes[tdi_value_dtype(td_dtype_of(x))].compute;
}

/// The settings of TDI_OPERATION_DERIVED (td_with_derivative). Its inputs are the outputs, the inputs that
/// its node's `derivative` gives gradients for, and what else that reads. Its results are a zero, then the
/// outputs.
typedef struct {
    uint32_t output_count, input_count;
} tdi_derived_settings;
