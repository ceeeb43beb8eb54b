// One pass over a model: each step becomes Treadle ops, or is folded on the host.
#pragma once

#include "onnx/model.h"

/// The elements of the device values that a run has needed, in order. A run that may not wait stops at the
/// first that it lacks, and starts again once that has come.
typedef struct {
    TDI_LIST(tdo_value *) known;
    size_t used;
    tdo_value *awaited;
} tdo_readbacks;

typedef struct {
    td_onnx *model;
    tdo_value **slots;
    tdo_readbacks *readbacks; ///< NULL if the run may wait.
    bool has_read_back;
    td_tensor *counter; ///< Of the first random draw; NULL for the model's own.
    int64_t draws;
    td_error error; ///< The first failure.
} tdo_run;

/// Runs a body, whose `inputs` are borrowed and may be NULL. Its `outputs` get a reference each, or stay
/// NULL.
td_status tdo_run_body(tdo_run *run, const tdo_body *body, tdo_value *const *inputs, size_t count,
                       tdo_value **outputs);

/// Runs the model on `fed`, which has a value or NULL for each slot of a parameter. `outputs` are as in
/// td_onnx_run. Start `run` with `model` and `readbacks`.
td_status tdo_run_model(tdo_run *run, tdo_value *const *fed, td_tensor **outputs);

/// Gives a tensor's value its `bytes`.
td_status tdo_read_back(tdo_run *run, tdo_value *value);

/// Reads a tensor of the host's context.
td_status tdo_read_folded(tdo_run *run, td_tensor *x, void *bytes, size_t size);

void tdo_forget_fold(td_onnx *model, tdo_step *step);

/// Adds a dtype, a shape and `size` bytes to a key. False when memory runs out.
bool tdo_extend_key(const td_allocator *allocator, tdo_key *key, td_dtype dtype, td_dims shape,
                    const void *bytes, size_t size);
