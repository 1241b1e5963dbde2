#include "native.h"

void callbacks_leave(callbacks *call, PyObject *result) {
    Py_XDECREF(result);
    if (call->type) PyErr_Clear();
    else PyErr_Fetch(&call->type, &call->value, &call->traceback);
    call->thread = PyEval_SaveThread();
}

bool callbacks_proceed(void *user_data) {
    callbacks *call = user_data;
    PyEval_RestoreThread(call->thread);
    PyObject *result = call->type || PyErr_CheckSignals() ? NULL : PyObject_CallNoArgs(call->stop);
    bool proceeds = result && !PyObject_IsTrue(result);
    callbacks_leave(call, result);
    return proceeds;
}

void callbacks_notice(void *user_data, const char *message) {
    callbacks *call = user_data;
    PyEval_RestoreThread(call->thread);
    callbacks_leave(call, PyObject_CallFunction(call->on_notice, "y", message));
}

void callbacks_end(callbacks *call, parka_status rc, const parka_error *err) {
    if (call->thread) PyEval_RestoreThread(call->thread);
    if (call->type) PyErr_Restore(call->type, call->value, call->traceback);
    if (rc && rc != PARKA_CANCELLED) {
        PyErr_Clear();
        raise_error(rc, err->message);
    }
}
