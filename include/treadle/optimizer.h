// Optimizers, which compute as torch.optim does. All of their state is in variables and a step reads nothing
// back, so it can be part of a recorded program or of a traced function.
#ifndef TREADLE_OPTIMIZER_H
#define TREADLE_OPTIMIZER_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_optimizer td_optimizer;

typedef enum td_optimizer_kind {
    TD_OPTIMIZER_ADAMW = 0,
    TD_OPTIMIZER_ADAM = 1, ///< Its weight decay is added to the gradient.
    TD_OPTIMIZER_SGD = 2,
} td_optimizer_kind;

/// Zero is a value here, and not a default: start from td_optimizer_defaults. The fields of another kind stay
/// zero.
typedef struct td_optimizer_desc {
    size_t struct_size;
    td_optimizer_kind kind;
    double learning_rate, weight_decay;
    bool maximize;

    double beta1, beta2, epsilon; ///< Of Adam and AdamW.
    bool amsgrad;

    double momentum, dampening; ///< Of SGD.
    bool nesterov;

    double max_gradient_norm; ///< Unless zero, gradients are scaled down so that their joint norm is at most
                              ///< this.

    /// Unless zero, the first factor of td_optimizer_scale_loss, which keeps f16 gradients from underflowing.
    /// A step whose gradients are not finite is skipped, and halves it; `growth_interval` good steps double
    /// it.
    double loss_scale;
    int64_t growth_interval;
} td_optimizer_desc;

/// Fills `desc`, whose struct_size is set, with PyTorch's defaults.
TD_API void td_optimizer_defaults(td_optimizer_kind kind, td_optimizer_desc *desc);

/// The parameters are float or complex variables, which it retains. For f16 and bf16 ones it keeps f32
/// copies, so that small steps add up. NULL for `desc` is the default AdamW. Returns NULL on failure.
TD_API td_optimizer *td_optimizer_create(td_tensor *const *parameters, size_t count,
                                         const td_optimizer_desc *desc, td_error *error);
TD_API void td_optimizer_destroy(td_optimizer *optimizer);

/// Updates each parameter by its gradient, and starts the work unless it is being traced or recorded. A
/// parameter whose gradient is NULL stays as it is. If the arguments are refused, nothing has changed.
TD_API td_status td_optimizer_step(td_optimizer *optimizer, td_tensor *const *gradients, size_t count,
                                   td_error *error);

/// What to differentiate in place of `loss` when there is a loss scale; a step undoes it.
TD_API td_tensor *td_optimizer_scale_loss(td_optimizer *optimizer, td_tensor *loss);

/// The variable of that name: "step", "learning_rate", "loss_scale" or one of the others that
/// td_optimizer_state_name lists, which gives NULL past the last. Saving them all, with the parameters, makes
/// a checkpoint, and assigning them resumes from it to the same bits.
TD_API td_tensor *td_optimizer_state(td_optimizer *optimizer, const char *name);
TD_API const char *td_optimizer_state_name(const td_optimizer *optimizer, size_t index);

typedef enum td_decay {
    TD_DECAY_COSINE = 0,
    TD_DECAY_LINEAR = 1,
    TD_DECAY_EXPONENTIAL = 2, ///< To a positive `end`.
} td_decay;

/// A learning rate for the integer `step`, to assign to an optimizer's before each step. It rises evenly over
/// the first `warmup_steps` to `peak`, falls to `end` at `total_steps`, and stays there.
TD_API td_tensor *td_schedule(td_tensor *step, td_decay decay, double peak, double end, int64_t warmup_steps,
                              int64_t total_steps, td_dtype dtype);

#ifdef __cplusplus
}
#endif

#endif
