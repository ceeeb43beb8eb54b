// treadle run, and treadle inspect for an ONNX model.
#include "command.h"

#ifndef HAS_ONNX

int run_model(const arguments *given) {
    (void)given;
    return complain(EXIT_REFUSED,
                    "this build has no libtreadle_onnx, which needs nanopb; see docs/building.md");
}

int inspect_model(const arguments *given) { return run_model(given); }

#else

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "treadle_onnx.h"

static td_onnx *open_model(const char *path) {
    td_error error;
    td_onnx_desc desc = {sizeof desc, .path = path, .progress = show_progress, .progress_user = "loading"};
    td_onnx *model = td_onnx_open(&desc, &error);
    if (!model) refuse(&error);
    return model;
}

static td_onnx_value value_at(const td_onnx *model, td_onnx_role role, size_t index) {
    td_onnx_value value = {.struct_size = sizeof value};
    td_onnx_describe(model, role, index, &value);
    return value;
}

static bool op_at(const td_onnx *model, size_t index, td_onnx_op *op) {
    op->struct_size = sizeof *op;
    return td_onnx_describe_op(model, index, op);
}

static void print_values(const td_onnx *model, td_onnx_role role, const char *heading) {
    printf("\n%s\n", heading);
    for (size_t i = 0; i < td_onnx_count(model, role); i++) {
        td_onnx_value value = value_at(model, role, i);
        printf("  %-28s %-9s %s", escaped(value.name).text, value.type_name,
               value.shape.count < 0 ? "any shape" : "(");
        for (int axis = 0; axis < value.shape.count; axis++) {
            fputs(axis ? ", " : "", stdout);
            if (value.shape.values[axis] >= 0)
                printf("%" PRId64, value.shape.values[axis]);
            else
                fputs(value.symbols[axis] ? escaped(value.symbols[axis]).text : "?", stdout);
        }
        printf("%s%s\n",
               value.shape.count < 0    ? ""
               : value.shape.count == 1 ? ",)"
                                        : ")",
               value.is_optional ? ", optional" : "");
    }
}

static phrase full_name(const td_onnx_op *op) {
    phrase name;
    snprintf(name.text, sizeof name.text, "%s%s%s", op->domain, *op->domain ? "." : "", op->name);
    return escaped(name.text);
}

static void print_ops(const td_onnx *model, bool refused) {
    td_onnx_op op;
    for (size_t i = 0, shown = 0; op_at(model, i, &op); i++) {
        if (!op.refusal == refused) continue;
        if (!shown++) puts(refused ? "\nunsupported" : "\nops");
        printf("  %6" PRId64 "  %s", op.count, full_name(&op).text);
        if (refused)
            printf(": %s\n", escaped(op.refusal).text);
        else
            printf(" (opset %" PRId64 ")\n", op.opset);
    }
}

static void print_table(const td_onnx *model, const char *path) {
    const char *key, *value;
    printf("%s: onnx\n", escaped(path).text);
    for (size_t i = 0; td_onnx_metadata(model, i, &key, &value); i++)
        printf("%s  %-28s %.100s\n", i ? "" : "\n", escaped(key).text, escaped(value).text);
    print_values(model, TD_ONNX_INPUT, "inputs");
    print_values(model, TD_ONNX_OUTPUT, "outputs");
    print_ops(model, false);
    print_ops(model, true);
}

// Prints `before`, and then the text as JSON, or null.
static bool print_after(const char *before, const char *text) {
    fputs(before, stdout);
    return text ? print_json_string(text) : fputs("null", stdout) >= 0;
}

