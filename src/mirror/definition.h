/* The definition of a mirrored table: which columns it has, how they are decoded, and what tells its rows apart.
 *
 * The replication stream has no message for a change of the schema, and PostgreSQL can change every row of a table
 * without one. So a definition also has marks of the catalog's state. Each commit stores the definition that its rows
 * follow, and comparing that with the catalog's shows whether the copy is still good. */
#pragma once

#include <jansson.h>

#include "column/batch.h"
#include "postgres/lsn.h"
#include "postgres/types.h"
#include "util/vec.h"

typedef struct {
    int number;
    uint32_t type;
    uint64_t shape; /* By pg_type_shape. */
    size_t num_labels;
    uint64_t labels_hash;

    /* Only a definition that was made from the catalog has these. */
    text_list labels, sorted_labels;
    bool has_missing_value;
} defined_column;

typedef struct {
    int number;
    uint32_t type;
} gone_column;

/* A rewrite by ALTER TABLE changes both hashes. TRUNCATE and VACUUM FULL change only the first, and an ALTER TABLE that
 * leaves the rows alone only the second. */
typedef struct {
    uint64_t files, column_versions;
} storage_marks;

typedef struct {
    arena a;
    uint32_t oid;

    text_list names; /* The source's. Their count is that of the next three too. */
    defined_column *columns;
    pg_form *forms;
    col_field schema;  /* The copy's columns. There is room for one more. */
    size_t num_copied; /* Later columns were added since the copy, and the older rows have null there. */
    int last_number, last_dropped_number;
    pg_numbers source_columns; /* All that the source has, also those left out here. Only from the catalog. */

    /* A change that commits before `settles_at` may be from before the columns last changed (mirror/layouts.h). */
    pg_lsn settles_at;
    bool was_altered; /* Columns were renamed or dropped, and not only added. */
    size_t num_gone;
    gone_column *gone; /* By number. */

    col_set identity; /* The key's columns; or all of them, and then rows may repeat. */
    bool is_keyed;    /* The identity is the copy's record key. */

    /* A part is a table that has rows: the table itself, or each of its leaf partitions. */
    bool is_partitioned;
    bool is_aligned; /* Every part has the columns in the table's order. */
    size_t num_parts;
    uint32_t *parts;
    text_list part_names; /* In SQL. Only from the catalog. */

    uint64_t membership; /* Changes when a part comes or goes, or leaves the publication for a while. */
    storage_marks storage;
} table_definition;

/* What the mirror has chosen for a table. */
typedef struct {
    const char *excluded_by; /* The pattern that excluded the whole table under an earlier name or parent, or NULL. */
    pg_numbers excluded;
    bool excludes_more;         /* Than at the last review. */
    const json_t *text_columns; /* An object. Its keys name columns that met a value which only text can hold. */
    bool is_keyless;            /* It met a key that Hudi's record key cannot hold. */
} table_choices;

typedef VEC(const pg_table *) table_parts;
void definition_list_parts(const pg_table *table, table_parts *out);

/* Whether the replication stream can carry the column. */
bool definition_can_stream(const pg_catalog *catalog, const pg_column *column);
/* The columns by which the stream names a row. Empty if there are none but all. */
pg_numbers definition_key_of(const pg_catalog *catalog, const pg_table *table);

parka_status definition_make(mem_pool *mem, const pg_catalog *catalog, const pg_table *table,
                             const table_choices *choices, table_definition **out, parka_error *err);
void definition_free(table_definition *definition); /* Accepts NULL. */

/* The place of the column with that number, or COL_ABSENT. */
size_t definition_find(const table_definition *definition, int number);
bool definition_renames_or_drops(const table_definition *before, const table_definition *after);

/* NULL if a copy that follows `before` can go on under `after`, in which columns may have been added, renamed or
 * dropped. Otherwise why not. */
const char *definition_breaks(const table_definition *before, const table_definition *after);
/* Has `after` take over from `before`, for a copy that has come as far as `position`. `altered_by` is a position past
 * the change if their columns differ, and else 0. */
parka_status definition_succeed(const table_definition *before, pg_lsn position, pg_lsn altered_by,
                                table_definition *after, parka_error *err);
/* Whether nothing at all has happened to the table between the two. */
bool definition_is_untouched(const table_definition *before, const table_definition *after);

json_t *definition_to_json(const table_definition *definition);
parka_status definition_from_json(mem_pool *mem, const json_t *json, table_definition **out, parka_error *err);

/* JSON's integers are signed, so a hash or an id is stored as hexadecimal text. */
json_t *json_of_hash(uint64_t hash);
uint64_t json_hash_at(const json_t *object, const char *key);
