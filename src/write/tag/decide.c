#include "write/tag/decide.h"

#include "index/record_index.h"
#include "write/tag/dedupe.h"
#include "write/tag/route.h"
#include "write/tombstones.h"

enum {
    KEY_LIVE = 1,
    KEY_AT_HOME = 2, /* It is live in the row's own partition. */
    KEY_TAKEN = 4,   /* A group has dealt with the row. */
    KEY_LATE = 8,
    KEY_AWAY = 16, /* It is live in another partition. */
};

typedef enum { LEAVE, APPLY, EVICT } tag_decision;

typedef struct {
    const write_plan *plan;
    const key_search *search;
    uint8_t *states; /* For each key. */
    buf *placements;
    const tombstone *entries; /* For each key, what the table's tombstones say of it. NULL if there are none. */
} judging;

static parka_status check_live_key(const judging *j, const searched_group *in, uint32_t key, parka_error *err) {
    const staged_input *staged = j->plan->staged;
    const keymap *keys = &j->search->incoming->keys;
    uint8_t flags = key_search_flags(j->search, key);
    if (staged->options.mode == PARKA_APPEND ||
        (staged->options.unique_keys && !(flags & (INCOMING_DELETE | INCOMING_FORCED))))
        return dedupe_refuse_key(staged, keys, key, "is already in the table", err);
    if (flags & INCOMING_DELETE || key_search_home(j->search, key) == in->partition) return PARKA_OK;
    if (!staged_replaces(staged)) return PARKA_OK;
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the key %s is in partition '%s', which is not overwritten, and a key is unique in the whole table; "
                   "an upsert moves a row",
                   dedupe_show_key(keys, key, shown), in->partition->path);
}

/* To the record index, evicting the twin of a row that stays in place would look like the key's delete. */
static parka_status check_twin(const judging *j, uint32_t key, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    if (key_search_flags(j->search, key) & INCOMING_DELETE || !record_index_is_listed(j->plan->target->keys.config))
        return PARKA_OK;
    return err_set(err, PARKA_CORRUPT,
                   "the key %s is in two partitions, which the table's record index cannot express; delete it first",
                   dedupe_show_key(&j->search->incoming->keys, key, shown));
}

static parka_status mark_live_keys(const judging *j, const searched_group *in, parka_error *err) {
    const located_key *found = BUF_ITEMS(&in->found, located_key);
    for (size_t i = 0; i < BUF_COUNT(&in->found, located_key); i++) {
        if (!found[i].live) continue;
        TRY(check_live_key(j, in, found[i].key, err));
        uint8_t *state = &j->states[found[i].key];
        *state |= KEY_LIVE | (key_search_home(j->search, found[i].key) == in->partition ? KEY_AT_HOME : KEY_AWAY);
        if (*state & KEY_AT_HOME && *state & KEY_AWAY) TRY(check_twin(j, found[i].key, err));
    }
    return PARKA_OK;
}

static bool sets_tombstone(uint8_t flags) {
    return flags & INCOMING_DELETE && (!(flags & INCOMING_UNORDERED) || flags & INCOMING_KEEPS_ORDER);
}

/* A write that promises new keys stores every row or fails, so no tombstone holds one of its rows back. */
static bool heeds_tombstones(const staged_input *staged, uint8_t flags) {
    if (staged->options.mode != PARKA_UPSERT || flags & (INCOMING_UNORDERED | INCOMING_FORCED)) return false;
    return flags & INCOMING_DELETE || !staged->options.unique_keys;
}

/* A live key has a tombstone only if another engine put the row back. That matters once the row is deleted again. */
static parka_status find_tombstones(judging *j, arena *a, parka_error *err) {
    const keymap *keys = &j->search->incoming->keys;
    uint8_t *wanted;
    if (!j->plan->tombstones->seen.list.count) return PARKA_OK;

    TRY(ARENA_NEW(a, wanted, keymap_count(keys) + 1, err));
    for (uint32_t key = 0; key < keymap_count(keys); key++) {
        uint8_t flags = key_search_flags(j->search, key);
        wanted[key] = !(j->states[key] & KEY_LIVE) || (flags & INCOMING_DELETE && !sets_tombstone(flags));
    }
    return tombstones_find(j->plan, j->search->scope.at->path, &keys->keys, wanted, a, &j->entries, err);
}

