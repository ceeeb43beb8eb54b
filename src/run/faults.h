// Faults that only the device can find. An evaluation with checks reports to one of a few slots in one
// buffer; results remember the slots that they depend on, and a read fetches the buffer along with the data.
#pragma once

#include "base/alloc.h"
#include "graph/graph.h"

enum { TDI_FAULT_SLOTS = 64, TDI_FAULT_WORDS = 8 };

typedef struct {
    uint32_t ticket;     ///< A report counts only if it has this one, so a slot needs no clearing.
    uint32_t generation; ///< Changes when the slot starts afresh.
    uint32_t uses;       ///< Changes with each launch that reports to it.
    uint32_t programs;   ///< How many have it for good.
} tdi_fault_slot;

typedef struct {
    tdi_storage *storage; ///< Made for the first check.
    tdi_fault_slot slots[TDI_FAULT_SLOTS];
    uint64_t vacant;
    uint32_t last_ticket, last_shared;
    TDI_LIST(tdi_fault) kinds; ///< By code.
} tdi_faults;

/// The slots when a read began, and the buffer as that read found it.
typedef struct {
    tdi_fault_slot slots[TDI_FAULT_SLOTS];
    uint32_t words[TDI_FAULT_SLOTS][TDI_FAULT_WORDS];
} tdi_fault_report;

/// A slot that nothing depends on, or if all are taken, one to share.
td_status tdi_faults_open(td_context *context, int *slot, td_error *error);

/// The constant of a TDI_OP_REQUIRE (plan/kernel.h).
td_status tdi_faults_constant(td_context *context, int slot, const tdi_fault *fault, tdi_scalar *constant,
                              td_error *error);

/// Clears the doubts that the report settles, or turns them into known failures. Returns the first fault
/// among the slots in `wanted`.
td_status tdi_faults_resolve(td_context *context, const tdi_fault_report *report, uint64_t wanted,
                             td_error *error);
