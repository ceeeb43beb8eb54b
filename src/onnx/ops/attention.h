// What the standard attention op and ONNX Runtime's share. Tensors are (batch, heads, rows, features).
#pragma once

#include "onnx/ops/ops.h"

/// How far the scores have come.
typedef enum { TDO_SCALED, TDO_CAPPED, TDO_MASKED, TDO_NORMALISED } tdo_stage;

typedef struct {
    td_tensor *queries, *keys, *values;
    td_tensor *bias;    ///< Added to the scores; may be NULL, as may the next two.
    td_tensor *visible; ///< The keys that each query sees.
    td_tensor *sinks;   ///< For each head, the score of one more key, whose value is zero.
    bool is_causal;     ///< Query i sees the keys up to `position` + i.
    int64_t position;
    double scale, softcap; ///< Zero for the default, and for none.
    td_tensor **scores;    ///< Unless NULL, gets the scores at `stage`.
    tdo_stage stage;
} tdo_attention;

/// The result has the dtype of the queries. Without scores, a cap or sinks, this is td_attention.
td_tensor *tdo_attend(tdo_call *call, tdo_attention attention);

/// Hides the keys for which `visible` is false too.
void tdo_restrict(tdo_attention *attention, td_tensor *visible);

/// Puts a cache, which may be NULL, before the keys and values, and sets `position` to its length.
void tdo_prepend_cache(tdo_attention *attention, td_tensor *keys, td_tensor *values);

/// From and to (batch, rows, heads * features).
td_tensor *tdo_split_heads(tdo_call *call, td_tensor *x, int64_t heads);
td_tensor *tdo_merge_heads(tdo_call *call, td_tensor *x);

/// Turns as many leading pairs of features as `cosines`, of shape (batch, rows, pairs), has.
td_tensor *tdo_rotate(tdo_call *call, td_tensor *x, td_tensor *cosines, td_tensor *sines,
                      bool is_interleaved);

/// ONNX Runtime's Attention, from the queries, keys and values side by side in `x`. The others may be NULL.
td_tensor *tdo_attend_projected(tdo_call *call, td_tensor *x, td_tensor *mask, td_tensor *past,
                                td_tensor *bias);
