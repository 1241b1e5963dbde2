/* parka: a native Apache Hudi engine. This header is the whole C interface and its reference.
 *
 * A function that can fail returns a parka_status and describes the failure in `err`, which may be NULL.
 * Option structs start from their _INIT macro; a NULL pointer means the defaults. They grow only at their end, each
 * time with a new `version`, and enums only gain values, so a program keeps working with later libraries (docs/c.md).
 * Rows cross the boundary as Arrow C streams. A table or scan may be used from several threads at once. */
#ifndef PARKA_H
#define PARKA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PARKA_VERSION "0.2.0"
#define PARKA_API __attribute__((visibility("default")))

/* ---- The Arrow C data and stream interfaces, as their specification lays them out ---- */

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

/* ---- Errors ---- */

typedef enum {
    PARKA_OK = 0,
    PARKA_NOT_FOUND,       /* No such table or file. */
    PARKA_EXISTS,          /* The table or file is already there. */
    PARKA_BAD_INPUT,       /* A row, file, option or argument is wrong. */
    PARKA_SCHEMA_MISMATCH, /* The input's columns do not fit the table's. */
    PARKA_CONFLICT,        /* Another writer got there first; nothing was committed. */
    PARKA_HISTORY_CLEANED, /* The query needs files that were cleaned. */
    PARKA_UNSUPPORTED,     /* A feature that parka lacks; the message names it. */
    PARKA_CORRUPT,         /* A stored file is damaged or missing. */
    PARKA_IO,              /* Storage failed. */
    PARKA_NO_MEMORY,
    PARKA_CANCELLED,      /* The progress callback asked to stop. */
    PARKA_COMMIT_UNKNOWN, /* Storage failed while a commit was published, so it may have landed. */
} parka_status;

typedef struct {
    parka_status code;
    char message[1024];
} parka_error;

#define PARKA_INSTANT_SIZE 24

/* After PARKA_COMMIT_UNKNOWN, gives the commit's requested time: it has landed if the timeline shows that instant as
 * completed. False for any other error. */
PARKA_API bool parka_error_instant(const parka_error *err, char out_instant[PARKA_INSTANT_SIZE]);

/* Whether the same call may succeed later with nothing changed: a connection was lost, a server was busy, or a disk was
 * full. False for a refused login, bad input and the like. */
PARKA_API bool parka_error_is_temporary(const parka_error *err);

PARKA_API const char *parka_version(void);

/* Frees text that a parka function returned through `char **`. Accepts NULL. */
PARKA_API void parka_text_free(char *text);

/* A copy that cannot drive a terminal: control characters, marks of direction and bytes that are not UTF-8 are spelled
 * as escapes, line feeds and tabs too unless `keep_layout`. JSON keeps its meaning. Error messages are escaped already.
 */
PARKA_API parka_status parka_text_escape(const char *text, bool keep_layout, char **out_text, parka_error *err);

/* Why `get_next` last failed on a stream that parka made. PARKA_BAD_INPUT for anyone else's stream. */
PARKA_API parka_status parka_stream_status(const struct ArrowArrayStream *stream);

/* ---- Opening and creating ---- */

typedef struct {
    const char *key;
    const char *value;
} parka_option;

typedef struct {
    const char *phase; /* "reading", "locating", "writing" or "committing". */
    uint64_t rows;     /* Input rows taken so far. */
    double fraction;   /* Of this phase, from 0 to 1; negative when unknown. */
} parka_progress;

/* Called during a write, at most every 50 ms and only on the caller's thread. Return false to cancel. */
typedef bool parka_progress_fn(void *user_data, const parka_progress *progress);

typedef struct {
    uint32_t version;
    const parka_option *options; /* Hudi's names; see docs/options.md. An unknown one is an error. */
    size_t num_options;
    const parka_option *storage_options; /* For S3; see docs/s3.md. */
    size_t num_storage_options;
    uint64_t memory_limit_bytes; /* 0 takes a quarter of what the machine or its cgroup has. */
    uint32_t threads;            /* 0 takes every core. */
} parka_open_options;
#define PARKA_OPEN_OPTIONS_INIT {.version = 1}

typedef enum { PARKA_TABLE_DEFAULT, PARKA_TABLE_COW, PARKA_TABLE_MOR } parka_table_type;

/* What is fixed when a table is created. Field lists are separated by commas. */
typedef struct {
    uint32_t version;
    const char *record_key;      /* NULL makes an append-only table. */
    const char *ordering_fields; /* NULL lets the later write win. */
    const char *partition_by;
    parka_table_type table_type; /* The default is copy-on-write. */
    bool cdc;
    /* Since version 2. The views to keep, as in parka_publish_options. A write adds them to a table that lacks them. */
    const char *publish;
} parka_layout;
#define PARKA_LAYOUT_INIT {.version = 2}

typedef struct parka_table parka_table;
typedef struct parka_scan parka_scan;

/* Parses a size such as "512MB" or "1.5GiB". Units are powers of 1024. */
PARKA_API parka_status parka_parse_size(const char *text, uint64_t *out_bytes, parka_error *err);

/* `uri` is a path, or a file:, s3: or s3a: URI. Each later call on the handle sees the newest commit. */
PARKA_API parka_status parka_table_open(const char *uri, const parka_open_options *options, parka_table **out,
                                        parka_error *err);

/* Makes an empty table, though never inside or above another, or among data files. Stores `options->options` with it.
 * `schema` is a struct and stays the caller's. */
PARKA_API parka_status parka_table_create(const char *uri, const struct ArrowSchema *schema, const parka_layout *layout,
                                          const parka_open_options *options, parka_table **out, parka_error *err);

/* Scans, streams and batches made from the table stay valid. Accepts NULL. */
PARKA_API void parka_table_free(parka_table *table);

/* The user's columns, without the five meta columns. The caller releases `out`. */
PARKA_API parka_status parka_table_schema(parka_table *table, struct ArrowSchema *out, parka_error *err);

/* The fields of the record key, separated by commas, as the handle last saw them. It asks nothing of the store. */
PARKA_API parka_status parka_table_record_key(parka_table *table, char **out_fields, parka_error *err);

