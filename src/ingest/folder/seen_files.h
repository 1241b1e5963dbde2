/* Which files of a folder a table has taken. Each commit's staged file is a segment with one group:
 *
 *   segment: groups, then a checksum as in util/digest/checksum.h
 *   group: number, token, the token of the group before, size of the entries, entries   (varints; tokens are u64)
 *   entry: 0, a seen_state, name, size of the file, stamp, hash, content, identity, folder, modified_ns   (six u64)
 *        | 0, 255, the folder's absolute path, its path from the table
 *        | name, size of the file, stamp u64, hash u64   (as release 0.1.0 wrote it)
 *   name or path: its size, its bytes
 *
 * The record is the chain of groups that leads back from the checkpoint, so a restore takes it back too. Every 16th
 * commit merges the last 16 groups into one segment, every 256th the last 256, and so on. A commit thus writes little
 * more than its own files, and a start reads a few dozen segments. One is named <last group>.<first number>.files.
 *
 * That a file has moved or gone changes no row, and so makes no commit. Such entries wait for the next one in the
 * segment `observed`, whose one group has the number and token of the commit that they follow. */
#pragma once

#include "column/keys/keymap.h"
#include "ingest/staged_file.h"
#include "table/env.h"

typedef enum {
    SEEN_PRESENT, /* As of the last listing that was worked through. */
    SEEN_GONE,
    SEEN_MOVED, /* Another entry has its new name. */
} seen_state;

/* One delivery under one name. The members that folder_file has too mean the same. */
typedef struct {
    const char *name;
    uint64_t size, stamp;
    uint64_t hash, content; /* Of the bytes as they are, and unpacked. */
    uint64_t identity;
    uint64_t folder; /* The identity of the folder that was ingested. */
    int64_t modified_ns;
    uint8_t state;

    /* Not stored. */
    bool is_unsaved, is_watched;
    uint32_t older_twin; /* The number of the entry before it with this content, or KEY_ABSENT. */
    uint32_t listing;    /* The latest one that showed it, or changed its state. */
} seen_file;

/* Release 0.1.0 kept nothing but the name, size, stamp and hash. */
static inline bool seen_file_is_bare(const seen_file *file) { return !file->modified_ns && !file->identity; }

typedef struct {
    keymap keys;
    buf numbers; /* For each key a uint32: an entry's. */
} seen_index;

typedef struct {
    const tbl_env *env;
    const char *folder;
    arena names;
    const char *absolute_path, *relative_path; /* Of the ingested folder; NULL if the record does not say. */
    buf files;
    seen_index by_delivery, by_name, by_identity, by_content;
    col_array probe;

    uint32_t listing;     /* Counts the listings of this run. */
    buf watched;          /* Numbers of the entries that may be present, so that a listing need not look at all. */
    buf unsaved;          /* Numbers of the entries that have changed since the last commit. */
    bool path_is_unsaved; /* Likewise. */
    bool has_news;        /* The segment `observed` lacks some of those changes. */
} seen_files;

/* `last` has the number 0 if nothing was taken yet. The caller clears `out` even after a failure. */
parka_status seen_files_load(const tbl_env *env, const char *folder, staged_file_id last, seen_files *out,
                             parka_error *err);
void seen_files_clear(seen_files *seen);

/* Each gives the latest such entry, on loan until an entry is added, or NULL. */
seen_file *seen_files_named(seen_files *seen, const char *name);
seen_file *seen_files_identified(seen_files *seen, uint64_t identity);
seen_file *seen_files_holding(seen_files *seen, uint64_t content);
seen_file *seen_files_older_twin(seen_files *seen, const seen_file *file);

/* Notes what a listing showed of a file that is taken already. */
parka_status seen_files_observe(seen_files *seen, seen_file file, parka_error *err);
parka_status seen_files_observe_path(seen_files *seen, const char *absolute, const char *relative, parka_error *err);
/* Notes as gone each file that the current listing did not show. */
parka_status seen_files_observe_gone(seen_files *seen, parka_error *err);
/* Stores what was observed since the commit `last`. */
parka_status seen_files_save(seen_files *seen, staged_file_id last, parka_error *err);

/* A staged file's entries are what was observed, and then the files that its commit takes. */
void seen_files_put_observed(const seen_files *seen, buf *entries);
void seen_files_put_entry(buf *entries, const seen_file *file);
parka_status seen_files_staged_file(seen_files *seen, staged_file_id staged, staged_file_id before, span entries,
                                    parka_error *err);
/* Once a commit has named the staged file. Takes the entries of its own files. */
parka_status seen_files_accept(seen_files *seen, span entries, parka_error *err);
/* Merges the segments that are due, and removes those of staged files that lost. The record is whole after a failure
 * too. */
parka_status seen_files_tidy(seen_files *seen, staged_file_id last, parka_error *err);
