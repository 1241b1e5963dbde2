#include "table/files/cache.h"

#include "table/files/cache_file.h"
#include "table/files/earlier_views.h"
#include "table/files/replay.h"
#include "table/schema/schema.h"

/* The oldest active commit, or NULL if the active commits do not name all their files. */
static const tl_instant *find_start(const tl_timeline *timeline) {
    const tl_instant *oldest = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && tl_commit_is_blank(instant->commit)) return NULL;
        if (instant->commit && !oldest) oldest = instant;
    }
    return oldest;
}

/* Gives in `out_start` the oldest active commit, or NULL for a state that can use no cache. */
static parka_status read_stored(const tbl_state *state, const text_list *partitions, arena *a,
                                const tl_instant **out_start, stored_cache *out, parka_error *err) {
    store *s = state->env->store;
    io_input *in = NULL;
    *out_start = state->timeline.has_archive ? NULL : find_start(&state->timeline);
    *out = (stored_cache){0};
    if (!*out_start) return PARKA_OK;

    parka_status rc = state->view_cache.at ? io_open_span(a->mem, state->view_cache, &in, err)
                                           : s->ops->open(s, VIEW_CACHE_FILE, &in, err);
    if (!rc) rc = cache_file_read(in, partitions, a, out, err);
    io_close(in);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static bool is_current(const stored_cache *stored, const tl_instant *start) {
    return start && text_equal(stored->requested, start->requested) && text_equal(stored->completed, start->completed);
}

/* Whether the archive has to bring the cache up to date. A cache may also be ahead, after an archival since the
 * state was read; the state can then use nothing of it. */
static bool is_behind(const tbl_state *state, const stored_cache *stored, const tl_instant *start) {
    if (!start || is_current(stored, start)) return false;
    if (stored->requested) return strcmp(stored->requested, start->requested) < 0;
    return state->config.no_empty_commits && !view_is_first_commit(start);
}

parka_status view_cache_load(const tbl_state *state, const text_list *partitions, arena *a, view_cache *out,
                             parka_error *err) {
    const tl_instant *start;
    stored_cache stored;
    *out = (view_cache){0};
    TRY(read_stored(state, partitions, a, &start, &stored, err));
    if (is_current(&stored, start)) *out = stored.cache;
    if (!is_behind(state, &stored, start)) return PARKA_OK;

    tl_instant from = {.requested = stored.requested, .completed = stored.completed};
    return view_replay_archive(state, stored.requested ? &from : NULL, stored.cache, start, a, out, err);
}

parka_status view_cache_is_behind(const tbl_state *state, bool *out, parka_error *err) {
    arena a = {.mem = state->env->mem};
    const tl_instant *start;
    stored_cache stored;
    parka_status rc = read_stored(state, &(text_list){0}, &a, &start, &stored, err);
    *out = !rc && is_behind(state, &stored, start);
    arena_clear(&a);
    return rc;
}

bool view_cache_is_at_hand(const tbl_state *state) {
    if (tbl_logs_name_slices(&state->config)) return false;
    arena a = {.mem = state->env->mem};
    const tl_instant *start;
    stored_cache stored;
    bool usable =
        state->view_cache.size && !read_stored(state, NULL, &a, &start, &stored, NULL) && is_current(&stored, start);
    arena_clear(&a);
    return usable;
}

typedef VEC(view_file) file_list;

static void add_file(file_list *files, const view_file *file) {
    if (!file) return;
    view_file cached = *file;
    if (file->cached_size) cached.size = file->cached_size;
    VEC_PUSH(files, cached);
}

/* Before version 8 a slice also has logs of Spark's that are uncommitted or may yet be rolled back. */
static void add_old_log(file_list *files, const view_file *log, const tl_instant *oldest) {
    bool is_archived = log->writer ? strcmp(log->writer->requested, oldest->requested) < 0 : log->cached_size;
    view_file committed = *log;
    if (log->stat) committed.size = log->stat->size;
    if (is_archived) add_file(files, &committed);
}

parka_status view_cache_store(const tbl_view *view, const tl_instant *oldest, const char *archived_until,
                              bool keeps_copy, parka_error *err) {
    const tbl_env *env = view->state->env;
    arena a = {.mem = env->mem};
    file_list files = {.mem = a.mem};
    buf bytes = {.mem = a.mem};
    parka_status rc;

    for (size_t i = 0; i < view->count; i++) {
        view_slice slice;
        TRY_DONE(view_slice_at(view, &view->at[i], (tl_as_of){.time = oldest->requested, .exclusive = true}, &a, &slice,
                               err));
        add_file(&files, slice.base);
        add_file(&files, slice.compacted_log);
        for (size_t j = 0; j < slice.num_logs; j++) {
            if (tbl_logs_name_slices(&view->state->config)) add_old_log(&files, slice.logs[j], oldest);
            else add_file(&files, slice.logs[j]);
        }
    }
    TRY_DONE(VEC_STATUS(&files, err));

    stored_cache stored = {{archived_until, files.count, files.at}, oldest->requested, oldest->completed};
    TRY_DONE(cache_file_print(&stored, &bytes, err));
    TRY_DONE(env->store->ops->replace(env->store, VIEW_CACHE_FILE, buf_span(&bytes), err));
    if (keeps_copy) rc = earlier_views_add(env, archived_until, buf_span(&bytes), &a, err);

done:
    VEC_CLEAR(&files);
    buf_clear(&bytes);
    arena_clear(&a);
    return rc;
}

void view_cache_begin(const tbl_state *state, const char *requested, const char *completed) {
    store *s = state->env->store;
    arena a = {.mem = state->env->mem};
    store_listing archived;
    if (!s->ops->list(s, state->config.history_folder, false, &a, &archived, NULL) && !archived.count)
        view_cache_store(&(tbl_view){.state = state}, &(tl_instant){.requested = requested, .completed = completed},
                         "0", false, NULL);
    arena_clear(&a);
}

parka_status view_cache_remove(const tbl_env *env, parka_error *err) {
    TRY(env->store->ops->remove(env->store, CLEAN_MARK_FILE, false, err));
    TRY(env->store->ops->remove(env->store, VIEW_CACHE_FILE, true, err));
    return store_remove_tree(env->store, EARLIER_VIEWS_FOLDER, env->mem, err);
}

/* The schema at a time is that of the last write to complete, which must not be one that only the archive has. */
static bool has_last_write(const tl_timeline *timeline, const char *time, const char *archived_until) {
    const tl_instant *source = schema_source(timeline, (tl_as_of){.time = time, .by_completion = true});
    return source && !source->commit->moves_rows_only && strcmp(source->completed, archived_until) >= 0;
}

parka_status view_cache_reaches(const tbl_state *state, const char *time, bool *out, parka_error *err) {
    arena a = {.mem = state->env->mem};
    const tl_instant *start;
    stored_cache stored;
    parka_status rc = read_stored(state, NULL, &a, &start, &stored, err);
    *out = is_current(&stored, start) && has_last_write(&state->timeline, time, stored.cache.archived_until);
    arena_clear(&a);
    return rc;
}
