// The module _treadle: `configure`, and the type `Shortcut`.
#include <string.h>

#include "extension.h"

core_functions core;
package_objects package;

static PyObject *rows_by_name, *method_type;

static any_function address_of(const char *name) {
    PyObject *number = PyObject_CallFunction(package.address_of, "s", name);
    void *address = number ? PyLong_AsVoidPtr(number) : NULL;
    Py_XDECREF(number);
    return (any_function)address;
}

c_function *find_function(PyObject *name) {
    PyObject *row = PyDict_GetItem(rows_by_name, name);
    if (!row) return NULL;
    c_function *function = &c_functions[PyLong_AsSsize_t(row)];
    if (!function->address) function->address = address_of(function->name);
    return function->address ? function : NULL;
}

static bool index_functions(void) {
    rows_by_name = PyDict_New();
    bool is_indexed = rows_by_name != NULL;
    for (Py_ssize_t i = 0; is_indexed && c_functions[i].name; i++) {
        PyObject *row = PyLong_FromSsize_t(i);
        is_indexed = row && PyDict_SetItemString(rows_by_name, c_functions[i].name, row) == 0;
        Py_XDECREF(row);
    }
    return is_indexed;
}

// Each of these is true unless it has raised.
#define TAKE_OBJECT(name) &&(package.name = PyObject_GetAttrString(objects, #name))
#define TAKE_SLOT(name) &&(package.slots.name = PyObject_GetAttrString(package.Array, #name))
#define TAKE_NAME(name) &&(package.names.name = PyUnicode_InternFromString(#name))
#define TAKE_FUNCTION(name) &&(core.name = (__typeof__(core.name))address_of(#name))

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *objects) {
    bool is_taken = index_functions() PACKAGE_OBJECTS(TAKE_OBJECT) ARRAY_SLOTS(TAKE_SLOT)
        ATTRIBUTES(TAKE_NAME) CORE_FUNCTIONS(TAKE_FUNCTION);
    method_type = is_taken ? PyObject_GetAttrString(objects, "MethodType") : NULL;
    if (!method_type) return NULL;
    package.get_slot = (descrgetfunc)PyType_GetSlot(&PyMemberDescr_Type, Py_tp_descr_get);
    package.set_slot = (descrsetfunc)PyType_GetSlot(&PyMemberDescr_Type, Py_tp_descr_set);
    Py_RETURN_NONE;
}

typedef struct shortcut {
    PyObject ob_base;
    shortcut_function *function;
    PyObject *definition, *detail;
} shortcut;

static PyObject *shortcut_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords)) {
    static const struct {
        const char *kind;
        shortcut_function *function;
    } kinds[] = {
        {"call", shortcut_call},         {"run", shortcut_run},
        {"operator", shortcut_operator}, {"reflected operator", shortcut_reflected_operator},
        {"view", shortcut_view},         {"get item", shortcut_get_item},
        {"describe", shortcut_describe}, {"finalize", shortcut_finalize},
    };
    const char *kind;
    PyObject *definition, *detail;
    if (!PyArg_ParseTuple(arguments, "sOO", &kind, &definition, &detail)) return NULL;
    for (size_t i = 0; method_type && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(kinds[i].kind, kind) != 0) continue;
        shortcut *self = (shortcut *)PyType_GenericAlloc(type, 0);
        if (!self) return NULL;
        self->function = kinds[i].function;
        self->definition = Py_NewRef(definition);
        self->detail = Py_NewRef(detail);
        return (PyObject *)self;
    }
    return PyErr_Format(PyExc_ValueError, "there is no shortcut '%s', or configure has not run", kind);
}

static void shortcut_free(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    Py_DECREF(((shortcut *)object)->definition);
    Py_DECREF(((shortcut *)object)->detail);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *shortcut_try(PyObject *object, PyObject *arguments, PyObject *keywords) {
    const shortcut *self = (shortcut *)object;
    PyObject *values[MOST_PARAMETERS + 1], *result = DECLINED;
    Py_ssize_t count = Py_SIZE(arguments);
    if (count <= MOST_PARAMETERS + 1) {
        for (Py_ssize_t i = 0; i < count; i++) values[i] = PyTuple_GetItem(arguments, i);
        result =
            self->function(self->detail, values, count, keywords && PyDict_Size(keywords) ? keywords : NULL);
    }
    return result || PyErr_Occurred() ? result : PyObject_Call(self->definition, arguments, keywords);
}

// In a class, a shortcut binds as a function does.
static PyObject *shortcut_bind(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(type)) {
    return instance ? PyObject_CallFunctionObjArgs(method_type, self, instance, NULL) : Py_NewRef(self);
}

// `inspect` and `help` find the definition's name and signature.
static PyObject *shortcut_attribute(PyObject *self, PyObject *name) {
    PyObject *definition = ((shortcut *)self)->definition;
    if (PyUnicode_CompareWithASCIIString(name, "__wrapped__") == 0) return Py_NewRef(definition);
    bool is_own = PyUnicode_CompareWithASCIIString(name, "__class__") == 0 ||
                  PyUnicode_CompareWithASCIIString(name, "__call__") == 0 ||
                  PyUnicode_CompareWithASCIIString(name, "__get__") == 0;
    return is_own ? PyObject_GenericGetAttr(self, name) : PyObject_GetAttr(definition, name);
}

static PyType_Spec shortcut_type = {
    .name = "_treadle.Shortcut",
    .basicsize = sizeof(shortcut),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_METHOD_DESCRIPTOR,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, (void *)shortcut_new},
            {Py_tp_dealloc, (void *)shortcut_free},
            {Py_tp_call, (void *)shortcut_try},
            {Py_tp_descr_get, (void *)shortcut_bind},
            {Py_tp_getattro, (void *)shortcut_attribute},
            {0},
        },
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_treadle",
    .m_size = -1,
    .m_methods = (PyMethodDef[]){{"configure", configure, METH_O, NULL}, {0}},
};

PyMODINIT_FUNC PyInit__treadle(void) { // NOLINT(bugprone-reserved-identifier): Python chooses this name.
    PyObject *module = PyModule_Create(&definition);
    PyObject *type = module ? PyType_FromSpec(&shortcut_type) : NULL;
    if (!type || PyModule_AddObjectRef(module, "Shortcut", type) != 0) Py_CLEAR(module);
    Py_XDECREF(type);
    return module;
}
