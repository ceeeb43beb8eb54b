// Opens what a FILE[:NAME] operand selects.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

// Both paths and names may hold colons, so the file system decides where one ends. Returns the name.
static const char *cut_name(char *path) {
    if (access(path, F_OK) == 0) return NULL;
    for (char *colon = strchr(path, ':'); colon; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        if (access(path, F_OK) == 0 || (!strchr(colon + 1, ':') && td_format_from_name(path)))
            return colon + 1;
        *colon = ':';
    }
    return NULL;
}

int open_input(input *in, const arguments *given, const char *verb) {
    *in = (input){.path = strdup(given->operands[0])};
    if (!in->path) return complain(EXIT_REFUSED, "out of memory");
    const char *name = cut_name(in->path);
    td_file_desc desc = {.struct_size = sizeof desc,
                         .path = in->path,
                         .progress = verb ? show_progress : NULL,
                         .progress_user = (void *)verb};
    if (parse_bytes(given, OPTION_MAX_INFLATED, &desc.max_inflated_bytes) != 0) return EXIT_USAGE;
    td_error error;
    if (!(in->file = td_file_open_from(&desc, &error)))
        return complain(EXIT_REFUSED, "%s%s", error.message,
                        strstr(error.message, "max_inflated_bytes") ? " (--max-inflated)" : "");
    int64_t first = name ? td_file_find(in->file, name) : 0;
    if (first < 0)
        return complain(EXIT_REFUSED, "%s: it has no tensor named \"%s\"; \"treadle inspect\" lists them",
                        in->path, name);
    in->first = (size_t)first;
    in->count = name ? 1 : td_file_count(in->file);
    return 0;
}

int open_device(input *in) {
    td_error error;
    if (!in->context) in->context = open_context(&error);
    return in->context ? 0 : refuse(&error);
}

void close_input(input *in) {
    if (in->context) td_context_destroy(in->context);
    td_file_close(in->file);
    free(in->path);
}

td_file_entry input_entry(const input *in, size_t index) {
    td_file_entry entry = {.struct_size = sizeof entry};
    td_file_describe(in->file, in->first + index, &entry);
    return entry;
}

td_tensor *load_input(const input *in, size_t index) {
    return td_file_load_at(in->file, in->context, in->first + index);
}

int require_loadable(input *in) {
    if (open_device(in) != 0) return EXIT_REFUSED;
    td_error error;
    for (size_t i = 0; i < in->count; i++)
        if (!input_entry(in, i).dtype && td_check(load_input(in, i), &error) != TD_OK) return refuse(&error);
    return 0;
}
