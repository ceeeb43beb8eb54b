// Opening a file by a UTF-8 path, which Windows' own fopen would read in the user's code page.
#pragma once

#include <stdbool.h>
#include <stdio.h>

/// As fopen(path, "rb"): NULL, with errno set, on failure.
FILE *tdi_open_stream(const char *path);

#ifdef _WIN32
enum { TDI_PATH_UNITS = 4096 };

/// The absolute UTF-16 form of `path`, marked so that it may be longer than MAX_PATH. If it is not UTF-8 or
/// does not fit, the result is false and GetLastError says why.
bool tdi_wide_path(const char *path, wchar_t wide[TDI_PATH_UNITS]);
#endif
