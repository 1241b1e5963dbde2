/* The table's side of an ingest: its checkpoint, its creation from the first rows, the quarantine, and each commit. */
#pragma once

#include <jansson.h>

#include "column/source.h"
#include "ingest/quarantine.h"
#include "ingest/staged_file.h"
#include "table/schema/schema.h"

/* How long a source may wait before it asks again whether to proceed. */
enum { SINK_NAP_MS = 100 };

typedef struct {
    parka_table *table;
    const parka_ingest_options *options;
    arena a;
    const char *name, *source;
    const char *folder; /* For staged files, in the table's store. */

    /* Of the stored checkpoint. */
    char *position; /* NULL if there is none. */
    staged_file_id staged;
    json_t *details; /* An object. What the source adds to it is stored with the next commit. */

    /* As of the latest look at the table. */
    arena look;
    tbl_state *state; /* NULL while there is no table. */
    tbl_schema schema;
    text_list key_fields, partition_fields, ordering_fields;

    quarantine bad;
    notice_list notices; /* Of the load in hand. They reach the user once it is committed, or has failed. */
    parka_ingest_totals totals;
    tl_time latest_commit; /* Its requested time. */
} ingest_sink;

/* The records of one commit. They may have to be read more than once. */
typedef struct ingest_load {
    bad_record_sink bad_records;
    /* `known` is the table's columns, or NULL. The source outlives neither that nor the load. */
    parka_status (*open)(struct ingest_load *self, const col_field *known, col_source **out, parka_error *err);
    /* After the last row, as the last step before the commit. Setting `again` asks for another pass instead. */
    parka_status (*seal)(struct ingest_load *self, staged_file_id staged, bool *again, parka_error *err);
    const char *position; /* Where the source stands afterwards. NULL stands for the staged file's name. */
    uint64_t records;     /* 0 stands for the rows, with the bad ones. */
    int64_t lag;
    const parka_scan *unchanged_since; /* As a write has it. `open` may set it. */
    bool reading_failed; /* Set by the sink: the failure came from the load's source, not from the table. */
    bool is_excerpt;     /* Lines that were taken out of their files. */
} ingest_load;

/* Reads the checkpoint of `source`, and changes nothing. The caller closes `out` even after a failure. */
parka_status sink_open(parka_table *table, const parka_open_options *open_options, const parka_ingest_options *options,
                       const char *source, ingest_sink *out, parka_error *err);
void sink_close(ingest_sink *sink);
/* Goes over to another checkpoint, as of the latest look at the table. Both texts must outlive the sink. */
parka_status sink_turn_to(ingest_sink *sink, const char *name, const char *source, parka_error *err);
parka_status sink_look_at_table(ingest_sink *sink, parka_error *err);
/* Finishes what an earlier run left undone after its last commit. */
parka_status sink_recover(ingest_sink *sink, parka_error *err);

/* Makes the commit, and then runs the services that are due. Rows that cannot found a missing table, since none of
 * them is good, leave `*out_committed` false. It may be true after a failure. */
parka_status sink_commit(ingest_sink *sink, ingest_load *load, bool *out_committed, parka_error *err);

/* Quarantines the record, or if the user has not asked for that fails with its position and the reason. */
parka_status sink_reject(ingest_sink *sink, bad_record bad, parka_error *err);
/* The failure for records that have nowhere to go, since no good one has come. */
parka_status sink_refuse_creating(const ingest_sink *sink, parka_error *err);

bool sink_proceeds(const ingest_sink *sink);
void sink_notice(const ingest_sink *sink, const char *format, ...) PRINTF_LIKE(2);
