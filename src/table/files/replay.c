#include "table/files/replay.h"

#include "table/timeline/archive/read.h"
#include "table/timeline/pending_undo.h"
#include "util/vec.h"

/* It borrows from the commit. */
typedef struct {
    tl_file_group_id id;
    const tl_instant *by;
    bool is_reopened; /* The file group was closed, and another engine has written to it since. */
} replacement;

typedef struct {
    arena *a;
    VEC(view_file) files;
    VEC(replacement) replaced;
    const char *archived_until;
} archive_replay;

/* Whether the archive reaches back to `from`, or if that is NULL to the table's first commit. */
static bool has_beginning(const tl_timeline *archived, const tl_timeline *active, const tl_instant *from) {
    if (from) {
        const tl_instant *found = tl_find_write(archived, from->requested);
        return found && text_equal(found->completed, from->completed);
    }
    for (size_t i = 0; i < archived->count + active->count; i++) {
        if (view_is_first_commit(i < archived->count ? &archived->at[i] : &active->at[i - archived->count]))
            return true;
    }
    return false;
}

static bool has_blank_commit(const tl_timeline *archived) {
    for (size_t i = 0; i < archived->count; i++) {
        if (archived->at[i].commit && tl_commit_is_blank(archived->at[i].commit)) return true;
    }
    return false;
}

static parka_status add_commit(archive_replay *replay, const tl_instant *instant, parka_error *err) {
    const tl_commit *commit = instant->commit;
    const char *completed = arena_strdup(replay->a, instant->completed);
    if (!completed) return err_memory(err);
    if (strcmp(completed, replay->archived_until) > 0) replay->archived_until = completed;

    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (!stat->name) continue;
        view_file file = {.partition = arena_strdup(replay->a, stat->partition),
                          .name = arena_strdup(replay->a, stat->name),
                          .completed = completed,
                          .size = stat->size,
                          .is_compacted_log = view_commit_is_log_compaction(commit)};
        if (!file.partition || !file.name) return err_memory(err);
        VEC_PUSH(&replay->files, file);
    }
    for (size_t i = 0; i < commit->replaced.count; i++)
        VEC_PUSH(&replay->replaced, (replacement){commit->replaced.at[i], instant, false});
    return replay->files.failed || replay->replaced.failed ? err_memory(err) : PARKA_OK;
}

static int order_replacements(const void *left, const void *right) {
    const replacement *a = left, *b = right;
    int order = tl_file_group_order(a, b);
    return order ? order : strcmp(a->by->completed, b->by->completed);
}

/* Sorts the replacements, and keeps the last of each file group. */
static void keep_last_replacements(archive_replay *replay) {
    replacement *all = replay->replaced.at;
    size_t count = replay->replaced.count, kept = 0;
    sort_items(all, count, sizeof *all, order_replacements);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 == count || tl_file_group_order(&all[i], &all[i + 1])) all[kept++] = all[i];
    }
    replay->replaced.count = kept;
}

static replacement *find_replacement(const archive_replay *replay, const char *partition, const char *file_id) {
    return bsearch(&(tl_file_group_id){partition, file_id}, replay->replaced.at, replay->replaced.count,
                   sizeof(replacement), tl_file_group_order);
}

static void note_reopened(archive_replay *replay, const tl_instant *instant) {
    if (!instant->commit || !tl_changes_rows(instant)) return;
    for (size_t i = 0; i < instant->commit->num_stats; i++) {
        const tl_write_stat *stat = &instant->commit->stats[i];
        replacement *found = find_replacement(replay, stat->partition, stat->file_id);
        if (found && strcmp(instant->completed, found->by->completed) > 0)
            found->is_reopened = tl_commit_closing_file(found->by->commit, stat->partition, stat->file_id);
    }
}

/* A file group that was reopened keeps the files that it got since. */
static parka_status drop_replaced_files(archive_replay *replay, const tl_timeline *archived, parka_error *err) {
    view_file *files = replay->files.at;
    size_t kept = 0;
    if (!replay->replaced.count) return PARKA_OK;

    keep_last_replacements(replay);
    for (size_t i = 0; i < archived->count; i++) note_reopened(replay, &archived->at[i]);
    for (size_t i = 0; i < replay->files.count; i++) {
        span id = file_name_parse(files[i].name).file_id;
        const char *file_id = arena_strndup(replay->a, id.at, id.size);
        if (!file_id) return err_memory(err);
        const replacement *found = find_replacement(replay, files[i].partition, file_id);
        if (!found || (found->is_reopened && strcmp(files[i].completed, found->by->completed) > 0))
            files[kept++] = files[i];
    }
    replay->files.count = kept;
    return PARKA_OK;
}

static parka_status add_commits(archive_replay *replay, const tl_timeline *archived, const tl_instant *start,
                                parka_error *err) {
    for (const tl_instant *instant = archived->at; instant < archived->at + archived->count; instant++) {
        if (instant->commit && strcmp(instant->requested, start->requested) < 0) TRY(add_commit(replay, instant, err));
    }
    return drop_replaced_files(replay, archived, err);
}

parka_status view_replay_archive(const tbl_state *state, const tl_instant *from, view_cache earlier,
                                 const tl_instant *start, arena *a, view_cache *out, parka_error *err) {
    arena scratch = {.mem = a->mem};
    archive_replay replay = {a, {.mem = a->mem}, {.mem = a->mem}, text_or(earlier.archived_until, "0")};
    tl_timeline archived = {0};
    parka_status rc;

    TRY_DONE(tl_archive_load_from(state->env, &state->config, from ? from->requested : "", &state->timeline, &scratch,
                                  &archived, err));
    /* A restore takes commits out of the archive. */
    TRY_DONE(tl_check_undisturbed(state->env, &state->config, &state->timeline, false, err));
    if (!has_beginning(&archived, &state->timeline, from) || has_blank_commit(&archived)) goto done;

    for (size_t i = 0; i < earlier.count; i++) VEC_PUSH(&replay.files, earlier.files[i]);
    TRY_DONE(add_commits(&replay, &archived, start, err));
    view_cache cache = {.archived_until = replay.archived_until};
    TRY_DONE(VEC_ADOPT(&replay.files, a, &cache.files, &cache.count, err));
    *out = cache;

done:
    VEC_CLEAR(&replay.files);
    VEC_CLEAR(&replay.replaced);
    tl_clear(&archived);
    arena_clear(&scratch);
    return rc;
}
