#include "service/retain/clean_mark.h"

#include "table/files/cache.h"
#include "table/files/names.h"
#include "table/files/replay.h"
#include "table/timeline/archive/read.h"
#include "util/encoding/wire.h"

#define MARK_VERSION 1
/* Without a mark, a listing is cheaper than the bodies of more instants than this. */
#define MOST_UNMARKED_INSTANTS 2000

static void set_time(tl_time *time, const char *text) { *stpncpy(time->text, text, sizeof time->text - 1) = 0; }

parka_status clean_mark_load(const tbl_env *env, clean_mark *out, parka_error *err) {
    buf bytes = {.mem = env->mem};
    parka_status rc = store_read(env->store, CLEAN_MARK_FILE, &bytes, err);
    wire_reader in = {.in = buf_span(&bytes)};
    clean_mark mark;

    wire_require(&in, !rc && wire_unseal(&in.in) && wire_number(&in) == MARK_VERSION);
    set_time(&mark.done, wire_text(&in));
    mark.savepoints = wire_number(&in);
    mark.versions = wire_number(&in);
    set_time(&mark.swept, wire_text(&in));
    mark.looked_ms = (int64_t)wire_number_below(&in, INT64_MAX / 2);
    set_time(&mark.counted, wire_text(&in));
    mark.counted_bytes = wire_number(&in);
    *out = in.status ? (clean_mark){0} : mark;
    buf_clear(&bytes);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status clean_mark_store(const tbl_env *env, const clean_mark *mark, parka_error *err) {
    buf out = {.mem = env->mem};
    buf_put_varint(&out, MARK_VERSION);
    wire_put_text(&out, mark->done.text);
    buf_put_varint(&out, mark->savepoints);
    buf_put_varint(&out, mark->versions);
    wire_put_text(&out, mark->swept.text);
    buf_put_varint(&out, (uint64_t)mark->looked_ms);
    wire_put_text(&out, mark->counted.text);
    buf_put_varint(&out, mark->counted_bytes);
    wire_seal(&out);

    parka_status rc = buf_status(&out, err);
    if (!rc) rc = env->store->ops->replace(env->store, CLEAN_MARK_FILE, buf_span(&out), err);
    buf_clear(&out);
    return rc;
}

/* ---- The backlog ---- */

static parka_status load_archived(const tbl_state *state, const char *done, const char *horizon, arena *a,
                                  tl_timeline *out, parka_error *err) {
    const char *first_active = state->timeline.first_active;
    tl_archive_part part = {.from = done, .before = strcmp(horizon, first_active) < 0 ? horizon : first_active};
    if (state->timeline.has_archive || strcmp(done, part.before) >= 0) return PARKA_OK;
    if (view_is_first_commit(tl_find_write(&state->timeline, first_active))) return PARKA_OK;

    if (!*done) TRY(tl_archive_load_part(state->env, &state->config, part, a, out, err));
    if (out->count > MOST_UNMARKED_INSTANTS) return PARKA_OK;
    part.commits = true;
    return tl_archive_load_part(state->env, &state->config, part, a, out, err);
}

/* Takes the completed writes between the mark and the horizon. Sets `*has_start` if it meets the place of the mark. */
static void add_commits(const tl_timeline *timeline, const char *done, const char *horizon, clean_backlog *backlog,
                        bool *has_start) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->completed || !tl_action_writes(instant->action)) continue;
        *has_start |= *done ? !strcmp(instant->requested, done) : view_is_first_commit(instant);
        if (strcmp(instant->requested, done) <= 0 || strcmp(instant->requested, horizon) >= 0) continue;

        backlog->is_complete &= instant->commit && !tl_commit_is_blank(instant->commit);
        backlog->commits.at[backlog->commits.count++] = *instant;
        tl_commit_retain(instant->commit);
    }
}

parka_status clean_backlog_load(const tbl_state *state, const clean_mark *mark, const char *horizon, arena *a,
                                clean_backlog *out, parka_error *err) {
    const char *done = mark->done.text;
    tl_timeline archived = {0};
    bool has_start = false;
    *out = (clean_backlog){.is_complete = true};
    if (!state->timeline.first_active) return PARKA_OK;

    /* A mark beyond the horizon is usual under a hold, but is not to be trusted if it is beyond the last commit. */
    const tl_instant *latest = tl_latest_write(&state->timeline, TL_NOW);
    if (strcmp(done, horizon) >= 0 && strcmp(done, latest->completed) <= 0) return PARKA_OK;

    parka_status rc = load_archived(state, done, horizon, a, &archived, err);
    if (!rc) rc = ARENA_NEW(a, out->commits.at, archived.count + state->timeline.count + 1, err);
    if (!rc) add_commits(&archived, done, horizon, out, &has_start);
    if (!rc) add_commits(&state->timeline, done, horizon, out, &has_start);
    tl_clear(&archived);

    sort_items(out->commits.at, out->commits.count, sizeof *out->commits.at, text_order);
    out->is_complete &= has_start;
    /* Archivals have merged the files that the manifest named. A listing does as well. */
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static bool supersedes(const tl_commit *commit, const tl_write_stat *stat) {
    if (!stat->name || file_name_parse(stat->name).kind != FILE_BASE) return false;
    return stat->prev_commit || commit->moves_rows_only;
}

void clean_backlog_partitions(const clean_backlog *backlog, const char *horizon, partition_names *out) {
    const tl_timeline *commits = &backlog->commits;
    for (const tl_instant *instant = commits->at; instant < commits->at + commits->count; instant++) {
        const tl_commit *commit = instant->commit;
        if (!commit || strcmp(instant->completed, horizon) >= 0) continue;
        for (size_t i = 0; i < commit->replaced.count; i++) VEC_PUSH(out, commit->replaced.at[i].partition);
        for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
            if (supersedes(commit, stat)) VEC_PUSH(out, stat->partition);
        }
    }
}

void clean_mark_advance(clean_mark *mark, const clean_backlog *backlog, const char *horizon) {
    const tl_timeline *commits = &backlog->commits;
    if (!backlog->is_complete) mark->done = (tl_time){""};
    for (size_t i = 0; i < commits->count && strcmp(commits->at[i].completed, horizon) < 0; i++)
        set_time(&mark->done, commits->at[i].requested);
}
