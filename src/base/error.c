#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

// The start of the UTF-8 sequence that holds byte `at`.
static size_t character_at(const char *text, size_t at) {
    while (at > 0 && (text[at] & 0xc0) == 0x80) at--;
    return at;
}

// A message that is too long loses its middle, so that a long path or name does not crowd out the cause.
td_status tdi_vfail(td_error *error, td_status status, const char *format, va_list arguments) {
    enum { WHOLE = 5120, HEAD = 240, TAIL = 250, LONGEST_CHARACTER = 4 };
    if (!error) return status;
    char whole[WHOLE] = ""; // The arguments may point into `error`.
    size_t length = (size_t)vsnprintf(whole, sizeof whole, format, arguments);
    *error = (td_error){.status = status};
    if (length < sizeof error->message) return memcpy(error->message, whole, length), status;
    if (length >= sizeof whole) whole[length = character_at(whole, sizeof whole - 2)] = '\0';
    size_t tail = length > TAIL ? character_at(whole, length - TAIL) : length;
    snprintf(error->message, sizeof error->message, "%.*s...%.*s", (int)character_at(whole, HEAD), whole,
             TAIL + LONGEST_CHARACTER, whole + tail);
    return status;
}

td_status tdi_fail(td_error *error, td_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tdi_vfail(error, status, format, arguments);
    va_end(arguments);
    return status;
}

td_status tdi_fail_memory(td_error *error, const char *op) {
    return tdi_fail(error, TD_ERROR_MEMORY, "%s: out of host memory", op);
}

td_status tdi_pass(td_error *error, const td_error *cause) {
    if (error && error != cause) *error = *cause;
    return cause->status;
}

tdi_shown tdi_show(td_dims dims) {
    enum { LONGEST_ENTRY = 28 };
    tdi_shown shown = {"("};
    size_t used = 1;
    int i = 0;
    for (; i < dims.count && i < TD_MAX_RANK && used + LONGEST_ENTRY < sizeof shown.text; i++)
        used +=
            (size_t)snprintf(shown.text + used, LONGEST_ENTRY, "%s%" PRId64, i ? ", " : "", dims.values[i]);
    const char *end = i < dims.count ? "...)" : dims.count == 1 ? ",)" : ")";
    memcpy(shown.text + used, end, strlen(end) + 1);
    return shown;
}

tdi_failure *tdi_failure_create(const td_allocator *allocator, const td_error *error) {
    tdi_failure *failure = tdi_alloc(allocator, sizeof *failure);
    if (failure) *failure = (tdi_failure){1, *error};
    return failure;
}

tdi_failure *tdi_failure_retain(tdi_failure *failure) {
    if (failure && failure->references) failure->references++;
    return failure;
}

void tdi_failure_release(const td_allocator *allocator, tdi_failure *failure) {
    if (failure && failure->references && --failure->references == 0) tdi_free(allocator, failure);
}
