// The planner's working state.
//
// It visits the pending nodes from the last to the first. Kernels grow backwards from their store: a term
// that wants a node's element is a request on that node, and by the time that the node is visited, all its
// requests are known. It is then either computed inside each asking kernel, or gets a kernel of its own and
// is loaded by them.
#pragma once

#include "base/arith.h"
#include "plan/plan.h"

typedef struct tdi_draft tdi_draft;

/// The most results that one invocation of a template stores.
enum { TDI_TILE_RUN = 64 };

typedef struct {
    tdi_draft *draft;
    double volume; ///< How often a port's body runs,
    int64_t run;   ///< and at most how often in one invocation.
    struct tdi_term *result;
} tdi_draft_body;

/// An old value, or the part that one load needs, saved before a write replaces it.
typedef struct {
    int64_t bytes;
    int32_t lease;
} tdi_copy;

/// A value of a kernel in the making.
typedef struct tdi_term {
    tdi_value value; ///< A request is a load until its node is fused.
    tdi_index where;
    int32_t member; ///< Whose elements `where` counts.
    int32_t order;  ///< Greater than its inputs'.
    int32_t number; ///< In the finished body.
    int32_t slot;
    tdi_copy *copy; ///< If set, it loads or stores this in place of its member.
    tdi_draft_body *body;
    struct tdi_term *inputs[TDI_MAX_OPERANDS], *next_request, *next;
} tdi_term;

struct tdi_draft {
    tdi_kernel_kind kind;
    int32_t root; ///< The member that it stores.
    int64_t extents[TDI_MAX_GROUPS];
    const tdi_node *template;
    tdi_draft_body *bodies;
    int32_t body_count;
    tdi_term *terms;
    int32_t term_count, cost;
    int64_t iterations; ///< Of the loops inside its scalar ops, in one invocation.
    bool has_checks;
    int32_t first_kernel;
    tdi_draft *next;
};

/// What the planner knows about a member.
typedef struct {
    tdi_term *requests;
    tdi_term *store;  ///< Set if it has a kernel of its own.
    tdi_draft *host;  ///< The earliest kernel that computes it.
    int32_t writer;   ///< The write that takes over its storage, or TDI_NONE.
    int32_t cost;     ///< Of one element, with all that could fuse into it.
    int64_t row;      ///< The length of the reduction that it is a function of, or 0.
    bool is_epilogue; ///< It is a reduction or a template, or a map that could run at the end of one.
    bool spreads;     ///< It spreads reductions back over their rows, which takes a rows kernel.
    uint64_t sources; ///< A bit, not always its own, for each stored result that it could be computed from.
    bool survives;    ///< Something still refers to it after the plan.
    bool extended;    ///< New work that stays pending is built on it.
    bool is_step;     ///< It is stored as one of a chain of maps, each of which has other readers.
    int32_t forks;    ///< The most maps with several readers on a path of maps that ends with it.
    tdi_copy *copy;   ///< Of all of its value, if that is saved before its writer runs.
    int32_t slot, constant;
    uint32_t stamp, weight;
} tdi_note;

typedef struct {
    const tdi_lowered *lowered;
    const tdi_pending *pending; ///< Its steps, which are the members meant here.
    const tdi_plan_options *options;
    tdi_arena arena;
    /// A first attempt trusts that pending work will fuse down to its sources. If a kernel then does not fit
    /// the device, the next keeps a binding free for each pending input, and later ones bar what did not fit.
    bool is_cautious;
    bool *barred; ///< By member: it gets a kernel of its own.
    tdi_note *notes;
    tdi_draft *drafts; ///< In the order in which they run.
    uint32_t stamp;
    size_t copy_count;
    tdi_plan *plan;
    TDI_LIST(tdi_kernel) kernels;
    TDI_LIST(tdi_plan_constant) constants;
} tdi_planner;

static inline const tdi_node *tdi_member_node(const tdi_planner *planner, int32_t member) {
    return planner->pending->items[member].node;
}

