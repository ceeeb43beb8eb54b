// Traced functions. While a trace is open, ops build nodes as usual, and each node notes the newest parameter
// that it depends on. At its end the nodes that lead to the results are cloned into a graph of the function's
// own, which is never evaluated.
#pragma once

#include "ops/pick.h"
#include "run/variable.h"

/// A node of the function's graph. One of kind TDI_NODE_PARAMETER is a leaf: a parameter, a variable, or a
/// value that the function has captured.
typedef struct {
    tdi_node *node; ///< Its `position` is the step's number, from 1.
    /// The program's node that it stands for: of a captured value, and of every step in a trace of values.
    tdi_node *value;
    tdi_variable *variable;
    tdi_node *assigned; ///< The last of the function's writes to the variable, or NULL.
} tdi_step;

/// A variable whose node a trace of shapes has replaced.
typedef struct {
    tdi_variable *variable;
    tdi_node *before, *placeholder;
} tdi_frozen;

typedef TDI_LIST(tdi_edge) tdi_edges;

struct td_function {
    tdi_attachment shared;
    td_context *context;
    td_tracing tracing;
    enum { TDI_TRACING, TDI_TRACED, TDI_UNUSABLE } state;
    uint64_t first_id, last_parameter_id;
    /// The first id of the innermost trace whose parameters a captured value depends on, or 0.
    uint64_t enclosing_id;
    TDI_LIST(tdi_step) steps; ///< Inputs first.
    /// These own no references once the trace has ended, when they lead to steps.
    tdi_edges parameters, results;
    TDI_LIST(tdi_frozen) frozen;
    td_function *outer, *next, **link;
};

static inline size_t tdi_step_of(const tdi_node *node) { return node->position - 1; }

/// td_function_begin, which checks nothing and evaluates nothing.
td_function *tdi_trace(td_context *context, td_tracing tracing, td_tensor *const *arguments, size_t count,
                       td_tensor **parameters, td_error *error);

/// That the function has been traced in that way, that the tensors are sound ones of its context, and that
/// `results` is not NULL. With a trace of values, a tensor may be NULL.
td_status tdi_function_check(const char *op, const td_function *function, td_tracing tracing,
                             td_tensor *const *tensors, size_t count, const void *results, td_error *error);

/// That there is a tensor for each edge, of its shape unless it is NULL. `what` names one in a message.
td_status tdi_check_like(const char *op, const char *what, const tdi_edges *edges, td_tensor *const *tensors,
                         size_t count, td_error *error);

/// All that a call of a trace of shapes checks.
td_status tdi_check_arguments(const char *op, const td_function *function, td_tensor *const *arguments,
                              size_t count, td_tensor **results, td_error *error);

/// Makes what a trace of values has built count as little pending work, so that it is not cut into several
/// plans.
void tdi_flatten_depth(const td_function *function, td_tensor *const *tensors, size_t count);

/// Hands the tensors to the outer scope, and returns `status` or else the first poison among them.
td_status tdi_deliver_all(td_scope scope, td_status status, td_tensor **tensors, size_t count,
                          td_error *error);

/// The edge as a view of another node with the same bytes.
static inline td_tensor *tdi_edge_on(td_context *context, const tdi_edge *edge, tdi_node *node) {
    return tdi_tensor_of_edge(context, &(tdi_edge){node, edge->dtype, edge->view});
}

/// All elements of a node, in a row.
td_tensor *tdi_elements_of(td_context *context, tdi_node *node);

/// Room for `count` tensors, all NULL, to free with tdi_free; NULL when memory runs out.
static inline td_tensor **tdi_tensor_list(td_context *context, size_t count) {
    return tdi_alloc(&context->allocator, (count + 1) * sizeof(td_tensor *));
}

/// A pending node that does what `node` does, with no inputs yet; NULL when memory runs out.
tdi_node *tdi_step_clone(tdi_graph *graph, const tdi_node *node);

/// Builds the function's ops anew, on the arguments. It assigns to its variables. With a
/// `batch` that is not negative, it does what td_function_map does.
td_status tdi_replay(const char *op, td_function *function, td_tensor *const *arguments, int64_t batch,
                     td_tensor **results, td_error *error);

/// td_function_vjp, which checks nothing and leaves its intermediate results in the innermost scope.
td_status tdi_pull_back(td_function *function, td_tensor *const *cotangents, td_tensor **gradients,
                        td_error *error);
