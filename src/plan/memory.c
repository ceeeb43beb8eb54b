// Gives each stored result a slot, which temporaries share if they are never alive at the same time.
#include "plan/planner.h"

// One result's need for storage: a chain of writes has one.
typedef struct {
    int64_t bytes;
    int32_t origin, slot;
    const tdi_draft *last_use;
    bool given, kept;
} lease;

typedef struct {
    tdi_planner *planner;
    lease *leases;
    int32_t lease_count;
    int32_t *vacant;
    int32_t vacant_count;
} ledger;

static int32_t add_lease(ledger *book, int32_t member, bool given) {
    book->leases[book->lease_count] = (lease){.bytes = tdi_node_bytes(tdi_member_node(book->planner, member)),
                                              .origin = book->planner->lowered->origins[member],
                                              .slot = TDI_NONE,
                                              .given = given};
    return book->lease_count++;
}

// The old value of a write lasts in its copy; anything else where it was computed.
static int32_t final_lease(const tdi_note *note) {
    return !note->survives ? TDI_NONE : note->copy ? note->copy->lease : note->slot;
}

static void open_leases(ledger *book) {
    tdi_planner *planner = book->planner;
    for (int32_t member = 0; member < (int32_t)planner->pending->count; member++) {
        const tdi_node *node = tdi_member_node(planner, member);
        tdi_note *note = &planner->notes[member];
        bool is_used = note->survives || note->requests || note->writer != TDI_NONE;
        if (node->kind == TDI_NODE_WRITE && note->store) {
            note->slot = planner->notes[tdi_member_of(&node->inputs[0])].slot;
            lease *chain = &book->leases[note->slot];
            if (chain->origin == TDI_NONE) chain->origin = planner->lowered->origins[member];
        } else if (note->store || node->kind == TDI_NODE_STORED ||
                   (node->kind == TDI_NODE_EMPTY && is_used)) {
            note->slot = add_lease(book, member, node->kind == TDI_NODE_STORED);
        }
        if (note->copy) note->copy->lease = add_lease(book, member, false);
        for (const tdi_term *term = note->requests; term && !note->copy; term = term->next_request) {
            if (!term->copy) continue;
            term->copy->lease = add_lease(book, member, false);
            book->leases[term->copy->lease].bytes = term->copy->bytes;
        }
        if (final_lease(note) != TDI_NONE) book->leases[final_lease(note)].kept = true;
    }
}

static bool needs_new_buffer(const ledger *book, const lease *need) {
    const tdi_node *node = need->kept ? book->planner->lowered->ops->items[need->origin].node : NULL;
    return need->given || (node && (node->usage || node->label));
}

// The place in the vacant list of the smallest slot that serves, or TDI_NONE.
static int32_t find_vacant(const ledger *book, const lease *need) {
    enum { SMALL = 4096 };
    const tdi_slot *slots = book->planner->plan->slots;
    int64_t bytes = need->bytes;
    int32_t best = TDI_NONE;
    if (needs_new_buffer(book, need)) return TDI_NONE;
    for (int32_t i = 0; i < book->vacant_count; i++) {
        int64_t room = slots[book->vacant[i]].bytes;
        bool is_whole = tdi_segment_bytes(&book->planner->options->limits, room) == room;
        bool serves = room == bytes || (!need->kept && is_whole && room > bytes && room <= 4 * bytes + SMALL);
        if (serves && (best == TDI_NONE || room < slots[book->vacant[best]].bytes)) best = i;
    }
    return best;
}

static void occupy(ledger *book, lease *need, int32_t number) {
    tdi_slot *slot = &book->planner->plan->slots[number];
    slot->kind = need->given ? TDI_SLOT_GIVEN : need->kept ? TDI_SLOT_KEPT : TDI_SLOT_TEMPORARY;
    slot->member = need->origin;
    need->slot = number;
}

static int32_t slot_of(ledger *book, int32_t number) {
    if (number == TDI_NONE) return TDI_NONE;
    lease *need = &book->leases[number];
    if (need->slot != TDI_NONE) return need->slot;
    tdi_plan *plan = book->planner->plan;
    int32_t found = find_vacant(book, need);
    if (found == TDI_NONE) {
        plan->slots[plan->slot_count].bytes = need->bytes;
        occupy(book, need, (int32_t)plan->slot_count++);
    } else {
        occupy(book, need, book->vacant[found]);
        book->vacant[found] = book->vacant[--book->vacant_count];
    }
    return need->slot;
}

