/* One committed state of a table, described for other table formats.
 *
 * To *publish* a table is to keep Iceberg or Delta metadata over its own Parquet files. Each published state is a
 * *version*: a list of Parquet files, each with the positions of its rows that no longer count. Most are the table's
 * base files. The rest are *side files*, which hold the rows that won in logs, since only Hudi can read a log.
 *
 * The files are kept in *segments*, each of which covers a range of file groups. A new version loads and stores only
 * the segments that changed, so its cost follows the change. */
#pragma once

#include "column/array.h"
#include "table/schema/schema.h"

#define PUBLISH_FOLDER ".hoodie/.aux/views"

typedef enum { PUB_ICEBERG, PUB_DELTA, PUB_FORMATS } pub_format_id;
typedef unsigned pub_formats;
#define PUB_BIT(format) (1U << (format))

/* What a format remembers of a file, a segment or the whole table. The core stores it and hands it back. */
typedef struct {
    span bytes;
    text_list side_files; /* The keys of the format's own files that it names. The cleaner keeps these. */
} pub_memo;

/* A value that is not nested, as col_value_at gives it for the column's type: little-endian numbers, a decimal in 16
 * bytes, a boolean in one. `at` is NULL for null or unknown, and not for an empty string. */
typedef span pub_value;

/* Of all the rows of a file, the dead ones too. The bounds need not be among the values, since long strings are cut.
 * Cut strings are still UTF-8. A floating-point column has bounds only if it has no NaN. */
typedef struct {
    int32_t field_id;   /* Of a top-level column that is not nested. */
    int64_t null_count; /* -1 if unknown. */
    pub_value min, max;
} pub_column_stats;

typedef enum { PUB_BASE_FILE, PUB_BASE_COPY, PUB_LOG_ROWS, PUB_FILE_KINDS } pub_file_kind;

/* Where the core keeps a file's dead positions. */
typedef struct {
    const char *key; /* NULL if there are none. */
    uint64_t offset_bytes, size_bytes, hash;
} pub_dead_rows;

typedef struct {
    const char *key; /* From the table's root, and not escaped. */
    uint64_t size_bytes;
    uint64_t num_rows, num_dead;       /* All may be dead only in a base file that a format exposes. */
    const pub_value *partition_values; /* One for each partition column. Never an empty string. */
    size_t num_stats;
    const pub_column_stats *stats; /* In the order of the columns. Any column may be left out. */
    pub_memo memos[PUB_FORMATS];

    /* The core's own. */
    pub_file_kind kind;
    const char *base_name; /* Of the base file that it is, or is a copy of; else NULL. */
    pub_dead_rows dead;
} pub_file;

static inline bool pub_file_has_live_rows(const pub_file *file) { return file->num_dead < file->num_rows; }

/* A file that is new (`before` is NULL), that went (`after` is NULL), or whose dead rows or description changed. */
typedef struct {
    const pub_file *before;
    pub_file *after;      /* Its memos start empty, for the formats to fill. */
    const uint32_t *dead; /* All of `after`'s dead positions, rising. */
    bool is_still_needed; /* It went, but is the base file of the table's latest slice, as when a copy replaces it. */
} pub_change;

typedef struct {
    const char *partition, *file_id;
    uint64_t slice_hash; /* Of the names of the slice's files. */
    size_t num_logs;
    size_t num_files;
    pub_file *files;
} pub_file_group;

typedef struct {
    const char *partition, *file_id; /* It covers the file groups from this one up to the next segment's. */
    const char *key;                 /* Of the file that stores its groups; NULL if that is the head, or not written. */
    pub_memo memos[PUB_FORMATS];     /* Empty in a changed segment, for the formats to fill. */
    bool is_loaded, has_changed;     /* A changed one is loaded. */
    size_t num_groups;
    pub_file_group *groups; /* By partition, then file id. */
} pub_segment;

/* The columns that readers see. */
typedef struct {
    bool reuses_names; /* A name has meant two columns, or may have: the table has no schema history to tell. */
    /* The user's columns. A field has its id in `col_field.id`, at every depth. Files also have the meta columns. */
    col_field user;
    col_field stored; /* The meta columns, then the user's. */
    /* The columns of `user` that have one value in each file. They are the table's partition fields, less any that is
     * nested, is formatted as a time, or has had an empty string, which shares its folder with null. */
    size_t num_partition_columns;
    const size_t *partition_columns;
} pub_schema;

/* The version that is being published. All of it lives in `a`. */
typedef struct {
    const tbl_env *env;
    const tbl_state *state;
    const properties *options; /* The handle's. */
    arena *a;
    uint64_t number;      /* From 1. A format counts its own versions, since it may start later or skip one. */
    int64_t published_ms; /* Later than the last version's. */
    const char *requested, *completed; /* Of the last commit that it shows; "" if the table has none. */
    pub_schema schema;
    const pub_schema *schema_before; /* That of the `before` files; NULL in the first version. */
    bool schema_has_changed;

    pub_formats damaged; /* These have lost files, so they must name nothing that they wrote earlier. */

    /* If the partition columns, a column's type or the set of formats changed, or a format is damaged, every file is
     * among the changes. */
    size_t num_changes;
    pub_change *changes;
    size_t num_segments;
    pub_segment *segments;

    uint64_t oldest_number; /* The files of earlier versions are being cleaned, so time travel to them ends. */
    /* An erasure: `oldest_number` is `number`, and no statistics of an earlier version may stay on storage. */
    bool forgets_history;
    /* After a rollback or restore, the versions whose `completed` is later than this show discarded commits. */
    const char *discarded_after; /* Else NULL. */
} pub_version;

/* Loads every segment, for a format that needs all files at once, as for a checkpoint. */
parka_status pub_version_load_all(pub_version *version, parka_error *err);
