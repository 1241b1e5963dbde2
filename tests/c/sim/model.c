#include "sim/model.h"

typedef struct model_row model_row;

const char *model_city(int64_t key) {
    static const char *const cities[MODEL_CITIES] = {"lima", "oslo", "rome"};
    return cities[key % MODEL_CITIES];
}

static const trip *row_for(const model_write *write, int64_t key) {
    for (size_t i = 0; i < write->count; i++) {
        if (write->rows[i].id == key) return &write->rows[i];
    }
    return NULL;
}

static bool replaces(const model_write *write, int64_t key) {
    size_t naming = write->verb == MODEL_DROP ? 1 : write->count;
    for (size_t i = 0; write->verb != MODEL_UPSERT && write->verb != MODEL_APPEND && i < naming; i++) {
        if (write->verb == MODEL_OVERWRITE || write->rows[i].city == model_city(key)) return true;
    }
    return false;
}

static bool key_may_become(const model *m, const model_write *write, size_t base, int64_t key, model_row found) {
    model_row seen = m->versions[base].rows.at[key], latest = m->versions[m->latest].rows.at[key], written = {0};
    const trip *row = write->verb >= MODEL_DELETE ? NULL : row_for(write, key);
    if (row && !row->deleted) written = (model_row){row->ts, row->fare};
    bool is_written = found.fare == written.fare && found.ts == written.ts;
    bool is_kept = found.fare == latest.fare && found.ts == latest.ts;
    bool changes;
    if (write->verb == MODEL_DELETE) changes = seen.fare && seen.fare < write->below_fare && key <= write->rows[0].id;
    else if (replaces(write, key)) return is_written;
    else changes = row && (seen.fare ? row->ts >= seen.ts : !row->deleted);
    if (!changes) return is_kept;
    if (write->verb == MODEL_APPEND) return !latest.fare && is_written;
    bool may_lose_to_tombstone = row && !seen.fare && row->ts < m->tombstones[key];
    return (is_written && seen.fare == latest.fare) || (is_kept && may_lose_to_tombstone);
}

bool model_allows(const model *m, const model_write *write, const model_rows *found) {
    for (size_t base = write->began; base <= m->latest; base++) {
        int64_t key = 0;
        while (key < MODEL_KEYS && key_may_become(m, write, base, key, found->at[key])) key++;
        if (key == MODEL_KEYS) return true;
    }
    return false;
}

bool model_may_refuse(const model *m, const model_write *write) {
    for (const model_version *version = &m->versions[write->began]; version <= &m->versions[m->latest]; version++) {
        bool named_key_exists = false, city_exists = false;
        for (int64_t key = 0; key < MODEL_KEYS; key++) {
            named_key_exists |= version->rows.at[key].fare && row_for(write, key);
            city_exists |= version->rows.at[key].fare && replaces(write, key);
        }
        if (write->verb == MODEL_APPEND ? named_key_exists : write->verb == MODEL_DROP && !city_exists) return true;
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
        bool is_held = m->held && i >= m->held;
        if (model_is_live(m, i) && !is_held && !policy_retains(m, i)) m->versions[i].expired = true;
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
