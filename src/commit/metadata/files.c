#include "commit/metadata/files.h"

#include "metadata/records/records.h"

parka_status mdt_files_of_commit(const char *instant, const tl_commit *commit, arena *a, mdt_files *out,
                                 parka_error *err) {
    const tl_write_stat *end = commit->stats + commit->num_stats;
    size_t count = 1;
    *out = (mdt_files){.pending = instant};
    for (const tl_write_stat *stat = commit->stats; stat < end; stat++) count += 1 + stat->num_change_files;
    TRY(ARENA_NEW(a, out->at, count, err));
    for (const tl_write_stat *stat = commit->stats; stat < end; stat++) {
        for (size_t i = 0; stat->name && i <= stat->num_change_files; i++) {
            tl_named_file file = i ? stat->cdc_files[i - 1] : (tl_named_file){stat->name, stat->size};
            out->at[out->count++] = (view_file){.partition = stat->partition,
                                                .file_id = stat->file_id,
                                                .name = file.name,
                                                .instant = instant,
                                                .completed = instant,
                                                .kind = file_name_parse(file.name).kind,
                                                .size = file.size,
                                                .stat = i ? NULL : stat};
        }
    }
    return PARKA_OK;
}

parka_status mdt_files_of_view(const tbl_view *view, arena *a, mdt_files *out, parka_error *err) {
    const view_group *end = view->at + view->count;
    size_t count = 1;
    *out = (mdt_files){0};
    for (const view_group *group = view->at; group < end; group++)
        count += group->num_bases + group->num_logs + group->num_changes;
    TRY(ARENA_NEW(a, out->at, count, err));
    for (const view_group *group = view->at; group < end; group++) {
        for (const view_file *file = group->bases; file < group->changes + group->num_changes; file++) {
            if (!file->missing && file->size) out->at[out->count++] = *file;
        }
    }
    return PARKA_OK;
}

size_t mdt_files_partition_end(const mdt_files *files, size_t first) {
    size_t end = first;
    while (end < files->count && !strcmp(files->at[first].partition, files->at[end].partition)) end++;
    return end;
}

static parka_status add_row(const char *name, bool of_partitions, const buf *entries, mdt_edits *edits,
                            parka_error *err) {
    buf key = {.mem = entries->mem}, value = key;
    TRY(buf_status(entries, err));
    buf_put_text(&key, name);
    mdt_entries_write(of_partitions, BUF_ITEMS(entries, mdt_entry), BUF_COUNT(entries, mdt_entry), &value);
    parka_status rc = mdt_edits_add(edits, &key, &value, err);
    buf_clear(&key);
    buf_clear(&value);
    return rc;
}

/* The row of partitions is written even when empty, so that every deltacommit has a log, and a compaction work. */
parka_status mdt_files_list(const mdt_files *files, bool deleted, mem_pool *mem, mdt_edits *edits, parka_error *err) {
    buf partitions = {.mem = mem}, entries = partitions;
    parka_status rc = PARKA_OK;
    for (size_t first = 0, end; !rc && first < files->count; first = end) {
        const char *name = mdt_partition_name(files->at[first].partition);
        mdt_entry partition = {.name = span_of_text(name)};
        end = mdt_files_partition_end(files, first);
        entries.size = 0;
        for (const view_file *file = files->at + first; file < files->at + end; file++) {
            mdt_entry entry = {span_of_text(file->name), deleted ? 0 : file->size, deleted, 0};
            BUF_PUSH(&entries, entry);
        }
        if (!deleted) BUF_PUSH(&partitions, partition);
        rc = add_row(name, false, &entries, edits, err);
    }
    if (!rc) rc = add_row(MDT_PARTITIONS_KEY, true, &partitions, edits, err);
    buf_clear(&partitions);
    buf_clear(&entries);
    return rc;
}
