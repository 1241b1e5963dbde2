#include "sim/model.h"

typedef struct model_row model_row;

const char *model_city(int64_t number) {
    static const char *const cities[MODEL_CITIES] = {"lima", "oslo", "rome"};
    return cities[number % MODEL_CITIES];
}

static const trip *row_for(const model_write *write, int64_t key) {
    for (size_t i = 0; i < write->count; i++) {
        if (write->rows[i].id == key) return &write->rows[i];
    }
    return NULL;
}

static model_row row_of(const model_write *write, const trip *row, model_row stored) {
    int64_t city = 0;
    if (!row || row->deleted) return (model_row){0};
    while (model_city(city) != row->city) city++;
    int64_t tip = write->shape == TRIPS_WITH_TIP ? row->fare : 0;
    return (model_row){row->ts, row->fare, city, write->is_partial ? stored.tip : tip};
}

static bool is_same_row(model_row a, model_row b) { return !memcmp(&a, &b, sizeof a); }

static bool replaces_city(const model_write *write, int64_t city) {
    if (write->verb != MODEL_OVERWRITE_CITIES && write->verb != MODEL_DROP) return false;
    for (size_t i = 0; i < (write->verb == MODEL_DROP ? 1 : write->count); i++) {
        if (write->rows[i].city == model_city(city)) return true;
    }
    return false;
}

static bool replaces(const model_write *write, model_row stored) {
    return stored.fare && replaces_city(write, stored.city);
}

static int64_t surely_late_below(const model *m, model_tombstone tombstone) {
    return m->versions[tombstone.version].tombstones_may_be_gone ? 0 : tombstone.at_least;
}

static bool key_may_become(const model *m, const model_write *write, size_t base, int64_t key, model_row found) {
    model_row seen = m->versions[base].rows.at[key], latest = m->versions[m->latest].rows.at[key];
    const trip *row = write->verb >= MODEL_DELETE ? NULL : row_for(write, key);
    bool is_written = is_same_row(found, row_of(write, row, latest)), is_kept = is_same_row(found, latest);
    if (write->verb == MODEL_OVERWRITE || replaces(write, latest)) return is_written;
    if (row && write->verb != MODEL_UPSERT) return !latest.fare && is_written;

    bool is_unchanged = seen.fare == latest.fare;
    if (write->verb == MODEL_DELETE) {
        bool matches = seen.fare && seen.fare < write->below_fare && key <= write->rows[0].id;
        return matches ? is_written && is_unchanged : is_kept;
    }
    if (!row || (seen.fare && row->ts < seen.ts)) return is_kept;

    /* A write that passed another of its key gives the rows of either order, so a tie may go both ways. */
    if (m->is_non_blocking && !is_unchanged && latest.fare) {
        bool is_whole = !write->is_partial || m->versions[m->latest].shape != TRIPS_WITH_TIP;
        bool may_lose = !row->deleted && is_whole && row->ts <= latest.ts;
        return (is_written && row->ts >= latest.ts) || (is_kept && may_lose);
    }

    bool may_be_late = !seen.fare && row->ts < m->versions[base].tombstones[key].at_most;
    bool must_be_late = !latest.fare && row->ts < surely_late_below(m, m->versions[m->latest].tombstones[key]);
    return (is_written && is_unchanged && (row->deleted || !must_be_late)) || (is_kept && may_be_late);
}

static model_tombstone tombstone_after(const model *m, const model_write *write, size_t base, int64_t key,
                                       model_row found) {
    model_tombstone kept = m->versions[m->latest].tombstones[key];
    model_row seen = m->versions[base].rows.at[key];
    const trip *row = write->verb >= MODEL_DELETE ? NULL : row_for(write, key);
    bool city_is_replaced = m->has_key_per_city && replaces_city(write, key);
    if (found.fare || write->verb == MODEL_OVERWRITE || city_is_replaced) return (model_tombstone){0};
    if (!row || !row->deleted || (seen.fare && row->ts < seen.ts)) return kept;

    bool may_be_late = row->ts < MAX(kept.at_most, m->versions[base].tombstones[key].at_most);
    if (!may_be_late) return (model_tombstone){row->ts, row->ts, m->latest + 1};
    kept.at_most = MAX(kept.at_most, row->ts);
    return kept;
}

