#include "publish/columns.h"

#include "publish/formats.h"
#include "table/keygen/record_key.h"
#include "table/schema/column_ids.h"

static bool all_partition_by(pub_formats formats, const col_field *column) {
    PUB_FOR_EACH(id, formats) {
        if (!pub_format_of(id)->partitions_by(column)) return false;
    }
    return !col_is_nested(column);
}

parka_status pub_schema_make(const tbl_config *config, const tbl_schema *table, pub_formats formats,
                             uint64_t inexact_fields, arena *a, pub_schema *out, parka_error *err) {
    if (formats && config->drops_partition_columns) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "a table whose files lack the partition columns "
                       "(hoodie.datasource.write.drop.partition.columns) cannot be published");
    }
    size_t *columns;
    *out = (pub_schema){.reuses_names = !table->history || schema_history_reuses_names(table->history)};
    TRY(pub_check_schema(formats, &table->user, err));
    TRY(column_ids_assign(table, a, &out->stored, err));
    TRY(ARENA_NEW(a, columns, config->partition_fields.count + 1, err));
    out->user = out->stored;
    out->user.children += META_COUNT;
    out->user.num_children -= META_COUNT;
    out->partition_columns = columns;

    for (size_t i = 0; i < MIN(config->partition_fields.count, KEYS_MAX_FIELDS); i++) {
        size_t column = col_field_find(&out->user, config->partition_fields.at[i]);
        bool varies_in_a_file = (inexact_fields | config->timed_fields) >> i & 1;
        if (column != COL_ABSENT && !varies_in_a_file && all_partition_by(formats, &out->user.children[column]))
            columns[out->num_partition_columns++] = column;
    }
    return PARKA_OK;
}

size_t pub_partition_field_of(const tbl_config *config, const pub_schema *schema, size_t nth) {
    size_t field = 0;
    while (col_field_find(&schema->user, config->partition_fields.at[field]) != schema->partition_columns[nth]) field++;
    return field;
}

static pub_schema_change compare_fields(const col_field *before, const col_field *after) {
    if (before->id != after->id || before->kind != after->kind) return PUB_SCHEMA_ALTERED;
    if (!col_is_nested(before) && !col_same_type(before, after)) return PUB_SCHEMA_ALTERED;

    bool is_same = before->nullable == after->nullable && before->num_children == after->num_children;
    pub_schema_change change = is_same ? PUB_SCHEMA_SAME : PUB_SCHEMA_GREW;
    for (size_t i = 0; i < before->num_children; i++) {
        const char *name = before->children[i].name;
        size_t at = before->kind == COL_STRUCT ? col_field_find(after, name) : i;
        if (at == COL_ABSENT || strcmp(text_or(after->children[at].name, ""), name) != 0) return PUB_SCHEMA_ALTERED;
        pub_schema_change below = compare_fields(&before->children[i], &after->children[at]);
        if (at != i) change = MAX(change, PUB_SCHEMA_GREW);
        change = MAX(change, below);
    }
    return change;
}

pub_schema_change pub_schema_compare(const pub_schema *before, const pub_schema *after) {
    if (before->num_partition_columns != after->num_partition_columns) return PUB_SCHEMA_ALTERED;
    for (size_t i = 0; i < after->num_partition_columns; i++) {
        if (before->user.children[before->partition_columns[i]].id !=
            after->user.children[after->partition_columns[i]].id)
            return PUB_SCHEMA_ALTERED;
    }
    return compare_fields(&before->stored, &after->stored);
}