static parka_status mark_held_keys(const judging *j, arena *a, parka_error *err) {
    const key_search *search = j->search;
    const keymap *keys = &search->incoming->keys;
    uint8_t *moves = NULL;
    for (uint32_t key = 0; j->entries && key < keymap_count(keys); key++) {
        uint8_t flags = key_search_flags(search, key);
        if (!heeds_tombstones(j->plan->staged, flags)) continue;
        if (!tombstone_holds(&j->entries[key], &search->incoming->orders, key_search_row(search, key))) continue;

        if (!moves) {
            TRY(ARENA_NEW(a, moves, keymap_count(keys), err));
            TRY(tombstones_mark_moves(j->plan->staged, search->scope.at->path, keys, moves, err));
        }
        if (moves[key] && !(flags & INCOMING_DELETE)) continue;
        j->states[key] |= KEY_LATE | KEY_TAKEN;
        key_search_home(search, key)->late += !(flags & INCOMING_DELETE); /* Deleting what is deleted is not late. */
    }
    return PARKA_OK;
}

/* The table's tombstones decide, so that both table types agree. A delete in a log holds a row back only if they do not
 * know of it, because another engine or an earlier release wrote it. */
static void overrule_logged_deletes(const judging *j, const searched_group *in) {
    for (size_t i = 0; i < BUF_COUNT(&in->found, located_key); i++) {
        located_key *one = BUF_ITEMS(&in->found, located_key) + i;
        if (!one->deleted_at) continue;
        bool expired = one->deleted_at < j->plan->tombstones->seen.list.since;
        bool is_known = j->entries && j->entries[one->key].time >= one->deleted_at;
        if (!expired && !is_known && heeds_tombstones(j->plan->staged, key_search_flags(j->search, one->key))) continue;
        one->wins = true;
        one->tombstone = false;
    }
}

static parka_status change_tombstones(const judging *j, parka_error *err) {
    const incoming_keys *incoming = j->search->incoming;
    buf changes = {.mem = j->plan->target->env->mem};
    uint64_t place = tombstones_place(j->plan->staged, j->search->scope.at->path), word;
    bool may_change = j->entries || j->plan->staged->has_flag;

    for (uint32_t key = 0; may_change && key < keymap_count(&incoming->keys); key++) {
        bool sets = sets_tombstone(key_search_flags(j->search, key)), ends = j->entries && j->entries[key].stands;
        bool row_stays =
            staged_replaces(j->plan->staged) && j->states[key] & KEY_LIVE; /* In a partition that is kept. */
        if (j->states[key] & KEY_LATE || row_stays || (!sets && !ends)) continue;

        tombstone entry = {tombstone_key_of(&incoming->keys.keys, key), place, .stands = sets};
        if (sets) entry.order = tombstone_order_of(&incoming->orders, key_search_row(j->search, key), &word);
        tombstone_put(&changes, &entry);
    }

    parka_status rc = buf_status(&changes, err);
    if (!rc) rc = tombstones_change(j->plan, buf_span(&changes), err);
    buf_clear(&changes);
    return rc;
}

/* Under a global index a row has to beat its key in every partition. A tombstone counts only if no row is live. */
static void mark_late_keys(const judging *j, const searched_group *in) {
    const located_key *found = BUF_ITEMS(&in->found, located_key);
    for (size_t i = 0; i < BUF_COUNT(&in->found, located_key); i++) {
        uint8_t *state = &j->states[found[i].key];
        if (found[i].wins || *state & KEY_LATE || (!found[i].live && *state & KEY_LIVE)) continue;
        *state |= KEY_LATE | KEY_TAKEN;
        in->partition->late += found[i].live || !(key_search_flags(j->search, found[i].key) & INCOMING_DELETE);
    }
}

static tag_decision count_applied(write_counts *counts, const located_key *found, bool deletes) {
    if (!found->live && deletes) return found->tombstone ? APPLY : LEAVE;
    if (deletes) counts->deletes++;
    else if (found->live) counts->updates++;
    else counts->inserts++;
    return APPLY;
}

static tag_decision judge_in_partition(const judging *j, const searched_group *in, const located_key *found,
                                       bool deletes) {
    uint8_t *state = &j->states[found->key];
    if (!found->live && *state) return LEAVE; /* The key lives in another group, or came back in one. */
    *state |= KEY_TAKEN;
    if (found->wins) return count_applied(&in->group->counts, found, deletes);
    *state |= KEY_LATE;
    in->partition->late += found->live || !deletes;
    return LEAVE;
}

