// Decides which nodes are computed inside the kernels that read them.
#include "base/arith.h"
#include "plan/expand.h"

// Costs are in instructions.
enum {
    LOAD_COST = 4,
    HIDDEN_COST = 8,      // What a kernel that waits for memory does for free.
    ROUND_TRIP_COST = 32, // Of storing an element and loading it again.
    DISPATCH_COST = 1 << 23,
    MOST_REPEATED_COST = 160, // Keeps repeated stencils from growing exponentially.
};

enum {
    FORKS_OF_A_LOOP = 5,
    SMALL_FRACTION = 8, // A reader is small if it has at most this fraction of its input's bytes.
};

static bool takes_epilogue(const tdi_node *node) {
    const tdi_signature *signature = node->settings;
    return node->kind == TDI_NODE_TEMPLATE && signature->output_count == 1 &&
           !signature->ports[signature->input_count].scratch;
}

static bool is_map(const tdi_node *node) {
    return node->kind == TDI_NODE_MAP || node->kind == TDI_NODE_GATHER;
}

static void survey(tdi_planner *planner, int32_t member, int *source_count) {
    const tdi_node *node = tdi_member_node(planner, member);
    tdi_note *note = &planner->notes[member];
    note->writer = note->slot = note->constant = TDI_NONE;
    note->cost = node->kind == TDI_NODE_CONSTANT ? 0 : node->kind == TDI_NODE_IOTA ? 1 : LOAD_COST;
    bool is_target = planner->pending->items[member].target || node->never_fused;
    bool is_generated = node->kind == TDI_NODE_CONSTANT || node->kind == TDI_NODE_IOTA;
    if (!is_target) note->is_epilogue = node->kind == TDI_NODE_REDUCE || takes_epilogue(node);
    if (!is_target && node->kind == TDI_NODE_REDUCE) note->row = node->span;
    if (is_target || !is_map(node)) {
        if (!is_generated) note->sources = 1ull << (*source_count)++ % 64;
        return;
    }

    bool gathers = node->kind == TDI_NODE_GATHER;
    int64_t cost = gathers ? LOAD_COST : tdi_node_cost(node);
    if (gathers) note->sources = 1ull << (*source_count)++ % 64;
    for (uint32_t i = gathers; i < node->input_count; i++) {
        const tdi_note *input = &planner->notes[tdi_member_of(&node->inputs[i])];
        cost += input->cost;
        note->sources |= input->sources;
        note->spreads |= input->row && node->inputs[i].node->size * input->row == node->size;
        if (node->inputs[i].node->size != node->size) continue;
        note->forks = (int32_t)tdi_max(note->forks, input->forks);
        note->spreads |= input->spreads;
        note->is_epilogue |= input->is_epilogue;
        if (input->row) note->row = input->row;
    }
    note->forks += planner->pending->items[member].uses > 1;
    note->cost = (int32_t)tdi_min(cost, 1 << 20);
}

// A cast to a wider dtype is never worth storing: its input is the smaller of the two.
static bool widens(const tdi_node *node) {
    return node->kind == TDI_NODE_MAP && node->op == TDI_OP_CAST &&
           tdi_byte_count(node->inputs[0].dtype, 256) < tdi_byte_count(node->dtype, 256);
}

// Whether something outside the plan needs the member in a buffer.
static bool is_wanted_stored(const tdi_planner *planner, int32_t member) {
    const tdi_node *origin = tdi_member_origin(planner, member);
    if (planner->pending->items[member].target) return true;
    if (!planner->notes[member].survives || !origin->size) return false;
    return origin->usage || origin->label || tdi_node_passes(origin) == TDI_COST_MANY_PASSES;
}

// Whether it is a small reader of a large value, all of which a write would otherwise have to copy for it.
static bool saves_a_copy(const tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    const tdi_note *note = &planner->notes[member];
    for (uint32_t i = 0; i < node->input_count; i++) {
        int32_t writer = planner->notes[tdi_member_of(&node->inputs[i])].writer;
        if (writer == TDI_NONE ||
            tdi_node_bytes(node) > tdi_node_bytes(node->inputs[i].node) / SMALL_FRACTION)
            continue;
        if (note->survives) return true;
        for (const tdi_term *term = note->requests; term && node->kind == TDI_NODE_GATHER;
             term = term->next_request)
            if (writer <= term->body->draft->root) return true;
    }
    return false;
}

static bool must_be_stored(const tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member), *origin = tdi_member_origin(planner, member);
    const tdi_note *note = &planner->notes[member];
    if (is_wanted_stored(planner, member) || note->writer != TDI_NONE) return true;
    if (saves_a_copy(planner, member)) return true;
    if (!note->requests) return false;
    if (node->never_fused || node->kind == TDI_NODE_WRITE) return true;
    for (const tdi_term *term = note->requests; term; term = term->next_request)
        if (term->value.input_count || term->value.stored_dtype != node->dtype) return true;
    // Work that keeps coming back is stored: else a loop that extends a value and reads something of it would
    // start from the beginning each time.
    if (!note->survives || !origin->was_fused) return false;
    if (tdi_node_passes(origin) == TDI_COST_ONE_PASS) return true;
    return is_map(node) && !widens(node) && note->extended;
}

