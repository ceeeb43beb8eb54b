// A hash map from byte strings to pointers that remembers the order of use, so that it serves as a cache.
#pragma once

#include "base/alloc.h"

typedef struct tdi_entry {
    struct tdi_entry *chain, *newer, *older;
    uint64_t hash;
    void *value;
    size_t key_size;
    unsigned char key[];
} tdi_entry;

/// Start one as `{.allocator = allocator}`. The values are the caller's to free.
typedef struct {
    const td_allocator *allocator;
    tdi_entry **buckets;
    size_t bucket_count, count;
    tdi_entry *oldest, *newest;
} tdi_map;

uint64_t tdi_hash(const void *bytes, size_t size);

/// The key's entry, which becomes the newest; NULL if there is none.
tdi_entry *tdi_map_find(tdi_map *map, const void *key, size_t key_size);

/// Adds a copy of a key that is not there yet; NULL when memory runs out.
tdi_entry *tdi_map_add(tdi_map *map, const void *key, size_t key_size, void *value);
void tdi_map_remove(tdi_map *map, tdi_entry *entry);
void tdi_map_free(tdi_map *map);
