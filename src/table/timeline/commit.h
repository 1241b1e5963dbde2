/* What a completed write says of itself: Hudi's CommitMetadata, from Avro or from an older table's JSON. */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "table/timeline/operation.h"
#include "util/text.h"

/* Notes of parka's own in a commit's extraMetadata. */
#define COMMIT_NOTE_LATE "parka.num.late"
#define COMMIT_NOTE_MOVED "parka.num.moved"
#define COMMIT_NOTE_KEYS "parka.keys"
#define COMMIT_NOTE_REPLACED "parka.num.replaced"
#define COMMIT_NOTE_RETIRES "parka.retires"
#define COMMIT_NOTE_LOGS_WON "parka.log.rows.won"
#define COMMIT_NOTE_PARTIAL_LOGS "parka.partial.logs"
#define COMMIT_NOTE_ANY_ORDER "parka.logs.in.any.order"
#define COMMIT_NOTE_UNTYPED "parka.keeps.untyped"
#define COMMIT_NOTE_FOLLOWS "parka.follows"
#define COMMIT_NOTE_COMPLETED "parka.completed"
#define COMMIT_NOTE_CHECKPOINTS "parka.checkpoints"
#define COMMIT_NOTE_TOMBSTONES "parka.tombstones"

/* The checkpoints of Hudi's Streamer, in its two forms, and of Spark's streaming sink. */
#define COMMIT_NOTE_STREAMER "deltastreamer.checkpoint.key"
#define COMMIT_NOTE_STREAMER_V2 "streamer.checkpoint.key.v2"
#define COMMIT_NOTE_SINK "_hudi_streaming_sink_checkpoint"

typedef struct {
    const char *name;
    uint64_t size;
} tl_named_file;

/* One file that a commit wrote: Hudi's HoodieWriteStat. */
typedef struct {
    const char *partition, *file_id;
    const char *name;        /* Of the file written; NULL if none was. */
    const char *prev_commit; /* The instant of the previous base file; NULL for a new file group. */
    uint64_t offset, size;   /* Of the bytes written. Only an old log, which is appended to, has an offset. */
    int64_t num_writes, num_inserts, num_updates, num_deletes;
    const char *base_name; /* For a log: its slice's base file, or NULL. */
    text_list log_names;   /* For a log: its slice's logs, itself included. */
    size_t num_cdc_files;
    tl_named_file *cdc_files;
} tl_write_stat;

/* Only a log's name starts with a dot. */
static inline bool tl_stat_is_log(const tl_write_stat *stat) { return stat->name && *stat->name == '.'; }

/* Names a file group. */
typedef struct {
    const char *partition, *file_id;
} tl_file_group_id;

typedef struct {
    size_t count;
    tl_file_group_id *at; /* Sorted. */
} tl_file_group_ids;

int tl_file_group_order(const void *a, const void *b); /* Also for structs that start as tl_file_group_id does. */
bool tl_file_groups_have(const tl_file_group_ids *groups, const char *partition, const char *file_id);

/* What a commit says of repeated keys in the table; see index/uniqueness.h. */
typedef enum {
    KEYS_NOTE_NONE,
    KEYS_NOTE_UNIQUE,
    KEYS_NOTE_IN_DOUBT,
    KEYS_NOTE_UNCHANGED, /* It repeated none itself. */
    KEYS_NOTES,
} keys_note;

extern const char *const tl_keys_notes[KEYS_NOTES];

/* Immutable, and shared by the states that hold it. */
typedef struct {
    atomic_size_t references;
    arena a;
    tl_operation operation;
    const char *other_operation;  /* The name of an OPERATION_OTHER; else NULL. */
    const char *schema;           /* Avro, or NULL. */
    const char *schema_with_ids;  /* Of a table with schema-on-read, else NULL. */
    const char *checkpoint_notes; /* A JSON object of the notes that are checkpoints, or NULL. */
    const char *tombstones;       /* The list of table/files/tombstone_list.h, or NULL. */
    const char *follows;          /* The file of the commit that completed last before this one, or NULL. */
    const char *completed;        /* Before version 8, if a later instant completed first; else NULL. */
    size_t num_stats;
    tl_write_stat *stats;       /* Sorted by file group. */
    tl_file_group_ids replaced; /* The file groups that an overwrite or a clustering ended. */
    /* Hudi's readers see these two as more stats and more replaced file groups; see table/files/closed.h. They are
     * kept apart here, since they change no row and no live file. */
    size_t num_closing_files;
    tl_write_stat *closing_files; /* Sorted by file group. */
    tl_file_group_ids retired;
    bool moves_rows_only; /* A compaction or clustering. */
    bool by_parka;
    bool log_rows_won;        /* Its writer compared ordering values, and logged only whole rows that won. */
    bool has_partial_logs;    /* Known only of parka's writes. */
    bool merges_in_any_order; /* Non-blocking: it has only logs, of whole rows that depend on no stored row. */
    bool keeps_untyped;       /* Its writer put no value in a column that the schema marks as untyped. */
    keys_note keys_note;
    int64_t num_late;     /* Rows dropped for an older ordering value; -1 if unknown. */
    int64_t num_moved;    /* Rows that changed their partition; -1 if unknown. */
    int64_t num_replaced; /* Rows in the replaced file groups; 0 if unknown. */
} tl_commit;

static inline const char *tl_commit_operation_name(const tl_commit *commit) {
    return text_or(commit->other_operation, tl_operation_name(commit->operation));
}

/* The closing file that the commit gave to a file group, or NULL. */
const tl_write_stat *tl_commit_closing_file(const tl_commit *commit, const char *partition, const char *file_id);

/* A blank commit has an empty body. It names no file, but Hudi still shows the files that bear its instant. */
static inline bool tl_commit_is_blank(const tl_commit *commit) {
    return commit->operation == OPERATION_NONE && !commit->num_stats && !commit->replaced.count;
}

/* Reads the body of an instant, which is Avro, JSON or empty. */
parka_status tl_body_parse(mem_pool *mem, span body, json_t **out, parka_error *err);

parka_status tl_commit_from_json(mem_pool *mem, const json_t *json, tl_commit **out, parka_error *err);
parka_status tl_commit_parse(mem_pool *mem, span body, tl_commit **out, parka_error *err);
tl_commit *tl_commit_retain(tl_commit *commit);
void tl_commit_release(tl_commit *commit);

/* Makes a commit's body from version 8 or later fit for version 6, in which it notes its own completion time. False
 * when out of memory. */
bool tl_commit_for_version_6(json_t *body, const char *completed);

/* The body of a completed commit, or with `replaces` of a replacecommit. Before version 8 it is JSON, not `avro`. */
parka_status tl_commit_print(const tl_commit *commit, bool replaces, bool avro, buf *out, parka_error *err);
