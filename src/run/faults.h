// Faults that only the device can find. Each check of a launch reports to a slot of its own in one buffer;
// results remember the slots that they depend on, and a read fetches those along with the data.
#pragma once

#include "base/alloc.h"
#include "graph/graph.h"

enum { TDI_FAULT_WORDS = 8 };

typedef struct {
    uint32_t ticket;     ///< A report counts only if it has this one, so a slot needs no clearing.
    uint32_t generation; ///< Changes when the slot starts afresh.
    uint32_t runs;       ///< Changes with each run that reports to it.
    uint32_t launches;   ///< How many are bound to it. A program's stays bound.
} tdi_fault_slot;

/// A user's kernel that has been dispatched before a browser has said whether it compiles. Its results depend
/// on the slot.
typedef struct {
    tdi_pipeline *pipeline;
    uint32_t slot;
    uint32_t runs_before; ///< The slot's, when it was bound.
    bool has_failed;      ///< It is kept for the reads that are still under way.
} tdi_unproven_kernel;

typedef struct {
    tdi_storage *storage; ///< It and the slots are made for the first check.
    tdi_fault_slot *slots;
    tdi_checks taken;    ///< As of the last search for vacant slots.
    uint32_t next, used; ///< The slots from `next` up to `used` are vacant unless they are taken.
    uint32_t last_ticket, last_shared;
    TDI_LIST(tdi_fault) kinds; ///< By code.
    TDI_LIST(char *) messages; ///< Of td_require.
    TDI_LIST(tdi_unproven_kernel) unproven;
    size_t reports; ///< That have not been freed.
} tdi_faults;

/// The slots that a read depends on, and those between them.
typedef struct {
    tdi_checks wanted;
    uint32_t first, count;
    tdi_fault_slot *slots;              ///< When the read began.
    uint32_t (*words)[TDI_FAULT_WORDS]; ///< The buffer as the read found it.
} tdi_fault_report;

/// Binds a check to a slot that nothing depends on, or if all are taken, to a shared one. `constant` is that
/// of its TDI_OP_REQUIRE (plan/kernel.h). Afterwards, take one from the slot's `launches`.
td_status tdi_faults_bind(td_context *context, const tdi_fault *fault, tdi_scalar *constant, td_error *error);

/// Before a launch of the pipeline: binds a slot to it, if it is unproven.
td_status tdi_faults_watch(td_context *context, tdi_pipeline *pipeline, td_error *error);

/// After a run of the pipeline: adds that slot, if it has one.
void tdi_faults_add_watched(td_context *context, const tdi_pipeline *pipeline, tdi_checks *checks);

static inline uint32_t tdi_fault_slot_of(const tdi_scalar *constant) {
    return constant->words[0] / TDI_FAULT_WORDS;
}

/// A copy of `message` that lasts as long as the context; NULL when memory runs out.
const char *tdi_faults_intern(td_context *context, const char *message);

/// A report on `wanted`, which is not empty, and the download that fills it.
tdi_fault_report *tdi_faults_report(td_context *context, const tdi_checks *wanted, tdi_download *download);

/// Takes NULL.
void tdi_faults_free_report(td_context *context, tdi_fault_report *report);

/// Clears the checks that the report settles, or turns them into known failures. Returns the first fault
/// among the wanted ones.
td_status tdi_faults_resolve(td_context *context, const tdi_fault_report *report, td_error *error);

/// A program's look at its own slots, which never waits. Start one as all zeros.
typedef struct {
    tdi_fault_report *report;
    tdi_download download;
    tdi_peek peek;
} tdi_fault_poll;

/// Returns the fault that the last call's look has found, if it has ended, and starts the next.
td_status tdi_faults_poll(td_context *context, tdi_fault_poll *poll, const tdi_checks *slots,
                          td_error *error);
void tdi_faults_end_poll(td_context *context, tdi_fault_poll *poll);

/// The first releases what is on the device, before that closes.
void tdi_faults_close(td_context *context);
void tdi_faults_free(td_context *context);
