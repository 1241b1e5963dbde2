/* Finds the history that an erasure ends, and the holds, savepoints and pending instants that still need it. */
#include "service/erase/plan.h"

#include "commit/heartbeat.h"
#include "table/checkpoint/holds.h"
#include "table/timeline/pending_services.h"
#include "table/timeline/time/as_of.h"

#define END_OF_TIME "9"

/* The times of the commit that superseded a base file or log. Both are END_OF_TIME if the latest slice still has the
 * file. */
static tl_instant superseder_of(const erase_file *entry) {
    const view_file *file = entry->file;
    const view_file_group *file_group = entry->file_group;
    const char *time =
        file->kind == FILE_LOG && strcmp(file->completed, file->instant) > 0 ? file->completed : file->instant;
    if (entry->is_live) return (tl_instant){.requested = END_OF_TIME, .completed = END_OF_TIME};

    for (const view_file *base = file_group->bases; base < file_group->logs; base++) {
        if (strcmp(base->instant, time) > 0)
            return (tl_instant){.requested = base->instant, .completed = base->completed};
    }

    /* Otherwise the file's file group was replaced, or the file is a compacted log that a later one stands for. */
    return file_group->replaced_by ? *file_group->replaced_by
                                   : (tl_instant){.requested = file->instant, .completed = file->completed};
}

static bool ends_snapshots(const erase_file *file) {
    return file->goes && file->file_group && file->file->kind != FILE_CHANGES;
}

/* The completion times between which snapshots need a file. */
typedef struct {
    const char *from, *until;
} period;

parka_status erase_ended_commits(const erase_plan *plan, arena *a, text_list *out, parka_error *err) {
    const tl_timeline *timeline = &plan->state->timeline;
    period *periods;
    size_t count = 0, joined = 0;
    *out = (text_list){0};

    TRY(ARENA_NEW(a, periods, plan->num_files + 1, err));
    TRY(ARENA_NEW(a, out->at, timeline->count + 1, err));
    for (const erase_file *file = plan->files; file < plan->files + plan->num_files; file++) {
        if (ends_snapshots(file)) periods[count++] = (period){file->file->completed, superseder_of(file).completed};
    }

    /* Join the periods that overlap. */
    sort_items(periods, count, sizeof *periods, text_order);
    for (size_t i = 0; i < count; i++) {
        period *last = joined ? &periods[joined - 1] : NULL;
        if (!last || strcmp(periods[i].from, last->until) > 0) periods[joined++] = periods[i];
        else if (strcmp(periods[i].until, last->until) > 0) last->until = periods[i].until;
    }

    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool ends = false;
        for (size_t i = 0; instant->commit && !ends && i < joined; i++)
            ends = strcmp(instant->completed, periods[i].from) >= 0 && strcmp(instant->completed, periods[i].until) < 0;
        if (ends && !(out->at[out->count++] = arena_strdup(a, instant->requested))) return err_memory(err);
    }
    return PARKA_OK;
}

const char *erase_whole_from(const erase_plan *plan) {
    const char *time = "";
    for (const erase_file *file = plan->files; file < plan->files + plan->num_files; file++) {
        const char *until = ends_snapshots(file) ? superseder_of(file).requested : "";
        if (strcmp(until, time) > 0) time = until;
    }
    return time;
}

/* ---- Holds and savepoints ---- */

static parka_status add_sentence(erase_sentences *sentences, const char *sentence, parka_error *err) {
    VEC_PUSH(sentences, sentence);
    return sentence ? VEC_STATUS(sentences, err) : err_memory(err);
}

/* A hold keeps the snapshot at its time, and the changes after it. */
static const char *earliest_free_hold(const erase_plan *plan) {
    const char *time = "";
    for (const erase_file *file = plan->files; file < plan->files + plan->num_files; file++) {
        if (!file->goes || !file->file_group) continue;
        const char *until = ends_snapshots(file) ? superseder_of(file).completed : file->file->completed;
        if (strcmp(until, time) > 0) time = until;
    }
    return time;
}

