/* The public lookups. The keys come as a stream, as files or as text. They are made into one batch of the table's key
 * columns, and the lookup is then a scan of those keys. */
#include "api/arguments.h"
#include "column/arrow/arrow.h"
#include "column/cast/cast.h"
#include "column/names.h"
#include "column/text/parse.h"
#include "input/files.h"
#include "table/context.h"

typedef struct {
    parka_table *table;
    tbl_state *state;
    arena a;
    tbl_schema schema;
    tbl_keys keys;
    col_field key_columns;
    col_array rows;
    col_source *source;
} lookup_call;

static parka_status begin(lookup_call *call, const parka_scan_options *options, parka_error *err) {
    API_REQUIRE(call->table, err);
    if (options && (options->query > PARKA_READ_OPTIMIZED || options->num_spark_options))
        return err_set(err, PARKA_BAD_INPUT,
                       "a lookup is a snapshot or read-optimized query, and takes no Spark options");
    call->a.mem = call->table->env.mem;
    TRY(tbl_state_load(call->table, false, &call->state, err));
    const text_list *names = &call->state->config.key_fields;
    col_set columns;
    if (!names->count) return err_set(err, PARKA_BAD_INPUT, "the table has no record key to look up");

    TRY(schema_load(call->state, TL_NOW, &call->a, &call->schema, err));
    TRY(keys_bind(&call->state->config, &call->schema, &call->a, &call->keys, err));
    for (size_t i = 0; i < names->count; i++) {
        if (!col_field_at_path(&call->schema.user, names->at[i], NULL))
            return err_set(err, PARKA_UNSUPPORTED, "the key field '%s' is not a column", names->at[i]);
    }
    TRY(col_set_init(&call->a, names->count, &columns, err));
    col_set_add_paths(&columns, &call->schema.user, *names);
    TRY(col_field_pick(&call->a, &call->schema.user, &columns, 0, &call->key_columns, err));
    return col_init(call->a.mem, &call->key_columns, &call->rows, err);
}

static parka_status finish(lookup_call *call, parka_status rc, const parka_scan_options *options, parka_scan **out,
                           parka_error *err) {
    size_t bad_row = 0;
    if (!rc && (rc = keys_check(&call->keys, &call->rows, &bad_row, err)) == PARKA_BAD_INPUT)
        err_prefix(err, rc, "key %zu", bad_row + 1);
    if (!rc) rc = api_scan_new(call->table, options, &call->rows, call->state, out, err);
    col_source_free(call->source);
    col_clear(&call->rows);
    arena_clear(&call->a);
    tbl_state_release(call->state);
    return rc;
}

static parka_status add_batch(lookup_call *call, col_array *batch, parka_error *err) {
    for (col_array *to = call->rows.children; to < call->rows.children + call->rows.num_children; to++) {
        col_array *column = &batch->children[col_field_find(call->source->schema, to->field->name)];
        TRY(col_cast(column, to->field, COL_CAST_INPUT, NULL, err));
        TRY(col_append_range(to, column, 0, batch->length, err));
    }
    return col_commit_rows(&call->rows, batch->length, NULL, err);
}

static parka_status open_input(lookup_call *call, const parka_input *given, parka_error *err) {
    const tbl_env *env = &call->table->env;
    parka_input input;
    if (!given) return err_set(err, PARKA_BAD_INPUT, "the argument 'input' is NULL");
    TRY(api_read_options(given, &input, err));
    if (input.stream && input.num_paths) return err_set(err, PARKA_BAD_INPUT, "the input has both a stream and paths");
    if (input.stream) return col_source_import(env->mem, input.stream, read_batch_bytes(env), &call->source, err);

    files_request request = {
        .storage = call->table->storage_options, .table_schema = &call->schema.user, .only_named = true};
    return files_open(env->mem, env->pool, &input, &request, &call->source, err);
}

