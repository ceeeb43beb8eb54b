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

static bool is_overwritten(const tdi_planner *planner, const tdi_term *load) {
    int32_t writer = planner->notes[load->member].writer;
    for (; writer != TDI_NONE && writer <= load->body->draft->root; writer = planner->notes[writer].writer) {
        const tdi_term *store = planner->notes[writer].store;
        if (!tdi_is_same_element(load, store) && !are_apart(load, store)) return true;
    }
    return false;
}

// Puts a kernel at `*link` that copies the elements at `from` into a run, and moves `*link` past it.
static tdi_copy *add_copy(tdi_planner *planner, tdi_draft ***link, int32_t member, td_dtype dtype,
                          const tdi_index *from, int64_t count) {
    tdi_copy *copy = TDI_NEW(&planner->arena, tdi_copy, 1);
    tdi_draft *draft = tdi_draft_create(planner, member, count);
    if (!copy || !draft) return NULL;
    planner->drafts = draft->next;
    draft->next = **link;
    **link = draft;
    *link = &draft->next;

    tdi_index all;
    tdi_index_of_run(&all, count);
    tdi_term *load =
        tdi_term_create(planner, draft->bodies, TDI_VALUE_LOAD, dtype, member, from ? from : &all);
    tdi_term *store = tdi_term_create(planner, draft->bodies, TDI_VALUE_STORE, dtype, member, &all);
    if (!load || !store) return NULL;
    store->inputs[store->value.input_count++] = load;
    copy->bytes = tdi_byte_count(dtype, count);
    planner->copy_count++;
    return store->copy = copy;
}

// Gives the load a copy of just its own elements.
static bool add_excerpt(tdi_planner *planner, tdi_draft ***link, tdi_term *load) {
    tdi_index from = load->where;
    int64_t count = 1;
    for (int i = from.count - 1; i >= 0; i--) {
        from.axes[i].group = 0;
        if (!from.axes[i].stride) {
            from.axes[i].size = 1;
            continue;
        }
        load->where.axes[i].stride = count;
        count *= from.axes[i].size;
    }
    load->where.offset = 0;
    tdi_index_simplify(&from);
    tdi_index_simplify(&load->where);
    load->copy = add_copy(planner, link, load->member, load->value.stored_dtype, &from, count);
    return load->copy;
}

static bool needs_old_value(const tdi_planner *planner, const tdi_term *term) {
    return term->value.kind == TDI_VALUE_LOAD && is_overwritten(planner, term);
}

static bool needs_whole_copy(const tdi_planner *planner, int32_t member) {
    enum { DISPATCH_BYTES = 128 << 10 }; // What a copy moves in the time that one more dispatch takes.
    double bytes = -DISPATCH_BYTES;
    for (const tdi_term *term = planner->notes[member].requests; term; term = term->next_request) {
        if (!needs_old_value(planner, term)) continue;
        if (term->value.span || tdi_is_quantized(term->value.stored_dtype)) return true;
        double excerpt = tdi_dtypes[term->value.stored_dtype].size;
        for (int i = 0; i < term->where.count; i++)
            if (term->where.axes[i].stride) excerpt *= (double)term->where.axes[i].size;
        bytes += excerpt + DISPATCH_BYTES;
    }
    return planner->notes[member].survives ||
           2 * bytes > (double)tdi_node_bytes(tdi_member_node(planner, member));
}

bool tdi_protect_old_values(tdi_planner *planner) {
    for (tdi_draft **link = &planner->drafts; *link; link = &(*link)->next) {
        const tdi_node *root = tdi_member_node(planner, (*link)->root);
        if (root->kind != TDI_NODE_WRITE) continue;
        int32_t base = tdi_member_of(&root->inputs[0]);
        tdi_note *note = &planner->notes[base];
        int64_t words = tdi_ceil_divide(tdi_node_bytes(root), 4);
        if (needs_whole_copy(planner, base) &&
            !(note->copy = add_copy(planner, &link, base, TD_U32, NULL, words)))
            return false;
        for (tdi_term *term = note->requests; term; term = term->next_request) {
            if (!needs_old_value(planner, term)) continue;
            term->copy = note->copy;
            if (!term->copy && !add_excerpt(planner, &link, term)) return false;
        }
    }
    return true;
}
