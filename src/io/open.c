// Opens a file, a set of shards, or the model in a folder.
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "io/gguf.h"
#include "io/shards.h"
#include "io/system.h"

typedef struct {
    td_file *file;
    const char *blamed; ///< The file that a failure is about.
    td_error *error;
} opening;

static const char *join(opening *open, const char *head, size_t head_size, const char *middle,
                        const char *tail) {
    size_t size = head_size + strlen(middle) + strlen(tail);
    char *path = tdi_keep_text(open->file, NULL, size, open->error);
    if (path) snprintf(path, size + 1, "%.*s%s%s", (int)head_size, head, middle, tail);
    return path;
}

// Takes a source whose bytes are at its name unless it says otherwise.
static td_status add_part(opening *open, tdi_source source, bool at_path) {
    td_file *file = open->file;
    if (!source.name) return open->error->status;
    open->blamed = source.name;
    if (file->parts.count > TDI_MAX_SHARDS)
        return tdi_fail(open->error, TD_ERROR_LIMIT, "the count of shards exceeds the limit of %d",
                        TDI_MAX_SHARDS);
    if (!TDI_RESERVE(&file->desc.allocator, file->parts, 1) ||
        (!file->readers && !(file->readers = tdi_readers_create(&file->arena, file->desc.threads))))
        return tdi_fail_memory(open->error, "open");
    if (at_path) TDI_TRY(tdi_open_path(&file->arena, file->readers, &source, open->error));
    file->parts.items[file->parts.count++] = source;
    return TD_OK;
}

static td_status read_shard(opening *open, const char *path) {
    td_file *file = open->file;
    td_format format;
    bool is_index;
    TDI_TRY(add_part(open, (tdi_source){.name = path}, true));
    TDI_TRY(tdi_recognize(tdi_last_part(file), &format, &is_index, open->error));
    if (format != file->format || is_index)
        return tdi_fail(open->error, TD_ERROR_FORMAT, "this shard is not a %s file",
                        td_format_name(file->format));
    return tdi_format_of(format)->read(file, open->error);
}

static int64_t split_value(const td_file *file, size_t first_key, const char *key) {
    int64_t value = -1;
    for (size_t i = first_key; i < file->metadata.count; i++)
        if (strcmp(file->metadata.items[i].key, key) == 0)
            td_metadata_int(&file->metadata.items[i], 0, &value);
    return value;
}

static td_status read_split_part(opening *open, const char *path, size_t stem, int64_t number,
                                 int64_t count) {
    td_file *file = open->file;
    size_t first_key = file->metadata.count;
    TDI_TRY(read_shard(open, join(open, path, stem, tdi_shard_suffix((uint32_t)number, (uint32_t)count).text,
                                  tdi_extension(path))));
    if (split_value(file, first_key, TDI_GGUF_SPLIT_NUMBER) != number ||
        split_value(file, first_key, TDI_GGUF_SPLIT_COUNT) != count)
        return tdi_fail(open->error, TD_ERROR_FORMAT,
                        "its metadata does not say part %" PRId64 " of %" PRId64, number + 1, count);
    if (number > 0) file->metadata.count = first_key;
    return TD_OK;
}

// The listing holds one GGUF file. If that is part of a split, makes it the listing of all the parts.
static td_status follow_split(opening *open) {
    td_file *file = open->file;
    const char *path = open->blamed;
    int64_t count = split_value(file, 0, TDI_GGUF_SPLIT_COUNT),
            number = split_value(file, 0, TDI_GGUF_SPLIT_NUMBER);
    if (count <= 1) return TD_OK;
    if (count > TDI_MAX_SHARDS)
        return tdi_fail(open->error, TD_ERROR_LIMIT, "its %" PRId64 " parts exceed the limit of %d", count,
                        TDI_MAX_SHARDS);
    if (number < 0 || number >= count)
        return tdi_fail(open->error, TD_ERROR_FORMAT, TDI_GGUF_SPLIT_NUMBER " is missing or out of range");
    tdi_suffix suffix = tdi_shard_suffix((uint32_t)number, (uint32_t)count);
    size_t ending = strlen(suffix.text) + strlen(tdi_extension(path));
    if (strlen(path) < ending || !tdi_starts_with(path + strlen(path) - ending, suffix.text))
        return tdi_fail(open->error, TD_ERROR_FORMAT,
                        "this is part %" PRId64 " of %" PRId64
                        "; to find the others its path must end in %s.gguf",
                        number + 1, count, suffix.text);
    if (number > 0) file->tensors.count = file->metadata.count = 0;
    for (int64_t part = number > 0 ? 0 : 1; part < count; part++)
        TDI_TRY(read_split_part(open, path, strlen(path) - ending, part, count));
    open->blamed = path;
    int64_t expected = split_value(file, 0, TDI_GGUF_SPLIT_TENSORS);
    if (expected < 0 || (uint64_t)expected == file->tensors.count) return TD_OK;
    return tdi_fail(open->error, TD_ERROR_FORMAT,
                    "its parts hold %zu tensors, not the %" PRId64 " that it declares", file->tensors.count,
                    expected);
}

