// Arrays and their device's lock: Context.__enter__, _call.adopt, Array._describe and Array.__del__.
#include "extension.h"

static bool call_method(PyObject *object, PyObject *name, PyObject *value) {
    PyObject *result = PyObject_CallMethodObjArgs(object, name, value, NULL);
    Py_XDECREF(result);
    return result != NULL;
}

static bool free_item(PyObject *garbage) {
    PyObject *item = PyObject_CallMethodObjArgs(garbage, package.names.popleft, NULL);
    PyObject *release = item ? PyTuple_GetItem(item, 0) : NULL;
    PyObject *handle = release ? PyTuple_GetItem(item, 1) : NULL;
    if (handle && release == package.release)
        core.td_release(PyLong_AsVoidPtr(handle));
    else if (handle)
        Py_XDECREF(PyObject_CallFunctionObjArgs(release, handle, NULL));
    Py_XDECREF(item);
    return !PyErr_Occurred();
}

// The td_context, after freeing what Python has collected; NULL if it is closed, or with an exception.
static td_context *open_context(PyObject *context) {
    PyObject *garbage = PyObject_GetAttr(context, package.names.garbage);
    bool is_collected = garbage != NULL;
    while (is_collected && PyObject_Size(garbage) > 0) is_collected = free_item(garbage);
    PyObject *end = is_collected ? PyObject_GetAttr(context, package.names._end) : NULL;
    PyObject *handle = end == Py_None ? PyObject_GetAttr(context, package.names.handle) : NULL;
    td_context *result = handle ? PyLong_AsVoidPtr(handle) : NULL;
    Py_XDECREF(garbage);
    Py_XDECREF(end);
    Py_XDECREF(handle);
    return result;
}

bool frame_enter(frame *self, PyObject *device) {
    *self = (frame){.device = device, .context = PyObject_GetAttr(device, package.names._context)};
    self->lock = self->context ? PyObject_GetAttr(self->context, package.names._lock) : NULL;
    if (!self->lock || !call_method(self->lock, package.names.acquire, NULL)) {
        Py_XDECREF(self->context);
        Py_XDECREF(self->lock);
        return false;
    }
    Py_INCREF(device);
    td_context *context = open_context(self->context);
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
    call_method(self->lock, package.names.release, NULL);
    PyErr_Restore(kind, value, trace);
    Py_DECREF(self->lock);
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
    PyObject *garbage = context ? PyObject_GetAttr(context, package.names.garbage) : NULL;
    PyObject *item = garbage ? PyTuple_Pack(2, package.release, GET(values[0], _handle)) : NULL;
    bool is_queued = item && call_method(garbage, package.names.append, item);
    Py_XDECREF(context);
    Py_XDECREF(garbage);
    Py_XDECREF(item);
    return is_queued ? Py_NewRef(Py_None) : NULL;
}
