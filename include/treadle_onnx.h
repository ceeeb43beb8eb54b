// ONNX models as functions on tensors. Link with libtreadle_onnx. Paths and names are UTF-8.
#ifndef TREADLE_ONNX_H
#define TREADLE_ONNX_H

#include "treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A model. Once it is uploaded, it is used on the terms of its context: by one thread at a time.
typedef struct td_onnx td_onnx;

/// Fills `into` with exactly `size` bytes at `offset`, or returns the status, set in `error` too, that stops
/// it. `file` is NULL for the model itself, or else a path of external data that stays within its folder.
typedef td_status (*td_onnx_reader)(void *user, const char *file, uint64_t offset, void *into, size_t size,
                                    td_error *error);

/// Called every few MiB with the weight under way and the bytes of all weights. Returning false stops the
/// upload with TD_ERROR_CANCELLED. It must not use the model or the context.
typedef bool (*td_onnx_progress)(void *user, const char *name, uint64_t done, uint64_t total);

/// Where a model's bytes are: behind `read`, else at `data`, else at `path`. `data` and the users must last
/// until td_onnx_upload returns. Zero means default in every field.
typedef struct td_onnx_desc {
    size_t struct_size;
    const char *path; ///< Beside `data` or `read`: the name in messages. External data is in its folder.
    const void *data;
    td_onnx_reader read;
    void *read_user;
    uint64_t size; ///< Of the bytes at `data` or behind `read`.
    td_onnx_progress progress;
    void *progress_user;
    uint64_t seed; ///< For the random ops that name none.
    td_allocator allocator;
} td_onnx_desc;

/// Reads and checks the graph, and no weight. Succeeds for a model with unsupported ops, so that they can be
/// listed. Returns NULL on failure: TD_ERROR_IO, TD_ERROR_FORMAT or TD_ERROR_LIMIT.
TD_API td_onnx *td_onnx_open(const td_onnx_desc *desc, td_error *error);

/// Streams the weights to `context`, once, and closes the model's files. TD_ERROR_UNSUPPORTED names the ops
/// and types that Treadle lacks, as many as the message holds; td_onnx_describe_op lists them all.
TD_API td_status td_onnx_upload(td_onnx *model, td_context *context, td_error *error);

/// Opens and uploads the model at `path`. Returns NULL on failure.
TD_API td_onnx *td_onnx_load(td_context *context, const char *path, td_error *error);

/// Takes NULL, and may come after the context's end. Outputs live on, and so do runs under way.
TD_API void td_onnx_close(td_onnx *model);

typedef enum td_onnx_role {
    TD_ONNX_INPUT = 0, ///< Without those that an initializer gives a value.
    TD_ONNX_OUTPUT = 1,
    TD_ONNX_WEIGHT = 2, ///< The float initializers that have an axis, but for short lists that set a shape.
} td_onnx_role;

/// Its strings last as long as the model, and are as the file has them: escape them for a terminal.
typedef struct td_onnx_value {
    size_t struct_size;
    const char *name;
    const char *type_name; ///< td_dtype_name's, or the word for a type that Treadle lacks.
    td_dtype dtype;        ///< TD_DTYPE_DEFAULT if Treadle has no such type, or the model names none.
    td_dims shape;         ///< A length of -1 is free, and a count of -1 is any rank.
    const char *symbols[TD_MAX_RANK]; ///< The name of each free length, or NULL.
    bool is_optional;                 ///< An input that may be left out, or an output that may be NULL.
} td_onnx_value;

TD_API size_t td_onnx_count(const td_onnx *model, td_onnx_role role);

/// Fills as much of `value` as its `struct_size` says. False past the end.
TD_API bool td_onnx_describe(const td_onnx *model, td_onnx_role role, size_t index, td_onnx_value *value);

/// The present value of a weight, in the innermost scope. Poisoned before td_onnx_upload and past the end.
TD_API td_tensor *td_onnx_weight(td_onnx *model, size_t index);

typedef struct td_onnx_op {
    size_t struct_size;
    const char *name;
    const char *domain;  ///< Empty for the standard one.
    const char *refusal; ///< Why Treadle cannot run these nodes; NULL if it can.
    int64_t opset;       ///< The one that the model imports, or without a model the first that Treadle runs.
    int64_t count;       ///< Of nodes, with those of subgraphs and of each call of a function.
} td_onnx_op;

/// The kinds of node in the model, in the order of first use; with a NULL `model`, all that Treadle runs. A
/// type that Treadle lacks is listed too, under the name of the value that has it. False past the end.
TD_API bool td_onnx_describe_op(const td_onnx *model, size_t index, td_onnx_op *op);

/// The model's metadata: "producer", if it names one, and then its own keys. False past the end.
TD_API bool td_onnx_metadata(const td_onnx *model, size_t index, const char **key, const char **value);

/// The files of external data, each once, as the model names them. NULL past the end.
TD_API const char *td_onnx_external_file(const td_onnx *model, size_t index);

/// The value of an input, or of an initializer for this run alone: `tensor`, or if that is NULL row-major
/// host data, which is free again when the call returns.
typedef struct td_onnx_feed {
    const char *name;
    td_tensor *tensor;
    const void *data;
    size_t size;
    td_dtype dtype;
    td_dims shape;
} td_onnx_feed;

/// Fills `outputs`, which has a place for each TD_ONNX_OUTPUT, with tensors of the innermost scope.
///
/// With a tensor among the feeds the model acts as any op does: it is lazy, fuses with what comes before and
/// after, and can be recorded. If all feeds are host data, shapes that recur get a recorded program, which
/// starts at once. Where a shape or a branch depends on values on the device, the call waits for those; that
/// is native only, and TD_ERROR_STATE while recording.
TD_API td_status td_onnx_run(td_onnx *model, const td_onnx_feed *feeds, size_t count, td_tensor **outputs,
                             td_error *error);

/// As td_onnx_run, without waiting. If it returns TD_OK, `callback` gets the outputs or a failure exactly
/// once: before the call returns, unless the model needs values from the device.
TD_API td_status td_onnx_run_async(td_onnx *model, const td_onnx_feed *feeds, size_t count,
                                   td_results_callback callback, void *user, td_error *error);

#ifdef __cplusplus
}
#endif

#endif
