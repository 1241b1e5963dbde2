/* Instant files are named <requested>[_<completed>].<action>[.requested|.inflight], but for <requested>.inflight. */
#include "table/timeline/timeline.h"

#include <assert.h>
#include <stdio.h>

#include "table/timeline/archive/read.h"
#include "table/timeline/layout.h"
#include "table/timeline/pending_undo.h"

#define LISTING_ATTEMPTS 5
#define GIVEN_UP_PREFIX ".hoodie/parka.lost."

parka_status tl_parse_name(arena *a, const char *name, tl_instant *out, parka_error *err) {
    size_t first = text_digits(name), second = name[first] == '_' ? text_digits(name + first + 1) : 0;
    const char *rest = name + first + (second ? second + 1 : 0);
    *out = (tl_instant){.file_name = name, .state = TL_COMPLETED};
    if (!first || first >= PARKA_INSTANT_SIZE || second >= PARKA_INSTANT_SIZE || *rest != '.') return PARKA_OK;

    if (!strcmp(rest, ".inflight")) rest = ".commit.inflight";
    size_t size = strcspn(++rest, ".");
    if (!strcmp(rest + size, ".requested")) out->state = TL_REQUESTED;
    else if (!strcmp(rest + size, ".inflight")) out->state = TL_INFLIGHT;
    else if (rest[size]) return PARKA_OK;
    out->requested = arena_strndup(a, name, first);
    const char *completed = second ? arena_strndup(a, name + first + 1, second) : out->requested;
    if (!out->requested || !completed) return err_memory(err);
    if (out->state == TL_COMPLETED) out->completed = completed;
    out->action = tl_action_parse((span){(const uint8_t *)rest, size});
    return PARKA_OK;
}

/* Orders by requested time. At one time a write comes first, and its files count as one instant even if their
 * actions differ, as a compaction's do. */
static int order_identity(const tl_instant *a, const tl_instant *b) {
    int order = strcmp(a->requested, b->requested);
    if (order) return order;
    return strcmp(tl_action_writes(a->action) ? "" : tl_instant_action_name(a),
                  tl_action_writes(b->action) ? "" : tl_instant_action_name(b));
}

/* The furthest state first, and the active copy before an archived one. While a table becomes copy-on-write, a commit
 * has a deltacommit for a twin, which is about to go. */
static int order_instants(const void *left, const void *right) {
    const tl_instant *a = left, *b = right;
    int order = order_identity(a, b);
    if (!order) order = (int)b->state - (int)a->state;
    if (!order) order = !a->file_name - !b->file_name;
    return order || a->state != TL_COMPLETED ? order : (int)a->action - (int)b->action;
}

static void drop_repeats(tl_timeline *timeline) {
    size_t kept = 0;
    sort_items(timeline->at, timeline->count, sizeof *timeline->at, order_instants);
    for (size_t i = 0; i < timeline->count; i++) {
        if (kept && !order_identity(&timeline->at[kept - 1], &timeline->at[i]))
            tl_commit_release(timeline->at[i].commit);
        else timeline->at[kept++] = timeline->at[i];
    }
    timeline->count = kept;
}

bool tl_has_pending(const tl_timeline *timeline, tl_action action) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (!timeline->at[i].completed && timeline->at[i].action == action) return true;
    }
    return false;
}

const tl_instant *tl_find_write(const tl_timeline *timeline, const char *requested) {
    size_t low = 0, high = timeline->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(timeline->at[middle].requested, requested) < 0) low = middle + 1;
        else high = middle;
    }
    const tl_instant *found = low < timeline->count ? &timeline->at[low] : NULL;
    return found && !strcmp(found->requested, requested) && tl_action_writes(found->action) ? found : NULL;
}

tl_commit *tl_known_commit(const tl_timeline *known, const char *requested, const char *completed) {
    const tl_instant *found = known ? tl_find_write(known, requested) : NULL;
    return found && text_equal(found->completed, completed) ? tl_commit_retain(found->commit) : NULL;
}

