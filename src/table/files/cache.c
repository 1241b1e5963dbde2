#include "table/files/cache.h"

#include <libdeflate.h>

#include "table/files/replay.h"
#include "table/schema/schema.h"

#define CACHE_VERSION 2

static void put_text(buf *out, const char *text) {
    buf_put_varint(out, strlen(text));
    buf_put_text(out, text);
}

static bool take_span(span *in, span *out) {
    uint64_t size;
    return cur_varint(in, &size) && cur_take(in, size, out);
}

static bool take_text(span *in, arena *a, const char **out, bool *out_of_memory) {
    span text;
    if (!take_span(in, &text)) return false;
    *out = arena_strndup(a, text.at, text.size);
    *out_of_memory |= !*out;
    return *out;
}

/* The oldest active commit, or NULL if the active commits do not name all their files. */
static const tl_instant *find_start(const tl_timeline *timeline) {
    const tl_instant *oldest = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && tl_commit_is_blank(instant->commit)) return NULL;
        if (instant->commit && !oldest) oldest = instant;
    }
    return oldest;
}

/* A cache as it was stored, and the commit that was then the oldest active one. */
typedef struct {
    view_cache cache;
    const char *requested, *completed;
} stored_cache;

/* Leaves `out` zeroed if the file is damaged, or of another version. */
static parka_status parse(span in, arena *a, stored_cache *out, parka_error *err) {
    uint64_t version, count, compacted_log;
    uint32_t sum;
    stored_cache stored = {0};
    view_cache *cache = &stored.cache;
    bool out_of_memory = false;
    if (in.size < sizeof sum) return PARKA_OK;

    in.size -= sizeof sum;
    memcpy(&sum, in.at + in.size, sizeof sum);

    bool intact =
        sum == libdeflate_crc32(0, in.at, in.size) && cur_varint(&in, &version) && version == CACHE_VERSION &&
        take_text(&in, a, &stored.requested, &out_of_memory) && take_text(&in, a, &stored.completed, &out_of_memory) &&
        take_text(&in, a, &cache->archived_until, &out_of_memory) && cur_varint(&in, &count) && count <= in.size;
    if (intact) TRY(ARENA_NEW(a, cache->files, count + 1, err));
    for (; intact && cache->count < count; cache->count++) {
        view_file *file = &cache->files[cache->count];
        intact = take_text(&in, a, &file->partition, &out_of_memory) &&
                 take_text(&in, a, &file->name, &out_of_memory) &&
                 take_text(&in, a, &file->completed, &out_of_memory) && cur_varint(&in, &file->size) &&
                 cur_varint(&in, &compacted_log);
        file->is_compacted_log = intact && compacted_log;
    }
    if (intact) *out = stored;
    return out_of_memory ? err_memory(err) : PARKA_OK;
}

/* Gives in `out_start` the oldest active commit, or NULL for a state that can use no cache. */
static parka_status read_stored(const tbl_state *state, arena *a, const tl_instant **out_start, stored_cache *out,
                                parka_error *err) {
    *out_start = state->timeline.has_archive ? NULL : find_start(&state->timeline);
    *out = (stored_cache){0};
    if (!*out_start) return PARKA_OK;
    if (state->view_cache.at) return parse(state->view_cache, a, out, err);

    buf bytes = {.mem = a->mem};
    parka_status rc = store_read(state->env->store, VIEW_CACHE_FILE, &bytes, err);
    if (!rc) rc = parse(buf_span(&bytes), a, out, err);
    buf_clear(&bytes);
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

parka_status view_cache_load(const tbl_state *state, arena *a, view_cache *out, parka_error *err) {
    const tl_instant *start;
    stored_cache stored;
    *out = (view_cache){0};
    TRY(read_stored(state, a, &start, &stored, err));
    if (is_current(&stored, start)) *out = stored.cache;
    if (!is_behind(state, &stored, start)) return PARKA_OK;

    tl_instant from = {.requested = stored.requested, .completed = stored.completed};
    return view_replay_archive(state, stored.requested ? &from : NULL, stored.cache, start, a, out, err);
}

parka_status view_cache_is_behind(const tbl_state *state, bool *out, parka_error *err) {
    arena a = {.mem = state->env->mem};
    const tl_instant *start;
    stored_cache stored;
    parka_status rc = read_stored(state, &a, &start, &stored, err);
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
        state->view_cache.size && !read_stored(state, &a, &start, &stored, NULL) && is_current(&stored, start);
    arena_clear(&a);
    return usable;
}

static size_t put_file(buf *out, const view_file *file) {
    if (!file) return 0;
    put_text(out, file->partition);
    put_text(out, file->name);
    put_text(out, file->completed);
    buf_put_varint(out, file->cached_size ? file->cached_size : file->size);
    buf_put_varint(out, file->is_compacted_log);
    return 1;
}

/* Before version 8 a slice also has logs of Spark's that are uncommitted or may yet be rolled back. */
static size_t put_old_log(buf *out, const view_file *log, const tl_instant *oldest) {
    bool is_archived = log->writer ? strcmp(log->writer->requested, oldest->requested) < 0 : log->cached_size;
    view_file committed = *log;
    if (log->stat) committed.size = log->stat->size;
    return is_archived ? put_file(out, &committed) : 0;
}

parka_status view_cache_store(const tbl_view *view, const tl_instant *oldest, const char *archived_until,
                              parka_error *err) {
    store *s = view->state->env->store;
    arena a = {.mem = view->state->env->mem};
    buf files = {.mem = a.mem}, bytes = files;
    size_t count = 0;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < view->count; i++) {
        view_slice slice;
        TRY_DONE(view_slice_at(view, &view->at[i], (tl_as_of){.time = oldest->requested, .exclusive = true}, &a, &slice,
                               err));
        count += put_file(&files, slice.base) + put_file(&files, slice.compacted_log);
        for (size_t j = 0; j < slice.num_logs; j++) {
            count += tbl_logs_name_slices(&view->state->config) ? put_old_log(&files, slice.logs[j], oldest)
                                                                : put_file(&files, slice.logs[j]);
        }
    }

    buf_put_varint(&bytes, CACHE_VERSION);
    put_text(&bytes, oldest->requested);
    put_text(&bytes, oldest->completed);
    put_text(&bytes, archived_until);
    buf_put_varint(&bytes, count);
    buf_put_span(&bytes, buf_span(&files));
    buf_put_le32(&bytes, libdeflate_crc32(0, bytes.data, bytes.size));
    rc = files.failed || bytes.failed ? err_memory(err) : s->ops->replace(s, VIEW_CACHE_FILE, buf_span(&bytes), err);

done:
    buf_clear(&files);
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
                         "0", NULL);
    arena_clear(&a);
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
    parka_status rc = read_stored(state, &a, &start, &stored, err);
    *out = is_current(&stored, start) && has_last_write(&state->timeline, time, stored.cache.archived_until);
    arena_clear(&a);
    return rc;
}
