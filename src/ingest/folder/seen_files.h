/* The record of the files that a table has taken from a folder. It is kept in memory, with indexes, and stored in files
 * called segments. A segment consists of blocks, and a block has the entries of one commit. Each commit's staged file
 * (see staged_file.h) is a segment with one block.
 *
 *   segment: blocks, then a checksum as in util/digest/checksum.h
 *   block: number, token, the token of the block before, size of the entries, entries   (varints; tokens are u64)
 *   entry: 0, a seen_state, name, size of the file, stamp, hash, content, identity, folder, modified_ns   (six u64)
 *        | 0, 255, the folder's absolute path, its path from the table
 *        | name, size of the file, stamp u64, hash u64   (a "bare" entry, as release 0.1.0 wrote it)
 *   name or path: its size, its bytes
 *
 * The record is the chain of blocks that leads back from the checkpoint, so restoring the table restores the record
 * too. Every 16th commit merges the last 16 blocks into one segment, every 256th the last 256, and so on. A commit thus
 * writes little more than its own entries, and a start reads a few dozen segments. A segment is named
 * <id of its last block>.<number of its first block>.files.
 *
 * When a file has only moved or gone, no row changes, and so there is no commit. Such entries wait for the next commit
 * in the segment `observed`, whose one block has the number and token of the commit that they follow. */
#pragma once

#include "column/keys/keymap.h"
#include "ingest/staged_file.h"
#include "table/env.h"
#include "util/vec.h"

typedef enum {
    SEEN_PRESENT, /* As of the last listing that was worked through. */
    SEEN_GONE,
    SEEN_MOVED, /* Another entry has its new name. */
} seen_state;

/* One delivery under one name. The members that folder_file has too mean the same. */
typedef struct {
    const char *name;
    uint64_t size, stamp;
    uint64_t hash, content; /* Of the bytes as they are, and decompressed. */
    uint64_t identity;
    uint64_t folder; /* The identity of the folder that was ingested. */
    int64_t modified_ns;
    seen_state state;

    /* Not stored. */
    bool is_unsaved, is_watched; /* It is in the record's `unsaved`, or `watched`. */
    uint32_t older_twin;         /* The number of the entry before it with this content, or KEY_ABSENT. */
    uint32_t listing;            /* The latest listing that showed the file, or changed its state. */
} seen_file;

/* Release 0.1.0 kept nothing but the name, size, stamp and hash. */
static inline bool seen_file_is_bare(const seen_file *file) { return !file->modified_ns && !file->identity; }

/* Maps a 64-bit key to the number of an entry. */
typedef struct {
    keymap keys;
    vec_u32 numbers; /* Indexed by the key's number in `keys`. */
} seen_index;

typedef struct {
    const tbl_env *env;
    const char *folder;
    arena names;
    const char *absolute_path, *relative_path; /* Of the ingested folder; NULL if the record does not say. */
    VEC(seen_file) files;                      /* An entry's number is its position here. */
    seen_index by_delivery, by_name, by_identity, by_content; /* A delivery is a name with a hash of the bytes. */
    col_array probe;                                          /* One integer, for looking it up in an index. */

    uint32_t listing;     /* Counts the listings of this run. */
    vec_u32 watched;      /* The entries that may be present, so that a listing need not look at all. */
    vec_u32 unsaved;      /* The entries that have changed since the last commit. */
    bool path_is_unsaved; /* Likewise. */
    bool has_news;        /* The segment `observed` lacks some of those changes. */
} seen_files;

/* Loads the record as of the commit `last`, whose number is 0 if nothing was taken yet. The caller clears `out` even
 * after a failure. */
parka_status seen_files_load(const tbl_env *env, const char *folder, staged_file_id last, seen_files *out,
                             parka_error *err);
void seen_files_clear(seen_files *seen);

/* Each gives the latest entry that matches, or NULL. The entry is borrowed until another is added. */
seen_file *seen_files_named(seen_files *seen, const char *name);
seen_file *seen_files_identified(seen_files *seen, uint64_t identity);
seen_file *seen_files_with_content(seen_files *seen, uint64_t content);
seen_file *seen_files_older_twin(seen_files *seen, const seen_file *file);

/* Notes what a listing showed of a file that is taken already. */
parka_status seen_files_observe(seen_files *seen, seen_file file, parka_error *err);
parka_status seen_files_observe_path(seen_files *seen, const char *absolute, const char *relative, parka_error *err);
/* Notes as gone each file that the current listing did not show. */
parka_status seen_files_observe_gone(seen_files *seen, parka_error *err);
/* Stores what was observed since the commit `last`. */
parka_status seen_files_save(seen_files *seen, staged_file_id last, parka_error *err);

/* These three build a commit's staged file. Its entries are what was observed, followed by the files that the commit
 * takes. */
void seen_files_put_observed(const seen_files *seen, buf *entries);
void seen_files_put_entry(buf *entries, const seen_file *file);
parka_status seen_files_stage(seen_files *seen, staged_file_id staged, staged_file_id before, span entries,
                              parka_error *err);
/* Adds the entries of the files that a commit took, once that commit has landed. */
parka_status seen_files_accept(seen_files *seen, span entries, parka_error *err);
/* Merges the segments that are due, and removes those of attempts that never committed. The record stays whole even
 * after a failure. */
parka_status seen_files_tidy(seen_files *seen, staged_file_id last, parka_error *err);
