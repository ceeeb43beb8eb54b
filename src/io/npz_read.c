// npz: a zip archive of npy files, read through libzip.
#include <inttypes.h>
#include <string.h>
#include <zip.h>

#include "io/formats.h"

#define ENDING ".npy"
#define UNSET UINT64_MAX

enum { BEST_DEFLATE_RATIO = 1032 };

typedef struct {
    tdi_source source;
    tdi_window window;
    uint64_t position;
    uint64_t allowance;  ///< Bytes that libzip may still read, which bounds what it allocates.
    uint64_t first_read; ///< libzip does not tell where a member is, but its first read does.
    td_error cause;      ///< Why `source` failed libzip.
    zip_error_t zip_error;
    zip_t *zip;
    zip_file_t *member;
    uint64_t member_size, member_position;
} archive;

static zip_int64_t read_for_libzip(archive *in, void *data, uint64_t size) {
    if (size > in->source.size - in->position) size = in->source.size - in->position;
    if (in->first_read == UNSET) in->first_read = in->position;
    if (size > in->allowance)
        tdi_fail(&in->cause, TD_ERROR_LIMIT, "the zip directory exceeds the limit of %d MiB",
                 TDI_MAX_ZIP_DIRECTORY_BYTES >> 20);
    if (size > in->allowance ||
        tdi_window_read(&in->window, &in->source, in->position, data, (size_t)size, &in->cause)) {
        zip_error_set(&in->zip_error, ZIP_ER_READ, 0);
        return -1;
    }
    in->allowance -= size;
    in->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve_libzip(void *user, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    archive *in = user;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_READ: return read_for_libzip(in, data, size);
    case ZIP_SOURCE_TELL: return (zip_int64_t)in->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&in->zip_error, data, size);
    case ZIP_SOURCE_SEEK: {
        zip_int64_t to =
            zip_source_seek_compute_offset(in->position, in->source.size, data, size, &in->zip_error);
        if (to >= 0) in->position = (uint64_t)to;
        return to < 0 ? -1 : 0;
    }
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        facts->size = in->source.size;
        facts->valid |= ZIP_STAT_SIZE;
        return sizeof *facts;
    }
    default: return 0;
    }
}

static td_status fail_zip(archive *in, zip_error_t *problem, td_error *error) {
    int code = zip_error_code_zip(problem);
    if (in->cause.status != TD_OK) return tdi_pass(error, &in->cause);
    if (code == ZIP_ER_MEMORY) return tdi_fail_memory(error, "reading the archive");
    if (code == ZIP_ER_NOZIP)
        return tdi_fail(error, TD_ERROR_FORMAT, "truncated file: the zip directory at its end is missing");
    return tdi_fail(error, TD_ERROR_FORMAT, "%s in the zip archive: %s",
                    code == ZIP_ER_CRC || code == ZIP_ER_ZLIB ? "damaged data"
                                                              : "truncated data or out-of-range offsets",
                    zip_error_strerror(problem));
}

static td_status inflate_exactly(archive *in, void *into, size_t size, td_error *error) {
    zip_int64_t got = zip_fread(in->member, into, size);
    if (got < 0) return fail_zip(in, zip_file_get_error(in->member), error);
    in->member_position += size;
    return (size_t)got == size
               ? TD_OK
               : tdi_fail(error, TD_ERROR_FORMAT, "truncated data: less than the archive declares");
}

// Offsets only rise.
static td_status read_member(void *user, uint64_t offset, void *into, size_t size, td_error *error) {
    archive *in = user;
    char skipped[512];
    while (in->member_position < offset) {
        uint64_t gap = offset - in->member_position;
        TDI_TRY(inflate_exactly(in, skipped, gap < sizeof skipped ? (size_t)gap : sizeof skipped, error));
    }
    TDI_TRY(inflate_exactly(in, into, size, error));
    if (in->member_position < in->member_size) return TD_OK;
    // libzip compares the checksum when a read finds the end.
    zip_int64_t extra = zip_fread(in->member, skipped, 1);
    if (extra < 0) return fail_zip(in, zip_file_get_error(in->member), error);
    return extra == 0
               ? TD_OK
               : tdi_fail(error, TD_ERROR_FORMAT, "zip bomb: it inflates to more than the archive declares");
}

