// The exported part of this folder. libtreadle_io has a private copy of the rest.
#include "base/alloc.h"

#define QUOTE(token) #token
#define NUMBER(macro) QUOTE(macro)

const char *td_version(void) {
    return NUMBER(TD_VERSION_MAJOR) "." NUMBER(TD_VERSION_MINOR) "." NUMBER(TD_VERSION_PATCH);
}

const char *td_status_name(td_status status) {
    static const char *const names[] = {
        "ok",          "argument", "shape",  "dtype",      "index",  "axis",        "overflow",
        "unsupported", "limit",    "memory", "no adapter", "device", "device lost", "compile",
        "state",       "usage",    "io",     "format",     "linalg", "cancelled",
    };
    return (size_t)status < TDI_COUNT(names) ? names[status] : "unknown";
}
