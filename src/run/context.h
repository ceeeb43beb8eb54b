// The context.
#pragma once

#include "base/map.h"
#include "run/faults.h"
#include "run/tensor.h"

typedef struct {
    uint64_t id;
    size_t first; ///< Its tensors are those of `owned` from here on.
} tdi_open_scope;

struct tdi_call; // ops/operation.h

struct td_context {
    /// One for the caller, and one for each tensor and program: they may outlast td_context_destroy.
    uint32_t references;
    bool ended;
    uint32_t flags; ///< td_context_flag bits.
    td_allocator allocator;
    td_device_info info;
    td_stats stats;
    uint64_t budget;
    tdi_graph graph;
    struct tdi_target *target; ///< wgsl/target.h
    /// While a graph is being lowered: ops go straight to this, in place of making a node.
    td_tensor *(*lower)(const struct tdi_call *call);

    TDI_LIST(td_tensor *) owned;
    TDI_LIST(tdi_open_scope) scopes;
    uint64_t next_scope;
    td_tensor out_of_memory;
    tdi_failure out_of_memory_cause, ended_cause;
    td_tensor *tensors;

    tdi_variable *variables;
    bool unsettled; ///< Some may have pending work.
    struct td_program *programs;
    struct td_program *recorded; ///< The one whose step is running in td_record.
    bool recording, destroy_after_step;
    uint64_t first_recorded_id;

    /// The rest of this group belongs to src/transform.
    struct td_function *functions, *innermost_trace;
    void (*abandon_functions)(td_context *context);
    uint32_t transforms;   ///< The open traces, and the derivatives and steps that are being built.
    uint32_t shape_traces; ///< While there are any, the variables have placeholders for nodes.
    tdi_nodes with_recipes;

    tdi_map plans;
    size_t planned_steps; ///< In all cached plans together.
    tdi_faults faults;
    int64_t worth_pinning; ///< Pinned bytes that tdi_unpin has seen and left.
    bool unpinning;

    /// Kept between evaluations, so that a cached one allocates little.
    tdi_pending pending;
    tdi_text key;
    TDI_LIST(unsigned char) scratch;
};

static inline bool tdi_on_host(const td_context *context) { return context->info.backend == TD_BACKEND_CPU; }

/// Whether the work being built must stay whole, and so is never evaluated unasked.
static inline bool tdi_defers_all(const td_context *context) {
    return context->recording || context->lower || context->transforms;
}

/// TD_OK unless `context` is NULL, has ended or has lost its device. With `runs`, for an op that starts
/// work, it must not be recording either.
td_status tdi_context_check(const td_context *context, const char *op, bool runs, td_error *error);
void tdi_context_release(td_context *context);
