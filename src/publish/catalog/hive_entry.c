#include "publish/catalog/hive_entry.h"

#include <stdio.h>

#include "publish/catalog/hive_types.h"
#include "publish/iceberg/entry.h"
#include "table/config/options.h"

#define SPARK_SOURCES "spark.sql.sources."
#define SCHEMA_PART_BYTES 4000 /* Older metastores store no longer parameter. */
#define SIMPLE_SERDE "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe"

const char *hive_entry_name(const catalog_update *update, entry_kind kind) {
    static const char *const suffixes[ENTRY_KINDS] = {"", "_ro", "_rt", "_iceberg", "_delta"};
    return arena_printf(update->a, "%s%s", update->address.table, suffixes[kind]);
}

/* As in Hadoop, a location has a scheme and no escapes. */
const char *hive_entry_location(const catalog_update *update, const hive_ops *ops, entry_kind kind) {
    const char *uri = update->table_uri;
    if (kind == ENTRY_ICEBERG && !(uri = arena_printf(update->a, "%s/" ICEBERG_FOLDER, uri))) return NULL;
    return store_names_s3(uri) ? arena_printf(update->a, "%s%s", ops->s3_scheme, strchr(uri, ':')) : uri;
}

static json_t *with_text(json_t *object, const char *name, const char *text) {
    return json_with_member(object, name, json_string(text));
}

static json_t *with_number(json_t *object, const char *name, uint64_t number) {
    return json_with_member(object, name, json_sprintf("%llu", (unsigned long long)number));
}

/* A copy of an object's member that can be added to, or an empty object. */
static json_t *copy_of_member(const json_t *object, const char *name) {
    json_t *member = json_object_get(object, name);
    return json_is_object(member) ? json_copy(member) : json_object();
}

/* ---- Columns ---- */

static bool is_partition_field(const catalog_update *update, const col_field *column) {
    return text_list_has(update->config->partition_fields, column->name);
}

static const col_field *hudi_columns(const catalog_update *update) {
    return update->config->has_meta_columns ? &update->schema->stored : &update->schema->user;
}

static json_t *describe_column(arena *a, const col_field *field, const json_t *old_columns) {
    const char *name = hive_name(a, field->name);
    json_t *column = NULL;
    for (size_t i = 0; !column && i < json_array_size(old_columns); i++) {
        json_t *old = json_array_get(old_columns, i);
        if (text_equal(member_text(old, "Name"), name)) column = json_copy(old);
    }
    return with_text(with_text(column ? column : json_object(), "Name", name), "Type", hive_type(a, field));
}

static json_t *describe_columns(const catalog_update *update, entry_kind kind, bool keyed_by_path,
                                const json_t *existing) {
    const col_field *schema = entry_is_hudi(kind) ? hudi_columns(update) : &update->schema->user;
    json_t *columns = json_array();
    for (const col_field *field = schema->children; field < schema->children + schema->num_children; field++) {
        bool is_key = keyed_by_path ? text_equal(field->name, PATH_KEY) : is_partition_field(update, field);
        if (is_key && entry_is_hudi(kind)) continue;
        columns = json_with_item(columns, describe_column(update->a, field, hive_columns(existing)));
    }
    return columns;
}

static json_t *describe_partition_keys(const catalog_update *update, bool keyed_by_path, const json_t *existing) {
    const json_t *old_keys = json_object_get(existing, "PartitionKeys");
    const col_field *user = &update->schema->user;
    if (keyed_by_path)
        return json_pack("[o]", describe_column(update->a, &(col_field){PATH_KEY, .kind = COL_STRING}, old_keys));

    json_t *keys = json_array();
    for (size_t i = 0; i < update->config->partition_fields.count; i++) {
        const col_field *field = &user->children[col_field_find(user, update->config->partition_fields.at[i])];
        keys = json_with_item(keys, describe_column(update->a, field, old_keys));
    }
    return keys;
}

/* ---- Parameters ---- */

