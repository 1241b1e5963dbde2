#include "publish/iceberg/metadata.h"

#include <inttypes.h>

#include "publish/iceberg/schema.h"
#include "table/schema/column_ids.h"
#include "util/encoding/json.h"
#include "util/encoding/wire.h"

static parka_status adopt(arena *a, buf *bytes, span *out, parka_error *err) {
    out->size = bytes->size;
    out->at = arena_adopt(a, bytes);
    return out->at ? PARKA_OK : err_memory(err);
}

/* ---- The memo ---- */

static void put_definitions(buf *out, const iceberg_definitions *definitions) {
    buf_put_varint(out, definitions->count);
    for (size_t i = 0; i < definitions->count; i++) {
        buf_put_zigzag(out, definitions->at[i].id);
        wire_put_text(out, definitions->at[i].fields_json);
    }
}

/* Reads a count, and makes room for one item more. */
static void *take_list(wire_reader *r, size_t item_size, size_t *out_count) {
    size_t count = r->in.size ? wire_number_below(r, r->in.size) : 0;
    void *items = wire_alloc(r, count + 1, item_size);
    *out_count = items ? count : 0;
    return items;
}

static void take_definitions(wire_reader *r, iceberg_definitions *out) {
    out->at = take_list(r, sizeof *out->at, &out->count);
    for (size_t i = 0; i < out->count; i++) {
        out->at[i].id = wire_signed(r);
        out->at[i].fields_json = wire_text(r);
    }
}

parka_status iceberg_metadata_remember(const iceberg_metadata *metadata, arena *a, span *out, parka_error *err) {
    buf bytes = {.mem = a->mem};
    wire_put_text(&bytes, metadata->uuid);
    wire_put_text(&bytes, metadata->table_uri);
    wire_put_text(&bytes, metadata->name_mapping);
    buf_put_zigzag(&bytes, metadata->file_number);
    buf_put_zigzag(&bytes, metadata->sequence);
    put_definitions(&bytes, &metadata->schemas);
    put_definitions(&bytes, &metadata->specs);

    buf_put_varint(&bytes, metadata->num_snapshots);
    for (size_t i = 0; i < metadata->num_snapshots; i++) {
        const iceberg_snapshot *snapshot = &metadata->snapshots[i];
        const int64_t numbers[] = {snapshot->id, snapshot->timestamp_ms, snapshot->schema_id, snapshot->spec_id};
        for (size_t j = 0; j < COUNT_OF(numbers); j++) buf_put_zigzag(&bytes, numbers[j]);
        buf_put_varint(&bytes, snapshot->last_version);
        wire_put_text(&bytes, snapshot->completed);
        wire_put_text(&bytes, snapshot->json);
    }
    return adopt(a, &bytes, out, err);
}

parka_status iceberg_metadata_recall(span memo, arena *a, iceberg_metadata *out, parka_error *err) {
    wire_reader r = {.in = memo, .a = a};
    *out = (iceberg_metadata){0};
    if (memo.size) {
        out->uuid = wire_text(&r);
        out->table_uri = wire_text(&r);
        out->name_mapping = wire_text(&r);
        out->file_number = wire_signed(&r);
        out->sequence = wire_signed(&r);
    }
    take_definitions(&r, &out->schemas);
    take_definitions(&r, &out->specs);

    out->snapshots = take_list(&r, sizeof *out->snapshots, &out->num_snapshots);
    for (size_t i = 0; i < out->num_snapshots; i++) {
        iceberg_snapshot *snapshot = &out->snapshots[i];
        int64_t *numbers[] = {&snapshot->id, &snapshot->timestamp_ms, &snapshot->schema_id, &snapshot->spec_id};
        for (size_t j = 0; j < COUNT_OF(numbers); j++) *numbers[j] = wire_signed(&r);
        snapshot->last_version = wire_number(&r);
        snapshot->completed = wire_text(&r);
        snapshot->json = wire_text(&r);
    }
    if (r.status == PARKA_NO_MEMORY) return err_memory(err);
    return r.status ? err_set(err, PARKA_CORRUPT, "the record of the Iceberg view is damaged") : PARKA_OK;
}

