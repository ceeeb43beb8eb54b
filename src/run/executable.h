// Compiled plans, and their launches.
#pragma once

#include "plan/plan.h"
#include "run/evaluate.h"
#include "wgsl/generate.h"

/// A plan with its kernels compiled.
typedef struct {
    uint32_t references;
    tdi_plan plan;
    tdi_shader *shaders; ///< These two have an entry for each kernel, except on the CPU backend.
    tdi_pipeline **pipelines;
    size_t binding_count, uniform_words; ///< Of all kernels together.
    size_t step_count;
} tdi_executable;

/// Builds the steps of `lowered->ops`, and releases them; src/lower has both. Release even after a failure.
td_status tdi_lower(td_context *context, tdi_lowered *lowered, td_error *error);
void tdi_lowered_release(td_context *context, tdi_lowered *lowered);

/// Lowers and plans, and counts the steps. Free `plan->arena` afterwards, even if this fails.
td_status tdi_plan_for(td_context *context, const tdi_pending *pending, tdi_plan *plan, size_t *step_count,
                       td_error *error);

/// Makes the target ready for tdi_wgsl_generate.
td_status tdi_load_library(td_context *context, td_error *error);

/// From the cache, or made now; a reference to release.
tdi_executable *tdi_executable_for(td_context *context, const tdi_pending *pending, td_error *error);
void tdi_executable_release(td_context *context, tdi_executable *executable);
void tdi_executables_clear(td_context *context);

/// An executable bound to storage and constants.
typedef struct {
    tdi_executable *executable;
    tdi_storage **slots;
    tdi_scalar *constants;
    tdi_taint *taints; ///< Working space, one for each slot.
    tdi_work *work;    ///< One for each kernel, except on the CPU backend.
    size_t bound_constants;
} tdi_launch;

/// The size of the `memory` that a launch's arrays need.
size_t tdi_launch_bytes(const tdi_executable *executable);

/// Allocates the new storage. Release the launch afterwards, even if this fails.
td_status tdi_launch_bind(td_context *context, tdi_launch *launch, tdi_executable *executable,
                          const tdi_pending *pending, void *memory, td_error *error);

/// Enqueues the work, or on the CPU backend does it.
td_status tdi_launch_run(td_context *context, tdi_launch *launch, td_error *error);

/// Passes taints from the inputs to the results. It follows each run, however the work was sent.
void tdi_launch_spread_taint(td_context *context, tdi_launch *launch);
void tdi_launch_release(td_context *context, tdi_launch *launch);
