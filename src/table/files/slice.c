/* Picks a file group's slice as of a time, and says why a slice cannot be read. view.h has the invariants. */
#include <assert.h>
#include <inttypes.h>

#include "table/file_cache.h"
#include "table/files/view.h"
#include "table/timeline/pending_undo.h"

static bool is_visible(const tbl_state *state, const view_file *file, tl_as_of as_of) {
    if (file->writer && tl_sees(as_of, file->writer)) return true;
    if (file->writer && file->writer->commit->by_parka) return false;
    /* An old log of Spark's may also hold blocks that no known commit names, such as a rollback's, so its blocks
     * decide. */
    if (file->kind == FILE_LOG && tbl_logs_name_slices(&state->config))
        return (!file->missing || file->cached_size) &&
               tl_sees(as_of, &(tl_instant){.requested = file->instant, .completed = file->instant});
    tl_instant archived = {.requested = file->instant, .completed = file->completed};
    return !file->writer && tl_sees_time(&state->timeline, TL_NOW, file->instant) && tl_sees(as_of, &archived);
}

/* A pending compaction needs no case of its own: its base file is not visible, so the logs from before and after its
 * plan all join the older base file. */
parka_status view_slice_at(const tbl_view *view, const view_file_group *file_group, tl_as_of as_of, arena *a,
                           view_slice *out, parka_error *err) {
    assert(file_group->logs == file_group->bases + file_group->num_bases);
    *out = (view_slice){.group = file_group, .as_of = as_of};
    if (file_group->replaced_by && tl_sees(as_of, file_group->replaced_by)) return PARKA_OK;
    for (size_t i = file_group->num_bases; !out->base && i-- > 0;) {
        if (is_visible(view->state, &file_group->bases[i], as_of)) out->base = &file_group->bases[i];
    }

    /* The second half is for view_slice_use_compacted_log. */
    if (file_group->num_logs) TRY(ARENA_NEW(a, out->logs, 2 * file_group->num_logs, err));
    for (size_t i = 0; i < file_group->num_logs; i++) {
        const view_file *log = &file_group->logs[i];
        bool is_in_base_file =
            out->base && strcmp(log->completed, out->base->instant) < 0 && strcmp(log->instant, out->base->instant) < 0;
        if (is_in_base_file || !is_visible(view->state, log, as_of)) continue;
        if (log->is_compacted_log) out->compacted_log = log;
        else out->logs[out->num_logs++] = log;
    }
    out->originals = out->logs;
    out->num_originals = out->num_logs;
    return PARKA_OK;
}

void view_slice_use_compacted_log(view_slice *slice) {
    if (!slice->compacted_log || !slice->num_logs) return;
    slice->logs = slice->originals + slice->num_originals;
    slice->logs[0] = slice->compacted_log;
    slice->num_logs = 1;
    for (size_t i = 0; i < slice->num_originals; i++) {
        const view_file *log = slice->originals[i];
        if (strcmp(log->completed, slice->compacted_log->instant) > 0) slice->logs[slice->num_logs++] = log;
    }
}

uint64_t view_slice_bytes(const view_slice *slice) {
    uint64_t bytes = slice->base ? slice->base->size : 0;
    for (size_t i = 0; i < slice->num_logs; i++) bytes += slice->logs[i]->size;
    return bytes;
}

/* The instant from which queries no longer need the file, or NULL if today's still do. */
static const char *superseded_at(const view_file_group *file_group, const view_file *file) {
    const char *time = file->kind == FILE_LOG ? file->completed : file->instant;
    for (size_t i = 0; i < file_group->num_bases; i++) {
        if (strcmp(file_group->bases[i].instant, time) > 0) return file_group->bases[i].instant;
    }
    return file_group->replaced_by ? file_group->replaced_by->requested : NULL;
}

/* Whether the file group had a base file before the first one that we know of. */
static bool has_lost_past(const view_file_group *file_group) {
    const tl_write_stat *stat = file_group->num_bases ? file_group->bases[0].stat : NULL;
    if (!stat || !stat->prev_commit || strcmp(stat->prev_commit, file_group->bases[0].instant) >= 0) return false;
    return !file_group->num_logs || strcmp(file_group->logs[0].instant, file_group->bases[0].instant) >= 0;
}

bool view_lacks_past_of(const tbl_view *view, const tl_commit *commit, const tl_file_group_id *id) {
    const view_file_group *file_group = view_find(view, id->partition, id->file_id);
    if (view->is_cached || !file_group) return !view->is_cached;
    const tl_write_stat *closing = tl_commit_closing_file(commit, id->partition, id->file_id);
    return closing && !file_group->num_logs && file_group->bases->stat == closing;
}

bool view_lacks_replaced(const tbl_view *view, const tl_commit *commit) {
    for (size_t i = 0; commit && i < commit->replaced.count; i++) {
        if (view_lacks_past_of(view, commit, &commit->replaced.at[i])) return true;
    }
    return false;
}

