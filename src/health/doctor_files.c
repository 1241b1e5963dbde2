/* The doctor's findings about files: log debt, small files, too many file groups, costly rewrites, and orphans. */
#include <inttypes.h>

#include "health/doctor.h"
#include "health/rewrites.h"
#include "service/retain/orphans.h"
#include "service/rewrite/cluster.h"
#include "service/rewrite/compact.h"
#include "table/files/totals.h"

#define MOST_FILE_GROUPS 1000

static parka_status note_file_group(checkup *c, finding *f, const view_slice *slice, uint64_t bytes, parka_error *err) {
    return finding_note(&c->a, f, store_join(&c->a, slice->group->partition, slice->group->file_id), bytes, err);
}

static parka_status check_log_debt(checkup *c, parka_error *err) {
    finding f = {.kind = "log_debt"};
    uint64_t logs = 0;
    for (const view_slice *slice = c->live; slice < c->live + c->view.count; slice++) {
        if (!compact_is_due(slice)) continue;
        logs += slice->num_logs;
        TRY(note_file_group(c, &f, slice, view_slice_bytes(slice) - (slice->base ? slice->base->size : 0), err));
    }
    if (!f.count) return PARKA_OK;
    const char *message =
        arena_printf(&c->a, "compaction is due in %s, with %s of %s", figure_of_count(f.count, "file group").text,
                     figure_of_count(logs, "log").text, figure_of_size(f.bytes).text);
    return doctor_prescribe(c, f, message, arena_printf(&c->a, "parka compact %s", c->location), err);
}

/* The live slices, partition by partition. */
typedef struct {
    size_t count, file_groups;
    slice_list *at;
} partition_list;

static parka_status list_partitions(checkup *c, partition_list *out, parka_error *err) {
    view_slice *slices;
    *out = (partition_list){0};
    TRY(ARENA_NEW(&c->a, slices, c->view.count + 1, err));
    TRY(ARENA_NEW(&c->a, out->at, c->view.count + 1, err));
    for (const view_slice *slice = c->live; slice < c->live + c->view.count; slice++) {
        if (!view_slice_exists(slice)) continue;
        if (!out->file_groups || strcmp(slice->group->partition, slices[out->file_groups - 1].group->partition) != 0)
            out->at[out->count++].at = slices + out->file_groups;
        slices[out->file_groups++] = *slice;
        out->at[out->count - 1].count++;
    }
    return PARKA_OK;
}

static parka_status check_small_files(checkup *c, const partition_list *partitions, parka_error *err) {
    finding f = {.kind = "small_files"};
    tbl_settings settings = c->settings;
    if (!settings.small_file_bytes)
        settings.small_file_bytes = UINT64_MAX; /* Files are small even if none are packed. */
    for (const slice_list *slices = partitions->at; slices < partitions->at + partitions->count; slices++) {
        size_t small = cluster_choose(&settings, *slices, true);
        for (size_t i = 0; i < small; i++)
            TRY(note_file_group(c, &f, &slices->at[i], view_slice_bytes(&slices->at[i]), err));
    }

    if (!f.count) return PARKA_OK;
    const char *message =
        arena_printf(&c->a, "%s are small enough to merge, at %s each on average",
                     figure_of_count(f.count, "file group").text, figure_of_size(f.bytes / f.count).text);
    return doctor_prescribe(c, f, message, arena_printf(&c->a, "parka cluster %s", c->location), err);
}

static uint64_t file_groups_after_clustering(const tbl_settings *settings, const partition_list *partitions) {
    uint64_t file_groups = partitions->file_groups;
    for (const slice_list *slices = partitions->at; slices < partitions->at + partitions->count; slices++) {
        slice_list merged = {cluster_choose(settings, *slices, false), slices->at};
        if (merged.count)
            file_groups =
                file_groups - merged.count + service_step_of("", NULL, merged).bytes / settings->max_file_bytes + 1;
    }
    return file_groups;
}

/* The command raises the file size, if files of the table's own size would still be too many. */
static const char *clustering_command(checkup *c, const partition_list *partitions) {
    tbl_settings settings = c->settings;
    while (file_groups_after_clustering(&settings, partitions) > MOST_FILE_GROUPS &&
           settings.max_file_bytes < UINT64_MAX / 4) {
        settings.small_file_bytes = settings.max_file_bytes;
        settings.max_file_bytes *= 2;
    }
    if (settings.max_file_bytes == c->settings.max_file_bytes)
        return arena_printf(&c->a, "parka cluster %s", c->location);
    return arena_printf(&c->a,
                        "parka cluster %s -o hoodie.parquet.max.file.size=%" PRIu64
                        " -o hoodie.parquet.small.file.limit=%" PRIu64,
                        c->location, settings.max_file_bytes, settings.small_file_bytes);
}

static void put_fields(arena *a, buf *command, const char *flag, text_list names) {
    if (names.count) buf_put_text(command, flag);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = text_shell_word(a, names.at[i]);
        if (name) buf_printf(command, "%c%s", i ? ',' : ' ', name);
        else command->failed = true;
    }
}

/* Adds the key of the unpartitioned copy. Where a key is unique only in its partition, the partition fields have to
 * join it. */