parka_status tl_read_body(const tbl_env *env, const tbl_config *config, const tl_instant *instant, const char *suffix,
                          json_t **out, parka_error *err) {
    buf key = {.mem = env->mem}, body = key;
    const char *name_of_action = tl_action_name(tl_stored_action(config, instant->action));
    if (suffix) buf_printf(&key, "%s/%s.%s%s", config->timeline_folder, instant->requested, name_of_action, suffix);
    else buf_printf(&key, "%s/%s", config->timeline_folder, instant->file_name);
    const char *name = buf_text(&key);
    parka_status rc = key.failed ? err_memory(err) : store_read(env->store, name, &body, err);
    if (!rc && (rc = tl_body_parse(env->mem, buf_span(&body), out, err)))
        err_prefix(err, rc, "%s/%s", env->store->uri, name);
    buf_clear(&key);
    buf_clear(&body);
    return rc;
}

parka_status tl_read_commit(const tbl_env *env, const tbl_config *config, tl_instant *instant, parka_error *err) {
    buf key = {.mem = env->mem}, body = key;
    buf_printf(&key, "%s/%s", config->timeline_folder, instant->file_name);
    const char *name = buf_text(&key);
    parka_status rc = key.failed ? err_memory(err) : store_read(env->store, name, &body, err);
    if (!rc && !body.size && config->no_empty_commits)
        rc = err_set(err, PARKA_CORRUPT, "%s/%s is empty", env->store->uri, name);
    if (!rc && (rc = tl_commit_parse(env->mem, buf_span(&body), &instant->commit, err)))
        err_prefix(err, rc, "%s/%s", env->store->uri, name);
    if (!rc && !tbl_has_completion_times(config)) tl_take_noted_completion(instant);
    buf_clear(&key);
    buf_clear(&body);
    return rc;
}

static parka_status read_commits(const tbl_env *env, const tbl_config *config, const tl_timeline *known,
                                 tl_timeline *timeline, parka_error *err) {
    for (size_t i = 0; i < timeline->count; i++) {
        tl_instant *instant = &timeline->at[i];
        if (!instant->completed || instant->commit || !tl_action_writes(instant->action)) continue;
        if ((instant->commit = tl_known_commit(known, instant->requested, instant->completed))) continue;
        TRY(tl_read_commit(env, config, instant, err));
    }
    return PARKA_OK;
}

/* Whether the commit is a repair's. It follows a commit that completed in the future, which the repair then
 * discards. */
static bool repairs_future(const tl_instant *instant) {
    const char *completed = instant->commit && instant->commit->follows ? strchr(instant->commit->follows, '_') : NULL;
    return completed && strcmp(completed + 1, instant->completed) > 0;
}

static bool is_active(const tl_timeline *timeline, const char *file_name) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (text_equal(timeline->at[i].file_name, file_name)) return true;
    }
    return false;
}

/* Whether the commit that `follower` follows left the timeline by neither archival nor undoing. */
static bool has_vanished(const tbl_config *config, const tl_timeline *timeline, const tl_instant *follower) {
    if (!tbl_has_completion_times(config) || !follower->file_name) return false;
    if (strcmp(follower->commit->follows, timeline->first_active) < 0) return false;

    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        bool undoes = tl_action_undoes(other->action);
        if (undoes && strcmp(other->requested, follower->completed) > 0) return false;

        /* Until the repair ends, its commit hides where the active timeline starts. */
        bool is_unfinished = other->commit && repairs_future(other) && is_active(timeline, other->commit->follows);
        if (is_unfinished || (other == follower && repairs_future(other))) return false;
    }
    return true;
}

/* Fails with PARKA_NOT_FOUND for a lost commit, unless the user has made the file that says to go on without it. */
static parka_status refuse_lost(const tbl_env *env, const tbl_config *config, const tl_instant *follower,
                                parka_error *err) {
    const char *name = follower->commit->follows, *uri = env->store->uri;
    char consent[sizeof GIVEN_UP_PREFIX + PARKA_INSTANT_SIZE];
    io_input *in = NULL;
    (void)snprintf(consent, sizeof consent, GIVEN_UP_PREFIX "%.*s", (int)MIN(text_digits(name), PARKA_INSTANT_SIZE),
                   name);
    parka_status rc = env->store->ops->open(env->store, consent, &in, err);
    io_close(in);
    if (rc != PARKA_NOT_FOUND) return rc;
    return err_set(err, rc,
                   "%s/%s/%s, which commit %s follows, is missing; put it back, or to go on without that commit "
                   "create the empty file %s/%s",
                   uri, config->timeline_folder, name, follower->requested, uri, consent);
}

