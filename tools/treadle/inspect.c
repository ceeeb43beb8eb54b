// treadle inspect
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "values.h"

enum { WIDEST_COLUMN = 72, PREVIEW_VALUES = 8, PREVIEW_BYTES = 100 };

typedef struct {
    input in;
    statistics *measured; ///< For each tensor, with --stats.
    uint64_t bytes;
    double elements;
} listing;

static int measure_all(listing *list) {
    input *in = &list->in;
    if (open_device(in) != 0) return EXIT_REFUSED;
    if (!(list->measured = calloc(in->count + 1, sizeof *list->measured)))
        return complain(EXIT_REFUSED, "out of memory");
    uint64_t done = 0;
    for (size_t i = 0; i < in->count; done += input_entry(in, i++).bytes) {
        if (!input_entry(in, i).dtype) continue;
        show_progress("measuring", input_entry(in, i).name, done, list->bytes);
        td_error error;
        td_scope scope = td_scope_begin(in->context);
        td_status status = measure(load_input(in, i), &list->measured[i], &error);
        td_scope_end(scope, NULL);
        if (status != TD_OK) return refuse(&error);
    }
    clear_progress();
    return 0;
}

static bool print_json_figure(const char *key, double value) {
    printf("\"%s\": ", key);
    bool printed =
        print_json(&(td_metadata){.kind = TD_METADATA_NUMBER, .dtype = TD_F64, .count = 1, .values = &value});
    fputs(", ", stdout);
    return printed;
}

static bool print_json_tensor(const listing *list, size_t index) {
    td_file_entry entry = input_entry(&list->in, index);
    printf("%s\n    {\"name\": ", index ? "," : "");
    bool printed = print_json_string(entry.name);
    fputs(", \"dtype\": ", stdout);
    printed &= print_json_string(entry.dtype_name);
    fputs(", \"shape\": ", stdout);
    printed &= print_json(&(td_metadata){NULL, TD_METADATA_NUMBER, TD_I64, true, (size_t)entry.shape.count,
                                         entry.shape.values});
    printf(", \"bytes\": %" PRIu64 ", \"supported\": %s", entry.bytes, entry.dtype ? "true" : "false");
    if (list->measured && entry.dtype) {
        const statistics *of = &list->measured[index];
        fputs(", \"stats\": {", stdout);
        printed &= print_json_figure("min", of->min) && print_json_figure("max", of->max) &&
                   print_json_figure("mean", of->mean) && print_json_figure("std", of->deviation);
        printf("\"nan\": %" PRId64 ", \"inf\": %" PRId64 "}", of->nans, of->infinities);
    }
    putchar('}');
    return printed;
}

static bool print_as_json(const listing *list) {
    size_t keys;
    const td_metadata *metadata = td_file_metadata(list->in.file, &keys);
    fputs("{\n  \"path\": ", stdout);
    bool printed = print_json_string(list->in.path);
    printf(",\n  \"format\": \"%s\",\n  \"metadata\": {", td_format_name(td_file_format(list->in.file)));
    for (size_t i = 0; i < keys; i++) {
        printf("%s\n    ", i ? "," : "");
        printed &= print_json_string(metadata[i].key);
        fputs(": ", stdout);
        printed &= print_json(&metadata[i]);
    }
    printf("%s},\n  \"tensors\": [", keys ? "\n  " : "");
    for (size_t i = 0; i < list->in.count; i++) printed &= print_json_tensor(list, i);
    printf("%s]\n}\n", list->in.count ? "\n  " : "");
    return printed;
}

// Code points, which is near enough for the names that files have.
static int width_of(const char *text) {
    int width = 0;
    for (; *text; text++) width += (*text & 0xc0) != 0x80;
    return width;
}

static void widen(int *column, const char *text) {
    if (width_of(text) > *column && width_of(text) <= WIDEST_COLUMN) *column = width_of(text);
}

static void print_cell(const char *text, int column) {
    printf("%s%*s  ", text, column > width_of(text) ? column - width_of(text) : 0, "");
}

