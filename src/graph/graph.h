// The lazy graph. A node stands for a run of elements in row-major order, and reads its inputs through
// views. Once computed it becomes a TDI_NODE_STORED and lets go of them.
//
// A program's graph holds ops as it meant them. Lowering (lower/) makes a second graph of the same nodes, in
// which gathers, reductions and templates take the place of the ops, and only that one is planned.
#pragma once

#include "base/alloc.h"
#include "base/text.h"
#include "graph/operation.h"
#include "graph/scalar.h"
#include "graph/storage.h"
#include "graph/template.h"
#include "graph/view.h"

typedef struct tdi_node tdi_node;

/// A view of a node's bytes. If `dtype` is not the node's, the node must be stored to be read.
typedef struct {
    tdi_node *node;
    td_dtype dtype;
    tdi_view view;
} tdi_edge;

typedef enum {
    TDI_NODE_STORED,
    TDI_NODE_EMPTY,    ///< Any contents: the base of writes that cover it.
    TDI_NODE_CONSTANT, ///< `value` everywhere.
    TDI_NODE_IOTA,     ///< Each element's own position, as i32 or i64.
    TDI_NODE_MAP,      ///< `op` of the inputs, which have one shape.
    /// (source, i32 offsets) of one shape: the element that lies `offsets` past each of the source's.
    /// An offset is below `span`; a negative one gives zero.
    TDI_NODE_GATHER,
    /// `op` over each run of `span` elements of the input, in row-major order.
    TDI_NODE_REDUCE,
    /// (region, value[, i32 offsets]) of one shape: the region's node with `value` put at the region, moved
    /// by offsets as in a gather; a negative one writes nothing. It takes over that node's storage.
    TDI_NODE_WRITE,
    TDI_NODE_TEMPLATE, ///< A hand-written kernel; `settings` starts with a tdi_signature.
    /// `operation` of the inputs. One with several results has no elements; each result is a node of its own.
    TDI_NODE_OPERATION,
    TDI_NODE_RESULT,    ///< Result number `span` of its input, an op.
    TDI_NODE_PARAMETER, ///< Stands for a value in a trace, and cannot be computed.
} tdi_node_kind;

/// How the derivative of a map differs from the usual one of its op.
typedef enum {
    TDI_SLOPE_USUAL,
    TDI_SLOPE_NONE,
    TDI_SLOPE_FLAT_AT_TIE,  ///< Of a maximum or minimum with a constant; a tie is else split evenly.
    TDI_SLOPE_FLAT_AT_ZERO, ///< Zero where the result is zero, as for a norm.
} tdi_slope;

/// An object of a higher layer that nodes keep alive.
typedef struct tdi_attachment {
    uint32_t references;
    void (*destroy)(struct tdi_attachment *attachment);
} tdi_attachment;

/// What a failed TDI_OP_REQUIRE means. `format` takes the op's name, then detail and bound as int64_t.
typedef struct {
    td_status status;
    const char *op, *format;
} tdi_fault;

typedef struct {
    tdi_operation operation;
    const char *name; ///< Of the function that made it, for messages; static.
    td_dims shape;
    /// 0 unless it is an op with several results. They do not count as references; NULL for one that is gone.
    uint32_t result_count;
    tdi_node *results[];
} tdi_meaning;

struct tdi_node {
    tdi_node_kind kind;
    tdi_op op;
    td_dtype dtype;
    uint32_t references;
    uint32_t readers; ///< How many of the references are inputs of other nodes, a write's base aside.
    uint64_t id;      ///< Greater than its inputs'.
    int64_t size, span;
    int32_t alignment; ///< Of a gather: a power of two that divides its offsets, or 0.
    uint32_t depth;    ///< Of the pending work beneath it.
    bool was_fused;    ///< An evaluation has computed it inside a kernel without storing it.
    bool never_fused;
    bool is_pinned;    ///< It counts among the graph's pinned bytes.
    bool value_varies; ///< A constant of a lowered graph whose value is no part of the plan.
    tdi_scalar value;
    tdi_storage *storage;
    tdi_failure *failure; ///< Why it can never be computed.

    /// For its storage; set before it is evaluated. The node owns `label`.
    uint32_t usage;
    char *label;
    bool lasting; ///< The storage will live long, so it should have no room to spare.

    /// The bytes that complete the op: a tdi_fault for TDI_OP_REQUIRE, terminated text for
    /// TDI_OP_EXPRESSION. They are part of the plan's key, so padding must be cleared.
    void *settings;
    size_t settings_size;

    tdi_meaning *meaning; ///< Of an op or a result; else NULL.

