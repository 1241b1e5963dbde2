/* Which files of a folder a table has taken. Each commit's draft is a segment with one group:
 *
 *   segment: groups, then a checksum as in util/checksum.h
 *   group: number, token, the token of the group before, size of the entries, entries   (varints; tokens are u64)
 *   entry: size of the name, name, size of the file, stamp u64, hash u64
 *
 * The record is the chain of groups that leads back from the checkpoint, so a restore takes it back too. Every 16th
 * commit merges the last 16 groups into one segment, every 256th the last 256, and so on. A commit thus writes little
 * more than its own files, and a start reads a few dozen segments. One is named <last group>.<first number>.files. */
#pragma once

#include "column/keymap.h"
#include "ingest/draft.h"
#include "table/env.h"

typedef struct {
    uint64_t size, stamp, hash;
} seen_file;

typedef struct {
    const tbl_env *env;
    const char *folder;
    keymap names;
    buf files; /* The latest seen_file of each name. */
    col_array probe;
} seen_files;

/* `last` has the number 0 if nothing was taken yet. The caller clears `out` even after a failure. */
parka_status seen_files_load(const tbl_env *env, const char *folder, draft_id last, seen_files *out, parka_error *err);
void seen_files_clear(seen_files *seen);

/* Gives NULL, or a loan until the next change. */
parka_status seen_files_find(seen_files *seen, const char *name, seen_file **out, parka_error *err);

void seen_files_put_entry(buf *entries, const char *name, const seen_file *file);
parka_status seen_files_draft(seen_files *seen, draft_id draft, draft_id before, span entries, parka_error *err);
/* Once a commit has named the draft. */
parka_status seen_files_accept(seen_files *seen, span entries, parka_error *err);
/* Merges the segments that are due, and removes those of drafts that lost. The record is whole after a failure too. */
parka_status seen_files_tidy(seen_files *seen, draft_id last, parka_error *err);
