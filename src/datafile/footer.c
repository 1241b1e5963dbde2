#include "datafile/footer.h"

#include "format/avro/schema.h"

#define AVRO_SCHEMA_ENTRY "parquet.avro.schema"
#define VECTOR_COLUMNS_ENTRY "hoodie.vector.columns"

/* These entries describe the old file's schema, keys or encoding, and would be untrue of the new one. */
static bool describes_old_file(const char *key) {
    static const char *const prefixes[] = {
        "org.apache.hudi.bloomfilter",
        "com.uber.hoodie.bloomfilter",
        "hoodie_bloom_filter_type_code",
        "hoodie_min_record_key",
        "hoodie_max_record_key",
        VECTOR_COLUMNS_ENTRY,
        AVRO_SCHEMA_ENTRY,
        "avro.schema",
        "writer.model.name",
        "org.apache.spark.",
        "ARROW:schema",
        "pandas",
        "iceberg.schema",
    };

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (text_starts(key, prefixes[i])) return true;
    }
    return false;
}

/* Takes over `value`. */
static parka_status add_entry(base_file *file, const char *key, buf *value, footer_entries *entries, parka_error *err) {
    size_t size = value->size;
    const uint8_t *kept = arena_adopt(&file->a, value);
    if (!kept) return err_memory(err);
    pq_key_value entry = {key, {kept, size}};
    VEC_PUSH(entries, entry);
    return VEC_STATUS(entries, err);
}

static parka_status add_foreign_entries(base_file *file, const pq_file *old, footer_entries *entries,
                                        parka_error *err) {
    for (size_t i = 0; i < pq_file_count_metadata(old); i++) {
        const char *key = pq_file_metadata_key(old, i);
        if (describes_old_file(key)) continue;

        buf value = {.mem = file->a.mem};
        bool found;
        parka_status rc = pq_file_metadata(old, key, &value, &found, err);
        if (!rc) rc = add_entry(file, key, &value, entries, err);
        buf_clear(&value);
        if (rc) return data_file_add_context(&file->target->reader, file->old.partition, file->old.name, rc, err);
    }
    return PARKA_OK;
}

/* Parquet's own schema cannot say what these attributes do, so a reader of the file alone needs the Avro one. */
static parka_status add_schema_entries(base_file *file, footer_entries *entries, parka_error *err) {
    const write_target *target = file->target;
    if (!avro_has_attributes(&target->file_schema)) return PARKA_OK;
    pq_key_value schema = {AVRO_SCHEMA_ENTRY, span_of_text(target->stored_json)};
    VEC_PUSH(entries, schema);

    buf vectors = {.mem = file->a.mem};
    parka_status rc = avro_list_vectors(&target->file_schema, &vectors, err);
    if (!rc && vectors.size) rc = add_entry(file, VECTOR_COLUMNS_ENTRY, &vectors, entries, err);
    buf_clear(&vectors);
    return rc ? rc : VEC_STATUS(entries, err);
}

parka_status footer_add_entries(base_file *file, footer_entries *entries, parka_error *err) {
    if (file->old.parquet) TRY(add_foreign_entries(file, file->old.parquet, entries, err));
    return add_schema_entries(file, entries, err);
}
