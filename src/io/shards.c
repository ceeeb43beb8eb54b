#include "io/shards.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/json.h"

tdi_suffix tdi_shard_suffix(uint32_t number, uint32_t total) {
    tdi_suffix suffix;
    snprintf(suffix.text, sizeof suffix.text, "-%05" PRIu32 "-of-%05" PRIu32, number + 1, total);
    return suffix;
}

const char *tdi_extension(const char *path) {
    return td_format_from_name(path) && strrchr(path, '.') ? strrchr(path, '.') : "";
}

void tdi_append_shard_path(tdi_text *text, const char *path, const tdi_shard *shard) {
    const char *extension = tdi_extension(path);
    tdi_print(text, "%.*s%s%s", (int)(strlen(path) - strlen(extension)), path,
              tdi_shard_suffix(shard->number, shard->total).text, extension);
}

static bool stays_in_folder(const char *path) {
    return path[0] && path[0] != '/' && !strpbrk(path, "\\:") && strncmp(path, "../", 3) != 0 &&
           !strstr(path, "/../");
}

static td_status find_shard(tdi_json *json, tdi_index *index, const char *path, uint32_t *shard) {
    // Neighbours in an index are mostly in the same shard, or else in a recent one.
    if (index->tensors.count > 0) {
        *shard = index->tensors.items[index->tensors.count - 1].shard;
        if (strcmp(index->shards.items[*shard], path) == 0) return TD_OK;
    }
    for (*shard = (uint32_t)index->shards.count; (*shard)-- > 0;)
        if (strcmp(index->shards.items[*shard], path) == 0) return TD_OK;
    if (!stays_in_folder(path))
        return tdi_fail(json->error, TD_ERROR_FORMAT, "the shard \"%s\" is outside the index's folder",
                        tdi_escaped(path).text);
    if (index->shards.count == TDI_MAX_SHARDS)
        return tdi_fail(json->error, TD_ERROR_LIMIT, "the count of shards exceeds the limit of %d",
                        TDI_MAX_SHARDS);
    *shard = (uint32_t)index->shards.count;
    const char *kept = tdi_keep_text(json->file, path, strlen(path), json->error);
    if (!kept) return json->error->status;
    return TDI_PUSH(&json->file->desc.allocator, index->shards, kept) ? TD_OK
                                                                      : tdi_fail_memory(json->error, "open");
}

static td_status read_mapping(tdi_json *json, const char *name, void *user) {
    tdi_index *index = user;
    if (index->tensors.count == TDI_MAX_TENSORS)
        return tdi_fail(json->error, TD_ERROR_LIMIT, "the count of tensors exceeds the limit of %d",
                        TDI_MAX_TENSORS);
    tdi_indexed listed = {.name = tdi_keep_text(json->file, name, strlen(name), json->error)};
    json_t *path = listed.name ? tdi_json_value(json) : NULL;
    if (!path) return json->error->status;
    td_status status = json_is_string(path)
                           ? find_shard(json, index, json_string_value(path), &listed.shard)
                           : tdi_fail(json->error, TD_ERROR_FORMAT,
                                      "the shard of tensor \"%s\" is not a string", tdi_escaped(name).text);
    json_decref(path);
    if (status != TD_OK || TDI_PUSH(&json->file->desc.allocator, index->tensors, listed)) return status;
    return tdi_fail_memory(json->error, "open");
}

static td_status fail_not_index(td_error *error) {
    return tdi_fail(
        error, TD_ERROR_FORMAT,
        "this is JSON with no weight_map, such as a configuration or a server's error, not tensors");
}

static td_status read_section(tdi_json *json, const char *key, void *user) {
    tdi_index *index = user;
    if (strcmp(key, "weight_map") == 0) {
        index->has_map = true;
        return tdi_json_members(json, read_mapping, index);
    }
    json_t *ignored = tdi_json_value(json);
    json_decref(ignored);
    if (ignored) return TD_OK;
    // No index has a large section beside its map, but a tokenizer.json does.
    return json->error->status == TD_ERROR_LIMIT && !index->has_map ? fail_not_index(json->error)
                                                                    : json->error->status;
}

td_status tdi_read_index(td_file *file, tdi_index *index, td_error *error) {
    const tdi_source *source = tdi_last_part(file);
    TDI_TRY(tdi_json_read(file, source, 0, source->size, read_section, index, error));
    if (!index->has_map) return fail_not_index(error);
    return tdi_check_unique(&file->desc.allocator, index->tensors.items, index->tensors.count,
                            sizeof(tdi_indexed), "tensors", error);
}

td_status tdi_write_index(const tdi_saving *saving, const char *name, const tdi_shard *shards, tdi_sink *sink,
                          td_error *error) {
    if (!stays_in_folder(name))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "an index cannot name shards with a colon or a backslash");
    tdi_text json = {.allocator = &saving->desc.allocator}, shard_name = json;
    tdi_print(&json, "{\n  \"metadata\": {\"total_size\": %" PRIu64 "},\n  \"weight_map\": {", saving->total);
    for (const tdi_shard *shard = shards; shard < shards + shards->total; shard++) {
        shard_name.length = 0;
        tdi_append_shard_path(&shard_name, name, shard);
        for (size_t i = 0; i < shard->count; i++) {
            tdi_print(&json, "%s\n    ", shard == shards && i == 0 ? "" : ",");
            tdi_append_json_string(&json, shard->tensors[i].name, strlen(shard->tensors[i].name));
            tdi_append(&json, ": ", 2);
            tdi_append_json_string(&json, shard_name.bytes, shard_name.length);
        }
    }
    tdi_print(&json, "\n  }\n}\n");
    json.failed |= shard_name.failed;
    tdi_text_free(&shard_name);
    if (json.length <= TDI_MAX_JSON_BYTES) return tdi_write_text(&json, sink, error);
    tdi_text_free(&json);
    return tdi_fail(error, TD_ERROR_LIMIT, "the index exceeds the limit of %d MiB", TDI_MAX_JSON_BYTES >> 20);
}
