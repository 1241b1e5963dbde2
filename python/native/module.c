/* The module object, and the functions that need no table. */
#include "native.h"

static PyObject *version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyUnicode_FromString(PARKA_VERSION);
}

static PyObject *parse_size(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *text;
    uint64_t bytes;
    parka_error err;
    if (!PyArg_ParseTuple(args, "y", &text)) return NULL;
    parka_status rc = parka_parse_size(text, &bytes, &err);
    return rc ? raise_error(rc, err.message) : PyLong_FromUnsignedLongLong(bytes);
}

static PyMethodDef functions[] = {
    {"version", version, METH_NOARGS, NULL},
    {"parse_size", parse_size, METH_VARARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT(misc-use-internal-linkage): the interpreter looks it up by name. */
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "parka._native", .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, table_functions) || PyModule_AddFunctions(module, write_functions) ||
                   PyModule_AddFunctions(module, read_functions) || PyModule_AddFunctions(module, service_functions) ||
                   PyModule_AddFunctions(module, task_functions) || PyModule_AddFunctions(module, ingest_functions) ||
                   PyModule_AddFunctions(module, mirror_functions) || PyModule_AddFunctions(module, monitor_functions)))
        Py_CLEAR(module);
    if (module && PyModule_AddFunctions(module, define_functions)) Py_CLEAR(module);
    return module;
}