static parka_status find_holds(const erase_plan *plan, arena *a, erase_sentences *sentences, parka_error *err) {
    const char *free_from = earliest_free_hold(plan);
    properties holds;
    TRY(holds_load(plan->run->env, a, &holds, err));

    const char *way_out = !strcmp(free_from, END_OF_TIME) ? "delete the rows, compact, and let its reader catch up"
                                                          : arena_printf(a, "let its reader reach %s", free_from);
    for (size_t i = 0; i < holds.count; i++) {
        if (strcmp(holds.at[i].value, free_from) >= 0) continue;
        TRY(add_sentence(sentences,
                         way_out ? arena_printf(a, "the hold '%s' keeps the history from %s: drop it, or %s",
                                                holds.at[i].key, holds.at[i].value, way_out)
                                 : NULL,
                         err));
    }
    return PARKA_OK;
}

static parka_status snapshot_ends(const erase_plan *plan, tl_as_of as_of, arena *a, bool *out, parka_error *err) {
    for (const erase_file *file = plan->files; !*out && file < plan->files + plan->num_files; file++) {
        view_slice slice;
        if (!ends_snapshots(file)) continue;
        TRY(view_slice_at(&plan->view, file->file_group, as_of, a, &slice, err));
        *out = file->file == slice.base || file->file == slice.compacted_log;
        for (size_t i = 0; i < slice.num_logs; i++) *out |= file->file == slice.logs[i];
    }
    return PARKA_OK;
}

parka_status erase_find_keepers(const erase_plan *plan, const tbl_state *now, arena *a, erase_sentences *sentences,
                                parka_error *err) {
    TRY(find_holds(plan, a, sentences, err));
    for (const tl_instant *instant = now->timeline.at; instant < now->timeline.at + now->timeline.count; instant++) {
        if (instant->action != ACTION_SAVEPOINT) continue;
        const tl_instant *commit = tl_find_write(&plan->state->timeline, instant->requested);
        bool ends = false;
        TRY(snapshot_ends(plan, (tl_as_of){.time = instant->requested}, a, &ends, err));
        if (commit && commit->completed) TRY(snapshot_ends(plan, as_of_commit(commit), a, &ends, err));
        if (ends)
            TRY(add_sentence(
                sentences,
                arena_printf(a, "the savepoint of the commit %s keeps its files: drop it", instant->requested), err));
    }
    return PARKA_OK;
}

/* ---- Pending instants ---- */

parka_status erase_meets_pending(const erase_plan *plan, const tl_instant *pending, arena *a, bool *out,
                                 parka_error *err) {
    tl_file_group_ids file_groups;
    *out = tl_changes_rows(pending);
    if (*out || !tl_action_writes(pending->action)) return PARKA_OK;

    TRY(pending_groups(plan->state, pending->action, pending->requested, a, &file_groups, err));
    for (const erase_file *file = plan->files; !*out && file < plan->files + plan->num_files; file++)
        *out = file->goes && tl_file_groups_have(&file_groups, file->file->partition, file->file->file_id);
    return PARKA_OK;
}

parka_status erase_is_still_pending(const erase_plan *plan, const tl_instant *pending, bool *out, parka_error *err) {
    arena a = {.mem = plan->a.mem};
    tl_timeline now;
    parka_status rc = tl_list(plan->run->env, &plan->state->config, &a, &now, err);
    *out = false;
    for (size_t i = 0; !rc && i < now.count; i++)
        *out |= !now.at[i].completed && !strcmp(now.at[i].requested, pending->requested);
    arena_clear(&a);
    return rc;
}

parka_status erase_find_stalled(const erase_plan *plan, arena *a, erase_sentences *sentences, parka_error *err) {
    const tl_timeline *timeline = &plan->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        heartbeat_state liveness;
        bool meets;
        if (instant->completed || instant->being_undone) continue;
        TRY(erase_meets_pending(plan, instant, a, &meets, err));
        if (!meets) continue;

        /* The erasure itself rolls back a writer that is known to be dead, and runs a compaction that waits. */
        TRY(heartbeat_examine(plan->run->env, instant->requested, &liveness, err));
        if (liveness != HEARTBEAT_NONE || (instant->action == ACTION_COMPACTION && instant->state == TL_REQUESTED))
            continue;

        bool is_pending; /* A heartbeat also ends when its instant does. */
        TRY(erase_is_still_pending(plan, instant, &is_pending, err));
        if (!is_pending) continue;
        TRY(add_sentence(
            sentences,
            arena_printf(a,
                         "the %s %s is pending with no heartbeat: let it finish, or if its writer has died, run "
                         "`parka rollback`",
                         tl_instant_action_name(instant), instant->requested),
            err));
    }
    return PARKA_OK;
}
