/* Writes. Each runs without the GIL, and takes it back now and then to let signal handlers run. */
#include "native.h"

typedef struct {
    parka_write_options options;
    parka_commit commit;
    parka_error error;
    PyThreadState *thread;
} write_call;

/* NULL wipes the line. */
static bool draw_progress(const parka_progress *progress) {
    PyObject *module = PyImport_ImportModule("parka._progress"), *result = NULL;
    if (module && !progress) result = PyObject_CallMethod(module, "finish", NULL);
    else if (module)
        result = PyObject_CallMethod(module, "report", "sKd", progress->phase, (unsigned long long)progress->rows,
                                     progress->fraction);
    Py_XDECREF(result);
    Py_XDECREF(module);
    return result != NULL;
}

void end_progress(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    draw_progress(NULL);
    if (type) PyErr_Restore(type, value, traceback);
}

bool run_signal_handlers(void *user_data, const parka_progress *progress) {
    PyThreadState **thread = user_data;
    PyEval_RestoreThread(*thread);
    bool proceed = !PyErr_Occurred() && PyErr_CheckSignals() == 0 && draw_progress(progress);
    *thread = PyEval_SaveThread();
    return proceed;
}

/* Bits that Python adds to a mode. */
enum { MODE_MASK = 0xFF, MODE_UNIQUE_KEYS = 0x100, MODE_REPLACE_SCHEMA = 0x200, MODE_DECLARES_TYPES = 0x400 };
enum { MODE_PARTIAL = 0x1000, MODE_ONLY_CHANGES = 0x10000, MODE_RESTARTS_CHECKPOINTS = 0x20000 };

static void write_begin(write_call *call, int mode, option_list checkpoints) {
    *call = (write_call){.options = PARKA_WRITE_OPTIONS_INIT};
    call->options.mode = (parka_write_mode)(mode & MODE_MASK);
    call->options.unique_keys = mode & MODE_UNIQUE_KEYS;
    call->options.replace_schema = mode & MODE_REPLACE_SCHEMA;
    call->options.only_changes = mode & MODE_ONLY_CHANGES;
    call->options.restarts_checkpoints = mode & MODE_RESTARTS_CHECKPOINTS;
    call->options.partial = mode & MODE_PARTIAL;
    call->options.checkpoints = checkpoints.items;
    call->options.num_checkpoints = checkpoints.count;
    call->options.progress = run_signal_handlers;
    call->options.progress_data = &call->thread;
    call->thread = PyEval_SaveThread();
}

/* The exception is all that the caller gets, so it must say that the rows are in, or may be. */
static void note_commit(const char *instant, const char *outcome) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *note = PyUnicode_FromFormat("commit %s %s", instant, outcome);
    Py_XDECREF(PyObject_CallMethod(value, "add_note", "N", note));
    PyErr_Restore(type, value, traceback);
}

static PyObject *write_end(write_call *call, parka_status rc) {
    PyEval_RestoreThread(call->thread);
    end_progress();
    char in_doubt[PARKA_INSTANT_SIZE];
    if (PyErr_Occurred() && !rc) note_commit(call->commit.requested_time, "had already succeeded");
    if (PyErr_Occurred() && rc && parka_error_instant(&call->error, in_doubt))
        note_commit(in_doubt, "may have been published");
    if (PyErr_Occurred()) return NULL;
    return rc ? raise_error(rc, call->error.message) : from_commit(&call->commit, &call->error);
}

static PyObject *table_write(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_input input = PARKA_INPUT_INIT;
    int mode;
    option_list checkpoints = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&iO&", to_table, &table, to_input, &input, &mode, to_option_list, &checkpoints)) {
        write_call call;
        write_begin(&call, mode, checkpoints);
        result = write_end(&call, parka_table_write(table, &input, &call.options, &call.commit, &call.error));
    }
    PyMem_Free(checkpoints.items);
    input_clear(&input);
    return result;
}

static PyObject *table_change(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_input input = PARKA_INPUT_INIT;
    int mode;
    parka_scan *unchanged_since = NULL;
    text_list partitions = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&iO&O&", to_table, &table, to_input, &input, &mode, to_scan_or_none,
                         &unchanged_since, to_text_list, &partitions)) {
        write_call call;
        write_begin(&call, mode, (option_list){0});
        input.declares_types = mode & MODE_DECLARES_TYPES;
        call.options.unchanged_since = unchanged_since;
        call.options.partitions = partitions.items;
        call.options.num_partitions = partitions.count;
        result = write_end(&call, parka_table_write(table, &input, &call.options, &call.commit, &call.error));
    }
    PyMem_Free(partitions.items);
    input_clear(&input);
    return result;
}

