/* What the core stores of the published versions, all in PUBLISH_FOLDER and in the sealed form of util/encoding/wire.h.
 *
 *   head        the latest version: its schema, the list of its segments, and the commit files of its formats
 *   *.segment   the file groups of one segment. A table with a single segment keeps it in the head.
 *   *.history   older entries of the history, each such file naming the one before it
 *   rows/       side files of rows, and of dead positions (slice/dead_rows.h)
 *   catalog     the version that the catalog was last given
 *
 * Replacing the head, under the table's lock, is the one step that publishes a version. */
#pragma once

#include "publish/format.h"
#include "util/vec.h"

#define PUB_HEAD_KEY PUBLISH_FOLDER "/head"
#define PUB_CATALOG_KEY PUBLISH_FOLDER "/catalog"
#define PUB_SEGMENT_SUFFIX ".segment"
#define PUB_HISTORY_SUFFIX ".history"

/* Later than any instant: the next version shows no new commit, so both stay readable equally long. */
#define PUB_NOT_SUPERSEDED "~"

/* A version that is no longer the latest. */
typedef struct {
    uint64_t number;
    const char *superseded_at; /* The completion time of the first commit that it does not show, or an earlier time. */
    text_list side_files;      /* Those that it was the last to name, and see `oldest_listed` in format.h. */
} pub_past_version;

typedef struct {
    size_t count;
    pub_past_version *at; /* Consecutive, and oldest first. */
    const char *earlier;  /* The key of the file with those before them, or NULL. */
} pub_history;

typedef struct {
    uint64_t number; /* 0 if nothing is published yet. */
    const char *lineage;
    const char *uri; /* Where the table was. */
    int64_t published_ms;
    pub_formats formats;
    const char *requested, *completed;
    text_list commits, pending; /* The requested times of the writes on the active timeline, sorted. */

    pub_schema schema;
    uint64_t inexact_fields; /* A bit for each partition field that has had more than one value in a file, or "". */
    size_t num_segments;
    pub_segment *segments;
    pub_commit commits_of[PUB_FORMATS]; /* Without their warnings. */

    uint64_t oldest_number;
    pub_history history;
    uint64_t schema_number, formats_number, partitions_number; /* The versions in which each last changed. */
    const char *untold_warning; /* One that a service had no way to give, for the next write; or NULL. */
} pub_head;

typedef struct {
    uint64_t number; /* 0 if this catalog has had no version of this lineage. */
    const char *lineage, *uri, *name, *completed;
} pub_catalog_position;

/* Gives a zeroed head if there is none. All that these functions read lives in `a`. */
parka_status pub_head_load(const tbl_env *env, arena *a, pub_head *out, parka_error *err);
/* `bytes` are without their seal. */
parka_status pub_head_parse(span bytes, arena *a, pub_head *out, parka_error *err);
void pub_head_print(const pub_head *head, buf *out);

parka_status pub_segment_load(const tbl_env *env, size_t num_partition_columns, arena *a, pub_segment *segment,
                              parka_error *err);
/* Stores the groups under `segment->key`. */
parka_status pub_segment_store(const tbl_env *env, size_t num_partition_columns, const pub_segment *segment,
                               parka_error *err);

parka_status pub_history_load(const tbl_env *env, const char *key, arena *a, pub_history *out, parka_error *err);
parka_status pub_history_store(const tbl_env *env, const char *key, const pub_history *history, parka_error *err);

/* The position of the catalog that the table's properties name. */
parka_status pub_catalog_position_load(const tbl_state *state, const pub_head *head, arena *a,
                                       pub_catalog_position *out, parka_error *err);
parka_status pub_catalog_position_store(const tbl_env *env, const pub_catalog_position *position, parka_error *err);
