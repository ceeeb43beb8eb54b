#define _POSIX_C_SOURCE 200809L
#include "checkpoint.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATH_SIZE = 4352, MAX_TEXT_FILE = 64 << 20 };

// Puts the file's name before the message of a failure.
static td_status within(const char *path, td_status status, td_error *error) {
    if (!status || strncmp(error->message, path, strlen(path)) == 0) return status;
    td_error cause = *error;
    return llm_fail(error, status, "%s: %s", path, cause.message);
}

static bool starts_with(td_string text, const char *start) {
    return text.size >= strlen(start) && memcmp(text.text, start, strlen(start)) == 0;
}

td_status read_text_file(const char *path, td_string *text, td_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file) return llm_fail(error, TD_ERROR_IO, "%s: %s", path, strerror(errno));
    // Pages that the text does not reach are never touched.
    char *bytes = malloc(MAX_TEXT_FILE + 1);
    size_t size = bytes ? fread(bytes, 1, MAX_TEXT_FILE + 1, file) : 0;
    td_status status = TD_OK;
    if (!bytes || ferror(file)) status = llm_fail(error, TD_ERROR_IO, "%s: %s", path, strerror(errno));
    if (size > MAX_TEXT_FILE)
        status = llm_fail(error, TD_ERROR_LIMIT, "%s: the file is over the limit of 64 MiB", path);
    if (file != stdin) fclose(file);
    *text = (td_string){bytes, size};
    if (starts_with(*text, "\xef\xbb\xbf")) memmove(bytes, bytes + 3, text->size -= 3);
    if (starts_with(*text, "\xff\xfe") || starts_with(*text, "\xfe\xff"))
        status = llm_fail(error, TD_ERROR_FORMAT, "%s: the file is UTF-16; save it as UTF-8", path);
    return status;
}

static td_status explain_bad_json(td_string text, const json_error_t *cause, td_error *error) {
    while (text.size > 0 && strchr(" \t\r\n", text.text[0])) text = (td_string){text.text + 1, text.size - 1};
    if (text.size == 0) return llm_fail(error, TD_ERROR_FORMAT, "the file is empty");
    if (starts_with(text, "version https://git-lfs"))
        return llm_fail(error, TD_ERROR_FORMAT,
                        "this is a Git LFS pointer, not the file; run \"git lfs pull\"");
    if (starts_with(text, "<"))
        return llm_fail(error, TD_ERROR_FORMAT, "this is an HTML page, not JSON; the download failed");
    if (json_error_code(cause) == json_error_premature_end_of_input)
        return llm_fail(error, TD_ERROR_FORMAT, "the file is truncated");
    return llm_fail(error, TD_ERROR_FORMAT, "line %d is not JSON: %s", cause->line, cause->text);
}

