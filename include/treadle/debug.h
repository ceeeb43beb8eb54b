// Seeing what happens: values, storage, the pending graph, generated code, and time.
#ifndef TREADLE_DEBUG_H
#define TREADLE_DEBUG_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A UTF-8 string, which may outlive its context. A call that returns one gives NULL on failure.
typedef struct td_text td_text;

/// Valid until td_text_destroy. Both take NULL, whose string is empty.
TD_API const char *td_text_string(const td_text *text);
TD_API void td_text_destroy(td_text *text);

/// As NumPy's print options; zero means NumPy's default.
typedef struct td_print_desc {
    size_t struct_size;
    int32_t precision;  ///< The most digits after the point, up to 17: 8. Negative for none.
    int32_t line_width; ///< 75
    int64_t threshold;  ///< With more elements than this, only the edges are shown: 1000.
    int32_t edge_items; ///< 3
    uint32_t reserved;
} td_print_desc;

/// `x` as NumPy's `array2string` prints it. Evaluates, waits, and reads only the elements that it shows.
/// `desc` may be NULL. Native only.
TD_API td_text *td_to_string(td_tensor *x, const td_print_desc *desc, td_error *error);

typedef struct td_storage_info {
    size_t struct_size;
    bool is_stored; ///< If not, it has no buffer yet, and only `storage_bytes` and `usage` are set.
    bool is_imported;
    uint32_t usage;                ///< WebGPU's buffer usage bits.
    struct WGPUBufferImpl *buffer; ///< The first, to tell buffers apart; td_export gives one to use.
    uint64_t buffer_count;
    uint64_t buffer_bytes;  ///< Of them all.
    uint64_t storage_bytes; ///< The part of that which holds elements.
    uint64_t byte_offset;   ///< Of the view, in the storage.
} td_storage_info;

/// Neither evaluates. The text is one line with dtype, shape, strides and the same facts.
TD_API td_status td_describe_storage(const td_tensor *x, td_storage_info *info, td_error *error);
TD_API td_text *td_describe(const td_tensor *x, td_error *error);

/// The work that td_eval would start for these tensors, without running it: as Graphviz DOT, where a
/// cluster is one kernel and stored values name their buffers, or as the WGSL of each kernel.
TD_API td_text *td_graph_dot(td_tensor *const *tensors, size_t count, td_error *error);
TD_API td_text *td_graph_wgsl(td_tensor *const *tensors, size_t count, td_error *error);

/// The WGSL of every kernel in the context's cache, each after a line "// ==== name".
TD_API td_text *td_context_wgsl(td_context *context, td_error *error);

/// The time that each dispatch took. It may outlive its context.
typedef struct td_profile td_profile;

/// Flushes, and times each dispatch that Treadle submits from now on; not those of td_program_encode. Each
/// gets a pass of its own, which slows small kernels. Without TD_FEATURE_TIMESTAMPS the host waits for each
/// dispatch and times that, submit included, which a browser cannot do.
TD_API td_status td_profile_begin(td_context *context, td_error *error);

/// Flushes, stops timing and waits. Returns NULL on failure. Native only.
TD_API td_profile *td_profile_end(td_context *context, td_error *error);

/// Gets a profile to destroy, or NULL and the failure.
typedef void (*td_profile_callback)(void *user, td_profile *profile, const td_error *error);

/// The same without waiting; `callback` runs as td_read_async's does.
TD_API td_status td_profile_end_async(td_context *context, td_profile_callback callback, void *user,
                                      td_error *error);

typedef struct td_profile_entry {
    size_t struct_size;
    char name[64];
    uint32_t grid[3];
    double start, duration; ///< Seconds; `start` counts from the first dispatch.
} td_profile_entry;

/// The dispatches in order, up to 262,144 of them. td_profile_get is false past the end.
TD_API size_t td_profile_count(const td_profile *profile);
TD_API bool td_profile_get(const td_profile *profile, size_t index, td_profile_entry *entry);

/// A row for each kernel and grid, the most costly first; or JSON for chrome://tracing and Perfetto.
TD_API td_text *td_profile_table(const td_profile *profile, td_error *error);
TD_API td_text *td_profile_trace(const td_profile *profile, td_error *error);
TD_API void td_profile_destroy(td_profile *profile);

#ifdef __cplusplus
}
#endif

#endif
