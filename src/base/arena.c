#include "base/arena.h"

#include <string.h>

enum { FIRST_BLOCK = 2048, LARGEST_BLOCK = 256 * 1024 };

struct tdi_arena_block {
    struct tdi_arena_block *next;
    size_t size;
    max_align_t bytes[];
};

void *tdi_arena_alloc(tdi_arena *arena, size_t size) {
    size_t aligned = (size + _Alignof(max_align_t) - 1) & ~(_Alignof(max_align_t) - 1);
    struct tdi_arena_block *block = arena->blocks;
    if (!block || aligned > block->size - arena->used) {
        size_t room = !block ? FIRST_BLOCK : block->size < LARGEST_BLOCK ? 2 * block->size : LARGEST_BLOCK;
        if (room < aligned) room = aligned;
        block = tdi_resize(arena->allocator, NULL, sizeof *block + room);
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        block->next = arena->blocks;
        block->size = room;
        arena->blocks = block;
        arena->used = 0;
    }
    void *memory = (char *)block->bytes + arena->used;
    arena->used += aligned;
    return memset(memory, 0, size);
}

void *tdi_arena_copy(tdi_arena *arena, const void *from, size_t size) {
    void *copy = tdi_arena_alloc(arena, size);
    return copy && size ? memcpy(copy, from, size) : copy;
}

void tdi_arena_free(tdi_arena *arena) {
    while (arena->blocks) {
        struct tdi_arena_block *next = arena->blocks->next;
        tdi_free(arena->allocator, arena->blocks);
        arena->blocks = next;
    }
    *arena = (tdi_arena){.allocator = arena->allocator};
}
