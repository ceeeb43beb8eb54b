// Runs the planner's steps, and writes the drafts out as kernels.
#include <string.h>

#include "base/arith.h"
#include "plan/planner.h"

static int32_t add_operand(const tdi_planner *planner, tdi_kernel *kernel, int32_t slot) {
    for (int32_t i = 0; i < kernel->operand_count; i++)
        if (kernel->operands[i].slot == slot) return i;
    const tdi_slot *place = &planner->plan->slots[slot];
    kernel->operands[kernel->operand_count] = (tdi_operand){
        .slot = slot,
        .padded = place->kind != TDI_SLOT_GIVEN ||
                  tdi_storage_is_padded(planner->lowered->ops->items[place->member].node->storage),
        .segment_count = 1,
        .segment_bytes = planner->options->on_host
                             ? place->bytes
                             : tdi_segment_bytes(&planner->options->limits, place->bytes)};
    return kernel->operand_count++;
}

static bool replaces_all(const tdi_planner *planner, const tdi_term *store) {
    const tdi_node *node = tdi_member_node(planner, store->member);
    if (node->kind != TDI_NODE_WRITE || store->copy) return true;
    const tdi_edge *region = &node->inputs[0];
    return region->node->kind == TDI_NODE_EMPTY ||
           (!node->span &&
            tdi_byte_count(region->dtype, tdi_view_size(&region->view)) == tdi_node_bytes(node));
}

// The number in the plan of the value of a constant node, or of a check's report.
static int32_t constant_of(tdi_planner *planner, int32_t member) {
    const tdi_node *node = tdi_member_node(planner, member);
    tdi_note *note = &planner->notes[member];
    if (note->constant != TDI_NONE) return note->constant;
    tdi_plan_constant constant = {.member = node->value_varies ? planner->lowered->origins[member] : TDI_NONE,
                                  .value = node->value};
    if (node->kind == TDI_NODE_MAP) constant.fault = *(const tdi_fault *)node->settings;
    note->constant = (int32_t)planner->constants.count;
    planner->plan->arena.failed |= !TDI_PUSH(planner->arena.allocator, planner->constants, constant);
    return note->constant;
}

static void write_value(tdi_planner *planner, tdi_kernel *kernel, const tdi_term *term, tdi_value *value) {
    *value = term->value;
    for (int i = 0; i < value->input_count; i++) value->inputs[i] = term->inputs[i]->number;
    if (value->kind == TDI_VALUE_CONSTANT || (value->kind == TDI_VALUE_OP && value->op == TDI_OP_REQUIRE))
        value->constant = constant_of(planner, value->constant);
    if (value->text)
        value->text = tdi_arena_copy(&planner->plan->arena, value->text, strlen(value->text) + 1);
    if (tdi_term_has_index(term)) value->index = &term->where;
    value->operand = TDI_NONE;
    if (term->slot == TDI_NONE) return;
    value->operand = add_operand(planner, kernel, term->slot);
    tdi_operand *operand = &kernel->operands[value->operand];
    operand->read |= value->kind == TDI_VALUE_LOAD;
    operand->written |= value->kind == TDI_VALUE_STORE;
    operand->replaced = value->kind == TDI_VALUE_STORE && !operand->read && replaces_all(planner, term);
}

// `terms` has room for all of the draft's.
static bool write_body(tdi_planner *planner, tdi_kernel *kernel, const tdi_draft_body *from, tdi_term **terms,
                       tdi_body *body) {
    int32_t count = 0;
    for (tdi_term *term = from->draft->terms; term; term = term->next) {
        if (term->body != from) continue;
        int32_t at = count++;
        for (; at > 0 && terms[at - 1]->order >= term->order; at--) terms[at] = terms[at - 1];
        terms[at] = term;
    }
    *body = (tdi_body){TDI_NEW(&planner->arena, tdi_value, count), count, TDI_NONE};
    if (!body->values) return false;
    for (int32_t i = 0; i < count; i++) {
        terms[i]->number = i;
        write_value(planner, kernel, terms[i], &body->values[i]);
    }
    if (from->result) body->result = from->result->number;
    return true;
}

static td_status add_later_launches(tdi_planner *planner, const tdi_draft *draft, tdi_kernel *kernel,
                                    tdi_term **terms, td_error *error) {
    kernel->operand_count = 0;
    kernel->fault_operand = TDI_NONE;
    for (int32_t i = 0; i < draft->body_count; i++) {
        if (i < (int32_t)kernel->signature->input_count)
            kernel->bodies[i].count = 0;
        else if (!write_body(planner, kernel, &draft->bodies[i], terms, &kernel->bodies[i]))
            return tdi_fail_memory(error, "eval");
    }
    kernel->operands[0].replaced = false;
    while (kernel->launch++ < kernel->signature->later_launches)
        TDI_TRY(tdi_add_launches(planner, kernel, error));
    return TD_OK;
}