/* Spark takes a table's columns from its parameters, and wants the partition columns last. */
static json_t *with_spark_schema(json_t *parameters, const catalog_update *update) {
    const col_field *schema = hudi_columns(update);
    json_t *fields = json_array();
    for (size_t i = 0; i < schema->num_children; i++) {
        if (!is_partition_field(update, &schema->children[i]))
            fields = json_with_item(fields, spark_field(&schema->children[i]));
    }

    char name[64];
    size_t num_partition_columns = 0, num_parts = 0;
    for (size_t i = 0; i < update->config->partition_fields.count; i++) {
        size_t column = col_field_find(schema, update->config->partition_fields.at[i]);
        if (column == COL_ABSENT) continue; /* It is nested. */
        fields = json_with_item(fields, spark_field(&schema->children[column]));
        (void)snprintf(name, sizeof name, SPARK_SOURCES "schema.partCol.%zu", num_partition_columns++);
        parameters = with_text(parameters, name, schema->children[column].name);
    }
    if (num_partition_columns)
        parameters = with_number(parameters, SPARK_SOURCES "schema.numPartCols", num_partition_columns);

    /* ASCII can be cut anywhere. */
    json_t *whole = json_pack("{ss so}", "type", "struct", "fields", fields);
    char *text = json_dumps(whole, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(whole);
    if (!text) {
        json_decref(parameters);
        return NULL;
    }
    for (size_t at = 0, size = strlen(text); at < size; at += SCHEMA_PART_BYTES) {
        (void)snprintf(name, sizeof name, SPARK_SOURCES "schema.part.%zu", num_parts++);
        parameters = json_with_member(parameters, name, json_stringn(text + at, MIN(SCHEMA_PART_BYTES, size - at)));
    }
    free(text);
    return with_number(parameters, SPARK_SOURCES "schema.numParts", num_parts);
}

static json_t *with_hudi_parameters(json_t *parameters, const catalog_update *update) {
    /* Without the provider Spark reads every version of every file as plain Parquet. */
    parameters = with_spark_schema(with_text(parameters, SPARK_SOURCES "provider", "hudi"), update);
    if (!*update->requested) return parameters;
    parameters = with_text(parameters, "last_commit_time_sync", update->requested);
    return with_text(parameters, "last_commit_completion_time_sync", update->completed);
}

static json_t *with_iceberg_parameters(json_t *parameters, const catalog_update *update, const json_t *existing) {
    const char *pointer = store_join(update->a, update->table_uri, update->iceberg_key);
    const char *previous = hive_parameter(existing, "metadata_location");
    if (previous && !text_equal(previous, pointer))
        parameters = json_with_member(parameters, "previous_metadata_location", json_of_text(previous));
    parameters = with_text(with_text(parameters, "metadata_location", pointer), OWN_POINTER_PARAMETER, pointer);
    return with_text(parameters, "table_type", "ICEBERG");
}

static json_t *describe_parameters(const catalog_update *update, entry_kind kind, const json_t *existing) {
    json_t *parameters = copy_of_member(existing, "Parameters"), *value;
    const char *name;
    void *next;
    json_object_foreach_safe(parameters, next, name, value) {
        if (text_starts(name, SPARK_SOURCES "schema")) json_object_del(parameters, name);
    }

    parameters = with_text(with_text(parameters, "EXTERNAL", "TRUE"), LINEAGE_PARAMETER, update->lineage);
    parameters = with_number(parameters, VERSION_PARAMETER, update->number);
    if (entry_is_hudi(kind)) return with_hudi_parameters(parameters, update);
    if (kind == ENTRY_ICEBERG) return with_iceberg_parameters(parameters, update, existing);
    return with_text(with_text(parameters, SPARK_SOURCES "provider", "delta"), "table_type", "DELTA");
}

/* ---- Storage ---- */

typedef struct {
    const char *input, *output, *serde;
} storage_format;

/* The views have the formats that Iceberg and Spark give theirs, with which Hive cannot read Parquet by mistake. */
static storage_format format_of(entry_kind kind, bool is_mor) {
    if (kind == ENTRY_ICEBERG) {
        return (storage_format){"org.apache.hadoop.mapred.FileInputFormat", "org.apache.hadoop.mapred.FileOutputFormat",
                                SIMPLE_SERDE};
    }
    if (kind == ENTRY_DELTA) {
        return (storage_format){"org.apache.hadoop.mapred.SequenceFileInputFormat",
                                "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat", SIMPLE_SERDE};
    }
    bool merges_logs = is_mor && kind != ENTRY_READ_OPTIMIZED;
    return (storage_format){merges_logs ? "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat"
                                        : "org.apache.hudi.hadoop.HoodieParquetInputFormat",
                            "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
                            "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"};
}

static json_t *describe_storage(const catalog_update *update, entry_kind kind, const char *location,
                                const json_t *existing) {
    storage_format format = format_of(kind, update->config->mor);
    json_t *serde = copy_of_member(hive_storage(existing), "SerdeInfo");
    json_t *parameters = with_text(copy_of_member(serde, "Parameters"), "serialization.format", "1");
    if (kind != ENTRY_ICEBERG) parameters = with_text(parameters, "path", location);
    if (entry_is_hudi(kind))
        parameters = with_text(parameters, "hoodie.query.as.ro.table", kind == ENTRY_READ_OPTIMIZED ? "true" : "false");
    /* Spark takes these as the options of a read, and needs this one to follow renamed columns. */
    if (entry_is_hudi(kind) && props_flag(&update->config->props, OPTION_SCHEMA_ON_READ, false))
        parameters = with_text(parameters, OPTION_SCHEMA_ON_READ, "true");
    serde = json_with_member(with_text(serde, "SerializationLibrary", format.serde), "Parameters", parameters);

    /* A metastore has its own spelling of a location, and takes another for a change. */
    const char *stored = member_text(hive_storage(existing), "Location");
    if (catalog_same_location(stored, location)) location = stored;
    json_t *storage = with_text(copy_of_member(existing, "StorageDescriptor"), "Location", location);
    storage = with_text(with_text(storage, "InputFormat", format.input), "OutputFormat", format.output);
    return json_with_member(storage, "SerdeInfo", serde);
}

json_t *hive_entry_describe(const catalog_update *update, const hive_ops *ops, entry_kind kind, bool keyed_by_path,
                            json_t *existing) {
    json_t *storage = describe_storage(update, kind, hive_entry_location(update, ops, kind), existing);
    storage = json_with_member(storage, "Columns", describe_columns(update, kind, keyed_by_path, existing));
    json_t *keys = entry_is_hudi(kind) ? describe_partition_keys(update, keyed_by_path, existing) : json_array();

    json_t *entry = with_text(existing ? json_copy(existing) : json_object(), "Name", hive_entry_name(update, kind));
    entry = json_with_member(with_text(entry, "TableType", "EXTERNAL_TABLE"), "StorageDescriptor", storage);
    entry = json_with_member(entry, "PartitionKeys", keys);
    return json_with_member(entry, "Parameters", describe_parameters(update, kind, existing));
}
