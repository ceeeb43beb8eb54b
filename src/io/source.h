// Bytes to read and a place to write, wherever they are. Inside src/io `error` is never NULL, and its
// message lacks the file's name until tdi_blame adds it.
#pragma once

#include "base/error.h"
#include "treadle_io.h"

typedef struct {
    const char *name;
    uint64_t size;
    const void *data; ///< Without `read`.
    td_read_at read;
    void *user;
    void (*close)(void *user); ///< Optional.
    /// Optional. Starts a `read` that is likely to follow; `into` must last until that or tdi_readers_rest.
    void (*anticipate)(void *user, uint64_t offset, void *into, size_t size);
} tdi_source;

/// Reads exactly `size` bytes; a range past the end is a truncated file.
td_status tdi_source_read(const tdi_source *source, uint64_t offset, void *into, size_t size,
                          td_error *error);

/// The bytes that were last read ahead in one source, for a parser that makes many small reads.
typedef struct {
    uint64_t start, end;
    char bytes[32 * 1024];
} tdi_window;

td_status tdi_window_read(tdi_window *window, const tdi_source *source, uint64_t offset, void *into,
                          size_t size, td_error *error);

typedef struct {
    td_write_at write;
    void *user;
    uint64_t position;
} tdi_sink;

td_status tdi_sink_write(tdi_sink *sink, const void *data, size_t size, td_error *error);

/// Writes zeros up to a multiple of `alignment`.
td_status tdi_sink_align(tdi_sink *sink, uint64_t alignment, td_error *error);

/// Makes sure that `error` describes the failure of a caller's callback, which need not have filled it.
td_status tdi_callback_failed(td_error *error, td_status status, const char *callback);

static inline uint64_t tdi_little_endian(const void *bytes, size_t size) {
    uint64_t value = 0;
    while (size-- > 0) value = value << 8 | ((const unsigned char *)bytes)[size];
    return value;
}
