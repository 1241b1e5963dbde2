/* Table services and verification. Like writes, they run without the GIL and heed signals. */
#include "native.h"

#include <stdio.h>

static PyObject *call_end(PyThreadState *thread, parka_status rc, char *json, const parka_error *err) {
    PyEval_RestoreThread(thread);
    end_progress();
    if (!rc && !PyErr_Occurred()) return from_text(json);
    parka_text_free(json);
    return PyErr_Occurred() ? NULL : raise_error(rc, err->message);
}

void keep_notice(void *user_data, const char *message) {
    parka_error *notice = user_data;
    (void)snprintf(notice->message, sizeof notice->message, "%s", message);
}

/* Gives the report, and the warning or b"". */
static PyObject *table_service(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_service_options options = PARKA_SERVICE_OPTIONS_INIT;
    int service, dry_run, schedule_only, orphans;
    python_executor executor = {0};
    if (!PyArg_ParseTuple(args, "O&ippO&O&Ip|O&O&O&", to_table, &table, &service, &dry_run, &schedule_only, to_text,
                          &options.timestamp, to_text, &options.sort_by, &options.retain_commits, &orphans, to_executor,
                          &executor, to_text, &options.indexes, to_text, &options.column))
        return NULL;
    char *json = NULL;
    parka_error err, notice = {0};
    PyThreadState *thread = PyEval_SaveThread();
    options.service = (parka_service)service;
    options.dry_run = dry_run;
    options.schedule_only = schedule_only;
    options.orphans = orphans;
    options.executor = executor_bind(&executor, &thread);
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    options.on_notice = keep_notice;
    options.notice_data = &notice;
    parka_status rc = parka_table_service(table, &options, &json, &err);
    PyObject *report = call_end(thread, rc, json, &err);
    return report ? Py_BuildValue("Ny", report, notice.message) : NULL;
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

/* Gives the warning, or "". */
static PyObject *table_publish(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_publish_options options = PARKA_PUBLISH_OPTIONS_INIT;
    int drop;
    if (!PyArg_ParseTuple(args, "O&O&O&O&p", to_table, &table, to_text, &options.formats, to_text, &options.catalog,
                          to_text, &options.name, &drop))
        return NULL;

    char *warning = NULL;
    parka_error err, notice = {0};
    PyThreadState *thread = PyEval_SaveThread();
    options.drop = drop;
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    options.on_notice = keep_notice;
    options.notice_data = &notice;
    parka_status rc = parka_table_publish(table, &options, &err);
    if (!rc) rc = parka_text_escape(notice.message, false, &warning, &err);
    return call_end(thread, rc, warning, &err);
}

static PyObject *change_properties(parka_table *table, const parka_option *changes, size_t count) {
    parka_property_options options = PARKA_PROPERTY_OPTIONS_INIT;
    char *warning = NULL;
    parka_error err, notice = {0};
    PyThreadState *thread = PyEval_SaveThread();
    options.progress = run_signal_handlers;
    options.progress_data = &thread;
    options.on_notice = keep_notice;
    options.notice_data = &notice;
    parka_status rc = parka_table_set_properties(table, changes, count, &options, &err);
    if (!rc) rc = parka_text_escape(notice.message, false, &warning, &err);
    return call_end(thread, rc, warning, &err);
}

/* Gives the warning, or "". */
static PyObject *table_set_properties(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    option_list set = {0};
    text_list unset = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&", to_table, &table, to_option_list, &set, to_text_list, &unset)) {
        size_t count = set.count + unset.count;
        parka_option *changes = PyMem_Calloc(count + 1, sizeof *changes);
        for (size_t i = 0; changes && i < count; i++)
            changes[i] = i < set.count ? set.items[i] : (parka_option){unset.items[i - set.count], NULL};
        result = changes ? change_properties(table, changes, count) : PyErr_NoMemory();
        PyMem_Free(changes);
    }
    PyMem_Free(set.items);
    PyMem_Free((void *)unset.items);
    return result;
}

static PyObject *table_iceberg_metadata(PyObject *Py_UNUSED(module), PyObject *capsule) {
    parka_table *table;
    char *uri;
    parka_error err;
    parka_status rc;
    if (!to_table(capsule, &table)) return NULL;
    WITHOUT_GIL(rc = parka_table_iceberg_metadata(table, &uri, &err));
    return rc ? raise_error(rc, err.message) : from_text(uri);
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
    {"table_publish", table_publish, METH_VARARGS, NULL},
    {"table_set_properties", table_set_properties, METH_VARARGS, NULL},
    {"table_iceberg_metadata", table_iceberg_metadata, METH_O, NULL},
    {"table_verify", table_verify, METH_O, NULL},
    {0},
};
