// The commonest calls of the Python package, without ctypes. Each is a shortcut for a Python function, which
// stays the definition: a shortcut that meets anything unusual declines, and the Python function runs.
#ifndef TREADLE_PYTHON_EXTENSION_H
#define TREADLE_PYTHON_EXTENSION_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <treadle.h>

/// What a shortcut returns, with no exception set, to have the Python function run instead.
#define DECLINED NULL

enum { MOST_PARAMETERS = 12, MOST_TENSORS = 64, LARGEST_DESCRIPTOR = 1024 };

typedef enum parameter_kind {
    KIND_END,
    KIND_TENSOR,
    KIND_TENSORS,
    KIND_DIMS,
    KIND_DTYPE,
    KIND_BOOL,
    KIND_DOUBLE,
    KIND_INT32,
    KIND_UINT32,
    KIND_INT64,
    KIND_UINT64,
    KIND_ADDRESS,
    KIND_DESCRIPTOR,
    // These four take no Python argument.
    KIND_CONTEXT,
    KIND_COUNT,
    KIND_ERROR,
    KIND_OUTPUT,
} parameter_kind;

typedef union argument {
    void *pointer;
    td_dims dims;
    double real;
    bool flag;
    int32_t int32;
    uint32_t uint32;
    int64_t int64;
    uint64_t uint64;
} argument;

typedef struct descriptor_field {
    const char *name;
    parameter_kind kind;
    size_t offset;
} descriptor_field;

typedef void (*any_function)(void);

typedef struct c_function {
    const char *name;
    void *(*call)(any_function address, const argument *arguments);
    bool gives_tensor; ///< Otherwise a status, with its td_error.
    parameter_kind parameters[MOST_PARAMETERS + 1];
    size_t descriptor_size;
    const descriptor_field *descriptor_fields;
    any_function address; ///< Found on first use.
} c_function;

/// Written by tabulate.py; ends with a NULL name.
extern c_function c_functions[];

// The extension does not link libtreadle: it takes addresses from the copy that the package has loaded.
// clang-format off
#define CORE_FUNCTIONS(X) \
    X(td_check) X(td_dtype_of) X(td_expand_dims) X(td_is_variable) X(td_rank) X(td_release) X(td_retain) \
    X(td_scalar) X(td_scalar_int) X(td_scope_begin) X(td_scope_end) X(td_select) X(td_shape) \
    X(td_shares_storage) X(td_copy) X(td_slice) X(td_snapshot) X(td_strides)
// clang-format on

typedef struct core_functions {
#define X(name) __typeof__(name) *(name);
    CORE_FUNCTIONS(X)
#undef X
} core_functions;

/// What _extension.py hands over.
#define PACKAGE_OBJECTS(X)                                                                                   \
    X(Array) X(Device) X(Storage) X(address_of) X(default_device) X(dtype_codes) X(exception) X(release)

/// Attributes of devices, contexts and storages.
#define ATTRIBUTES(X) X(_context) X(device) X(is_permuted) X(parts) X(recording) X(variable)

#define ARRAY_SLOTS(X)                                                                                       \
    X(_code) X(_device) X(_handle) X(_is_variable) X(_recording) X(_shape) X(_storage) X(_writable)

#define X(name) PyObject *(name);
typedef struct package_objects {
    PACKAGE_OBJECTS(X)
    struct {
        ATTRIBUTES(X)
    } names;
    struct {
        ARRAY_SLOTS(X)
    } slots; ///< Array's member descriptors, which are quicker to call than to find by name.
    descrgetfunc get_slot;
    descrsetfunc set_slot;
} package_objects;
#undef X

extern core_functions core;
extern package_objects package;

static inline bool is_array(PyObject *value) {
    return PyObject_TypeCheck(value, (PyTypeObject *)package.Array);
}

/// A reference that the array keeps alive; None if the slot was never set.
static inline PyObject *slot_of(PyObject *x, PyObject *slot) {
    PyObject *value = package.get_slot(slot, x, NULL);
    if (!value) {
        PyErr_Clear();
        return Py_None;
    }
    Py_DECREF(value);
    return value;
}

#define GET(x, name) slot_of(x, package.slots.name)
#define SET(x, name, value) package.set_slot(package.slots.name, x, value)

/// A device's lock and a scope: what `with device._context` and td_scope_begin give.
typedef struct frame {
    PyObject *device, *context, *unlock;
    td_scope scope;
} frame;

/// False if the device is closed, or with an exception. Otherwise frame_leave must follow.
bool frame_enter(frame *self, PyObject *device);
void frame_leave(frame *self);

/// The tensor of an array, or NULL if it is on another device or must first follow a variable.
td_tensor *tensor_of(const frame *self, PyObject *x);

/// A new Array for a tensor of the frame's scope, or the exception for its poison.
PyObject *adopt(const frame *self, td_tensor *tensor, bool follows);

/// Raises the package's exception for `error`, and returns NULL.
PyObject *raise_error(const td_error *error);

/// The row for a name, with its address; NULL if it has none.
c_function *find_function(PyObject *name);

/// Converts the values and calls the function. False if it declines, or with an exception.
bool invoke(const frame *self, const c_function *function, PyObject *const *values, Py_ssize_t count,
            td_tensor **result);

/// The shortcuts. `detail` is an operator's C function, the functions that permute for a view, or None.
typedef PyObject *shortcut_function(PyObject *detail, PyObject *const *values, Py_ssize_t count,
                                    PyObject *keywords);
shortcut_function shortcut_call, shortcut_run, shortcut_operator, shortcut_reflected_operator, shortcut_view,
    shortcut_get_item, shortcut_describe, shortcut_finalize;

#endif
