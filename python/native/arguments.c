/* Python arguments as the structs of parka.h. */
#include "native.h"

int to_text(PyObject *object, void *out_text) {
    const char **out = out_text;
    *out = object == Py_None ? NULL : PyBytes_AsString(object);
    return object == Py_None || *out;
}

/* Room for as many items as the tuple has. Never NULL on success, so that an empty list differs from none. */
static void *allocate_like(PyObject *tuple, size_t item_size, size_t *out_count) {
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0) return NULL;
    void *items = PyMem_Calloc((size_t)count + 1, item_size);
    if (items) *out_count = (size_t)count;
    else PyErr_NoMemory();
    return items;
}

int to_text_list(PyObject *object, void *out_list) {
    text_list *out = out_list;
    if (object == Py_None) return 1;
    if (!(out->items = allocate_like(object, sizeof *out->items, &out->count))) return 0;
    for (size_t i = 0; i < out->count; i++)
        if (!(out->items[i] = PyBytes_AsString(PyTuple_GetItem(object, (Py_ssize_t)i)))) return 0;
    return 1;
}

int to_option_list(PyObject *object, void *out_list) {
    option_list *out = out_list;
    if (!(out->items = allocate_like(object, sizeof *out->items, &out->count))) return 0;
    for (size_t i = 0; i < out->count; i++) {
        parka_option *option = &out->items[i];
        if (!PyArg_Parse(PyTuple_GetItem(object, (Py_ssize_t)i), "(yy)", &option->key, &option->value)) return 0;
    }
    return 1;
}

int to_uses(PyObject *object, void *out_uses) {
    column_uses *out = out_uses;
    if (!(out->items = allocate_like(object, sizeof *out->items, &out->count))) return 0;
    for (size_t i = 0; i < out->count; i++) {
        parka_column_use *use = &out->items[i];
        PyObject *names = PyTuple_GetItem(object, (Py_ssize_t)i);
        if (!PyArg_Parse(names, "(yyy)", &use->name, &use->original_name, &use->table_column)) return 0;
    }
    return 1;
}

static int to_pointer(PyObject *object, const char *capsule_name, void *out_pointer) {
    void *pointer = PyCapsule_GetPointer(object, capsule_name);
    memcpy(out_pointer, &pointer, sizeof pointer);
    return pointer != NULL;
}

int to_table(PyObject *object, void *out_table) { return to_pointer(object, TABLE_CAPSULE, out_table); }
int to_scan(PyObject *object, void *out_scan) { return to_pointer(object, SCAN_CAPSULE, out_scan); }
int to_scan_or_none(PyObject *object, void *out_scan) { return object == Py_None || to_scan(object, out_scan); }
int to_schema(PyObject *object, void *out_schema) { return to_pointer(object, SCHEMA_CAPSULE, out_schema); }

int to_stream(PyObject *object, void *out_stream) {
    struct ArrowArrayStream **out = out_stream;
    if (!(*out = PyCapsule_GetPointer(object, STREAM_CAPSULE))) return 0;
    if (!(*out)->release) raise_error(PARKA_BAD_INPUT, "the Arrow stream has already been read");
    return (*out)->release != NULL;
}

int to_layout(PyObject *object, void *out_layout) {
    parka_layout *out = out_layout;
    int table_type = 0, cdc = 0;
    int ok = PyArg_Parse(object, "(O&O&O&ipO&)", to_text, &out->record_key, to_text, &out->ordering_fields, to_text,
                         &out->partition_by, &table_type, &cdc, to_text, &out->publish);
    out->table_type = (parka_table_type)table_type;
    out->cdc = cdc;
    return ok;
}

int to_open_options(PyObject *object, void *out_options) {
    parka_open_options *out = out_options;
    option_list options = {0}, storage = {0};
    unsigned long long memory_limit_bytes = 0;
    int ok = PyArg_Parse(object, "(O&O&KI)", to_option_list, &options, to_option_list, &storage, &memory_limit_bytes,
                         &out->threads);
    out->options = options.items;
    out->num_options = options.count;
    out->storage_options = storage.items;
    out->num_storage_options = storage.count;
    out->memory_limit_bytes = memory_limit_bytes;
    return ok;
}

void open_options_clear(parka_open_options *options) {
    PyMem_Free((void *)options->options);
    PyMem_Free((void *)options->storage_options);
}

/* An exception, as when warnings are errors, waits in the thread state. */
void warn_of_notice(void *Py_UNUSED(user_data), const char *message) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *module = PyErr_Occurred() ? NULL : PyImport_ImportModule("parka._errors");
    if (module) Py_XDECREF(PyObject_CallMethod(module, "warn_of_input", "y", message));
    Py_XDECREF(module);
    PyGILState_Release(state);
}

int to_input(PyObject *object, void *out_input) {
    parka_input *out = out_input;
    PyObject *stream = NULL;
    text_list paths = {0};
    option_list options = {0};
    int ok = PyArg_Parse(object, "(OO&O&)", &stream, to_text_list, &paths, to_option_list, &options);
    out->on_notice = warn_of_notice;
    out->paths = paths.items;
    out->num_paths = paths.count;
    out->file_options = options.items;
    out->num_file_options = options.count;
    return ok && (stream == Py_None || to_stream(stream, &out->stream));
}

void input_clear(parka_input *input) {
    PyMem_Free((void *)input->paths);
    PyMem_Free((void *)input->file_options);
}