static parka_status read_input(lookup_call *call, const parka_input *input, parka_error *err) {
    TRY(open_input(call, input, err));
    TRY(col_bind_names(&call->a, &call->schema.user, (col_field *)call->source->schema, err));
    for (size_t i = 0; i < call->key_columns.num_children; i++) {
        const col_field *wanted = &call->key_columns.children[i];
        size_t column = col_field_find(call->source->schema, wanted->name);
        if (column == COL_ABSENT)
            return err_set(err, PARKA_SCHEMA_MISMATCH, "the input lacks the key column '%s'", wanted->name);
        TRY(col_cast_check(&call->source->schema->children[column], wanted, COL_CAST_INPUT, err));
    }

    parka_status rc = PARKA_OK;
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = call->source->next(call->source, &batch, err);
        more = batch.length;
        if (!rc && more) rc = add_batch(call, &batch, err);
        col_clear(&batch);
    }
    return rc;
}

parka_status parka_table_lookup(parka_table *table, const parka_input *keys, const parka_scan_options *options,
                                parka_scan **out, parka_error *err) {
    lookup_call call = {.table = table};
    if (out) *out = NULL;
    parka_status rc = begin(&call, options, err);
    if (!rc) rc = read_input(&call, keys, err);
    rc = finish(&call, rc, options, out, err);
    if (keys && keys->stream && keys->stream->release) keys->stream->release(keys->stream);
    return rc;
}

static bool starts_with_name(const char *text, const char *name) {
    return text_starts(text, name) && text[strlen(name)] == ':';
}

/* Cuts `a:1,b:x` before each field's name, and `1,x` at each comma. */
static bool cut_values(const text_list *names, const char *text, bool named, span *values) {
    for (size_t i = 0; i < names->count; i++) {
        const char *next = i + 1 < names->count ? names->at[i + 1] : NULL;
        if (named) text += strcspn(text, ":") + 1;
        const char *end = next ? strchr(text, ',') : text + strlen(text);
        while (next && end && named && !starts_with_name(end + 1, next)) end = strchr(end + 1, ',');
        if (!end || (i && !next && !named && strchr(text, ','))) return false;
        values[i] = (span){(const uint8_t *)text, (size_t)(end - text)};
        text = end + 1;
    }
    return true;
}

/* Gives each struct as many rows as its longest member, with nulls in the members that are no part of the key. */
static parka_status complete_row(col_array *array, size_t length, parka_error *err) {
    if (array->length == length) return PARKA_OK;
    if (array->field->kind != COL_STRUCT) return col_append_nulls(array, 1, err);
    for (size_t i = 0; i < array->num_children; i++) TRY(complete_row(&array->children[i], length, err));
    return col_append_nested(array, err);
}

static parka_status add_text(lookup_call *call, const char *text, parka_error *err) {
    const text_list *names = &call->state->config.key_fields;
    span values[KEYS_MAX_FIELDS];
    API_REQUIRE(text, err);
    bool named = starts_with_name(text, names->at[0]) &&
                 (names->count > 1 || col_at_path(&call->rows, names->at[0])->field->kind != COL_STRING);
    if (!cut_values(names, text, named, values)) {
        return err_set(err, PARKA_BAD_INPUT,
                       "it needs a value for each of %s, separated by commas, as name:value if one has a comma",
                       props_get(&call->state->config.props, PROP_KEY_FIELDS));
    }

    for (size_t i = 0; i < names->count; i++) {
        col_array *column = (col_array *)col_at_path(&call->rows, names->at[i]);
        if (named && span_is(values[i], "__empty__")) values[i].size = 0;
        if (!named || !span_is(values[i], "__null__")) TRY(col_parse_value(column, values[i], err));
    }
    return complete_row(&call->rows, call->rows.length + 1, err);
}

parka_status parka_table_lookup_text(parka_table *table, const char *const *keys, size_t num_keys,
                                     const parka_scan_options *options, parka_scan **out, parka_error *err) {
    lookup_call call = {.table = table};
    if (out) *out = NULL;
    if (num_keys) API_REQUIRE(keys, err);
    parka_status rc = begin(&call, options, err);
    for (size_t i = 0; !rc && i < num_keys; i++) {
        char shown[PARSE_SHOWN_SIZE];
        rc = add_text(&call, keys[i], err);
        if (rc == PARKA_BAD_INPUT && keys[i])
            err_prefix(err, rc, "the key %s", parse_show(span_of_text(keys[i]), shown));
    }
    return finish(&call, rc, options, out, err);
}
