// Tensors: lifetime, description, evaluation, and data in and out.
#ifndef TREADLE_TENSOR_H
#define TREADLE_TENSOR_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Owns the tensors made while it is the innermost scope. Outside any scope they last as long as
/// the context. A result that a living handle can still reach keeps its memory, so give each step
/// of a loop, and each layer of a model, a scope.
typedef struct td_scope {
    td_context *context;
    uint64_t id;
} td_scope;

TD_API td_scope td_scope_begin(td_context *context);

/// Releases the scope's tensors, hands `keep` (which may be NULL) to the outer scope and returns it.
/// Scopes still open inside it end too. Ending a scope again does nothing.
TD_API td_tensor *td_scope_end(td_scope scope, td_tensor *keep);

/// Adds a reference that outlives scopes, to be given up with td_release. Returns `x`.
TD_API td_tensor *td_retain(td_tensor *x);
TD_API void td_release(td_tensor *x);

/// As td_retain, but takes over the innermost scope's reference if it has one: for bindings whose
/// garbage collector owns each result.
TD_API td_tensor *td_detach(td_tensor *x);

/// TD_OK, or the first cause that poisoned `x`. Evaluates nothing, so a fault that only the device
/// can find (an index out of range) shows at the read.
TD_API td_status td_check(const td_tensor *x, td_error *error);

/// A poisoned tensor with the caller's own cause, for code that builds on Treadle's ops.
TD_API td_tensor *td_poison(td_context *context, td_status status, const char *message);

/// `x`, with a check on the device: reads that depend on an element where `ok` is false fail with `status`
/// and `message`. The two broadcast. The context keeps each distinct message, so put no values in it.
TD_API td_tensor *td_require(td_tensor *x, td_tensor *ok, td_status status, const char *message);

/// Of a poisoned tensor, these give TD_DTYPE_DEFAULT, rank 0 and no elements.
TD_API td_context *td_context_of(const td_tensor *x);
TD_API td_dtype td_dtype_of(const td_tensor *x);
TD_API int td_rank(const td_tensor *x);
TD_API td_dims td_shape(const td_tensor *x);
TD_API int64_t td_size(const td_tensor *x);

/// The length of an axis, negative ones counting from the end; 0 if there is no such axis.
TD_API int64_t td_dim(const td_tensor *x, int axis);

/// Where the elements lie in the tensor's storage, counted in elements.
TD_API td_dims td_strides(const td_tensor *x);
TD_API int64_t td_offset(const td_tensor *x);

/// Whether one is a view of the other, or both are views of a third.
TD_API bool td_shares_storage(const td_tensor *a, const td_tensor *b);

/// Starts computing the tensors, fused together, and keeps their values. Small jobs are batched
/// until the next td_flush or read. Never waits. The tensors must be of one context.
TD_API td_status td_eval(td_tensor *const *tensors, size_t count, td_error *error);

/// Plans and compiles what td_eval would run for the tensors, and runs nothing.
TD_API td_status td_compile(td_tensor *const *tensors, size_t count, td_error *error);

/// Copies row-major host data, whose `size` must be exactly the shape's bytes. Does not wait for the
/// device, and `data` is free again on return. For a quantized dtype `data` is the raw blocks, and
/// the last axis must hold whole blocks.
TD_API td_tensor *td_from_host(td_context *context, td_dtype dtype, td_dims shape, const void *data,
                               size_t size);

/// Fills `into` with the next `size` bytes, or returns the status, set in `error` too, that stops it.
typedef td_status (*td_reader)(void *user, void *into, size_t size, td_error *error);

/// As td_from_host, with the bytes drawn from `reader` in order, a few MiB of whole elements at a time.
TD_API td_tensor *td_from_reader(td_context *context, td_dtype dtype, td_dims shape, td_reader reader,
                                 void *user);

/// Sets `*bytes` and `*size` to the next bytes, which must last until its next call, or returns the status,
/// set in `error` too, that stops it. Each piece but the last is a positive multiple of 4 bytes.
typedef td_status (*td_lender)(void *user, const void **bytes, size_t *size, td_error *error);

/// As td_from_reader, from memory that `lender` owns, so that it can fetch a piece while the one before is
/// uploaded. Multiples of 4 MiB are fastest.
TD_API td_tensor *td_from_lender(td_context *context, td_dtype dtype, td_dims shape, td_lender lender,
                                 void *user);

/// Evaluates `x`, waits, and copies it out in row-major order. `size` must be exactly its bytes. A
/// quantized tensor reads as float32; td_bitcast it to TD_U8 for its blocks. Native only.
TD_API td_status td_read(td_tensor *x, void *data, size_t size, td_error *error);

/// `error` is NULL on success, and valid only during the call.
typedef void (*td_read_callback)(void *user, const td_error *error);

/// As td_read, without waiting. If it returns TD_OK, `callback` runs exactly once, from td_poll, a
/// call that waits, td_context_destroy or the browser's event loop; `data` must last until then.
TD_API td_status td_read_async(td_tensor *x, void *data, size_t size, td_read_callback callback, void *user,
                               td_error *error);

#ifdef __cplusplus
}
#endif

#endif
