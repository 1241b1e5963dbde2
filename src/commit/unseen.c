/* Archival takes commits in the order of their requested times. An unseen commit was either pending in the earlier
 * reading, or was requested after all that it had. So the archive is read only if one of those may be in it, and only
 * from where the earlier reading began. */
#include "commit/unseen.h"

#include "table/timeline/archive/read.h"

static bool is_before_active(const tl_timeline *fresh, const char *requested) {
    return fresh->first_active && strcmp(requested, fresh->first_active) < 0;
}

static bool archive_may_have_unseen(const tl_timeline *seen, const tl_timeline *fresh) {
    const tl_instant *latest = tl_latest_write(seen, TL_NOW);
    if (fresh->has_archive || text_equal(seen->first_active, fresh->first_active)) return false;
    if (is_before_active(fresh, latest ? latest->requested : "")) return true;

    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        bool was_pending = !instant->completed && tl_action_writes(instant->action);
        if (was_pending && is_before_active(fresh, instant->requested) && !tl_find_write(fresh, instant->requested))
            return true;
    }
    return false;
}

/* Savepointed commits may lie far before the rest. */
static const char *first_of_interest(const tl_timeline *seen) {
    const char *first = text_or(seen->first_active, "");
    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        bool was_pending = !instant->completed && tl_action_writes(instant->action);
        if (was_pending && strcmp(instant->requested, first) < 0) first = instant->requested;
    }
    return first;
}

/* `archived` has the archive's instants from `archived_from` on, unless that is NULL. */
static bool is_still_committed(const tl_instant *instant, const tl_timeline *fresh, const tl_timeline *archived,
                               const char *archived_from) {
    const tl_instant *active = tl_find_write(fresh, instant->requested);
    if (active) return active->completed;
    if (archived_from && strcmp(instant->requested, archived_from) >= 0)
        return tl_find_write(archived, instant->requested);
    return !fresh->has_archive && is_before_active(fresh, instant->requested);
}

bool tl_next_unseen_commit(tl_unseen *walk) {
    while (walk->next < walk->now->count) {
        walk->instant = &walk->now->at[walk->next++];
        if (!walk->instant->commit) continue;

        const tl_instant *known = tl_find_write(walk->seen, walk->instant->requested);
        walk->was_pending = known != NULL;
        if (!known || !known->completed) return true;
    }
    return false;
}

static void add_unseen(const tl_unseen *walk, unseen_commits *out) {
    const tl_instant *instant = walk->instant;
    bool was_archived_already =
        !walk->was_pending && !instant->file_name && is_before_active(walk->seen, instant->requested);
    if (!was_archived_already)
        out->at[out->count++] = (unseen_commit){instant->requested, instant->commit, walk->was_pending};
}

parka_status unseen_list(const tl_timeline *seen, const tbl_state *fresh, unseen_commits *out, parka_error *err) {
    const tl_timeline *now = &fresh->timeline, *archived = &out->archived;
    const char *archived_from = archive_may_have_unseen(seen, now) ? first_of_interest(seen) : NULL;
    *out = (unseen_commits){.a.mem = fresh->env->mem};
    if (seen == now) return PARKA_OK;
    if (archived_from)
        TRY(tl_archive_load_from(fresh->env, &fresh->config, archived_from, seen, &out->a, &out->archived, err));

    /* What was read from a commit that has since been undone is void. */
    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        if (!instant->commit || !instant->file_name || is_still_committed(instant, now, archived, archived_from))
            continue;
        return err_set(err, PARKA_CONFLICT, "the commit %s was undone meanwhile", instant->requested);
    }

    TRY(ARENA_NEW(&out->a, out->at, archived->count + now->count + 1, err));
    for (tl_unseen walk = {.seen = seen, .now = archived}; tl_next_unseen_commit(&walk);) {
        if (!tl_find_write(now, walk.instant->requested)) add_unseen(&walk, out);
    }
    for (tl_unseen walk = {.seen = seen, .now = now}; tl_next_unseen_commit(&walk);) add_unseen(&walk, out);
    return PARKA_OK;
}

void unseen_clear(unseen_commits *unseen) {
    tl_clear(&unseen->archived);
    arena_clear(&unseen->a);
}