// The index is part 0, and shard `i` becomes part `i + 1`.
static td_status follow_index(opening *open, const tdi_index *index) {
    td_file *file = open->file;
    const char *path = open->blamed;
    if (!file->desc.path)
        return tdi_fail(open->error, TD_ERROR_ARGUMENT, "an index needs a path, to find its shards");
    for (size_t i = 0; i < index->shards.count; i++) {
        size_t keys = file->metadata.count;
        TDI_TRY(read_shard(open, join(open, path, tdi_folder_length(path), "", index->shards.items[i])));
        if (keys > 0) file->metadata.count = keys;
    }
    open->blamed = path;
    TDI_TRY(tdi_index_names(file, open->error));
    for (size_t i = 0; i < index->tensors.count; i++) {
        const tdi_indexed *listed = &index->tensors.items[i];
        int64_t found = td_file_find(file, listed->name);
        if (found < 0 || file->tensors.items[found].part != listed->shard + 1)
            return tdi_fail(open->error, TD_ERROR_FORMAT, "it puts tensor \"%s\" in %s, which lacks it",
                            tdi_escaped(listed->name).text,
                            tdi_escaped(index->shards.items[listed->shard]).text);
    }
    return TD_OK;
}

static td_status read_index(opening *open) {
    tdi_index index = {0};
    td_status status = tdi_read_index(open->file, &index, open->error);
    if (status == TD_OK) status = follow_index(open, &index);
    tdi_free(&open->file->desc.allocator, index.shards.items);
    tdi_free(&open->file->desc.allocator, index.tensors.items);
    return status;
}

// The best candidate for a folder's model, and a rival of the same standing if there is one.
typedef struct {
    size_t standing;
    char name[256], rival[256];
} folder_search;

static void consider(void *user, const char *name) {
    static const char *const rising[] = {".npy", ".npz", ".gguf", ".safetensors",
                                         (".safetensors" TDI_INDEX_ENDING)};
    folder_search *search = user;
    size_t standing = TDI_COUNT(rising);
    while (standing > 0 && !tdi_ends_with(name, rising[standing - 1])) standing--;
    if (strcmp(name, "model.safetensors" TDI_INDEX_ENDING) == 0) standing = TDI_COUNT(rising) + 1;
    if (strcmp(name, "model.safetensors") == 0) standing = TDI_COUNT(rising) + 2;
    const char *of = strstr(name, "-of-");
    bool later_part = tdi_ends_with(name, ".gguf") && of && of - name >= 6 && of[-6] == '-' &&
                      strncmp(of - 5, "00001", 5) != 0;
    if (name[0] == '.' || later_part || standing == 0 || standing < search->standing) return;
    if (standing > search->standing) *search = (folder_search){.standing = standing};
    snprintf(search->name[0] ? search->rival : search->name, sizeof search->name, "%s", name);
}

static td_status find_model(opening *open, const char **path) {
    folder_search search = {0};
    TDI_TRY(tdi_list_folder(*path, consider, &search, open->error));
    if (!search.name[0])
        return tdi_fail(
            open->error, TD_ERROR_IO,
            "this folder holds no safetensors, GGUF, npz or npy file; a PyTorch checkpoint must be "
            "converted to safetensors first");
    if (search.rival[0])
        return tdi_fail(open->error, TD_ERROR_IO, "this folder holds both %s and %s; name one",
                        tdi_escaped(search.name).text, tdi_escaped(search.rival).text);
    *path = join(open, *path, strlen(*path), tdi_ends_with(*path, "/") ? "" : "/", search.name);
    return *path ? TD_OK : open->error->status;
}

static td_status read_listing(opening *open) {
    td_file *file = open->file;
    const td_file_desc *desc = &file->desc;
    bool at_path = desc->path && !desc->read && !desc->data, is_index;
    if (!(file->name = tdi_keep_text(file, open->blamed, strlen(open->blamed), open->error)))
        return open->error->status;
    if (at_path && tdi_is_folder(file->name)) TDI_TRY(find_model(open, &file->name));
    TDI_TRY(add_part(
        open, (tdi_source){file->name, desc->size, desc->data, desc->read, desc->read_user, NULL, NULL},
        at_path));
    TDI_TRY(tdi_recognize(tdi_last_part(file), &file->format, &is_index, open->error));
    if (is_index) return read_index(open);
    TDI_TRY(tdi_format_of(file->format)->read(file, open->error));
    if (file->format == TD_FORMAT_GGUF) TDI_TRY(follow_split(open));
    return tdi_index_names(file, open->error);
}

td_file *td_file_open_from(const td_file_desc *given, td_error *error) {
    td_file_desc desc;
    if (!given || !tdi_read_descriptor(&desc, sizeof desc, given) || desc.size > INT64_MAX ||
        (!desc.path && !desc.read && !desc.data && desc.size > 0)) {
        tdi_fail(error, TD_ERROR_ARGUMENT,
                 "open: the descriptor needs its struct_size, and a path, data or a reader");
        return NULL;
    }
    td_error cause = {0};
    opening open = {tdi_file_create(&desc),
                    desc.path   ? desc.path
                    : desc.read ? "<reader>"
                                : "<memory>",
                    &cause};
    td_status status = open.file ? read_listing(&open) : tdi_fail_memory(&cause, "open");
    if (open.file) tdi_readers_rest(open.file->readers);
    if (status == TD_OK) return open.file;
    tdi_blame(error, open.blamed, &cause);
    td_file_close(open.file);
    return NULL;
}

td_file *td_file_open(const char *path, td_error *error) {
    if (path)
        return td_file_open_from(&(td_file_desc){.struct_size = sizeof(td_file_desc), .path = path}, error);
    tdi_fail(error, TD_ERROR_ARGUMENT, "open: the path is NULL");
    return NULL;
}

td_tensor *td_load(td_context *context, const char *path, const char *name) {
    if (!context) return NULL;
    td_error error;
    td_file *file = td_file_open(path, &error);
    td_tensor *loaded =
        file ? td_file_load(file, context, name) : td_poison(context, error.status, error.message);
    td_file_close(file);
    return loaded;
}
