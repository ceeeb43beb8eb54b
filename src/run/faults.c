#include "run/faults.h"

#include <string.h>

#include "run/transfer.h"

enum { TICKET, CODE, DETAIL, BOUND = DETAIL + 2 };
enum { SLOT_BYTES = TDI_FAULT_WORDS * sizeof(uint32_t), SLOTS_AT_ONCE = 64 };

static td_status clear_slots(td_context *context, uint32_t first, uint32_t count, td_error *error) {
    static const char zeros[SLOTS_AT_ONCE * SLOT_BYTES];
    return tdi_upload(context, context->faults.storage, (int64_t)first * SLOT_BYTES, zeros,
                      (size_t)count * SLOT_BYTES, error);
}

static td_status create_slots(td_context *context, td_error *error) {
    tdi_faults *faults = &context->faults;
    if (!faults->slots)
        faults->slots = tdi_alloc(&context->allocator, TDI_FAULT_SLOTS * sizeof *faults->slots);
    if (!faults->slots) return tdi_fail_memory(error, "eval");
    tdi_buffer_request request = {.size = (uint64_t)TDI_FAULT_SLOTS * SLOT_BYTES, .for_upload = true};
    faults->storage = tdi_storage_create(&context->graph, &request, error);
    if (!faults->storage) return error->status;
    // Slots are independent, and a fault counts whenever it arrives.
    faults->storage->segments[0].buffer->is_unordered = true;
    return TD_OK;
}

// Slots come into use only as they are needed, so that a read fetches few.
static td_status search_slots(td_context *context, td_error *error) {
    tdi_faults *faults = &context->faults;
    faults->taken.count = faults->next = 0;
    for (const tdi_storage *storage = context->graph.unchecked; storage; storage = storage->next_unchecked)
        tdi_checks_unite(&faults->taken, &storage->taint.checks);
    uint32_t taken = 0;
    for (uint32_t slot = 0; slot < faults->used; slot++) {
        if (faults->slots[slot].launches) tdi_checks_add(&faults->taken, slot);
        taken += tdi_checks_have(&faults->taken, slot);
    }
    for (; faults->used <= 2 * taken && faults->used < TDI_FAULT_SLOTS; faults->used += SLOTS_AT_ONCE)
        TDI_TRY(clear_slots(context, faults->used, SLOTS_AT_ONCE, error));
    return TD_OK;
}

static bool has_vacant_slot(tdi_faults *faults) {
    while (faults->next < faults->used && tdi_checks_have(&faults->taken, faults->next)) faults->next++;
    return faults->next < faults->used;
}

static td_status open_slot(td_context *context, uint32_t *slot, td_error *error) {
    tdi_faults *faults = &context->faults;
    if (!faults->storage) TDI_TRY(create_slots(context, error));
    // After a search that finds nothing, a run of checks shares slots before the next one.
    if (!has_vacant_slot(faults) && faults->last_shared % SLOTS_AT_ONCE == 0)
        TDI_TRY(search_slots(context, error));
    if (!has_vacant_slot(faults)) {
        *slot = faults->last_shared++ % TDI_FAULT_SLOTS;
        return TD_OK;
    }
    *slot = faults->next++;
    if (++faults->last_ticket == 0) faults->last_ticket = 1;
    faults->slots[*slot].ticket = faults->last_ticket;
    faults->slots[*slot].generation++;
    return TD_OK;
}

td_status tdi_faults_bind(td_context *context, const tdi_fault *fault, tdi_scalar *constant,
                          td_error *error) {
    tdi_faults *faults = &context->faults;
    uint32_t code = 0, slot = 0;
    for (; code < faults->kinds.count; code++) {
        const tdi_fault *kind = &faults->kinds.items[code];
        if (kind->format == fault->format && kind->op == fault->op && kind->status == fault->status) break;
    }
    if (code == faults->kinds.count && !TDI_PUSH(&context->allocator, faults->kinds, *fault))
        return tdi_fail_memory(error, fault->op);
    TDI_TRY(open_slot(context, &slot, error));
    faults->slots[slot].launches++;
    *constant = (tdi_scalar){.words = {slot * TDI_FAULT_WORDS, faults->slots[slot].ticket, code}};
    return TD_OK;
}

static const tdi_unproven_kernel *find_unproven(const tdi_faults *faults, const tdi_pipeline *pipeline) {
    for (size_t i = 0; i < faults->unproven.count; i++)
        if (faults->unproven.items[i].pipeline == pipeline) return &faults->unproven.items[i];
    return NULL;
}