/* Without its completed file, a commit would pass for a write that never finished, or that never began. */
static parka_status check_none_lost(const tbl_env *env, const tbl_config *config, const tl_timeline *timeline,
                                    parka_error *err) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const char *name = instant->commit ? instant->commit->follows : NULL;
        tl_time requested = {0};
        if (!name) continue;
        memcpy(requested.text, name, MIN(text_digits(name), sizeof requested.text - 1));
        const tl_instant *before = tl_find_write(timeline, requested.text);
        bool is_lost =
            before ? before->state == TL_INFLIGHT && !before->being_undone : has_vanished(config, timeline, instant);
        if (is_lost) TRY(refuse_lost(env, config, instant, err));
    }
    return PARKA_OK;
}

/* Archival may leave savepointed commits behind, so those do not mark where the active timeline starts. */
static const char *find_first_active(const tl_timeline *timeline) {
    const char *first = NULL;
    for (size_t i = 0; i < timeline->count; i++) {
        const tl_instant *instant = &timeline->at[i];
        if (!instant->commit || !instant->file_name) continue;
        first = text_or(first, instant->requested);
        bool saved = false;
        for (size_t j = i + 1; j < timeline->count && !strcmp(timeline->at[j].requested, instant->requested); j++) {
            saved |= timeline->at[j].action == ACTION_SAVEPOINT;
        }
        if (!saved) return instant->requested;
    }
    return first;
}

static bool same_names(const store_listing *a, const store_listing *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++) {
        if (strcmp(a->at[i].name, b->at[i].name) != 0) return false;
    }
    return a->count == b->count;
}

parka_status tl_list_steadily(const tbl_env *env, const char *folder, arena *a, store_listing *out, parka_error *err) {
    TRY(env->store->ops->list(env->store, folder, false, a, out, err));
    for (int attempt = 1; attempt < LISTING_ATTEMPTS; attempt++) {
        store_listing earlier = *out;
        TRY(env->store->ops->list(env->store, folder, false, a, out, err));
        if (same_names(&earlier, out)) break;
    }
    return PARKA_OK;
}

parka_status tl_list(const tbl_env *env, const tbl_config *config, arena *a, tl_timeline *out, parka_error *err) {
    store_listing names;
    *out = (tl_timeline){0};
    TRY(tl_list_steadily(env, config->timeline_folder, a, &names, err));
    if (store_find(&names, LAYOUT_MARKER)) TRY(tl_layout_check(env, config, err));
    TRY(ARENA_NEW(a, out->at, names.count + 1, err));
    for (size_t i = 0; i < names.count; i++) {
        if (names.at[i].is_folder) continue;
        TRY(tl_parse_name(a, names.at[i].name, &out->at[out->count], err));
        out->count += out->at[out->count].action != ACTION_OTHER;
    }
    drop_repeats(out);
    return PARKA_OK;
}

/* Read after the active timeline, so that an instant being archived is in one or both. */
static parka_status add_archive(const tbl_env *env, const tbl_config *config, const tl_timeline *known, arena *a,
                                tl_timeline *timeline, parka_error *err) {
    tl_timeline old;
    tl_instant *all;
    const char *newest = timeline->count ? timeline->at[timeline->count - 1].requested : NULL;
    parka_status rc = tl_archive_load(env, config, true, known, a, &old, err);

    if (!rc) rc = ARENA_NEW(a, all, timeline->count + old.count + 1, err);
    if (!rc && newest && old.count && strcmp(old.at[old.count - 1].requested, newest) > 0) {
        rc = err_set(err, PARKA_NOT_FOUND, "the archive is ahead of the active timeline");
    }

    if (rc) {
        tl_clear(&old);
        return rc;
    }

    for (size_t i = 0; i < old.count + timeline->count; i++)
        all[i] = i < old.count ? old.at[i] : timeline->at[i - old.count];
    assert(!timeline->has_archive);
    *timeline = (tl_timeline){.count = old.count + timeline->count, .at = all, .has_archive = true};
    drop_repeats(timeline);
    return PARKA_OK;
}

