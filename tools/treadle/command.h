// What the subcommands share: their options, their input, and the terminal.
#pragma once

#include "treadle_io.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2 };
enum { MOST_OPERANDS = 1024 };

/// On the wgpu driver, where that is installed.
static inline td_context *open_context(td_error *error) {
    return td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .driver = TD_DRIVER_BEST}, error);
}

typedef enum {
    OPTION_JSON,
    OPTION_STATS,
    OPTION_DTYPE,
    OPTION_ALL,
    OPTION_AS_MODEL,
    OPTION_FORMAT,
    OPTION_COMPRESS,
    OPTION_SHARD_SIZE,
    OPTION_OUTPUT,
    OPTION_KIND,
    OPTION_SIZE,
    OPTION_RANGE,
    OPTION_BINS,
    OPTION_TITLE,
    OPTION_MAX_INFLATED,
    OPTION_COUNT,
} option;

typedef struct {
    const char *operands[MOST_OPERANDS];
    size_t operand_count;
    const char *options[OPTION_COUNT]; ///< NULL if not given.
} arguments;

/// Each returns the exit status.
int run_info(const arguments *given);
int run_check(const arguments *given);
int run_inspect(const arguments *given);
int run_convert(const arguments *given);
int run_plot(const arguments *given);
int run_model(const arguments *given);
int inspect_model(const arguments *given);

/// The rest of `treadle convert --as-model`.
int convert_model(const char *name, const td_save_desc *save, td_dtype dtype);

/// Prints one escaped line on standard error and returns `exit_status`.
int complain(int exit_status, const char *format, ...) __attribute__((format(printf, 2, 3)));
int refuse(const td_error *error);

/// Complains that the option's value is not `expected`.
int refuse_value(const arguments *given, option which, const char *expected);

/// Reads a size such as 4096, 500M or 2GiB. Leaves `bytes` alone if the option was not given.
int parse_bytes(const arguments *given, option which, uint64_t *bytes);

/// A td_progress that keeps one line up to date if standard error is a terminal. `user` is the verb.
bool show_progress(void *user, const char *name, uint64_t done, uint64_t total);
void clear_progress(void);

/// Short texts to print: pass `.text`.
typedef struct {
    char text[512];
} phrase;
phrase escaped(const char *text);
phrase shown_bytes(uint64_t bytes);
phrase shown_shape(td_dims shape);

/// Both print to standard output, and return false when memory runs out.
bool print_json(const td_metadata *item);
bool print_json_string(const char *text);

/// The tensors that `FILE` or `FILE:NAME` selects.
typedef struct {
    td_file *file;
    char *path;
    size_t first, count;
    td_context *context;
} input;

/// Must be followed by close_input, even if it fails. `verb`, if any, labels the progress of loads.
int open_input(input *in, const arguments *given, const char *verb);
int open_device(input *in);
void close_input(input *in);

/// `index` counts within the selection.
td_file_entry input_entry(const input *in, size_t index);
td_tensor *load_input(const input *in, size_t index);

/// Refuses a selection with a type that cannot be loaded, before any work is done.
int require_loadable(input *in);
