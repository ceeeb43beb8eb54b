// Files by their UTF-8 paths, which Windows' own fopen and stat would read in the user's code page.
#pragma once

#include <stdbool.h>
#include <stdio.h>

/// As fopen(path, "rb"): NULL, with errno set, on failure.
FILE *tdi_open_stream(const char *path);

/// A descriptor for reading bytes; -1, with errno set, on failure. It does not wait for a pipe's writer.
int tdi_open_descriptor(const char *path);

typedef enum { TDI_PATH_ABSENT, TDI_PATH_FOLDER, TDI_PATH_FILE } tdi_path_kind;

tdi_path_kind tdi_kind_of_path(const char *path);

enum { TDI_PATH_BYTES = 4096 };

/// As realpath, with forward slashes on Windows too; false, with errno set, on failure.
bool tdi_real_path(const char *path, char resolved[TDI_PATH_BYTES]);

/// The length of the folder at the start of `path`, with its last separator.
size_t tdi_folder_length(const char *path);

#ifdef _WIN32
enum { TDI_PATH_UNITS = 4096 };

/// The absolute UTF-16 form of `path`, marked so that it may be longer than MAX_PATH. If it is not UTF-8 or
/// does not fit, the result is false and GetLastError says why.
bool tdi_wide_path(const char *path, wchar_t wide[TDI_PATH_UNITS]);
#endif