static void put_key_of_copy(checkup *c, buf *command) {
    const tbl_config *config = &c->state->config;
    put_fields(&c->a, command, " --key", config->key_fields);
    if (c->settings.index.global || !config->key_fields.count) return;

    for (size_t i = 0; i < config->partition_fields.count; i++) {
        if (text_list_has(config->key_fields, config->partition_fields.at[i])) continue;
        const char *name = text_shell_word(&c->a, config->partition_fields.at[i]);
        if (name) buf_printf(command, ",%s", name);
        else command->failed = true;
    }
}

/* The copy is loaded by an append, which refuses a repeated key where an upsert would drop one of the rows. */
static const char *copying_command(checkup *c) {
    const tbl_config *config = &c->state->config;
    buf command = {.mem = c->a.mem};
    buf_printf(&command,
               "parka read %s --format parquet | parka append %s-unpartitioned - --format parquet --type %s%s",
               c->location, c->location, config->mor ? "mor" : "cow", config->cdc ? " --cdc" : "");
    put_key_of_copy(c, &command);
    if (config->event_time) put_fields(&c->a, &command, " --ordering", config->ordering_fields);
    buf_put_byte(&command, 0);
    return arena_adopt(&c->a, &command);
}

static parka_status check_rewrites(checkup *c, parka_error *err) {
    finding f = {.kind = "scattered_updates", .count = 1, .bytes = rewrites_history_bytes(&c->view)};
    uint64_t live_bytes = view_add_up(c->live, c->view.count).base_bytes;
    if (c->state->config.mor || !rewrites_are_costly(f.bytes, live_bytes)) return PARKA_OK;

    const char *message = arena_printf(
        &c->a,
        "this copy-on-write table of %s keeps %s of files that were rewritten to change few rows; the fix makes it "
        "a merge-on-read table, which stores only the changes",
        figure_of_size(live_bytes).text, figure_of_size(f.bytes).text);
    return doctor_prescribe(c, f, message, arena_printf(&c->a, "parka alter %s set-type mor", c->location), err);
}

static parka_status check_file_group_count(checkup *c, const partition_list *partitions, parka_error *err) {
    finding f = {.kind = "too_many_file_groups", .count = partitions->file_groups};
    if (f.count <= MOST_FILE_GROUPS) return PARKA_OK;
    for (size_t i = 0; i < c->view.count; i++) f.bytes += view_slice_bytes(&c->live[i]);
    bool can_merge = partitions->count <= MOST_FILE_GROUPS;
    const char *message = arena_printf(
        &c->a, "the table has %s in %s, and over %s slow every query down%s",
        figure_of_count(f.count, "file group").text, figure_of_count(partitions->count, "partition").text,
        figure_of_count(MOST_FILE_GROUPS, NULL).text, can_merge ? "" : "; only a copy with fewer partitions helps");
    return doctor_prescribe(c, f, message, can_merge ? clustering_command(c, partitions) : copying_command(c), err);
}

static parka_status check_orphans(checkup *c, parka_error *err) {
    finding f = {.kind = "orphan_files"};
    file_listing orphans;
    TRY(orphans_find(&c->view, &c->a, &orphans, err));
    for (const listed_file *file = orphans.at; file < orphans.at + orphans.count; file++)
        TRY(finding_note(&c->a, &f, store_join(&c->a, file->partition, file->name), file->size, err));
    if (!f.count) return PARKA_OK;
    const char *message = arena_printf(&c->a, "no commit owns %s of %s", figure_of_count(f.count, "data file").text,
                                       figure_of_size(f.bytes).text);
    return doctor_prescribe(c, f, message, arena_printf(&c->a, "parka clean %s --orphans", c->location), err);
}

/* Reports files from before the active timeline that no known commit wrote. Hudi takes any such file for an archived
 * commit's, and it may be one, so no fix deletes it. */
static parka_status check_unaccounted(checkup *c, parka_error *err) {
    finding f = {.kind = "orphan_files"};
    for (const view_file_group *file_group = c->view.at; file_group < c->view.at + c->view.count; file_group++) {
        const view_file *end = file_group->logs + (!tbl_logs_name_slices(&c->state->config) ? file_group->num_logs : 0);
        for (const view_file *file = file_group->bases; file < end; file++) {
            if (!file->writer)
                TRY(finding_note(&c->a, &f, store_join(&c->a, file->partition, file->name), file->size, err));
        }
    }

    if (!f.count) return PARKA_OK;
    f.message =
        arena_printf(&c->a,
                     "no known commit wrote %s from before the active timeline, which queries read all the same; "
                     "put back the archive if it was deleted, or else move such files away",
                     figure_of_count(f.count, "data file").text);
    return findings_add(&c->found, &f, err);
}

parka_status doctor_check_files(checkup *c, parka_error *err) {
    partition_list partitions;
    TRY(check_log_debt(c, err)); /* Compaction weighs all logs, while the rest goes by what a query reads. */
    for (size_t i = 0; i < c->view.count; i++) view_slice_use_compacted_log(&c->live[i]);
    TRY(list_partitions(c, &partitions, err));
    TRY(check_small_files(c, &partitions, err));
    TRY(check_file_group_count(c, &partitions, err));
    TRY(check_rewrites(c, err));
    TRY(check_unaccounted(c, err));
    return check_orphans(c, err);
}
