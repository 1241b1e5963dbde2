/* The ingest. */
#include "native.h"

typedef struct {
    callbacks python;
    parka_open_options open_options;
    parka_ingest_options options;
} ingest_call;

static void on_commit(void *user_data, const parka_ingest_commit *made) {
    callbacks *call = user_data;
    parka_commit commit = made->commit;
    commit.service_status = PARKA_OK; /* A notice has told of it. */
    PyEval_RestoreThread(call->thread);
    callbacks_leave(call, PyObject_CallFunction(call->on_commit, "NKKLs", from_commit(&commit, NULL),
                                                (unsigned long long)made->num_records,
                                                (unsigned long long)made->num_quarantined, (long long)made->lag,
                                                made->checkpoint));
}

static int to_ingest_options(PyObject *object, void *out_options) {
    parka_ingest_options *out = out_options;
    option_list kafka = {0}, files = {0};
    unsigned long long commit_every_ms = 0;
    int once = 0, skip_lost = 0, on_error = 0, retry = 0;
    int ok =
        PyArg_Parse(object, "(O&O&O&O&O&O&O&KppiO&O&O&p)", to_text, &out->kafka, to_text, &out->topic, to_option_list,
                    &kafka, to_text, &out->folder, to_text, &out->format, to_option_list, &files, to_text, &out->name,
                    &commit_every_ms, &once, &skip_lost, &on_error, to_text, &out->quarantine_uri, to_text,
                    &out->schema_registry, to_text, &out->unavailable_value, &retry);
    out->kafka_options = kafka.items;
    out->num_kafka_options = kafka.count;
    out->file_options = files.items;
    out->num_file_options = files.count;
    out->commit_every_ms = commit_every_ms;
    out->once = once;
    out->retry_quarantine = retry;
    out->skip_lost = skip_lost;
    out->on_error = (parka_on_error)on_error;
    return ok;
}

static void call_begin(ingest_call *call) {
    *call = (ingest_call){.open_options = PARKA_OPEN_OPTIONS_INIT, .options = PARKA_INGEST_OPTIONS_INIT};
    call->options.proceed = callbacks_proceed;
    call->options.user_data = &call->python;
}

/* Whether the call succeeded. */
static bool call_end(ingest_call *call, parka_status rc, const parka_error *err) {
    callbacks_end(&call->python, rc, err);
    open_options_clear(&call->open_options);
    PyMem_Free((void *)call->options.kafka_options);
    PyMem_Free((void *)call->options.file_options);
    return !PyErr_Occurred();
}

static PyObject *ingest(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    parka_layout layout = PARKA_LAYOUT_INIT;
    parka_ingest_totals totals = {0};
    parka_error err = {0};
    parka_status rc = PARKA_OK;
    ingest_call call;
    call_begin(&call);
    call.options.on_commit = on_commit;
    call.options.on_notice = callbacks_notice;
    if (PyArg_ParseTuple(args, "yO&O&O&OOOO&", &uri, to_layout, &layout, to_open_options, &call.open_options,
                         to_ingest_options, &call.options, &call.python.stop, &call.python.on_commit,
                         &call.python.on_notice, to_job, &call.options.job)) {
        call.python.thread = PyEval_SaveThread();
        rc = parka_ingest(uri, &layout, &call.open_options, &call.options, &totals, &err);
    }
    if (!call_end(&call, rc, &err)) return NULL;
    return Py_BuildValue("(KKKL)", (unsigned long long)totals.num_commits, (unsigned long long)totals.num_records,
                         (unsigned long long)totals.num_quarantined, (long long)totals.lag);
}

static PyObject *ingest_lag(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    int64_t lag = 0;
    parka_error err = {0};
    parka_status rc = PARKA_OK;
    ingest_call call;
    call_begin(&call);
    if (PyArg_ParseTuple(args, "yO&O&O", &uri, to_open_options, &call.open_options, to_ingest_options, &call.options,
                         &call.python.stop)) {
        call.python.thread = PyEval_SaveThread();
        rc = parka_ingest_lag(uri, &call.open_options, &call.options, &lag, &err);
    }
    return call_end(&call, rc, &err) ? PyLong_FromLongLong(lag) : NULL;
}

static PyObject *ingest_status(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    char *text = NULL;
    parka_error err = {0};
    parka_status rc = PARKA_OK;
    ingest_call call;
    call_begin(&call);
    if (PyArg_ParseTuple(args, "yO&O&O", &uri, to_open_options, &call.open_options, to_ingest_options, &call.options,
                         &call.python.stop)) {
        call.python.thread = PyEval_SaveThread();
        rc = parka_ingest_status(uri, &call.open_options, &call.options, &text, &err);
    }
    if (call_end(&call, rc, &err)) return from_text(text);
    parka_text_free(text);
    return NULL;
}

PyMethodDef ingest_functions[] = {
    {"ingest", ingest, METH_VARARGS, NULL},
    {"ingest_lag", ingest_lag, METH_VARARGS, NULL},
    {"ingest_status", ingest_status, METH_VARARGS, NULL},
    {0},
};
