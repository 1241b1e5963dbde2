/* Finds the record of ingested files (seen_files.h) that belongs to a folder. A table may take files from several
 * folders, and each has its own checkpoint and record. The first folder's checkpoint is named "folder", and each other
 * one's "folder:" and its path. A folder is recognised by its absolute path or, if it has moved together with the
 * table, by its path from the table. */
#pragma once

#include "ingest/folder/seen_files.h"
#include "ingest/sink.h"
#include "util/vec.h"

#define FOLDER_SOURCE "folder"

typedef struct {
    seen_files own;
    /* The other folders' records. They are loaded only while this folder has no checkpoint, since it may be a moved or
     * copied one of them. */
    VEC(seen_files) others;
} folder_record;

/* Also switches the sink to the folder's checkpoint. The caller clears `out` even after a failure. */
parka_status folder_record_open(ingest_sink *sink, folder_record *out, parka_error *err);
/* The source of the folder's records in the quarantine. */
static inline const char *folder_record_label(const ingest_sink *sink) {
    return sink->options->name ? FOLDER_SOURCE : sink->name;
}
void folder_record_forget_others(folder_record *record);
void folder_record_clear(folder_record *record);
