/* The rows of the metadata table: their keys, and their values, which are Avro datums of HoodieMetadataRecord.
 * Hudi's releases have added fields to it, so a value is read by the schema of its own file. We write with one
 * schema. */
#pragma once

#include "column/array.h"
#include "format/avro/schema.h"
#include "metadata/layout.h"
#include "table/timeline/commit.h"
#include "util/vec.h"

extern const char mdt_schema_json[];

/* One file's value for a key. */
typedef struct {
    const avro_schema *schema;
    bool as_ours; /* Our schema encodes it the same way, so it can be copied. */
    span bytes;
} mdt_value;

/* A key's values since it was last deleted, oldest first. */
typedef struct {
    size_t count;
    const mdt_value *at;
} mdt_values;

/* Which of `num_groups` file groups holds the key. */
size_t mdt_file_group_of(const mdt_definition *index, span key, size_t num_groups);
/* Whether Java may sort the text differently. Java orders strings by UTF-16, which differs from the order of UTF-8
 * bytes only from U+E000 on. */
static inline bool mdt_java_may_reorder(span text) {
    for (size_t i = 0; i < text.size; i++) {
        if (text.at[i] >= 0xEE) return true;
    }
    return false;
}
/* The root is ".". */
static inline const char *mdt_partition_name(const char *partition) { return *partition ? partition : "."; }

/* ---- files: a partition's name gives its files, and MDT_PARTITIONS_KEY the partitions ---- */

#define MDT_PARTITIONS_KEY "__all_partitions__"

typedef struct {
    span name;
    uint64_t size;
    bool deleted;
    uint32_t order; /* Its place among the entries that were read, which keeps their sorting stable. */
} mdt_entry;

typedef VEC(mdt_entry) mdt_entries;

void mdt_entries_write(bool of_partitions, const mdt_entry *entries, size_t count, buf *out);
/* Folds a key's values, and gives the entries that are not deleted, sorted by name. They borrow from the values. */
parka_status mdt_entries_read(mdt_values values, mdt_entries *out, parka_error *err);

/* ---- column_stats and partition_stats ---- */

/* Which Avro record wraps a bound. These are the branches of its union, in order. */
typedef enum {
    MDT_NO_BOUND,
    MDT_BOOLEAN,
    MDT_INT,
    MDT_LONG,
    MDT_FLOAT,
    MDT_DOUBLE,
    MDT_BYTES,
    MDT_STRING,
    MDT_DATE,
    MDT_DECIMAL,
    MDT_TIME,
    MDT_TIMESTAMP,
    MDT_LOCAL_DATE,
} mdt_wrapper;

#define MDT_DECIMAL_ORDINAL 10

typedef struct {
    col_decimal integer;
    double real;
    span bytes;
} mdt_bound;

typedef struct {
    span file, column; /* In partition statistics, `file` is the partition's name. */
    mdt_wrapper wrapper;
    mdt_bound min, max;
    int64_t num_values, num_nulls;       /* `num_values` includes the nulls. */
    int64_t stored_bytes, decoded_bytes; /* parka leaves them 0. */
    bool deleted;
    bool tight;      /* It replaces older records, instead of widening them. */
    int32_t ordinal; /* Hudi's ValueType; 0 if untyped. */
    int32_t precision, scale;
} mdt_stats;

/* Without a `file` it is the key of the partition's statistics. */
void mdt_stats_key(const char *column, const char *partition, const char *file, buf *out);
void mdt_stats_write(mdt_index index, const mdt_stats *stats, buf *out);
/* Borrows from the value. */
parka_status mdt_stats_read(const mdt_value *value, mdt_stats *out, parka_error *err);

/* ---- record_index: a record key gives its file group ---- */

typedef struct {
    span partition, file_id;
    int64_t instant_ms;
    char uuid[52]; /* What `file_id` may point at. */
} mdt_location;

void mdt_location_write(span partition, span file_id, int64_t instant_ms, buf *out);
/* `out` must not move. */
parka_status mdt_location_read(const mdt_value *value, mdt_location *out, parka_error *err);

/* ---- A secondary index: the key, which secondary.h makes, says all ---- */

void mdt_secondary_write(buf *out);
parka_status mdt_secondary_read(const mdt_value *value, bool *out_is_live, parka_error *err);

/* ---- bloom_filters: a base file gives the filter in its footer ---- */

typedef struct {
    span type, instant;
    span text; /* As index/bloom_read.h describes it. */
    bool deleted;
} mdt_bloom;

void mdt_bloom_key(const char *partition, const char *file, buf *out);
void mdt_bloom_write(const mdt_bloom *bloom, buf *out);
/* Borrows from the value. */
parka_status mdt_bloom_read(const mdt_value *value, mdt_bloom *out, parka_error *err);

/* ---- An expression index: rows as those of column_stats or bloom_filters, and with statistics one more kind ---- */

/* The key of a partition's statistics. */
void mdt_expression_partition_key(const char *column, const char *partition, buf *out);
bool mdt_expression_key_is_of_partition(span key);