static void print_metadata(const td_file *file) {
    size_t keys;
    const td_metadata *metadata = td_file_metadata(file, &keys);
    int column = 0;
    for (size_t i = 0; i < keys; i++) widen(&column, escaped(metadata[i].key).text);
    for (size_t i = 0; i < keys; i++) {
        td_metadata start = metadata[i];
        if (start.count > PREVIEW_VALUES) start.count = PREVIEW_VALUES;
        char json[2 * PREVIEW_BYTES], preview[PREVIEW_BYTES];
        size_t length = td_metadata_json(&start, json, sizeof json);
        if (start.count < metadata[i].count && length > 0 && length < sizeof json)
            snprintf(json + length - 1, sizeof json - length + 1, ", ...]");
        fputs(i == 0 ? "\n" : "", stdout);
        print_cell(escaped(metadata[i].key).text, column);
        fputs(td_escape(preview, sizeof preview, json, strlen(json)), stdout);
        if (start.count < metadata[i].count) printf(" (%zu values)", metadata[i].count);
        putchar('\n');
    }
}

static void print_tensors(const listing *list) {
    static const char *const headings[] = {"name", "dtype", "shape"};
    int columns[COUNT(headings)] = {0};
    for (size_t i = 0; i < list->in.count; i++) {
        td_file_entry entry = input_entry(&list->in, i);
        widen(&columns[0], escaped(entry.name).text);
        widen(&columns[1], escaped(entry.dtype_name).text);
        widen(&columns[2], shown_shape(entry.shape).text);
    }
    putchar('\n');
    for (size_t i = 0; i < COUNT(headings); i++) {
        widen(&columns[i], headings[i]);
        print_cell(headings[i], columns[i]);
    }
    printf("%10s", "size");
    if (list->measured) printf(" %11s %11s %11s %11s %8s %8s", "min", "max", "mean", "std", "nan", "inf");
    putchar('\n');
    for (size_t i = 0; i < list->in.count; i++) {
        td_file_entry entry = input_entry(&list->in, i);
        print_cell(entry.name[0] ? escaped(entry.name).text : "-", columns[0]);
        print_cell(escaped(entry.dtype_name).text, columns[1]);
        print_cell(shown_shape(entry.shape).text, columns[2]);
        printf("%10s", shown_bytes(entry.bytes).text);
        if (list->measured && entry.dtype) {
            const statistics *of = &list->measured[i];
            printf(" %11.5g %11.5g %11.5g %11.5g %8" PRId64 " %8" PRId64, of->min, of->max, of->mean,
                   of->deviation, of->nans, of->infinities);
        }
        puts(entry.dtype ? "" : "  (not supported)");
    }
}

static int inspect(listing *list, const arguments *given) {
    const input *in = &list->in;
    for (size_t i = 0; i < in->count; i++) {
        td_file_entry entry = input_entry(in, i);
        double elements = 1;
        for (int axis = 0; axis < entry.shape.count; axis++) elements *= (double)entry.shape.values[axis];
        list->elements += elements;
        list->bytes += entry.bytes;
    }
    if (given->options[OPTION_STATS] && measure_all(list) != 0) return EXIT_REFUSED;
    if (given->options[OPTION_JSON]) return print_as_json(list) ? 0 : complain(EXIT_REFUSED, "out of memory");
    printf("%s: %s, %zu tensor%s, %.0f element%s, %s\n", escaped(in->path).text,
           td_format_name(td_file_format(in->file)), in->count, in->count == 1 ? "" : "s", list->elements,
           list->elements == 1 ? "" : "s", shown_bytes(list->bytes).text);
    if (in->count == td_file_count(in->file)) print_metadata(in->file);
    if (in->count > 0) print_tensors(list);
    return 0;
}

// ONNX files begin with no signature, so their name decides.
static bool names_model(const char *path) {
    static const char extension[] = ".onnx";
    size_t length = strlen(path), tail = strlen(extension);
    for (size_t i = 0; i < tail; i++)
        if (length < tail || tolower((unsigned char)path[length - tail + i]) != extension[i]) return false;
    return true;
}

int run_inspect(const arguments *given) {
    if (names_model(given->operands[0])) return inspect_model(given);
    listing list = {0};
    int status = open_input(&list.in, given, NULL);
    if (status == 0) status = inspect(&list, given);
    free(list.measured);
    close_input(&list.in);
    return status;
}
