// Kernels in the making, and how large they may grow.
#include "base/arith.h"
#include "plan/planner.h"

enum {
    MOST_TERMS = TDI_MAX_HOST_OPERANDS - 4,
    MOST_UNIFORM_WORDS = TDI_MAX_UNIFORM_BYTES / 4 - 200, // The rest is for the kernel's own sizes.
    // Drivers inline every call, and a template calls its ports from many places.
    MOST_COST = 6000,
    MOST_TEMPLATE_COST = 500,
};

tdi_draft *tdi_draft_create(tdi_planner *planner, int32_t root, int64_t size) {
    tdi_draft *draft = TDI_NEW(&planner->arena, tdi_draft, 1);
    tdi_draft_body *body = TDI_NEW(&planner->arena, tdi_draft_body, 1);
    if (!draft || !body) return NULL;
    *draft = (tdi_draft){
        .root = root, .extents = {size}, .bodies = body, .body_count = 1, .next = planner->drafts};
    for (int group = 1; group < TDI_MAX_GROUPS; group++) draft->extents[group] = 1;
    body->draft = draft;
    return planner->drafts = draft;
}

tdi_term *tdi_term_create(tdi_planner *planner, tdi_draft_body *body, tdi_value_kind kind, td_dtype dtype,
                          int32_t member, const tdi_index *where) {
    tdi_term *term = TDI_NEW(&planner->arena, tdi_term, 1);
    if (!term) return NULL;
    term->value = (tdi_value){.kind = kind, .dtype = tdi_value_dtype(dtype), .stored_dtype = dtype};
    if (where) term->where = *where;
    term->member = member;
    term->order = kind == TDI_VALUE_STORE ? INT32_MAX : member;
    term->body = body;
    term->next = body->draft->terms;
    body->draft->terms = term;
    body->draft->term_count++;
    return term;
}

tdi_term *tdi_request(tdi_planner *planner, tdi_draft_body *body, const tdi_edge *edge,
                      const tdi_index *where) {
    int32_t member = tdi_member_of(edge);
    tdi_note *note = &planner->notes[member];
    // A kernel has few terms, whereas any number of kernels may ask for one node.
    for (tdi_term *term = note->requests ? body->draft->terms : NULL; term; term = term->next)
        if (term->member == member && term->body == body && term->value.stored_dtype == edge->dtype &&
            !term->value.input_count && tdi_index_equal(&term->where, where))
            return term;
    tdi_term *term = tdi_term_create(planner, body, TDI_VALUE_LOAD, edge->dtype, member, where);
    if (!term) return NULL;
    if (tdi_is_generated(edge)) {
        term->value.kind = edge->node->kind == TDI_NODE_IOTA ? TDI_VALUE_POSITION : TDI_VALUE_CONSTANT;
        term->value.constant = member;
    }
    term->next_request = note->requests;
    return note->requests = term;
}

// Flattening adds an axis.
static bool substitute(const tdi_index *index, const tdi_index *coordinate, tdi_index *result) {
    return tdi_index_substitute(index, 0, coordinate, result) && result->count < TDI_MAX_AXES;
}

bool tdi_follow(const tdi_edge *edge, const tdi_index *where, tdi_index *result) {
    tdi_index view;
    view.offset = view.count = 0;
    if (!tdi_is_generated(edge) || edge->node->kind != TDI_NODE_CONSTANT)
        tdi_index_of_view(&view, &edge->view);
    return substitute(&view, where, result);
}

bool tdi_draft_regroup(tdi_draft *draft, const tdi_index *coordinate, bool commit) {
    for (tdi_term *term = draft->terms; term; term = term->next) {
        if (!tdi_term_has_index(term)) continue;
        tdi_index moved;
        if (!substitute(&term->where, coordinate, &moved)) return false;
        if (commit) term->where = moved;
    }
    return true;
}

void tdi_draft_flatten(tdi_draft *draft) {
    for (tdi_term *term = draft->terms; term; term = term->next)
        if (term->value.kind == TDI_VALUE_REDUCE) return;
    for (tdi_term *term = draft->terms; term; term = term->next) {
        tdi_index *where = &term->where;
        if (!tdi_term_has_index(term) || !where->count) continue;
        uint32_t groups = tdi_index_groups(where);
        if (groups == 1) where->axes[where->count++] = (tdi_axis){draft->extents[1], 0, 0};
        if (groups == 2) {
            for (int i = where->count++; i > 0; i--) where->axes[i] = where->axes[i - 1];
            where->axes[0] = (tdi_axis){draft->extents[0], 0, 0};
        }
        for (int i = 0; i < where->count; i++) where->axes[i].group = 0;
        tdi_index_simplify(where);
    }
    draft->kind = TDI_KERNEL_MAP;
    draft->extents[0] *= draft->extents[1];
    draft->extents[1] = 1;
}

int32_t tdi_node_cost(const tdi_node *node) {
    if (node->kind != TDI_NODE_MAP && node->kind != TDI_NODE_REDUCE) return 0;
    td_dtype dtype = node->inputs[0].dtype;
    int32_t factor = dtype == TD_C128 ? 32 : dtype == TD_F64 ? 12 : tdi_dtypes[dtype].size == 8 ? 3 : 1;
    return tdi_ops[node->op].cost * factor;
}

