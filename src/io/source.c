#include "io/source.h"

#include <inttypes.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The file formats and WebGPU are little-endian, and the host must be too."
#endif

td_status tdi_callback_failed(td_error *error, td_status status, const char *callback) {
    if (error->status != status || !error->message[0])
        return tdi_fail(error, status, "the %s callback failed", callback);
    error->message[sizeof error->message - 1] = '\0';
    return status;
}

td_status tdi_source_read(const tdi_source *source, uint64_t offset, void *into, size_t size,
                          td_error *error) {
    if (offset > source->size || size > source->size - offset)
        return tdi_fail(error, TD_ERROR_FORMAT, "truncated file: it ends after %" PRIu64 " bytes",
                        source->size);
    if (size == 0) return TD_OK;
    if (!source->read) {
        memcpy(into, (const char *)source->data + offset, size);
        return TD_OK;
    }
    td_status status = source->read(source->user, offset, into, size, error);
    return status == TD_OK ? TD_OK : tdi_callback_failed(error, status, "read");
}

td_status tdi_window_read(tdi_window *window, const tdi_source *source, uint64_t offset, void *into,
                          size_t size, td_error *error) {
    if (size == 0 || size > sizeof window->bytes || offset > source->size || size > source->size - offset)
        return tdi_source_read(source, offset, into, size, error);
    if (offset < window->start || offset + size > window->end) {
        size_t filled = source->size - offset < sizeof window->bytes ? (size_t)(source->size - offset)
                                                                     : sizeof window->bytes;
        window->start = window->end = offset;
        TDI_TRY(tdi_source_read(source, offset, window->bytes, filled, error));
        window->end += filled;
    }
    memcpy(into, window->bytes + (offset - window->start), size);
    return TD_OK;
}

td_status tdi_sink_write(tdi_sink *sink, const void *data, size_t size, td_error *error) {
    td_status status = size ? sink->write(sink->user, sink->position, data, size, error) : TD_OK;
    sink->position += size;
    return status == TD_OK ? TD_OK : tdi_callback_failed(error, status, "write");
}

td_status tdi_sink_align(tdi_sink *sink, uint64_t alignment, td_error *error) {
    static const char zeros[256];
    while (sink->position % alignment != 0) {
        uint64_t missing = alignment - sink->position % alignment;
        TDI_TRY(tdi_sink_write(sink, zeros, missing < sizeof zeros ? (size_t)missing : sizeof zeros, error));
    }
    return TD_OK;
}
