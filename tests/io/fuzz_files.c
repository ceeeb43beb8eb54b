// A libFuzzer target for every parser. A refusal must be one printable line, and what opens must load,
// save and open again. The input is in memory and has no path, so it can name no other file.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "treadle_io.h"

enum { LARGEST_LOAD = 1 << 20, MOST_TENSORS = 16 };

static void require(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "fuzz_files: %s\n", what);
    abort();
}

static void check_message(const td_error *error) {
    char escaped[sizeof error->message];
    td_escape(escaped, sizeof escaped, error->message, strlen(error->message));
    require(error->status != TD_OK && strncmp(escaped, "<memory>: ", 10) == 0,
            "a refusal lacks its status or name");
    require(strcmp(escaped, error->message) == 0, "a message is not safe to print");
}

static td_file *open_bytes(const void *data, size_t size, td_error *error) {
    td_file_desc desc = {sizeof desc, .data = data, .size = size, .max_inflated_bytes = LARGEST_LOAD};
    return td_file_open_from(&desc, error);
}

static void load_and_save(td_file *file, td_context *context) {
    td_save_item items[MOST_TENSORS];
    td_bytes bytes = {0};
    td_error error;
    td_save_desc save = {sizeof save, .bytes = &bytes, .format = td_file_format(file), .items = items};
    save.metadata = td_file_metadata(file, &save.metadata_count);
    td_file_entry entry = {.struct_size = sizeof entry};
    for (size_t i = 0; i < MOST_TENSORS && td_file_describe(file, i, &entry); i++) {
        require(td_file_find(file, entry.name) == (int64_t)i, "a name does not find its tensor");
        td_tensor *x = td_file_load_at(file, context, i);
        if (td_check(x, &error) == TD_OK)
            items[save.count++] = (td_save_item){.name = entry.name, .tensor = x};
        else
            check_message(&error);
    }
    for (size_t i = 0; i < save.metadata_count; i++)
        require(td_metadata_json(&save.metadata[i], NULL, 0) > 0, "metadata from a file is malformed");
    if (td_save_all(&save, &error) != TD_OK) {
        check_message(&error);
        return;
    }
    td_file *again = open_bytes(bytes.data, bytes.size, &error);
    require(again ? td_file_count(again) == save.count : error.status == TD_ERROR_LIMIT,
            "what was saved does not open");
    td_file_close(again);
    td_bytes_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    td_error error = {0};
    td_file *file = open_bytes(data, size, &error);
    if (!file) {
        check_message(&error);
        return 0;
    }
    td_context *context =
        td_context_create(&(td_context_desc){sizeof(td_context_desc), .backend = TD_BACKEND_CPU}, NULL);
    require(context, "there is no context");
    load_and_save(file, context);
    td_context_destroy(context);
    td_file_close(file);
    return 0;
}
