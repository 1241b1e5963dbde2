/* Scans, plain files, and the streams that both make. */
#include "native.h"

static PyObject *scan_new(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_scan_options options = PARKA_SCAN_OPTIONS_INIT;
    int query, clock, meta, deletes;
    text_list columns = {0};
    option_list spark = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&iO&O&iO&O&ppO&|O&", to_table, &table, &query, to_text, &options.start, to_text,
                         &options.end, &clock, to_text_list, &columns, to_text, &options.filter, &meta, &deletes,
                         to_option_list, &spark, to_scan_or_none, &options.same_state_as)) {
        options.query = (parka_query)query;
        options.clock = (parka_clock)clock;
        options.columns = columns.items;
        options.num_columns = columns.count;
        options.meta = meta;
        options.deletes = deletes;
        options.spark_options = spark.count ? spark.items : NULL;
        options.num_spark_options = spark.count;

        parka_scan *scan;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_scan_new(table, &options, &scan, &err));
        result = rc ? raise_error(rc, err.message) : from_scan(scan);
    }
    PyMem_Free(columns.items);
    PyMem_Free(spark.items);
    return result;
}

static PyObject *scan_narrow(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_scan *scan, *narrow;
    text_list columns = {0};
    const char *filter;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&", to_scan, &scan, to_text_list, &columns, to_text, &filter)) {
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_scan_narrow(scan, columns.items, columns.count, filter, &narrow, &err));
        result = rc ? raise_error(rc, err.message) : from_scan(narrow);
    }
    PyMem_Free(columns.items);
    return result;
}

static PyObject *scan_estimate_rows(PyObject *Py_UNUSED(module), PyObject *capsule) {
    parka_scan *scan;
    return to_scan(capsule, &scan) ? PyLong_FromUnsignedLongLong(parka_scan_estimate_rows(scan)) : NULL;
}

static PyObject *table_lookup(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    parka_input keys = PARKA_INPUT_INIT;
    parka_scan_options options = PARKA_SCAN_OPTIONS_INIT;
    text_list texts = {0}, columns = {0};
    int meta;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&O&O&O&p", to_table, &table, to_text_list, &texts, to_input, &keys, to_text,
                         &options.end, to_text_list, &columns, to_text, &options.filter, &meta)) {
        options.columns = columns.items;
        options.num_columns = columns.count;
        options.meta = meta;

        parka_scan *scan;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = texts.count ? parka_table_lookup_text(table, texts.items, texts.count, &options, &scan, &err)
                                     : parka_table_lookup(table, &keys, &options, &scan, &err));
        result = rc ? raise_error(rc, err.message) : from_scan(scan);
    }
    input_clear(&keys);
    PyMem_Free(texts.items);
    PyMem_Free(columns.items);
    return result;
}

static PyObject *scan_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    parka_scan *scan;
    struct ArrowSchema schema;
    parka_error err;
    if (!to_scan(capsule, &scan)) return NULL;
    parka_status rc = parka_scan_schema(scan, &schema, &err);
    return rc ? raise_error(rc, err.message) : from_schema(&schema);
}

static PyObject *scan_stream(PyObject *Py_UNUSED(module), PyObject *capsule) {
    parka_scan *scan;
    struct ArrowArrayStream stream;
    parka_error err;
    parka_status rc;
    if (!to_scan(capsule, &scan)) return NULL;
    WITHOUT_GIL(rc = parka_scan_stream(scan, &stream, &err));
    return rc ? raise_error(rc, err.message) : from_stream(&stream);
}

static PyObject *fetch_text(PyObject *capsule, parka_status (*fetch)(parka_scan *, char **, parka_error *)) {
    parka_scan *scan;
    char *text;
    parka_error err;
    parka_status rc;
    if (!to_scan(capsule, &scan)) return NULL;
    WITHOUT_GIL(rc = fetch(scan, &text, &err));
    return rc ? raise_error(rc, err.message) : from_text(text);
}

static PyObject *scan_explain(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_scan_explain);
}

static PyObject *scan_checkpoint(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_scan_checkpoint);
}

static PyObject *files_read(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_input input = PARKA_INPUT_INIT;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    PyObject *result = NULL, *capsule = Py_None;
    parka_table *table = NULL;
    column_uses uses = {0};
    if (PyArg_ParseTuple(args, "O&O&|OO&", to_input, &input, to_open_options, &options, &capsule, to_uses, &uses) &&
        (capsule == Py_None || to_table(capsule, &table))) {
        struct ArrowArrayStream stream;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_files_read_for(table, uses.items, uses.count, &input, &options, &stream, &err));
        if (PyErr_Occurred() && !rc) stream.release(&stream);
        if (!PyErr_Occurred()) result = rc ? raise_error(rc, err.message) : from_stream(&stream);
    }
    input_clear(&input);
    open_options_clear(&options);
    PyMem_Free(uses.items);
    return result;
}