/* A tombstone that the row has beaten is evicted too, or it would stand again once the row is deleted. */
static tag_decision judge_in_table(const judging *j, const searched_group *in, const located_key *found, bool deletes) {
    uint8_t *state = &j->states[found->key];
    bool at_home = !deletes && key_search_home(j->search, found->key) == in->partition;
    if (*state & KEY_LATE) return LEAVE;
    if (!found->live && *state & (at_home ? KEY_AT_HOME | KEY_TAKEN : KEY_LIVE)) return LEAVE;
    if (at_home) *state |= KEY_TAKEN;
    in->partition->moved += found->live && !deletes && !(*state & KEY_AT_HOME);
    tag_decision reached = count_applied(&in->group->counts, found, !at_home);
    return reached == APPLY && !at_home && !deletes ? EVICT : reached;
}

static parka_status open_edits(const staged_input *staged, write_group *group, parka_error *err) {
    size_t count = MAX(BUF_COUNT(&group->group_ends, uint64_t), 1);
    TRY(MEM_NEW(staged->target->env->mem, group->edits, count, err));
    group->num_spools = count;
    for (size_t i = 0; i < count; i++)
        group->edits[i] = (spool){.area = &staged->target->spill, .schema = &staged->edit_row};
    return PARKA_OK;
}

static edit_kind kind_of(tag_decision reached, uint8_t flags) {
    if (reached == APPLY && !(flags & INCOMING_DELETE)) return EDIT_PUT;
    return reached == EVICT || flags & INCOMING_UNORDERED ? EDIT_DELETE : EDIT_DELETE_IF_NEWER;
}

static parka_status place_in_group(const judging *j, const searched_group *in, parka_error *err) {
    const write_plan *plan = j->plan;
    const staged_input *staged = plan->staged;
    write_group *group = in->group;
    const located_key *found = BUF_ITEMS(&in->found, located_key);
    const uint64_t *ends = BUF_ITEMS(&group->group_ends, uint64_t);
    /* The compaction will drop a deleted key from the base file, and a key in a log alone is lost to Spark's index. */
    bool compacting = tl_groups_have(&plan->pending.compacting, in->partition->path, group->slice.group->file_id);
    for (size_t i = 0, row_group = 0; i < BUF_COUNT(&in->found, located_key); i++) {
        if (staged->streamed) { /* The key is in a new file already, so its dead copy has to go. */
            group->rewrites = true;
            break;
        }
        uint8_t flags = key_search_flags(j->search, found[i].key);
        tag_decision reached = (staged->scope == KEY_SCOPE_TABLE ? judge_in_table : judge_in_partition)(
            j, in, &found[i], flags & INCOMING_DELETE);
        if (reached == LEAVE) continue;
        if (!group->edits) TRY(open_edits(staged, group, err));
        group->rewrites |= !plan->target->keys.config->mor ||
                           (reached == APPLY && (!found[i].folds || (!found[i].live && compacting)));
        while (found[i].position != KEY_ABSENT && found[i].position >= ends[row_group]) row_group++;
        row_routing placed = {&group->edits[row_group], key_search_row(j->search, found[i].key), found[i].position,
                              kind_of(reached, flags)};
        BUF_PUSH(j->placements, placed);
    }
    return buf_status(j->placements, err);
}

parka_status decide_edits(const key_search *search, buf *placements, uint8_t *is_new, parka_error *err) {
    const write_plan *plan = search->plan;
    const staged_input *staged = plan->staged;
    size_t num_keys = keymap_count(&search->incoming->keys);
    size_t edited = staged_replaces(staged) ? 0 : search->count; /* An overwrite touches no group that it keeps. */
    bool has_tombstones = plan->tombstones && !tombstones_end_untagged(staged);
    judging j = {plan, search, NULL, placements, NULL};
    arena a = {.mem = plan->target->env->mem};
    parka_status rc = PARKA_OK;
    TRY(MEM_NEW(plan->target->env->mem, j.states, num_keys + 1, err));
    for (size_t i = 0; i < search->count; i++) TRY_DONE(mark_live_keys(&j, &search->groups[i], err));
    if (has_tombstones) TRY_DONE(find_tombstones(&j, &a, err));
    TRY_DONE(mark_held_keys(&j, &a, err));
    for (size_t i = 0; has_tombstones && i < edited; i++) overrule_logged_deletes(&j, &search->groups[i]);
    for (size_t i = 0; staged->scope == KEY_SCOPE_TABLE && i < edited; i++) mark_late_keys(&j, &search->groups[i]);
    for (size_t i = 0; i < edited; i++) TRY_DONE(place_in_group(&j, &search->groups[i], err));
    for (uint32_t key = 0; key < num_keys; key++)
        is_new[key_search_row(search, key)] =
            !(j.states[key] & KEY_TAKEN) && !(key_search_flags(search, key) & INCOMING_DELETE);
    if (has_tombstones) rc = change_tombstones(&j, err);
done:
    arena_clear(&a);
    mem_free(j.states);
    return rc;
}
