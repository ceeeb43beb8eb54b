// All that src/io asks of the operating system, from posix_*.c or windows_*.c and readers.c. Paths are UTF-8.
#pragma once

#include "base/arena.h"
#include "base/path.h"
#include "base/text.h"
#include "io/source.h"

/// A file descriptor, or a HANDLE.
typedef intptr_t tdi_descriptor;

/// What the calls on a descriptor return, besides 0 and the system's own error numbers.
enum { TDI_ENDED_EARLY = -1, TDI_NOT_REGULAR = -2 };

int tdi_descriptor_open(const char *path, tdi_descriptor *descriptor, uint64_t *size);

/// Reads exactly `size` bytes. Several threads may read at once.
int tdi_descriptor_read(tdi_descriptor descriptor, uint64_t offset, char *into, size_t size);
void tdi_descriptor_close(tdi_descriptor descriptor);

int64_t tdi_processor_count(void);

/// Threads that share the large reads of one td_file. They run only between a read and tdi_readers_rest.
typedef struct tdi_readers tdi_readers;

/// NULL when memory runs out. `threads` counts the caller's, and 0 chooses.
tdi_readers *tdi_readers_create(tdi_arena *arena, uint32_t threads);

/// Takes NULL.
void tdi_readers_rest(tdi_readers *readers);

/// "cannot ACTION: " and the words for that errno, or on Windows for that result of GetLastError.
td_status tdi_fail_system(td_error *error, const char *action, int number);

/// Opens the regular file that `source` names. Its state lives in `arena`.
td_status tdi_open_path(tdi_arena *arena, tdi_readers *readers, tdi_source *source, td_error *error);

static inline bool tdi_is_folder(const char *path) { return tdi_kind_of_path(path) == TDI_PATH_FOLDER; }

td_status tdi_list_folder(const char *path, void (*visit)(void *user, const char *name), void *user,
                          td_error *error);

/// A file that takes the place of a path only once it is whole.
typedef struct tdi_replacement tdi_replacement;

/// NULL on failure. `sink` writes to the draft.
tdi_replacement *tdi_replacement_create(const td_allocator *allocator, const char *path, tdi_sink *sink,
                                        td_error *error);

/// Puts the bytes on the disk, so that only the renaming is left.
td_status tdi_replacement_finish(tdi_replacement *draft, td_error *error);
td_status tdi_replacement_publish(tdi_replacement *draft, td_error *error);

/// Removes a draft that was not published. Takes NULL.
void tdi_replacement_destroy(tdi_replacement *draft);
