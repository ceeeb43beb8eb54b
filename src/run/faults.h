// Faults that only the device can find. An evaluation with checks reports to one of a few slots in one
// buffer; results remember the slots that they depend on, and a read fetches those along with the data.
#pragma once

#include "graph/graph.h"

enum { TDI_FAULT_SLOTS = 64, TDI_FAULT_WORDS = 8 };

typedef struct {
    tdi_storage *storage; ///< Made for the first check.
    uint32_t tickets[TDI_FAULT_SLOTS]; ///< A report counts only if it has the slot's present ticket.
    uint32_t pins[TDI_FAULT_SLOTS];    ///< Programs and unfinished reads that use the slot.
    uint64_t free;
    uint32_t next_ticket;
    TDI_LIST(tdi_fault) kinds; ///< By code.
} tdi_faults;

/// A slot that nothing depends on, or if all are taken, one to share.
td_status tdi_faults_open(td_context *context, int *slot, td_error *error);

/// The constant of a TDI_OP_REQUIRE (plan/kernel.h).
td_status tdi_faults_constant(td_context *context, int slot, const tdi_fault *fault, tdi_scalar *constant,
                              td_error *error);
void tdi_faults_pin(tdi_faults *faults, uint64_t slots, int change);

/// Looks at `slots` in a copy of the buffer. Returns the first fault, which from now on is the known
/// failure of every storage that depended on its slot.
td_status tdi_faults_resolve(td_context *context, uint64_t slots, const uint32_t *words, td_error *error);