static td_status open_member(void *state, uint32_t member, tdi_source *source, td_error *error) {
    archive *in = state;
    zip_stat_t facts;
    in->cause.status = TD_OK;
    if (in->member) zip_fclose(in->member);
    in->member = zip_fopen_index(in->zip, member, 0);
    if (!in->member || zip_stat_index(in->zip, member, 0, &facts) < 0)
        return fail_zip(in, zip_get_error(in->zip), error);
    in->member_size = facts.size;
    in->member_position = 0;
    in->first_read = UNSET;
    *source = (tdi_source){.name = in->source.name, .size = facts.size, .read = read_member, .user = in};
    return TD_OK;
}

static void close_archive(void *state) {
    archive *in = state;
    if (in->member) zip_fclose(in->member);
    if (in->zip) zip_discard(in->zip);
    zip_error_fini(&in->zip_error);
}

static td_status open_archive(archive *in, td_error *error) {
    zip_error_t problem;
    zip_error_init(&problem);
    in->allowance = TDI_MAX_ZIP_DIRECTORY_BYTES;
    zip_source_t *source = zip_source_function_create(serve_libzip, in, &problem);
    if (source && !(in->zip = zip_open_from_source(source, ZIP_RDONLY, &problem))) zip_source_free(source);
    in->allowance = UINT64_MAX;
    td_status status = in->zip ? TD_OK : fail_zip(in, &problem, error);
    zip_error_fini(&problem);
    return status;
}

// As to NumPy, a member that starts as an npy file is one, whatever its name. One that is named as such must
// be one, except in the folder of file attributes that the Finder adds to an archive.
static bool is_array(archive *in, uint64_t member, const char *name) {
    if (tdi_ends_with(name, ENDING) && strncmp(name, "__MACOSX/", 9) != 0) return true;
    char start[sizeof TDI_NPY_MAGIC] = "";
    zip_file_t *content = zip_fopen_index(in->zip, member, 0);
    if (!content) return false;
    zip_fread(content, start, sizeof start - 1);
    zip_fclose(content);
    return strcmp(start, TDI_NPY_MAGIC) == 0;
}

// A name has no checksum, but it stands twice: in the directory, and in the header before the data.
static td_status check_name(archive *in, uint32_t member, uint64_t data_at, td_error *error) {
    enum { HEADER = 30, LENGTHS_AT = 26, USUAL_EXTRAS = 256 };
    unsigned char before[HEADER + TDI_MAX_NAME_BYTES + sizeof ENDING + USUAL_EXTRAS];
    const char *name = zip_get_name(in->zip, member, ZIP_FL_ENC_RAW);
    if (!name) return fail_zip(in, zip_get_error(in->zip), error);
    size_t length = strlen(name), size = HEADER + length + USUAL_EXTRAS;
    if (size > sizeof before) return TD_OK;
    if (size > data_at) size = (size_t)data_at;
    TDI_TRY(tdi_window_read(&in->window, &in->source, data_at - size, before, size, error));
    for (size_t at = 0; at + HEADER <= size; at++) {
        uint16_t lengths[2]; // Of the name, and of the extra fields after it.
        memcpy(lengths, before + at + LENGTHS_AT, sizeof lengths);
        if (memcmp(before + at, "PK\3\4", 4) == 0 && at + HEADER + lengths[0] + lengths[1] == size &&
            (lengths[0] != length || memcmp(before + at + HEADER, name, length) != 0))
            return tdi_fail(error, TD_ERROR_FORMAT, "damaged name: the member's own header has another");
    }
    return TD_OK;
}