/* A JSON object: name, uri, table_type ("cow" or "mor"), table_version, record_key, ordering_fields and partition_by
 * (lists), merge_mode, cdc, columns ([{name, type, nullable}]), commits and pending (in the active timeline),
 * latest_commit (as in parka_table_timeline, or null), constraints (an object of names and conditions), not_null (the
 * columns that parka_table_set_not_null named), properties (an object, with "***" for secrets), and global_index
 * (whether the index keeps a key in one partition). Where they apply, a column also has inferred, untyped (it has no
 * values so far) and original_names (an object, for its name and its members' if they were mended). Lists no data file.
 */
PARKA_API parka_status parka_table_outline(parka_table *table, char **out_json, parka_error *err);

/* The outline, and: partitions, file_groups, log_files and bytes (of the live slices), history_bytes (of the other
 * files), archived_commits, earliest_commit (the requested time of the first that queries reach, or null),
 * cleaning: {automatic, policy ("hours", "commits" or "file_versions"), retained (how many of those)}, checkpoints
 * (an object of names and texts), and holds (an object of names and completion times). */
PARKA_API parka_status parka_table_describe(parka_table *table, char **out_json, parka_error *err);

/* A JSON array, oldest first, of: requested_time, completion_time (or null), action, state ("requested", "inflight" or
 * "completed"), archived, and for completed writes (else null) operation, num_inserts, num_updates, num_deletes,
 * num_late, num_moved, files, bytes, new_files (that start a group), partitions and rows (that the files hold); and
 * file_name (of the instant, or null). */
PARKA_API parka_status parka_table_timeline(parka_table *table, bool archived, char **out_json, parka_error *err);

/* A JSON array of the metadata table's indexes: name, type (the name again, or "secondary_index", or for an expression
 * index "column_stats" or "bloom_filters"), and column and expression (each null where it has none). */
PARKA_API parka_status parka_table_indexes(parka_table *table, char **out_json, parka_error *err);

/* A JSON array of the live file slices, as of `timestamp` or now if NULL: partition, file_id, base_instant, base_file
 * (a bare name, or null), base_bytes, log_files (bare names), log_bytes. */
PARKA_API parka_status parka_table_file_slices(parka_table *table, const char *timestamp, char **out_json,
                                               parka_error *err);

typedef struct parka_executor parka_executor; /* See "Tasks". */

/* ---- Writing ---- */

/* Takes a line for the user about a call that went on all the same. `message` is escaped, and borrowed for the call. */
typedef void parka_notice_fn(void *user_data, const char *message);

/* Rows to write: an Arrow stream, or else files. */
typedef struct {
    uint32_t version;
    struct ArrowArrayStream *stream; /* Read on the caller's thread, and released whatever the outcome. */
    const char *const *paths;        /* Parquet, CSV, TSV or JSON files, or folders; "-" is standard input. */
    size_t num_paths;
    const parka_option *file_options; /* format, delimiter, null, ...; see docs/input.md. */
    size_t num_file_options;
    /* Since version 2. Hears what was made of the input, such as the types that were chosen or a title that was
     * skipped. It may be NULL. A write or parka_files_read calls it on the caller's thread, just before returning. */
    parka_notice_fn *on_notice;
    void *notice_data;
    /* The stream's types are final for the columns that it adds, and it adds them even if it has no rows. */
    bool declares_types;
} parka_input;
#define PARKA_INPUT_INIT {.version = 2}

typedef enum {
    PARKA_UPSERT,               /* Inserts new keys, updates known ones, and obeys _hoodie_is_deleted. */
    PARKA_APPEND,               /* The bulk path: a key that is repeated or already there is refused. */
    PARKA_OVERWRITE,            /* Replaces the whole table. */
    PARKA_OVERWRITE_PARTITIONS, /* Replaces the partitions that the input has rows for. */
    PARKA_DELETE_KEYS,          /* Needs the key columns. Without the partition columns, looks in every partition. */
} parka_write_mode;

typedef struct {
    uint32_t version;
    parka_write_mode mode;
    parka_progress_fn *progress;
    void *progress_data;
    /* Names, each with a scan's checkpoint, to store in the commit. Unless each range starts where the stored one ends,
     * the write fails with PARKA_CONFLICT. A range from the beginning may also follow any other in PARKA_OVERWRITE. */
    const parka_option *checkpoints;
    size_t num_checkpoints;
    /* Refuses a row whose key is earlier in the input or in the table, unless a delete of that key comes between. */
    bool unique_keys;
    /* PARKA_OVERWRITE: the input's columns become the table's. Key, partition and ordering columns have to stay. */
    bool replace_schema;
    /* The snapshot that the rows were computed from, or NULL. If a write has since changed the columns, or a partition
     * that its filter allows, this one fails with PARKA_CONFLICT: compute the rows again. */
    const parka_scan *unchanged_since;
    /* PARKA_OVERWRITE_PARTITIONS: folders that are replaced even if the input has no rows for them. */
    const char *const *partitions;
    size_t num_partitions;
    /* Runs the write, and the services after it, as tasks. The input then gives a schema and no rows. */
    const parka_executor *executor;
    /* Since version 2. PARKA_OVERWRITE: writes only the rows that differ from the stored ones, and deletes the rest. It
     * implies `unique_keys`. Every row is written all the same if the columns change, or if a table without a key loses
     * a row. */
    bool only_changes;
    /* In any mode, a checkpoint's range from the beginning may follow any other. */
    bool restarts_checkpoints;
    /* PARKA_UPSERT: a stored row keeps its values in the columns that the input lacks. */
    bool partial;
} parka_write_options;
#define PARKA_WRITE_OPTIONS_INIT {.version = 2}

typedef struct {
    char requested_time[PARKA_INSTANT_SIZE];
    char completion_time[PARKA_INSTANT_SIZE];
    int64_t num_inserts;
    int64_t num_updates;
    int64_t num_deletes; /* An overwrite or a dropped partition counts the rows that it replaced. */
    int64_t num_late;    /* Rows dropped because a stored row, or an earlier one, won. -1 if unknown. */
    /* PARKA_OK, or why a table service, a view or the catalog did not follow the commit; then `err` has the message. */
    int64_t service_status;
    int64_t num_moved; /* Rows that changed their partition. Each also counts as a delete and an insert. */
    int64_t reserved[6];
} parka_commit;

/* Makes one commit, and then runs the table services that are due. On any failure but PARKA_COMMIT_UNKNOWN, nothing is
 * committed and nothing is left behind. `out` may be NULL. A table with no key deletes by _hoodie_record_key and
 * _hoodie_partition_path. */
PARKA_API parka_status parka_table_write(parka_table *table, const parka_input *input,
                                         const parka_write_options *options, parka_commit *out, parka_error *err);

