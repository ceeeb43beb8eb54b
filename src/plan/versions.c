// Writes work in place. Where an old value is still needed after its write, this saves a copy first.
#include "base/arith.h"
#include "plan/expand.h"

typedef struct {
    int64_t first, count;
} byte_range;

// The bytes that an access touches, leaving out its axes that step by multiples of `period`, unless that is
// 0.
static byte_range touched(const tdi_term *term, int64_t period) {
    int64_t size = tdi_dtypes[term->value.stored_dtype].size;
    byte_range range = {term->where.offset * size, tdi_max(term->value.span, 1) * size};
    for (int i = 0; i < term->where.count; i++) {
        int64_t step = term->where.axes[i].stride * size, distance = step * (term->where.axes[i].size - 1);
        if (period && step % period == 0) continue;
        range.first += tdi_min(distance, 0);
        range.count += tdi_abs(distance);
    }
    return range;
}

static bool are_apart(const tdi_term *load, const tdi_term *store) {
    if (tdi_is_quantized(load->value.stored_dtype)) return false;
    byte_range a = touched(load, 0), b = touched(store, 0);
    if (a.first + a.count <= b.first || b.first + b.count <= a.first) return true;
    // Fields of interleaved records overlap as ranges, but not within one record.
    for (int i = 0; i < store->where.count; i++) {
        int64_t period = tdi_abs(store->where.axes[i].stride) * tdi_dtypes[store->value.dtype].size;
        if (!period) continue;
        a = touched(load, period);
        b = touched(store, period);
        int64_t gap = ((b.first - a.first) % period + period) % period;
        if (gap >= a.count && gap + b.count <= period) return true;
    }
    return false;
}

static bool is_same_element(const tdi_term *load, const tdi_term *store) {
    return load->body == store->body && load->value.stored_dtype == store->value.dtype && !load->value.span &&
           !store->value.span && tdi_index_equal(&load->where, &store->where);
}

static bool is_overwritten(const tdi_planner *planner, const tdi_term *load) {
    int32_t writer = planner->notes[load->member].writer;
    for (; writer != TDI_NONE && writer <= load->body->draft->root; writer = planner->notes[writer].writer) {
        const tdi_term *store = planner->notes[writer].store;
        if (!is_same_element(load, store) && !are_apart(load, store)) return true;
    }
    return false;
}

// Puts the copy at `link`, which leads to the writer's kernel.
static bool add_copy(tdi_planner *planner, tdi_draft **link, int32_t member) {
    int64_t words = tdi_ceil_divide(tdi_node_bytes(tdi_member_node(planner, member)), 4);
    tdi_draft *draft = tdi_draft_create(planner, member, words);
    if (!draft) return false;
    planner->drafts = draft->next;
    draft->next = *link;
    *link = draft;

    tdi_index all;
    tdi_index_of_run(&all, words);
    tdi_term *load = tdi_term_create(planner, draft->bodies, TDI_VALUE_LOAD, TD_U32, member, &all);
    tdi_term *store = tdi_term_create(planner, draft->bodies, TDI_VALUE_STORE, TD_U32, member, &all);
    if (!load || !store) return false;
    store->inputs[store->value.input_count++] = load;
    store->from_copy = true;
    return true;
}

bool tdi_protect_old_values(tdi_planner *planner) {
    for (tdi_draft **link = &planner->drafts; *link; link = &(*link)->next) {
        const tdi_node *root = tdi_member_node(planner, (*link)->root);
        if (root->kind != TDI_NODE_WRITE) continue;
        int32_t base = tdi_member_of(&root->inputs[0]);
        tdi_note *note = &planner->notes[base];
        note->copied = note->survives;
        for (tdi_term *term = note->requests; term; term = term->next_request) {
            term->from_copy = term->value.kind == TDI_VALUE_LOAD && is_overwritten(planner, term);
            note->copied |= term->from_copy;
        }
        if (!note->copied) continue;
        if (!add_copy(planner, link, base)) return false;
        link = &(*link)->next;
    }
    return true;
}