td_status tdi_faults_watch(td_context *context, tdi_pipeline *pipeline, td_error *error) {
    tdi_faults *faults = &context->faults;
    if (!tdi_pipeline_is_unproven(context->graph.gpu, pipeline) || find_unproven(faults, pipeline))
        return TD_OK;
    uint32_t slot = 0;
    TDI_TRY(tdi_pipeline_check(context->graph.gpu, pipeline, error));
    if (!TDI_RESERVE(&context->allocator, faults->unproven, 1)) return tdi_fail_memory(error, "eval");
    TDI_TRY(open_slot(context, &slot, error));
    faults->slots[slot].launches++;
    faults->unproven.items[faults->unproven.count++] =
        (tdi_unproven_kernel){tdi_pipeline_retain(pipeline), slot, faults->slots[slot].runs, false};
    return TD_OK;
}

void tdi_faults_add_watched(td_context *context, const tdi_pipeline *pipeline, tdi_checks *checks) {
    const tdi_unproven_kernel *kernel = find_unproven(&context->faults, pipeline);
    if (!kernel) return;
    context->faults.slots[kernel->slot].runs++;
    tdi_checks_add(checks, kernel->slot);
}

static void stop_watching(td_context *context, size_t index) {
    tdi_faults *faults = &context->faults;
    tdi_unproven_kernel kernel = faults->unproven.items[index];
    faults->unproven.items[index] = faults->unproven.items[--faults->unproven.count];
    faults->slots[kernel.slot].launches--;
    tdi_pipeline_release(context->graph.gpu, kernel.pipeline);
}

const char *tdi_faults_intern(td_context *context, const char *message) {
    tdi_faults *faults = &context->faults;
    for (size_t i = 0; i < faults->messages.count; i++)
        if (!strcmp(faults->messages.items[i], message)) return faults->messages.items[i];
    size_t size = strlen(message) + 1;
    char *copy =
        TDI_RESERVE(&context->allocator, faults->messages, 1) ? tdi_alloc(&context->allocator, size) : NULL;
    return copy ? faults->messages.items[faults->messages.count++] = memcpy(copy, message, size) : NULL;
}

tdi_fault_report *tdi_faults_report(td_context *context, const tdi_checks *wanted, tdi_download *download) {
    uint32_t first = 0, end = wanted->count * 64;
    while (!tdi_checks_have(wanted, first)) first++;
    while (!tdi_checks_have(wanted, end - 1)) end--;
    size_t count = end - first;
    tdi_fault_report *report =
        tdi_alloc(&context->allocator, sizeof *report + count * (sizeof(tdi_fault_slot) + SLOT_BYTES));
    if (!report) return NULL;
    context->faults.reports++;
    tdi_checks_unite(&report->wanted, wanted);
    report->first = first;
    report->count = (uint32_t)count;
    report->slots = memcpy(report + 1, context->faults.slots + first, count * sizeof(tdi_fault_slot));
    report->words = (void *)(report->slots + count);
    *download = (tdi_download){context->faults.storage->segments[0].buffer, (uint64_t)first * SLOT_BYTES,
                               count * SLOT_BYTES, report->words};
    return report;
}

