/* Two things tell a writer's offset from UTC at some moment:
 *   - the time at which an instant's file was written, beside the time in its name. A copy loses this.
 *   - the comments that Java puts at the top of hoodie.properties, which give one moment both in UTC and in local time,
 *     with the zone's abbreviation. A copy keeps these.
 * An offset then is not yet an offset now, since the clocks may have changed. The zone is established if all zones of
 * the world that fit what was seen have the same offset now. */
#include "table/timeline/time/writer_zone.h"

#include <stdio.h>

#include "column/text/parse.h"

#define ZONE_UNTIL OPTION_ZONE ".until"

#define QUARTER_HOUR_MS INT64_C(900000)
#define HOUR_MS (4 * QUARTER_HOUR_MS)
#define DAY_MS (24 * HOUR_MS)
#define MOST_QUARTERS 56 /* Fourteen hours. */
#define MOST_LOOKS 4
#define DAYS_FORESEEN 366
/* How long after drawing an instant a writer may make its first file. Hudi 0.x prepares the write in between. */
#define LAG_MS 10000
#define OLD_LAG_MS 60000
#define SKEW_MS 2000

/* Whether a clock that was `ahead_ms` ahead of UTC fits a real zone, allowing for a file written up to `lag_ms`
 * later. Zones lie at whole and half hours, except those of Nepal, Eucla and the Chatham Islands. */
static bool is_an_offset(int64_t ahead_ms, int64_t lag_ms, int32_t *out_s) {
    if (llabs(ahead_ms) > (MOST_QUARTERS + 1) * QUARTER_HOUR_MS) return false;
    int64_t quarters = (ahead_ms + lag_ms + 2 * MOST_QUARTERS * QUARTER_HOUR_MS) / QUARTER_HOUR_MS - 2 * MOST_QUARTERS;
    *out_s = (int32_t)(quarters * QUARTER_HOUR_MS / 1000);
    return ahead_ms - quarters * QUARTER_HOUR_MS <= SKEW_MS && llabs(quarters) <= MOST_QUARTERS &&
           (quarters % 2 == 0 || quarters == 23 || quarters == 35 || quarters == 51 || quarters == 55);
}

/* ---- The times of files ---- */

typedef struct {
    bool found;
    int64_t written_ms;
    int64_t ahead_ms; /* Of the instant, read as UTC. */
} instant_file;

static parka_status look_at(tbl_state *state, const tl_instant *instant, instant_file *out, parka_error *err) {
    const char *key = arena_printf(&state->a, "%s/%s.%s.requested", state->config.timeline_folder, instant->requested,
                                   tl_action_name(tl_stored_action(&state->config, instant->action)));
    lease_status file;
    int64_t named_ms = 0;
    TRY(key ? state->env->store->ops->examine_lease(state->env->store, key, &file, err) : err_memory(err));
    bool found = file.owner != LEASE_ABSENT && tl_time_to_epoch(instant->requested, TL_UTC, &named_ms);
    *out = (instant_file){found, file.renewed_ms, named_ms - file.renewed_ms};
    return PARKA_OK;
}

/* The files of a copied table all have the time of the copy, which may fit an offset by chance. */
static parka_status is_copy(tbl_state *state, const instant_file *newest, int64_t lag_ms, bool *out, parka_error *err) {
    instant_file oldest;
    TRY(look_at(state, state->timeline.at, &oldest, err));
    *out = oldest.found && llabs(oldest.written_ms - newest->written_ms) < lag_ms &&
           llabs(oldest.ahead_ms - newest->ahead_ms) > lag_ms;
    return PARKA_OK;
}

static const char *newest_time(const tl_timeline *timeline) {
    return timeline->count ? timeline->at[timeline->count - 1].requested : NULL;
}

/* Sets the state's `newest_offset` from the file times of its last few instants. With `only_foreign`, it looks only
 * at pending instants and at other engines' commits since parka's last. */
static parka_status see_newest_offset(tbl_state *state, bool only_foreign, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    int64_t lag_ms = tbl_has_completion_times(&state->config) ? LAG_MS : OLD_LAG_MS;
    for (size_t back = 1; back <= MIN(timeline->count, MOST_LOOKS); back++) {
        const tl_instant *instant = &timeline->at[timeline->count - back];
        instant_file file;
        int32_t offset_s;
        bool copied;
        if (only_foreign && instant->commit && instant->commit->by_parka) break;
        if (only_foreign && !instant->commit && instant->completed) continue;

        TRY(look_at(state, instant, &file, err));
        if (file.found && llabs(file.ahead_ms) > (MOST_QUARTERS + 1) * QUARTER_HOUR_MS) break;
        if (!file.found || !is_an_offset(file.ahead_ms, lag_ms, &offset_s)) continue;

        TRY(is_copy(state, &file, lag_ms, &copied, err));
        if (!copied) state->newest_offset = (seen_offset){true, file.written_ms, offset_s};
        break;
    }
    return PARKA_OK;
}

