/* A catalog with Hive's model of tables and partitions: a Hive Metastore, or AWS Glue, which copies that model.
 *
 * Tables and partitions are JSON in the shape of Glue's API, for both. Every call works in the database of the address.
 * PARKA_CONFLICT means that the catalog changed meanwhile or is busy, so that a fresh attempt may succeed. */
#pragma once

#include "publish/catalog/json_access.h"
#include "publish/catalog/update.h"

typedef struct hive_client hive_client;

typedef struct {
    const char *s3_scheme;           /* The one that its users' engines expect in a location. */
    size_t most_added, most_dropped; /* Partitions in one call. */

    parka_status (*ensure_database)(hive_client *self, parka_error *err);
    /* Gives NULL if there is no such table, or no such database. */
    parka_status (*get_table)(hive_client *self, const char *name, json_t **out, parka_error *err);
    parka_status (*create_table)(hive_client *self, json_t *table, parka_error *err);
    /* Replaces `before`, as get_table gave it, unless the catalog can tell that it has changed since. */
    parka_status (*update_table)(hive_client *self, json_t *before, json_t *after, parka_error *err);
    /* No call removes a file, and none minds that what it drops is gone, or that what it adds is there. */
    parka_status (*drop_table)(hive_client *self, const char *name, parka_error *err);

    /* Appends to `out` an array of values for each partition. */
    parka_status (*list_partitions)(hive_client *self, const char *name, json_t *out, parka_error *err);
    /* These take an array of objects with "Values" and "StorageDescriptor". The second needs only the values. */
    parka_status (*add_partitions)(hive_client *self, const char *name, json_t *partitions, parka_error *err);
    parka_status (*drop_partitions)(hive_client *self, const char *name, json_t *partitions, parka_error *err);
    /* Gives existing partitions new columns. NULL where update_table does that. */
    parka_status (*update_partitions)(hive_client *self, const char *name, json_t *partitions, parka_error *err);

    void (*free)(hive_client *self);
} hive_ops;

struct hive_client {
    const hive_ops *ops;
    const catalog_address *address;
};

/* The address must outlive the client. */
parka_status metastore_open(mem_pool *mem, const catalog_address *address, hive_client **out, parka_error *err);
/* Signs with the keys that `table` has for S3. */
parka_status glue_open(const parka_table *table, const catalog_address *address, hive_client **out, parka_error *err);

static inline json_t *hive_storage(const json_t *table) { return json_object_get(table, "StorageDescriptor"); }
static inline json_t *hive_columns(const json_t *table) { return json_object_get(hive_storage(table), "Columns"); }

static inline const char *hive_parameter(const json_t *table, const char *name) {
    return member_text(json_object_get(table, "Parameters"), name);
}

/* How many columns at the start of two lists agree in the member `what`, which is "Name" or "Type". */
static inline size_t hive_columns_alike(const json_t *one, const json_t *other, const char *what) {
    size_t count = 0;
    while (text_equal(member_text(json_array_get(one, count), what), member_text(json_array_get(other, count), what)))
        count++;
    return count;
}
