#include "commit/metadata/files.h"

#include "metadata/records/records.h"
#include "util/vec.h"

typedef VEC(mdt_entry) entry_list;

parka_status mdt_files_of_commit(const char *instant, const tl_commit *commit, arena *a, mdt_files *out,
                                 parka_error *err) {
    const tl_write_stat *end = commit->stats + commit->num_stats;
    size_t count = 1 + commit->num_closing_files;
    *out = (mdt_files){.pending = instant};
    for (const tl_write_stat *stat = commit->stats; stat < end; stat++) count += 1 + stat->num_cdc_files;
    TRY(ARENA_NEW(a, out->at, count, err));

    for (const tl_write_stat *stat = commit->stats; stat < end; stat++) {
        for (size_t i = 0; stat->name && i <= stat->num_cdc_files; i++) {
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

    /* These get no stat, since the record index learns nothing from them. */
    for (size_t i = 0; i < commit->num_closing_files; i++) {
        const tl_write_stat *stat = &commit->closing_files[i];
        out->at[out->count++] = (view_file){.partition = stat->partition,
                                            .file_id = stat->file_id,
                                            .name = stat->name,
                                            .instant = instant,
                                            .completed = instant,
                                            .kind = FILE_BASE,
                                            .size = stat->size};
    }
    if (commit->num_closing_files) sort_items(out->at, out->count, sizeof *out->at, tl_file_group_order);
    return PARKA_OK;
}

parka_status mdt_files_of_view(const tbl_view *view, arena *a, mdt_files *out, parka_error *err) {
    const view_file_group *end = view->at + view->count;
    size_t count = 1;
    *out = (mdt_files){0};
    for (const view_file_group *file_group = view->at; file_group < end; file_group++)
        count += file_group->num_bases + file_group->num_logs + file_group->num_changes;
    TRY(ARENA_NEW(a, out->at, count, err));

    for (const view_file_group *file_group = view->at; file_group < end; file_group++) {
        for (const view_file *file = file_group->bases; file < file_group->changes + file_group->num_changes; file++) {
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

parka_status mdt_files_partitions(const mdt_files *files, const tl_file_group_ids *replaced, arena *a, text_list *out,
                                  parka_error *err) {
    size_t num_replaced = replaced ? replaced->count : 0;
    *out = (text_list){0};
    TRY(ARENA_NEW(a, out->at, files->count + num_replaced + 1, err));
    for (size_t i = 0; i < files->count; i = mdt_files_partition_end(files, i))
        out->at[out->count++] = files->at[i].partition;
    for (size_t i = 0; i < num_replaced; i++) out->at[out->count++] = replaced->at[i].partition;
    return PARKA_OK;
}

static parka_status add_row(const char *name, bool of_partitions, const entry_list *entries, mdt_edits *edits,
                            parka_error *err) {
    buf key = {.mem = entries->mem}, value = key;
    TRY(VEC_STATUS(entries, err));
    buf_put_text(&key, name);
    mdt_entries_write(of_partitions, entries->at, entries->count, &value);
    parka_status rc = mdt_edits_add(edits, &key, &value, err);
    buf_clear(&key);
    buf_clear(&value);
    return rc;
}

/* The row that lists the partitions is written even when it is empty. So every deltacommit has a log, and a compaction
 * always has something to fold. */
parka_status mdt_files_list(const mdt_files *files, bool deleted, mem_pool *mem, mdt_edits *edits, parka_error *err) {
    entry_list partitions = {.mem = mem}, entries = partitions;
    parka_status rc = PARKA_OK;
    for (size_t first = 0, end; !rc && first < files->count; first = end) {
        const char *name = mdt_partition_name(files->at[first].partition);
        mdt_entry partition = {.name = span_of_text(name)};
        end = mdt_files_partition_end(files, first);
        VEC_RESET(&entries);
        for (const view_file *file = files->at + first; file < files->at + end; file++) {
            mdt_entry entry = {span_of_text(file->name), deleted ? 0 : file->size, deleted, 0};
            VEC_PUSH(&entries, entry);
        }
        if (!deleted) VEC_PUSH(&partitions, partition);
        rc = add_row(name, false, &entries, edits, err);
    }

    if (!rc) rc = add_row(MDT_PARTITIONS_KEY, true, &partitions, edits, err);
    VEC_CLEAR(&partitions);
    VEC_CLEAR(&entries);
    return rc;
}
