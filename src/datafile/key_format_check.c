#include "datafile/key_format_check.h"

#include "column/text/parse.h"
#include "read/slice/data_file.h"
#include "table/config/options.h"
#include "table/keygen/partition_path.h"

static bool has_foreign_commit(const tl_timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->at[i].commit && !timeline->at[i].commit->by_parka) return true;
    }
    return false;
}

static parka_status refuse_key_format(const char *what, span stored, span ours, parka_error *err) {
    char shown[2][PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_UNSUPPORTED,
                   "the table's writer spelt a %s as %s, where parka would write %s, so its rows could not be found",
                   what, parse_show(stored, shown[0]), parse_show(ours, shown[1]));
}

/* Some releases left the name out of a complex key of one field. */
static parka_status check_key(tbl_keys *keys, const col_array *row, parka_error *err) {
    span stored = col_bytes_at(&row->children[META_RECORD_KEY], 0);
    col_array ours = {0};
    parka_status rc = keys_format(keys, row, &ours, err);
    if (!rc && !span_equal(stored, col_bytes_at(&ours, 0))) {
        rc = refuse_key_format("key", stored, col_bytes_at(&ours, 0), err);
        if (keys->names_in_keys && keys->config->key_fields.count == 1) {
            keys->names_in_keys = false;
            rc = check_key(keys, row, err);
        }
    }
    col_clear(&ours);
    return rc;
}

static parka_status check_path(const tbl_config *config, const col_array *row, const char *stored, parka_error *err) {
    const col_array *columns[KEYS_MAX_FIELDS];
    for (size_t i = 0; i < config->partition_fields.count; i++) {
        const char *name = config->partition_fields.at[i];
        if (!(columns[i] = col_at_path(row, name)))
            return err_set(err, PARKA_UNSUPPORTED, "the partition field '%s' is not a column", name);
    }

    buf ours = {.mem = col_mem(row)};
    parka_status rc = partition_format(config, columns, 0, &ours, err);
    if (!rc && !span_is(buf_span(&ours), stored))
        rc = refuse_key_format("partition path", span_of_text(stored), buf_span(&ours), err);
    buf_clear(&ours);
    return rc;
}

static parka_status check_first_row(const read_context *context, const view_file *file, tbl_keys *keys, arena *a,
                                    bool *checked, parka_error *err) {
    const tbl_config *config = keys->config;
    const text_list *lists[] = {&config->key_fields, &config->partition_fields};
    data_file base;
    col_array row = {0};
    col_set columns;
    parka_status rc;

    TRY_DONE(data_file_open_base(context, file, &base, err));
    if (data_file_column(&base, schema_operation_column(context->schema)) != COL_ABSENT) {
        /* A rewrite would drop the column, and so make rows of its retractions. */
        TRY_DONE(err_set(err, PARKA_UNSUPPORTED, "writing to a table with Flink's _hoodie_operation is not supported"));
    }
    if (!pq_file_groups(base.parquet) || !pq_row_group_rows(base.parquet, 0)) goto done;

    TRY_DONE(col_set_init(a, context->schema->full.num_children, &columns, err));
    col_set_add(&columns, META_RECORD_KEY);
    for (size_t i = 0; i < COUNT_OF(lists); i++) col_set_add_paths(&columns, &context->schema->full, *lists[i]);
    TRY_DONE(col_init_sparse(a->mem, &context->schema->full, 1, &row, err));
    TRY_DONE(data_file_read(&base, &(row_range){.count = 1}, &columns, NULL, &row, err));
    if (config->key_fields.count && config->has_meta_columns) TRY_DONE(check_key(keys, &row, err));
    rc = check_path(config, &row, file->partition, err);
    *checked = true;
done:
    col_clear(&row);
    data_file_close(&base);
    return rc;
}

static parka_status check_files(const read_context *context, tbl_keys *keys, arena *a, parka_error *err) {
    tbl_view view;
    bool checked = false;
    TRY(view_load(context->state, NULL, a, &view, err));
    for (size_t i = 0; !checked && i < view.count; i++) {
        view_slice slice;
        TRY(view_slice_at(&view, &view.at[i], TL_NOW, a, &slice, err));
        TRY(view_check_slice(&view, &slice, err));
        if (slice.base) TRY(check_first_row(context, slice.base, keys, a, &checked, err));
    }
    return PARKA_OK;
}

parka_status key_format_check(const tbl_state *state, const tbl_schema *schema, tbl_keys *keys, parka_error *err) {
    if (schema->history && schema->lacks_partition_columns)
        return err_set(err, PARKA_UNSUPPORTED,
                       "writing to a table with both schema-on-read and dropped partition columns is not supported");
    bool in_doubt = keys->names_in_keys && state->config.key_fields.count == 1 && !options_were_stored(&state->config);
    in_doubt |= !state->config.plain_partitions; /* The caller's options may say how they are formatted. */
    if (!in_doubt && !has_foreign_commit(&state->timeline)) return PARKA_OK;
    arena a = {.mem = state->env->mem};
    parka_status rc = check_files(&(read_context){state->env, state, schema, keys, .counts = NULL}, keys, &a, err);
    arena_clear(&a);
    return rc;
}
