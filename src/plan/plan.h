// Turns a lowered graph into kernels and decides where their results lie. A plan names the program's nodes by
// their place in its pending list, so it serves every list with the same key.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "graph/graph.h"
#include "plan/kernel.h"

/// The steps that compute some pending ops.
typedef struct {
    const tdi_pending *ops;
    tdi_pending steps;    ///< Some may be needed by nothing.
    tdi_node **stand_ins; ///< For each op, the step that has its value.
    int32_t *origins;     ///< For each step, the op that it stands in for, or TDI_NONE.
    /// For each op, an edge without a node; or for one of several results that lie in one step, its view of
    /// that step, which stands in for the result's op.
    tdi_edge *parts;
} tdi_lowered;

typedef enum {
    TDI_SLOT_GIVEN,     ///< The storage that member `member` has.
    TDI_SLOT_KEPT,      ///< New storage, with that member's usage and label, which outlasts the plan.
    TDI_SLOT_TEMPORARY, ///< New storage that holds one intermediate result after another.
    TDI_SLOT_FAULTS,
} tdi_slot_kind;

typedef struct {
    tdi_slot_kind kind;
    int32_t member;
    int64_t bytes;
} tdi_slot;

/// A value that travels in the uniforms.
typedef struct {
    int32_t member; ///< The constant node that has it, or TDI_NONE if it is `value`.
    tdi_scalar value;
    tdi_fault fault; ///< If it has a format, the constant is that of a TDI_OP_REQUIRE.
} tdi_plan_constant;

/// What becomes of a member.
typedef struct {
    int32_t kernel; ///< The first that computes it, or TDI_NONE.
    int32_t slot;   ///< Where it lies once computed; TDI_NONE if it is only fused into others.
    /// Where it lies after the plan, if anything still refers to it; else TDI_NONE. For the old value of a
    /// variable this is a copy.
    int32_t final_slot;
    /// Of a result that has no slot of its own: where it lies among the `whole_size` elements in its op's
    /// slot.
    const tdi_edge *part;
    int64_t whole_size;
} tdi_outcome;

typedef struct {
    tdi_arena arena;
    tdi_kernel *kernels;
    tdi_slot *slots;
    tdi_outcome *outcomes;
    tdi_plan_constant *constants;
    size_t kernel_count, slot_count, constant_count;
    bool has_checks;
} tdi_plan;

typedef struct {
    td_limits limits;
    double most_operations; ///< In one launch, for the GPU's watchdog.
    int f64_cost;           ///< How many of those one operation on an f64 counts for.
    bool fuse, reuse;
    bool caps_loops; ///< Mesa 22 silently ends an invocation's loops after 65,535 iterations in all.
    bool on_host;    ///< The CPU backend has no bindings to count or fill.
} tdi_plan_options;

/// Free `plan->arena` afterwards, even if this fails.
td_status tdi_plan_build(tdi_plan *plan, const tdi_lowered *lowered, const tdi_plan_options *options,
                         const td_allocator *allocator, td_error *error);
