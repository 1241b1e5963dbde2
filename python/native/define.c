/* Constraints, and dropping a table. Like writes, they run without the GIL and heed signals. */
#include "native.h"

static PyObject *call_end(PyThreadState *thread, parka_status rc, const parka_error *err) {
    PyEval_RestoreThread(thread);
    end_progress();
    if (PyErr_Occurred()) return NULL;
    return rc ? raise_error(rc, err->message) : Py_NewRef(Py_None);
}

/* With no condition, it is NOT NULL on the column `name`. */
static PyObject *table_constrain(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *name, *condition;
    if (!PyArg_ParseTuple(args, "O&yO&", to_table, &table, &name, to_text, &condition)) return NULL;

    parka_constraint_options options = PARKA_CONSTRAINT_OPTIONS_INIT;
    parka_error err;
    PyThreadState *thread = PyEval_SaveThread();
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    parka_status rc = condition ? parka_table_add_constraint(table, name, condition, &options, &err)
                                : parka_table_set_not_null(table, name, &options, &err);
    return call_end(thread, rc, &err);
}

static PyObject *table_drop_constraint(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *name;
    int if_exists;
    parka_error err;
    if (!PyArg_ParseTuple(args, "O&yp", to_table, &table, &name, &if_exists)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return call_end(thread, parka_table_drop_constraint(table, name, if_exists, &err), &err);
}

static PyObject *table_drop_not_null(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *column;
    parka_error err;
    if (!PyArg_ParseTuple(args, "O&y", to_table, &table, &column)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    return call_end(thread, parka_table_drop_not_null(table, column, &err), &err);
}

/* Gives where the table is kept or None, and the warning or b"". */
static PyObject *table_drop(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    int purge;
    if (!PyArg_ParseTuple(args, "O&p", to_table, &table, &purge)) return NULL;

    parka_drop_options options = PARKA_DROP_OPTIONS_INIT;
    parka_error err, notice = {0};
    char *kept_uri;
    PyThreadState *thread = PyEval_SaveThread();
    options.purge = purge;
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    options.on_notice = keep_notice;
    options.notice_data = &notice;

    PyObject *none = call_end(thread, parka_table_drop(table, &options, &kept_uri, &err), &err);
    PyObject *result = none ? Py_BuildValue("yy", kept_uri, notice.message) : NULL;
    Py_XDECREF(none);
    parka_text_free(kept_uri);
    return result;
}

PyMethodDef define_functions[] = {
    {"table_constrain", table_constrain, METH_VARARGS, NULL},
    {"table_drop_constraint", table_drop_constraint, METH_VARARGS, NULL},
    {"table_drop_not_null", table_drop_not_null, METH_VARARGS, NULL},
    {"table_drop", table_drop, METH_VARARGS, NULL},
    {0},
};
