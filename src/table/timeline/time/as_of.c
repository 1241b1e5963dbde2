#include "table/timeline/time/as_of.h"

#include "table/checkpoint/checkpoint.h"

static bool names_commit(const char *text) {
    size_t digits = text_digits(text);
    return digits && digits < PARKA_INSTANT_SIZE && text[digits] == '_';
}

bool as_of_follows_completion(const char *text) { return names_commit(text) || checkpoint_is_well_formed(text); }

/* An entry of the timeline that is no write, such as a clean, may be given as well. */
static const tl_instant *find_instant(const tl_timeline *timeline, const char *requested, const char *completed) {
    for (size_t i = timeline->count; i > 0 && strcmp(timeline->at[i - 1].requested, requested) >= 0; i--) {
        const tl_instant *instant = &timeline->at[i - 1];
        if (!text_equal(instant->requested, requested) || !text_equal(instant->completed, completed)) continue;

        /* A savepoint bears the requested time of its commit, and stands for that commit. */
        const tl_instant *meant = instant->action == ACTION_SAVEPOINT ? tl_find_write(timeline, requested) : instant;
        if (meant && meant->completed) return meant;
    }
    return NULL;
}

/* What a commit's completion time was in version 6. */
static const char *old_completion(const tl_instant *commit) {
    return text_or(commit->commit->completed, commit->requested);
}

/* Spark's upgrade from version 6 gives each commit a new completion time, that of its file. A commit or checkpoint from
 * before then still means the same commits. */
static parka_status follow_upgrade(const tbl_state *state, tl_time *time, bool *out_followed, parka_error *err) {
    const tl_instant *begin = state->timeline.at, *end = begin + state->timeline.count;
    const char *last = "";
    bool is_old = false, is_current = !tbl_has_completion_times(&state->config);
    for (const tl_instant *commit = begin; commit < end; commit++) {
        if (!commit->commit) continue;
        is_current |= !strcmp(commit->completed, time->text);
        is_old |= !strcmp(old_completion(commit), time->text);
        if (strcmp(old_completion(commit), time->text) <= 0 && strcmp(commit->completed, last) > 0)
            last = commit->completed;
    }

    *out_followed = is_old && !is_current;
    if (!*out_followed) return PARKA_OK;

    for (const tl_instant *commit = begin; commit < end; commit++) {
        bool was_later = commit->commit && tl_changes_rows(commit) && strcmp(old_completion(commit), time->text) > 0;
        if (!was_later || strcmp(commit->completed, last) > 0) continue;
        return err_set(
            err, PARKA_HISTORY_CLEANED,
            "the table's upgrade from version 6 put the commit %s before %s, so that point in its history is "
            "gone; start again from a snapshot",
            commit->requested, time->text);
    }
    *stpncpy(time->text, last, sizeof time->text - 1) = 0;
    return PARKA_OK;
}

parka_status as_of_parse(const tbl_state *state, const char *text, bool by_completion, tl_time *out,
                         bool *needs_archive, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    TRY(tl_time_parse(text, state->config.zone, by_completion, out, err));
    if (!as_of_follows_completion(text)) return PARKA_OK;

    tl_time completion;
    bool was_upgraded;
    TRY(tl_time_parse(text, state->config.zone, true, &completion, err));
    TRY(follow_upgrade(state, &completion, &was_upgraded, err));
    if (was_upgraded && by_completion) *out = completion;
    if (was_upgraded || !names_commit(text)) return PARKA_OK;

    tl_time requested = {""};
    size_t digits = text_digits(text);
    memcpy(requested.text, text, digits);
    const char *completed = text + digits + 1;
    const tl_instant *found = find_instant(timeline, requested.text, completed);
    if (found) {
        if (by_completion && !text_equal(found->completed, completed))
            *stpncpy(out->text, found->completed, sizeof out->text - 1) = 0;
        return PARKA_OK;
    }

    bool may_be_archived = !timeline->has_archive && tl_sees_time(timeline, TL_NOW, requested.text);
    *needs_archive |= may_be_archived;
    if (may_be_archived) return PARKA_OK;
    return err_set(
        err, PARKA_HISTORY_CLEANED,
        "the table does not have the commit %s: a restore or rollback discarded it, or it is another table's",
        requested.text);
}

parka_status as_of_find_commit(const tbl_state *state, const char *text, const tl_instant **out, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    tl_time time = {"9"};
    bool needs_archive = false;
    if (text) TRY(as_of_parse(state, text, true, &time, &needs_archive, err));

    /* Hudi names a commit by its requested time, and so do savepoints and what the commands print. */
    bool is_bare_time = text && !as_of_follows_completion(text);
    *out = is_bare_time ? tl_find_write(timeline, time.text) : NULL;
    if (!*out || !(*out)->commit)
        *out = tl_latest_write(timeline, (tl_as_of){.time = time.text, .by_completion = true});
    if (*out) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the table has no commit%s%s", text ? " at or before " : "",
                   text ? time.text : "");
}
