#include "base/map.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

uint64_t tdi_hash(const void *bytes, size_t size) {
    const unsigned char *at = bytes;
    uint64_t hash = size, word;
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--) word = word << 8 | *at++;
    return mix(mix(hash, word), 0);
}

static tdi_entry **bucket(const tdi_map *map, uint64_t hash) {
    return &map->buckets[hash & (map->bucket_count - 1)];
}

static void leave_order(tdi_map *map, tdi_entry *entry) {
    *(entry->newer ? &entry->newer->older : &map->newest) = entry->older;
    *(entry->older ? &entry->older->newer : &map->oldest) = entry->newer;
}

static void become_newest(tdi_map *map, tdi_entry *entry) {
    entry->newer = NULL;
    entry->older = map->newest;
    *(map->newest ? &map->newest->newer : &map->oldest) = entry;
    map->newest = entry;
}

static void join_bucket(tdi_map *map, tdi_entry *entry) {
    entry->chain = *bucket(map, entry->hash);
    *bucket(map, entry->hash) = entry;
}

tdi_entry *tdi_map_find(tdi_map *map, const void *key, size_t key_size) {
    if (!map->count) return NULL;
    uint64_t hash = tdi_hash(key, key_size);
    for (tdi_entry *entry = *bucket(map, hash); entry; entry = entry->chain)
        if (entry->hash == hash && entry->key_size == key_size && memcmp(entry->key, key, key_size) == 0) {
            leave_order(map, entry);
            become_newest(map, entry);
            return entry;
        }
    return NULL;
}

// A table that cannot grow still works, only more slowly.
static void grow(tdi_map *map) {
    size_t count = map->bucket_count ? 2 * map->bucket_count : 16;
    tdi_entry **buckets = tdi_alloc(map->allocator, count * sizeof(tdi_entry *));
    if (!buckets) return;
    tdi_free(map->allocator, map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
    for (tdi_entry *entry = map->oldest; entry; entry = entry->newer) join_bucket(map, entry);
}

tdi_entry *tdi_map_add(tdi_map *map, const void *key, size_t key_size, void *value) {
    if (map->count >= map->bucket_count) grow(map);
    tdi_entry *entry = map->buckets ? tdi_resize(map->allocator, NULL, sizeof *entry + key_size) : NULL;
    if (!entry) return NULL;
    *entry = (tdi_entry){.hash = tdi_hash(key, key_size), .value = value, .key_size = key_size};
    memcpy(entry->key, key, key_size);
    join_bucket(map, entry);
    become_newest(map, entry);
    map->count++;
    return entry;
}

void tdi_map_remove(tdi_map *map, tdi_entry *entry) {
    tdi_entry **link = bucket(map, entry->hash);
    while (*link != entry) link = &(*link)->chain;
    *link = entry->chain;
    leave_order(map, entry);
    map->count--;
    tdi_free(map->allocator, entry);
}

void tdi_map_free(tdi_map *map) {
    for (tdi_entry *entry = map->oldest, *newer; entry; entry = newer) {
        newer = entry->newer;
        tdi_free(map->allocator, entry);
    }
    tdi_free(map->allocator, map->buckets);
    *map = (tdi_map){.allocator = map->allocator};
}
