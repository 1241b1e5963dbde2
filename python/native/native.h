/* parka._native: parka.h, call for call. The package checks and encodes every argument, so text arrives as bytes
 * without NULs, lists as tuples and handles as capsules. Whatever may block runs without the GIL. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

#include "parka.h"

#define TABLE_CAPSULE "parka_table"
#define SCAN_CAPSULE "parka_scan"
#define SCHEMA_CAPSULE "arrow_schema"
#define ARRAY_CAPSULE "arrow_array"
#define STREAM_CAPSULE "arrow_array_stream"

#define WITHOUT_GIL(statement)                                                                                         \
    do {                                                                                                               \
        PyThreadState *saved_thread = PyEval_SaveThread();                                                             \
        statement;                                                                                                     \
        PyEval_RestoreThread(saved_thread);                                                                            \
    } while (0)

/* ---- arguments.c: converters for "O&". Results borrow from the arguments. ---- */

typedef struct {
    const char **items; /* NULL for None. Freed with PyMem_Free. */
    size_t count;
} text_list;

typedef struct {
    parka_option *items; /* Freed with PyMem_Free. */
    size_t count;
} option_list;

typedef struct {
    parka_column_use *items; /* Freed with PyMem_Free. */
    size_t count;
} column_uses;

int to_text(PyObject *object, void *out_text);
int to_text_list(PyObject *object, void *out_list);
int to_option_list(PyObject *object, void *out_list);
int to_uses(PyObject *object, void *out_uses);
int to_table(PyObject *object, void *out_table);
int to_scan(PyObject *object, void *out_scan);
int to_scan_or_none(PyObject *object, void *out_scan);
int to_schema(PyObject *object, void *out_schema);
int to_stream(PyObject *object, void *out_stream);
int to_layout(PyObject *object, void *out_layout);

/* These two fill a struct that starts from its _INIT, and is cleared whether or not they succeed. */
int to_open_options(PyObject *object, void *out_options);
int to_input(PyObject *object, void *out_input);
void open_options_clear(parka_open_options *options);
void input_clear(parka_input *input);
parka_notice_fn warn_of_notice; /* Raises an InputWarning. It takes no data, and takes the GIL itself. */

/* ---- results.c: each takes over what it is given, and returns NULL with an exception set on failure. ---- */

PyObject *raise_error(parka_status rc, const char *message);
PyObject *from_text(char *text);
PyObject *from_commit(const parka_commit *commit, const parka_error *service_error);
PyObject *from_table(parka_table *table);
PyObject *from_scan(parka_scan *scan);
PyObject *from_schema(struct ArrowSchema *schema);
PyObject *from_array(struct ArrowArray *array);
PyObject *from_stream(struct ArrowArrayStream *stream);

/* ---- write.c ---- */

/* For a call that runs without the GIL. Its data is the address of the saved PyThreadState pointer. A handler that
 * raises, as Ctrl-C's does, cancels the call, and its exception waits in the thread state. */
parka_progress_fn run_signal_handlers;
/* Wipes the progress line that it may have drawn. Needs the GIL, and keeps a waiting exception. */
void end_progress(void);

/* ---- service.c ---- */

parka_notice_fn keep_notice; /* Its data is a parka_error, whose message gets the last notice. */

/* ---- callbacks.c ---- */

/* For a call that runs without the GIL until it is stopped, and takes the GIL back for each callback. The first
 * exception, a signal handler's too, waits while the call commits what it has read. */
typedef struct {
    PyObject *stop, *on_commit, *on_notice; /* Borrowed. */
    PyObject *type, *value, *traceback;
    PyThreadState *thread;
} callbacks;

/* The data of these two is a `callbacks`. */
bool callbacks_proceed(void *user_data);
parka_notice_fn callbacks_notice;
/* Takes over what a callback returned, and lets the GIL go again. */
void callbacks_leave(callbacks *call, PyObject *result);
/* Takes the GIL back, and raises the call's failure. That outranks a callback's exception, unless that caused it. */
void callbacks_end(callbacks *call, parka_status rc, const parka_error *err);

/* ---- monitor.c ---- */

int to_job(PyObject *object, void *out_job); /* None gives NULL. */

/* ---- tasks.c ---- */

/* An executor that calls Python, for a call that runs without the GIL. */
typedef struct {
    parka_executor base;
    PyObject *run;          /* Borrowed. NULL if the argument was None. */
    PyThreadState **thread; /* As for run_signal_handlers. */
} python_executor;

int to_executor(PyObject *object, void *out_executor);
const parka_executor *executor_bind(python_executor *executor, PyThreadState **thread);

/* ---- The module's functions, by subject ---- */

extern PyMethodDef table_functions[], write_functions[], read_functions[], service_functions[], task_functions[];
extern PyMethodDef define_functions[];
extern PyMethodDef ingest_functions[], mirror_functions[], monitor_functions[];
