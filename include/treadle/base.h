// Types that every part of the API uses: errors, dtypes, dimension lists and handles.
#ifndef TREADLE_BASE_H
#define TREADLE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(TD_BUILD_SHARED)
#define TD_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define TD_API __attribute__((visibility("default")))
#else
#define TD_API
#endif

#define TD_VERSION_MAJOR 0
#define TD_VERSION_MINOR 2
#define TD_VERSION_PATCH 0
#define TD_MAX_RANK 20

#ifdef __cplusplus
extern "C" {
#endif

/// A device with its memory, caches and pending work. One thread at a time may use a context and
/// its tensors; separate contexts run in parallel.
typedef struct td_context td_context;

/// A lazy n-dimensional value, or the error that kept it from being one (a poisoned tensor).
/// Every op passes poison on and takes NULL as poison, so one check at the read is enough.
/// Ops borrow their arguments; their result belongs to the innermost scope.
typedef struct td_tensor td_tensor;

// webgpu.h's handles, so that this header does not need it.
struct WGPUInstanceImpl;
struct WGPUAdapterImpl;
struct WGPUDeviceImpl;
struct WGPUQueueImpl;
struct WGPUBufferImpl;
struct WGPUTextureImpl;
struct WGPUCommandEncoderImpl;

typedef enum td_status {
    TD_OK = 0,
    TD_ERROR_ARGUMENT = 1,    ///< A value that the operation does not take.
    TD_ERROR_SHAPE = 2,       ///< Shapes that do not fit together.
    TD_ERROR_DTYPE = 3,       ///< The operation has no meaning for the dtype.
    TD_ERROR_INDEX = 4,       ///< An index out of range.
    TD_ERROR_AXIS = 5,        ///< An axis out of range.
    TD_ERROR_OVERFLOW = 6,    ///< An integer scalar that the dtype cannot hold.
    TD_ERROR_UNSUPPORTED = 7, ///< Meaningful, but not available here.
    TD_ERROR_LIMIT = 8,       ///< Past a limit of the device or of Treadle.
    TD_ERROR_MEMORY = 9,      ///< Out of host or device memory, or over the budget.
    TD_ERROR_NO_ADAPTER = 10,
    TD_ERROR_DEVICE = 11, ///< The device refused a call.
    TD_ERROR_DEVICE_LOST = 12,
    TD_ERROR_COMPILE = 13, ///< A kernel did not compile.
    TD_ERROR_STATE = 14,   ///< Not allowed now: while recording, or after the context's end.
    TD_ERROR_USAGE = 15,   ///< A buffer or texture lacks a WebGPU usage.
    TD_ERROR_IO = 16,      ///< Reading or writing failed.
    TD_ERROR_FORMAT = 17,  ///< A file's content is not what its format allows.
    TD_ERROR_LINALG = 18,  ///< A singular or indefinite matrix, or no convergence.
    TD_ERROR_CANCELLED = 19,
} td_status;

/// Filled by a call that fails, and left alone by one that succeeds. Always optional.
typedef struct td_error {
    td_status status;
    uint32_t line;     ///< The line of the caller's WGSL for TD_ERROR_COMPILE, from 1; else 0.
    char message[504]; ///< The operation, the cause and the values, in UTF-8.
    uint64_t reserved[8];
} td_error;

/// Elements have NumPy's byte layout. The quantized dtypes hold ggml's blocks and act as float32.
typedef enum td_dtype {
    TD_DTYPE_DEFAULT = 0, ///< Where a call takes it: the dtype that NumPy would choose.
    TD_BOOL = 1,          ///< One byte; anything but zero is true.
    TD_I8 = 2,
    TD_I16 = 3,
    TD_I32 = 4,
    TD_I64 = 5,
    TD_U8 = 6,
    TD_U16 = 7,
    TD_U32 = 8,
    TD_U64 = 9,
    TD_F16 = 10,
    TD_BF16 = 11,
    TD_F32 = 12,
    TD_F64 = 13,
    TD_C64 = 14,
    TD_C128 = 15,
    TD_Q4_0 = 16,
    TD_Q4_1 = 17,
    TD_Q5_0 = 18,
    TD_Q5_1 = 19,
    TD_Q8_0 = 20,
    TD_Q2_K = 21,
    TD_Q3_K = 22,
    TD_Q4_K = 23,
    TD_Q5_K = 24,
    TD_Q6_K = 25,
    TD_IQ4_NL = 26,
    TD_IQ4_XS = 27,
    TD_MXFP4 = 28,
} td_dtype;

/// A shape, or a list of strides or axes, passed by value. Write one with TD_DIMS(2, 3); TD_NO_DIMS
/// is rank 0 or "no axes", and TD_ALL_AXES stands for every axis.
typedef struct td_dims {
    int32_t count;
    int64_t values[TD_MAX_RANK];
} td_dims;

/// Host memory for a context and all that it owns. `resize` acts as realloc, and as free when
/// `size` is 0. A NULL `resize` means the C library's.
typedef struct td_allocator {
    void *(*resize)(void *user, void *memory, size_t size);
    void *user;
} td_allocator;

/// The library's version, as "major.minor.patch".
TD_API const char *td_version(void);

/// A short name such as "shape".
TD_API const char *td_status_name(td_status status);

/// NumPy's name ("float32") or ggml's in lower case ("q4_0"); NULL for an unknown dtype.
TD_API const char *td_dtype_name(td_dtype dtype);

/// The dtype of that name or short name ("f32"), in either case; TD_DTYPE_DEFAULT if there is none.
TD_API td_dtype td_dtype_from_name(const char *name);

/// The bytes of one element, or of one block of a quantized dtype; 0 for an unknown dtype.
TD_API size_t td_dtype_size(td_dtype dtype);

/// The elements that td_dtype_size bytes hold: 1 unless the dtype is quantized.
TD_API size_t td_dtype_block(td_dtype dtype);

/// NumPy 2's promotion of two dtypes; TD_DTYPE_DEFAULT if either is unknown.
TD_API td_dtype td_promote_types(td_dtype a, td_dtype b);

#ifdef __cplusplus
}

template <typename... Values> constexpr td_dims td_make_dims(Values... values) {
    return td_dims{sizeof...(values), {static_cast<int64_t>(values)...}};
}
#define TD_DIMS(...) td_make_dims(__VA_ARGS__)
#define TD_NO_DIMS (td_dims{0, {0}})
#define TD_ALL_AXES (td_dims{-1, {0}})
#else
#define TD_DIMS(...) ((td_dims){(int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define TD_NO_DIMS ((td_dims){0, {0}})
#define TD_ALL_AXES ((td_dims){-1, {0}})
#endif

#endif
