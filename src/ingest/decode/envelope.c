#include "ingest/decode/envelope.h"

#include "column/names.h"
#include "table/config/options.h"

/* Follows DebeziumConstants and the two sources in Hudi's utilities. */
static const event_column all_columns[NUM_EVENT_COLUMNS] = {
    {"_change_operation_type", "op", FROM_ENVELOPE, COL_STRING},
    {"_upstream_event_processed_ts_ms", "ts_ms", FROM_ENVELOPE, COL_INT64},
    {"db_shard_source_partition", "name", FROM_SOURCE, COL_STRING},
    {"db_schema_source_partition", "schema", FROM_SOURCE, COL_STRING},
    {"_event_origin_ts_ms", "ts_ms", FROM_SOURCE, COL_INT64},
    {"_event_tx_id", "txId", FROM_SOURCE, COL_INT64},
    {"_event_lsn", "lsn", FROM_SOURCE, COL_INT64},
    {"_event_xmin", "xmin", FROM_SOURCE, COL_INT64},
    {"_event_bin_file", "file", FROM_SOURCE, COL_STRING},
    {"_event_pos", "pos", FROM_SOURCE, COL_INT64},
    {"_event_row", "row", FROM_SOURCE, COL_INT32},
    {"_event_seq", NULL, FROM_FILE_AND_POSITION, COL_STRING},
};

event_columns event_columns_of(const ingest_sink *sink) {
    event_columns columns = {0};
    size_t ordering = 0;
    for (const event_column *column = all_columns; column < all_columns + NUM_EVENT_COLUMNS; column++) {
        bool orders = text_list_has(sink->ordering_fields, column->name);
        bool is_stored = sink->state && col_field_find(&sink->schema.user, column->name) != COL_ABSENT;
        if (orders || is_stored || text_list_has(sink->partition_fields, column->name))
            columns.at[columns.count++] = column;
        ordering += orders;
    }
    columns.order_deletes = ordering && ordering == sink->ordering_fields.count;
    return columns;
}

void event_put_sequence(span file, int64_t position, buf *out) {
    size_t start = file.size;
    while (start && file.at[start - 1] != '.') start--;
    buf_put(out, file.at + start, file.size - start);
    buf_printf(out, ".%" PRId64, position);
}

parka_status envelope_take_op(const ingest_sink *sink, span op, char *out, parka_error *err) {
    if (span_is(op, "t"))
        return err_set(err, PARKA_BAD_INPUT, "it truncates the source's table, which parka does not repeat");
    if (op.size != 1 || !op.at[0] || !strchr("crud", op.at[0]))
        return err_set(err, PARKA_BAD_INPUT, "it is not a Debezium change event, whose op is c, r, u or d");

    *out = (char)op.at[0];
    if (sink->key_fields.count || span_is(op, "c") || span_is(op, "r")) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "it %s a row, but the table has no record key; give the source's table a primary key, or name one "
                   "with --key (record_key), and ingest into a new table",
                   span_is(op, "u") ? "updates" : "deletes");
}

bool member_is_column(const char *member, const char *path) {
    char head[1024];
    (void)snprintf(head, sizeof head, "%.*s", (int)strcspn(path, "."), path);
    return !strcmp(member, path) || col_name_mends_to(member, head);
}

parka_status envelope_adopt_key(ingest_sink *sink, span names, parka_error *err) {
    if (!names.size) return PARKA_OK;
    char *list = arena_strndup(&sink->a, names.at, names.size - 1);
    if (!list) return err_memory(err);

    /* Join the names with commas. A comma or dot inside a name would be misread in a list of fields, and the column has
     * an underscore there anyway. */
    for (size_t i = 0; i + 1 < names.size; i++) {
        if (list[i] == ',' || list[i] == '.') list[i] = '_';
        if (!list[i]) list[i] = ',';
    }
    TRY(options_add(&sink->table->options, PROP_KEY_FIELDS, list, err));
    TRY(text_split(&sink->a, list, &sink->key_fields, err));
    return notice_add(&sink->notices, err, "the table's key is that of the messages: %s", list);
}
