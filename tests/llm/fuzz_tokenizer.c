// A libFuzzer target for the tokenizers and the model's settings. The input is a tokenizer.json or a GGUF
// file, and its last bytes are also the text to encode.
#include <stdlib.h>

#include "model/llm.h"
#include "tokenizer/tokenizer.h"
#include "utf8.h"

enum { TEXT_BYTES = 48 };

static bool number_setting(void *file, const char *key, double *value) {
    return td_metadata_float(td_file_find_metadata(file, key), 0, value);
}

static const char *text_setting(void *file, const char *key) {
    return td_metadata_string(td_file_find_metadata(file, key), 0, NULL);
}

static tokenizer *parse(const uint8_t *data, size_t size) {
    td_error error;
    tokenizer *parsed = NULL;
    json_t *root = json_loadb((const char *)data, size, JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, NULL);
    td_file_desc desc = {sizeof desc, .data = data, .size = size, .max_inflated_bytes = 1};
    td_file *file = root ? NULL : td_file_open_from(&desc, &error);
    if (root) parsed = tokenizer_from_json(root, &error);
    if (file) {
        llm_configure(&(llm_config){0}, &(llm_source){file, number_setting, text_setting, NULL}, &error);
        parsed = tokenizer_from_gguf(file, &error);
    }
    json_decref(root);
    td_file_close(file);
    return parsed;
}

// Whatever the tokens, what is written must be UTF-8.
static void write_tokens(const tokenizer *parsed, const token_list *tokens) {
    char *text = NULL;
    size_t size = 0;
    utf8_writer writer = {.file = open_memstream(&text, &size)};
    for (size_t i = 0; i < tokens->count; i++) {
        td_string piece = tokenizer_decode(parsed, tokens->ids[tokens->count - 1 - i]);
        utf8_write(&writer, piece.text, piece.size);
    }
    utf8_finish(&writer);
    fclose(writer.file);
    if (utf8_valid_size(text, size) != size) abort();
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    tokenizer *parsed = size > TEXT_BYTES ? parse(data, size) : NULL;
    if (!parsed) return 0;
    token_list tokens = {0};
    td_string text = {(const char *)data + size - TEXT_BYTES, TEXT_BYTES};
    tokenizer_encode(parsed, text, size % 2, &tokens, NULL);
    write_tokens(parsed, &tokens);
    free(tokens.ids);
    tokenizer_destroy(parsed);
    return 0;
}
