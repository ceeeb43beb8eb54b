#include "io/formats.h"

#include <inttypes.h>
#include <string.h>

static const tdi_format formats[] = {
    [TD_FORMAT_NPY] = {"npy", tdi_read_npy, tdi_write_npy, tdi_npy_holds, false, false, false},
    [TD_FORMAT_NPZ] = {"npz", tdi_read_npz, tdi_write_npz, tdi_npy_holds, true, false, false},
    [TD_FORMAT_SAFETENSORS] = {"safetensors", tdi_read_safetensors, tdi_write_safetensors,
                               tdi_safetensors_holds, true, true, true},
    [TD_FORMAT_GGUF] = {"gguf", tdi_read_gguf, tdi_write_gguf, tdi_gguf_holds, true, true, true},
};

const tdi_format *tdi_format_of(td_format format) {
    return format != TD_FORMAT_DEFAULT && (size_t)format < TDI_COUNT(formats) ? &formats[format] : NULL;
}

const char *td_format_name(td_format format) { return tdi_format_of(format) ? formats[format].name : NULL; }

td_format td_format_from_name(const char *name) {
    if (name && strrchr(name, '.')) name = strrchr(name, '.') + 1;
    for (size_t format = TD_FORMAT_NPY; name && format < TDI_COUNT(formats); format++)
        if (strlen(name) == strlen(formats[format].name) && tdi_starts_with(name, formats[format].name))
            return (td_format)format;
    return TD_FORMAT_DEFAULT;
}

#define CHECKPOINT                                                                                           \
    "this is a pickle or PyTorch checkpoint, which Treadle never executes; if you trust it, convert it in "  \
    "Python: safetensors.torch.save_file(torch.load(PATH, weights_only=True), \"model.safetensors\")"
#define BEFORE_GGUF "this is a GGML file, which GGUF replaced; convert it with llama.cpp's tools"
#define COMPRESSED "this is a compressed file; unpack it first"

td_status tdi_fail_checkpoint(td_error *error) { return tdi_fail(error, TD_ERROR_UNSUPPORTED, CHECKPOINT); }

static const struct {
    const char *magic;
    td_format format;
    const char *refusal;
} signatures[] = {
    {TDI_NPY_MAGIC, TD_FORMAT_NPY, NULL},
    {"PK\3\4", TD_FORMAT_NPZ, NULL},
    {"PK\5\6", TD_FORMAT_NPZ, NULL},
    {"GGUF", TD_FORMAT_GGUF, NULL},
    {"\x80\2", .refusal = CHECKPOINT},
    {"\x80\3", .refusal = CHECKPOINT},
    {"\x80\4", .refusal = CHECKPOINT},
    {"\x80\5", .refusal = CHECKPOINT},
    {"(dp0\n", .refusal = CHECKPOINT},
    {"(lp0\n", .refusal = CHECKPOINT},
    {"}q", .refusal = CHECKPOINT},
    {"]q", .refusal = CHECKPOINT},
    {"cnumpy", .refusal = CHECKPOINT},
    {"ccollections\n", .refusal = CHECKPOINT},
    {"lmgg", .refusal = BEFORE_GGUF},
    {"fmgg", .refusal = BEFORE_GGUF},
    {"tjgg", .refusal = BEFORE_GGUF},
    {"\x1f\x8b", .refusal = COMPRESSED},
    {"\xfd"
     "7zXZ",
     .refusal = COMPRESSED},
    {"\x28\xb5\x2f\xfd", .refusal = COMPRESSED},
    {"\x89HDF", .refusal = "this is an HDF5 file; export its arrays with h5py and numpy.savez"},
    {"\xff\xfe", .refusal = "this is UTF-16 text; an index must be saved as UTF-8"},
};

enum { HEAD_BYTES = 256, SAFETENSORS_BRACE = 8 };

static td_status recognize_text(const char *text, bool *is_index, td_error *error) {
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
    text += strspn(text, " \t\r\n");
    if (tdi_starts_with(text, "version https://git-lfs"))
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "this is a Git LFS pointer, not the weights; run \"git lfs pull\"");
    if (text[0] == '<' && text[1] > ' ' && text[1] <= 'z')
        return tdi_fail(error, TD_ERROR_FORMAT,
                        "this is an HTML error page or other markup, not the weights; check the address and "
                        "your access, and download it again");
    *is_index = text[0] == '{';
    return TD_OK;
}

td_status tdi_recognize(const tdi_source *source, td_format *format, bool *is_index, td_error *error) {
    static const char zeros[HEAD_BYTES];
    if (source->size == 0) return tdi_fail(error, TD_ERROR_FORMAT, "the file is empty");
    char head[HEAD_BYTES + 1] = "";
    size_t size = source->size < HEAD_BYTES ? (size_t)source->size : HEAD_BYTES;
    TDI_TRY(tdi_source_read(source, 0, head, size, error));

    // safetensors has no magic, and the length that it starts with can look like any short one.
    const char *json = head + SAFETENSORS_BRACE;
    bool has_brace = json[strspn(json, " \t\r\n")] == '{', small_length = memcmp(head + 4, zeros, 4) == 0;
    *format = TD_FORMAT_SAFETENSORS;
    *is_index = false;
    if (has_brace && small_length) return TD_OK;
    for (size_t i = 0; i < TDI_COUNT(signatures) && size > SAFETENSORS_BRACE; i++) {
        if (memcmp(head, signatures[i].magic, strlen(signatures[i].magic)) != 0) continue;
        *format = signatures[i].format;
        return signatures[i].refusal ? tdi_fail(error, TD_ERROR_UNSUPPORTED, "%s", signatures[i].refusal)
                                     : TD_OK;
    }
    if (size <= SAFETENSORS_BRACE)
        return tdi_fail(error, TD_ERROR_FORMAT, "truncated file: it ends after %zu bytes", size);
    if (!small_length) TDI_TRY(recognize_text(head, is_index, error));
    if (*is_index || has_brace) return TD_OK;
    if (memcmp(head, zeros, size) == 0)
        return tdi_fail(error, TD_ERROR_FORMAT, "the file starts with zeros, as an unfinished download does");
    char start[48];
    return tdi_fail(error, TD_ERROR_FORMAT,
                    "not an npy, npz, safetensors or GGUF file: it starts with \"%s\"",
                    td_escape(start, sizeof start, head, size));
}
