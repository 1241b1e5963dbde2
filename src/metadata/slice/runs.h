/* Opens a slice of the metadata table as runs. A run is an HFile of sorted rows: the base file, or one log block
 * that counts. Large files stay on storage, so a lookup reads only a few blocks of each. */
#pragma once

#include "format/hfile/reader.h"
#include "metadata/records/records.h"
#include "metadata/snapshot.h"
#include "util/byte_spool.h"
#include "util/vec.h"

typedef struct {
    const mdt_file *from;
    const char *instant;
    bool deletes; /* Its keys are deleted. */
    const avro_schema *schema;
    bool as_ours;      /* See mdt_value. */
    byte_spool sorted; /* The HFile of a run that was sorted here. */
    hfile *file;
    hfile_cursor cursor;
} mdt_run;

typedef struct {
    const mdt_snapshot *snapshot;
    const mdt_file_group *file_group;
    arena a;
    VEC(io_input *) inputs; /* The open files. */
    VEC(mdt_run *) runs;    /* Oldest first. */
    const avro_schema *our_schema;
    byte_area area; /* For the runs that are sorted here. */
} mdt_runs;

static inline size_t mdt_runs_count(const mdt_runs *runs) { return runs->runs.count; }
static inline mdt_run *mdt_run_at(const mdt_runs *runs, size_t i) { return runs->runs.at[i]; }

/* `out` must not move. The caller closes it even after a failure. */
parka_status mdt_runs_open(const mdt_snapshot *snapshot, const mdt_file_group *file_group, mdt_runs *out,
                           parka_error *err);
void mdt_runs_close(mdt_runs *runs);

/* Sorts, in memory, any run that Spark left in Java's order of strings. */
parka_status mdt_runs_order(mdt_runs *runs, parka_error *err);

/* Says which file a failure is about. */
parka_status mdt_runs_add_context(const mdt_runs *runs, const mdt_file *file, parka_status rc, parka_error *err);
