#include "publish/delta/checkpoint.h"

#include "format/parquet/writer.h"
#include "publish/delta/actions.h"

#define ROW_GROUP_BYTES ((size_t)8 << 20)

#define LEAF(field_name, field_kind) {.name = (field_name), .kind = (field_kind), .nullable = true}
#define NESTED(field_name, field_kind, members)                                                                        \
    {.name = (field_name),                                                                                             \
     .kind = (field_kind),                                                                                             \
     .nullable = true,                                                                                                 \
     .num_children = COUNT_OF(members),                                                                                \
     .children = (members)}

static col_field text_element[] = {LEAF("element", COL_STRING)};
static col_field text_pair[] = {{.name = "key", .kind = COL_STRING}, LEAF("value", COL_STRING)};
static col_field text_entry[] = {{.name = "key_value", .kind = COL_STRUCT, .num_children = 2, .children = text_pair}};

static col_field protocol_members[] = {
    LEAF("minReaderVersion", COL_INT32),
    LEAF("minWriterVersion", COL_INT32),
    NESTED("readerFeatures", COL_LIST, text_element),
    NESTED("writerFeatures", COL_LIST, text_element),
};
static col_field format_members[] = {LEAF("provider", COL_STRING), NESTED("options", COL_MAP, text_entry)};
static col_field metadata_members[] = {
    LEAF("id", COL_STRING),
    LEAF("name", COL_STRING),
    LEAF("description", COL_STRING),
    NESTED("format", COL_STRUCT, format_members),
    LEAF("schemaString", COL_STRING),
    NESTED("partitionColumns", COL_LIST, text_element),
    NESTED("configuration", COL_MAP, text_entry),
    LEAF("createdTime", COL_INT64),
};
static col_field vector_members[] = {
    LEAF("storageType", COL_STRING), LEAF("pathOrInlineDv", COL_STRING), LEAF("offset", COL_INT32),
    LEAF("sizeInBytes", COL_INT32),  LEAF("cardinality", COL_INT64),
};
static col_field add_members[] = {
    LEAF("path", COL_STRING),
    NESTED("partitionValues", COL_MAP, text_entry),
    LEAF("size", COL_INT64),
    LEAF("modificationTime", COL_INT64),
    LEAF("dataChange", COL_BOOL),
    NESTED("tags", COL_MAP, text_entry),
    NESTED("deletionVector", COL_STRUCT, vector_members),
    LEAF("stats", COL_STRING),
};
static col_field remove_members[] = {
    LEAF("path", COL_STRING),
    LEAF("deletionTimestamp", COL_INT64),
    LEAF("dataChange", COL_BOOL),
};
static col_field txn_members[] = {LEAF("appId", COL_STRING), LEAF("version", COL_INT64)};

/* The protocol asks for a column for each kind of action, so those that we never fill are here too. */
static col_field action_columns[] = {
    NESTED("txn", COL_STRUCT, txn_members),           NESTED("add", COL_STRUCT, add_members),
    NESTED("remove", COL_STRUCT, remove_members),     NESTED("metaData", COL_STRUCT, metadata_members),
    NESTED("protocol", COL_STRUCT, protocol_members),
};
static const col_field checkpoint_schema = {
    .name = "checkpoint", .kind = COL_STRUCT, .num_children = COUNT_OF(action_columns), .children = action_columns};

static parka_status append_json(col_array *array, json_t *value, parka_error *err);

static parka_status append_entries(col_array *entries, json_t *object, parka_error *err) {
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        TRY(col_append_value(&entries->children[0], span_of_text(json_object_iter_key(at)), err));
        TRY(append_json(&entries->children[1], json_object_iter_value(at), err));
        TRY(col_append_nested(entries, err));
    }
    return PARKA_OK;
}

