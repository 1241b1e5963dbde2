/* Which of a table's records of files is a folder's. The first folder has the checkpoint "folder", and each other one
 * "folder:" and its path. A folder is known by its absolute path or, when both have moved, by its path from the table.
 */
#pragma once

#include "ingest/folder/seen_files.h"
#include "ingest/sink.h"

#define FOLDER_SOURCE "folder"

typedef struct {
    seen_files own;
    buf others; /* Of seen_files. Only while the folder has no checkpoint, since it may be one that was moved or copied.
                 */
} folder_record;

/* Also turns the sink to the folder's checkpoint. The caller clears `out` even after a failure. */
parka_status folder_record_open(ingest_sink *sink, folder_record *out, parka_error *err);
/* The source of the folder's records in the quarantine. */
static inline const char *folder_record_label(const ingest_sink *sink) {
    return sink->options->name ? FOLDER_SOURCE : sink->name;
}
void folder_record_forget_others(folder_record *record);
void folder_record_clear(folder_record *record);
