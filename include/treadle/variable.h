// Variables, which change in place, and recorded programs, which replay a step on them.
#ifndef TREADLE_VARIABLE_H
#define TREADLE_VARIABLE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// New mutable storage that starts as a row-major copy of `initial`. Views of a variable follow its
/// changes; any other op takes the value that it has at the time of that call.
TD_API td_tensor *td_variable(td_tensor *initial);

/// Whether `x` takes td_assign: a variable, an imported buffer, or a view of either.
TD_API bool td_is_variable(const td_tensor *x);

/// The value that `x` has now, which later assignments leave alone. Copies only if one comes.
TD_API td_tensor *td_snapshot(td_tensor *x);

/// Sets `target` to `value`, broadcast to its shape and cast to its dtype. Lazy: it runs at the next
/// td_flush or when its result is needed. `value` may read any part of the target's storage.
TD_API td_status td_assign(td_tensor *target, td_tensor *value, td_error *error);

/// Assigns to the part of `target` that begins at `start` along `axis` and is as long as `value` is
/// there. `start` is an integer tensor of one element, so a recorded program can append to a cache.
/// A part that does not fit fails the reads that depend on `target`.
TD_API td_status td_assign_at(td_tensor *target, int axis, td_tensor *start, td_tensor *value,
                              td_error *error);

/// Sets `target` from row-major host data of exactly its bytes, without waiting. A contiguous
/// target of whole 4-byte words takes no kernel and no new buffer.
TD_API td_status td_write(td_tensor *target, const void *data, size_t size, td_error *error);

/// A step with its kernels compiled and its buffers allocated, ready to run many times.
typedef struct td_program td_program;

/// Builds the step with ordinary ops. Its effect is what it assigns to variables made before it.
typedef td_status (*td_step)(td_context *context, void *user, td_error *error);

/// Calls `step` once, in a scope of its own, and records its assignments; changes no variable. Inputs
/// that vary between runs are variables, set by td_write. Evaluating, reading or writing inside
/// `step` is TD_ERROR_STATE. Returns NULL on failure.
TD_API td_program *td_record(td_context *context, td_step step, void *user, td_error *error);

/// Starts one run on the variables' present values. Compiles nothing and never waits.
TD_API td_status td_program_run(td_program *program, td_error *error);

/// Tells of a fault that an earlier run met on the device, such as an index out of range, for a caller that
/// never reads. It never waits: each call fetches what has been submitted so far, and a later call has the
/// answer, once. Reads that depend on that run fail too.
TD_API td_status td_program_check(td_program *program, td_error *error);

TD_API void td_program_destroy(td_program *program);

#ifdef __cplusplus
}
#endif

#endif