/* Writes to the table at `uri`. If there is none, creates it from the input's schema and `layout`, and removes it again
 * should the write surely fail. If there is one, whatever `layout` states must be true of it. */
PARKA_API parka_status parka_write(const char *uri, const parka_layout *layout, const parka_open_options *open_options,
                                   const parka_input *input, const parka_write_options *options, parka_commit *out,
                                   parka_error *err);

/* Deletes the rows that match `filter`, which is SQL text. The mode in `options` is ignored. */
PARKA_API parka_status parka_table_delete(parka_table *table, const char *filter, const parka_write_options *options,
                                          parka_commit *out, parka_error *err);

/* `paths` are partition folders, such as "city=oslo". One that the table lacks is an error. */
PARKA_API parka_status parka_table_drop_partitions(parka_table *table, const char *const *paths, size_t num_paths,
                                                   parka_commit *out, parka_error *err);

typedef enum {
    PARKA_COLUMN_ADD,
    PARKA_COLUMN_DROP,
    PARKA_COLUMN_RENAME,
    PARKA_COLUMN_SET_TYPE,
    PARKA_COLUMN_SET_COMMENT,
    PARKA_COLUMN_MOVE,
} parka_column_action;

/* Members that an action has no use for stay zero. */
typedef struct {
    parka_column_action action;
    const char *column;   /* With dots to go into a struct, a list ("stops.element.x") or a map ("tags.value"). */
    const char *new_name; /* Without the path. */
    /* The type, as text such as "list<decimal(9,2)>", or else as the only child of a struct. It stays the caller's. */
    const char *type;
    const struct ArrowSchema *arrow_type;
    const char *comment; /* Also of a new column. NULL is none. */
    const char *after;   /* The neighbour that a new or moved column is to follow. A new one goes last by default. */
    bool first;
    bool if_exists; /* A column that is not there is no error. */
} parka_column_change;

/* Makes the changes, one after the other, in one commit that writes no data file; see docs/columns.md. Of `options`,
 * which may be NULL, only the checkpoints and the progress count. */
PARKA_API parka_status parka_table_alter_columns(parka_table *table, const parka_column_change *changes,
                                                 size_t num_changes, const parka_write_options *options,
                                                 parka_commit *out, parka_error *err);

/* For a caller that computes its rows again after each PARKA_CONFLICT, and keeps losing to faster writers. Makes
 * parka's other writes to the table wait, in any process, while those of this thread on this handle go ahead. The turn
 * ends with parka_table_end_turn on the same thread, or by itself after a minute and four times `attempt_ms`, which is
 * how long the last attempt took. Call it again to extend that. A write that retries by itself needs none of this. */
PARKA_API parka_status parka_table_take_turn(parka_table *table, uint32_t attempt_ms, parka_error *err);
PARKA_API void parka_table_end_turn(parka_table *table);

/* The checkpoint that a write stored under `name`, or NULL if there is none. It is opaque text, to give as the `start`
 * of the next scan of its source. */
PARKA_API parka_status parka_table_checkpoint(parka_table *table, const char *name, char **out_text, parka_error *err);
/* A JSON object of the commits that stored that checkpoint: each one's completion time, and the text that it stored. */
PARKA_API parka_status parka_table_checkpoint_history(parka_table *table, const char *name, bool archived,
                                                      char **out_json, parka_error *err);

/* Keeps parka from cleaning the snapshot at `timestamp`, by completion, and the changes after it. The hold is stored
 * with the table until one of the same name replaces it, or a NULL `timestamp` ends it. */
PARKA_API parka_status parka_table_hold(parka_table *table, const char *name, const char *timestamp, parka_error *err);
/* A JSON object of the holds' names and completion times. */
PARKA_API parka_status parka_table_holds(parka_table *table, char **out_json, parka_error *err);

/* For another table that will hold some of this one's data, such as a quarantine: makes the folder at `uri` if it is
 * missing, and lets nobody read it who cannot read this table. It does nothing on S3. */
PARKA_API parka_status parka_table_protect(parka_table *table, const char *uri, const parka_open_options *options,
                                           parka_error *err);

/* Gives the rows that only `before` has, and then those that only `after` has, with a last column _hoodie_is_deleted
 * that is true for the former. Values are compared bit for bit, in types that a table of `before` would grow to. With
 * the columns of a `key`, all rows of a key are given if any is. It reads all of `after` and then all of `before`,
 * within the memory limit of `options`, and releases both whatever the outcome. */
PARKA_API parka_status parka_difference(struct ArrowArrayStream *before, struct ArrowArrayStream *after,
                                        const char *const *key, size_t num_key, const parka_open_options *options,
                                        struct ArrowArrayStream *out, parka_error *err);

/* ---- Constraints; see docs/constraints.md ----
 *
 * A new table takes them as options: parka.constraint.NAME with a condition, and parka.not.null.COLUMN with "true". A
 * row that breaks one is PARKA_BAD_INPUT in any write. */

typedef struct {
    uint32_t version;
    parka_progress_fn *progress;
    void *progress_data;
} parka_constraint_options;
#define PARKA_CONSTRAINT_OPTIONS_INIT {.version = 1}

/* Checks the stored rows, and then binds every parka write. `condition` is SQL text, which a row passes unless it is
 * false. A row that does not pass is PARKA_BAD_INPUT, and nothing is changed. Other writers may go on meanwhile. */
PARKA_API parka_status parka_table_add_constraint(parka_table *table, const char *name, const char *condition,
                                                  const parka_constraint_options *options, parka_error *err);
/* PARKA_BAD_INPUT if there is none of that name, unless `if_exists`. */
PARKA_API parka_status parka_table_drop_constraint(parka_table *table, const char *name, bool if_exists,
                                                   parka_error *err);
/* The same for NOT NULL. `column` has dots before a struct's members. Each does nothing if it is that way already. */
PARKA_API parka_status parka_table_set_not_null(parka_table *table, const char *column,
                                                const parka_constraint_options *options, parka_error *err);
PARKA_API parka_status parka_table_drop_not_null(parka_table *table, const char *column, parka_error *err);

/* ---- Replacing, cloning and dropping; see docs/tables.md ----
 *
 * Each happens in one step for readers. After a crash, or after PARKA_COMMIT_UNKNOWN, the next use of the table
 * finishes what was decided. */

