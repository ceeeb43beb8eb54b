// Messages, progress, and the short forms of values.
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "command.h"

#ifdef _WIN32
#include <windows.h>

static size_t terminal_columns(void) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    return GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &screen) ? (size_t)screen.dwSize.X : 0;
}
#else
#include <sys/ioctl.h>

static size_t terminal_columns(void) {
    struct winsize window;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 ? window.ws_col : 0;
}
#endif

// When the progress line was last drawn; 0 while there is none on the terminal.
static double progress_time;

void clear_progress(void) {
    if (progress_time != 0) fputs("\r\x1b[K", stderr);
    progress_time = 0;
}

bool show_progress(void *user, const char *name, uint64_t done, uint64_t total) {
    enum { BAR = 20, USUAL_COLUMNS = 80, FEWEST_COLUMNS = 16 };
    static const double interval = 0.1;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
    if (now - progress_time < interval || !isatty(STDERR_FILENO)) return true;
    progress_time = now;

    // A line that wraps could not be redrawn.
    size_t columns = terminal_columns();
    if (columns < FEWEST_COLUMNS) columns = USUAL_COLUMNS;
    double part = total ? (double)done / (double)total : 1;
    char line[2 * sizeof(phrase) + USUAL_COLUMNS], fitted[sizeof(phrase)];
    snprintf(line, sizeof line, "%.20s [%-*.*s] %3d%% of %s %s", (const char *)user, BAR, (int)(part * BAR),
             "####################", (int)(part * 100), shown_bytes(total).text, escaped(name).text);
    fprintf(stderr, "\r%s\x1b[K",
            td_escape(fitted, columns < sizeof fitted ? columns : sizeof fitted, line, strlen(line)));
    return true;
}

int complain(int exit_status, const char *format, ...) {
    char message[1024], safe[sizeof message];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof message, format, values);
    va_end(values);
    clear_progress();
    fprintf(stderr, "treadle: %s\n", td_escape(safe, sizeof safe, message, strlen(message)));
    return exit_status;
}

int refuse(const td_error *error) { return complain(EXIT_REFUSED, "%s", error->message); }

phrase escaped(const char *text) {
    phrase safe;
    td_escape(safe.text, sizeof safe.text, text, strlen(text));
    return safe;
}

phrase shown_bytes(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT(units); unit++) size /= 1024;
    phrase shown;
    snprintf(shown.text, sizeof shown.text, "%.*f %s", unit > 0, size, units[unit]);
    return shown;
}

phrase shown_shape(td_dims shape) {
    phrase shown = {"("};
    size_t used = 1;
    for (int axis = 0; axis < shape.count; axis++)
        used += (size_t)snprintf(shown.text + used, sizeof shown.text - used, "%s%" PRId64, axis ? ", " : "",
                                 shape.values[axis]);
    snprintf(shown.text + used, sizeof shown.text - used, "%s", shape.count == 1 ? ",)" : ")");
    return shown;
}

bool print_json(const td_metadata *item) {
    size_t length = td_metadata_json(item, NULL, 0);
    char *json = length ? malloc(length + 1) : NULL;
    bool made = json && td_metadata_json(item, json, length + 1) == length;
    if (made) fputs(json, stdout);
    free(json);
    return made;
}

bool print_json_string(const char *text) {
    return print_json(
        &(td_metadata){.kind = TD_METADATA_STRING, .count = 1, .values = &(td_string){text, strlen(text)}});
}
