// Host memory, all of it through the caller's allocator.
#pragma once

#include "treadle/base.h"

#define TDI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/// Both return NULL when memory runs out. tdi_alloc clears the bytes.
void *tdi_alloc(const td_allocator *allocator, size_t size);
void *tdi_resize(const td_allocator *allocator, void *memory, size_t size);
void tdi_free(const td_allocator *allocator, void *memory);

/// A growable array; all zeros is an empty one.
#define TDI_LIST(type)                                                                                       \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/// `items` is the address of the list's pointer.
bool tdi_grow(const td_allocator *allocator, void *items, size_t *capacity, size_t needed, size_t item_size);

/// Makes room for `extra` more items; false when memory runs out.
#define TDI_RESERVE(allocator, list, extra)                                                                  \
    ((list).count + (extra) <= (list).capacity ||                                                            \
     tdi_grow(allocator, &(list).items, &(list).capacity, (list).count + (extra), sizeof *(list).items))

#define TDI_PUSH(allocator, list, item)                                                                      \
    (TDI_RESERVE(allocator, list, 1) && ((list).items[(list).count++] = (item), true))

/// Copies a versioned descriptor, which starts with its size, and zeroes the fields that it lacks.
/// False if the size is too small to be one, or if a field unknown to this version is set.
bool tdi_read_descriptor(void *into, size_t size, const void *descriptor);

/// Fills the caller's versioned struct, as far as its size reaches, and keeps that size.
void tdi_write_descriptor(void *descriptor, const void *from, size_t size);