// Judges the archive by its directory, before anything is inflated.
static td_status check_directory(const td_file *file, archive *in, uint64_t members, td_error *error) {
    uint64_t size = in->source.size, limit = file->desc.max_inflated_bytes, inflated = 0, arrays = 0;
    if (limit == 0) limit = size > TDI_BOMB_BYTES / TDI_BOMB_RATIO ? size * TDI_BOMB_RATIO : TDI_BOMB_BYTES;
    for (uint64_t i = 0; i < members; i++) {
        zip_stat_t facts;
        if (zip_stat_index(in->zip, i, 0, &facts) < 0) return fail_zip(in, zip_get_error(in->zip), error);
        if (tdi_ends_with(facts.name, ".pkl")) return tdi_fail_checkpoint(error);
        if (!is_array(in, i, facts.name)) continue;
        arrays++;
        if (facts.encryption_method != ZIP_EM_NONE ||
            (facts.comp_method != ZIP_CM_STORE && facts.comp_method != ZIP_CM_DEFLATE))
            return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                            "\"%s\" is encrypted, or neither stored nor deflated",
                            tdi_escaped(facts.name).text);
        if (facts.comp_size > size || (facts.comp_method == ZIP_CM_STORE && facts.size != facts.comp_size))
            return tdi_fail(error, TD_ERROR_FORMAT,
                            "the size of \"%s\", %" PRIu64 ", exceeds the file or its stored data",
                            tdi_escaped(facts.name).text, (uint64_t)facts.size);
        if (facts.size / BEST_DEFLATE_RATIO > facts.comp_size)
            return tdi_fail(error, TD_ERROR_FORMAT, "zip bomb: \"%s\" claims %" PRIu64 " bytes from %" PRIu64,
                            tdi_escaped(facts.name).text, (uint64_t)facts.size, (uint64_t)facts.comp_size);
        if (facts.size > limit - inflated)
            return tdi_fail(error, TD_ERROR_LIMIT,
                            "zip bomb: its %" PRIu64 " bytes inflate past the limit of %" PRIu64
                            "; raise max_inflated_bytes if you trust it",
                            size, limit);
        inflated += facts.size;
    }
    if (members > 0 && arrays == 0)
        return tdi_fail(error, TD_ERROR_FORMAT, "this zip archive holds no npy file; unpack it first");
    return TD_OK;
}

static td_status list_member(td_file *file, archive *in, uint32_t member, const zip_stat_t *facts,
                             td_error *error) {
    tdi_stored tensor = {.member = member};
    tdi_source source = {0};
    size_t length = strlen(facts->name) - (tdi_ends_with(facts->name, ENDING) ? strlen(ENDING) : 0);
    if (!(tensor.name = tdi_keep_text(file, facts->name, length, error))) return error->status;
    TDI_TRY(open_member(in, member, &source, error));
    TDI_TRY(tdi_read_npy_header(file, &source, &tensor, error));
    if (tensor.dtype && tensor.offset + tensor.bytes != source.size)
        return tdi_fail(error, TD_ERROR_FORMAT, "zip bomb or damage: %" PRIu64 " bytes follow the array",
                        source.size - tensor.offset - tensor.bytes);
    tensor.extent_at = in->first_read;
    tensor.extent = facts->comp_size;
    if (tensor.extent_at > in->source.size - tensor.extent)
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "truncated data or out-of-range offsets: it exceeds the file");
    return tdi_add_tensor(file, tensor, error);
}

td_status tdi_read_npz(td_file *file, td_error *error) {
    archive *in = tdi_keep(file, 1, sizeof *in, error);
    if (!in) return error->status;
    in->source = *tdi_last_part(file);
    zip_error_init(&in->zip_error);
    file->archive = (tdi_archive){in, open_member, close_archive};
    TDI_TRY(open_archive(in, error));
    uint64_t members = (uint64_t)zip_get_num_entries(in->zip, 0);
    if (members > TDI_MAX_TENSORS)
        return tdi_fail(error, TD_ERROR_LIMIT, "the count of members exceeds the limit of %d",
                        TDI_MAX_TENSORS);
    TDI_TRY(check_directory(file, in, members, error));
    for (uint32_t i = 0; i < members; i++) {
        zip_stat_t facts;
        if (zip_stat_index(in->zip, i, 0, &facts) < 0) return fail_zip(in, zip_get_error(in->zip), error);
        if (is_array(in, i, facts.name) && list_member(file, in, i, &facts, error) != TD_OK)
            return tdi_blame(error, facts.name, error);
    }
    TDI_TRY(tdi_order_by_data(file, 0, error));
    for (size_t i = 0; i < file->tensors.count; i++) {
        const tdi_stored *one = &file->tensors.items[i];
        if (check_name(in, one->member, one->extent_at, error) != TD_OK)
            return tdi_blame(error, one->name, error);
    }
    return TD_OK;
}
