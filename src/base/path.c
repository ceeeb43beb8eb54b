#include "base/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#ifdef _WIN32
#include <io.h>
#include <wchar.h>
#include <windows.h>

bool tdi_wide_path(const char *path, wchar_t wide[TDI_PATH_UNITS]) {
    static const wchar_t for_drive[] = L"\\\\?\\", for_share[] = L"\\\\?\\UNC";
    enum { ROOM = TDI_PATH_UNITS - sizeof for_share / sizeof *for_share };
    wchar_t full[ROOM];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, TDI_PATH_UNITS)) {
        if (GetLastError() == ERROR_INSUFFICIENT_BUFFER) SetLastError(ERROR_FILENAME_EXCED_RANGE);
        return false;
    }
    DWORD length = GetFullPathNameW(wide, ROOM, full, NULL);
    if (length >= ROOM) SetLastError(ERROR_FILENAME_EXCED_RANGE);
    if (length == 0 || length >= ROOM) return false;
    bool is_share = full[0] == L'\\', is_marked = is_share && (full[2] == L'?' || full[2] == L'.');
    wcscpy(wide, is_marked ? L"" : is_share ? for_share : for_drive);
    wcscat(wide, is_share && !is_marked ? full + 1 : full);
    return true;
}

static bool widen(const char *path, wchar_t wide[TDI_PATH_UNITS]) {
    if (tdi_wide_path(path, wide)) return true;
    errno = GetLastError() == ERROR_FILENAME_EXCED_RANGE ? ENAMETOOLONG : EINVAL;
    return false;
}

FILE *tdi_open_stream(const char *path) {
    wchar_t wide[TDI_PATH_UNITS];
    return widen(path, wide) ? _wfopen(wide, L"rb") : NULL;
}

int tdi_open_descriptor(const char *path) {
    wchar_t wide[TDI_PATH_UNITS];
    return widen(path, wide) ? _wopen(wide, O_RDONLY | O_BINARY | O_NOINHERIT) : -1;
}

tdi_path_kind tdi_kind_of_path(const char *path) {
    wchar_t wide[TDI_PATH_UNITS];
    DWORD attributes = widen(path, wide) ? GetFileAttributesW(wide) : INVALID_FILE_ATTRIBUTES;
    if (attributes == INVALID_FILE_ATTRIBUTES) return TDI_PATH_ABSENT;
    return attributes & FILE_ATTRIBUTE_DIRECTORY ? TDI_PATH_FOLDER : TDI_PATH_FILE;
}

bool tdi_real_path(const char *path, char resolved[TDI_PATH_BYTES]) {
    wchar_t wide[TDI_PATH_UNITS];
    if (!widen(path, wide)) return false;
    HANDLE file = CreateFileW(wide, 0, 0, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    errno = GetLastError() == ERROR_ACCESS_DENIED ? EACCES : ENOENT;
    if (file == INVALID_HANDLE_VALUE) return false;
    DWORD length = GetFinalPathNameByHandleW(file, wide, TDI_PATH_UNITS, 0);
    CloseHandle(file);
    errno = length ? ENAMETOOLONG : EIO;
    if (!length || length >= TDI_PATH_UNITS ||
        !WideCharToMultiByte(CP_UTF8, 0, wide, -1, resolved, TDI_PATH_BYTES, NULL, NULL))
        return false;
    for (char *slash = resolved; (slash = strchr(slash, '\\'));) *slash = '/';
    return true;
}

size_t tdi_folder_length(const char *path) {
    size_t length = strlen(path);
    while (length && !strchr("/\\:", path[length - 1])) length--;
    return length;
}
#elif !defined(__wasm__)
FILE *tdi_open_stream(const char *path) { return fopen(path, "rb"); }

int tdi_open_descriptor(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

tdi_path_kind tdi_kind_of_path(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) return errno == EOVERFLOW ? TDI_PATH_FILE : TDI_PATH_ABSENT;
    return S_ISDIR(facts.st_mode) ? TDI_PATH_FOLDER : TDI_PATH_FILE;
}

bool tdi_real_path(const char *path, char resolved[TDI_PATH_BYTES]) {
    return realpath(path, resolved) != NULL;
}

size_t tdi_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}
#endif
