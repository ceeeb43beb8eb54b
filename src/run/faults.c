#include "run/faults.h"

#include "run/transfer.h"

enum { TICKET, CODE, DETAIL, BOUND = DETAIL + 2 };

static td_status clear_slots(td_context *context, int first, int count, td_error *error) {
    static const uint32_t zeros[TDI_FAULT_SLOTS][TDI_FAULT_WORDS];
    return tdi_upload(context, context->faults.storage, first * (int64_t)sizeof zeros[0], zeros,
                      (size_t)count * sizeof zeros[0], error);
}

static td_status create_buffer(td_context *context, td_error *error) {
    tdi_buffer_request request = {.size = sizeof(uint32_t[TDI_FAULT_SLOTS][TDI_FAULT_WORDS]),
                                  .for_upload = true};
    context->faults.storage = tdi_storage_create(&context->graph, &request, error);
    if (!context->faults.storage) return error->status;
    td_status status = clear_slots(context, 0, TDI_FAULT_SLOTS, error);
    if (status == TD_OK) return TD_OK;
    tdi_storage_release(&context->graph, context->faults.storage);
    context->faults.storage = NULL;
    return status;
}

td_status tdi_faults_open(td_context *context, int *slot, td_error *error) {
    tdi_faults *faults = &context->faults;
    if (!faults->storage) TDI_TRY(create_buffer(context, error));
    if (!faults->vacant) {
        uint64_t taken = 0;
        for (const tdi_storage *storage = context->graph.suspects; storage && ~taken;
             storage = storage->next_suspect)
            taken |= storage->doubt.checks;
        for (int i = 0; i < TDI_FAULT_SLOTS; i++) taken |= (uint64_t)(faults->slots[i].programs > 0) << i;
        faults->vacant = ~taken;
    }
    if (!faults->vacant) {
        *slot = (int)(++faults->last_shared % TDI_FAULT_SLOTS);
        return TD_OK;
    }
    *slot = __builtin_ctzll(faults->vacant);
    faults->vacant &= faults->vacant - 1;
    if (++faults->last_ticket == 0) faults->last_ticket = 1;
    faults->slots[*slot].ticket = faults->last_ticket;
    faults->slots[*slot].generation++;
    return TD_OK;
}

td_status tdi_faults_constant(td_context *context, int slot, const tdi_fault *fault, tdi_scalar *constant,
                              td_error *error) {
    tdi_faults *faults = &context->faults;
    uint32_t code = 0;
    for (; code < faults->kinds.count; code++) {
        const tdi_fault *kind = &faults->kinds.items[code];
        if (kind->format == fault->format && kind->op == fault->op && kind->status == fault->status) break;
    }
    if (code == faults->kinds.count && !TDI_PUSH(&context->allocator, faults->kinds, *fault))
        return tdi_fail_memory(error, fault->op);
    *constant = (tdi_scalar){.words = {(uint32_t)slot * TDI_FAULT_WORDS, faults->slots[slot].ticket, code}};
    return TD_OK;
}

static int64_t join_words(const uint32_t *words) { return (int64_t)((uint64_t)words[1] << 32 | words[0]); }

static void describe(const td_context *context, const uint32_t *words, td_error *error) {
    if (words[CODE] >= context->faults.kinds.count) {
        tdi_fail(error, TD_ERROR_DEVICE, "read: a kernel reported a fault with the unknown code %u",
                 words[CODE]);
        return;
    }
    const tdi_fault *kind = &context->faults.kinds.items[words[CODE]];
    tdi_fail(error, kind->status, kind->format, kind->op, join_words(words + DETAIL),
             join_words(words + BOUND));
}

// What depended on these slots no longer does, and has `failure`, if any, in their place.
static void settle(td_context *context, uint64_t slots, tdi_failure *failure) {
    for (tdi_storage *storage = context->graph.suspects, *next; storage; storage = next) {
        next = storage->next_suspect;
        tdi_doubt doubt = storage->doubt;
        if (!(doubt.checks & slots)) continue;
        tdi_storage_set_doubt(&context->graph, storage,
                              (tdi_doubt){doubt.checks & ~slots, doubt.failure ? doubt.failure : failure});
    }
}

td_status tdi_faults_resolve(td_context *context, const tdi_fault_report *report, uint64_t wanted,
                             td_error *error) {
    uint64_t clean = 0;
    uint32_t earliest = 0;
    td_status status = TD_OK;
    for (int i = 0; i < TDI_FAULT_SLOTS; i++) {
        const tdi_fault_slot *then = &report->slots[i];
        tdi_fault_slot *now = &context->faults.slots[i];
        bool is_current = now->generation == then->generation;
        if (!then->ticket || report->words[i][TICKET] != then->ticket) {
            // A program's run may sit in the application's encoder, still to be submitted.
            if (is_current && now->uses == then->uses && !now->programs) clean |= 1ull << i;
            continue;
        }
        td_error fault;
        describe(context, report->words[i], &fault);
        if (wanted >> i & 1 && (status == TD_OK || then->ticket < earliest)) {
            earliest = then->ticket;
            status = tdi_pass(error, &fault);
        }
        tdi_failure *failure = is_current ? tdi_failure_create(&context->allocator, &fault) : NULL;
        if (failure && clear_slots(context, i, 1, &fault) == TD_OK) {
            settle(context, 1ull << i, failure);
            now->generation++;
        }
        tdi_failure_release(&context->allocator, failure);
    }
    settle(context, clean, NULL);
    return status;
}