/* Makes the table at `uri` from the input's schema and rows and `layout`, whether or not there is one. Of an old table
 * its writers' options and its views stay, and its constraints go. If `layout` is that table's, this is one commit, and
 * the history stays. Otherwise the old table is dropped without `purge`, and a notice says where it is. The mode in
 * `options` is ignored. */
PARKA_API parka_status parka_replace(const char *uri, const parka_layout *layout,
                                     const parka_open_options *open_options, const parka_input *input,
                                     const parka_write_options *options, parka_commit *out, parka_error *err);

typedef struct {
    uint32_t version;
    const char *timestamp;    /* The time to travel to, as for a scan. NULL is now. */
    bool empty;               /* Only the definition is copied. A table that is new then has no commit. */
    bool without_constraints; /* Those of the source are left out. */
    bool replace;             /* A table at `uri`, even the source, is replaced as by parka_replace. */
    parka_progress_fn *progress;
    void *progress_data;
    parka_notice_fn *on_notice;
    void *notice_data;
} parka_clone_options;
#define PARKA_CLONE_OPTIONS_INIT {.version = 1}

/* Makes a table at `uri` with the rows, columns, layout, options and constraints of `table`, but none of its files or
 * history. What `layout` and `open_options` state takes the place of the source's, and "" is no key, ordering or
 * partitioning. A key that two rows share is PARKA_BAD_INPUT. `out` may be NULL. */
PARKA_API parka_status parka_table_clone(parka_table *table, const char *uri, const parka_layout *layout,
                                         const parka_open_options *open_options, const parka_clone_options *options,
                                         parka_commit *out, parka_error *err);

typedef struct {
    uint32_t version;
    bool purge;                  /* Deletes the table's own files. Otherwise it moves to .dropped, beside its folder. */
    parka_progress_fn *progress; /* Called while it waits for running writes. */
    void *progress_data;
    parka_notice_fn *on_notice; /* Hears of a catalog that is down. */
    void *notice_data;
} parka_drop_options;
#define PARKA_DROP_OPTIONS_INIT {.version = 1}

/* Ends the table, its views and its entries in a catalog. Nested tables, other files and what links lead to stay where
 * they are. Gives, unless `out_kept_uri` is NULL, where the table can still be opened, or NULL after a purge. */
PARKA_API parka_status parka_table_drop(parka_table *table, const parka_drop_options *options, char **out_kept_uri,
                                        parka_error *err);

/* ---- Metrics and health; see docs/monitoring.md. Every function here is thread-safe. ---- */

typedef struct parka_monitor parka_monitor;
/* What a monitor watches: an ingest, a pipeline's hop, a mirror, or one table of a mirror. It belongs to its monitor.
 * Each function that takes a job does nothing with NULL. */
typedef struct parka_job parka_job;

/* Serves /metrics and /health at `address`, which is HOST:PORT, on a thread of its own. Port 0 takes a free one, and
 * NULL serves nothing. */
PARKA_API parka_status parka_monitor_new(const char *address, parka_monitor **out, parka_error *err);
PARKA_API void parka_monitor_free(parka_monitor *monitor); /* Accepts NULL. None of its jobs may be in use. */
/* Where it listens, with the port that it got, or NULL. Borrowed until parka_monitor_free. */
PARKA_API const char *parka_monitor_address(const parka_monitor *monitor);
/* What /metrics serves, in Prometheus's text format. */
PARKA_API parka_status parka_monitor_metrics(parka_monitor *monitor, char **out_text, parka_error *err);
/* False if a job has stopped, or has been failing for 10 seconds. */
PARKA_API bool parka_monitor_is_healthy(parka_monitor *monitor);

/* Finds or adds the job whose label `name` is given. A job that had stopped counts as running again. */
PARKA_API parka_status parka_monitor_job(parka_monitor *monitor, const char *name, parka_job **out, parka_error *err);
/* The same for one of the tables of a job that writes many. It has the job's label, and the label `table`. */
PARKA_API parka_status parka_job_table(parka_job *job, const char *table, parka_job **out, parka_error *err);

typedef enum {
    PARKA_LAG_MESSAGES, /* What the source has, and no commit does. A job sets those that suit its source. */
    PARKA_LAG_FILES,
    PARKA_LAG_COMMITS,
    PARKA_LAG_BYTES,
    PARKA_LAG_SECONDS,
    PARKA_RETAINED_WAL_BYTES, /* What PostgreSQL keeps for a mirror's slot. */
} parka_gauge;

/* The parts of a job that fail and recover independently. */
typedef enum {
    PARKA_PART_SOURCE,   /* A broker, a schema registry or a database. */
    PARKA_PART_STORAGE,  /* Reading files, and committing. */
    PARKA_PART_SERVICES, /* What follows a commit: table services, views and the catalog. */
} parka_job_part;

/* parka_ingest reports to its job by itself. These are for work that the caller drives. */
PARKA_API void parka_job_set(parka_job *job, parka_gauge gauge, double value);
/* `num_records` were read for the commit, with the `num_bad` that went to a quarantine. */
PARKA_API void parka_job_committed(parka_job *job, const parka_commit *commit, uint64_t num_records, uint64_t num_bad,
                                   double duration_seconds);
/* Of the job's expectation `name`: how many more rows have failed it, and how many do now. */
PARKA_API void parka_job_expectation(parka_job *job, const char *name, uint64_t num_failed, uint64_t num_failing);
/* Counts an error that will be retried. The part is failing from its first error until it has succeeded. */
PARKA_API void parka_job_failed(parka_job *job, parka_job_part part);
PARKA_API void parka_job_succeeded(parka_job *job, parka_job_part part);
/* Counts an error that ended the job. parka_ingest leaves this to its caller, who may start it again instead. */
PARKA_API void parka_job_stopped(parka_job *job);

/* ---- Ingest; see docs/ingest.md ---- */

typedef enum { PARKA_ON_ERROR_STOP, PARKA_ON_ERROR_QUARANTINE } parka_on_error;

typedef struct {
    parka_commit commit;
    uint64_t num_records; /* With the quarantined ones. */
    uint64_t num_quarantined;
    int64_t lag;            /* The Kafka offsets, or the files, that still wait. */
    const char *checkpoint; /* Borrowed for the callback. */
} parka_ingest_commit;

