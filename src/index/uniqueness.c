#include "index/uniqueness.h"

#include "index/record_index.h"
#include "metadata/layout.h"
#include "table/config/options.h"

/* Whether other engines' upserts look for a key in every partition. Spark obeys an index type that is stored under
 * Hudi's name. If the table has chosen the record index, Spark has to be given that type too, or it would drop the
 * index. */
static bool others_look_everywhere(const tbl_config *config) {
    const char *shared = text_or(props_get(&config->props, OPTION_INDEX_TYPE), "");
    const char *chosen = text_or(props_get(&config->props, OPTIONS_STORED_PREFIX OPTION_INDEX_TYPE), "");
    return text_starts(shared, "GLOBAL") || index_type_is_global_record(shared) || index_type_is_global_record(chosen);
}

static bool may_repeat_keys(const tbl_config *config, const tl_commit *commit) {
    if (commit->moves_rows_only || commit->keys_note != KEYS_NOTE_NONE) return false;
    if (commit->by_parka && record_index_is_listed(config)) return false; /* That makes any write of ours global. */
    if (!commit->by_parka && tl_operation_upserts(commit->operation) && others_look_everywhere(config)) return false;

    for (size_t i = 0; i < commit->num_stats; i++) {
        if (commit->stats[i].num_inserts) return true;
    }
    return false;
}

/* When Spark writes a log, Hudi 1.2 updates only the first of a table's secondary indexes. */
static bool may_skip_indexes(const tbl_config *config, const tl_commit *commit) {
    if (commit->by_parka || commit->moves_rows_only) return false;
    if (mdt_count_listed(config, MDT_SECONDARY) < 2 && !props_get(&config->props, PROP_HAD_SEVERAL_INDEXES))
        return false;

    for (size_t i = 0; i < commit->num_stats; i++) {
        if (commit->stats[i].name && commit->stats[i].name[0] == '.') return true;
    }
    return false;
}

static bool is_proof(const tbl_config *config, const tl_instant *instant) {
    return instant->commit->keys_note == KEYS_NOTE_UNIQUE ||
           text_equal(props_get(&config->props, PROP_KEYS_PROVEN), instant->requested);
}

/* `has_all_commits` says that the timeline has every commit that the table ever had. */
static key_uniqueness uniqueness_from_timeline(const tbl_config *config, const tl_timeline *timeline,
                                               bool has_all_commits) {
    const char *proven_at = NULL, *doubted_at = NULL;
    bool is_first = true;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_commit *commit = instant->commit;
        if (!commit) continue;

        /* A savepoint may have kept this commit active while later ones were archived. */
        bool precedes_gap = !has_all_commits && strcmp(instant->requested, timeline->first_active) < 0;
        if (is_proof(config, instant)) {
            if (!precedes_gap && strcmp(instant->completed, text_or(proven_at, "")) > 0) proven_at = instant->completed;
        } else if (commit->keys_note == KEYS_NOTE_IN_DOUBT || may_repeat_keys(config, commit) ||
                   may_skip_indexes(config, commit)) {
            /* A build of the record index refuses a repeated key, so a table that has that index began without one. */
            bool was_indexed = is_first && commit->keys_note == KEYS_NOTE_NONE && record_index_is_listed(config);
            if (!was_indexed && strcmp(instant->completed, text_or(doubted_at, "")) > 0)
                doubted_at = instant->completed;
        }
        is_first = false;
    }

    if (doubted_at && strcmp(doubted_at, text_or(proven_at, "")) > 0) return UNIQUENESS_IN_DOUBT;
    return proven_at || has_all_commits || is_first ? UNIQUENESS_PROVEN : UNIQUENESS_IN_ARCHIVE;
}

key_uniqueness uniqueness_of(const tbl_state *state) {
    return uniqueness_from_timeline(&state->config, &state->timeline, state->timeline.has_archive);
}

void uniqueness_outlive_drop(const tbl_state *state, properties *props) {
    if (mdt_count_listed(&state->config, MDT_SECONDARY) > 1 && uniqueness_of(state) != UNIQUENESS_PROVEN)
        props_set(props, PROP_HAD_SEVERAL_INDEXES, "true");
}

static parka_status look_for_archive(const tbl_state *state, bool *out, parka_error *err) {
    arena a = {.mem = state->env->mem};
    store_listing names;
    parka_status rc =
        state->env->store->ops->list(state->env->store, state->config.history_folder, false, &a, &names, err);
    *out = !rc && names.count;
    arena_clear(&a);
    return rc;
}

static parka_status uniqueness_without_reading_archive(const tbl_state *state, key_uniqueness *out, parka_error *err) {
    bool has_archive;
    *out = uniqueness_of(state);
    if (*out != UNIQUENESS_IN_ARCHIVE) return PARKA_OK;

    TRY(look_for_archive(state, &has_archive, err));
    if (!has_archive) *out = uniqueness_from_timeline(&state->config, &state->timeline, true);
    return PARKA_OK;
}

parka_status uniqueness_is_proven(const tbl_state *state, bool *out, parka_error *err) {
    key_uniqueness conclusion;
    TRY(uniqueness_without_reading_archive(state, &conclusion, err));
    *out = conclusion == UNIQUENESS_PROVEN;
    return PARKA_OK;
}

static bool overtakes_a_write(const tl_timeline *timeline, const char *instant) {
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (!other->completed && tl_changes_rows(other) && strcmp(other->requested, instant) < 0) return true;
    }
    return false;
}

parka_status uniqueness_note(parka_table *table, const tbl_state *state, const char *instant, bool overwrites_table,
                             keys_note *out, parka_error *err) {
    key_uniqueness conclusion = UNIQUENESS_PROVEN;
    if (!overwrites_table) TRY(uniqueness_without_reading_archive(state, &conclusion, err));
    if (conclusion == UNIQUENESS_IN_ARCHIVE) { /* The note spares later writes this. */
        tbl_state *with_archive;
        TRY(tbl_state_load(table, true, &with_archive, err));
        conclusion = uniqueness_from_timeline(&with_archive->config, &with_archive->timeline, true);
        tbl_state_release(with_archive);
    }

    /* Archival goes by requested time. It could take the overtaken write, and leave a proof that did not allow
     * for it. */
    if (conclusion != UNIQUENESS_PROVEN) *out = KEYS_NOTE_IN_DOUBT;
    else *out = overtakes_a_write(&state->timeline, instant) ? KEYS_NOTE_UNCHANGED : KEYS_NOTE_UNIQUE;
    return PARKA_OK;
}
