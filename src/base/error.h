// Errors as values.
#pragma once

#include <stdarg.h>

#include "treadle/base.h"

#if defined(__MINGW32__)
#define TDI_PRINTF(format_at, first) __attribute__((format(gnu_printf, format_at, first)))
#elif defined(__GNUC__)
#define TDI_PRINTF(format_at, first) __attribute__((format(printf, format_at, first)))
#else
#define TDI_PRINTF(format_at, first)
#endif

/// Fills `error`, which may be NULL, and returns `status`.
td_status tdi_fail(td_error *error, td_status status, const char *format, ...) TDI_PRINTF(3, 4);
td_status tdi_vfail(td_error *error, td_status status, const char *format, va_list arguments);
td_status tdi_fail_memory(td_error *error, const char *op);

/// Copies `cause` into `error`, which may be NULL, and returns its status.
td_status tdi_pass(td_error *error, const td_error *cause);

/// Returns from the calling function unless `call` gives TD_OK.
#define TDI_TRY(call)                                                                                        \
    do {                                                                                                     \
        td_status tried = (call);                                                                            \
        if (tried != TD_OK) return tried;                                                                    \
    } while (0)

/// A list as Python prints a tuple, for messages: pass `tdi_show(shape).text`.
typedef struct {
    char text[200];
} tdi_shown;
tdi_shown tdi_show(td_dims dims);

/// An error that several owners hold. Retain and release take NULL.
typedef struct {
    uint32_t references; ///< 0 for one that is part of another object and is never freed.
    td_error error;
} tdi_failure;
tdi_failure *tdi_failure_create(const td_allocator *allocator, const td_error *error);
tdi_failure *tdi_failure_retain(tdi_failure *failure);
void tdi_failure_release(const td_allocator *allocator, tdi_failure *failure);