bool model_allows(const model *m, const model_write *write, model_version *next) {
    bool allowed = false;
    for (size_t base = write->began; base <= m->latest; base++) {
        int64_t key = 0;
        while (key < MODEL_KEYS && key_may_become(m, write, base, key, next->rows.at[key])) key++;
        if (key < MODEL_KEYS) continue;

        /* The write may have acted on any version that fits, so the bounds have to cover each. */
        for (key = 0; key < MODEL_KEYS; key++) {
            model_tombstone one = tombstone_after(m, write, base, key, next->rows.at[key]),
                            *all = &next->tombstones[key];
            if (!allowed) *all = one;
            *all = (model_tombstone){MIN(all->at_least, one.at_least), MAX(all->at_most, one.at_most),
                                     MIN(all->version, one.version)};
        }
        allowed = true;
    }
    return allowed;
}

bool model_allows_shape(const model *m, const model_write *write, trips_shape found) {
    trips_shape least = MAX(m->versions[m->latest].shape, write->verb < MODEL_DELETE ? write->shape : TRIPS_NARROW);
    trips_shape most = least;
    for (size_t i = write->began; i <= m->latest; i++) most = MAX(most, m->versions[i].shape);
    return least <= found && found <= most;
}

bool model_may_refuse(const model *m, const model_write *write) {
    for (const model_version *version = &m->versions[write->began]; version <= &m->versions[m->latest]; version++) {
        bool repeats_key = false, city_exists = false;
        for (int64_t key = 0; key < MODEL_KEYS; key++) {
            model_row stored = version->rows.at[key];
            repeats_key |= stored.fare && row_for(write, key) && !replaces(write, stored);
            city_exists |= replaces(write, stored);
        }
        bool only_adds = write->verb == MODEL_APPEND || write->verb == MODEL_OVERWRITE_CITIES;
        if (only_adds ? repeats_key : write->verb == MODEL_DROP && !city_exists) return true;
    }
    return false;
}

/* Hudi counts commits by requested time. */
static bool policy_retains(const model *m, size_t version) {
    const char *earliest = m->versions[version].requested;
    size_t later = 0, since = 0;
    for (size_t i = version + 1; i <= m->latest; i++) {
        if (!model_is_live(m, i)) continue;
        later++;
        if (strcmp(m->versions[i].requested, earliest) < 0) earliest = m->versions[i].requested;
    }
    for (size_t i = 1; i <= m->latest; i++)
        since += model_is_live(m, i) && strcmp(m->versions[i].requested, earliest) >= 0;
    return !later || since <= m->retained_commits;
}

void model_expire(model *m) {
    for (size_t i = 1; i <= m->latest; i++) {
        if (!model_is_live(m, i) || policy_retains(m, i)) continue;

        /* A hold keeps the rows of its version, and the commits after it. That version's own deletes come before. */
        m->versions[i].expired |= !m->held || i < m->held;
        m->versions[i].tombstones_may_be_gone |= !m->held || i <= m->held;
    }
}

model_version model_restore(model *m, size_t target) {
    for (size_t i = target + 1; i <= m->latest; i++) m->versions[i].discarded = true;
    m->versions[target].expired = false; /* The restore has seen that its files are there. */
    if (m->held > target) m->held = 0;

    model_version restored = m->versions[target];
    restored.is_restore = true;
    restored.saved = false;
    return restored;
}

bool model_clocks_agree(const model *m, size_t version) {
    for (size_t i = 1; i <= m->latest; i++) {
        if (m->versions[i].is_restore) continue;
        bool requested_by_then = strcmp(m->versions[i].requested, m->versions[version].requested) <= 0;
        if (i > version ? requested_by_then : model_is_live(m, i) && !requested_by_then) return false;
    }
    return true;
}