/* ---- The comments in hoodie.properties ---- */

typedef struct {
    seen_offset seen;
    char abbreviation[16];
} saved_stamp;

/* Such as "#Updated at 2025-07-01T19:00:00.1Z" and, on the next line, "#Tue Jul 01 12:00:00 PDT 2025". */
static saved_stamp read_stamp(const properties *props) {
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    saved_stamp stamp = {0};
    char utc[40], month[4], day[3], clock[9], year[5], wall[32];
    const char *comments = text_or(props->comments, ""), *second_line = strchr(comments, '\n');
    bool has_both =
        second_line && sscanf(comments, "#%*[A-Za-z ]%39s", utc) == 1 &&
        sscanf(second_line + 1, "#%*3s %3s %2s %8s %15s %4s", month, day, clock, stamp.abbreviation, year) == 5;
    const char *named_month = has_both ? strstr(months, month) : NULL;
    if (!named_month) return (saved_stamp){0};

    parse_moment in_utc, on_wall;
    (void)snprintf(wall, sizeof wall, "%s-%02d-%sT%s", year, (int)(named_month - months) / 3 + 1, day, clock);
    if (!parse_iso_moment(span_of_text(utc), &in_utc) || !parse_iso_moment(span_of_text(wall), &on_wall))
        return (saved_stamp){0};

    stamp.seen.epoch_ms = (int64_t)(parse_moment_nanos(&in_utc) / 1000000);
    int64_t ahead_ms = (int64_t)(parse_moment_nanos(&on_wall) / 1000000) - stamp.seen.epoch_ms;
    stamp.seen.found = is_an_offset(ahead_ms, LAG_MS, &stamp.seen.offset_s);
    return stamp;
}

/* Java prints plain "GMT" for London in winter too. */
static bool names_fixed_offset(const saved_stamp *stamp) {
    const char *name = stamp->abbreviation;
    return stamp->seen.found && (text_equal(name, "UTC") || text_starts(name, "GMT+") || text_starts(name, "GMT-"));
}

/* Discards the offset if the table is a copy. The properties then have the same file time as the instant, and not
 * the time that their comment states. */
static parka_status discount_copy(tbl_state *state, parka_error *err) {
    seen_offset *newest = &state->newest_offset, stamped = read_stamp(&state->config.props).seen;
    if (!newest->found || !stamped.found || newest->offset_s == stamped.offset_s) return PARKA_OK;

    lease_status file;
    TRY(state->env->store->ops->examine_lease(state->env->store, CONFIG_FILE, &file, err));
    bool copied =
        llabs(file.renewed_ms - stamped.epoch_ms) > OLD_LAG_MS && llabs(file.renewed_ms - newest->epoch_ms) < LAG_MS;
    newest->found = !copied;
    return PARKA_OK;
}

/* ---- The zone for reading ---- */

/* Whether the zone had the offset that was seen. writer_zone_now changes its clock an hour early, which fits too. */
static bool fits(const time_zone *zone, seen_offset seen) {
    if (!seen.found) return true;
    int32_t then_s = zone_offset_at(zone, seen.epoch_ms);
    return seen.offset_s == then_s || seen.offset_s == MIN(then_s, zone_offset_at(zone, seen.epoch_ms + HOUR_MS));
}

static int64_t stored_until_ms(const properties *table) {
    return strtoll(text_or(props_get(table, ZONE_UNTIL), "0"), NULL, 10);
}

/* The process's zone knows the offsets of other dates too, so it is preferred where it fits. */
static tl_zone likeliest(seen_offset seen) {
    return fits(NULL, seen) ? (tl_zone){.local = true} : (tl_zone){.offset_s = seen.offset_s};
}

