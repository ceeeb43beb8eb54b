#include "pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHARED_BLOCK_BYTES = 1 << 16, ALIGNMENT = 8, LONGEST_PLACE = 200 };

typedef struct llm_block {
    struct llm_block *next, *previous;
} block;

td_status tdi_llm_refuse(llm_pool *pool, td_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!pool->error.status) tdi_vfail(&pool->error, status, format, arguments);
    va_end(arguments);
    return pool->error.status;
}

td_status tdi_llm_within(const char *place, td_status status, td_error *error) {
    if (!status || !error || !*place) return status;
    if (strncmp(error->message, place, strlen(place)) == 0 && strchr(":/", error->message[strlen(place)]))
        return status;
    // A long path loses its start, which leaves room for the cause.
    size_t lost = strlen(place) > LONGEST_PLACE ? strlen(place) - LONGEST_PLACE : 0;
    return tdi_fail(error, status, "%s%s: %s", lost ? "..." : "", place + lost, error->message);
}

// As realloc, for memory that starts just after its block's links.
static void *resize(llm_pool *pool, void *memory, size_t old_size, size_t size) {
    if (pool->limit && size - old_size > pool->limit - pool->bytes) {
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "it needs more than %zu MiB of memory", pool->limit >> 20);
        return NULL;
    }
    block *moved =
        size < SIZE_MAX / 2 ? realloc(memory ? (block *)memory - 1 : NULL, sizeof *moved + size) : NULL;
    if (!moved) {
        tdi_llm_refuse(pool, TD_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    if (!memory) *moved = (block){.next = pool->blocks};
    if (moved->next) moved->next->previous = moved;
    *(moved->previous ? &moved->previous->next : &pool->blocks) = moved;
    pool->bytes += size - old_size;
    return moved + 1;
}

void *tdi_llm_allocate(llm_pool *pool, size_t size) {
    if (size > SHARED_BLOCK_BYTES / 8) {
        void *memory = resize(pool, NULL, 0, size);
        return memory ? memset(memory, 0, size) : NULL;
    }
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!pool->spare || size > pool->spare_size) {
        if (!(pool->spare = resize(pool, NULL, 0, SHARED_BLOCK_BYTES))) return NULL;
        pool->spare_size = SHARED_BLOCK_BYTES;
    }
    pool->spare += size;
    pool->spare_size -= size;
    return memset(pool->spare - size, 0, size);
}

const char *tdi_llm_copy(llm_pool *pool, const char *text, size_t size) {
    char *copy = tdi_llm_allocate(pool, size + 1);
    if (copy && size) memcpy(copy, text, size);
    return copy ? copy : "";
}

const char *tdi_llm_format(llm_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = tdi_llm_allocate(pool, size);
    va_start(arguments, format);
    if (text) vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text ? text : "";
}

td_status tdi_llm_pool_end(llm_pool *pool, td_error *error) {
    for (block *each = pool->blocks, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    td_status status = pool->error.status;
    if (status && error) *error = pool->error;
    *pool = (llm_pool){0};
    return status;
}

bool tdi_llm_append(llm_pool *pool, llm_buffer *buffer, const void *data, size_t size) {
    if (pool->error.status) return false;
    if (size >= buffer->capacity - buffer->size) {
        size_t capacity = size < SIZE_MAX / 2 - buffer->size ? buffer->size * 2 + size + 32 : SIZE_MAX;
        char *grown = resize(pool, buffer->data, buffer->capacity, capacity);
        if (!grown) return false;
        buffer->data = grown;
        buffer->capacity = capacity;
    }
    if (data)
        memcpy(buffer->data + buffer->size, data, size);
    else
        memset(buffer->data + buffer->size, 0, size);
    buffer->data[buffer->size += size] = 0;
    return true;
}

td_status tdi_llm_take_struct(void *own, size_t size, const void *given, const char *name, td_error *error) {
    if (!given) return tdi_fail(error, TD_ERROR_ARGUMENT, "the %s is NULL", name);
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "struct_size is %zu; set it to sizeof(%s)", given_size,
                        name);
    memset(own, 0, size);
    memcpy(own, given, given_size < size ? given_size : size);
    return TD_OK;
}

void tdi_llm_give_struct(void *given, const void *own, size_t size) {
    size_t wanted = given ? *(size_t *)given : 0, skipped = sizeof wanted;
    if (wanted > skipped)
        memcpy((char *)given + skipped, (const char *)own + skipped,
               (wanted < size ? wanted : size) - skipped);
}
