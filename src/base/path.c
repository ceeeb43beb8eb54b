#include "base/path.h"

#ifdef _WIN32
#include <errno.h>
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

FILE *tdi_open_stream(const char *path) {
    wchar_t wide[TDI_PATH_UNITS];
    if (tdi_wide_path(path, wide)) return _wfopen(wide, L"rb");
    errno = GetLastError() == ERROR_FILENAME_EXCED_RANGE ? ENAMETOOLONG : EINVAL;
    return NULL;
}
#else
FILE *tdi_open_stream(const char *path) { return fopen(path, "rb"); }
#endif
