// Tensors in files: npy, npz, safetensors and GGUF. Link with libtreadle_io. Paths and names are UTF-8.
// Every message begins with the file's name, and is one line that is safe to print.
#ifndef TREADLE_IO_H
#define TREADLE_IO_H

#include "treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum td_format {
    TD_FORMAT_DEFAULT = 0, ///< When saving: the one that the path's extension names.
    TD_FORMAT_NPY = 1,
    TD_FORMAT_NPZ = 2,
    TD_FORMAT_SAFETENSORS = 3,
    TD_FORMAT_GGUF = 4,
} td_format;

/// "npy", "npz", "safetensors" or "gguf"; NULL for any other value.
TD_API const char *td_format_name(td_format format);

/// The format of that name, or of that path's extension, in either case; else TD_FORMAT_DEFAULT.
TD_API td_format td_format_from_name(const char *name);

/// Called every few MiB with the tensor under way and the bytes of the whole call. Returning false
/// stops the call with TD_ERROR_CANCELLED. It must not use the file or the context.
typedef bool (*td_progress)(void *user, const char *name, uint64_t done, uint64_t total);

/// Move exactly `size` bytes at `offset`, or return the status, set in `error` too, that stops it.
typedef td_status (*td_read_at)(void *user, uint64_t offset, void *into, size_t size, td_error *error);
typedef td_status (*td_write_at)(void *user, uint64_t offset, const void *data, size_t size, td_error *error);

/// The listing of a file, or of a set of shards. One thread at a time may use it.
typedef struct td_file td_file;

/// Where a file's bytes are: behind `read`, else at `data`, else at `path`. `data` and `read_user`
/// must last until td_file_close. Zero means default in every field.
typedef struct td_file_desc {
    size_t struct_size;
    const char *path; ///< Beside `data` or `read`: the name in messages, and where other shards are.
    const void *data;
    td_read_at read;
    void *read_user;
    uint64_t size;        ///< Of the bytes at `data` or behind `read`.
    td_progress progress; ///< For every load from this file.
    void *progress_user;
    /// An npz that inflates to more is refused as a zip bomb. The default is 256 MiB or 100 times
    /// the file's size, whichever is more.
    uint64_t max_inflated_bytes;
    uint32_t threads;       ///< That read a large tensor from a path; by default up to 4. 1 starts none.
    td_allocator allocator; ///< For the listing and each load. jansson and libzip use the C library's.
} td_file_desc;

/// Reads and checks the listing, and no tensor. The format is told from the content. A safetensors
/// index, or any part of a split GGUF, opens the whole set; a folder opens the one model in it.
/// Returns NULL on failure: TD_ERROR_IO, TD_ERROR_FORMAT, TD_ERROR_UNSUPPORTED or TD_ERROR_LIMIT.
TD_API td_file *td_file_open(const char *path, td_error *error);
TD_API td_file *td_file_open_from(const td_file_desc *desc, td_error *error);

/// Frees the names and metadata. Loaded tensors live on. Takes NULL.
TD_API void td_file_close(td_file *file);

TD_API td_format td_file_format(const td_file *file);

/// The number of tensors. They are numbered in the order of their data.
TD_API size_t td_file_count(const td_file *file);

/// The number of the tensor of that name, or -1. The one tensor of an npy file is named "".
TD_API int64_t td_file_find(const td_file *file, const char *name);

typedef struct td_file_entry {
    size_t struct_size;
    const char *name;
    const char *dtype_name; ///< td_dtype_name's, or the file's word for a type that cannot be loaded.
    td_dtype dtype;         ///< TD_DTYPE_DEFAULT if Treadle has no such type.
    td_dims shape;          ///< Outermost axis first, as in NumPy; GGUF stores the reverse.
    uint64_t bytes;         ///< Uncompressed; 0 if the type's size is unknown.
} td_file_entry;

/// Fills as much of `entry` as its `struct_size` says. False if there is no such tensor.
TD_API bool td_file_describe(const td_file *file, size_t index, td_file_entry *entry);

/// Streams a tensor to the device, a few MiB at a time. Quantized blocks stay packed. Poisoned on
/// failure: TD_ERROR_ARGUMENT for a missing name, TD_ERROR_UNSUPPORTED for a type that Treadle lacks.
/// A NULL `name` means the file's only tensor.
TD_API td_tensor *td_file_load(td_file *file, td_context *context, const char *name);
TD_API td_tensor *td_file_load_at(td_file *file, td_context *context, size_t index);

/// Loads every tensor into `tensors`, which has td_file_count places, or else none.
TD_API td_status td_file_load_all(td_file *file, td_context *context, td_tensor **tensors, td_error *error);

