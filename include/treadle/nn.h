// Neural network layers. f16 and bf16 are computed in f32 and rounded once.
#ifndef TREADLE_NN_H
#define TREADLE_NN_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

TD_API td_tensor *td_softmax(td_tensor *x, int axis);
TD_API td_tensor *td_log_softmax(td_tensor *x, int axis);

/// Normalises over `axes`, then scales by `weight` and adds `bias`; either may be NULL.
TD_API td_tensor *td_layer_norm(td_tensor *x, td_dims axes, td_tensor *weight, td_tensor *bias,
                                double epsilon);
TD_API td_tensor *td_rms_norm(td_tensor *x, td_dims axes, td_tensor *weight, double epsilon);

TD_API td_tensor *td_relu(td_tensor *x);
TD_API td_tensor *td_silu(td_tensor *x);

/// The exact GELU, and GPT-2's tanh approximation of it.
TD_API td_tensor *td_gelu(td_tensor *x);
TD_API td_tensor *td_gelu_tanh(td_tensor *x);

/// x @ transpose(weight) + bias, for a weight of shape (outputs, inputs). `bias` may be NULL.
TD_API td_tensor *td_linear(td_tensor *x, td_tensor *weight, td_tensor *bias);

/// Zeroes each element with that probability, and scales up the rest to keep the mean. `seed` and `counter`
/// are as in treadle/random.h.
TD_API td_tensor *td_dropout(td_tensor *x, double probability, uint64_t seed, td_tensor *counter);

typedef enum td_rope_pairs {
    TD_ROPE_HALVES = 0,   ///< Feature i turns with i + half, as in Hugging Face's Llama.
    TD_ROPE_ADJACENT = 1, ///< Feature 2i turns with 2i + 1, as in GGUF files.
} td_rope_pairs;

/// Rotary embedding: turns pair i of the last axis by `positions * frequencies[i]`. `positions`
/// broadcasts against the other axes of `x`; `frequencies` is half as long as the last.
TD_API td_tensor *td_rope(td_tensor *x, td_tensor *positions, td_tensor *frequencies, td_rope_pairs pairs);

typedef struct td_attention_desc {
    size_t struct_size;
    double scale; ///< Of the scores; zero means 1 / sqrt(features).
    bool causal;  ///< Query i sees the keys up to `position` + i.
    /// Broadcasts to (..., heads, queries, keys): bool (true takes part), or floats added to the scores.
    td_tensor *mask;
    /// For `causal`: an integer tensor of one element, the place of the first query among the keys;
    /// 0 if NULL. With it, `keys` and `values` can be a whole cache, whose later rows have no effect.
    td_tensor *position;
} td_attention_desc;

/// softmax(queries @ transpose(keys) * scale) @ values, without storing the scores. Shapes are
/// (..., heads, rows, features); keys and values may have fewer heads, each serving a run of query
/// heads, and a narrower dtype. The result has the queries' dtype. `desc` may be NULL. With
/// TD_FEATURE_SUBGROUP_MATRIX and f16 keys and values, many queries are rounded to f16 too.
TD_API td_tensor *td_attention(td_tensor *queries, td_tensor *keys, td_tensor *values,
                               const td_attention_desc *desc);

#ifdef __cplusplus
}
#endif

#endif
