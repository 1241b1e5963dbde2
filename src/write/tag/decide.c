/* A key may have been found in several file groups: live in one or, under a global index, in more, and deleted in
 * others. So each key has a state of KEY_ flags, and decide_edits goes over what was found in passes. It marks the live
 * keys, then the rows that lose, and only then decides each edit. */
#include "write/tag/decide.h"

#include <assert.h>

#include "index/record_index.h"
#include "write/tag/dedupe.h"
#include "write/tag/route.h"
#include "write/tombstones.h"

enum {
    KEY_LIVE = 1,
    KEY_AT_HOME = 2, /* It is live in the row's own partition. */
    KEY_TAKEN = 4,   /* A file group has dealt with the row. */
    KEY_LATE = 8,    /* The incoming row lost. */
    KEY_AWAY = 16,   /* It is live in another partition. */
};

/* What happens to a key in one file group that has it. */
typedef enum {
    TAG_LEAVE,
    TAG_APPLY, /* The incoming row or delete becomes an edit here. */
    TAG_EVICT, /* The key is deleted here, because its row moves to another partition. */
} tag_decision;

typedef struct {
    const write_plan *plan;
    const key_search *search;
    uint8_t *states; /* For each key. */
    row_routings *placements;
    const tombstone *entries; /* For each key, what the table's tombstones say of it. NULL if there are none. */
} decider;

static parka_status check_live_key(const decider *self, const searched_file_group *searched, uint32_t key,
                                   parka_error *err) {
    const staged_input *staged = self->plan->staged;
    const keymap *keys = &self->search->incoming->keys;
    uint8_t flags = key_search_flags(self->search, key);
    if (staged->options.mode == PARKA_APPEND ||
        (staged->options.unique_keys && !(flags & (INCOMING_DELETE | INCOMING_FORCED))))
        return dedupe_refuse_key(staged, keys, key, "is already in the table", err);
    if (flags & INCOMING_DELETE || key_search_home(self->search, key) == searched->partition) return PARKA_OK;
    if (!staged_replaces(staged)) return PARKA_OK;

    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the key %s is in partition '%s', which is not overwritten, and a key is unique in the whole table; "
                   "an upsert moves a row",
                   dedupe_show_key(keys, key, shown), searched->partition->path);
}

/* The key is live both in its row's partition and in another. Deleting the other copy would look to the record index
 * like the key's delete. */
static parka_status check_duplicate(const decider *self, uint32_t key, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    if (key_search_flags(self->search, key) & INCOMING_DELETE ||
        !record_index_is_listed(self->plan->target->keys.config))
        return PARKA_OK;
    return err_set(err, PARKA_CORRUPT,
                   "the key %s is in two partitions, which the table's record index cannot express; delete it first",
                   dedupe_show_key(&self->search->incoming->keys, key, shown));
}

