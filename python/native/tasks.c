/* Tasks for other processes, and the executor that hands them to Python. */
#include "native.h"

/* A list of (bytes, part, input bytes). */
static PyObject *from_tasks(const parka_tasks *tasks) {
    PyObject *list = PyList_New((Py_ssize_t)parka_tasks_count(tasks));
    for (size_t i = 0; list && i < parka_tasks_count(tasks); i++) {
        const parka_task *task = parka_tasks_at(tasks, i);
        PyObject *item = Py_BuildValue("(y#LK)", task->data, (Py_ssize_t)task->size, (long long)task->part,
                                       (unsigned long long)task->input_bytes);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item)) Py_CLEAR(list);
    }
    return list;
}

/* `outcome` is a status, its message and a tuple of results. */
static parka_status report(parka_tasks *tasks, PyObject *outcome, parka_error *err) {
    int status;
    const char *message;
    PyObject *results;
    if (!PyArg_ParseTuple(outcome, "iyO!", &status, &message, &PyTuple_Type, &results)) return PARKA_CANCELLED;
    PyOS_snprintf(err->message, sizeof err->message, "%s", message);
    parka_status rc = (parka_status)status;
    for (Py_ssize_t i = 0; !rc && i < PyTuple_Size(results); i++) {
        char *bytes;
        Py_ssize_t size;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(results, i), &bytes, &size)) return PARKA_CANCELLED;
        rc = parka_tasks_report(tasks, bytes, (size_t)size, err);
    }
    return rc;
}

/* An exception cancels the call, and waits in the thread state. */
static parka_status run_in_python(void *user_data, parka_tasks *tasks, parka_error *err) {
    python_executor *executor = user_data;
    PyEval_RestoreThread(*executor->thread);
    PyObject *list = PyErr_Occurred() ? NULL : from_tasks(tasks);
    PyObject *outcome = list ? PyObject_CallFunctionObjArgs(executor->run, list, NULL) : NULL;
    parka_status rc = outcome ? report(tasks, outcome, err) : PARKA_CANCELLED;
    Py_XDECREF(outcome);
    Py_XDECREF(list);
    *executor->thread = PyEval_SaveThread();
    return rc;
}

int to_executor(PyObject *object, void *out_executor) {
    python_executor *out = out_executor;
    unsigned long long num_parts = 0, task_bytes = 0;
    *out = (python_executor){.base = PARKA_EXECUTOR_INIT};
    int ok = object == Py_None || PyArg_Parse(object, "(OKIK)", &out->run, &num_parts, &out->base.workers, &task_bytes);
    out->base.run = run_in_python;
    out->base.user_data = out;
    out->base.num_parts = num_parts;
    out->base.task_bytes = task_bytes;
    return ok;
}

const parka_executor *executor_bind(python_executor *executor, PyThreadState **thread) {
    executor->thread = thread;
    return executor->run ? &executor->base : NULL;
}

static PyObject *task_run(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *task;
    Py_ssize_t size;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    parka_input rows = PARKA_INPUT_INIT;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "y#O&|O&", &task, &size, to_open_options, &options, to_input, &rows)) {
        void *bytes;
        size_t count;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_task_run(task, (size_t)size, &options, rows.stream, &bytes, &count, &err));
        result = rc ? raise_error(rc, err.message) : PyBytes_FromStringAndSize(bytes, (Py_ssize_t)count);
        parka_result_free(bytes);
    }
    input_clear(&rows);
    open_options_clear(&options);
    return result;
}

static PyObject *task_scan(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *task;
    Py_ssize_t size;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "y#O&", &task, &size, to_open_options, &options)) {
        parka_scan *scan;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_task_scan(task, (size_t)size, &options, &scan, &err));
        result = rc ? raise_error(rc, err.message) : from_scan(scan);
    }
    open_options_clear(&options);
    return result;
}

static PyObject *scan_split(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_scan *scan;
    unsigned long long wanted;
    parka_tasks *tasks;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&K", to_scan, &scan, &wanted)) return NULL;
    WITHOUT_GIL(rc = parka_scan_split(scan, wanted, &tasks, &err));
    PyObject *result = rc ? raise_error(rc, err.message) : from_tasks(tasks);
    parka_tasks_free(tasks);
    return result;
}

PyMethodDef task_functions[] = {
    {"task_run", task_run, METH_VARARGS, NULL},
    {"task_scan", task_scan, METH_VARARGS, NULL},
    {"scan_split", scan_split, METH_VARARGS, NULL},
    {0},
};