static PyObject *write_uri(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    parka_layout layout = PARKA_LAYOUT_INIT;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    parka_input input = PARKA_INPUT_INIT;
    int mode;
    option_list checkpoints = {0};
    PyObject *result = NULL;
    python_executor executor = {0};
    if (PyArg_ParseTuple(args, "yO&O&O&iO&|O&", &uri, to_layout, &layout, to_open_options, &options, to_input, &input,
                         &mode, to_option_list, &checkpoints, to_executor, &executor)) {
        write_call call;
        write_begin(&call, mode, checkpoints);
        input.declares_types = mode & MODE_DECLARES_TYPES;
        call.options.executor = executor_bind(&executor, &call.thread);
        result =
            write_end(&call, parka_write(uri, &layout, &options, &input, &call.options, &call.commit, &call.error));
    }
    PyMem_Free(checkpoints.items);
    open_options_clear(&options);
    input_clear(&input);
    return result;
}

static PyObject *replace_uri(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    parka_layout layout = PARKA_LAYOUT_INIT;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    parka_input input = PARKA_INPUT_INIT;
    int mode;
    parka_scan *unchanged_since = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "yO&O&O&iO&", &uri, to_layout, &layout, to_open_options, &options, to_input, &input,
                         &mode, to_scan_or_none, &unchanged_since)) {
        write_call call;
        write_begin(&call, mode, (option_list){0});
        input.declares_types = mode & MODE_DECLARES_TYPES;
        call.options.unchanged_since = unchanged_since;
        result =
            write_end(&call, parka_replace(uri, &layout, &options, &input, &call.options, &call.commit, &call.error));
    }
    open_options_clear(&options);
    input_clear(&input);
    return result;
}

static PyObject *table_clone(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *uri;
    parka_layout layout = PARKA_LAYOUT_INIT;
    parka_open_options open = PARKA_OPEN_OPTIONS_INIT;
    parka_clone_options options = PARKA_CLONE_OPTIONS_INIT;
    int empty, constraints, replace;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&yO&O&O&ppp", to_table, &table, &uri, to_layout, &layout, to_open_options, &open,
                         to_text, &options.timestamp, &empty, &constraints, &replace)) {
        write_call call;
        write_begin(&call, PARKA_APPEND, (option_list){0});
        options.empty = empty;
        options.without_constraints = !constraints;
        options.replace = replace;
        options.progress = call.options.progress;
        options.progress_data = call.options.progress_data;
        options.on_notice = warn_of_notice;
        result = write_end(&call, parka_table_clone(table, uri, &layout, &open, &options, &call.commit, &call.error));
    }
    open_options_clear(&open);
    return result;
}

static PyObject *table_delete(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *filter;
    write_call call;
    if (!PyArg_ParseTuple(args, "O&y", to_table, &table, &filter)) return NULL;
    write_begin(&call, PARKA_DELETE_KEYS, (option_list){0});
    return write_end(&call, parka_table_delete(table, filter, &call.options, &call.commit, &call.error));
}

static PyObject *table_drop_partitions(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    text_list paths = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&", to_table, &table, to_text_list, &paths)) {
        write_call call;
        write_begin(&call, PARKA_DELETE_KEYS, (option_list){0});
        result =
            write_end(&call, parka_table_drop_partitions(table, paths.items, paths.count, &call.commit, &call.error));
    }
    PyMem_Free(paths.items);
    return result;
}

static int to_column_change(PyObject *object, parka_column_change *out) {
    int action, first, if_exists;
    PyObject *arrow_type;
    if (!PyArg_ParseTuple(object, "iyO&O&OO&O&pp", &action, &out->column, to_text, &out->new_name, to_text, &out->type,
                          &arrow_type, to_text, &out->comment, to_text, &out->after, &first, &if_exists))
        return 0;
    out->action = (parka_column_action)action;
    out->first = first;
    out->if_exists = if_exists;
    return arrow_type == Py_None || to_schema(arrow_type, (void *)&out->arrow_type);
}

static PyObject *table_alter_columns(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    PyObject *given, *result = NULL;
    if (!PyArg_ParseTuple(args, "O&O!", to_table, &table, &PyTuple_Type, &given)) return NULL;
    Py_ssize_t count = PyTuple_Size(given), taken = 0;
    parka_column_change *changes = PyMem_Calloc((size_t)count + 1, sizeof *changes);
    if (!changes) return PyErr_NoMemory();

    while (taken < count && to_column_change(PyTuple_GetItem(given, taken), &changes[taken])) taken++;
    if (taken == count) {
        write_call call;
        write_begin(&call, PARKA_APPEND, (option_list){0});
        result = write_end(
            &call, parka_table_alter_columns(table, changes, (size_t)count, &call.options, &call.commit, &call.error));
    }
    PyMem_Free(changes);
    return result;
}

PyMethodDef write_functions[] = {
    {"table_alter_columns", table_alter_columns, METH_VARARGS, NULL},
    {"table_write", table_write, METH_VARARGS, NULL},
    {"table_change", table_change, METH_VARARGS, NULL},
    {"write", write_uri, METH_VARARGS, NULL},
    {"replace", replace_uri, METH_VARARGS, NULL},
    {"table_clone", table_clone, METH_VARARGS, NULL},
    {"table_delete", table_delete, METH_VARARGS, NULL},
    {"table_drop_partitions", table_drop_partitions, METH_VARARGS, NULL},
    {0},
};
