#include "health/rewrites.h"

#include <stdio.h>

#include "health/finding.h"
#include "table/files/totals.h"

#define ROWS_PER_CHANGE 10 /* A rewrite is for a few rows if it changes at most one in so many. */
#define COSTLY_TIMES 4     /* The table's size. */
#define COSTLY_LEAST_BYTES ((uint64_t)8 << 20)

bool rewrites_are_costly(uint64_t bytes, uint64_t live_bytes) {
    return bytes >= COSTLY_LEAST_BYTES && bytes / COSTLY_TIMES >= live_bytes;
}

static bool is_for_few_rows(const tl_write_stat *stat) {
    int64_t changed = stat->num_updates + stat->num_deletes;
    return stat->prev_commit && changed && changed * ROWS_PER_CHANGE <= stat->num_writes;
}

uint64_t rewrites_history_bytes(const tbl_view *view) {
    uint64_t bytes = 0;
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        for (size_t i = 1; i < file_group->num_bases; i++) {
            const tl_write_stat *next = file_group->bases[i].stat;
            if (next && is_for_few_rows(next)) bytes += file_group->bases[i - 1].size;
        }
    }
    return bytes;
}

static uint64_t bytes_rewritten_by(const tl_instant *instant) {
    const tl_commit *commit = instant ? instant->commit : NULL;
    uint64_t bytes = 0;
    for (size_t i = 0; commit && i < commit->num_stats; i++)
        bytes += is_for_few_rows(&commit->stats[i]) ? commit->stats[i].size : 0;
    return bytes;
}

static parka_status find_live_bytes(const tbl_state *state, arena *a, uint64_t *out) {
    tbl_view view;
    view_slice *live;
    TRY(view_load(state, NULL, a, &view, NULL));
    TRY(view_live_slices(&view, a, &live, NULL));
    *out = view_add_up(live, view.count).base_bytes;
    return PARKA_OK;
}

/* Adds up the active commits. The table is at least as large as what `own` rewrote, so this rules out many writes
 * before the whole view is loaded. */
static bool may_be_costly(const tl_timeline *timeline, const tl_instant *own, uint64_t *out_bytes,
                          uint64_t *out_count) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        uint64_t bytes = bytes_rewritten_by(instant);
        *out_bytes += bytes;
        *out_count += bytes > 0;
    }
    return rewrites_are_costly(*out_bytes, bytes_rewritten_by(own));
}

/* The commit stands, so a failure here only loses the notice. */
rewrites_notice rewrites_notice_after(parka_table *table, const char *instant) {
    rewrites_notice notice = {""};
    tbl_state *state = table->has_told_of_rewrites ? NULL : tbl_state_latest(table);
    const tl_instant *own = state && !state->config.mor ? tl_find_write(&state->timeline, instant) : NULL;
    arena a = {.mem = table->env.mem};
    uint64_t bytes = 0, count = 0, live_bytes = 0;

    bool is_costly = bytes_rewritten_by(own) && may_be_costly(&state->timeline, own, &bytes, &count) &&
                     !find_live_bytes(state, &a, &live_bytes) && rewrites_are_costly(bytes, live_bytes);
    if (is_costly && !atomic_exchange(&table->has_told_of_rewrites, true)) {
        (void)snprintf(notice.text, sizeof notice.text,
                       "%s rewrote %s of this copy-on-write table of %s to change few rows, and the old files stay as "
                       "history; a merge-on-read table would store only the changes, and `parka doctor` shows the way",
                       figure_of_count(count, "recent commit").text, figure_of_size(bytes).text,
                       figure_of_size(live_bytes).text);
    }
    arena_clear(&a);
    tbl_state_release(state);
    return notice;
}
