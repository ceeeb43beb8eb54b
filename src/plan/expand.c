// Replaces a request for a node by the work that computes it.
#include "plan/expand.h"

#include <string.h>

void tdi_index_of_run(tdi_index *index, int64_t size) {
    index->offset = 0;
    index->count = 1;
    index->axes[0] = (tdi_axis){size, 1, 0};
    tdi_index_simplify(index);
}

bool tdi_can_expand(const tdi_node *node, const tdi_index *where) {
    tdi_index followed;
    for (uint32_t i = 0; i < node->input_count; i++)
        if (!tdi_follow(&node->inputs[i], where, &followed)) return false;
    return true;
}

static void add_input(tdi_planner *planner, tdi_term *term, const tdi_edge *edge, const tdi_index *where) {
    tdi_index followed;
    tdi_follow(edge, where, &followed);
    term->inputs[term->value.input_count++] = tdi_request(planner, term->body, edge, &followed);
}

static void compute_in(tdi_planner *planner, int32_t member, tdi_draft *draft) {
    tdi_note *note = &planner->notes[member];
    if (!note->host || draft->root < note->host->root) note->host = draft;
    draft->cost += tdi_node_cost(tdi_member_node(planner, member));
}

void tdi_expand_map(tdi_planner *planner, tdi_term *term) {
    const tdi_node *node = tdi_member_node(planner, term->member);
    compute_in(planner, term->member, term->body->draft);
    if (node->kind == TDI_NODE_GATHER) {
        const tdi_edge *source = &node->inputs[0];
        tdi_index where = term->where;
        add_input(planner, term, &node->inputs[1], &where);
        tdi_follow(source, &where, &term->where);
        term->member = tdi_member_of(source);
        term->value.stored_dtype = source->dtype;
        term->value.span = node->span;
        term->value.alignment = node->alignment;
        term->next_request = planner->notes[term->member].requests;
        planner->notes[term->member].requests = term;
        return;
    }
    term->body->draft->iterations += tdi_term_iterations(planner, term);
    term->value.kind = TDI_VALUE_OP;
    term->value.op = node->op;
    term->value.constant = term->member;
    if (node->op == TDI_OP_EXPRESSION) term->value.text = node->settings;
    if (node->op == TDI_OP_REQUIRE) term->body->draft->has_checks = true;
    for (uint32_t i = 0; i < node->input_count; i++) add_input(planner, term, &node->inputs[i], &term->where);
}

bool tdi_reduced_elements(const tdi_node *node, const tdi_index *where, tdi_index *elements) {
    if (where->count + 1 >= TDI_MAX_AXES) return false;
    *elements = *where;
    elements->offset *= node->span;
    for (int i = 0; i < elements->count; i++) elements->axes[i].stride *= node->span;
    elements->axes[elements->count++] = (tdi_axis){node->span, 1, 1};
    tdi_index_simplify(elements);
    return tdi_can_expand(node, elements);
}

void tdi_expand_reduction(tdi_planner *planner, tdi_term *term) {
    const tdi_node *node = tdi_member_node(planner, term->member);
    tdi_draft *draft = term->body->draft;
    tdi_index elements;
    tdi_reduced_elements(node, &term->where, &elements);
    compute_in(planner, term->member, draft);
    draft->kind = TDI_KERNEL_ROWS;
    draft->extents[1] = node->span;
    term->value.kind = TDI_VALUE_REDUCE;
    term->value.op = node->op;
    add_input(planner, term, &node->inputs[0], &elements);
}

void tdi_index_of_output(tdi_index *index, const tdi_signature *signature, uint32_t output) {
    const tdi_port *port = &signature->ports[signature->input_count + output];
    index->offset =
        signature->outputs[output].byte_offset / tdi_dtypes[signature->outputs[output].dtype].size;
    index->count = port->coordinate_count;
    int64_t stride = 1;
    for (int i = index->count - 1; i >= 0; i--) {
        index->axes[i] = (tdi_axis){signature->extents[port->groups[i]], stride, port->groups[i]};
        stride *= index->axes[i].size;
    }
    tdi_index_simplify(index);
}

static void index_of_input(tdi_index *index, const tdi_port *port, const tdi_edge *edge) {
    index->offset = index->count = 0;
    if (tdi_is_generated(edge) && edge->node->kind == TDI_NODE_CONSTANT) return;
    index->offset = edge->view.offset;
    for (int i = 0; i < port->coordinate_count; i++)
        for (int n = 0; n < port->axes[i]; n++, index->count++)
            index->axes[index->count] =
                (tdi_axis){edge->view.shape[index->count], edge->view.strides[index->count], port->groups[i]};
    tdi_index_simplify(index);
}

