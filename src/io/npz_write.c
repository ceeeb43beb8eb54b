// Writes npz through libzip, which draws each member's bytes while it closes the archive.
#include <string.h>
#include <zip.h>

#include "io/formats.h"

enum {
    DEFLATE_LEVEL = 6,
    // Any fixed time will do: saving the same arrays again gives the same bytes. This is 2 January 1980.
    MEMBER_TIME = 315619200,
};

typedef struct {
    tdi_saving *saving;
    tdi_sink *sink;
    uint64_t size, inflated;
    size_t unwritten; ///< Members.
    td_error *error;
    td_status status; ///< Of the first callback that failed.
    zip_error_t zip_error;

    // libzip has one member open at a time.
    tdi_text header;
    tdi_drain drain;
    const char *ready;
    size_t ready_size;
} archive;

typedef struct {
    archive *out;
    const tdi_planned *planned;
    uint64_t size;
} member;

static zip_int64_t answer(archive *out, td_status status, zip_int64_t success) {
    if (status == TD_OK) return success;
    out->status = status;
    zip_error_set(&out->zip_error, ZIP_ER_INTERNAL, 0);
    return -1;
}

static td_status make_header(archive *out, const tdi_planned *planned) {
    out->header.length = 0;
    tdi_append_npy_header(&out->header, planned);
    out->ready = out->header.bytes;
    out->ready_size = out->header.length;
    return out->header.failed ? tdi_fail_memory(out->error, "save") : TD_OK;
}

static zip_int64_t read_member(archive *out, void *into, size_t size) {
    if (out->ready_size == 0) {
        if (answer(out, tdi_drain_next(&out->drain, &out->ready_size, out->error), 0) < 0) return -1;
        if (out->ready_size == 0) return 0;
        out->ready = out->saving->piece;
    }
    if (size > out->ready_size) size = out->ready_size;
    memcpy(into, out->ready, size);
    out->ready += size;
    out->ready_size -= size;
    return (zip_int64_t)size;
}

static zip_int64_t serve_member(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    member *self = user;
    archive *out = self->out;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&out->zip_error, data, size);
    case ZIP_SOURCE_READ: return read_member(out, data, (size_t)size);
    case ZIP_SOURCE_CLOSE:
        tdi_drain_end(&out->drain);
        out->unwritten--;
        return 0;
    case ZIP_SOURCE_OPEN:
        if (answer(out, make_header(out, self->planned), 0) < 0) return -1;
        return answer(out, tdi_drain_begin(&out->drain, out->saving, self->planned, out->error), 0);
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        facts->size = self->size;
        facts->mtime = MEMBER_TIME;
        facts->valid |= ZIP_STAT_SIZE | ZIP_STAT_MTIME;
        return sizeof *facts;
    }
    default: return 0;
    }
}

// Arrays of one value deflate so well that a reader would take them for a zip bomb. Zeros before the
// directory, which no member owns, keep the ratio within its limit.
static td_status pad_after_members(archive *out) {
    uint64_t least = out->inflated / TDI_BOMB_RATIO + 1;
    if (out->unwritten || out->sink->position != out->size || out->inflated <= TDI_BOMB_BYTES ||
        out->size >= least)
        return TD_OK;
    out->size = least;
    return tdi_sink_align(out->sink, least, out->error);
}

// To libzip the sink is an empty file that it then replaces.
static zip_int64_t serve_archive(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    archive *out = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&out->zip_error, data, size);
    case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)out->sink->position;
    case ZIP_SOURCE_STAT: return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE: {
        td_status status = tdi_sink_write(out->sink, data, (size_t)size, out->error);
        if (out->sink->position > out->size) out->size = out->sink->position;
        return answer(out, status, (zip_int64_t)size);
    }
    case ZIP_SOURCE_SEEK_WRITE: {
        zip_int64_t to =
            zip_source_seek_compute_offset(out->sink->position, out->size, data, size, &out->zip_error);
        if (to >= 0) out->sink->position = (uint64_t)to;
        return to < 0 ? -1 : answer(out, pad_after_members(out), 0);
    }
    default: return 0;
    }
}

static bool add_member(zip_t *zip, member *self) {
    archive *out = self->out;
    if (answer(out, make_header(out, self->planned), 0) < 0) return false;
    self->size = out->header.length + self->planned->bytes;
    out->inflated += self->size;
    out->unwritten++;
    char name[TDI_MAX_NAME_BYTES + sizeof ".npy"];
    snprintf(name, sizeof name, "%s.npy", self->planned->name);
    zip_source_t *source = zip_source_function(zip, serve_member, self);
    zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    bool compress = out->saving->desc.compress;
    return zip_set_file_compression(zip, (zip_uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                    compress ? DEFLATE_LEVEL : 0) == 0;
}

static td_status write_members(archive *out, const tdi_shard *shard, member *members) {
    zip_source_t *source = zip_source_function_create(serve_archive, out, NULL);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_CREATE | ZIP_TRUNCATE, NULL) : NULL;
    if (!zip) {
        zip_source_free(source);
        return tdi_fail_memory(out->error, "save");
    }
    bool added = true;
    for (size_t i = 0; added && i < shard->count; i++) {
        members[i] = (member){.out = out, .planned = &shard->tensors[i]};
        added = add_member(zip, &members[i]);
    }
    if (added && zip_close(zip) == 0) return out->status;
    if (out->status == TD_OK)
        out->status = tdi_fail(out->error, TD_ERROR_IO, "libzip failed: %s", zip_strerror(zip));
    zip_discard(zip);
    return out->status;
}

td_status tdi_write_npz(tdi_saving *saving, const tdi_shard *shard, tdi_sink *sink, td_error *error) {
    // libzip deletes an archive with no members rather than write it.
    static const char empty_archive[22] = "PK\5\6";
    if (shard->count == 0) return tdi_sink_write(sink, empty_archive, sizeof empty_archive, error);

    const td_allocator *allocator = &saving->desc.allocator;
    member *members = tdi_alloc(allocator, shard->count * sizeof *members);
    if (!members) return tdi_fail_memory(error, "save");
    archive out = {.saving = saving, .sink = sink, .error = error, .header = {.allocator = allocator}};
    zip_error_init(&out.zip_error);
    td_status status = write_members(&out, shard, members);
    tdi_drain_end(&out.drain);
    zip_error_fini(&out.zip_error);
    tdi_text_free(&out.header);
    tdi_free(allocator, members);
    return status;
}
