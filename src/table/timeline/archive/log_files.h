/* The archive before table version 8: log files named .commits_.archive.<number>_<token>, with Avro blocks of Hudi's
 * HoodieArchivedMetaEntry. An instant has an *entry* for each state that it went through, side by side. Each archival
 * starts a file with the next number, and no file is ever merged with another.
 *
 * Hudi's names and blocks say nothing of the instants inside, so parka adds two things that Hudi passes over:
 * - A block's header has the newest instant that the table had when the block was written. Nothing in that file or an
 *   earlier one is newer, so a search for recent instants can stop there.
 * - The token is the file's first instant, cut into three numbers, and then six digits that count its entries. Hudi 1.2
 *   gives its own files the token of the file before, so a token only bounds the archive's age. */
#pragma once

#include "format/avro/schema.h"
#include "table/timeline/timeline.h"

typedef struct {
    const char *name;
    unsigned long number;
} tl_log_file;

typedef struct {
    size_t count;
    tl_log_file *at; /* The newest first. */
} tl_log_files;

/* Picks the archive's files from a listing of its folder. */
parka_status tl_log_files_pick(const store_listing *names, arena *a, tl_log_files *out, parka_error *err);
const char *tl_log_file_name(arena *a, unsigned long number, const char *first_instant, size_t num_entries);
/* The requested time of the oldest archived instant, or "" if the names do not tell it. */
tl_time tl_log_files_oldest(const store_listing *names);

/* It borrows from the file, and lasts for one visit. */
typedef struct {
    span requested, action;
    instant_state state;
    span schema_json, datum; /* As they are stored. */
    const avro_schema *schema;
} tl_log_entry;

typedef parka_status tl_log_entry_fn(void *context, const tl_log_entry *entry, parka_error *err);

/* Calls `visit` for each entry of the file, in order. `out_newest` is the time in the header of the file's last block,
 * or "" if Hudi wrote that block. */
parka_status tl_log_file_visit(const tbl_env *env, const char *key, tl_log_entry_fn *visit, void *context,
                               tl_time *out_newest, parka_error *err);

/* The member of an entry that holds the body of this state's file on the timeline, or NULL if parka keeps none. */
const char *tl_log_entry_body_name(tl_action action, instant_state state);
/* Decodes that member. Gives NULL if the entry has no body, as that of an empty file has not. */
parka_status tl_log_entry_body(const tl_log_entry *entry, json_t **out, parka_error *err);
