#include "cpu/fold.h"

#include <string.h>

void tdi_fold_init(tdi_fold *fold, tdi_arena *arena, tdi_op op, td_dtype dtype, int64_t blocks,
                   int64_t count) {
    *fold = (tdi_fold){.op = op, .dtype = dtype, .spare = tdi_cpu_buffer(arena, dtype, count)};
    for (int level = 0; blocks >> level; level++) fold->levels[level] = tdi_cpu_buffer(arena, dtype, count);
}

// Level `to` becomes the combination of two blocks, either of which may be its own.
static void combine(tdi_fold *fold, int to, const void *earlier, const void *later, int64_t count) {
    void *result = fold->spare;
    tdi_cpu_apply(fold->op, fold->dtype, result, earlier, later, count);
    fold->spare = fold->levels[to];
    fold->levels[to] = result;
}

void tdi_fold_add(tdi_fold *fold, const void *values, int64_t count) {
    int top = __builtin_ctzll(++fold->taken);
    if (top == 0) memcpy(fold->levels[0], values, (size_t)count * tdi_dtypes[fold->dtype].size);
    for (int level = 0; level < top; level++)
        combine(fold, top, fold->levels[level], level ? fold->levels[top] : values, count);
}

const void *tdi_fold_finish(tdi_fold *fold, int64_t count) {
    int lowest = __builtin_ctzll(fold->taken);
    while (fold->taken &= fold->taken - 1)
        combine(fold, lowest, fold->levels[__builtin_ctzll(fold->taken)], fold->levels[lowest], count);
    return fold->levels[lowest];
}
