// Memory that is freed all at once.
#pragma once

#include "base/alloc.h"

/// Start one as `{.allocator = allocator}`.
typedef struct {
    const td_allocator *allocator;
    struct tdi_arena_block *blocks;
    size_t used;
    bool failed; ///< An allocation has returned NULL.
} tdi_arena;

/// Cleared memory, aligned for any type; NULL when memory runs out.
void *tdi_arena_alloc(tdi_arena *arena, size_t size);
void *tdi_arena_copy(tdi_arena *arena, const void *from, size_t size);
void tdi_arena_free(tdi_arena *arena);

#define TDI_NEW(arena, type, count) ((type *)tdi_arena_alloc(arena, sizeof(type) * (size_t)(count)))