static bool print_json_values(const td_onnx *model, td_onnx_role role, const char *key) {
    bool printed = true;
    printf("  \"%s\": [", key);
    for (size_t i = 0; i < td_onnx_count(model, role); i++) {
        td_onnx_value value = value_at(model, role, i);
        printed &= print_after(i ? ",\n    {\"name\": " : "\n    {\"name\": ", value.name);
        printf(", \"dtype\": \"%s\", \"shape\": %s", value.type_name, value.shape.count < 0 ? "null" : "[");
        for (int axis = 0; axis < value.shape.count; axis++) {
            if (value.shape.values[axis] >= 0)
                printf("%s%" PRId64, axis ? ", " : "", value.shape.values[axis]);
            else
                printed &= print_after(axis ? ", " : "", value.symbols[axis]);
        }
        printf("%s, \"optional\": %s}", value.shape.count < 0 ? "" : "]",
               value.is_optional ? "true" : "false");
    }
    puts("\n  ],");
    return printed;
}

static bool print_as_json(const td_onnx *model, const char *path) {
    const char *key, *value;
    bool printed = print_after("{\n  \"path\": ", path);
    fputs(",\n  \"format\": \"onnx\",\n  \"metadata\": {", stdout);
    for (size_t i = 0; td_onnx_metadata(model, i, &key, &value); i++)
        printed &= print_after(i ? ", " : "", key) && print_after(": ", value);
    puts("},");
    printed &= print_json_values(model, TD_ONNX_INPUT, "inputs") &&
               print_json_values(model, TD_ONNX_OUTPUT, "outputs");
    fputs("  \"ops\": [", stdout);
    td_onnx_op op;
    for (size_t i = 0; op_at(model, i, &op); i++) {
        printed &= print_after(i ? ",\n    {\"name\": " : "\n    {\"name\": ", op.name) &&
                   print_after(", \"domain\": ", op.domain);
        printf(", \"opset\": %" PRId64 ", \"count\": %" PRId64, op.opset, op.count);
        printed &= print_after(", \"refusal\": ", op.refusal);
        putchar('}');
    }
    puts("\n  ]\n}");
    return printed;
}

int inspect_model(const arguments *given) {
    const char *path = given->operands[0];
    if (given->options[OPTION_STATS] || given->options[OPTION_MAX_INFLATED])
        return complain(EXIT_USAGE, "--stats and --max-inflated are not for ONNX models");
    td_onnx *model = open_model(path);
    if (!model) return EXIT_REFUSED;
    bool printed =
        given->options[OPTION_JSON] ? print_as_json(model, path) : (print_table(model, path), true);
    td_onnx_close(model);
    return printed ? 0 : complain(EXIT_REFUSED, "out of memory");
}

typedef struct {
    td_onnx *model;
    td_context *context;
    td_onnx_feed *feeds; ///< They own their names.
    size_t count;
} job;

// Takes `name`, which is NULL if memory ran out.
static int add_feed(job *self, char *name, td_tensor *x) {
    td_onnx_feed *feeds = name ? realloc(self->feeds, (self->count + 1) * sizeof *feeds) : NULL;
    if (!feeds) return free(name), complain(EXIT_REFUSED, "out of memory");
    self->feeds = feeds;
    feeds[self->count++] = (td_onnx_feed){.name = name, .tensor = x};
    td_error error;
    return td_check(x, &error) == TD_OK ? 0 : refuse(&error);
}

// Both names and paths may hold "=", so the model's inputs decide where a name ends. NULL if there is none.
static const char *end_of_name(const td_onnx *model, const char *word) {
    for (size_t i = 0; i < td_onnx_count(model, TD_ONNX_INPUT); i++) {
        const char *name = value_at(model, TD_ONNX_INPUT, i).name;
        if (!strncmp(word, name, strlen(name)) && word[strlen(name)] == '=') return word + strlen(name);
    }
    return strchr(word, '=');
}

