#include "onnx/source.h"

#include <inttypes.h>
#include <string.h>

bool tdo_stays_in_folder(const char *path) {
    if (!*path || strchr("/\\", *path) || strchr(path, ':')) return false;
    for (const char *part = path; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (length == 2 && !strncmp(part, "..", 2)) return false;
        part += length;
    }
    return true;
}

#ifdef __wasm__

static td_status open_model(tdo_source *source, td_error *error) {
    (void)source;
    return tdi_fail(error, TD_ERROR_UNSUPPORTED, "this build opens no files: pass the bytes, or a reader");
}

static td_status read_file(tdo_source *source, const char *file, uint64_t offset, void *into, size_t size,
                           td_error *error) {
    (void)file, (void)offset, (void)into, (void)size;
    return open_model(source, error);
}

void tdo_source_close(tdo_source *source) { (void)source; }

#else

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

enum { MOST_AT_ONCE = 1 << 30 };

static td_status open_regular(const char *path, int *descriptor, uint64_t *size, td_error *error) {
    if (tdi_kind_of_path(path) == TDI_PATH_FOLDER)
        return tdi_fail(error, TD_ERROR_IO, "cannot open: it is a folder");
    *descriptor = tdi_open_descriptor(path);
    if (*descriptor < 0) return tdi_fail(error, TD_ERROR_IO, "cannot open: %s", strerror(errno));
    struct stat facts = {0};
    if (!fstat(*descriptor, &facts) && S_ISREG(facts.st_mode)) {
        *size = (uint64_t)facts.st_size;
        return TD_OK;
    }
    close(*descriptor);
    return tdi_fail(error, TD_ERROR_IO, "cannot open: it is not a regular file");
}

static td_status open_model(tdo_source *source, td_error *error) {
    TDI_TRY(open_regular(source->desc.path, &source->file, &source->desc.size, error));
    source->has_file = true;
    return TD_OK;
}

// Resolves the links in the path of `name` beside `path`.
static bool resolve_beside(const char *path, const char *name, char *resolved) {
    char joined[TDI_PATH_BYTES];
    errno = ENAMETOOLONG;
    return snprintf(joined, sizeof joined, "%.*s%s", (int)tdi_folder_length(path), path, name) <
               TDI_PATH_BYTES &&
           tdi_real_path(joined, resolved);
}

static bool is_in_folder_of(const char *model, const char *resolved) {
    char folder[TDI_PATH_BYTES];
    if (!resolve_beside(model, ".", folder)) return false;
    size_t length = strlen(folder);
    return !strncmp(folder, resolved, length) && (folder[length - 1] == '/' || resolved[length] == '/');
}

static td_status open_external(tdo_source *source, const char *file, td_error *error) {
    if (source->has_external && !strcmp(source->external_name, file)) return TD_OK;
    if (source->has_external) close(source->external);
    source->has_external = false;
    const char *path = source->desc.path;
    if (!path) return tdi_fail(error, TD_ERROR_IO, "the model came from memory, and so has no folder");
    char data[TDI_PATH_BYTES], model[TDI_PATH_BYTES];
    if (!resolve_beside(path, file, data))
        return tdi_fail(error, TD_ERROR_IO, "cannot open: %s", strerror(errno));
    // A download cache links both the model and its data to files in one other folder.
    if (!is_in_folder_of(path, data) && !(tdi_real_path(path, model) && is_in_folder_of(model, data)))
        return tdi_fail(error, TD_ERROR_FORMAT, "it is a link to a file outside the model's folder");
    uint64_t size;
    TDI_TRY(open_regular(data, &source->external, &size, error));
    source->has_external = true;
    source->external_name = file;
    return TD_OK;
}

static td_status read_file(tdo_source *source, const char *file, uint64_t offset, void *into, size_t size,
                           td_error *error) {
    if (file) TDI_TRY(open_external(source, file, error));
    int descriptor = file ? source->external : source->file;
    for (size_t done = 0; done < size;) {
        unsigned wanted = size - done < MOST_AT_ONCE ? (unsigned)(size - done) : MOST_AT_ONCE;
        ssize_t got = lseek(descriptor, (off_t)(offset + done), SEEK_SET) < 0
                          ? -1
                          : read(descriptor, (char *)into + done, wanted);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0) return tdi_fail(error, TD_ERROR_IO, "cannot read: %s", strerror(errno));
        if (!got) return tdi_fail(error, TD_ERROR_FORMAT, "it ends before byte %" PRIu64, offset + size);
        done += (size_t)got;
    }
    return TD_OK;
}

void tdo_source_close(tdo_source *source) {
    if (source->has_file) close(source->file);
    if (source->has_external) close(source->external);
    source->has_file = source->has_external = false;
}

#endif

td_status tdo_source_open(tdo_source *source, td_error *error) {
    if (source->desc.read || source->desc.data) return TD_OK;
    if (!source->desc.path) return tdi_fail(error, TD_ERROR_ARGUMENT, "there is no path, data or reader");
    return open_model(source, error);
}

td_status tdo_source_read(tdo_source *source, const char *file, uint64_t offset, void *into, size_t size,
                          td_error *error) {
    const td_onnx_desc *desc = &source->desc;
    if (!size) return TD_OK;
    td_error cause = {0};
    td_status status = TD_OK;
    if (desc->read)
        status = desc->read(desc->read_user, file, offset, into, size, &cause);
    else if (desc->data && !file)
        memcpy(into, (const char *)desc->data + offset, size);
    else
        status = read_file(source, file, offset, into, size, &cause);
    if (status == TD_OK) return TD_OK;
    if (cause.status != status) tdi_fail(&cause, status, "the reader failed at byte %" PRIu64, offset);
    return file ? tdi_fail(error, status, "external data \"%s\": %s", file, cause.message)
                : tdi_pass(error, &cause);
}
