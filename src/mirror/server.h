/* What a mirror needs of the server, and all that it leaves there: one replication slot, and one publication. */
#pragma once

#include "mirror/mirror.h"

typedef struct {
    bool exists;
    bool is_lost;    /* The server has removed WAL that the slot needs. */
    bool is_at_risk; /* It will soon do so. */
    pg_lsn confirmed;
    pg_lsn end_of_wal;
    int64_t retained_bytes;
} slot_facts;

/* Opens the control connection. Says in `out_source`, which lives in the state, which database that has reached. */
parka_status server_connect(mirror *m, const char **out_source, const char **out_database, parka_error *err);
/* Appends to `faults` what has to be mended before a slot can be made, each with a line feed after it. */
parka_status server_list_faults(mirror *m, buf *faults, parka_error *err);

parka_status server_examine_slot(mirror *m, slot_facts *out, parka_error *err);
/* Fails, with the command that mends it, unless the slot can give every change after the state's position. */
parka_status server_check_slot(const mirror *m, const char *source, const slot_facts *slot, parka_error *err);
/* The failure for a stream that cannot go on. */
parka_status server_refuse_stream(const mirror *m, const char *cause, parka_error *err);

/* Makes the publication and the slot, in place of any of that name, and gives the slot's first position. */
parka_status server_make_slot(mirror *m, pg_lsn *out_position, parka_error *err);
parka_status server_drop_slot(mirror *m, parka_error *err);
/* Puts the publication's options right if somebody has changed them. The catalog is fresh. */
parka_status server_check_publication(mirror *m, bool *out_altered, parka_error *err);

/* A position that is past every transaction that has committed, and that the stream will reach. */
parka_status server_end_of_wal(mirror *m, pg_lsn *out, parka_error *err);

/* A mirror that is connected shows it by an advisory lock, which any other session can see. */
parka_status server_show_presence(mirror *m, parka_error *err);
parka_status server_hide_presence(mirror *m, parka_error *err);
parka_status server_sees_mirror(mirror *m, bool *out, parka_error *err);
