#include "table/writer_zone.h"

#include "util/zone.h"

#define QUARTER_HOUR_MS INT64_C(900000)
#define MOST_QUARTERS 56 /* Fourteen hours. */
#define MOST_LOOKS 4
/* How long after drawing an instant a writer may make its first file. Hudi 0.x prepares the write in between. */
#define LAG_MS 10000
#define OLD_LAG_MS 60000
#define SKEW_MS 2000

typedef struct {
    bool found;
    int64_t written_ms;
    int64_t ahead_ms; /* Of the instant, read as UTC. */
} sighting;

static parka_status look_at(tbl_state *state, const tl_instant *instant, sighting *out, parka_error *err) {
    const char *key = arena_printf(&state->a, "%s/%s.%s.requested", state->config.timeline_folder, instant->requested,
                                   tl_stored_action(&state->config, instant->action));
    claim_status file;
    int64_t named_ms = 0;
    TRY(key ? state->env->store->ops->examine_claim(state->env->store, key, &file, err) : err_memory(err));
    bool found = file.owner != CLAIM_ABSENT && tl_time_to_epoch(instant->requested, TL_UTC, &named_ms);
    *out = (sighting){found, file.renewed_ms, named_ms - file.renewed_ms};
    return PARKA_OK;
}

/* Zones lie at whole and half hours, but for those of Nepal, Eucla and the Chatham Islands. */
static bool is_an_offset(int64_t ahead_ms, int64_t lag_ms, int32_t *out_s) {
    int64_t quarters = (ahead_ms + lag_ms + 2 * MOST_QUARTERS * QUARTER_HOUR_MS) / QUARTER_HOUR_MS - 2 * MOST_QUARTERS;
    *out_s = (int32_t)(quarters * QUARTER_HOUR_MS / 1000);
    return ahead_ms - quarters * QUARTER_HOUR_MS <= SKEW_MS && llabs(quarters) <= MOST_QUARTERS &&
           (quarters % 2 == 0 || quarters == 23 || quarters == 35 || quarters == 51 || quarters == 55);
}

/* The files of a copied table all have the time of the copy, which may fit an offset by chance. */
static parka_status is_copy(tbl_state *state, const sighting *newest, int64_t lag_ms, bool *out, parka_error *err) {
    sighting oldest;
    TRY(look_at(state, state->timeline.at, &oldest, err));
    *out = oldest.found && llabs(oldest.written_ms - newest->written_ms) < lag_ms &&
           llabs(oldest.ahead_ms - newest->ahead_ms) > lag_ms;
    return PARKA_OK;
}

static const char *newest_time(const tl_timeline *timeline) {
    return timeline->count ? timeline->at[timeline->count - 1].requested : NULL;
}

parka_status writer_zone_follow(tbl_state *state, const tbl_state *known, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    int64_t lag_ms = state->config.has_completion_times ? LAG_MS : OLD_LAG_MS;
    if (state->config.utc) return PARKA_OK;
    if (known && !known->config.utc && text_equal(newest_time(&known->timeline), newest_time(timeline))) {
        state->config.zone = known->config.zone;
        return PARKA_OK;
    }
    for (size_t back = 1; back <= MIN(timeline->count, MOST_LOOKS); back++) {
        sighting seen;
        int32_t offset_s;
        bool copied;
        TRY(look_at(state, &timeline->at[timeline->count - back], &seen, err));
        if (seen.found && llabs(seen.ahead_ms) > (MOST_QUARTERS + 1) * QUARTER_HOUR_MS) break;
        if (!seen.found || !is_an_offset(seen.ahead_ms, lag_ms, &offset_s)) continue;
        if (offset_s == zone_offset_at(NULL, seen.written_ms)) break;
        TRY(is_copy(state, &seen, lag_ms, &copied, err));
        if (!copied) state->config.zone = (tl_zone){.offset_s = offset_s};
        break;
    }
    return PARKA_OK;
}