bool tdi_expand_template(tdi_planner *planner, tdi_draft *draft, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    const tdi_signature *signature = node->settings;
    int32_t count = (int32_t)(signature->input_count + signature->output_count);
    tdi_draft_body *bodies = TDI_NEW(&planner->arena, tdi_draft_body, count);
    if (!bodies) return false;
    for (tdi_term *term = draft->terms; term; term = term->next) term->body = &bodies[signature->input_count];
    compute_in(planner, member, draft);
    draft->kind = TDI_KERNEL_TEMPLATE;
    draft->template = node;
    draft->iterations *= TDI_TILE_RUN;
    draft->bodies = bodies;
    draft->body_count = count;
    memcpy(draft->extents, signature->extents, sizeof draft->extents);
    for (int32_t i = 0; i < count; i++) {
        const tdi_port *port = &signature->ports[i];
        bodies[i] =
            (tdi_draft_body){.draft = draft, .volume = port->reuse ? port->reuse : 1, .run = TDI_TILE_RUN};
        for (int c = 0; c < port->coordinate_count; c++) {
            int64_t extent = draft->extents[port->groups[c]];
            bodies[i].volume *= (double)extent;
            // An invocation may load a few whole lines of an input.
            if (i < (int32_t)signature->input_count)
                bodies[i].run = tdi_max(bodies[i].run, 8 * tdi_min(extent, 1 << 20));
        }
        if (i >= (int32_t)signature->input_count) continue;
        tdi_index where;
        index_of_input(&where, port, &node->inputs[i]);
        bodies[i].result = tdi_request(planner, &bodies[i], &node->inputs[i], &where);
    }
    return !planner->arena.failed;
}

static tdi_term *add_store(tdi_planner *planner, tdi_draft_body *body, int32_t member, td_dtype dtype,
                           const tdi_index *where, tdi_value_kind source) {
    tdi_term *store = tdi_term_create(planner, body, TDI_VALUE_STORE, dtype, member, where);
    tdi_term *value = tdi_term_create(planner, body, source, dtype, member, where);
    if (!store || !value) return NULL;
    store->inputs[store->value.input_count++] = value;
    planner->notes[member].store = store;
    return value;
}

static void add_write(tdi_planner *planner, tdi_draft *draft, int32_t member, const tdi_index *all) {
    const tdi_node *node = tdi_member_node(planner, member);
    tdi_index region;
    tdi_index_of_view(&region, &node->inputs[0].view);
    tdi_term *store =
        tdi_term_create(planner, draft->bodies, TDI_VALUE_STORE, node->inputs[0].dtype, member, &region);
    if (!store) return;
    store->value.span = node->span;
    for (uint32_t i = 1; i < node->input_count; i++) add_input(planner, store, &node->inputs[i], all);
    planner->notes[member].store = store;
}

void tdi_give_kernel(tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    int64_t size = node->kind == TDI_NODE_WRITE ? tdi_view_size(&node->inputs[0].view) : node->size;
    tdi_draft *draft = tdi_draft_create(planner, member, size);
    if (!draft) return;
    planner->notes[member].host = draft;
    tdi_index all;
    tdi_index_of_run(&all, size);
    if (node->kind == TDI_NODE_WRITE) {
        add_write(planner, draft, member, &all);
    } else if (node->kind == TDI_NODE_TEMPLATE) {
        const tdi_signature *signature = node->settings;
        if (!tdi_expand_template(planner, draft, member)) return;
        for (uint32_t i = 0; i < signature->output_count; i++) {
            tdi_index_of_output(&all, signature, i);
            add_store(planner, &draft->bodies[signature->input_count + i], member,
                      signature->outputs[i].dtype, &all, TDI_VALUE_ARGUMENT);
        }
    } else {
        tdi_value_kind source = node->kind == TDI_NODE_CONSTANT ? TDI_VALUE_CONSTANT
                                : node->kind == TDI_NODE_IOTA   ? TDI_VALUE_POSITION
                                                                : TDI_VALUE_LOAD;
        tdi_term *term = add_store(planner, draft->bodies, member, node->dtype, &all, source);
        if (!term) return;
        term->value.constant = member;
        if (node->kind == TDI_NODE_REDUCE)
            tdi_expand_reduction(planner, term);
        else if (source == TDI_VALUE_LOAD)
            tdi_expand_map(planner, term);
    }
}
