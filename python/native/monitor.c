/* Monitors and their jobs. None of these calls blocks for long, and the server's thread never needs the GIL. */
#include "native.h"

#define MONITOR_CAPSULE "parka_monitor"
#define JOB_CAPSULE "parka_job"

static void monitor_dropped(PyObject *capsule) { parka_monitor_free(PyCapsule_GetPointer(capsule, MONITOR_CAPSULE)); }
/* A job's capsule keeps its monitor's alive. */
static void job_dropped(PyObject *capsule) { Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule)); }

static int to_monitor(PyObject *object, void *out_monitor) {
    return (*(parka_monitor **)out_monitor = PyCapsule_GetPointer(object, MONITOR_CAPSULE)) != NULL;
}

int to_job(PyObject *object, void *out_job) {
    *(parka_job **)out_job = object == Py_None ? NULL : PyCapsule_GetPointer(object, JOB_CAPSULE);
    return object == Py_None || *(parka_job **)out_job;
}

static PyObject *monitor_new(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *address;
    parka_monitor *monitor;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&", to_text, &address)) return NULL;
    WITHOUT_GIL(rc = parka_monitor_new(address, &monitor, &err));
    if (rc) return raise_error(rc, err.message);

    PyObject *capsule = PyCapsule_New(monitor, MONITOR_CAPSULE, monitor_dropped);
    if (!capsule) parka_monitor_free(monitor);
    return Py_BuildValue("(Nz)", capsule, capsule ? parka_monitor_address(monitor) : NULL);
}

static PyObject *monitor_metrics(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_monitor *monitor;
    char *text;
    parka_error err;
    if (!PyArg_ParseTuple(args, "O&", to_monitor, &monitor)) return NULL;
    parka_status rc = parka_monitor_metrics(monitor, &text, &err);
    return rc ? raise_error(rc, err.message) : from_text(text);
}

static PyObject *monitor_is_healthy(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_monitor *monitor;
    return PyArg_ParseTuple(args, "O&", to_monitor, &monitor) ? PyBool_FromLong(parka_monitor_is_healthy(monitor))
                                                              : NULL;
}

static PyObject *monitor_job(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *owner;
    parka_monitor *monitor;
    const char *name;
    parka_job *job;
    parka_error err;
    if (!PyArg_ParseTuple(args, "Oy", &owner, &name) || !to_monitor(owner, (void *)&monitor)) return NULL;
    parka_status rc = parka_monitor_job(monitor, name, &job, &err);
    if (rc) return raise_error(rc, err.message);

    PyObject *capsule = PyCapsule_New(job, JOB_CAPSULE, job_dropped);
    if (capsule) PyCapsule_SetContext(capsule, Py_NewRef(owner));
    return capsule;
}

static PyObject *job_set(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_job *job;
    int gauge;
    double value;
    if (!PyArg_ParseTuple(args, "O&id", to_job, &job, &gauge, &value)) return NULL;
    parka_job_set(job, (parka_gauge)gauge, value);
    Py_RETURN_NONE;
}

static PyObject *job_committed(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_job *job;
    long long inserts, updates, deletes, late;
    double seconds;
    if (!PyArg_ParseTuple(args, "O&LLLLd", to_job, &job, &inserts, &updates, &deletes, &late, &seconds)) return NULL;
    parka_commit commit = {.num_inserts = inserts, .num_updates = updates, .num_deletes = deletes, .num_late = late};
    parka_job_committed(job, &commit, (uint64_t)(inserts + updates + deletes + late), 0, seconds);
    Py_RETURN_NONE;
}

static PyObject *job_expectation(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_job *job;
    const char *name;
    unsigned long long failed, failing;
    if (!PyArg_ParseTuple(args, "O&yKK", to_job, &job, &name, &failed, &failing)) return NULL;
    parka_job_expectation(job, name, failed, failing);
    Py_RETURN_NONE;
}

static PyObject *job_outcome(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_job *job;
    int part, has_succeeded;
    if (!PyArg_ParseTuple(args, "O&ip", to_job, &job, &part, &has_succeeded)) return NULL;
    (has_succeeded ? parka_job_succeeded : parka_job_failed)(job, (parka_job_part)part);
    Py_RETURN_NONE;
}

static PyObject *job_stopped(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_job *job;
    if (!PyArg_ParseTuple(args, "O&", to_job, &job)) return NULL;
    parka_job_stopped(job);
    Py_RETURN_NONE;
}

static PyObject *error_is_temporary(PyObject *Py_UNUSED(module), PyObject *args) {
    int code;
    const char *message;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "iy#", &code, &message, &size)) return NULL;

    parka_error err = {.code = (parka_status)code};
    size_t kept = (size_t)size < sizeof err.message ? (size_t)size : sizeof err.message - 1;
    memcpy(err.message, message + size - kept, kept); /* The cause is at the end. */
    return PyBool_FromLong(parka_error_is_temporary(&err));
}

PyMethodDef monitor_functions[] = {
    {"monitor_new", monitor_new, METH_VARARGS, NULL},
    {"monitor_metrics", monitor_metrics, METH_VARARGS, NULL},
    {"monitor_is_healthy", monitor_is_healthy, METH_VARARGS, NULL},
    {"monitor_job", monitor_job, METH_VARARGS, NULL},
    {"job_set", job_set, METH_VARARGS, NULL},
    {"job_committed", job_committed, METH_VARARGS, NULL},
    {"job_expectation", job_expectation, METH_VARARGS, NULL},
    {"job_outcome", job_outcome, METH_VARARGS, NULL},
    {"job_stopped", job_stopped, METH_VARARGS, NULL},
    {"error_is_temporary", error_is_temporary, METH_VARARGS, NULL},
    {0},
};