// Follows the loops in wgsl/math.
static int iterations_of(tdi_op op, td_dtype dtype) {
    bool is_float = tdi_is_kind(dtype, TDI_KIND_FLOAT), is_wide = tdi_dtypes[dtype].size >= 8;
    if (op == TDI_OP_FLOOR_DIVIDE || op == TDI_OP_REMAINDER) return is_float ? 120 : is_wide ? 7 : 0;
    if (op == TDI_OP_POW && !is_float) return 66;
    if (is_wide && !tdi_is_kind(dtype, TDI_KIND_INTEGER))
        return tdi_ops[op].cost >= 8 && op != TDI_OP_DIVIDE && op != TDI_OP_SQRT ? 50 : 0;
    return op == TDI_OP_SIN || op == TDI_OP_COS || op == TDI_OP_TAN ? 8 : 0;
}

int64_t tdi_term_iterations(const tdi_planner *planner, const tdi_term *term) {
    const tdi_node *node = tdi_member_node(planner, term->member);
    const tdi_draft *draft = term->body->draft;
    if (node->kind != TDI_NODE_MAP) return 0;
    int64_t run = draft->kind == TDI_KERNEL_TEMPLATE   ? term->body->run
                  : tdi_index_groups(&term->where) & 2 ? tdi_row_run(draft->extents[1])
                                                       : 1;
    return run * iterations_of(node->op, tdi_value_dtype(node->inputs[0].dtype));
}

// The bindings that a member adds to those counted under this stamp. A launch can be cut until a plain access
// touches two segments, but one that is moved at run time needs all within its span.
static int count_bindings(tdi_planner *planner, int32_t member, td_dtype dtype, int64_t span) {
    tdi_note *note = &planner->notes[member];
    int64_t bytes = tdi_node_bytes(tdi_member_node(planner, member));
    int64_t step = tdi_segment_bytes(&planner->options->limits, bytes);
    uint32_t weight = bytes <= step ? 1
                                    : (uint32_t)tdi_min(tdi_ceil_divide(bytes, step),
                                                        tdi_byte_count(dtype, span) / step + 2);
    uint32_t counted = note->stamp == planner->stamp ? note->weight : 0;
    if (weight <= counted) return 0;
    note->stamp = planner->stamp;
    note->weight = weight;
    return (int)(weight - counted);
}

static int uniform_words(int axis_count) { return 4 + 4 * axis_count; }

bool tdi_draft_has_room(tdi_planner *planner, const tdi_draft *draft, int32_t member, int count) {
    const tdi_node *node = tdi_member_node(planner, member);
    bool is_template = draft->kind == TDI_KERNEL_TEMPLATE || node->kind == TDI_NODE_TEMPLATE;
    int32_t cost = count * tdi_node_cost(node);
    if (draft->term_count + count * (int)node->input_count > MOST_TERMS) return false;
    if ((cost || node->kind == TDI_NODE_TEMPLATE) &&
        draft->cost + cost > (is_template ? MOST_TEMPLATE_COST : MOST_COST))
        return false;
    if (planner->options->on_host) return true;

    bool checks = node->kind == TDI_NODE_MAP && node->op == TDI_OP_REQUIRE;
    int bindings = draft->has_checks || checks, words = 0, deepest = 0;
    int written = bindings;
    uint64_t sources = 0;
    planner->stamp++;
    for (const tdi_term *term = draft->terms; term; term = term->next) {
        const tdi_value *value = &term->value;
        if (term->member == member && value->kind == TDI_VALUE_LOAD) {
            deepest = (int)tdi_max(deepest, term->where.count);
            continue;
        }
        if (value->kind == TDI_VALUE_LOAD) sources |= planner->notes[term->member].sources;
        if (value->kind == TDI_VALUE_STORE) written++;
        if (tdi_term_has_index(term)) words += uniform_words(term->where.count);
        if (value->kind == TDI_VALUE_CONSTANT) words += (tdi_dtypes[value->dtype].size + 3) / 4;
        if (value->kind == TDI_VALUE_OP && value->op == TDI_OP_REQUIRE) words += 4;
        if (value->kind == TDI_VALUE_LOAD || value->kind == TDI_VALUE_STORE)
            bindings += count_bindings(planner, term->member, value->stored_dtype, value->span);
    }
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tdi_edge *input = &node->inputs[i];
        bool moved = node->kind == TDI_NODE_GATHER && i == 0;
        tdi_index view;
        tdi_index_of_view(&view, &input->view);
        words += count * uniform_words(view.count ? view.count + deepest : 0);
        sources |= planner->notes[tdi_member_of(input)].sources;
        if (moved || !tdi_is_generated(input))
            bindings += count_bindings(planner, tdi_member_of(input), input->dtype, moved ? node->span : 0);
    }
    if (!planner->is_cautious) bindings = (int)tdi_min(bindings, written + __builtin_popcountll(sources));
    return words <= MOST_UNIFORM_WORDS && bindings <= tdi_most_bindings(planner);
}