// `path` gets the file's path.
static json_t *read_json(const char *folder, const char *name, char *path, td_error *error) {
    snprintf(path, PATH_SIZE, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    td_string text = {0};
    json_error_t cause;
    json_t *root = NULL;
    if (read_text_file(path, &text, error) == TD_OK &&
        !(root = json_loadb(text.text, text.size, JSON_ALLOW_NUL, &cause)))
        within(path, explain_bad_json(text, &cause, error), error);
    free((void *)text.text);
    return root;
}

static const json_t *find_setting(const json_t *object, const char *key) {
    const char *dot = strchr(key, '.');
    return dot ? json_object_get(json_object_getn(object, key, dot - key), dot + 1)
               : json_object_get(object, key);
}

static bool number_setting(void *user, const char *key, double *value) {
    const checkpoint *self = user;
    if (!self->settings) {
        const td_metadata *item = td_file_find_metadata(self->file, key);
        return td_metadata_float(item, 0, value);
    }
    const json_t *found = find_setting(self->settings, key);
    if (!json_is_number(found) && !json_is_boolean(found)) return false;
    *value = json_is_true(found) ? 1 : json_number_value(found);
    return true;
}

static const char *text_setting(void *user, const char *key) {
    const checkpoint *self = user;
    return self->settings ? json_string_value(find_setting(self->settings, key))
                          : td_metadata_string(td_file_find_metadata(self->file, key), 0, NULL);
}

static uint64_t tensor_bytes(const td_file *file, size_t index) {
    td_file_entry entry = {.struct_size = sizeof entry};
    return td_file_describe(file, index, &entry) ? entry.bytes : 0;
}

static td_tensor *load_tensor(void *user, td_context *context, const char *name) {
    checkpoint *self = user;
    int64_t index = td_file_find(self->file, name);
    if (index < 0) return NULL;
    td_tensor *tensor = td_file_load_at(self->file, context, index);
    self->bytes_loaded += tensor_bytes(self->file, index);
    return tensor;
}

static bool show_progress(void *user, const char *name, uint64_t done, uint64_t total) {
    (void)name, (void)total;
    checkpoint *self = user;
    int percent = (int)(100 * (double)(self->bytes_loaded + done) / (double)(self->bytes_total + 1));
    if (self->percent_shown >= 0 && percent > self->percent_shown) {
        fprintf(stderr, "\rloading %d%% of %.0f MB", percent, (double)self->bytes_total / 1e6);
        self->percent_shown = percent;
    }
    return true;
}

static llm_source source_of(checkpoint *self) {
    return (llm_source){self, number_setting, text_setting, load_tensor};
}

static int32_t token_setting(checkpoint *self, const char *key) {
    double id;
    return number_setting(self, key, &id) && id >= 0 && id <= INT32_MAX ? (int32_t)id : -1;
}

static void add_stop(checkpoint *self, int64_t token) {
    if (token >= 0 && self->stop_count < MAX_STOPS) self->stops[self->stop_count++] = (int32_t)token;
}

static void add_json_stops(checkpoint *self, const json_t *settings) {
    const json_t *stops = json_object_get(settings, "eos_token_id");
    if (json_is_integer(stops)) add_stop(self, json_integer_value(stops));
    for (size_t i = 0; i < json_array_size(stops); i++)
        add_stop(self, json_integer_value(json_array_get(stops, i)));
}

static td_status open_weights(checkpoint *self, td_error *error) {
    td_file_desc desc = {sizeof desc, self->path, .progress = show_progress, .progress_user = self};
    self->file = td_file_open_from(&desc, error);
    if (!self->file) return error->status;
    for (size_t i = 0; i < td_file_count(self->file); i++) self->bytes_total += tensor_bytes(self->file, i);
    return TD_OK;
}

static td_status open_folder(checkpoint *self, td_error *error) {
    char path[PATH_SIZE];
    llm_source source = source_of(self);
    if (!(self->settings = read_json(self->path, "config.json", path, error))) return error->status;
    if (within(path, llm_configure(&self->config, &source, error), error)) return error->status;
    self->start = token_setting(self, "bos_token_id");

    // As in transformers, this optional file has the last word on where a text ends.
    td_error ignored;
    json_t *generation = read_json(self->path, "generation_config.json", path, &ignored);
    add_json_stops(self, generation);
    json_decref(generation);
    if (self->stop_count == 0) add_json_stops(self, self->settings);

    json_t *description = read_json(self->path, "tokenizer.json", path, error);
    if (!description) return error->status;
    self->tokenizer = tokenizer_from_json(description, error);
    json_decref(description);
    return self->tokenizer ? TD_OK : within(path, error->status, error);
}

static td_status open_gguf(checkpoint *self, td_error *error) {
    llm_source source = source_of(self);
    if (llm_configure(&self->config, &source, error)) return error->status;
    self->start = token_setting(self, "tokenizer.ggml.bos_token_id");
    add_stop(self, token_setting(self, "tokenizer.ggml.eos_token_id"));
    add_stop(self, token_setting(self, "tokenizer.ggml.eot_token_id"));
    add_stop(self, token_setting(self, "tokenizer.ggml.eom_token_id"));
    self->tokenizer = tokenizer_from_gguf(self->file, error);
    return self->tokenizer ? TD_OK : error->status;
}

td_status checkpoint_open(checkpoint *self, const char *path, td_error *error) {
    *self = (checkpoint){.path = path, .percent_shown = -1};
    struct stat facts;
    if (stat(path, &facts) != 0)
        return llm_fail(error, TD_ERROR_IO, "%s: %s; --model takes a folder or a GGUF file on this machine",
                        path, strerror(errno));
    if (open_weights(self, error)) return error->status;
    if (td_file_format(self->file) == TD_FORMAT_GGUF) return within(path, open_gguf(self, error), error);
    if (S_ISDIR(facts.st_mode)) return open_folder(self, error);
    return llm_fail(error, TD_ERROR_ARGUMENT,
                    "%s: this is %s, not GGUF; name the folder that holds config.json", path,
                    td_format_name(td_file_format(self->file)));
}

void checkpoint_close(checkpoint *self) {
    tokenizer_destroy(self->tokenizer);
    json_decref(self->settings);
    td_file_close(self->file);
}

llm_model *checkpoint_load(checkpoint *self, td_context *context, int32_t capacity, td_dtype cache_dtype,
                           bool progress, td_error *error) {
    llm_source source = source_of(self);
    self->percent_shown = progress && isatty(STDERR_FILENO) ? 0 : -1;
    llm_model *model = llm_create(context, &self->config, &source, capacity, cache_dtype, error);
    if (self->percent_shown > 0) fputs("\r\033[K", stderr);
    if (!model) within(self->path, error->status, error);
    return model;
}

bool checkpoint_stops_at(const checkpoint *self, int32_t token) {
    for (size_t i = 0; i < self->stop_count; i++)
        if (self->stops[i] == token) return true;
    return false;
}
