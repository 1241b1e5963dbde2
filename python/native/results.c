/* What parka.h returns, as Python objects. Arrow structs become capsules by Arrow's PyCapsule interface. */
#include "native.h"

static PyObject *decode(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *raise_error(parka_status rc, const char *message) {
    PyObject *errors = PyImport_ImportModule("parka._errors");
    PyObject *class = errors ? PyObject_CallMethod(errors, "error_class", "i", (int)rc) : NULL;
    PyObject *text = class ? decode(message) : NULL;
    if (text) PyErr_SetObject(class, text);
    Py_XDECREF(text);
    Py_XDECREF(class);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *from_text(char *text) {
    PyObject *result = decode(text);
    parka_text_free(text);
    return result;
}

PyObject *from_commit(const parka_commit *commit, const parka_error *service_error) {
    PyObject *warning = commit->service_status ? decode(service_error->message) : Py_NewRef(Py_None);
    return Py_BuildValue("(ssLLLLLN)", commit->requested_time, commit->completion_time, (long long)commit->num_inserts,
                         (long long)commit->num_updates, (long long)commit->num_deletes, (long long)commit->num_late,
                         (long long)commit->num_moved, warning);
}

static void table_dropped(PyObject *capsule) { parka_table_free(PyCapsule_GetPointer(capsule, TABLE_CAPSULE)); }
static void scan_dropped(PyObject *capsule) { parka_scan_free(PyCapsule_GetPointer(capsule, SCAN_CAPSULE)); }

PyObject *from_table(parka_table *table) {
    PyObject *capsule = PyCapsule_New(table, TABLE_CAPSULE, table_dropped);
    if (!capsule) parka_table_free(table);
    return capsule;
}

PyObject *from_scan(parka_scan *scan) {
    PyObject *capsule = PyCapsule_New(scan, SCAN_CAPSULE, scan_dropped);
    if (!capsule) parka_scan_free(scan);
    return capsule;
}

/* A capsule around a copy of `value`, which `dropped` frees. */
static PyObject *capsule_of_copy(const void *value, size_t size, const char *name, PyCapsule_Destructor dropped) {
    void *copy = PyMem_Malloc(size);
    if (!copy) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(memcpy(copy, value, size), name, dropped);
    if (!capsule) PyMem_Free(copy);
    return capsule;
}

/* The three Arrow structs are owned in the same way, but share no type. */
#define DEFINE_ARROW_CAPSULE(function, tag, name)                                                                      \
    static void function##_dropped(PyObject *capsule) {                                                                \
        struct tag *value = PyCapsule_GetPointer(capsule, name);                                                       \
        if (value->release) value->release(value);                                                                     \
        PyMem_Free(value);                                                                                             \
    }                                                                                                                  \
    PyObject *function(struct tag *value) {                                                                            \
        PyObject *capsule = capsule_of_copy(value, sizeof *value, name, function##_dropped);                           \
        if (!capsule) value->release(value);                                                                           \
        return capsule;                                                                                                \
    }

DEFINE_ARROW_CAPSULE(from_schema, ArrowSchema, SCHEMA_CAPSULE)
DEFINE_ARROW_CAPSULE(from_array, ArrowArray, ARRAY_CAPSULE)
DEFINE_ARROW_CAPSULE(from_stream, ArrowArrayStream, STREAM_CAPSULE)