// The coordinates under which a map kernel has one row for each element that `where` names, as long as
// that element is repeated. Returns that length.
static int64_t rows_of_repeats(const tdi_draft *draft, const tdi_index *where, tdi_index *coordinate) {
    *coordinate = *where;
    coordinate->offset = 0;
    if (!where->count) coordinate->axes[coordinate->count++] = (tdi_axis){draft->extents[0], 0, 0};
    int64_t stride = 1, length = 1;
    for (int i = coordinate->count - 1; i >= 0; i--) {
        tdi_axis *axis = &coordinate->axes[i];
        if (!axis->stride) length *= axis->size;
        *axis = (tdi_axis){axis->size, stride, !axis->stride};
        stride *= axis->size;
    }
    tdi_index_simplify(coordinate);
    return length;
}

// A map that spreads a reduction's result back over as many elements becomes a rows kernel, in which the
// reduction can run too.
static void arrange_rows(const tdi_planner *planner, tdi_term *term, int64_t row) {
    tdi_draft *draft = term->body->draft;
    tdi_index coordinate;
    if (row < 2 || term->next_request || draft->kind != TDI_KERNEL_MAP) return;
    if (!tdi_may_iterate(planner, draft->iterations * tdi_row_run(row))) return;
    if (rows_of_repeats(draft, &term->where, &coordinate) != row ||
        !tdi_draft_regroup(draft, &coordinate, false))
        return;
    tdi_draft_regroup(draft, &coordinate, true);
    draft->kind = TDI_KERNEL_ROWS;
    draft->iterations *= tdi_row_run(row);
    draft->extents[0] /= row;
    draft->extents[1] = row;
}

static double evaluations(const tdi_term *term) {
    const tdi_draft *draft = term->body->draft;
    if (draft->kind == TDI_KERNEL_TEMPLATE) return term->body->volume;
    return (double)draft->extents[0] * (tdi_index_groups(&term->where) & 2 ? (double)draft->extents[1] : 1);
}

static bool is_worth_fusing(const tdi_node *node, const tdi_note *note) {
    double total = 0, size = (double)node->size;
    bool in_template = false;
    for (const tdi_term *term = note->requests; term; term = term->next_request) {
        total += evaluations(term);
        in_template |= term->body->draft->kind == TDI_KERNEL_TEMPLATE;
    }
    if (widens(node)) return true;
    if (note->spreads && (in_template || note->requests->next_request)) return false;
    // A template has room for only the end of a long braid, such as Philox, and each cut strand costs a
    // kernel. A network's residual stream forks as often, but is stored after each of its products.
    if (in_template && !note->is_epilogue && note->forks >= 2 * FORKS_OF_A_LOOP) return false;
    if (total <= size && !note->requests->next_request) return true;
    if (note->is_epilogue || note->cost > MOST_REPEATED_COST) return false;
    int32_t extra = note->cost - LOAD_COST;
    if (extra <= HIDDEN_COST && !in_template) return true;
    return (total - size) * extra <= size * ROUND_TRIP_COST + DISPATCH_COST;
}

// Where a loop keeps each of its steps, fusing would give every reader a kernel of its own, each repeating
// more steps than the last.
static bool is_step_of_loop(const tdi_planner *planner, const tdi_note *note) {
    bool is_shared = false, is_in_loop = note->forks >= FORKS_OF_A_LOOP;
    for (const tdi_term *term = note->requests; term; term = term->next_request) {
        is_shared |= term->body->draft != note->requests->body->draft;
        is_in_loop |= planner->notes[term->body->draft->root].is_step;
    }
    return is_shared && is_in_loop;
}

static bool fuse_map(tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    tdi_note *note = &planner->notes[member];
    arrange_rows(planner, note->requests, note->row);
    note->is_step = !widens(node) && is_step_of_loop(planner, note);
    if (note->is_step || !is_worth_fusing(node, note)) return false;
    for (const tdi_term *term = note->requests; term; term = term->next_request) {
        int count = 0;
        for (const tdi_term *other = term->body->draft->terms; other; other = other->next)
            count += other->member == member;
        if (!tdi_may_iterate(planner,
                             term->body->draft->iterations + count * tdi_term_iterations(planner, term)))
            return false;
        if (!tdi_can_expand(node, &term->where) ||
            !tdi_draft_has_room(planner, term->body->draft, member, count))
            return false;
    }
    for (tdi_term *term = note->requests, *next; term; term = next) {
        next = term->next_request;
        tdi_expand_map(planner, term);
    }
    note->requests = NULL;
    return true;
}