parka_status writer_zone_follow(tbl_state *state, const properties *options, const tbl_state *known, parka_error *err) {
    tbl_config *config = &state->config;
    if (config->utc) return PARKA_OK;
    state->given_zone = props_get(options, OPTION_ZONE);
    if (state->given_zone) {
        config->zone.local = false;
        return zone_load(&state->a, state->given_zone, &config->zone.named, err);
    }

    /* A machine that lacks the stored zone can still read the table. */
    const time_zone *stored = NULL;
    int64_t now_ms = state->env->clock->now_ms(state->env->clock), until_ms = stored_until_ms(&config->props);
    const char *name = !until_ms || now_ms < until_ms ? props_get(&config->props, OPTION_ZONE) : NULL;
    parka_status rc = name ? zone_load(&state->a, name, &stored, err) : PARKA_UNSUPPORTED;
    if (rc && rc != PARKA_UNSUPPORTED) return rc;
    state->has_stored_zone = !rc;

    bool nothing_new = known && !known->config.utc && known->has_stored_zone == state->has_stored_zone &&
                       text_equal(newest_time(&known->timeline), newest_time(&state->timeline));
    if (nothing_new) {
        state->newest_offset = known->newest_offset;
    } else {
        TRY(see_newest_offset(state, state->has_stored_zone, err));
        TRY(discount_copy(state, err));
    }

    if (state->has_stored_zone && fits(stored, state->newest_offset)) {
        config->zone = until_ms ? likeliest((seen_offset){true, now_ms, zone_offset_at(stored, now_ms)})
                                : (tl_zone){.named = stored};
        state->stored_zone = stored;
        return PARKA_OK;
    }
    config->zone = likeliest(state->newest_offset.found ? state->newest_offset : read_stamp(&config->props).seen);
    return PARKA_OK;
}

/* ---- The zone for writing ---- */

typedef struct {
    seen_offset newest;
    saved_stamp stamp;
    int64_t now_ms;
} zone_evidence;

/* What the zones that fit the evidence say. */
typedef struct {
    const char *first; /* Its name, or NULL if no zone fits. */
    int32_t offset_s;  /* Of that zone, now. */
    bool disputed;     /* Another of them has another offset now. */
    int64_t until_ms;  /* None of them changes its clocks before this. */
} zone_vote;

static void add_to_vote(zone_vote *vote, const char *name, const time_zone *zone, int64_t now_ms) {
    int32_t offset_s = zone_offset_at(zone, now_ms);
    if (!vote->first) *vote = (zone_vote){name, offset_s, false, now_ms + DAYS_FORESEEN * DAY_MS};
    vote->disputed |= offset_s != vote->offset_s;

    int64_t sure_ms = now_ms;
    while (sure_ms < vote->until_ms && zone_offset_at(zone, sure_ms + DAY_MS + HOUR_MS) == offset_s) sure_ms += DAY_MS;
    vote->until_ms = sure_ms;
}