static PyObject *difference(PyObject *Py_UNUSED(module), PyObject *args) {
    struct ArrowArrayStream *before, *after, stream;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    text_list key = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&O&O&", to_stream, &before, to_stream, &after, to_text_list, &key, to_open_options,
                         &options)) {
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_difference(before, after, key.items, key.count, &options, &stream, &err));
        result = rc ? raise_error(rc, err.message) : from_stream(&stream);
    }
    open_options_clear(&options);
    PyMem_Free(key.items);
    return result;
}

static PyObject *stream_original_name(PyObject *Py_UNUSED(module), PyObject *args) {
    struct ArrowArrayStream *stream;
    Py_ssize_t column;
    if (!PyArg_ParseTuple(args, "O&n", to_stream, &stream, &column)) return NULL;
    return Py_BuildValue("z", parka_stream_original_name(stream, (size_t)column));
}

static PyObject *from_positions(const size_t *positions, size_t count) {
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *item = positions[i] == SIZE_MAX ? Py_NewRef(Py_None) : PyLong_FromSize_t(positions[i]);
        if (!item || PyList_SetItem(list, (Py_ssize_t)i, item)) Py_CLEAR(list);
    }
    return list;
}

static PyObject *table_match_names(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    text_list names = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&", to_table, &table, to_text_list, &names)) {
        size_t *positions = PyMem_Malloc((names.count + 1) * sizeof *positions);
        parka_error err;
        parka_status rc = PARKA_OK;
        if (positions) WITHOUT_GIL(rc = parka_table_match_names(table, names.items, names.count, positions, &err));
        if (!positions) result = PyErr_NoMemory();
        else result = rc ? raise_error(rc, err.message) : from_positions(positions, names.count);
        PyMem_Free(positions);
    }
    PyMem_Free(names.items);
    return result;
}

static PyObject *raise_stream_error(struct ArrowArrayStream *stream) {
    const char *message = stream->get_last_error(stream);
    return raise_error(parka_stream_status(stream), message ? message : "the stream failed");
}

static PyObject *stream_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct ArrowArrayStream *stream;
    struct ArrowSchema schema;
    if (!to_stream(capsule, &stream)) return NULL;
    return stream->get_schema(stream, &schema) ? raise_stream_error(stream) : from_schema(&schema);
}

/* Reading here rather than through pyarrow keeps the kind of a failure, which an errno cannot carry. */
static PyObject *stream_next(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct ArrowArrayStream *stream;
    struct ArrowArray batch;
    int code;
    if (!to_stream(capsule, &stream)) return NULL;
    WITHOUT_GIL(code = stream->get_next(stream, &batch));
    if (code) return raise_stream_error(stream);
    return batch.release ? from_array(&batch) : Py_NewRef(Py_None);
}

static PyObject *stream_export(PyObject *Py_UNUSED(module), PyObject *args) {
    struct ArrowArrayStream *stream;
    parka_export_options options = PARKA_EXPORT_OPTIONS_INIT;
    int format, escape_formulas;
    long long limit;
    option_list storage = {0};
    if (!PyArg_ParseTuple(args, "O&yiO&LpO&", to_stream, &stream, &options.path, &format, to_text, &options.compression,
                          &limit, &escape_formulas, to_option_list, &storage)) {
        PyMem_Free(storage.items);
        return NULL;
    }
    options.storage_options = storage.items;
    options.num_storage_options = storage.count;
    options.escape_formulas = escape_formulas;
    options.format = (parka_format)format;
    options.limit = limit;

    uint64_t rows;
    parka_error err;
    parka_status rc;
    WITHOUT_GIL(rc = parka_export(stream, &options, &rows, &err));
    PyMem_Free(storage.items);
    /* What is not found here is a folder, and no table. */
    if (rc) return raise_error(rc == PARKA_NOT_FOUND ? PARKA_IO : rc, err.message);
    return PyLong_FromUnsignedLongLong(rows);
}

PyMethodDef read_functions[] = {
    {"scan_new", scan_new, METH_VARARGS, NULL},
    {"table_lookup", table_lookup, METH_VARARGS, NULL},
    {"scan_schema", scan_schema, METH_O, NULL},
    {"scan_stream", scan_stream, METH_O, NULL},
    {"scan_explain", scan_explain, METH_O, NULL},
    {"scan_checkpoint", scan_checkpoint, METH_O, NULL},
    {"difference", difference, METH_VARARGS, NULL},
    {"files_read", files_read, METH_VARARGS, NULL},
    {"stream_original_name", stream_original_name, METH_VARARGS, NULL},
    {"table_match_names", table_match_names, METH_VARARGS, NULL},
    {"stream_schema", stream_schema, METH_O, NULL},
    {"stream_next", stream_next, METH_O, NULL},
    {"stream_export", stream_export, METH_VARARGS, NULL},
    {"scan_narrow", scan_narrow, METH_VARARGS, NULL},
    {"scan_estimate_rows", scan_estimate_rows, METH_O, NULL},
    {0},
};
