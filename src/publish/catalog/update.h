/* One attempt to bring a catalog up to a published version. An *entry* is one table in the catalog.
 *
 * Each entry records the version that it shows. It is changed in one call, on the condition that nobody changed it
 * since it was read, and never to an earlier version. An entry of another location is never changed or dropped.
 *
 * Some refusals are told apart by their text alone, so `err` is never NULL in this folder. */
#pragma once

#include "publish/catalog/address.h"
#include "publish/version.h"

/* The parameters, or in Iceberg the properties, in which an entry records its version. */
#define VERSION_PARAMETER "parka.version"
#define LINEAGE_PARAMETER "parka.lineage"

typedef struct catalog_update {
    const parka_table *table;
    const tbl_config *config;
    const char *table_uri; /* As the views spell it. */
    arena *a;
    catalog_address address;

    uint64_t number;     /* Of the version. It starts again at 1 only with a new `lineage`. */
    const char *lineage; /* A UUID, drawn when publishing began. */
    pub_formats formats;
    const pub_schema *schema;
    bool folders_have_one_value;       /* No partition's rows differ in a partition field, as null and "" would. */
    const char *requested, *completed; /* Of the last commit; "" if the table has none. */
    const char *iceberg_key;           /* Of the current metadata file; NULL without Iceberg. */
    span iceberg_metadata;             /* That file's text. */

    /* The last version that all entries reached, or 0, and what has changed since. */
    uint64_t synced_number;
    bool schema_has_changed, formats_have_changed, partitions_have_changed;
    /* Gives the paths of the partitions that have a file group. It reads all segments, so it is called only for need.
     */
    parka_status (*list_partitions)(struct catalog_update *self, text_list *out, parka_error *err);
    /* Is called before each change, and fails if another writer may have taken over. */
    parka_status (*confirm_turn)(struct catalog_update *self, parka_error *err);

    /* An attempt that meets an entry with a greater number sets `later_number` and gives PARKA_CONFLICT. If the table
     * then still has no such version, its files were put back from a backup, and the next attempt overrules it. */
    uint64_t later_number, overruled_number;
    const char *warning; /* For the user, though the attempt succeeded. */
} catalog_update;

/* These create or update the entries. After PARKA_CONFLICT a fresh attempt may succeed. */
parka_status hive_sync(catalog_update *update, parka_error *err);
parka_status rest_sync(catalog_update *update, parka_error *err);
/* These remove the table's entries, and no file. They need only the members up to `address`. */
parka_status hive_drop(const catalog_update *update, parka_error *err);
parka_status rest_drop(const catalog_update *update, parka_error *err);

/* These change nothing, and are PARKA_EXISTS if a name is another table's. They need those members and `formats`. */
parka_status hive_check_names(const catalog_update *update, parka_error *err);
parka_status rest_check_name(const catalog_update *update, parka_error *err);

/* The version that an entry with these parameters shows; 0 if it is of another lineage, or not parka's. */
static inline uint64_t catalog_entry_number(const catalog_update *update, const char *lineage, const char *version) {
    return version && text_equal(lineage, update->lineage) ? strtoull(version, NULL, 10) : 0;
}

static inline parka_status catalog_check_order(catalog_update *update, uint64_t entry_number, parka_error *err) {
    if (entry_number <= MAX(update->number, update->overruled_number)) return PARKA_OK;
    update->later_number = entry_number;
    return err_set(err, PARKA_CONFLICT, "it has a later version than this writer knows");
}

static inline parka_status catalog_refuse_entry(const catalog_update *update, const char *name, const char *location,
                                                parka_error *err) {
    return err_set(err, PARKA_EXISTS, "%s.%s is another table, at %s; choose another name, or drop that entry",
                   update->address.database, name, location && *location ? location : "no location");
}

static inline parka_status catalog_warn_of_foreign_commit(catalog_update *update, const char *name, parka_error *err) {
    update->warning = arena_printf(update->a,
                                   "another engine had committed to %s.%s in the catalog; that never changed the Hudi "
                                   "table, and the entry now shows the table's rows again",
                                   update->address.database, name);
    return update->warning ? PARKA_OK : err_memory(err);
}