    uint64_t traced; ///< The id of the newest parameter of a trace that it depends on, or 0.
    tdi_slope slope;
    tdi_attachment *derivative; ///< Of TDI_OPERATION_DERIVED: a td_function.
    tdi_node *recipe;           ///< While a trace needs it: a pending twin, which keeps the inputs.

    /// While it is in a tdi_pending: its place there, from 1. Else 0.
    uint32_t position;
    tdi_node *next_dead;
    uint32_t input_count;
    tdi_edge *inputs;
};

/// A node with one reference and room for its inputs and cleared settings; NULL when memory runs out.
/// Set each input with tdi_node_connect.
tdi_node *tdi_node_create(tdi_graph *graph, tdi_node_kind kind, td_dtype dtype, int64_t size,
                          uint32_t input_count, size_t settings_size);

/// The same with a copy of `meaning`, and room for its results.
tdi_node *tdi_node_create_meant(tdi_graph *graph, tdi_node_kind kind, td_dtype dtype, int64_t size,
                                uint32_t input_count, size_t settings_size, const tdi_meaning *meaning);

/// A node that does the same, with room for its inputs. It has no results, label or usage.
tdi_node *tdi_node_clone(tdi_graph *graph, const tdi_node *node);
void tdi_node_connect(tdi_node *node, const tdi_edge *input);
tdi_node *tdi_node_retain(tdi_node *node);
void tdi_node_release(tdi_graph *graph, tdi_node *node);

/// Makes it a TDI_NODE_STORED, with a new reference to `storage`.
void tdi_node_store(tdi_graph *graph, tdi_node *node, tdi_storage *storage);

/// Makes a result a pending copy of part of its op, which has been stored with `whole_size` elements.
void tdi_node_become_part(tdi_node *result, const tdi_edge *part, int64_t whole_size);

static inline void tdi_attachment_release(tdi_attachment *attachment) {
    if (attachment && !--attachment->references) attachment->destroy(attachment);
}

/// Whether it depends on a parameter of an open trace.
static inline bool tdi_node_is_traced(const tdi_graph *graph, const tdi_node *node) {
    return graph->traced_from && node->traced >= graph->traced_from;
}

/// The node whose storage this one will lie in: itself, or the base of its chain of writes.
static inline tdi_node *tdi_node_origin(tdi_node *node) {
    while (node->kind == TDI_NODE_WRITE) node = node->inputs[0].node;
    return node;
}

static inline bool tdi_node_is(const tdi_node *node, tdi_operation operation) {
    return node->kind == TDI_NODE_OPERATION && node->meaning->operation == operation;
}

/// Whether it is where(isnan(x), 0, y). That constant, unlike others, is part of the plan's key.
static inline bool tdi_node_zeroes_nan(const tdi_node *node) {
    if (node->kind != TDI_NODE_MAP || node->op != TDI_OP_WHERE) return false;
    const tdi_node *test = node->inputs[0].node, *fill = node->inputs[1].node;
    return test->kind == TDI_NODE_MAP && test->op == TDI_OP_ISNAN && fill->kind == TDI_NODE_CONSTANT &&
           !(fill->value.words[0] | fill->value.words[1]);
}

/// Of a node that is still to be computed.
tdi_operation_cost tdi_node_passes(const tdi_node *node);

static inline int64_t tdi_node_bytes(const tdi_node *node) { return tdi_byte_count(node->dtype, node->size); }

typedef TDI_LIST(tdi_node *) tdi_nodes;

/// Gives up a reference to each, and leaves the list empty.
void tdi_nodes_release(tdi_graph *graph, tdi_nodes *nodes);

typedef struct {
    tdi_node *node;
    uint32_t uses; ///< Edges to it from the other members.
    bool target;
    bool held; ///< Something besides those edges refers to it.
} tdi_member;

/// The nodes that some targets need, stored ones included, inputs first. An op of many passes brings all its
/// living results along. Start one as all zeros.
typedef TDI_LIST(tdi_member) tdi_pending;

td_status tdi_fail_unknown_value(td_error *error);

/// The failure of a member that can never be computed, if there is one.
td_status tdi_pending_check(const tdi_pending *pending, td_error *error);

/// Until tdi_pending_clear, which must follow even a failure, no other list may hold these nodes.
td_status tdi_pending_collect(tdi_graph *graph, tdi_pending *pending, tdi_node *const *targets, size_t count,
                              td_error *error);
void tdi_pending_clear(tdi_pending *pending);

/// Appends all that a plan for these nodes depends on, which leaves out the values of constants and which
/// buffers the stored nodes have.
void tdi_pending_key(const tdi_pending *pending, tdi_text *key);