typedef struct {
    uint32_t version;
    const char *kafka; /* Brokers, separated by commas. Give these and a topic, or else a folder. */
    const char *topic;
    const parka_option *kafka_options; /* librdkafka's. */
    size_t num_kafka_options;
    const char *folder;
    const char *format; /* For Kafka "json", the default, "avro" or "debezium". For a folder, as the file option. */
    const parka_option *file_options;
    size_t num_file_options;
    const char *name;         /* The checkpoint's. NULL takes "kafka:<topic>", "folder" or "folder:<path>". */
    uint64_t commit_every_ms; /* 0 takes 30 s. */
    bool once;                /* Returns when it has taken what the source had at the start. */
    bool skip_lost;           /* Offsets that Kafka no longer has are a notice, not PARKA_HISTORY_CLEANED. */
    parka_on_error on_error;
    const char *quarantine_uri; /* NULL takes the table's, with "_quarantine" added. */
    /* Each may be NULL, and is called only on the caller's thread. */
    bool (*proceed)(void *user_data); /* Asked some ten times a second. False commits what was read, and returns. */
    void (*on_commit)(void *user_data, const parka_ingest_commit *commit);
    void (*on_notice)(void *user_data, const char *message); /* Trouble that is no failure, as a broker that is down. */
    void *user_data;
    /* Since version 2. */
    bool retry_quarantine; /* Tries the source's quarantined records again, and returns; with `once` after taking what
                              is new. */
    const char *schema_registry;   /* Its URL, for Avro. A login goes in the URL, or in kafka_options. */
    const char *unavailable_value; /* Debezium's unavailable.value.placeholder. NULL takes its default. */
    parka_job *job;                /* Takes the metrics and the health. It may be NULL. */
} parka_ingest_options;
#define PARKA_INGEST_OPTIONS_INIT {.version = 2}

typedef struct {
    uint64_t num_commits, num_records, num_quarantined;
    int64_t lag;
    int64_t reserved[4];
} parka_ingest_totals;

/* Puts each record of the source into the table at `uri` exactly once, going on from the table's checkpoint: as
 * upserts, or as appends if it has no key. A missing table is created from the first rows and `layout`. Runs the
 * services that are due after each commit. Without `once` it waits out temporary errors. `out`, which may be NULL, is
 * filled after a failure too, since earlier commits stand. */
PARKA_API parka_status parka_ingest(const char *uri, const parka_layout *layout, const parka_open_options *open_options,
                                    const parka_ingest_options *options, parka_ingest_totals *out, parka_error *err);

/* How many Kafka offsets, or files, such an ingest has yet to commit. Changes nothing. */
PARKA_API parka_status parka_ingest_lag(const char *uri, const parka_open_options *open_options,
                                        const parka_ingest_options *options, int64_t *out, parka_error *err);

/* A JSON array that says of each ingest of the table whether it runs or has stopped (docs/monitoring.md). If `options`
 * names a source, it has that ingest alone, with its lag. `options` may be NULL. Changes nothing. */
PARKA_API parka_status parka_ingest_status(const char *uri, const parka_open_options *open_options,
                                           const parka_ingest_options *options, char **out_json, parka_error *err);

/* ---- Mirroring a PostgreSQL database; see docs/mirror.md ---- */

typedef enum {
    PARKA_MIRROR_RUN,    /* Copies the tables that are new, and follows the changes of all. */
    PARKA_MIRROR_STATUS, /* Changes nothing. */
    PARKA_MIRROR_VERIFY, /* Compares source and copy at one transaction. If no mirror is running, it catches up first.
                          */
    PARKA_MIRROR_RESYNC, /* Copies tables again, or has the running mirror do so, and waits for that. */
    PARKA_MIRROR_DROP,   /* Removes the slot and the publication from the server. The copies stay. */
} parka_mirror_action;

/* Its texts are borrowed for the callback. */
typedef struct {
    parka_commit commit;
    const char *table;    /* In the source, as "public.orders". */
    const char *folder;   /* In the lake, of the table that was written. */
    const char *lsn;      /* That table now has every transaction before it. */
    uint64_t num_records; /* The changes, or the rows of a copy. */
    bool is_copy, is_changelog;
} parka_mirror_commit;

typedef struct {
    uint32_t version;
    parka_mirror_action action;
    /* A run stores these five with the mirror. NULL keeps what is stored, and "" clears it. */
    const char *tables;  /* Patterns such as "public.*", separated by commas. By default all tables are mirrored. */
    const char *exclude; /* The same for tables, or columns such as "public.users.password". */
    const char *publish, *catalog; /* For every table, as in parka_publish_options. */
    bool changelog;                /* Also keeps every change of each table, in a table beside it. */
    const char *resync;            /* PARKA_MIRROR_RESYNC: patterns. "*" also replaces a slot that is lost. */
    uint64_t commit_every_ms;      /* 0 takes 10 s. */
    bool once;                     /* Returns when it has all that the source had at the start. */
    /* Each may be NULL, and is called only on the caller's thread. */
    bool (*proceed)(void *user_data); /* Asked some ten times a second. False commits what was read, and returns. */
    void (*on_commit)(void *user_data, const parka_mirror_commit *commit);
    parka_notice_fn *on_notice; /* Hears of tables that are skipped, copied again or stopped, and of retries. */
    void *user_data;
    parka_job *job; /* Takes the metrics and the health. It may be NULL. */
} parka_mirror_options;
#define PARKA_MIRROR_OPTIONS_INIT {.version = 1}

/* Keeps a table in the folder `lake` equal to each table of the database `source`, which is a connection string of
 * libpq's. Without `once`, a run waits out temporary errors, and goes on when single tables stop. With it, a table that
 * has stopped is PARKA_CONFLICT once the others have caught up. A slot that cannot go on is PARKA_HISTORY_CLEANED.
 *
 * Gives, unless `out_json` is NULL, a JSON object whose members docs/mirror.md describes:
 *   run, resync   num_commits, num_records, lsn, tables ([{table, folder, state, reason, lsn}])
 *   status        database, slot, running, stopped, problem, lsn, commit_time, lag_bytes, retained_wal_bytes, tables
 *   verify        equal, lsn, tables ([{table, state, source_rows, copy_rows, differences ([{key, kind}]),
 *                 more_differences, problem}]). A difference is no failure: the status is PARKA_OK.
 *   drop          slot */
PARKA_API parka_status parka_mirror(const char *source, const char *lake, const parka_open_options *open_options,
                                    const parka_mirror_options *options, char **out_json, parka_error *err);