static bool fuse_reduction(tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    tdi_term *term = planner->notes[member].requests;
    tdi_draft *draft = term->body->draft;
    if (term->next_request || draft->kind == TDI_KERNEL_TEMPLATE) return false;
    if (!tdi_draft_has_room(planner, draft, member, 1)) return false;
    arrange_rows(planner, term, node->span);
    if (draft->kind == TDI_KERNEL_ROWS &&
        (draft->extents[1] != node->span || tdi_index_groups(&term->where) & 2))
        return false;
    tdi_index elements;
    if (draft->extents[0] > node->size || !tdi_reduced_elements(node, &term->where, &elements)) return false;
    tdi_expand_reduction(planner, term);
    planner->notes[member].requests = NULL;
    return true;
}

// If `where` names each of `size` elements once: the coordinate at which it names each.
static bool invert(const tdi_index *where, int64_t size, tdi_index *inverse) {
    inverse->offset = 0;
    inverse->count = where->count;
    int64_t covered = 1;
    for (int place = where->count - 1; place >= 0; place--) {
        int i = where->count - 1;
        int64_t stride = 1;
        for (; i >= 0 && where->axes[i].stride != covered; i--) stride *= where->axes[i].size;
        if (i < 0) return false;
        inverse->axes[place] = (tdi_axis){where->axes[i].size, stride, 0};
        covered *= where->axes[i].size;
    }
    tdi_index_simplify(inverse);
    return covered == size;
}

static bool fuse_template(tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    tdi_term *term = planner->notes[member].requests;
    tdi_draft *draft = term->body->draft;
    if (!takes_epilogue(node) || term->next_request || draft->kind != TDI_KERNEL_MAP) return false;
    if (!tdi_may_iterate(planner, draft->iterations * TDI_TILE_RUN)) return false;
    tdi_index inverse, output, coordinate;
    tdi_index_of_output(&output, node->settings, 0);
    if (draft->extents[0] != node->size || !invert(&term->where, node->size, &inverse) ||
        !tdi_index_substitute(&inverse, 0, &output, &coordinate) ||
        !tdi_draft_regroup(draft, &coordinate, false) || !tdi_draft_has_room(planner, draft, member, 1))
        return false;
    tdi_draft_regroup(draft, &coordinate, true);
    term->value.kind = TDI_VALUE_ARGUMENT;
    planner->notes[member].requests = NULL;
    tdi_expand_template(planner, draft, member);
    return true;
}

static bool fuse(tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    if (must_be_stored(planner, member)) return false;
    if (!planner->notes[member].requests || node->kind == TDI_NODE_CONSTANT || node->kind == TDI_NODE_IOTA)
        return true;
    if (!planner->options->fuse || planner->barred[member]) return false;
    return is_map(node)                    ? fuse_map(planner, member)
           : node->kind == TDI_NODE_REDUCE ? fuse_reduction(planner, member)
                                           : fuse_template(planner, member);
}

// An op that stays pending still needs its inputs afterwards.
static void keep_inputs(tdi_planner *planner, const tdi_node *origin) {
    for (uint32_t i = 0; i < origin->input_count; i++) {
        tdi_note *input = &planner->notes[tdi_stand_in(planner, origin->inputs[i].node->position - 1)];
        input->survives = true;
        input->extended |= !origin->was_fused;
    }
}

td_status tdi_fuse(tdi_planner *planner, td_error *error) {
    int32_t count = (int32_t)planner->pending->count;
    int source_count = 0;
    for (int32_t member = 0; member < count; member++) survey(planner, member, &source_count);
    for (int32_t member = count - 1; member >= 0 && !planner->arena.failed; member--) {
        const tdi_member *entry = &planner->pending->items[member];
        const tdi_node *node = entry->node;
        tdi_note *note = &planner->notes[member];
        note->survives |= entry->held || entry->target;
        if (node->kind == TDI_NODE_STORED || node->kind == TDI_NODE_EMPTY) continue;
        if (fuse(planner, member)) {
            if (note->survives) keep_inputs(planner, tdi_member_origin(planner, member));
            continue;
        }
        if (node->kind == TDI_NODE_WRITE) {
            tdi_note *base = &planner->notes[tdi_member_of(&node->inputs[0])];
            if (base->writer != TDI_NONE)
                return tdi_fail(error, TD_ERROR_STATE, "eval: two writes change one value in place");
            base->writer = member;
        }
        tdi_give_kernel(planner, member);
    }
    if (planner->arena.failed) return tdi_fail_memory(error, "eval");
    for (tdi_draft *draft = planner->drafts; draft; draft = draft->next)
        if (draft->kind == TDI_KERNEL_ROWS) tdi_draft_flatten(draft);
    return TD_OK;
}
