/* The table's side of an ingest. A source, such as a Kafka topic or a folder, gathers the records of one commit into an
 * `ingest_load`. The sink writes them together with the source's checkpoint, creates the table from the first good rows
 * if there is none, and sends bad records to the quarantine.
 *
 * To add a source, follow ingest/folder/source.c: call sink_commit for each load and sink_tend in between, for as long
 * as sink_proceeds. supervisor.c has called sink_recover by then, so a source needs that only after sink_turn_to. */
#pragma once

#include <jansson.h>

#include "column/source.h"
#include "ingest/quarantine.h"
#include "ingest/staged_file.h"
#include "monitor/run_state.h"
#include "service/follow_up.h"
#include "table/schema/schema.h"

/* How long a source may wait before it asks again whether to proceed. */
enum { SINK_NAP_MS = 100 };

typedef struct {
    parka_table *table;
    const parka_ingest_options *options;
    arena a;
    const char *name;   /* Of the checkpoint. */
    const char *source; /* What is read, such as a topic. It is stored in the checkpoint, and must match there. */
    const char *folder; /* For staged files, in the table's store. */

    /* Of the stored checkpoint. */
    char *position; /* Where the source stands, in its own format. NULL if there is no checkpoint. */
    staged_file_id staged;
    json_t *details; /* An object. What the source adds to it is stored with the next commit. */

    /* As of the latest sink_look_at_table, which clears `look`. */
    arena look;
    tbl_state *state; /* NULL while there is no table. */
    tbl_schema schema;
    text_list key_fields, partition_fields, ordering_fields;

    quarantine bad;
    notice_list notices; /* Of the current load. They reach the user once it is committed, or has failed. */
    parka_ingest_totals totals;
    tl_time latest_commit; /* Its requested time. */

    /* For running unattended. */
    retry_policy retry;
    follow_up services;
    run_marker marker;
    bool has_begun;       /* The source knows its checkpoint's name. */
    char stopped_at[256]; /* See sink_note_stop. */
} ingest_sink;

/* The records of one commit, as a source presents them. The sink may read them more than once; each reading is a
 * pass. */
typedef struct ingest_load {
    bad_record_sink bad_records; /* Takes the rows that the write rejects. */
    /* Starts a pass. `known` is the table's columns, or NULL. The result is freed before `known` and the load are. */
    parka_status (*open)(struct ingest_load *self, const col_field *known, col_source **out, parka_error *err);
    /* Is called after a pass's last row, as the last step before the commit. The source writes its own staged file
     * here, if it has one. Setting `again` asks for another pass in place of the commit. */
    parka_status (*seal)(struct ingest_load *self, staged_file_id staged, bool *again, parka_error *err);
    const char *position;              /* Where the source stands afterwards. NULL stands for the staged file's name. */
    uint64_t records;                  /* How many to report. With 0 the sink counts the rows, good and bad. */
    int64_t lag;                       /* What the source still has after this commit, in records or files. */
    const parka_scan *unchanged_since; /* As in parka_write_options. `open` may set it. */
    bool reading_failed; /* Set by the sink: the failure came from the load's source, not from the table. */
    bool is_excerpt;     /* Lines that were taken out of their files. */
} ingest_load;

/* Touches no file. The caller closes `out` even after a failure. */
parka_status sink_init(parka_table *table, const parka_open_options *open_options, const parka_ingest_options *options,
                       const char *source, ingest_sink *out, parka_error *err);
void sink_close(ingest_sink *sink);
/* Reads the table and the source's checkpoint, and changes nothing. After a failure, this is how to start again. */
parka_status sink_load_checkpoint(ingest_sink *sink, parka_error *err);
/* Switches to the checkpoint `name`, as of the latest sink_look_at_table. Both texts must outlive the sink. */
parka_status sink_turn_to(ingest_sink *sink, const char *name, const char *source, parka_error *err);
/* Loads the table's state anew, and with it the schema and the layout. A missing table is no failure. */
parka_status sink_look_at_table(ingest_sink *sink, parka_error *err);
/* Delivers the bad records that an earlier run staged for its last commit, and removes those of attempts that never
 * committed. */
parka_status sink_recover(ingest_sink *sink, parka_error *err);

/* Commits the load, and then runs the table services that are due. If there is no table and no good row to create it
 * from, this succeeds and leaves `*out_committed` false. `*out_committed` may be true after a failure. */
parka_status sink_commit(ingest_sink *sink, ingest_load *load, bool *out_committed, parka_error *err);

/* Quarantines the record. If the user has not asked for a quarantine, fails with the record's position and the
 * reason. */
parka_status sink_reject(ingest_sink *sink, bad_record bad, parka_error *err);
/* Notes where the bad input is that stops the ingest, for its status. sink_reject does so by itself. */
void sink_note_stop(ingest_sink *sink, const char *position);
/* The failure for bad records that cannot be quarantined, because no good one has come to create the table from. */
parka_status sink_refuse_creating(const ingest_sink *sink, parka_error *err);

/* Reports how many messages or files the source has, and no commit does. */
void sink_report_lag(const ingest_sink *sink, int64_t lag);
/* Does what is due between commits. A source calls it as it starts, and then some ten times a second. `is_caught_up`
 * says that nothing waits to be committed, so that earlier failures are over. */
void sink_tend(ingest_sink *sink, bool is_caught_up);

/* False once the user wants the ingest to stop. */
bool sink_proceeds(const ingest_sink *sink);
void sink_notice(const ingest_sink *sink, const char *format, ...) PRINTF_LIKE(2);