static int32_t lease_of(const tdi_planner *planner, const tdi_term *term) {
    if (term->value.kind != TDI_VALUE_LOAD && term->value.kind != TDI_VALUE_STORE) return TDI_NONE;
    return term->copy ? term->copy->lease : planner->notes[term->member].slot;
}

// Whether the kernel is the last to need the lease, and reads from it only the element that it stores.
static bool may_overwrite(const ledger *book, const tdi_draft *draft, const tdi_term *store, int32_t number) {
    const lease *old = &book->leases[number];
    if (old->last_use != draft || old->given || old->kept || old->slot == TDI_NONE) return false;
    for (const tdi_term *term = draft->terms; term; term = term->next)
        if (lease_of(book->planner, term) == number &&
            (term->value.kind != TDI_VALUE_LOAD || !tdi_is_same_element(term, store)))
            return false;
    return true;
}

// A large map runs in place on a temporary that ends with it. For a small one, the memory saved is not worth
// a second form of its kernel.
static void place_in_operand(ledger *book, const tdi_draft *draft) {
    enum { LARGE = 64 << 20 };
    const tdi_term *store = book->planner->notes[draft->root].store;
    if (draft->kind != TDI_KERNEL_MAP || !store || store->body->draft != draft) return;
    lease *need = &book->leases[lease_of(book->planner, store)];
    if (need->bytes < LARGE || need->slot != TDI_NONE || needs_new_buffer(book, need)) return;
    for (const tdi_term *term = draft->terms; term; term = term->next) {
        int32_t number = lease_of(book->planner, term);
        if (number == TDI_NONE || book->leases[number].bytes != need->bytes ||
            !may_overwrite(book, draft, store, number))
            continue;
        int32_t slot = book->leases[number].slot;
        if (book->planner->plan->slots[slot].bytes != need->bytes) continue;
        book->leases[number].last_use = NULL;
        occupy(book, need, slot);
        return;
    }
}

static void place_operands(ledger *book, tdi_draft *draft) {
    if (book->planner->options->reuse) place_in_operand(book, draft);
    for (tdi_term *term = draft->terms; term; term = term->next)
        term->slot = slot_of(book, lease_of(book->planner, term));
    for (const tdi_term *term = draft->terms; term && book->planner->options->reuse; term = term->next) {
        if (term->slot == TDI_NONE) continue;
        lease *need = &book->leases[lease_of(book->planner, term)];
        if (need->last_use != draft || need->given || need->kept) continue;
        need->last_use = NULL;
        book->vacant[book->vacant_count++] = need->slot;
    }
}

bool tdi_assign_slots(tdi_planner *planner) {
    tdi_plan *plan = planner->plan;
    size_t count = planner->pending->count + planner->copy_count;
    ledger book = {.planner = planner,
                   .leases = TDI_NEW(&planner->arena, lease, count),
                   .vacant = TDI_NEW(&planner->arena, int32_t, count)};
    if (planner->arena.failed) return false;
    open_leases(&book);
    plan->slots = TDI_NEW(&plan->arena, tdi_slot, book.lease_count + 1);
    plan->outcomes = TDI_NEW(&plan->arena, tdi_outcome, planner->lowered->ops->count);
    if (plan->arena.failed) return false;

    for (const tdi_draft *draft = planner->drafts; draft; draft = draft->next) {
        plan->has_checks |= draft->has_checks;
        for (const tdi_term *term = draft->terms; term; term = term->next)
            if (lease_of(planner, term) != TDI_NONE) book.leases[lease_of(planner, term)].last_use = draft;
    }
    for (tdi_draft *draft = planner->drafts; draft; draft = draft->next) place_operands(&book, draft);
    for (size_t op = 0; op < planner->lowered->ops->count; op++) {
        const tdi_note *note = &planner->notes[tdi_stand_in(planner, op)];
        tdi_outcome *outcome = &plan->outcomes[op];
        *outcome = (tdi_outcome){.kernel = TDI_NONE,
                                 .slot = slot_of(&book, note->slot),
                                 .final_slot = slot_of(&book, final_lease(note))};
        const tdi_edge *part = &planner->lowered->parts[op];
        if (!part->node || outcome->final_slot != TDI_NONE) continue;
        outcome->part =
            tdi_arena_copy(&plan->arena, &(tdi_edge){NULL, part->dtype, part->view}, sizeof *part);
        outcome->whole_size = part->node->size;
    }
    if (plan->has_checks) plan->slots[plan->slot_count++] = (tdi_slot){TDI_SLOT_FAULTS, TDI_NONE, 16};
    return !plan->arena.failed;
}