/// Opens the file, loads one tensor as td_file_load does, and closes it.
TD_API td_tensor *td_load(td_context *context, const char *path, const char *name);

/// Bytes that may hold zeros. Those from a file also have a zero after them.
typedef struct td_string {
    const char *text;
    size_t size;
} td_string;

typedef enum td_metadata_kind {
    TD_METADATA_NUMBER = 1, ///< `values` are of `dtype`: bool, an integer, float32 or float64.
    TD_METADATA_STRING = 2, ///< `values` are td_string.
    TD_METADATA_NESTED = 3, ///< `values` are td_metadata, each an array without a key.
} td_metadata_kind;

/// A value or an array of them under a key. All of safetensors' metadata is single strings.
typedef struct td_metadata {
    const char *key;
    td_metadata_kind kind;
    td_dtype dtype;
    bool is_array;
    size_t count; ///< 1 unless `is_array`.
    const void *values;
} td_metadata;

/// All of the file's metadata, in its order.
TD_API const td_metadata *td_file_metadata(const td_file *file, size_t *count);

/// NULL if the file has no such key.
TD_API const td_metadata *td_file_find_metadata(const td_file *file, const char *key);

/// Value `index` of `item` (0 for a single value). False, with `value` left alone, if `item` is NULL,
/// has no such index, or holds another kind. A bool or any integer that fits is an int; any number is
/// a float.
TD_API bool td_metadata_int(const td_metadata *item, size_t index, int64_t *value);
TD_API bool td_metadata_float(const td_metadata *item, size_t index, double *value);

/// String `index` of `item`, or NULL as above. `size` is optional.
TD_API const char *td_metadata_string(const td_metadata *item, size_t index, size_t *size);

/// Writes the value of `item` as JSON that is safe to print, with null for NaN and the infinities and
/// U+FFFD for invalid UTF-8. Returns its length, as snprintf does; 0 if `item` is malformed or memory
/// runs out.
TD_API size_t td_metadata_json(const td_metadata *item, char *into, size_t capacity);

/// A tensor to save. Without `tensor`, `dtype` and `shape` promise what `produce` will give.
typedef struct td_save_item {
    const char *name; ///< Not used by npy.
    td_tensor *tensor;
    td_dtype dtype;
    td_dims shape;
} td_save_item;

/// A file saved to memory, to be given to td_bytes_free.
typedef struct td_bytes {
    void *data;
    size_t size;
} td_bytes;

TD_API void td_bytes_free(td_bytes *bytes);

/// What to save, and where: through `write`, else into `bytes`, else at `path`. Zero means default.
typedef struct td_save_desc {
    size_t struct_size;
    const char *path;  ///< Beside `write` or `bytes`: the name in messages.
    td_write_at write; ///< Offsets only rise, except in npz.
    void *write_user;
    td_bytes *bytes;
    td_format format;
    const td_save_item *items;
    size_t count;
    /// Makes item `index` when its turn comes, in a scope that ends once it is written, so that a
    /// model larger than the device can be converted.
    td_tensor *(*produce)(void *user, td_context *context, size_t index);
    void *produce_user;
    td_context *context; ///< For `produce`.
    /// safetensors keeps a value that is not a string as its JSON text. npy and npz take none.
    const td_metadata *metadata;
    size_t metadata_count;
    bool compress; ///< Deflate an npz.
    /// Splits safetensors or GGUF at a path into shards of about this size, if it is larger:
    /// NAME-00001-of-00003.EXT and so on, and for safetensors NAME.safetensors.index.json.
    uint64_t shard_bytes;
    td_progress progress;
    void *progress_user;
    td_allocator allocator; ///< For headers and the transfer buffer, but not for `bytes`.
} td_save_desc;

/// Evaluates the tensors and writes each in row-major order, a few MiB at a time. A path gets the
/// whole new file or keeps the old one. Only GGUF keeps quantized blocks; elsewhere they become
/// float32, as bfloat16 does in npy and npz. Any other dtype that the format lacks is TD_ERROR_DTYPE.
TD_API td_status td_save_all(const td_save_desc *desc, td_error *error);

/// Saves one tensor; in a format with names, as "arr_0".
TD_API td_status td_save(const char *path, td_tensor *x, td_error *error);

/// Copies `text` with control characters, direction marks and invalid UTF-8 spelled as \n, \x1b or
/// \u202e, so that a terminal only shows it. If `capacity`, at least 16, runs out it ends in "...".
/// Returns `into`.
TD_API char *td_escape(char *into, size_t capacity, const char *text, size_t size);

#ifdef __cplusplus
}
#endif

#endif
