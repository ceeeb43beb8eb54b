#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

void *tdi_resize(const td_allocator *allocator, void *memory, size_t size) {
    if (size == 0) size = 1;
    return allocator->resize ? allocator->resize(allocator->user, memory, size) : realloc(memory, size);
}

void *tdi_alloc(const td_allocator *allocator, size_t size) {
    void *memory = tdi_resize(allocator, NULL, size);
    return memory ? memset(memory, 0, size) : NULL;
}

void tdi_free(const td_allocator *allocator, void *memory) {
    if (!allocator->resize)
        free(memory);
    else if (memory)
        allocator->resize(allocator->user, memory, 0);
}

bool tdi_grow(const td_allocator *allocator, void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed > SIZE_MAX / 2 / item_size) return false;
    size_t larger = *capacity ? *capacity : 8;
    while (larger < needed) larger *= 2;
    void *memory;
    memcpy(&memory, items, sizeof memory);
    memory = tdi_resize(allocator, memory, larger * item_size);
    if (!memory) return false;
    memcpy(items, &memory, sizeof memory);
    *capacity = larger;
    return true;
}

bool tdi_read_descriptor(void *into, size_t size, const void *descriptor) {
    enum { LARGEST_DESCRIPTOR = 4096 };
    memset(into, 0, size);
    if (!descriptor) return true;
    size_t given = *(const size_t *)descriptor;
    if (given < sizeof given || given > LARGEST_DESCRIPTOR) return false;
    for (size_t i = size; i < given; i++)
        if (((const char *)descriptor)[i]) return false;
    memcpy(into, descriptor, given < size ? given : size);
    return true;
}

void tdi_write_descriptor(void *descriptor, const void *from, size_t size) {
    if (!descriptor) return;
    size_t given = *(size_t *)descriptor, shared = given < size ? given : size;
    if (shared > sizeof given)
        memcpy((char *)descriptor + sizeof given, (const char *)from + sizeof given, shared - sizeof given);
}
