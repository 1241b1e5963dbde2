/* Table services and verification. Like writes, they run without the GIL and heed signals. */
#include "native.h"

static PyObject *call_end(PyThreadState *thread, parka_status rc, char *json, const parka_error *err) {
    PyEval_RestoreThread(thread);
    end_progress();
    if (!rc && !PyErr_Occurred()) return from_text(json);
    parka_text_free(json);
    return PyErr_Occurred() ? NULL : raise_error(rc, err->message);
}

static PyObject *table_service(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_service_options options = PARKA_SERVICE_OPTIONS_INIT;
    int service, dry_run, schedule_only, orphans;
    python_executor executor = {0};
    if (!PyArg_ParseTuple(args, "O&ippO&O&Ip|O&O&", to_table, &table, &service, &dry_run, &schedule_only, to_text,
                          &options.timestamp, to_text, &options.sort_by, &options.retain_commits, &orphans, to_executor,
                          &executor, to_text, &options.indexes))
        return NULL;
    char *json = NULL;
    parka_error err;
    PyThreadState *thread = PyEval_SaveThread();
    options.service = (parka_service)service;
    options.dry_run = dry_run;
    options.schedule_only = schedule_only;
    options.orphans = orphans;
    options.executor = executor_bind(&executor, &thread);
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    parka_status rc = parka_table_service(table, &options, &json, &err);
    return call_end(thread, rc, json, &err);
}

static PyObject *table_erase(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_erase_options options = PARKA_ERASE_OPTIONS_INIT;
    const char *filter;
    int dry_run;
    if (!PyArg_ParseTuple(args, "O&O&p", to_table, &table, to_text, &filter, &dry_run)) return NULL;

    char *json = NULL;
    parka_error err;
    PyThreadState *thread = PyEval_SaveThread();
    options.dry_run = dry_run;
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    parka_status rc = parka_table_erase(table, filter, &options, &json, &err);
    return call_end(thread, rc, json, &err);
}

static PyObject *table_verify(PyObject *Py_UNUSED(module), PyObject *capsule) {
    parka_table *table;
    parka_verify_options options = PARKA_VERIFY_OPTIONS_INIT;
    char *json = NULL;
    parka_error err;
    if (!to_table(capsule, &table)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    parka_status rc = parka_table_verify(table, &options, &json, &err);
    return call_end(thread, rc, json, &err);
}

PyMethodDef service_functions[] = {
    {"table_service", table_service, METH_VARARGS, NULL},
    {"table_erase", table_erase, METH_VARARGS, NULL},
    {"table_verify", table_verify, METH_O, NULL},
    {0},
};