static parka_status mark_live_keys(const decider *self, const searched_file_group *searched, parka_error *err) {
    const located_key *found = searched->found.at;
    for (size_t i = 0; i < searched->found.count; i++) {
        if (!found[i].live) continue;
        TRY(check_live_key(self, searched, found[i].key, err));
        uint8_t *state = &self->states[found[i].key];
        *state |=
            KEY_LIVE | (key_search_home(self->search, found[i].key) == searched->partition ? KEY_AT_HOME : KEY_AWAY);
        if (*state & KEY_AT_HOME && *state & KEY_AWAY) TRY(check_duplicate(self, found[i].key, err));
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
static parka_status find_tombstones(decider *self, arena *a, parka_error *err) {
    const keymap *keys = &self->search->incoming->keys;
    uint8_t *wanted;
    if (!self->plan->tombstones->seen.list.count) return PARKA_OK;

    TRY(ARENA_NEW(a, wanted, keymap_count(keys) + 1, err));
    for (uint32_t key = 0; key < keymap_count(keys); key++) {
        uint8_t flags = key_search_flags(self->search, key);
        wanted[key] = !(self->states[key] & KEY_LIVE) || (flags & INCOMING_DELETE && !sets_tombstone(flags));
    }
    return tombstones_find(self->plan, self->search->scope.at->path, &keys->keys, wanted, a, &self->entries, err);
}

static parka_status mark_keys_under_tombstones(const decider *self, arena *a, parka_error *err) {
    const key_search *search = self->search;
    const keymap *keys = &search->incoming->keys;
    uint8_t *moves = NULL;
    for (uint32_t key = 0; self->entries && key < keymap_count(keys); key++) {
        uint8_t flags = key_search_flags(search, key);
        if (!heeds_tombstones(self->plan->staged, flags)) continue;
        if (!tombstone_holds(&self->entries[key], &search->incoming->orders, key_search_row(search, key))) continue;

        if (!moves) {
            TRY(ARENA_NEW(a, moves, keymap_count(keys), err));
            TRY(tombstones_mark_moves(self->plan->staged, search->scope.at->path, keys, moves, err));
        }
        if (moves[key] && !(flags & INCOMING_DELETE)) continue;
        self->states[key] |= KEY_LATE | KEY_TAKEN;
        key_search_home(search, key)->late += !(flags & INCOMING_DELETE); /* Deleting what is deleted is not late. */
    }
    return PARKA_OK;
}

/* The table's tombstones decide, so that both table types agree. A delete in a log holds a row back only if they do not
 * know of it, because another engine or an earlier release wrote it. */
static void overrule_logged_deletes(const decider *self, const searched_file_group *searched) {
    for (size_t i = 0; i < searched->found.count; i++) {
        located_key *one = searched->found.at + i;
        if (!one->deleted_at) continue;
        bool expired = one->deleted_at < self->plan->tombstones->seen.list.since;
        bool is_known = self->entries && self->entries[one->key].time >= one->deleted_at;
        if (!expired && !is_known && heeds_tombstones(self->plan->staged, key_search_flags(self->search, one->key)))
            continue;
        one->wins = true;
        one->tombstone = false;
    }
}

static parka_status change_tombstones(const decider *self, parka_error *err) {
    const incoming_keys *incoming = self->search->incoming;
    buf changes = {.mem = self->plan->target->env->mem};
    uint64_t place = tombstones_place(self->plan->staged, self->search->scope.at->path), word;
    bool may_change = self->entries || self->plan->staged->has_flag;

    for (uint32_t key = 0; may_change && key < keymap_count(&incoming->keys); key++) {
        bool sets = sets_tombstone(key_search_flags(self->search, key)),
             ends = self->entries && self->entries[key].stands;
        bool row_stays =
            staged_replaces(self->plan->staged) && self->states[key] & KEY_LIVE; /* In a partition that is kept. */
        if (self->states[key] & KEY_LATE || row_stays || (!sets && !ends)) continue;

        tombstone entry = {tombstone_key_of(&incoming->keys.keys, key), place, .stands = sets};
        if (sets) entry.order = tombstone_order_of(&incoming->orders, key_search_row(self->search, key), &word);
        tombstone_put(&changes, &entry);
    }

    parka_status rc = buf_status(&changes, err);
    if (!rc) rc = tombstones_change(self->plan, buf_span(&changes), err);
    buf_clear(&changes);
    return rc;
}

/* Under a global index a row has to beat its key in every partition. A tombstone counts only if no row is live. */
static void mark_late_keys(const decider *self, const searched_file_group *searched) {
    const located_key *found = searched->found.at;
    for (size_t i = 0; i < searched->found.count; i++) {
        uint8_t *state = &self->states[found[i].key];
        if (found[i].wins || *state & KEY_LATE || (!found[i].live && *state & KEY_LIVE)) continue;
        *state |= KEY_LATE | KEY_TAKEN;
        searched->partition->late += found[i].live || !(key_search_flags(self->search, found[i].key) & INCOMING_DELETE);
    }
}

static tag_decision count_applied(write_counts *counts, const located_key *found, bool deletes) {
    if (!found->live && deletes) return found->tombstone ? TAG_APPLY : TAG_LEAVE;
    if (deletes) counts->deletes++;
    else if (found->live) counts->updates++;
    else counts->inserts++;
    return TAG_APPLY;
}

static tag_decision decide_in_partition(const decider *self, const searched_file_group *searched,
                                        const located_key *found, bool deletes) {
    uint8_t *state = &self->states[found->key];
    if (!found->live && *state) return TAG_LEAVE; /* The key lives in another file group, or came back in one. */
    *state |= KEY_TAKEN;
    if (found->wins) return count_applied(&searched->file_group->counts, found, deletes);
    *state |= KEY_LATE;
    searched->partition->late += found->live || !deletes;
    return TAG_LEAVE;
}

/* A tombstone that the row has beaten is evicted too, or it would stand again once the row is deleted. */
static tag_decision decide_in_table(const decider *self, const searched_file_group *searched, const located_key *found,
                                    bool deletes) {
    uint8_t *state = &self->states[found->key];
    bool at_home = !deletes && key_search_home(self->search, found->key) == searched->partition;
    if (*state & KEY_LATE) return TAG_LEAVE;
    if (!found->live && *state & (at_home ? KEY_AT_HOME | KEY_TAKEN : KEY_LIVE)) return TAG_LEAVE;
    if (at_home) *state |= KEY_TAKEN;
    searched->partition->moved += found->live && !deletes && !(*state & KEY_AT_HOME);
    tag_decision decision = count_applied(&searched->file_group->counts, found, !at_home);
    return decision == TAG_APPLY && !at_home && !deletes ? TAG_EVICT : decision;
}

static parka_status open_edits(const staged_input *staged, write_file_group *file_group, parka_error *err) {
    size_t count = MAX(file_group->row_group_ends.count, 1);
    TRY(MEM_NEW(staged->target->env->mem, file_group->edits, count, err));
    file_group->num_spools = count;
    for (size_t i = 0; i < count; i++)
        file_group->edits[i] = (spool){.area = &staged->target->spill, .schema = &staged->edit_row};
    return PARKA_OK;
}

static edit_kind kind_of(tag_decision decision, uint8_t flags) {
    if (decision == TAG_APPLY && !(flags & INCOMING_DELETE)) return EDIT_PUT;
    return decision == TAG_EVICT || flags & INCOMING_UNORDERED ? EDIT_DELETE : EDIT_DELETE_IF_NEWER;
}

static bool needs_new_base_file(const write_target *target, tag_decision decision, const located_key *key,
                                bool compaction_pending) {
    if (!target->keys.config->mor) return true;
    if (decision != TAG_APPLY) return false;

    /* A reader that merged this row from a log would keep another version. */
    if (!key->log_merge_agrees) return true;

    if (key->live || !compaction_pending) return false;

    /* The compaction will drop the deleted key, and Spark's index cannot find a key that only a log has, unless by
     * its bucket. Or it will put the key's old row in a base file, which an ordered delete shows that this row beats.
     */
    return !target->settings.non_blocking || (target->keys.order_type && !key->tombstone);
}

static parka_status place_in_file_group(const decider *self, const searched_file_group *searched, parka_error *err) {
    const write_plan *plan = self->plan;
    const staged_input *staged = plan->staged;
    write_file_group *file_group = searched->file_group;
    const located_key *found = searched->found.at;
    const uint64_t *ends = file_group->row_group_ends.at;
    bool compaction_pending =
        tl_file_groups_have(&plan->pending.compacting, searched->partition->path, file_group->slice.group->file_id);
    for (size_t i = 0, row_group = 0; i < searched->found.count; i++) {
        if (staged->streamed) { /* The key is in a new file already, so its dead copy has to go. */
            file_group->rewrites = true;
            break;
        }

        uint8_t flags = key_search_flags(self->search, found[i].key);
        tag_decision decision = (staged->scope == KEY_SCOPE_TABLE ? decide_in_table : decide_in_partition)(
            self, searched, &found[i], flags & INCOMING_DELETE);
        if (decision == TAG_LEAVE) continue;

        if (!file_group->edits) TRY(open_edits(staged, file_group, err));
        file_group->rewrites |= needs_new_base_file(plan->target, decision, &found[i], compaction_pending);

        /* A compaction may put the key's winner in a base file, and leave a loser behind in the logs. */
        bool may_come_to_lose = found[i].is_logged && compaction_pending && plan->target->keys.order_type;
        file_group->needs_whole_rows |= found[i].logs_lose || may_come_to_lose;

        /* The keys come in the order of the base file, so the row group only moves forward. */
        while (found[i].position != KEY_ABSENT && found[i].position >= ends[row_group]) row_group++;
        assert(row_group < file_group->num_spools);
        row_routing placed = {&file_group->edits[row_group], key_search_row(self->search, found[i].key),
                              found[i].position, kind_of(decision, flags)};
        VEC_PUSH(self->placements, placed);
    }
    return VEC_STATUS(self->placements, err);
}

parka_status decide_edits(const key_search *search, row_routings *placements, uint8_t *is_new, parka_error *err) {
    const write_plan *plan = search->plan;
    const staged_input *staged = plan->staged;
    size_t num_keys = keymap_count(&search->incoming->keys);
    size_t edited = staged_replaces(staged) ? 0 : search->count; /* An overwrite touches no file group that it keeps. */
    bool has_tombstones = plan->tombstones && !tombstones_end_untagged(staged);
    decider self = {plan, search, NULL, placements, NULL};
    arena a = {.mem = plan->target->env->mem};
    parka_status rc = PARKA_OK;
    TRY(MEM_NEW(plan->target->env->mem, self.states, num_keys + 1, err));

    /* Find out which incoming rows lose. */
    for (size_t i = 0; i < search->count; i++) TRY_DONE(mark_live_keys(&self, &search->file_groups[i], err));
    if (has_tombstones) TRY_DONE(find_tombstones(&self, &a, err));
    TRY_DONE(mark_keys_under_tombstones(&self, &a, err));
    for (size_t i = 0; has_tombstones && i < edited; i++) overrule_logged_deletes(&self, &search->file_groups[i]);
    for (size_t i = 0; staged->scope == KEY_SCOPE_TABLE && i < edited; i++)
        mark_late_keys(&self, &search->file_groups[i]);

    /* The winners become edits where a file group takes them, and new rows otherwise. */
    for (size_t i = 0; i < edited; i++) TRY_DONE(place_in_file_group(&self, &search->file_groups[i], err));
    for (uint32_t key = 0; key < num_keys; key++)
        is_new[key_search_row(search, key)] =
            !(self.states[key] & KEY_TAKEN) && !(key_search_flags(search, key) & INCOMING_DELETE);
    if (has_tombstones) rc = change_tombstones(&self, err);
done:
    arena_clear(&a);
    mem_free(self.states);
    return rc;
}
