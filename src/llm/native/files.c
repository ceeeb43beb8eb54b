// Opening and loading a folder or a GGUF file.
#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/path.h"

td_string tdi_llm_read_file(llm_pool *pool, const char *path) {
    FILE *file = tdi_open_stream(path);
    if (!file && errno != ENOENT) tdi_llm_refuse(pool, TD_ERROR_IO, "%s: %s", path, strerror(errno));
    if (!file) return (td_string){0};
    llm_buffer text = {0};
    char piece[1 << 14];
    for (size_t size = 1; size && text.size <= MAX_TEXT_BYTES && !pool->error.status;)
        tdi_llm_append(pool, &text, piece, size = fread(piece, 1, sizeof piece, file));
    if (ferror(file)) tdi_llm_refuse(pool, TD_ERROR_IO, "%s: %s", path, strerror(errno));
    if (text.size > MAX_TEXT_BYTES)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "%s: the file is over the limit of %d MiB", path,
                       MAX_TEXT_BYTES >> 20);
    fclose(file);
    return pool->error.status ? (td_string){0} : (td_string){text.data, text.size};
}

bool tdi_llm_path_exists(const char *path) { return tdi_kind_of_path(path) != TDI_PATH_ABSENT; }

static llm_value metadata_value(llm_pool *pool, const td_metadata *item) {
    llm_value *values = tdi_llm_allocate(pool, item->count * sizeof *values);
    if (!values) return (llm_value){0};
    for (size_t i = 0; i < item->count; i++) {
        int64_t integer;
        double real = 0;
        if (item->kind == TD_METADATA_NESTED)
            values[i] = metadata_value(pool, (const td_metadata *)item->values + i);
        else if (item->kind == TD_METADATA_STRING)
            values[i] = llm_bytes(((const td_string *)item->values)[i].text,
                                  ((const td_string *)item->values)[i].size);
        else if (td_metadata_int(item, i, &integer))
            values[i] = item->dtype == TD_BOOL ? llm_bool(integer) : llm_integer(integer);
        else if (td_metadata_float(item, i, &real))
            values[i] = llm_real(real);
    }
    return item->is_array ? (llm_value){LLM_LIST, .count = item->count, .items = values} : values[0];
}

static void open_gguf(llm_pool *scratch, td_llm *self) {
    size_t count;
    const td_metadata *items = td_file_metadata(self->files->file, &count);
    llm_buffer pairs = {0};
    for (size_t i = 0; i < count; i++) {
        tdi_llm_push(scratch, &pairs, tdi_llm_text(items[i].key));
        tdi_llm_push(scratch, &pairs, metadata_value(scratch, &items[i]));
    }
    if (!scratch->error.status)
        tdi_llm_read_metadata(self, self->files->path, tdi_llm_collect(LLM_DICT, pairs), &scratch->error);
}

static void open_folder(llm_pool *scratch, td_llm *self) {
    const char *path = self->files->path,
               *folder = tdi_llm_format(scratch, "%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
    if (tdi_kind_of_path(path) == TDI_PATH_FILE)
        tdi_llm_refuse(scratch, TD_ERROR_ARGUMENT,
                       "%s: this is %s, not GGUF; name the folder that holds config.json", path,
                       td_format_name(td_file_format(self->files->file)));
    llm_buffer documents = {0};
    const char *name;
    for (size_t i = 0; (name = td_llm_document_name(i)) && !scratch->error.status; i++) {
        td_string text = tdi_llm_read_file(scratch, tdi_llm_format(scratch, "%s%s", folder, name));
        if (text.text)
            tdi_llm_append(scratch, &documents, &(td_llm_document){name, text.text, text.size},
                           sizeof(td_llm_document));
    }
    if (!scratch->error.status)
        tdi_llm_read_documents(self, folder, (const td_llm_document *)documents.data,
                               documents.size / sizeof(td_llm_document), &scratch->error);
}

static bool report_progress(void *user, const char *name, uint64_t done, uint64_t total) {
    (void)total;
    const llm_files *files = user;
    return !files->progress ||
           files->progress(files->progress_user, name, files->bytes_loaded + done, files->bytes_total);
}

static td_tensor *load_tensor(void *user, td_context *context, size_t index) {
    td_llm *self = user;
    td_tensor *tensor = td_file_load_at(self->files->file, context, index);
    self->files->bytes_loaded += self->source.entries[index].bytes;
    return tensor;
}

static void list_tensors(llm_pool *scratch, td_llm *self) {
    llm_files *files = self->files;
    size_t count = td_file_count(files->file);
    td_file_entry *entries = tdi_llm_allocate(&self->pool, count * sizeof *entries);
    for (size_t i = 0; entries && i < count; i++) {
        entries[i].struct_size = sizeof *entries;
        td_file_describe(files->file, i, &entries[i]);
    }
    self->source = (llm_source){entries, count, load_tensor, self};
    if (!entries || tdi_llm_list_weights(self, &self->pool, &self->source, &self->weights)) {
        scratch->error = self->pool.error;
        tdi_llm_within(files->path, scratch->error.status, &scratch->error);
        return;
    }
    const llm_weight *weights = (const llm_weight *)self->weights.data;
    for (const llm_weight *weight = weights; weight < weights + self->weights.size / sizeof *weights;
         weight++)
        for (int64_t i = 0; i < (weight->layout == LAYOUT_APART ? weight->shape[0] : 1); i++)
            files->bytes_total += entries[weight->entries[i]].bytes;
}

static void close_files(llm_files *files) { td_file_close(files->file); }

static td_status open_model(td_llm *self, const char *path, td_error *error) {
    if (!path || !*path) return tdi_fail(error, TD_ERROR_ARGUMENT, "the model's path is empty");
    const char *copy = tdi_llm_copy(&self->pool, path, strlen(path));
    llm_files *files = *copy ? tdi_llm_allocate(&self->pool, sizeof *files) : NULL;
    if (!files) return tdi_fail(error, TD_ERROR_MEMORY, "out of memory");
    self->files = files;
    self->close_files = close_files;
    files->path = copy;
    llm_pool scratch = {0};
    td_file_desc desc = {sizeof desc, path, .progress = report_progress, .progress_user = files};
    if ((files->file = td_file_open_from(&desc, &scratch.error)))
        (td_file_format(files->file) == TD_FORMAT_GGUF ? open_gguf : open_folder)(&scratch, self);
    if (!scratch.error.status) list_tensors(&scratch, self);
    return tdi_llm_pool_end(&scratch, error);
}

td_llm *td_llm_open(const char *path, td_error *error) {
    td_llm *self = tdi_llm_create(error);
    if (!self || !open_model(self, path, error)) return self;
    td_llm_close(self);
    return NULL;
}

td_status td_llm_load(td_llm *model, td_context *context, td_progress progress, void *progress_user,
                      td_error *error) {
    if (!model || !model->files)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the model must come from td_llm_open");
    llm_files *files = model->files;
    files->progress = progress;
    files->progress_user = progress_user;
    files->bytes_loaded = 0;
    td_status status = tdi_llm_load_weights(model, context, &model->source, model->weights, error);
    files->progress = NULL;
    return tdi_llm_within(files->path, status, error);
}