/// The program's node that a member stands in for, or NULL.
static inline const tdi_node *tdi_member_origin(const tdi_planner *planner, int32_t member) {
    int32_t origin = planner->lowered->origins[member];
    return origin == TDI_NONE ? NULL : planner->lowered->ops->items[origin].node;
}
static inline int32_t tdi_stand_in(const tdi_planner *planner, size_t op) {
    return (int32_t)planner->lowered->stand_ins[op]->position - 1;
}
static inline int tdi_most_bindings(const tdi_planner *planner) {
    return (int)tdi_min(planner->options->limits.storage_buffers, TDI_MAX_BINDINGS);
}
static inline int32_t tdi_member_of(const tdi_edge *edge) { return (int32_t)edge->node->position - 1; }
static inline bool tdi_term_has_index(const tdi_term *term) {
    tdi_value_kind kind = term->value.kind;
    return kind == TDI_VALUE_LOAD || kind == TDI_VALUE_STORE || kind == TDI_VALUE_POSITION;
}

static inline bool tdi_is_same_element(const tdi_term *load, const tdi_term *store) {
    return load->body == store->body && load->value.stored_dtype == store->value.dtype && !load->value.span &&
           !store->value.span && tdi_index_equal(&load->where, &store->where);
}

/// Whether the edge reads something that a kernel can compute from nothing.
static inline bool tdi_is_generated(const tdi_edge *edge) {
    return (edge->node->kind == TDI_NODE_CONSTANT || edge->node->kind == TDI_NODE_IOTA) &&
           edge->dtype == edge->node->dtype;
}

// Those that allocate return NULL or false when memory runs out, and set `arena.failed`.

/// An empty map kernel of `size` elements that runs before all drafts so far.
tdi_draft *tdi_draft_create(tdi_planner *planner, int32_t root, int64_t size);
tdi_term *tdi_term_create(tdi_planner *planner, tdi_draft_body *body, tdi_value_kind kind, td_dtype dtype,
                          int32_t member, const tdi_index *where);

/// The term for the elements of the edge's node at `where`, shared with an equal one.
tdi_term *tdi_request(tdi_planner *planner, tdi_draft_body *body, const tdi_edge *edge,
                      const tdi_index *where);

/// Where in its node the edge has the elements at `where` of its view; false if no index says that.
bool tdi_follow(const tdi_edge *edge, const tdi_index *where, tdi_index *result);

/// Gives group 0 of a map kernel by other coordinates. Changes nothing unless `commit`.
bool tdi_draft_regroup(tdi_draft *draft, const tdi_index *coordinate, bool commit);

/// Turns a rows kernel that came to have no reduction back into a map.
void tdi_draft_flatten(tdi_draft *draft);

/// Whether the kernel stays within the device's limits, and a size that compiles quickly, if it
/// computes `member` at `count` places.
bool tdi_draft_has_room(tdi_planner *planner, const tdi_draft *draft, int32_t member, int count);

/// Roughly the instructions of the node's own op.
int32_t tdi_node_cost(const tdi_node *node);

/// The most iterations that the loops inside the term's op take in one invocation.
int64_t tdi_term_iterations(const tdi_planner *planner, const tdi_term *term);

/// At most how often an invocation visits elements of a row, over all passes: a long one has 8 lanes or more.
static inline int64_t tdi_row_run(int64_t length) {
    return length <= 64 ? 4 * length : tdi_max(length / 2, 256);
}

/// Whether that many iterations leave enough for the kernel's own loops.
static inline bool tdi_may_iterate(const tdi_planner *planner, int64_t iterations) {
    return !planner->options->caps_loops || iterations <= 1 << 15;
}

/// The steps of planning, in their order.
td_status tdi_fuse(tdi_planner *planner, td_error *error);
bool tdi_protect_old_values(tdi_planner *planner);
bool tdi_assign_slots(tdi_planner *planner);

/// Adds the kernel to the plan, in as many launches as the device needs.
td_status tdi_add_launches(tdi_planner *planner, const tdi_kernel *kernel, td_error *error);