static char *start_of(const char *text, size_t length) {
    char *copy = calloc(length + 1, 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

// NAME=FILE[:TENSOR] is one input. FILE alone gives its tensors by their names, or an npy file the only
// input.
static int read_operand(job *self, const arguments *given, const char *word) {
    const char *equals = end_of_name(self->model, word);
    arguments own = *given;
    own.operands[0] = equals ? equals + 1 : word;
    input in;
    int status = open_input(&in, &own, NULL);
    if (status == 0 && equals && in.count != 1)
        status =
            complain(EXIT_REFUSED, "%s has %zu tensors; choose one with %s:NAME", in.path, in.count, word);
    for (size_t i = 0; status == 0 && i < in.count; i++) {
        const char *name = equals ? word : input_entry(&in, i).name;
        if (!*name && td_onnx_count(self->model, TD_ONNX_INPUT) == 1)
            name = value_at(self->model, TD_ONNX_INPUT, 0).name;
        status = !*name ? complain(EXIT_USAGE, "say which input %s is: NAME=%s", word, word)
                        : add_feed(self, start_of(name, equals ? (size_t)(equals - word) : strlen(name)),
                                   td_file_load_at(in.file, self->context, in.first + i));
    }
    close_input(&in);
    return status;
}

static int run_and_save(const job *self, const char *path, td_tensor **outputs, td_save_item *items) {
    td_error error;
    if (td_onnx_run(self->model, self->feeds, self->count, outputs, &error) != TD_OK) return refuse(&error);
    td_save_desc save = {sizeof save, .path = path, .items = items};
    for (size_t i = 0; i < td_onnx_count(self->model, TD_ONNX_OUTPUT); i++) {
        const char *name = value_at(self->model, TD_ONNX_OUTPUT, i).name;
        bool is_wanted = outputs[i];
        for (size_t earlier = 0; earlier < save.count; earlier++)
            is_wanted &= strcmp(items[earlier].name, name) != 0;
        if (!is_wanted) continue;
        items[save.count] = (td_save_item){.name = name, .tensor = outputs[i]};
        outputs[save.count++] = outputs[i];
    }
    if (td_eval(outputs, save.count, &error) != TD_OK || td_save_all(&save, &error) != TD_OK)
        return refuse(&error);
    return 0;
}

// An error's message holds only so many names, and this line holds them all.
static int require_support(const td_onnx *model, const char *path) {
    size_t refused = 0;
    td_onnx_op op;
    for (size_t i = 0; op_at(model, i, &op); i++) {
        if (!op.refusal) continue;
        if (!refused) fprintf(stderr, "treadle: %s: not supported: ", escaped(path).text);
        fprintf(stderr, "%s%s (%s)", refused++ ? ", " : "", full_name(&op).text, escaped(op.refusal).text);
    }
    if (refused) fputc('\n', stderr);
    return refused ? EXIT_REFUSED : 0;
}

static int run_job(job *self, const arguments *given) {
    td_error error;
    if (require_support(self->model, given->operands[0]) != 0) return EXIT_REFUSED;
    if (!(self->context = open_context(&error))) return refuse(&error);
    for (size_t i = 1; i < given->operand_count; i++) {
        int status = read_operand(self, given, given->operands[i]);
        if (status != 0) return status;
    }
    if (td_onnx_upload(self->model, self->context, &error) != TD_OK) return refuse(&error);
    size_t count = td_onnx_count(self->model, TD_ONNX_OUTPUT);
    td_tensor **outputs = calloc(count, sizeof *outputs);
    td_save_item *items = calloc(count, sizeof *items);
    int status = outputs && items ? run_and_save(self, given->options[OPTION_OUTPUT], outputs, items)
                                  : complain(EXIT_REFUSED, "out of memory");
    free(outputs);
    free(items);
    return status;
}

int run_model(const arguments *given) {
    if (!td_format_from_name(given->options[OPTION_OUTPUT]))
        return refuse_value(given, OPTION_OUTPUT, "a path that ends in .npz, .safetensors, .gguf or .npy");
    job self = {.model = open_model(given->operands[0])};
    int status = self.model ? run_job(&self, given) : EXIT_REFUSED;
    for (size_t i = 0; i < self.count; i++) free((char *)self.feeds[i].name);
    free(self.feeds);
    td_onnx_close(self.model);
    if (self.context) td_context_destroy(self.context);
    return status;
}

#endif
