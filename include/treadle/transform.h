// Gradients, batching and compiled functions. Each works on a td_function: the ops between td_function_begin
// and td_function_end. Traces nest, so the transforms compose in any order. docs/training.md has examples.
//
// Derivatives at ties and kinks, and of complex values, are PyTorch's. A gradient that reaches an op with no
// derivative is TD_ERROR_UNSUPPORTED, which names the op.
#ifndef TREADLE_TRANSFORM_H
#define TREADLE_TRANSFORM_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct td_function td_function;

typedef enum td_tracing {
    /// For derivatives. The parameters have the arguments' values, and the ops take effect as usual.
    TD_TRACE_VALUES = 0,
    /// For calls. The parameters, and all variables, have only a dtype and a shape; reading what depends on
    /// them
    /// is TD_ERROR_STATE. Assignments to variables made before the trace happen at each call, and not now.
    TD_TRACE_SHAPES = 1,
} td_tracing;

/// Starts a trace, and fills `parameters` with `count` tensors that stand for the arguments. Any other tensor
/// that the function reads is fixed at its present value. Returns NULL on failure.
TD_API td_function *td_function_begin(td_context *context, td_tracing tracing, td_tensor *const *arguments,
                                      size_t count, td_tensor **parameters, td_error *error);

/// Ends the innermost trace, even if it fails.
TD_API td_status td_function_end(td_function *function, td_tensor *const *results, size_t count,
                                 td_error *error);

/// Ends its trace too, if that is still open. Destroy a trace of values before evaluating its gradients:
/// until then it keeps every intermediate result alive.
TD_API void td_function_destroy(td_function *function);

/// The vector-Jacobian product, of a trace of values. There is a cotangent for each result, of its shape, or
/// NULL for zeros. `gradients` gets one for each argument, of its shape and dtype.
TD_API td_status td_function_vjp(td_function *function, td_tensor *const *cotangents, size_t count,
                                 td_tensor **gradients, td_error *error);

/// The Jacobian-vector product, likewise: from a tangent for each argument, one for each result.
TD_API td_status td_function_jvp(td_function *function, td_tensor *const *tangents, size_t count,
                                 td_tensor **results, td_error *error);

/// Runs a trace of shapes on arguments of its dtypes and shapes, and starts the work; from the second call on
/// it builds no plan. Later calls leave the results intact. Inside another trace or td_record it adds its ops
/// there, which is how it gets into the application's encoder.
TD_API td_status td_function_call(td_function *function, td_tensor *const *arguments, size_t count,
                                  td_tensor **results, td_error *error);

/// Runs a trace of shapes for each index of a new first axis, as batched ops. Every result has that axis, and
/// at least one argument; an argument without it serves all. It can assign to a variable only what all share.
TD_API td_status td_function_map(td_function *function, td_tensor *const *arguments, size_t count,
                                 td_tensor **results, td_error *error);

/// As td_function_call, but lazy, and a gradient through it computes the function's intermediate results
/// again instead of keeping them.
TD_API td_status td_function_checkpoint(td_function *function, td_tensor *const *arguments, size_t count,
                                        td_tensor **results, td_error *error);

/// Fills `results` with the `outputs`, whose derivative with respect to the `inputs` is now `backward`: a
/// trace of shapes from a cotangent for each output to a gradient for each input. It may read any other
/// tensor, and assigns to no variable. Destroy it afterwards; it serves this one use.
TD_API td_status td_with_derivative(td_function *backward, td_tensor *const *inputs, size_t input_count,
                                    td_tensor *const *outputs, size_t output_count, td_tensor **results,
                                    td_error *error);

/// The value of `x`, through which no gradient flows.
TD_API td_tensor *td_stop_gradient(td_tensor *x);

/// Whether a trace is open.
TD_API bool td_is_tracing(const td_context *context);

/// Builds a real number of one element from the parameters, or returns poison.
typedef td_tensor *(*td_objective)(td_tensor *const *parameters, size_t count, void *user);

/// The objective's value at `count` arguments, at least one; `gradients` gets one for each. On failure all
/// are poisoned.
TD_API td_tensor *td_value_and_grad(td_objective objective, void *user, td_tensor *const *arguments,
                                    size_t count, td_tensor **gradients);

#ifdef __cplusplus
}
#endif

#endif