/* `value` is our own, and so has the array's type. NULL stands for a member that is absent. */
static parka_status append_json(col_array *array, json_t *value, parka_error *err) {
    if (!value || json_is_null(value)) return col_append_nulls(array, 1, err);
    switch (array->field->kind) {
    case COL_BOOL: return col_append_value(array, (span){&(uint8_t){json_is_true(value)}, 1}, err);
    case COL_STRING:
        return col_append_value(array, (span){(const uint8_t *)json_string_value(value), json_string_length(value)},
                                err);
    case COL_LIST:
        for (size_t i = 0; i < json_array_size(value); i++)
            TRY(append_json(array->children, json_array_get(value, i), err));
        return col_append_nested(array, err);
    case COL_MAP: TRY(append_entries(array->children, value, err)); return col_append_nested(array, err);
    case COL_STRUCT:
        for (size_t i = 0; i < array->num_children; i++)
            TRY(append_json(&array->children[i], json_object_get(value, array->field->children[i].name), err));
        return col_append_nested(array, err);
    default: return col_append_integer(array, json_integer_value(value), err);
    }
}

typedef struct {
    const pub_version *version;
    pq_writer *writer;
    col_array rows;
    uint64_t num_files;
} checkpoint_writer;

static parka_status flush_rows(checkpoint_writer *checkpoint, parka_error *err) {
    pq_write_options options = pq_write_defaults();
    options.portable = true;
    TRY(pq_writer_add_batch(checkpoint->writer, &options, checkpoint->version->env->pool, &checkpoint->rows, err));
    col_reset(&checkpoint->rows);
    return PARKA_OK;
}

/* Takes over `action`. */
static parka_status add_row(checkpoint_writer *checkpoint, json_t *action, parka_error *err) {
    parka_status rc = action ? append_json(&checkpoint->rows, action, err) : err_memory(err);
    json_decref(action);
    return rc;
}

static parka_status add_file_group(checkpoint_writer *checkpoint, const pub_file_group *file_group, parka_error *err) {
    if (col_size_bytes(&checkpoint->rows) >= ROW_GROUP_BYTES) TRY(flush_rows(checkpoint, err));
    for (size_t i = 0; i < file_group->num_files; i++) {
        const pub_file *file = &file_group->files[i];
        if (!pub_file_has_live_rows(file)) continue;
        delta_file_memo memo;
        TRY(delta_memo_read(file->memos[PUB_DELTA].bytes, &memo, sizeof memo, err));
        TRY(add_row(checkpoint, delta_add_action(checkpoint->version, file, &memo, false), err));
        checkpoint->num_files++;
    }
    return PARKA_OK;
}

parka_status delta_checkpoint_encode(pub_version *version, const delta_table_memo *table, buf *out,
                                     uint64_t *out_num_files, parka_error *err) {
    mem_pool *mem = version->env->mem;
    checkpoint_writer checkpoint = {.version = version};
    io_buf_output output = io_output_to_buf(out);
    parka_status rc;
    TRY_DONE(pub_version_load_all(version, err));
    TRY_DONE(col_init(mem, &checkpoint_schema, &checkpoint.rows, err));
    TRY_DONE(pq_writer_open(mem, &checkpoint_schema, &output.output, &checkpoint.writer, err));

    TRY_DONE(add_row(&checkpoint, delta_protocol_action(table), err));
    TRY_DONE(add_row(&checkpoint, delta_metadata_action(version, table), err));
    for (const pub_segment *segment = version->segments; segment < version->segments + version->num_segments;
         segment++) {
        for (size_t i = 0; i < segment->num_groups; i++)
            TRY_DONE(add_file_group(&checkpoint, &segment->groups[i], err));
    }

    TRY_DONE(flush_rows(&checkpoint, err));
    TRY_DONE(pq_writer_finish(checkpoint.writer, NULL, 0, err));
    *out_num_files = checkpoint.num_files;
done:
    pq_writer_free(checkpoint.writer);
    col_clear(&checkpoint.rows);
    return rc;
}
