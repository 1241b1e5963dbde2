/* What a database's catalog says of its users' tables, read at one moment.
 *
 * A row's `version` is the transaction that last wrote that row of the catalog. It changes with every ALTER that
 * touches the row, even one that is undone by the next. */
#pragma once

#include "postgres/connection.h"
#include "util/text.h"

typedef struct {
    int number; /* It stays the same for as long as the column exists. */
    const char *name;
    uint32_t type, version;
    int32_t modifier;
    int dimensions;         /* As declared, which PostgreSQL does not enforce. */
    char generated;         /* 's' if stored, 'v' if virtual, and otherwise 0. */
    bool has_missing_value; /* Rows from before it was added have a value there, though none was written. */
    bool is_readable;
} pg_column;

/* Columns by their numbers. */
typedef struct {
    size_t count;
    int *at;
} pg_numbers;

typedef enum {
    PG_IDENTITY_UNKNOWN = 0,
    PG_IDENTITY_DEFAULT = 'd',
    PG_IDENTITY_INDEX = 'i',
    PG_IDENTITY_FULL = 'f',
    PG_IDENTITY_NOTHING = 'n',
} pg_identity;

typedef enum {
    PG_UNKNOWN_TABLE = 0,
    PG_PLAIN_TABLE = 'r',
    PG_PARTITIONED_TABLE = 'p',
    PG_FOREIGN_TABLE = 'f'
} pg_table_kind;

typedef struct pg_table {
    uint32_t oid;
    const char *schema, *name;
    const char *sql_name; /* With its schema, and quoted where it has to be. */
    pg_table_kind kind;
    bool is_logged;
    uint32_t file; /* It changes when the rows are rewritten or truncated. */

    size_t num_columns;
    pg_column *columns;
    int last_number; /* Of any column that it has had. */

    /* The replica identity is what the WAL tells of a row that is updated or deleted. */
    pg_identity identity;
    pg_numbers primary_key; /* Empty if that is deferrable, since a statement can then repeat a key for a while. */
    pg_numbers identity_index;
    bool has_deferrable_key;

    uint32_t parent, attached_version; /* Of a partition; else 0. */
    struct pg_table *first_partition, *next_partition;
    pg_numbers inherits; /* The oids of the tables that it names in INHERITS. */

    const char *sql_owner, *sql_schema;
    bool is_owned, is_reachable, hides_rows; /* For the role that is connected; the last by row security. */

    uint32_t publication_entry;   /* The oid of its entry in the publication, or 0. */
    pg_numbers published_columns; /* Empty for all. */
} pg_table;

typedef struct {
    uint32_t oid;
    char kind; /* 'd' for a domain, 'e' for an enum, and so on. */
    uint32_t base;
    int32_t base_modifier; /* With `base`, of a domain. */
    uint32_t element;      /* Of an array whose text has commas between the elements; else 0. */
    const char *parts;     /* The oids of the types that it is made of, between spaces. */
    const char *shape;     /* What else the text of a value depends on, but for labels. */
    text_list labels;      /* Of an enum, oldest first. */
} pg_type;

typedef struct {
    arena a;
    const char *version; /* Differs whenever anything here does. NULL until it is loaded. */
    int server_version;
    bool text_is_raw;
    const char *sql_user;

    size_t num_tables, num_types;
    pg_table *tables; /* By oid, as the types are. */
    pg_type *types;

    uint32_t publication_version; /* 0 if there is no such publication. */
    bool publishes_everything;    /* Every kind of change, and each partition's under its own name. */
} pg_catalog;

/* Reads the catalog again, unless it is unchanged. `catalog` starts zeroed, and `publication` needs no quotes. */
parka_status pg_catalog_refresh(pg_connection *c, const char *publication, pg_catalog *catalog, bool *out_changed,
                                parka_error *err);
void pg_catalog_clear(pg_catalog *catalog);

/* These give NULL if there is none. */
const pg_table *pg_catalog_table(const pg_catalog *catalog, uint32_t oid);
const pg_type *pg_catalog_type(const pg_catalog *catalog, uint32_t oid);
const pg_column *pg_column_numbered(const pg_table *table, int number);
const pg_column *pg_column_named(const pg_table *table, const char *name);

bool pg_numbers_have(pg_numbers numbers, int number);
