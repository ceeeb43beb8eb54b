// Combines a stream of blocks elementwise and pairwise, as a binary counter carries.
#pragma once

#include "cpu/loops.h"

typedef struct {
    tdi_op op;
    td_dtype dtype;
    uint64_t taken;
    void *spare;
    void *levels[64]; ///< Level i holds 2^i blocks combined, if bit i of `taken` is set.
} tdi_fold;

/// For up to `blocks` blocks of up to `count` elements. Check `arena->failed` afterwards.
void tdi_fold_init(tdi_fold *fold, tdi_arena *arena, tdi_op op, td_dtype dtype, int64_t blocks,
                   int64_t count);
void tdi_fold_add(tdi_fold *fold, const void *values, int64_t count);

/// The result of one block or more, valid until the next tdi_fold_add, which starts afresh.
const void *tdi_fold_finish(tdi_fold *fold, int64_t count);
