/* A table's columns as of a time, and what they were called when each file was written.
 *
 * The schema is that of the latest commit. With Hudi's schema-on-read, a table also has a history of its schemas, in
 * which each field has an id that survives renames. */
#pragma once

#include "column/field.h"
#include "table/state.h"

#define SCHEMA_HISTORY_FOLDER ".hoodie/.schema"

enum { META_COMMIT_TIME, META_SEQUENCE, META_RECORD_KEY, META_PARTITION, META_FILE_NAME, META_COUNT };
extern const col_field meta_fields[META_COUNT];

#define DELETED_FLAG "_hoodie_is_deleted"

typedef struct id_node {
    int64_t id;
    const char *name;
    size_t num_children;
    struct id_node *children; /* A record's fields, a list's element, or a map's entry of key and value. */
} id_node;

/* A child of `parent`, or NULL. The search starts at the place where it is `likely` to be. */
const id_node *id_node_named_near(const id_node *parent, const char *name, size_t likely);
const id_node *id_node_with_id_near(const id_node *parent, int64_t id, size_t likely);

static inline const id_node *id_node_named(const id_node *parent, const char *name) {
    return id_node_named_near(parent, name, 0);
}
static inline const id_node *id_node_with_id(const id_node *parent, int64_t id) {
    return id_node_with_id_near(parent, id, 0);
}

typedef struct {
    int64_t from; /* The instant that introduced it, as a number. */
    id_node root;
} schema_version;

typedef struct {
    const char *file_name, *json;
    size_t count;
    schema_version *at;
    const schema_version *current;
    bool is_uncommitted; /* A write has made `current`, and not yet committed it. */
    bool is_first;       /* The table has no history so far, so none of this one is stored. */
} schema_history;

typedef struct {
    col_field user;
    col_field stored;              /* The meta columns, then the user's. */
    col_field full;                /* Those, then Flink's _hoodie_operation. Readers number columns by this. */
    const char *json;              /* The stored Avro text, if it describes exactly `user`; else NULL. */
    const schema_history *history; /* NULL without schema-on-read. */
    bool lacks_partition_columns;  /* The commits' schema and the files lack them. `user` has them anyway. */
} tbl_schema;

static inline size_t schema_operation_column(const tbl_schema *schema) { return schema->stored.num_children; }

/* Whether columns can be inferred or untyped. Schema-on-read has rules of its own for a change of type, and without
 * meta columns a file could be left with no column at all. */
static inline bool schema_keeps_types_open(const tbl_config *config, const tbl_schema *schema) {
    return !schema->history && config->has_meta_columns;
}

/* The five meta columns, and Flink's. */
bool schema_is_meta(const char *name);

parka_status schema_load(const tbl_state *state, tl_as_of as_of, arena *a, tbl_schema *out, parka_error *err);
/* Leaves out any meta columns of `columns`, and borrows the rest. */
parka_status schema_from_columns(arena *a, const col_field *columns, tbl_schema *out, parka_error *err);

/* The commit whose schema is the table's at that time, or NULL. */
const tl_instant *schema_source(const tl_timeline *timeline, tl_as_of as_of);

/* Borrows `text`, and leaves `current` unset. */
parka_status schema_history_parse(arena *a, const char *text, schema_history **out, parka_error *err);
/* Gives NULL unless the table has schema-on-read. */
parka_status schema_history_load(const tbl_state *state, tl_as_of as_of, arena *a, const schema_history **out,
                                 parka_error *err);

const schema_version *schema_history_oldest(const schema_history *history);

bool schema_history_has(const schema_history *history, int64_t version);
/* Whether the current version has an id for each field of `columns`. */
bool schema_history_describes(const schema_history *history, const col_field *columns);

/* Whether a reader that goes by names would misread a file of a version before the current one. */
bool schema_history_moves_names(const schema_history *history);
/* Whether any name has meant two fields. */
bool schema_history_reuses_names(const schema_history *history);

typedef struct {
    bool is_constant;  /* The column has had its name in every version. */
    int64_t sole_from; /* From this instant on, as a number, no other column has had it. */
} name_tenure;

/* Of a column in the current version. `history` may be NULL. */
name_tenure schema_name_tenure(const schema_history *history, const char *column);

/* The full schema with today's types and the names of `instant`. What did not exist then has a name that no file has.
 */
parka_status schema_as_written(const tbl_schema *schema, const char *instant, arena *a, const col_field **out,
                               parka_error *err);
/* The same under the names of an `earlier` schema of the table. */
parka_status schema_as_in(const tbl_schema *schema, const tbl_schema *earlier, arena *a, const col_field **out,
                          parka_error *err);
