// Pending work keeps its inputs alive. Where those are far larger than its result, it is evaluated early.
#pragma once

#include "run/context.h"

typedef enum {
    TDI_UNPIN_IN_PASSING, ///< Only if much is pinned: later ops may still fuse with the work.
    TDI_UNPIN_AT_FLUSH,
    TDI_UNPIN_ALL, ///< Memory has run out.
} tdi_unpin_when;

/// Evaluates the values that pin at least twice their own bytes. Returns whether that freed any.
bool tdi_unpin(td_context *context, tdi_unpin_when when);

/// Whether some write would have to copy a large old value for pending readers alone.
bool tdi_copies_for_readers(const tdi_pending *pending);

/// Appends the values that are far smaller than an old value which they read. The caller owns a reference to
/// each.
void tdi_list_readers_of_old_values(td_context *context, tdi_nodes *nodes);
