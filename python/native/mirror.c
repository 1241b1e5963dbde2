/* The mirror of a PostgreSQL database. */
#include "native.h"

static void on_commit(void *user_data, const parka_mirror_commit *made) {
    callbacks *call = user_data;
    parka_commit commit = made->commit;
    commit.service_status = PARKA_OK; /* A notice has told of it. */
    PyEval_RestoreThread(call->thread);
    callbacks_leave(call,
                    PyObject_CallFunction(call->on_commit, "NsssKOO", from_commit(&commit, NULL), made->table,
                                          made->folder, made->lsn, (unsigned long long)made->num_records,
                                          made->is_copy ? Py_True : Py_False, made->is_changelog ? Py_True : Py_False));
}

static int to_mirror_options(PyObject *object, void *out_options) {
    parka_mirror_options *out = out_options;
    unsigned long long commit_every_ms = 0;
    int action = 0, changelog = 0, once = 0;
    int ok =
        PyArg_Parse(object, "(iO&O&O&O&pO&Kp)", &action, to_text, &out->tables, to_text, &out->exclude, to_text,
                    &out->publish, to_text, &out->catalog, &changelog, to_text, &out->resync, &commit_every_ms, &once);
    out->action = (parka_mirror_action)action;
    out->changelog = changelog;
    out->commit_every_ms = commit_every_ms;
    out->once = once;
    return ok;
}

static PyObject *mirror(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *source, *lake;
    char *text = NULL;
    callbacks call = {0};
    parka_open_options open_options = PARKA_OPEN_OPTIONS_INIT;
    parka_mirror_options options = PARKA_MIRROR_OPTIONS_INIT;
    parka_error err = {0};
    parka_status rc = PARKA_OK;
    options.proceed = callbacks_proceed;
    options.on_commit = on_commit;
    options.on_notice = callbacks_notice;
    options.user_data = &call;

    if (PyArg_ParseTuple(args, "yyO&O&OOOO&", &source, &lake, to_open_options, &open_options, to_mirror_options,
                         &options, &call.stop, &call.on_commit, &call.on_notice, to_job, &options.job)) {
        call.thread = PyEval_SaveThread();
        rc = parka_mirror(source, lake, &open_options, &options, &text, &err);
    }
    callbacks_end(&call, rc, &err);
    open_options_clear(&open_options);
    if (!PyErr_Occurred()) return from_text(text);
    parka_text_free(text);
    return NULL;
}

static PyObject *mirror_snapshot(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *lake;
    char *text = NULL;
    parka_open_options open_options = PARKA_OPEN_OPTIONS_INIT;
    parka_error err;
    parka_status rc = PARKA_OK;
    int parsed = PyArg_ParseTuple(args, "yO&", &lake, to_open_options, &open_options);
    if (parsed) WITHOUT_GIL(rc = parka_mirror_snapshot(lake, &open_options, &text, &err));
    open_options_clear(&open_options);
    if (!parsed) return NULL;
    return rc ? raise_error(rc, err.message) : from_text(text);
}

PyMethodDef mirror_functions[] = {
    {"mirror", mirror, METH_VARARGS, NULL},
    {"mirror_snapshot", mirror_snapshot, METH_VARARGS, NULL},
    {0},
};
