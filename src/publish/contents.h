/* Works out the files of the next version, and how they differ from the last. */
#pragma once

#include "publish/head.h"
#include "publish/slice/files.h"

typedef VEC(const char *) key_list;

typedef struct {
    const pub_head *head; /* The last version. Its segments are loaded as they are needed. */
    slice_files_context files;
    const tl_file_group_ids *touched; /* The only file groups that may have changed; NULL for any. */
    bool describes_anew;              /* Every file is to be among the changes. */
    /* Before version 8 another engine appends to logs, so the same names may stand for other rows. */
    bool logs_may_have_changed;

    /* The outcome, besides the changes and segments of the version. */
    uint64_t inexact_columns; /* If any, the version is of no use: those cannot be partition columns. */
    bool partitions_may_differ;
    key_list former_side_files; /* All that the segments named which have now changed. */
    VEC(slice_files) jobs;      /* The version borrows from these. */
} pub_contents;

/* Writes the side files of rows. The caller clears `contents` even after a failure. */
parka_status pub_contents_find(pub_contents *contents, pub_version *version, parka_error *err);
void pub_contents_clear(pub_contents *contents);

/* Adds the keys of all the side files that a loaded segment names, and its own. */
void pub_segment_list_side_files(const pub_segment *segment, key_list *out);
void pub_memo_list_side_files(const pub_memo *memo, key_list *out);
