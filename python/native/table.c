/* Opening, creating and inspecting a table. */
#include "native.h"

static PyObject *table_open(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "yO&", &uri, to_open_options, &options)) {
        parka_table *table;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_table_open(uri, &options, &table, &err));
        result = rc ? raise_error(rc, err.message) : from_table(table);
    }
    open_options_clear(&options);
    return result;
}

static PyObject *table_create(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *uri;
    const struct ArrowSchema *schema;
    parka_layout layout = PARKA_LAYOUT_INIT;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "yO&O&O&", &uri, to_schema, &schema, to_layout, &layout, to_open_options, &options)) {
        parka_table *table;
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_table_create(uri, schema, &layout, &options, &table, &err));
        result = rc ? raise_error(rc, err.message) : from_table(table);
    }
    open_options_clear(&options);
    return result;
}

static PyObject *table_schema(PyObject *Py_UNUSED(module), PyObject *capsule) {
    parka_table *table;
    struct ArrowSchema schema;
    parka_error err;
    parka_status rc;
    if (!to_table(capsule, &table)) return NULL;
    WITHOUT_GIL(rc = parka_table_schema(table, &schema, &err));
    return rc ? raise_error(rc, err.message) : from_schema(&schema);
}

static PyObject *fetch_text(PyObject *capsule, parka_status (*fetch)(parka_table *, char **, parka_error *)) {
    parka_table *table;
    char *text;
    parka_error err;
    parka_status rc;
    if (!to_table(capsule, &table)) return NULL;
    WITHOUT_GIL(rc = fetch(table, &text, &err));
    return rc ? raise_error(rc, err.message) : from_text(text);
}

static PyObject *table_record_key(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_record_key);
}

static PyObject *table_outline(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_outline);
}

static PyObject *table_describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_describe);
}

static PyObject *table_indexes(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_indexes);
}

static PyObject *table_doctor(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_doctor);
}

static PyObject *table_report(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_report);
}

static PyObject *table_timeline(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    int archived;
    char *json;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&p", to_table, &table, &archived)) return NULL;
    WITHOUT_GIL(rc = parka_table_timeline(table, archived, &json, &err));
    return rc ? raise_error(rc, err.message) : from_text(json);
}

static PyObject *table_file_slices(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *timestamp;
    char *json;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&O&", to_table, &table, to_text, &timestamp)) return NULL;
    WITHOUT_GIL(rc = parka_table_file_slices(table, timestamp, &json, &err));
    return rc ? raise_error(rc, err.message) : from_text(json);
}

static PyObject *table_checkpoint(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *name;
    char *text;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&y", to_table, &table, &name)) return NULL;
    WITHOUT_GIL(rc = parka_table_checkpoint(table, name, &text, &err));
    if (rc) return raise_error(rc, err.message);
    return text ? from_text(text) : Py_NewRef(Py_None);
}

static PyObject *table_checkpoint_history(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *name;
    int archived;
    char *json;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&yp", to_table, &table, &name, &archived)) return NULL;
    WITHOUT_GIL(rc = parka_table_checkpoint_history(table, name, archived, &json, &err));
    return rc ? raise_error(rc, err.message) : from_text(json);
}

static PyObject *table_protect(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *uri;
    parka_open_options options = PARKA_OPEN_OPTIONS_INIT;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&yO&", to_table, &table, &uri, to_open_options, &options)) {
        parka_error err;
        parka_status rc;
        WITHOUT_GIL(rc = parka_table_protect(table, uri, &options, &err));
        result = rc ? raise_error(rc, err.message) : Py_NewRef(Py_None);
    }
    open_options_clear(&options);
    return result;
}

static PyObject *table_holds(PyObject *Py_UNUSED(module), PyObject *capsule) {
    return fetch_text(capsule, parka_table_holds);
}

static PyObject *table_hold(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    const char *name, *timestamp;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&yO&", to_table, &table, &name, to_text, &timestamp)) return NULL;
    WITHOUT_GIL(rc = parka_table_hold(table, name, timestamp, &err));
    return rc ? raise_error(rc, err.message) : Py_NewRef(Py_None);
}

static PyObject *table_take_turn(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    unsigned attempt_ms;
    parka_error err;
    parka_status rc;
    if (!PyArg_ParseTuple(args, "O&I", to_table, &table, &attempt_ms)) return NULL;
    WITHOUT_GIL(rc = parka_table_take_turn(table, attempt_ms, &err));
    return rc ? raise_error(rc, err.message) : Py_NewRef(Py_None);
}

static PyObject *table_end_turn(PyObject *Py_UNUSED(module), PyObject *args) {
    parka_table *table;
    if (!PyArg_ParseTuple(args, "O&", to_table, &table)) return NULL;
    WITHOUT_GIL(parka_table_end_turn(table));
    return Py_NewRef(Py_None);
}

PyMethodDef table_functions[] = {
    {"table_checkpoint_history", table_checkpoint_history, METH_VARARGS, NULL},
    {"table_protect", table_protect, METH_VARARGS, NULL},
    {"table_holds", table_holds, METH_O, NULL},
    {"table_take_turn", table_take_turn, METH_VARARGS, NULL},
    {"table_end_turn", table_end_turn, METH_VARARGS, NULL},
    {"table_hold", table_hold, METH_VARARGS, NULL},
    {"table_checkpoint", table_checkpoint, METH_VARARGS, NULL},
    {"table_open", table_open, METH_VARARGS, NULL},
    {"table_create", table_create, METH_VARARGS, NULL},
    {"table_schema", table_schema, METH_O, NULL},
    {"table_record_key", table_record_key, METH_O, NULL},
    {"table_outline", table_outline, METH_O, NULL},
    {"table_describe", table_describe, METH_O, NULL},
    {"table_indexes", table_indexes, METH_O, NULL},
    {"table_doctor", table_doctor, METH_O, NULL},
    {"table_report", table_report, METH_O, NULL},
    {"table_timeline", table_timeline, METH_VARARGS, NULL},
    {"table_file_slices", table_file_slices, METH_VARARGS, NULL},
    {0},
};
