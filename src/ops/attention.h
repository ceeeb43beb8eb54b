// Scaled dot-product attention, once its heads, mask and causality are spelled out.
#pragma once

#include "ops/operation.h"

/// The inputs of TDI_OPERATION_ATTENTION, in one compute dtype. All start with the same batch axes, which end
/// with the heads of keys. `sharing` counts the query heads that share one. The result is (batch..., sharing,
/// row, column).
enum {
    TDI_ATTENTION_QUERIES, ///< (batch..., sharing, row, feature), already scaled.
    TDI_ATTENTION_KEYS,    ///< (batch..., key, feature)
    TDI_ATTENTION_VALUES,  ///< (batch..., key, column)
    TDI_ATTENTION_MASK,    ///< (batch..., sharing, row, key), added to the scores.
    TDI_ATTENTION_LIMITS,  ///< (batch..., sharing, row): how many keys the query sees, as i32.
    TDI_ATTENTION_INPUTS,
};

typedef struct {
    /// As the caller gave them, so a kernel may round them to that. Keys and values that differ count as f32.
    td_dtype query_dtype, cache_dtype;
} tdi_attention_settings;

/// Each query's weights of the keys; zeros for one that sees none.
td_tensor *tdi_attention_weights(td_tensor *const *inputs);

/// `x`, which is the keys or the values, with zeros in the rows that no query sees.
td_tensor *tdi_attention_seen(td_tensor *const *inputs, td_tensor *x);

/// The same result by way of all the scores.
tdi_lowering tdi_decompose_attention;

/// TDI_OPERATION_ATTENTION_GRADIENT has the same settings, and these inputs besides. Its results are the
/// gradients of the queries, the keys and the values.
enum {
    TDI_ATTENTION_FORWARD = TDI_ATTENTION_INPUTS, ///< The result of the attention.
    TDI_ATTENTION_COTANGENT,                      ///< Its gradient.
    TDI_ATTENTION_GRADIENT_INPUTS,
};

/// From those inputs and the weights, the gradient of the scores, and so of the mask.
td_tensor *tdi_attention_score_gradient(td_tensor *const *inputs, td_tensor *weights);
tdi_lowering tdi_decompose_attention_gradient;