bool view_has_unlisted_commit(const tbl_view *view, const char *after) {
    const tl_timeline *timeline = &view->state->timeline;
    for (const view_file_group *file_group = view->at; timeline->first_active && file_group < view->at + view->count;
         file_group++) {
        for (const view_file *file = file_group->bases; file < file_group->logs + file_group->num_logs; file++) {
            const char *time = file->stat ? file->stat->prev_commit : file->instant;
            if (time && !tl_find_write(timeline, time) && strcmp(time, after) > 0 &&
                strcmp(time, timeline->first_active) < 0)
                return true;
        }
    }
    return false;
}

const char *view_earliest_whole(const tbl_view *view) {
    const tl_timeline *timeline = &view->state->timeline;
    const char *earliest = "";
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && (!*earliest || view_lacks_replaced(view, instant->commit)))
            earliest = instant->requested;
    }

    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (has_lost_past(file_group) && strcmp(file_group->bases[0].instant, earliest) > 0)
            earliest = file_group->bases[0].instant;
        for (const view_file *file = file_group->bases; file < file_group->logs + file_group->num_logs; file++) {
            const char *until = file->missing ? superseded_at(file_group, file) : NULL;
            if (until && strcmp(until, earliest) > 0) earliest = until;
        }
    }
    return earliest;
}

parka_status view_refuse_cleaned(const tbl_state *state, const char *what, parka_error *err) {
    arena a = {.mem = state->env->mem};
    tbl_view listed;
    parka_status rc = view_load_listed(state, NULL, &a, &listed, err);
    if (!rc) {
        rc = err_set(err, PARKA_HISTORY_CLEANED,
                     "the history that this query needs was cleaned; the earliest usable instant is %s (%s is gone)",
                     view_earliest_whole(&listed), what);
    }
    arena_clear(&a);
    return rc;
}

static parka_status look_for(const tbl_env *env, view_file *file, parka_error *err) {
    arena a = {.mem = env->mem};
    io_input *in = NULL;
    const char *key = store_join(&a, file->partition, file->name);
    parka_status rc = key ? env->store->ops->open(env->store, key, &in, err) : err_memory(err);
    file->missing = !in;
    if (in) file->size = in->size;
    io_close(in);
    arena_clear(&a);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static parka_status check_file(const tbl_view *view, const view_file_group *file_group, const view_file *known,
                               parka_error *err) {
    const tbl_state *state = view->state;
    view_file found = *known, *file = &found;

    /* On a remote store, looking for a file costs as much as reading it. Only damage takes away a file of the latest
     * slice, and reading the file will show that. */
    if (file->unlisted && (!store_is_remote(state->env->store) || superseded_at(file_group, file)))
        TRY(look_for(state->env, file, err));

    const char *uri = view->state->env->store->uri, *slash = *file->partition ? "/" : "";
    if (file->missing && superseded_at(file_group, file)) return view_refuse_cleaned(view->state, file->name, err);
    if (file->missing) {
        TRY(tl_check_undisturbed(state->env, &state->config, &state->timeline, true, err));
        return err_set(err, PARKA_CORRUPT, "%s/%s%s%s, which commit %s wrote, is missing", uri, file->partition, slash,
                       file->name, file->writer ? file->writer->requested : file->instant);
    }

    if (file->kind == FILE_BASE && !text_ends(file->name, ".parquet")) {
        return err_set(err, PARKA_UNSUPPORTED, "ORC, Lance and HFile base files are not supported: %s", file->name);
    }

    uint64_t committed_bytes = file->stat ? file->stat->offset + file->stat->size : file->cached_size;
    if (file->kind == FILE_LOG && file->size < committed_bytes) {
        return err_set(err, PARKA_CORRUPT,
                       "%s/%s%s%s is cut short: it has %" PRIu64 " of the %" PRIu64 " bytes that were committed", uri,
                       file->partition, slash, file->name, file->size, committed_bytes);
    }
    return PARKA_OK;
}

static bool is_cached(file_cache *cache, const view_file *file) {
    return cache && file->unlisted && file_cache_knows(cache, file);
}

static parka_status check_slice(const tbl_view *view, const view_slice *slice, file_cache *cache, parka_error *err) {
    const view_file_group *file_group = slice->group;
    bool is_replaced = file_group->replaced_by && tl_sees(slice->as_of, file_group->replaced_by);
    bool lacks_older_base = !slice->base && !is_replaced && !view->is_cached && has_lost_past(file_group) &&
                            tl_sees_time(&view->state->timeline, slice->as_of, file_group->bases[0].stat->prev_commit);
    if (lacks_older_base) return view_refuse_cleaned(view->state, "an older base file", err);

    if (slice->base && !is_cached(cache, slice->base)) TRY(check_file(view, file_group, slice->base, err));
    for (size_t i = 0; i < slice->num_logs; i++) {
        if (!is_cached(cache, slice->logs[i])) TRY(check_file(view, file_group, slice->logs[i], err));
    }
    return PARKA_OK;
}

parka_status view_check_slice(const tbl_view *view, const view_slice *slice, parka_error *err) {
    return check_slice(view, slice, NULL, err);
}

parka_status view_check_uncached(const tbl_view *view, const view_slice *slice, parka_error *err) {
    return check_slice(view, slice, view->state->env->files, err);
}