/* The latest source transaction that all the lake's tables have reached. Gives a JSON object: lsn, commit_time, and
 * commits, which has for each table's folder the time to travel to, or null if that table has been left behind. Does
 * not connect to the server. */
PARKA_API parka_status parka_mirror_snapshot(const char *lake, const parka_open_options *open_options, char **out_json,
                                             parka_error *err);

/* ---- Table services; see docs/operations.md ---- */

typedef enum {
    PARKA_MAINTAIN,     /* Rolls back dead writes, and runs whichever of the next five are due. */
    PARKA_COMPACT,      /* Finishes pending compactions, then merges every log into its base file. */
    PARKA_COMPACT_LOGS, /* Merges the logs of each file group into one. */
    PARKA_CLUSTER,      /* Merges small file groups, or with `sort_by` rewrites every partition in that order. */
    PARKA_CLEAN,        /* Deletes the files that no retained commit needs. */
    PARKA_ARCHIVE,      /* Moves old instants out of the active timeline. */
    PARKA_SAVEPOINT,    /* Keeps the files of the commit at `timestamp`, or of the latest, from being cleaned. */
    PARKA_DROP_SAVEPOINT,
    PARKA_RESTORE,  /* Discards every commit that completed after the one at `timestamp`, or if that is NULL after the
                     * latest savepoint's. PARKA_BAD_INPUT if one of them has a savepoint. */
    PARKA_ROLLBACK, /* Undoes the instant at `timestamp`, which is pending or the latest commit. If that is NULL, undoes
                     * every pending write that shows no sign of life. */
    /* Builds the metadata table anew from the data files: the indexes that it has, and those named in `indexes`. A
       table that has none gets Spark's default ones, unless some are named. */
    PARKA_BUILD_INDEX,
    PARKA_DROP_INDEX, /* Drops the `indexes` and those that need them, or if that is NULL the whole metadata table. */
    PARKA_ROLLBACK_PENDING, /* As PARKA_ROLLBACK of `timestamp`, but does nothing if that instant is no longer pending.
                             */
    PARKA_REPAIR_LOCK,      /* Removes the table's lock, if its holder has stopped. */
    PARKA_REPAIR_FUTURE,    /* Discards the instants of a clock that was ahead, and keeps their rows. */
    PARKA_REPAIR_MISSING,   /* Gives up the live files that are gone, and keeps all other rows. */
    /* Makes a secondary index of `column`, with the one name in `indexes`, and the record index if there is none. */
    PARKA_CREATE_INDEX,
} parka_service;

typedef struct {
    uint32_t version;
    parka_service service;
    bool dry_run;            /* Reports what would be done, and changes nothing. */
    bool schedule_only;      /* PARKA_COMPACT: leaves the plan for a later call, or for Spark. */
    const char *timestamp;   /* A time, as for a scan. */
    const char *sort_by;     /* PARKA_CLUSTER: columns, separated by commas. */
    uint32_t retain_commits; /* PARKA_CLEAN: in place of the table's policy, unless 0. */
    parka_progress_fn *progress;
    void *progress_data;
    bool orphans;                   /* PARKA_CLEAN: deletes the data files that no commit owns, and no history. */
    const parka_executor *executor; /* Runs compaction and clustering as tasks. */
    /* PARKA_BUILD_INDEX and PARKA_DROP_INDEX: names, separated by commas, such as files, column_stats, partition_stats
     * and record_index. */
    const char *indexes;
    /* Since version 2. */
    parka_notice_fn *on_notice; /* Hears of a catalog that is down, and of a view that was withdrawn or written to. */
    void *notice_data;
    /* Since version 3. */
    const char *column; /* PARKA_CREATE_INDEX: with dots for struct members. */
} parka_service_options;
#define PARKA_SERVICE_OPTIONS_INIT {.version = 3}

/* Gives, unless `out_json` is NULL, a JSON array with an object for each step, which is empty if there was nothing to
 * do: service ("compact", "compact_logs", "cluster", "clean", "archive", "savepoint", "drop_savepoint", "restore",
 * "rollback", "unlock", "reload", "drop_tombstones", "forget", "compact_metadata", "build_index", "create_index" or
 * "drop_index"), instant (its own on the timeline, or null), file_groups, files and bytes (that it merged, deleted or
 * kept), instants (a list of those that it archived or discarded), and indexes (a list of those that it built or
 * dropped). */
PARKA_API parka_status parka_table_service(parka_table *table, const parka_service_options *options, char **out_json,
                                           parka_error *err);

typedef struct {
    uint32_t version;
    bool dry_run; /* Reports what would be done and what is in the way, and changes nothing. */
    parka_progress_fn *progress;
    void *progress_data;
} parka_erase_options;
#define PARKA_ERASE_OPTIONS_INIT {.version = 1}

/* Deletes the rows that match, and removes their bytes from history, logs, change files, indexes and tombstones; see
 * docs/erasing.md. If a hold, a savepoint or another engine's pending write is in the way, it is PARKA_BAD_INPUT, names
 * them, and changes nothing. After any other failure, calling it again finishes it.
 *
 * Gives, unless `out_json` is NULL, a JSON object: instant (of its commit, or null), rows (deleted), kept_rows (live
 * ones whose key matched only in another version), tombstones, file_groups, files and bytes (removed), metadata_table
 * (whether that is built anew), ended_commits (the requested times of those whose snapshots end), and two lists of
 * sentences: obstacles (in a dry run) and remains (what it cannot remove). */
PARKA_API parka_status parka_table_erase(parka_table *table, const char *filter, const parka_erase_options *options,
                                         char **out_json, parka_error *err);

/* ---- A table's stored settings, its type and its version; see docs/alter.md ---- */

typedef struct {
    uint32_t version;
    parka_progress_fn *progress;
    void *progress_data;
    parka_notice_fn *on_notice; /* Hears of a catalog that is down. */
    void *notice_data;
} parka_property_options;
#define PARKA_PROPERTY_OPTIONS_INIT {.version = 1}

/* Stores options with the table, and unsets those whose value is NULL, all in one step. Beside the options of writers
 * they may be hoodie.table.cdc.enabled, hoodie.table.type and hoodie.table.version. A change of one of those waits for
 * the writes that are under way; another version, and copy-on-write, also compact every log first. After a failure the
 * table has all its old settings or all the new, and the call may be made again. A handle that was opened with another
 * value of an option keeps to that. */
