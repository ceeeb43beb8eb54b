// _call.call and _call.run, and the operators, for arguments of the plainest types.
#include <string.h>

#include "extension.h"

// What the arguments of one call point to.
typedef struct call_memory {
    td_tensor *tensors[MOST_TENSORS];
    size_t tensor_count;
    uint64_t descriptor[LARGEST_DESCRIPTOR / sizeof(uint64_t)];
} call_memory;

static bool to_integer(PyObject *value, int64_t least, int64_t most, int64_t *result) {
    if (!PyLong_CheckExact(value)) return false;
    int overflows;
    *result = PyLong_AsLongLongAndOverflow(value, &overflows);
    return !overflows && *result >= least && *result <= most;
}

static bool to_tensor(const frame *self, PyObject *value, void **result) {
    int64_t integer;
    *result = NULL;
    if (is_array(value))
        *result = tensor_of(self, value);
    else if (PyFloat_CheckExact(value))
        *result = core.td_scalar(self->scope.context, PyFloat_AsDouble(value));
    else if (to_integer(value, INT64_MIN, INT64_MAX, &integer))
        *result = core.td_scalar_int(self->scope.context, integer);
    return *result || value == Py_None;
}

// The items of a list or a tuple, borrowed; -1 for anything else, or for too many.
static Py_ssize_t unpack(PyObject *sequence, PyObject **items, Py_ssize_t capacity) {
    bool is_tuple = PyTuple_CheckExact(sequence);
    if (!is_tuple && !PyList_CheckExact(sequence)) return -1;
    Py_ssize_t count = Py_SIZE(sequence);
    if (count > capacity) return -1;
    for (Py_ssize_t i = 0; i < count; i++)
        items[i] = is_tuple ? PyTuple_GetItem(sequence, i) : PyList_GetItem(sequence, i);
    return count;
}

static bool to_tensors(const frame *self, PyObject *value, call_memory *memory) {
    PyObject *items[MOST_TENSORS];
    Py_ssize_t count = unpack(value, items, MOST_TENSORS);
    for (Py_ssize_t i = 0; i < count; i++) {
        memory->tensors[i] = is_array(items[i]) ? tensor_of(self, items[i]) : NULL;
        if (!memory->tensors[i]) return false;
    }
    memory->tensor_count = (size_t)count;
    return count >= 0;
}

static bool to_dims(PyObject *value, td_dims *result) {
    if (value == Py_None) {
        *result = TD_ALL_AXES;
        return true;
    }
    PyObject *items[TD_MAX_RANK] = {value};
    PyObject *tuple = NULL;
    if (PyRange_Check(value)) {
        Py_ssize_t length = PyObject_Size(value);
        tuple = length >= 0 && length <= TD_MAX_RANK ? PySequence_Tuple(value) : NULL;
        PyErr_Clear();
    }
    Py_ssize_t count = PyLong_CheckExact(value) ? 1 : unpack(tuple ? tuple : value, items, TD_MAX_RANK);
    *result = (td_dims){.count = (int32_t)count};
    bool fits = count >= 0;
    for (Py_ssize_t i = 0; fits && i < count; i++)
        fits = to_integer(items[i], INT64_MIN, INT64_MAX, &result->values[i]);
    Py_XDECREF(tuple);
    return fits;
}

// The bytes that `result` now holds; 0 if it declines.
static size_t convert(const frame *self, parameter_kind kind, PyObject *value, argument *result) {
    int64_t integer;
    if (kind == KIND_DTYPE && !PyLong_CheckExact(value))
        value = PyDict_GetItemWithError(package.dtype_codes, value);
    if (!value) {
        PyErr_Clear(); // It may have no hash.
        return 0;
    }
    switch (kind) {
    case KIND_TENSOR: return to_tensor(self, value, &result->pointer) ? sizeof result->pointer : 0;
    case KIND_DIMS: return to_dims(value, &result->dims) ? sizeof result->dims : 0;
    case KIND_BOOL: result->flag = value == Py_True; return PyBool_Check(value) ? sizeof result->flag : 0;
    case KIND_DOUBLE:
        if (PyFloat_CheckExact(value))
            result->real = PyFloat_AsDouble(value);
        else if (to_integer(value, INT32_MIN, INT32_MAX, &integer))
            result->real = (double)integer;
        else
            return 0;
        return sizeof result->real;
    case KIND_DTYPE:
    case KIND_INT32:
        if (!to_integer(value, INT32_MIN, INT32_MAX, &integer)) return 0;
        result->int32 = (int32_t)integer;
        return sizeof result->int32;
    case KIND_UINT32:
        if (!to_integer(value, 0, UINT32_MAX, &integer)) return 0;
        result->uint32 = (uint32_t)integer;
        return sizeof result->uint32;
    case KIND_INT64:
    case KIND_UINT64:
        return to_integer(value, kind == KIND_INT64 ? INT64_MIN : 0, INT64_MAX, &result->int64)
                   ? sizeof result->int64
                   : 0;
    case KIND_ADDRESS:
        if (!to_integer(value, 0, INT64_MAX, &integer)) return 0;
        result->pointer = PyLong_AsVoidPtr(value);
        return sizeof result->pointer;
    default: return 0;
    }
}

