// Atomic saves on Windows: write beside the target, flush, and put the draft in its place.
#ifdef _WIN32
#include <wchar.h>
#include <windows.h>

#include "base/path.h"
#include "io/system.h"

enum { NAME_ATTEMPTS = 100, NAME_UNITS = 64, MOST_AT_ONCE = 1 << 30 };

struct tdi_replacement {
    const td_allocator *allocator;
    HANDLE file;
    bool is_named, replaces;
    wchar_t target[TDI_PATH_UNITS], name[TDI_PATH_UNITS + NAME_UNITS];
};

static td_status fail(td_error *error, const char *action) {
    return tdi_fail_system(error, action, (int)GetLastError());
}

static td_status write_at(void *user, uint64_t offset, const void *data, size_t size, td_error *error) {
    const tdi_replacement *draft = user;
    for (size_t done = 0; done < size;) {
        OVERLAPPED place = {.Offset = (DWORD)(offset + done), .OffsetHigh = (DWORD)((offset + done) >> 32)};
        DWORD wanted = size - done < MOST_AT_ONCE ? (DWORD)(size - done) : MOST_AT_ONCE, put = 0;
        if (!WriteFile(draft->file, (const char *)data + done, wanted, &put, &place))
            return fail(error, "write it");
        if (put == 0) return tdi_fail_system(error, "write it", ERROR_DISK_FULL);
        done += put;
    }
    return TD_OK;
}

// As an ordinary write would, follows a symbolic link and respects a read-only file.
static td_status examine_target(tdi_replacement *draft, td_error *error) {
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE old = CreateFileW(draft->target, GENERIC_WRITE, sharing, NULL, OPEN_EXISTING, 0, NULL);
    if (old == INVALID_HANDLE_VALUE) {
        DWORD cause = GetLastError();
        if (cause == ERROR_FILE_NOT_FOUND) return TD_OK;
        return tdi_fail_system(error, cause == ERROR_PATH_NOT_FOUND ? "create it" : "replace it", (int)cause);
    }
    draft->replaces = GetFileType(old) == FILE_TYPE_DISK;
    DWORD length = draft->replaces ? GetFinalPathNameByHandleW(old, draft->name, TDI_PATH_UNITS, 0) : 0;
    if (length && length < TDI_PATH_UNITS) wcscpy(draft->target, draft->name);
    CloseHandle(old);
    return draft->replaces ? TD_OK
                           : tdi_fail(error, TD_ERROR_IO, "it is a device or a pipe, not a regular file");
}

static td_status open_draft(tdi_replacement *draft, const char *path, td_error *error) {
    if (tdi_is_folder(path)) return tdi_fail(error, TD_ERROR_IO, "it is a folder, not a regular file");
    if (!tdi_wide_path(path, draft->target)) return fail(error, "create it");
    TDI_TRY(examine_target(draft, error));
    wcscpy(draft->name, draft->target);
    wchar_t *name = wcsrchr(draft->name, L'\\') + 1;
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        swprintf(name, NAME_UNITS, L".treadle-%lu-%p-%d.partial", GetCurrentProcessId(), (void *)draft,
                 attempt);
        draft->file =
            CreateFileW(draft->name, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
        draft->is_named = draft->file != INVALID_HANDLE_VALUE;
        if (draft->is_named || GetLastError() != ERROR_FILE_EXISTS) break;
    }
    return draft->is_named ? TD_OK : fail(error, "create it");
}

tdi_replacement *tdi_replacement_create(const td_allocator *allocator, const char *path, tdi_sink *sink,
                                        td_error *error) {
    tdi_replacement *draft = tdi_alloc(allocator, sizeof *draft);
    if (!draft) {
        tdi_fail_memory(error, "save");
        return NULL;
    }
    draft->allocator = allocator;
    draft->file = INVALID_HANDLE_VALUE;
    *sink = (tdi_sink){write_at, draft, 0};
    if (open_draft(draft, path, error) == TD_OK) return draft;
    tdi_replacement_destroy(draft);
    return NULL;
}

td_status tdi_replacement_finish(tdi_replacement *draft, td_error *error) {
    return FlushFileBuffers(draft->file) ? TD_OK : fail(error, "write it");
}

td_status tdi_replacement_publish(tdi_replacement *draft, td_error *error) {
    CloseHandle(draft->file);
    draft->file = INVALID_HANDLE_VALUE;
    // ReplaceFile keeps the old file's permissions, and works while that is open for reading.
    bool is_placed = draft->replaces && ReplaceFileW(draft->target, draft->name, NULL,
                                                     REPLACEFILE_IGNORE_MERGE_ERRORS, NULL, NULL);
    // After this failure the old file is gone, so the draft is the only copy and must stay.
    if (draft->replaces && !is_placed && GetLastError() == ERROR_UNABLE_TO_MOVE_REPLACEMENT)
        draft->is_named = false;
    if (!is_placed &&
        !MoveFileExW(draft->name, draft->target, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
        return fail(error, "replace it");
    draft->is_named = false;
    return TD_OK;
}

void tdi_replacement_destroy(tdi_replacement *draft) {
    if (!draft) return;
    if (draft->file != INVALID_HANDLE_VALUE) CloseHandle(draft->file);
    if (draft->is_named) DeleteFileW(draft->name);
    tdi_free(draft->allocator, draft);
}
#endif