PARKA_API parka_status parka_table_set_properties(parka_table *table, const parka_option *changes, size_t num_changes,
                                                  const parka_property_options *options, parka_error *err);

/* ---- Iceberg and Delta views, and catalogs; see docs/publishing.md ---- */

typedef struct {
    uint32_t version;
    const char *formats; /* "iceberg", "delta" or both, separated by a comma; "" for none. NULL keeps the table's. */
    const char *catalog; /* Its URI. NULL keeps the table's, and "" leaves that catalog. */
    const char *name;    /* In the catalog, as "database.table". NULL keeps the table's. */
    bool drop;           /* Removes the views and the entries in the catalog, and ends the publishing. */
    parka_progress_fn *progress;
    void *progress_data;
    parka_notice_fn *on_notice; /* Hears of a catalog that is down, and of another engine's commit to a view. */
    void *notice_data;
} parka_publish_options;
#define PARKA_PUBLISH_OPTIONS_INIT {.version = 1}

/* Stores the choice with the table, and brings its views and catalog up to date. From then on every write and service
 * does so too. A type or a partition that a format cannot hold is refused by name, and the choice stays as it was. */
PARKA_API parka_status parka_table_publish(parka_table *table, const parka_publish_options *options, parka_error *err);

/* The URI of the Iceberg view's current metadata file. The Delta view is the table's own folder. */
PARKA_API parka_status parka_table_iceberg_metadata(parka_table *table, char **out_uri, parka_error *err);

/* ---- Health. These work on any table that parka can read, and change nothing. ----
 *
 * A finding is a JSON object: kind, message, fix (a shell command, or null), count and bytes (of what it is about), and
 * items (the first 100 of those instants, paths or keys). Findings are no failure: the status is PARKA_OK. */

/* Reads no rows. Gives a JSON object whose `findings` are of the kinds "stale_lock", "future_instant", "missing_file",
 * "stuck_instant", "archival_blocked", "log_debt", "small_files", "too_many_file_groups", "orphan_files",
 * "view_behind", "view_damaged", "catalog_behind", "broken_savepoint" and "foreign_view_commit". */
PARKA_API parka_status parka_table_doctor(parka_table *table, char **out_json, parka_error *err);

typedef struct {
    uint32_t version;
    parka_progress_fn *progress; /* Its phases are "files" and "rows". */
    void *progress_data;
} parka_verify_options;
#define PARKA_VERIFY_OPTIONS_INIT {.version = 1}

/* Decodes every data file, those of retained history too, and compares it with its commit; then merges the live rows,
 * and checks that no key is stored twice. Gives a JSON object: files, bytes and rows (that were checked), and
 * `findings` of the kinds "missing_file", "wrong_size", "wrong_row_count", "unreadable", "duplicate_keys",
 * "broken_constraint" and "metadata_differs" (the metadata table and the files, or its record index and the keys). */
PARKA_API parka_status parka_table_verify(parka_table *table, const parka_verify_options *options, char **out_json,
                                          parka_error *err);

/* An HTML page that needs no other file: the doctor's findings, the timeline, and each partition's file groups. */
PARKA_API parka_status parka_table_report(parka_table *table, char **out_html, parka_error *err);

/* ---- Reading ---- */

/* PARKA_REPLACED gives the rows of the snapshot at a range's start that are changed or gone at its end. */
typedef enum { PARKA_SNAPSHOT, PARKA_READ_OPTIMIZED, PARKA_INCREMENTAL, PARKA_CDC, PARKA_REPLACED } parka_query;

/* Which of a commit's two times a query compares. By default time travel to a bare time takes the first, and ranges
 * and time travel to a commit or checkpoint the second. */
typedef enum { PARKA_CLOCK_DEFAULT, PARKA_CLOCK_REQUESTED, PARKA_CLOCK_COMPLETION } parka_clock;

/* A time is an instant, a date, ISO 8601, epoch seconds or milliseconds, "<requested>_<completion>" for a commit,
 * or a checkpoint. A commit or checkpoint that a restore has discarded is PARKA_HISTORY_CLEANED. */
typedef struct {
    uint32_t version;
    parka_query query;
    const char *start; /* Exclusive; only for a range. NULL or "0" is the beginning. */
    const char *end;   /* Inclusive. For a snapshot, the time to travel to. NULL is now. */
    parka_clock clock;
    const char *const *columns; /* NULL selects all. */
    size_t num_columns;
    const char *filter; /* SQL text: comparisons, IN, BETWEEN, LIKE, IS NULL, AND, OR, NOT. */
    bool meta;          /* Adds the five _hoodie_* columns. */
    bool deletes;       /* Incremental only: adds _hoodie_is_deleted, and a row for each removed key. */
    /* Spark's read options (hoodie.datasource.query.type and its kin), in place of query, start, end and clock. */
    const parka_option *spark_options;
    size_t num_spark_options;
    /* A scan of the same handle, whose state of the table this one is to share; or NULL. PARKA_CONFLICT means that the
     * state does not serve: make this scan first, and the other after it. */
    const parka_scan *same_state_as;
} parka_scan_options;
#define PARKA_SCAN_OPTIONS_INIT {.version = 1}

/* Plans a query and pins it to the table's present state. No rows are read yet. */
PARKA_API parka_status parka_scan_new(parka_table *table, const parka_scan_options *options, parka_scan **out,
                                      parka_error *err);
/* A scan of the rows that have the given keys, in any partition; a key that no row has gives none. `keys` has the key
 * columns, and any others are passed over. `options` are those of a snapshot or read-optimized query. */
PARKA_API parka_status parka_table_lookup(parka_table *table, const parka_input *keys,
                                          const parka_scan_options *options, parka_scan **out, parka_error *err);
/* The same for keys as text: a value, or for a composite key "7,oslo" or, as Hudi stores it, "id:7,city:oslo". */
PARKA_API parka_status parka_table_lookup_text(parka_table *table, const char *const *keys, size_t num_keys,
                                               const parka_scan_options *options, parka_scan **out, parka_error *err);

PARKA_API parka_status parka_scan_schema(parka_scan *scan, struct ArrowSchema *out, parka_error *err);

/* A scan of those of `scan`'s rows that also pass `filter`, which may be NULL. `columns` are any of the table's, the
 * meta columns too. Reads nothing but an index, so an engine can push its columns and filters down late. Only for
 * snapshots, and incremental queries without `deletes`. */