// From a dict of fields, or from the ctypes struct that _call.descriptor has made.
static bool to_descriptor(const frame *self, const c_function *function, PyObject *value, char *result) {
    size_t size = function->descriptor_size;
    if (!PyDict_CheckExact(value)) {
        Py_buffer buffer;
        if (PyObject_GetBuffer(value, &buffer, PyBUF_SIMPLE) != 0) {
            PyErr_Clear();
            return false;
        }
        bool fits = (size_t)buffer.len == size && memcmp(buffer.buf, &size, sizeof size) == 0;
        if (fits) memcpy(result, buffer.buf, size);
        PyBuffer_Release(&buffer);
        return fits;
    }
    memset(result, 0, size);
    memcpy(result, &size, sizeof size);
    PyObject *key, *item;
    for (Py_ssize_t position = 0; PyDict_Next(value, &position, &key, &item);) {
        if (!PyUnicode_CheckExact(key)) return false;
        const descriptor_field *field = function->descriptor_fields;
        while (field->name && PyUnicode_CompareWithASCIIString(key, field->name) != 0) field++;
        argument converted;
        size_t bytes = convert(self, field->kind, item, &converted);
        if (!bytes) return false;
        memcpy(result + field->offset, &converted, bytes);
    }
    return true;
}

static bool convert_parameter(const frame *self, const c_function *function, int place, PyObject *value,
                              call_memory *memory, argument *result) {
    parameter_kind kind = function->parameters[place];
    if (kind == KIND_TENSORS) {
        result->pointer = memory->tensors;
        return to_tensors(self, value, memory);
    }
    if (kind == KIND_DESCRIPTOR) {
        result->pointer = value == Py_None ? NULL : memory->descriptor;
        return !result->pointer || to_descriptor(self, function, value, result->pointer);
    }
    // Only later tensors can be optional.
    return (place > 0 || value != Py_None) && convert(self, kind, value, result);
}

bool invoke(const frame *self, const c_function *function, PyObject *const *values, Py_ssize_t count,
            td_tensor **result) {
    argument arguments[MOST_PARAMETERS];
    call_memory memory;
    td_error error;
    memory.tensor_count = 0;
    error.status = TD_OK;
    Py_ssize_t used = 0;
    for (int place = 0; function->parameters[place] != KIND_END; place++) {
        argument *next = &arguments[place];
        switch (function->parameters[place]) {
        case KIND_CONTEXT: next->pointer = self->scope.context; break;
        case KIND_COUNT: next->uint64 = memory.tensor_count; break;
        case KIND_ERROR: next->pointer = &error; break;
        case KIND_OUTPUT: next->pointer = NULL; break;
        default:
            if (used == count || !convert_parameter(self, function, place, values[used++], &memory, next))
                return false;
        }
    }
    if (used != count) return false;
    // Any op may evaluate, compile or wait, and other devices' threads should go on meanwhile.
    PyThreadState *thread = PyEval_SaveThread();
    *result = function->call(function->address, arguments);
    PyEval_RestoreThread(thread);
    if (error.status != TD_OK) raise_error(&error);
    return error.status == TD_OK;
}

// The device of the first array among the values, or in a list among them.
static PyObject *device_among(PyObject *const *values, Py_ssize_t count) {
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *value = values[i];
        if (PyList_CheckExact(value) && Py_SIZE(value))
            value = PyList_GetItem(value, 0);
        else if (PyTuple_CheckExact(value) && Py_SIZE(value))
            value = PyTuple_GetItem(value, 0);
        if (is_array(value)) return GET(value, _device);
    }
    return NULL;
}

static bool takes_tensors(const c_function *function) {
    for (const parameter_kind *kind = function->parameters; *kind != KIND_END; kind++)
        if (*kind == KIND_TENSOR || *kind == KIND_TENSORS || *kind == KIND_DESCRIPTOR) return true;
    return false;
}

// A new reference, or DECLINED.
static PyObject *choose_device(const c_function *function, PyObject *const *values, Py_ssize_t count,
                               PyObject *keywords) {
    PyObject *device = Py_None;
    if (keywords) device = PyDict_Size(keywords) == 1 ? PyDict_GetItem(keywords, package.names.device) : NULL;
    if (device != Py_None)
        return device && Py_IS_TYPE(device, (PyTypeObject *)package.Device) ? Py_NewRef(device) : DECLINED;
    if (takes_tensors(function)) return Py_XNewRef(device_among(values, count));
    return PyObject_CallNoArgs(package.default_device);
}

static PyObject *call(PyObject *name, PyObject *const *values, Py_ssize_t count, PyObject *keywords,
                      bool gives_tensor) {
    const c_function *function = find_function(name);
    if (!function || function->gives_tensor != gives_tensor) return DECLINED;
    PyObject *device = choose_device(function, values, count, keywords), *result = DECLINED;
    frame self;
    if (device && frame_enter(&self, device)) {
        td_tensor *tensor;
        if (invoke(&self, function, values, count, &tensor))
            result = gives_tensor ? adopt(&self, tensor, false) : PyLong_FromLong(TD_OK);
        frame_leave(&self);
    }
    Py_XDECREF(device);
    return result;
}

PyObject *shortcut_call(PyObject *Py_UNUSED(detail), PyObject *const *values, Py_ssize_t count,
                        PyObject *keywords) {
    return count ? call(values[0], values + 1, count - 1, keywords, true) : DECLINED;
}

PyObject *shortcut_run(PyObject *Py_UNUSED(detail), PyObject *const *values, Py_ssize_t count,
                       PyObject *keywords) {
    return count ? call(values[0], values + 1, count - 1, keywords, false) : DECLINED;
}

PyObject *shortcut_operator(PyObject *name, PyObject *const *values, Py_ssize_t count, PyObject *keywords) {
    return count == 2 && !keywords && values[1] != Py_None ? call(name, values, 2, NULL, true) : DECLINED;
}

PyObject *shortcut_reflected_operator(PyObject *name, PyObject *const *values, Py_ssize_t count,
                                      PyObject *keywords) {
    return count == 2 && !keywords ? call(name, (PyObject *[]){values[1], values[0]}, 2, NULL, true)
                                   : DECLINED;
}