static td_status write_kernel(tdi_planner *planner, const tdi_draft *draft, td_error *error) {
    tdi_kernel kernel = {.kind = draft->kind,
                         .bodies = TDI_NEW(&planner->arena, tdi_body, draft->body_count),
                         .body_count = draft->body_count,
                         .operands = TDI_NEW(&planner->arena, tdi_operand, draft->term_count + 1),
                         .fault_operand = TDI_NONE};
    tdi_term **terms = TDI_NEW(&planner->arena, tdi_term *, draft->term_count);
    if (planner->arena.failed) return tdi_fail_memory(error, "eval");
    memcpy(kernel.extents, draft->extents, sizeof kernel.extents);
    kernel.work = (double)draft->extents[0] * (double)draft->extents[1] * (draft->cost + draft->term_count);
    if (draft->template) {
        kernel.signature =
            tdi_arena_copy(&planner->plan->arena, draft->template->settings, draft->template->settings_size);
        if (!kernel.signature) return tdi_fail_memory(error, "eval");
        kernel.settings = kernel.signature + 1;
        kernel.settings_size = draft->template->settings_size - sizeof(tdi_signature);
        kernel.work = kernel.signature->work;
        for (int32_t i = 0; kernel.signature->work == 0 && i < draft->body_count; i++)
            kernel.work += draft->bodies[i].volume;
    }
    for (int32_t i = 0; i < draft->body_count; i++)
        if (!write_body(planner, &kernel, &draft->bodies[i], terms, &kernel.bodies[i]))
            return tdi_fail_memory(error, "eval");
    if (draft->has_checks) {
        kernel.fault_operand = add_operand(planner, &kernel, (int32_t)planner->plan->slot_count - 1);
        kernel.operands[kernel.fault_operand].written = true;
    }
    TDI_TRY(tdi_add_launches(planner, &kernel, error));
    if (!kernel.signature || !kernel.signature->later_launches) return TD_OK;
    return add_later_launches(planner, draft, &kernel, terms, error);
}

// Returns whether that leaves anything new to try.
static bool bar_fused_members(tdi_planner *planner, const tdi_draft *draft) {
    bool barred_any = false;
    for (const tdi_term *term = draft->terms; term; term = term->next) {
        if (term->order >= draft->root || planner->barred[term->order] || planner->notes[term->order].store ||
            !tdi_member_node(planner, term->order)->input_count)
            continue;
        barred_any = planner->barred[term->order] = true;
    }
    return barred_any;
}

static td_status write_kernels(tdi_planner *planner, bool *try_again, td_error *error) {
    td_status status = TD_OK;
    for (tdi_draft *draft = planner->drafts; draft; draft = draft->next) {
        draft->first_kernel = (int32_t)planner->kernels.count;
        td_status own = write_kernel(planner, draft, error);
        if (own == TD_OK) continue;
        status = own;
        *try_again = own == TD_ERROR_LIMIT && (!planner->is_cautious || bar_fused_members(planner, draft));
        if (!*try_again || !planner->is_cautious) break;
    }
    return status;
}

static td_status run_steps(tdi_planner *planner, bool *try_again, td_error *error) {
    tdi_plan *plan = planner->plan;
    size_t count = planner->pending->count;
    planner->notes = TDI_NEW(&planner->arena, tdi_note, count);
    if (!planner->notes) return tdi_fail_memory(error, "eval");
    TDI_TRY(tdi_fuse(planner, error));
    if (!tdi_protect_old_values(planner) || !tdi_assign_slots(planner)) return tdi_fail_memory(error, "eval");
    TDI_TRY(write_kernels(planner, try_again, error));
    for (size_t op = 0; op < planner->lowered->ops->count; op++) {
        const tdi_draft *host = planner->notes[tdi_stand_in(planner, op)].host;
        if (host) plan->outcomes[op].kernel = host->first_kernel;
    }
    plan->constant_count = planner->constants.count;
    plan->constants = tdi_arena_copy(&plan->arena, planner->constants.items,
                                     plan->constant_count * sizeof(tdi_plan_constant));
    plan->kernel_count = planner->kernels.count;
    plan->kernels =
        tdi_arena_copy(&plan->arena, planner->kernels.items, plan->kernel_count * sizeof(tdi_kernel));
    return plan->arena.failed ? tdi_fail_memory(error, "eval") : TD_OK;
}

td_status tdi_plan_build(tdi_plan *plan, const tdi_lowered *lowered, const tdi_plan_options *options,
                         const td_allocator *allocator, td_error *error) {
    *plan = (tdi_plan){.arena = {.allocator = allocator}};
    bool *barred = tdi_alloc(allocator, lowered->steps.count + 1), try_again = true;
    if (!barred) return tdi_fail_memory(error, "eval");
    td_status status = TD_OK;
    td_error cause;
    for (bool is_cautious = false; try_again; is_cautious = true) {
        tdi_arena_free(&plan->arena);
        *plan = (tdi_plan){.arena = {.allocator = allocator}};
        tdi_planner planner = {.lowered = lowered,
                               .pending = &lowered->steps,
                               .options = options,
                               .arena = {.allocator = allocator},
                               .is_cautious = is_cautious,
                               .barred = barred,
                               .plan = plan};
        try_again = false;
        status = run_steps(&planner, &try_again, &cause);
        tdi_free(allocator, planner.kernels.items);
        tdi_free(allocator, planner.constants.items);
        tdi_arena_free(&planner.arena);
    }
    tdi_free(allocator, barred);
    return status == TD_OK ? TD_OK : tdi_pass(error, &cause);
}