PARKA_API parka_status parka_scan_narrow(parka_scan *scan, const char *const *columns, size_t num_columns,
                                         const char *filter, parka_scan **out, parka_error *err);

/* Roughly how many rows the scan's files hold, for an optimizer. Touches no file. */
PARKA_API uint64_t parka_scan_estimate_rows(const parka_scan *scan);

/* Starts a pass over the rows, in no promised order. May be called again. The stream and its batches outlive the scan.
 */
PARKA_API parka_status parka_scan_stream(parka_scan *scan, struct ArrowArrayStream *out, parka_error *err);

/* Opaque text that names the table and the range that the scan reads. A scan that starts at a checkpoint fails with
 * PARKA_HISTORY_CLEANED if the table has since been restored to before it. */
PARKA_API parka_status parka_scan_checkpoint(parka_scan *scan, char **out_text, parka_error *err);

/* Runs the scan and reports, in lines for people, what it read and what it skipped. */
PARKA_API parka_status parka_scan_explain(parka_scan *scan, char **out_text, parka_error *err);
PARKA_API void parka_scan_free(parka_scan *scan);

/* ---- Tasks: work for other processes and machines; see docs/scale.md ----
 *
 * A task is bytes, and so is its result. A worker needs the same version of parka and the same storage under the same
 * URI. A task may be run again after a kill, or twice at once. It holds the handle's options, but no storage options.
 */

typedef struct {
    const void *data;
    size_t size;
    int64_t part;         /* The part of the input whose rows it needs, or -1. */
    uint64_t input_bytes; /* About what it reads from storage. */
} parka_task;

typedef struct parka_tasks parka_tasks;

PARKA_API size_t parka_tasks_count(const parka_tasks *tasks);
/* Borrowed from the list. NULL past its end. */
PARKA_API const parka_task *parka_tasks_at(const parka_tasks *tasks, size_t index);
/* Copies the result of one of the tasks, in any order and from any thread. Of two for one task, the first counts. */
PARKA_API parka_status parka_tasks_report(parka_tasks *tasks, const void *result, size_t size, parka_error *err);

/* The caller of a write or service is its driver: it plans, holds the instant and commits, and sees no row. */
struct parka_executor {
    uint32_t version;
    /* Called on the caller's thread for each round of independent tasks, whose list it borrows. Has parka_task_run run
     * each somewhere, and reports its result; or passes on the status and message of one that failed. */
    parka_status (*run)(void *user_data, parka_tasks *tasks, parka_error *err);
    void *user_data;
    size_t num_parts;    /* Of a write's input, which the executor holds until the write ends. Later parts win ties. */
    uint32_t workers;    /* How many tasks can run at once. */
    uint64_t task_bytes; /* About the most that a task should read; 0 is 256 MB. */
};
#define PARKA_EXECUTOR_INIT {.version = 1}

/* `rows` is the task's part, in the schema that the write declared, or NULL if it needs none. It is released whatever
 * the outcome. */
PARKA_API parka_status parka_task_run(const void *task, size_t size, const parka_open_options *options,
                                      struct ArrowArrayStream *rows, void **out_result, size_t *out_size,
                                      parka_error *err);
PARKA_API void parka_result_free(void *result); /* Accepts NULL. */

/* Splits a scan into at most `wanted` tasks of like size, which together have its rows. */
PARKA_API parka_status parka_scan_split(parka_scan *scan, size_t wanted, parka_tasks **out, parka_error *err);
PARKA_API void parka_tasks_free(parka_tasks *tasks); /* Accepts NULL. */
/* The scan of one of those tasks. */
PARKA_API parka_status parka_task_scan(const void *task, size_t size, const parka_open_options *options,
                                       parka_scan **out, parka_error *err);

/* ---- Plain files ---- */

/* Reads the files of `input` as a write would. Takes threads and the memory limit from `options`. */
PARKA_API parka_status parka_files_read(const parka_input *input, const parka_open_options *options,
                                        struct ArrowArrayStream *out, parka_error *err);

/* What the files call a column of a stream that parka_files_read made, before its name was mended. Borrowed until the
 * stream is released. NULL if there is no such column, or the stream is another's. */
PARKA_API const char *parka_stream_original_name(const struct ArrowArrayStream *stream, size_t column);

/* A column of files, and the table's column that its values are bound for. */
typedef struct {
    const char *name, *original_name; /* As parka_files_read gave them. */
    const char *table_column;
} parka_column_use;

/* For a query engine that puts some columns of files into a table. As parka_files_read, but the text of the columns in
 * `uses` is read as a write would read it for their columns of `table`. If `table` is NULL, they are read as the record
 * key of a new table. */
PARKA_API parka_status parka_files_read_for(parka_table *table, const parka_column_use *uses, size_t num_uses,
                                            const parka_input *input, const parka_open_options *options,
                                            struct ArrowArrayStream *out, parka_error *err);
/* Matches the names of an input's columns to the table's, as a write would. Fills `out_columns` with the position of
 * each in the table's schema, or with SIZE_MAX for one that a write would add. */
PARKA_API parka_status parka_table_match_names(parka_table *table, const char *const *names, size_t num_names,
                                               size_t *out_columns, parka_error *err);

typedef enum { PARKA_FORMAT_TABLE, PARKA_FORMAT_CSV, PARKA_FORMAT_JSONL, PARKA_FORMAT_PARQUET } parka_format;

typedef struct {
    uint32_t version;
    parka_format format;
    const char *path;        /* NULL or "-" is standard output. A file appears whole or not at all. */
    int64_t limit;           /* At most this many rows; negative for all. */
    const char *compression; /* Parquet only: none, snappy, gzip, zstd or lz4_raw. */
    uint32_t width;          /* Table only: the terminal's columns, or 0 for no bound. */
    bool no_header;          /* CSV only: leaves out the line of names. */
    bool escape_formulas;    /* CSV only: an apostrophe goes before text that a spreadsheet would compute. */
    /* Since version 2. */
    const parka_option *storage_options; /* For a `path` on S3. */
    size_t num_storage_options;
} parka_export_options;
#define PARKA_EXPORT_OPTIONS_INIT {.version = 2, .limit = -1}

/* Writes the rows of `stream` out and releases it. A stream of parka's brings its memory limit. `out_rows` may be NULL.
 */
PARKA_API parka_status parka_export(struct ArrowArrayStream *stream, const parka_export_options *options,
                                    uint64_t *out_rows, parka_error *err);

#ifdef __cplusplus
}
#endif
#endif
