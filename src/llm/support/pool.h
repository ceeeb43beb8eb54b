// Memory that is freed all at once, with the first error of the work that uses it. After an error the work
// may run on to its end: nothing more is appended, and no later error replaces the first.
#pragma once

#include <treadle_io.h>

#include "base/error.h"

#define LLM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define LLM_PRINTF(first) TDI_PRINTF(first, first + 1)

/// Start one zeroed.
typedef struct {
    struct llm_block *blocks;
    char *spare;
    size_t spare_size;
    size_t bytes, limit; ///< No limit if 0.
    td_error error;
} llm_pool;

/// Zeroed; NULL on failure.
void *tdi_llm_allocate(llm_pool *pool, size_t size);

/// A copy with a zero after it; "" on failure.
const char *tdi_llm_copy(llm_pool *pool, const char *text, size_t size);

/// As sprintf; "" on failure.
const char *tdi_llm_format(llm_pool *pool, const char *format, ...) LLM_PRINTF(2);

/// Frees the memory, forgets the error, and returns it, in `error` too. The pool can be used again.
td_status tdi_llm_pool_end(llm_pool *pool, td_error *error);

/// Bytes that grow within a pool, and may move when they do. Start one zeroed.
typedef struct {
    char *data;
    size_t size, capacity;
} llm_buffer;

/// Appends zeros if `data` is NULL, and always leaves a zero after the end. False on failure.
bool tdi_llm_append(llm_pool *pool, llm_buffer *buffer, const void *data, size_t size);

/// Sets the pool's error unless it has one, and returns its status.
td_status tdi_llm_refuse(llm_pool *pool, td_status status, const char *format, ...) LLM_PRINTF(3);

/// Puts a file's name, or another place, before the message of a failure.
td_status tdi_llm_within(const char *place, td_status status, td_error *error);

/// Copies as much of a struct as both its sizes allow, from or to a caller's that starts with `struct_size`.
td_status tdi_llm_take_struct(void *own, size_t size, const void *given, const char *name, td_error *error);
void tdi_llm_give_struct(void *given, const void *own, size_t size);
