// Handles: a view of a node or of a variable, or poison.
#pragma once

#include "graph/graph.h"
#include "treadle/tensor.h"

/// Storage that stays in place while its value changes: each assignment makes `node` a write to the last.
typedef struct tdi_variable {
    uint32_t references;
    tdi_node *node;
    tdi_node *before_recording;
    bool orphaned;      ///< It holds a reference to itself until its pending assignments have run.
    bool stalled;       ///< Its assignments ran out of memory, and wait for something that needs them.
    const void *import; ///< The application's buffer, if it is one.
    struct tdi_variable *next, **link;
} tdi_variable;

struct td_tensor {
    td_context *context;
    uint32_t references;
    uint32_t retained;    ///< How many of the references td_release may give up.
    bool weak;            ///< A constant of rank 0 that adapts its dtype, as a Python number does.
    tdi_failure *failure; ///< If set, the rest is empty.
    tdi_variable *variable;
    tdi_edge edge; ///< With a variable, its node is NULL.
    td_tensor *next, **link;
};

static inline bool tdi_is_poison(const td_tensor *x) { return !x || x->failure; }
static inline tdi_node *tdi_node_of(const td_tensor *x) {
    return x->variable ? x->variable->node : x->edge.node;
}

/// The value that `x` has now.
static inline tdi_edge tdi_edge_of(const td_tensor *x) {
    tdi_edge edge = x->edge;
    edge.node = tdi_node_of(x);
    return edge;
}

/// The value of every element of `x`, if it is a constant that may be folded into other work; else NULL.
static inline const tdi_scalar *tdi_known_value(const td_tensor *x) {
    const tdi_node *node = tdi_node_of(x);
    bool is_known = node->kind == TDI_NODE_CONSTANT && node->dtype == x->edge.dtype && !node->value_varies;
    return is_known ? &node->value : NULL;
}

/// Each gives a tensor of the innermost scope, and never NULL for a context that is not.
td_tensor *tdi_refuse(td_context *context, td_status status, const char *format, ...) TDI_PRINTF(3, 4);
td_tensor *tdi_poison_with(td_context *context, const td_error *error);

/// Takes over one reference to `node`, which is NULL if memory ran out; the view is row-major.
td_tensor *tdi_tensor_of_node(td_context *context, tdi_node *node, int rank, const int64_t *shape);

/// A tensor with that value.
td_tensor *tdi_tensor_of_edge(td_context *context, const tdi_edge *edge);

/// Another view of the storage of `x`, which follows a variable as `x` does. Checks nothing.
td_tensor *tdi_view_of(td_tensor *x, td_dtype dtype, const tdi_view *view);
td_tensor *tdi_tensor_of_variable(td_context *context, tdi_variable *variable, td_dtype dtype,
                                  const tdi_view *view);

/// `x` itself, with one more reference for the innermost scope: for an op that returns its argument.
td_tensor *tdi_again(td_tensor *x);

/// Ends all scopes, and poisons the tensors that remain.
void tdi_tensors_abandon(td_context *context);

/// TD_OK, or the poison of `x`, or why its context cannot be used (tdi_context_check).
td_status tdi_tensor_check(const td_tensor *x, const char *op, bool runs, td_error *error);