void tdi_faults_free_report(td_context *context, tdi_fault_report *report) {
    tdi_faults *faults = &context->faults;
    if (!report) return;
    tdi_free(&context->allocator, report);
    if (--faults->reports) return;
    for (size_t i = faults->unproven.count; i-- > 0;)
        if (faults->unproven.items[i].has_failed) stop_watching(context, i);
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
static void settle(td_context *context, const tdi_checks *slots, tdi_failure *failure) {
    for (tdi_storage *storage = context->graph.unchecked, *next; storage; storage = next) {
        next = storage->next_unchecked;
        tdi_taint *taint = &storage->taint;
        if (tdi_checks_remove(&taint->checks, slots))
            tdi_storage_taint(&context->graph, storage, &taint->checks,
                              taint->failure ? taint->failure : failure);
    }
}

static void make_known(td_context *context, uint32_t slot, const td_error *fault) {
    tdi_failure *failure = tdi_failure_create(&context->allocator, fault);
    td_error ignored; // The slot then still reports its fault to the next read.
    if (failure && clear_slots(context, slot, 1, &ignored) == TD_OK) {
        tdi_checks faulty = {0};
        tdi_checks_add(&faulty, slot);
        settle(context, &faulty, failure);
        context->faults.slots[slot].generation++;
    }
    tdi_failure_release(&context->allocator, failure);
}

// By the end of a read, the browser has judged every kernel that was dispatched before it.
static td_status resolve_unproven(td_context *context, const tdi_fault_report *report, td_error *error) {
    td_status status = TD_OK;
    for (size_t i = context->faults.unproven.count; i-- > 0;) {
        tdi_unproven_kernel *kernel = &context->faults.unproven.items[i];
        if (!tdi_checks_have(&report->wanted, kernel->slot)) continue;
        const tdi_fault_slot *then = &report->slots[kernel->slot - report->first];
        if (then->ticket != context->faults.slots[kernel->slot].ticket || then->runs == kernel->runs_before)
            continue;
        td_error mistake;
        if (tdi_pipeline_check(context->graph.gpu, kernel->pipeline, &mistake) == TD_OK) {
            tdi_pipeline_prove(kernel->pipeline);
            stop_watching(context, i);
            continue;
        }
        status = tdi_pass(error, &mistake);
        tdi_failure *failure = tdi_failure_create(&context->allocator, &mistake);
        tdi_checks faulty = {0};
        tdi_checks_add(&faulty, kernel->slot);
        settle(context, &faulty, failure ? failure : &context->out_of_memory_cause);
        tdi_failure_release(&context->allocator, failure);
        kernel->has_failed = true;
    }
    return status;
}

td_status tdi_faults_resolve(td_context *context, const tdi_fault_report *report, td_error *error) {
    tdi_checks clean = {0};
    uint32_t earliest = 0;
    td_status status = resolve_unproven(context, report, error);
    for (uint32_t i = 0; i < report->count; i++) {
        uint32_t slot = report->first + i;
        const tdi_fault_slot *then = &report->slots[i], *now = &context->faults.slots[slot];
        bool is_current = now->generation == then->generation;
        if (!then->ticket || report->words[i][TICKET] != then->ticket) {
            // A program's run may sit in the application's encoder, still to be submitted.
            if (is_current && now->runs == then->runs && !now->launches) tdi_checks_add(&clean, slot);
            continue;
        }
        td_error fault;
        describe(context, report->words[i], &fault);
        if (tdi_checks_have(&report->wanted, slot) && (status == TD_OK || then->ticket < earliest)) {
            earliest = then->ticket;
            status = tdi_pass(error, &fault);
        }
        if (is_current) make_known(context, slot, &fault);
    }
    settle(context, &clean, NULL);
    return status;
}

static td_status take_answer(td_context *context, tdi_fault_poll *poll, td_error *error) {
    td_map_state state = tdi_peek_poll(context->graph.gpu, &poll->peek, &poll->download);
    if (state == TD_MAP_PENDING) return TD_OK;
    tdi_fault_report *report = poll->report;
    // A read may have reported the same fault meanwhile.
    for (uint32_t i = 0; i < report->count; i++)
        if (report->slots[i].generation != context->faults.slots[report->first + i].generation)
            report->words[i][TICKET] = 0;
    td_status status = state == TD_MAP_DONE ? tdi_faults_resolve(context, report, error) : TD_OK;
    tdi_faults_free_report(context, report);
    poll->report = NULL;
    return status;
}

td_status tdi_faults_poll(td_context *context, tdi_fault_poll *poll, const tdi_checks *slots,
                          td_error *error) {
    if (poll->report) TDI_TRY(take_answer(context, poll, error));
    if (poll->report) return TD_OK;
    if (!(poll->report = tdi_faults_report(context, slots, &poll->download)))
        return tdi_fail_memory(error, "program_check");
    td_status status = tdi_peek_start(context->graph.gpu, &poll->peek, &poll->download, error);
    if (status != TD_OK) tdi_faults_end_poll(context, poll);
    return status;
}

void tdi_faults_end_poll(td_context *context, tdi_fault_poll *poll) {
    tdi_peek_release(context->graph.gpu, &poll->peek);
    tdi_faults_free_report(context, poll->report);
    poll->report = NULL;
}

void tdi_faults_close(td_context *context) {
    while (context->faults.unproven.count) stop_watching(context, 0);
    tdi_storage_release(&context->graph, context->faults.storage);
}

void tdi_faults_free(td_context *context) {
    tdi_faults *faults = &context->faults;
    tdi_free(&context->allocator, faults->unproven.items);
    for (size_t i = 0; i < faults->messages.count; i++)
        tdi_free(&context->allocator, faults->messages.items[i]);
    tdi_free(&context->allocator, faults->messages.items);
    tdi_free(&context->allocator, faults->kinds.items);
    tdi_free(&context->allocator, faults->slots);
}
