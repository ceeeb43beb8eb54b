// Makes a program's standard streams behave as they do elsewhere: UTF-8, escape sequences, and exact bytes.
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

static UINT old_input_page, old_output_page;

static void prepare(FILE *stream) {
    HANDLE handle = (HANDLE)_get_osfhandle(_fileno(stream));
    DWORD mode;
    if (!GetConsoleMode(handle, &mode))
        _setmode(_fileno(stream), _O_BINARY);
    else if (stream != stdin)
        SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

__attribute__((constructor)) static void begin(void) {
    old_input_page = GetConsoleCP();
    old_output_page = GetConsoleOutputCP();
    SetConsoleCP(CP_UTF8);
    SetConsoleOutputCP(CP_UTF8);
    prepare(stdin);
    prepare(stdout);
    prepare(stderr);
}

// The console outlives the program.
__attribute__((destructor)) static void end(void) {
    fflush(NULL);
    SetConsoleCP(old_input_page);
    SetConsoleOutputCP(old_output_page);
}
