/* Which index finds a table's keys. Hudi leaves that to each writer; parka stores the choice with the table. */
#pragma once

#include "table/config/config.h"

#define OPTION_INDEX_TYPE "hoodie.index.type"
#define OPTION_BUCKETS "hoodie.bucket.index.num.buckets"
#define OPTION_HASH_FIELDS "hoodie.bucket.index.hash.field"

/* Under this type a key is unique in its partition. parka keeps that index for Spark, and finds keys by probing. */
#define PARTITIONED_RECORD_INDEX "RECORD_LEVEL_INDEX"

static inline bool index_type_is_global_record(const char *type) {
    return text_equal(type, "RECORD_INDEX") || text_equal(type, "GLOBAL_RECORD_LEVEL_INDEX");
}

typedef enum { INDEX_PROBE, INDEX_RECORD, INDEX_BUCKET } index_kind;

/* How a report says that keys were found by it. */
static inline const char *index_kind_words(index_kind kind) {
    switch (kind) {
    case INDEX_RECORD: return "the record index";
    case INDEX_BUCKET: return "the bucket index";
    case INDEX_PROBE: break;
    }
    return "key ranges and filters";
}

typedef struct {
    const char *type; /* Hudi's name, or NULL if none was chosen. */
    index_kind kind;
    bool global; /* A key is unique in the table, not only in its partition. */
    uint32_t buckets;
    bool buckets_given;
    const char *hash_fields; /* Separated by commas. */
    bool is_new;             /* The handle's options chose it, and the table does not remember it yet. */
} tbl_index;

/* Gives the index that `options` choose, or else the table's. `options` may be NULL. The result borrows from both. */
parka_status index_choice_settle(const properties *options, const tbl_config *config, tbl_index *out, parka_error *err);

/* Whether two rows with one key could be in different partitions, which they cannot if the key has every partition
 * field. */
bool index_key_spans_partitions(text_list key_fields, text_list partition_fields);

/* For the properties of a new table: makes its key unique in the whole table, unless they choose an index. */
parka_status index_choice_set_default(properties *props, parka_error *err);

/* A record index has one place for a key, so a table that has one is global whatever was chosen. */
static inline void index_choice_add_record_index(tbl_index *index) {
    if (index->kind == INDEX_PROBE) index->kind = INDEX_RECORD;
    index->global = true;
}

/* Stores the choice in the table's properties. The caller has the lock. */
parka_status index_choice_remember(const tbl_env *env, const tbl_index *index, parka_error *err);

/* Whether a list that is separated by commas has the name. */
bool index_fields_have(const char *fields, span name);