/* ---- The JSON file. Schemas and snapshots are kept as text, so that a commit only copies them. ---- */

static void print_definitions(buf *out, const char *start, const iceberg_definitions *definitions) {
    for (size_t i = 0; i < definitions->count; i++) {
        buf_printf(out, "%s{%s:%" PRId64 ",\"fields\":", i ? "," : "", start, definitions->at[i].id);
        buf_put_text(out, definitions->at[i].fields_json);
        buf_put_byte(out, '}');
    }
}

/* Without `gc.enabled`, Spark's removal of orphans or its DROP TABLE PURGE could delete the table's own files. Iceberg
 * 1.10's vectorized reader fails on the delta encodings of files from before the table was published. */
static json_t *describe_table(const iceberg_metadata *metadata, size_t num_partition_fields) {
    json_int_t current = metadata->snapshots[metadata->num_snapshots - 1].id;
    return json_pack("{si ss ss+ sI sI si sI sI si si s[{si s[]}] s{ss ss ss} sI s{s{sI ss}} s[]}", //
                     "format-version", 2,                                                           //
                     "table-uuid", metadata->uuid,                                                  //
                     "location", metadata->table_uri, "/" ICEBERG_FOLDER,                           //
                     "last-sequence-number", (json_int_t)metadata->sequence,                        //
                     "last-updated-ms", (json_int_t)metadata->updated_ms,                           //
                     "last-column-id", COLUMN_ID_LAST,                                              //
                     "current-schema-id", (json_int_t)metadata->schemas.at[metadata->schemas.count - 1].id,
                     "default-spec-id", (json_int_t)metadata->specs.at[metadata->specs.count - 1].id,
                     "last-partition-id", ICEBERG_FIRST_PARTITION_FIELD_ID - 1 + (int)num_partition_fields,
                     "default-sort-order-id", 0, "sort-orders", "order-id", 0, "fields", //
                     "properties", "gc.enabled", "false", "read.parquet.vectorization.enabled", "false",
                     "schema.name-mapping.default", metadata->name_mapping, //
                     "current-snapshot-id", current, "refs", "main", "snapshot-id", current, "type", "branch",
                     "metadata-log");
}

parka_status iceberg_metadata_print(const iceberg_metadata *metadata, size_t num_partition_fields, arena *a, span *out,
                                    parka_error *err) {
    buf text = {.mem = a->mem};
    parka_status rc = json_print_new(describe_table(metadata, num_partition_fields), &text, err);
    if (rc) {
        buf_clear(&text);
        return rc;
    }
    text.size--; /* The object goes on. */

    buf_put_text(&text, ",\"schemas\":[");
    print_definitions(&text, "\"type\":\"struct\",\"schema-id\"", &metadata->schemas);
    buf_put_text(&text, "],\"partition-specs\":[");
    print_definitions(&text, "\"spec-id\"", &metadata->specs);
    buf_put_text(&text, "],\"snapshots\":[");
    for (size_t i = 0; i < metadata->num_snapshots; i++) {
        if (i) buf_put_byte(&text, ',');
        buf_put_text(&text, metadata->snapshots[i].json);
    }
    buf_put_text(&text, "],\"snapshot-log\":[");
    for (size_t i = 0; i < metadata->num_snapshots; i++) {
        buf_printf(&text, "%s{\"snapshot-id\":%" PRId64 ",\"timestamp-ms\":%" PRId64 "}", i ? "," : "",
                   metadata->snapshots[i].id, metadata->snapshots[i].timestamp_ms);
    }
    buf_put_text(&text, "]}");
    return adopt(a, &text, out, err);
}
