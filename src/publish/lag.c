/* The head lists the commits that it shows, because no one time would do: before version 8 another engine's commit may
 * complete after a later one, and leave no record of that. */
#include "publish/lag.h"

static bool has_time(text_list times, const char *time) {
    return times.count && bsearch(&time, times.at, times.count, sizeof *times.at, text_order);
}

static bool is_unpublished(const pub_head *head, const tl_instant *instant) {
    return instant->commit && instant->file_name && !has_time(head->commits, instant->requested);
}

static bool may_be_archived(const tl_timeline *timeline, const char *requested) {
    const tl_instant *instant = tl_find_write(timeline, requested);
    if (instant) return !instant->file_name;
    return timeline->first_active && strcmp(requested, timeline->first_active) < 0;
}

pub_lag pub_lag_of(const pub_head *head, const tl_timeline *timeline) {
    pub_lag lag = {.since = PUB_NOT_SUPERSEDED};
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!is_unpublished(head, instant)) continue;
        lag.num_commits++;
        lag.has_foreign_commits |= !instant->commit->by_parka;
        if (strcmp(instant->completed, lag.since) < 0) lag.since = instant->completed;
    }

    /* Archival takes the oldest instants first. While one that the head shows is active, it has taken none that came
     * later, and of the earlier ones only those that were pending can be news. */
    bool shows_an_active_commit = false;
    for (size_t i = 0; i < head->commits.count; i++) {
        const tl_instant *instant = tl_find_write(timeline, head->commits.at[i]);
        if (instant && instant->commit) shows_an_active_commit |= instant->file_name != NULL;
        else if (!may_be_archived(timeline, head->commits.at[i])) lag.has_discarded_commits = true;
    }
    lag.is_unaccounted = lag.num_commits && !shows_an_active_commit;
    for (size_t i = 0; i < head->pending.count; i++) {
        if (!may_be_archived(timeline, head->pending.at[i])) continue;
        lag.is_unaccounted = true;
        if (strcmp(head->pending.at[i], lag.since) < 0) lag.since = head->pending.at[i];
    }
    if (lag.is_unaccounted && head->number && strcmp(head->completed, lag.since) < 0) lag.since = head->completed;
    return lag;
}

parka_status pub_lag_file_groups(const pub_head *head, const tl_timeline *timeline, arena *a, tl_file_group_ids *out,
                                 parka_error *err) {
    VEC(tl_file_group_id) named = {.mem = a->mem};
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!is_unpublished(head, instant)) continue;
        const tl_commit *commit = instant->commit;
        for (size_t i = 0; i < commit->num_stats; i++)
            VEC_PUSH(&named, (tl_file_group_id){commit->stats[i].partition, commit->stats[i].file_id});
        for (size_t i = 0; i < commit->replaced.count; i++) VEC_PUSH(&named, commit->replaced.at[i]);
    }
    sort_items(named.at, named.count, sizeof *named.at, tl_file_group_order);

    size_t distinct = 0;
    for (size_t i = 0; i < named.count; i++) {
        if (!distinct || tl_file_group_order(&named.at[distinct - 1], &named.at[i])) named.at[distinct++] = named.at[i];
    }
    named.count = distinct;
    return VEC_ADOPT(&named, a, &out->at, &out->count, err);
}

parka_status pub_lag_reset(pub_head *head, const tl_timeline *timeline, arena *a, parka_error *err) {
    const tl_instant *latest = tl_latest_write(timeline, TL_NOW);
    head->requested = latest ? latest->requested : "";
    head->completed = latest ? latest->completed : "";
    head->commits = head->pending = (text_list){0};
    TRY(ARENA_NEW(a, head->commits.at, timeline->count + 1, err));
    TRY(ARENA_NEW(a, head->pending.at, timeline->count + 1, err));
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        text_list *list = instant->commit ? &head->commits : &head->pending;
        if (tl_action_writes(instant->action) && instant->file_name) list->at[list->count++] = instant->requested;
    }
    return PARKA_OK;
}
