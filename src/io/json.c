#include "io/json.h"

#include <inttypes.h>
#include <string.h>

enum { LONGEST_STRUCTURE = 64 * 1024, END = -1 };

static int peek(tdi_json *json) {
    for (; json->position < json->size; json->position++) {
        unsigned char next = (unsigned char)json->text[json->position];
        if (next != ' ' && next != '\t' && next != '\r' && next != '\n') return next;
    }
    return END;
}

static bool take(tdi_json *json, char mark) {
    if (peek(json) != mark) return false;
    json->position++;
    return true;
}

static td_status fail_syntax(tdi_json *json, const char *expected) {
    if (peek(json) == END)
        return tdi_fail(json->error, TD_ERROR_FORMAT, "truncated JSON: expected %s", expected);
    return tdi_fail(json->error, TD_ERROR_FORMAT, "invalid JSON at byte %zu: expected %s", json->position,
                    expected);
}

json_t *tdi_json_value(tdi_json *json) {
    bool is_string = peek(json) == '"';
    size_t left = json->size - json->position;
    size_t size = is_string || left < LONGEST_STRUCTURE ? left : LONGEST_STRUCTURE;
    json_error_t problem;
    json_t *value = json_loadb(
        json->text + json->position, size,
        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
    json->position += (size_t)problem.position;
    if (value) return value;
    // Jansson leaves the text empty, and the code unset, for most failed allocations.
    enum json_error_code code = problem.text[0] ? json_error_code(&problem) : json_error_out_of_memory;
    const char *cause = code == json_error_numeric_overflow         ? "a size overflows"
                        : code == json_error_duplicate_key          ? "duplicate name"
                        : code == json_error_premature_end_of_input ? "truncated JSON"
                                                                    : "invalid JSON";
    if (code == json_error_out_of_memory)
        tdi_fail_memory(json->error, "open");
    else if (size < left && (size_t)problem.position == size)
        tdi_fail(json->error, TD_ERROR_LIMIT, "a JSON entry exceeds the limit of %d bytes",
                 LONGEST_STRUCTURE);
    else
        tdi_fail(json->error, TD_ERROR_FORMAT, "%s at byte %zu: %s", cause, json->position, problem.text);
    return NULL;
}

static td_status visit_member(tdi_json *json, tdi_json_visit visit, void *user) {
    if (peek(json) != '"') return fail_syntax(json, "a name");
    json_t *key = tdi_json_value(json);
    if (!key) return json->error->status;
    const char *name = json_string_value(key);
    td_status status;
    if (strlen(name) != json_string_length(key))
        status = tdi_fail(json->error, TD_ERROR_FORMAT, "the name that starts \"%s\" holds a zero byte",
                          tdi_escaped(name).text);
    else
        status = take(json, ':') ? visit(json, name, user) : fail_syntax(json, "':'");
    json_decref(key);
    return status;
}

td_status tdi_json_members(tdi_json *json, tdi_json_visit visit, void *user) {
    static const char null[4] = {'n', 'u', 'l', 'l'};
    if (peek(json) == 'n' && json->size - json->position >= sizeof null &&
        memcmp(json->text + json->position, null, sizeof null) == 0) {
        json->position += sizeof null;
        return TD_OK;
    }
    if (!take(json, '{')) return fail_syntax(json, "'{'");
    if (take(json, '}')) return TD_OK;
    do TDI_TRY(visit_member(json, visit, user));
    while (take(json, ','));
    return take(json, '}') ? TD_OK : fail_syntax(json, "',' or '}'");
}

td_status tdi_json_read(td_file *file, const tdi_source *source, uint64_t offset, uint64_t size,
                        tdi_json_visit visit, void *user, td_error *error) {
    if (size > TDI_MAX_JSON_BYTES)
        return tdi_fail(error, TD_ERROR_LIMIT, "its %" PRIu64 " bytes of JSON exceed the limit of %d MiB",
                        size, TDI_MAX_JSON_BYTES >> 20);
    char *text = tdi_resize(&file->desc.allocator, NULL, (size_t)size);
    if (!text) return tdi_fail_memory(error, "open");
    tdi_json json = {file, text, (size_t)size, 0, error};
    td_status status = tdi_source_read(source, offset, text, json.size, error);
    if (status == TD_OK) {
        if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0) json.position = 3;
        status = tdi_json_members(&json, visit, user);
    }
    if (status == TD_OK && peek(&json) != END) status = fail_syntax(&json, "its end");
    tdi_free(&file->desc.allocator, text);
    return status;
}
