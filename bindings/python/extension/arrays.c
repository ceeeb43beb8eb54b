// Arrays and their device's lock: Context.__enter__, _call.adopt, Array._describe and Array.__del__.
#include "extension.h"

// The items of Context.parts, which spares a lookup by name for each. The list is empty once it has closed.
typedef enum context_part { HANDLE, LOCK, UNLOCK, GARBAGE, PUSH_GARBAGE, POP_GARBAGE } context_part;

// A new reference; NULL if the context has closed.
static PyObject *part_of(PyObject *parts, context_part part) {
    return parts && Py_SIZE(parts) ? Py_NewRef(PyList_GetItem(parts, part)) : NULL;
}

// Takes over the reference to `function`, which may be NULL, as may `value`.
static PyObject *call_once(PyObject *function, PyObject *value) {
    if (!function) return NULL;
    PyObject *result =
        value ? PyObject_CallFunctionObjArgs(function, value, NULL) : PyObject_CallNoArgs(function);
    Py_DECREF(function);
    return result;
}

// Takes over the reference to `result`.
static bool has_returned(PyObject *result) {
    Py_XDECREF(result);
    return result != NULL;
}

static bool free_item(PyObject *parts) {
    PyObject *item = call_once(part_of(parts, POP_GARBAGE), NULL);
    PyObject *release = item ? PyTuple_GetItem(item, 0) : NULL;
    PyObject *handle = release ? PyTuple_GetItem(item, 1) : NULL;
    bool is_freed = handle != NULL;
    if (handle && release == package.release)
        core.td_release(PyLong_AsVoidPtr(handle));
    else if (handle)
        is_freed = has_returned(call_once(Py_NewRef(release), handle));
    Py_XDECREF(item);
    return is_freed;
}

// The td_context, after freeing what Python has collected; NULL if it is closed, or with an exception.
static td_context *open_context(PyObject *parts) {
    while (Py_SIZE(parts) && PyObject_Size(PyList_GetItem(parts, GARBAGE)) > 0)
        if (!free_item(parts)) return NULL;
    return Py_SIZE(parts) ? PyLong_AsVoidPtr(PyList_GetItem(parts, HANDLE)) : NULL;
}

bool frame_enter(frame *self, PyObject *device) {
    *self = (frame){.device = device, .context = PyObject_GetAttr(device, package.names._context)};
    PyObject *parts = self->context ? PyObject_GetAttr(self->context, package.names.parts) : NULL;
    self->unlock = part_of(parts, UNLOCK);
    if (!has_returned(call_once(part_of(parts, LOCK), NULL))) {
        Py_XDECREF(self->context);
        Py_XDECREF(self->unlock);
        Py_XDECREF(parts);
        return false;
    }
    Py_INCREF(device);
    td_context *context = open_context(parts);
    Py_DECREF(parts);
    if (context)
        self->scope = core.td_scope_begin(context);
    else
        frame_leave(self);
    return context != NULL;
}

void frame_leave(frame *self) {
    PyObject *kind, *value, *trace;
    core.td_scope_end(self->scope, NULL);
    PyErr_Fetch(&kind, &value, &trace);
    has_returned(call_once(self->unlock, NULL));
    PyErr_Restore(kind, value, trace);
    Py_DECREF(self->context);
    Py_DECREF(self->device);
}

td_tensor *tensor_of(const frame *self, PyObject *x) {
    if (GET(x, _device) != self->device) return NULL;
    PyObject *storage = GET(x, _storage);
    if (storage != Py_None && PyObject_Not(GET(x, _is_variable))) {
        PyObject *variable = PyObject_GetAttr(storage, package.names.variable);
        Py_XDECREF(variable);
        if (variable != Py_None) return NULL;
    }
    return PyLong_AsVoidPtr(GET(x, _handle));
}

PyObject *raise_error(const td_error *error) {
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)error, sizeof *error);
    PyObject *exception = bytes ? PyObject_CallFunctionObjArgs(package.exception, bytes, NULL) : NULL;
    if (exception) PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(bytes);
    Py_XDECREF(exception);
    return NULL;
}

PyObject *adopt(const frame *self, td_tensor *tensor, bool follows) {
    bool is_variable = core.td_is_variable(tensor);
    if (is_variable && !follows) tensor = core.td_snapshot(tensor);
    td_error error;
    if (core.td_check(tensor, &error) != TD_OK) return raise_error(&error);

    PyObject *recording = PyObject_GetAttr(self->context, package.names.recording);
    PyObject *handle = recording ? PyLong_FromVoidPtr(tensor) : NULL;
    PyObject *code = handle ? PyLong_FromLong(core.td_dtype_of(tensor)) : NULL;
    PyObject *x = code ? PyType_GenericAlloc((PyTypeObject *)package.Array, 0) : NULL;
    if (x) {
        core.td_retain(tensor);
        SET(x, _device, self->device);
        SET(x, _handle, handle);
        SET(x, _is_variable, is_variable && follows ? Py_True : Py_False);
        SET(x, _code, code);
        SET(x, _shape, Py_None);
        SET(x, _storage, Py_None);
        SET(x, _writable, Py_True);
        SET(x, _recording, recording);
    }
    Py_XDECREF(recording);
    Py_XDECREF(handle);
    Py_XDECREF(code);
    return x;
}

PyObject *shortcut_describe(PyObject *Py_UNUSED(detail), PyObject *const *values, Py_ssize_t count,
                            PyObject *keywords) {
    frame self;
    if (count != 1 || keywords || !is_array(values[0]) || !frame_enter(&self, GET(values[0], _device)))
        return DECLINED;
    td_tensor *tensor = PyLong_AsVoidPtr(GET(values[0], _handle));
    td_dims dims = core.td_shape(tensor);
    PyObject *code = PyLong_FromLong(core.td_dtype_of(tensor));
    PyObject *shape = code ? PyTuple_New(dims.count) : NULL;
    for (int axis = 0; shape && axis < dims.count; axis++) {
        PyObject *length = PyLong_FromLongLong(dims.values[axis]);
        if (length)
            PyTuple_SetItem(shape, axis, length);
        else
            Py_CLEAR(shape);
    }
    if (shape) {
        SET(values[0], _code, code);
        SET(values[0], _shape, shape);
    }
    Py_XDECREF(code);
    frame_leave(&self);
    return shape;
}

// A finalizer can run on any thread, in the middle of any call, so it only adds to the queue.
PyObject *shortcut_finalize(PyObject *Py_UNUSED(detail), PyObject *const *values, Py_ssize_t count,
                            PyObject *keywords) {
    if (count != 1 || keywords || !is_array(values[0])) return DECLINED;
    PyObject *context = PyObject_GetAttr(GET(values[0], _device), package.names._context);
    PyObject *parts = context ? PyObject_GetAttr(context, package.names.parts) : NULL;
    PyObject *item = parts ? PyTuple_Pack(2, package.release, GET(values[0], _handle)) : NULL;
    PyObject *result = item ? call_once(part_of(parts, PUSH_GARBAGE), item) : NULL;
    Py_XDECREF(context);
    Py_XDECREF(parts);
    Py_XDECREF(item);
    return result;
}
