// The losses of torch.nn.functional. f16 and bf16 are computed in f32 and rounded once. A `weight` may be
// NULL.
#ifndef TREADLE_LOSS_H
#define TREADLE_LOSS_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum td_reduction {
    TD_REDUCTION_MEAN = 0,
    TD_REDUCTION_SUM = 1,
    TD_REDUCTION_NONE = 2, ///< A loss for each target.
} td_reduction;

typedef struct td_class_loss_desc {
    size_t struct_size;
    td_reduction reduction; ///< With class numbers, a mean divides by the sum of the targets' weights.
    td_tensor *weight;      ///< Of each class.
    double label_smoothing; ///< From 0 to 1: the share of each target that is spread over all classes.
    bool ignores;           ///< Targets that equal `ignore_index` count for nothing.
    int64_t ignore_index;
} td_class_loss_desc;

/// The classes lie along axis 1 of `logits`, or along the only one. `target` has integer class numbers,
/// without that axis, or probabilities, with it. A number out of range fails the read. `desc` may be NULL.
TD_API td_tensor *td_cross_entropy(td_tensor *logits, td_tensor *target, const td_class_loss_desc *desc);

/// The same for the result of td_log_softmax.
TD_API td_tensor *td_nll_loss(td_tensor *log_probabilities, td_tensor *target,
                              const td_class_loss_desc *desc);

/// In the rest, `x` and `target` have one shape.
TD_API td_tensor *td_mse_loss(td_tensor *x, td_tensor *target, td_reduction reduction);
TD_API td_tensor *td_l1_loss(td_tensor *x, td_tensor *target, td_reduction reduction);

/// Half the squared difference up to `delta`, which is positive, and linear beyond.
TD_API td_tensor *td_huber_loss(td_tensor *x, td_tensor *target, double delta, td_reduction reduction);

/// `x` holds probabilities; one outside 0 to 1 fails the read. Each logarithm is at least -100.
TD_API td_tensor *td_binary_cross_entropy(td_tensor *x, td_tensor *target, td_tensor *weight,
                                          td_reduction reduction);
TD_API td_tensor *td_binary_cross_entropy_with_logits(td_tensor *x, td_tensor *target, td_tensor *weight,
                                                      td_tensor *positive_weight, td_reduction reduction);

/// The Kullback-Leibler divergence. `x` holds logarithms of probabilities, and so does `target` if
/// `log_target`.
TD_API td_tensor *td_kl_div(td_tensor *x, td_tensor *target, bool log_target, td_reduction reduction);

#ifdef __cplusplus
}
#endif

#endif
