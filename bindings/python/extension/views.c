// _views.view, and Array.__getitem__ for keys of slices, integers, None and an ellipsis.
#include "extension.h"

static bool is_row_major(const td_tensor *tensor) {
    td_dims shape = core.td_shape(tensor), strides = core.td_strides(tensor);
    int64_t expected = 1;
    for (int axis = shape.count - 1; axis >= 0; axis--) {
        if (shape.values[axis] != 1 && strides.values[axis] != expected) return false;
        expected *= shape.values[axis];
    }
    return true;
}

// The tensor of `x`, which now has a Storage for its views to share; NULL if Python must arrange that.
static td_tensor *share(const frame *self, PyObject *x) {
    td_tensor *tensor = tensor_of(self, x);
    if (!tensor || GET(x, _storage) != Py_None) return tensor;
    PyObject *storage = is_row_major(tensor) ? PyObject_CallFunctionObjArgs(package.Storage, x, NULL) : NULL;
    if (!storage) return NULL;
    SET(x, _storage, storage);
    Py_DECREF(storage);
    return tensor;
}

static PyObject *adopt_view(const frame *self, PyObject *x, const td_tensor *base, td_tensor *view) {
    PyObject *result = adopt(self, view, true);
    if (result && core.td_shares_storage(base, view)) {
        SET(result, _storage, GET(x, _storage));
        SET(result, _writable, GET(x, _writable));
        SET(result, _recording, GET(x, _recording));
    }
    return result;
}

static bool note_order(PyObject *x, PyObject *view, PyObject *permuting, PyObject *name) {
    PyObject *storage = GET(x, _storage);
    int permutes = GET(view, _storage) == storage ? PySequence_Contains(permuting, name) : 0;
    return permutes == 0 ||
           (permutes > 0 && PyObject_SetAttr(storage, package.names.is_permuted, Py_True) == 0);
}

PyObject *shortcut_view(PyObject *permuting, PyObject *const *values, Py_ssize_t count, PyObject *keywords) {
    if (count < 2 || keywords || !is_array(values[1])) return DECLINED;
    const c_function *function = find_function(values[0]);
    frame self;
    if (!function || !function->gives_tensor || !frame_enter(&self, GET(values[1], _device))) return DECLINED;
    td_tensor *base = share(&self, values[1]), *view;
    PyObject *result = DECLINED;
    if (base && invoke(&self, function, values + 1, count - 1, &view))
        result = adopt_view(&self, values[1], base, view);
    if (result && !note_order(values[1], result, permuting, values[0])) Py_CLEAR(result);
    frame_leave(&self);
    return result;
}

enum { LONGEST_KEY = 2 * TD_MAX_RANK };

typedef struct key {
    PyObject *items[LONGEST_KEY];
    int count, integers, slices, ellipses;
} key;

static bool read_key(PyObject *value, key *result) {
    bool is_tuple = PyTuple_CheckExact(value);
    if (is_tuple && Py_SIZE(value) > LONGEST_KEY) return false;
    result->count = is_tuple ? (int)Py_SIZE(value) : 1;
    result->integers = result->slices = result->ellipses = 0;
    for (int i = 0; i < result->count; i++) {
        PyObject *item = result->items[i] = is_tuple ? PyTuple_GetItem(value, i) : value;
        if (PyLong_CheckExact(item))
            result->integers++;
        else if (PySlice_Check(item))
            result->slices++;
        else if (item == Py_Ellipsis)
            result->ellipses++;
        else if (item != Py_None)
            return false;
    }
    return result->ellipses <= 1;
}

// The three ends of each slice, read before the lock is taken, since an end's __index__ can do anything.
static bool read_positions(const key *self, Py_ssize_t positions[][3]) {
    for (int i = 0; i < self->count; i++) {
        Py_ssize_t *ends = positions[i];
        if (PyLong_CheckExact(self->items[i]))
            ends[0] = PyLong_AsSsize_t(self->items[i]);
        else if (PySlice_Check(self->items[i]))
            PySlice_Unpack(self->items[i], &ends[0], &ends[1], &ends[2]);
        if (PyErr_Occurred()) {
            PyErr_Clear();
            return false;
        }
    }
    return true;
}

// NULL, or poison, where Python has the better message.
static td_tensor *apply_key(td_tensor *base, const key *self, Py_ssize_t positions[][3]) {
    int spare = core.td_rank(base) - self->integers - self->slices, axis = 0;
    if (spare < 0) return NULL;
    td_tensor *view = base;
    for (int i = 0; i < self->count; i++) {
        const Py_ssize_t *ends = positions[i];
        if (self->items[i] == Py_Ellipsis) {
            axis += spare;
        } else if (self->items[i] == Py_None) {
            view = core.td_expand_dims(view, axis++);
        } else if (PySlice_Check(self->items[i])) {
            // An end that is far out must not become TD_OPEN.
            int64_t start = ends[0] == TD_OPEN ? ends[0] + 1 : ends[0];
            bool is_whole = start == 0 && ends[1] == PY_SSIZE_T_MAX && ends[2] == 1;
            if (!is_whole)
                view = core.td_slice(view, axis, start, ends[1] == TD_OPEN && ends[2] > 0 ? 0 : ends[1],
                                     ends[2]);
            axis++;
        } else {
            view = core.td_select(view, axis, ends[0]);
        }
    }
    return view;
}

PyObject *shortcut_get_item(PyObject *Py_UNUSED(detail), PyObject *const *values, Py_ssize_t count,
                            PyObject *keywords) {
    key parsed;
    Py_ssize_t positions[LONGEST_KEY][3];
    frame self;
    if (count != 2 || keywords || !is_array(values[0]) || !read_key(values[1], &parsed) ||
        !read_positions(&parsed, positions) || !frame_enter(&self, GET(values[0], _device)))
        return DECLINED;
    td_tensor *base = tensor_of(&self, values[0]);
    // With an integer for each axis, NumPy gives a scalar and not a view.
    bool is_element = base && parsed.integers == parsed.count && parsed.count == core.td_rank(base);
    td_tensor *view =
        is_element || (base && share(&self, values[0])) ? apply_key(base, &parsed, positions) : NULL;
    PyObject *result = DECLINED;
    if (view && core.td_check(view, NULL) == TD_OK)
        result =
            is_element ? adopt(&self, core.td_copy(view), false) : adopt_view(&self, values[0], base, view);
    frame_leave(&self);
    return result;
}
