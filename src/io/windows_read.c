// Reading files and folders on Windows.
#ifdef _WIN32
#include <string.h>
#include <wchar.h>
#include <windows.h>

#include "base/path.h"
#include "io/system.h"

enum { MOST_AT_ONCE = 1 << 30, BYTES_PER_UNIT = 3 };

td_status tdi_fail_system(td_error *error, const char *action, int number) {
    if (number == ERROR_FILE_NOT_FOUND || number == ERROR_PATH_NOT_FOUND)
        return tdi_fail(error, TD_ERROR_IO, "cannot %s: No such file or directory", action);
    wchar_t wide[128];
    char reason[BYTES_PER_UNIT * 128] = "unknown error";
    DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    DWORD length = FormatMessageW(flags, NULL, (DWORD)number, 0, wide, TDI_COUNT(wide), NULL);
    while (length && wcschr(L". \r\n", wide[length - 1])) wide[--length] = 0;
    if (length) WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, sizeof reason, NULL, NULL);
    return tdi_fail(error, TD_ERROR_IO, "cannot %s: %s", action, reason);
}

int64_t tdi_processor_count(void) {
    SYSTEM_INFO facts;
    GetSystemInfo(&facts);
    return facts.dwNumberOfProcessors;
}

int tdi_descriptor_open(const char *path, tdi_descriptor *descriptor, uint64_t *size) {
    wchar_t wide[TDI_PATH_UNITS];
    if (!tdi_wide_path(path, wide)) return (int)GetLastError();
    // As on POSIX, others may replace or remove a file that is being read.
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileW(wide, GENERIC_READ, sharing, NULL, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return GetLastError() == ERROR_INVALID_NAME ? ERROR_FILE_NOT_FOUND : (int)GetLastError();
    LARGE_INTEGER length;
    if (GetFileType(file) != FILE_TYPE_DISK || !GetFileSizeEx(file, &length)) {
        CloseHandle(file);
        return TDI_NOT_REGULAR;
    }
    *descriptor = (tdi_descriptor)file;
    *size = (uint64_t)length.QuadPart;
    return 0;
}

int tdi_descriptor_read(tdi_descriptor descriptor, uint64_t offset, char *into, size_t size) {
    for (size_t done = 0; done < size;) {
        OVERLAPPED place = {.Offset = (DWORD)(offset + done), .OffsetHigh = (DWORD)((offset + done) >> 32)};
        DWORD wanted = size - done < MOST_AT_ONCE ? (DWORD)(size - done) : MOST_AT_ONCE, got = 0;
        if (!ReadFile((HANDLE)descriptor, into + done, wanted, &got, &place) &&
            GetLastError() != ERROR_HANDLE_EOF)
            return (int)GetLastError();
        if (got == 0) return TDI_ENDED_EARLY;
        done += got;
    }
    return 0;
}

void tdi_descriptor_close(tdi_descriptor descriptor) { CloseHandle((HANDLE)descriptor); }

td_status tdi_list_folder(const char *path, void (*visit)(void *user, const char *name), void *user,
                          td_error *error) {
    wchar_t pattern[TDI_PATH_UNITS + sizeof "\\*"];
    if (!tdi_wide_path(path, pattern)) return tdi_fail_system(error, "list it", (int)GetLastError());
    wcscat(pattern, pattern[wcslen(pattern) - 1] == L'\\' ? L"*" : L"\\*");
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(pattern, &entry);
    if (search == INVALID_HANDLE_VALUE) return tdi_fail_system(error, "list it", (int)GetLastError());
    do {
        char name[BYTES_PER_UNIT * MAX_PATH];
        if (WideCharToMultiByte(CP_UTF8, 0, entry.cFileName, -1, name, sizeof name, NULL, NULL))
            visit(user, name);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    return TD_OK;
}
#endif