/* Java has abbreviations, such as SGT, that the zone files lack. So one counts only if some zone has it. */
static parka_status compare_zones(const zone_evidence *evidence, arena *a, zone_vote *out, parka_error *err) {
    zone_vote by_offset = {0}, by_abbreviation = {0};
    text_list names;
    TRY(zone_list(a, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        arena scratch = {.mem = a->mem};
        const time_zone *zone;
        parka_status rc = zone_load(&scratch, names.at[i], &zone, err);
        if (!rc && fits(zone, evidence->newest) && fits(zone, evidence->stamp.seen)) {
            add_to_vote(&by_offset, names.at[i], zone, evidence->now_ms);
            if (evidence->stamp.seen.found && zone_has_abbreviation(zone, evidence->stamp.abbreviation))
                add_to_vote(&by_abbreviation, names.at[i], zone, evidence->now_ms);
        }
        arena_clear(&scratch);
        if (rc && rc != PARKA_UNSUPPORTED) return rc;
    }
    *out = by_abbreviation.first ? by_abbreviation : by_offset;
    return PARKA_OK;
}

static parka_status refuse(const tbl_state *state, const char *reason, parka_error *err) {
    return err_set(
        err, PARKA_BAD_INPUT,
        "%s keeps its timeline in the local time of its writers, and their time zone cannot be established: "
        "%s. A commit in the wrong zone could hide later ones. Give the zone once, as in the option " OPTION_ZONE
        "=America/Los_Angeles, and the table will store it",
        state->env->store->uri, reason);
}

static const char *name_of_offset(arena *a, int32_t offset_s) {
    return arena_printf(a, "GMT%c%02d:%02d", offset_s < 0 ? '-' : '+', abs(offset_s) / 3600, abs(offset_s) / 60 % 60);
}

/* In a table that parka made in local time, that means the zone of parka's process. */
static parka_status adopt_own_zone(const zone_evidence *evidence, arena *a, writer_zone *out, parka_error *err) {
    TRY(zone_own_name(a, &out->name, err));
    out->zone = (tl_zone){.local = true};
    if (out->name) return PARKA_OK;

    zone_vote alone = {0};
    add_to_vote(&alone, "", NULL, evidence->now_ms);
    out->until_ms = alone.until_ms;
    return (out->name = name_of_offset(a, alone.offset_s)) ? PARKA_OK : err_memory(err);
}

static parka_status infer(const tbl_state *state, const zone_evidence *evidence, arena *a, writer_zone *out,
                          parka_error *err) {
    const saved_stamp *stamp = &evidence->stamp;

    /* The properties go on saying this, so there is nothing to store. */
    if (names_fixed_offset(stamp) && (!evidence->newest.found || evidence->newest.offset_s == stamp->seen.offset_s)) {
        out->zone = (tl_zone){.offset_s = stamp->seen.offset_s};
        return PARKA_OK;
    }

    bool made_here = props_get(&state->config.props, PROP_CREATOR) && !stamp->seen.found &&
                     (evidence->newest.found ? fits(NULL, evidence->newest) : !state->timeline.count);
    if (made_here) return adopt_own_zone(evidence, a, out, err);
    if (!evidence->newest.found && !stamp->seen.found)
        return refuse(state, "its files do not have the times at which they were written, as in a copy", err);

    zone_vote vote;
    TRY(compare_zones(evidence, a, &vote, err));
    if (!vote.first) return refuse(state, "none of the system's zones (tzdata) fits the times of its files", err);
    if (vote.disputed)
        return refuse(state, "of the zones that fit the times of its files, some have changed their clocks since", err);
    out->until_ms = vote.until_ms;
    out->name = name_of_offset(a, vote.offset_s);
    return out->name ? zone_load(a, vote.first, &out->zone.named, err) : err_memory(err);
}

parka_status writer_zone_establish(const tbl_state *state, arena *a, writer_zone *out, parka_error *err) {
    const tbl_config *config = &state->config;
    *out = (writer_zone){0};
    if (config->utc) return PARKA_OK;

    if (state->given_zone || state->stored_zone) {
        out->zone.named = state->given_zone ? config->zone.named : state->stored_zone;
        out->name = state->given_zone;
        return PARKA_OK;
    }

    const char *chosen = stored_until_ms(&config->props) ? NULL : props_get(&config->props, OPTION_ZONE);
    if (chosen && !state->has_stored_zone) return zone_load(a, chosen, &out->zone.named, err);
    if (chosen) return refuse(state, "its newest commit was not made in the zone that it stores", err);

    zone_evidence evidence = {state->newest_offset, read_stamp(&config->props),
                              state->env->clock->now_ms(state->env->clock)};
    TRY(infer(state, &evidence, a, out, err));
    if (out->until_ms == evidence.now_ms) out->name = NULL; /* The clocks change within a day. */
    return PARKA_OK;
}

bool writer_zone_is_stored(const properties *table, const writer_zone *zone) {
    return !zone->name ||
           (text_equal(props_get(table, OPTION_ZONE), zone->name) && stored_until_ms(table) == zone->until_ms);
}

void writer_zone_store(properties *table, const writer_zone *zone) {
    props_set(table, OPTION_ZONE, zone->name);
    if (zone->until_ms) props_set(table, ZONE_UNTIL, arena_printf(table->a, "%lld", (long long)zone->until_ms));
    else props_remove(table, ZONE_UNTIL);
}

/* An hour that will come again must not be used up, or Spark's commits in its second pass would sort before ours. So we
 * change our clock an hour early, and until it has caught up with the timeline go on by a millisecond at a time. */
tl_time writer_zone_now(tl_zone zone, int64_t now_ms, const char *latest) {
    tl_time on_wall = tl_time_of_epoch(now_ms, zone);
    if (!zone.local && !zone.named) return on_wall;
    int32_t coming_s = zone_offset_at(zone.named, now_ms + HOUR_MS);
    if (coming_s >= zone_offset_at(zone.named, now_ms)) return on_wall;

    int64_t latest_ms;
    tl_time early = tl_time_of_epoch(now_ms, (tl_zone){.offset_s = coming_s});
    if (strcmp(early.text, latest) > 0 || !tl_time_to_epoch(latest, TL_UTC, &latest_ms)) return early;
    return strcmp(on_wall.text, latest) > 0 ? tl_time_of_epoch(latest_ms + 1, TL_UTC) : on_wall;
}