/* Before version 8, only its plan tells a pending clustering from an overwrite. */
static parka_status find_old_clusterings(const tbl_env *env, const tbl_config *config, tl_timeline *timeline,
                                         parka_error *err) {
    for (tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        json_t *request = NULL;
        if (instant->completed || instant->action != ACTION_REPLACE_COMMIT) continue;
        parka_status rc = tl_read_body(env, config, instant, ".requested", &request, err);
        if (rc && rc != PARKA_NOT_FOUND) return rc;
        if (json_is_object(json_object_get(request, "clusteringPlan"))) instant->action = ACTION_CLUSTERING;
        json_decref(request);
    }
    return PARKA_OK;
}

static parka_status load_once(const tbl_env *env, const tbl_config *config, bool archive, const tl_timeline *known,
                              arena *a, tl_timeline *out, parka_error *err) {
    TRY(tl_list(env, config, a, out, err));
    if (!tbl_has_clustering_action(config)) TRY(find_old_clusterings(env, config, out, err));
    /* A restore may be going back to an archived commit. */
    if (archive || tl_is_restoring(out)) TRY(add_archive(env, config, known, a, out, err));
    TRY(tl_hide_being_undone(env, config, out, err));
    TRY(read_commits(env, config, known, out, err));
    out->first_active = find_first_active(out);
    return check_none_lost(env, config, out, err);
}

parka_status tl_load(const tbl_env *env, const tbl_config *config, bool archive, const tl_timeline *known, arena *a,
                     tl_timeline *out, parka_error *err) {
    *out = (tl_timeline){0};
    for (int attempt = 0; attempt < LISTING_ATTEMPTS; attempt++) { /* Archival may remove a file that we just listed. */
        tl_clear(out);
        parka_status rc = load_once(env, config, archive, known, a, out, err);
        if (rc != PARKA_NOT_FOUND) return rc;
    }
    return err_wrap(err, PARKA_CORRUPT, "the timeline is damaged");
}

parka_status tl_extend(const tbl_env *env, const tbl_config *config, const tl_timeline *active, const char *from,
                       arena *a, tl_timeline *out, parka_error *err) {
    tl_archive_part part = {.from = from, .before = text_or(active->first_active, ""), .commits = true};
    tl_timeline old;
    *out = (tl_timeline){.first_active = active->first_active, .has_archive = !*from};
    parka_status rc = tl_archive_load_part(env, config, part, a, &old, err);
    if (!rc) rc = tl_check_undisturbed(env, config, active, false, err);
    if (!rc) rc = ARENA_NEW(a, out->at, old.count + active->count + 1, err);

    for (; !rc && out->count < old.count + active->count; out->count++) {
        out->at[out->count] = out->count < old.count ? old.at[out->count] : active->at[out->count - old.count];
        tl_commit_retain(out->at[out->count].commit);
    }
    tl_clear(&old);
    drop_repeats(out);
    return rc;
}

void tl_clear(tl_timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) tl_commit_release(timeline->at[i].commit);
    *timeline = (tl_timeline){0};
}

bool tl_sees_time(const tl_timeline *timeline, tl_as_of as_of, const char *requested) {
    bool is_older = timeline->count && strcmp(requested, timeline->at->requested) < 0; /* As most files are. */
    const tl_instant *instant = is_older ? NULL : tl_find_write(timeline, requested);
    if (instant) return tl_sees(as_of, instant);
    tl_instant archived = {.requested = requested, .completed = requested};
    return timeline->first_active && strcmp(requested, timeline->first_active) < 0 && tl_sees(as_of, &archived);
}

const tl_instant *tl_latest_write(const tl_timeline *timeline, tl_as_of as_of) {
    const tl_instant *latest = NULL;
    for (size_t i = 0; i < timeline->count; i++) {
        const tl_instant *instant = &timeline->at[i];
        if (!instant->commit || !tl_sees(as_of, instant)) continue;
        if (!latest || strcmp(instant->completed, latest->completed) >= 0) latest = instant;
    }
    return latest;
}
