/* The record index knows only live keys. A key that a log deleted is still in its base file, and has to come back to
 * that file group. So where the index lacks a key, the logs that may hold deletes are read too.
 *
 * If the index says where a key is live, its row can go to a log without being compared with the stored one. Such a
 * write is called blind. It is safe because the greatest ordering value wins however a reader pairs the versions. It
 * spares reading the base file, at the price of not knowing how many rows were late. */
#include "write/tag/find.h"

#include "index/lookup.h"
#include "table/config/shared_settings.h"
#include "write/apply/plan.h"
#include "write/tag/stored_keys.h"

/* Asking the record index for one key costs as much as searching so many bytes of base files. In a small table either
 * is quick. */
#define BYTES_PER_INDEXED_KEY ((uint64_t)64 << 10)
#define LEAST_BYTES_TO_COMPARE ((uint64_t)16 << 20)

typedef struct {
    key_search *search;
    read_context reader;
    index_lookup lookup;
    bool adds_keys; /* By the record index, some row is new to its partition. */
    bool may_be_blind;
} searcher;

static bool is_at_home(const searcher *self, uint32_t key) {
    const tl_file_group_id *holder = index_lookup_holder(&self->lookup, key);
    return holder && (!self->search->homes || !strcmp(holder->partition, key_search_home(self->search, key)->path));
}

static bool logs_may_delete(const view_slice *slice) {
    for (size_t i = 0; i < slice->num_logs; i++) {
        const view_file *log = slice->logs[i];
        if (!log->stat || log->stat->num_deletes || log->is_compacted_log || !log->writer->commit->by_parka)
            return true;
    }
    return false;
}

static bool can_be_blind(const searcher *self, const write_file_group *file_group, const key_numbers *numbers) {
    if (!self->may_be_blind || (self->adds_keys && apply_may_pack(self->search->plan, file_group))) return false;
    for (const uint32_t *key = numbers->at; key < numbers->at + numbers->count; key++) {
        const tl_file_group_id *holder = index_lookup_holder(&self->lookup, *key);
        uint8_t flags = key_search_flags(self->search, *key);
        if (!holder || tl_file_group_order(holder, file_group->slice.group) != 0) return false;
        if (!(flags & INCOMING_UNORDERED) && (flags || !is_at_home(self, *key))) return false;
    }
    return true;
}

static parka_status take_blind(const key_search *search, const key_numbers *numbers, searched_file_group *out,
                               parka_error *err) {
    out->file_group->blind = true;
    for (size_t i = 0; i < numbers->count; i++) {
        located_key one = {numbers->at[i], KEY_ABSENT, .live = true, .wins = true, .log_merge_agrees = true};
        out->file_group->may_have_late_rows |= !(key_search_flags(search, one.key) & INCOMING_UNORDERED);
        VEC_PUSH(&out->found, one);
    }
    return VEC_STATUS(&out->found, err);
}

static parka_status search_file_group(void *context, size_t index, parka_error *err) {
    const searcher *self = context;
    const key_search *search = self->search;
    write_target *target = search->plan->target;
    searched_file_group *out = &search->file_groups[index];
    const view_slice *slice = &out->file_group->slice;
    probe_slice_request request = {slice, search->incoming, &search->incoming->keys,
                                   target->settings.index.kind == INDEX_BUCKET};
    key_numbers numbers = {.mem = target->env->mem};
    keymap picked = {.mem = target->env->mem};
    parka_status rc;
    TRY(progress_poll(&target->progress, err));
    if (!index_lookup_into(&self->lookup, slice->group, &numbers))
        return probe_slice_keys(&self->reader, &request, &out->found, &out->file_group->row_group_ends, err);

    /* The index named some keys. Add those that the logs have deleted, which it no longer knows. */
    size_t listed = numbers.count;
    if (self->adds_keys && logs_may_delete(slice))
        TRY_DONE(probe_slice_deleted(&self->reader, slice, &search->incoming->keys, &numbers, err));
    TRY_DONE(VEC_STATUS(&numbers, err));
    if (!numbers.count) goto done;

    if (numbers.count == listed && can_be_blind(self, out->file_group, &numbers)) {
        rc = take_blind(search, &numbers, out, err);
        goto done;
    }
    TRY_DONE(index_lookup_pick(&search->incoming->keys, &numbers, &picked, err));
    request.keys = &picked;
    rc = probe_slice_keys(&self->reader, &request, &out->found, &out->file_group->row_group_ends, err);
done:
    keymap_clear(&picked);
    VEC_CLEAR(&numbers);
    return rc;
}

static parka_status list_file_groups(key_search *search, parka_error *err) {
    const key_scope *scope = &search->scope;
    size_t count = 0;
    for (size_t i = 0; i < scope->count; i++) count += scope->at[i].num_file_groups;
    TRY(MEM_NEW(search->plan->target->env->mem, search->file_groups, count + 1, err));
    for (write_partition *partition = scope->at; partition < scope->at + scope->count; partition++) {
        for (size_t i = 0; i < partition->num_file_groups; i++)
            search->file_groups[search->count++] =
                (searched_file_group){partition, &partition->file_groups[i], {.mem = search->plan->target->env->mem}};
    }
    return PARKA_OK;
}

static bool write_may_be_blind(const staged_input *staged) {
    const tbl_config *config = staged->target->keys.config;
    bool goes_to_logs = config->mor && !staged->renewed.count;
    bool needs_stored_rows =
        config->partial || staged->partial.is_lacking || config->cdc || tbl_readers_may_misorder_deletes(config);
    bool replaces_by_key = staged->options.mode == PARKA_UPSERT || staged->options.mode == PARKA_DELETE_KEYS;
    bool may_follow_partial_rows = props_get(&staged->target->state->config.props, PROP_HAS_PARTIAL_LOGS);
    return goes_to_logs && !may_follow_partial_rows && replaces_by_key && !needs_stored_rows;
}

static parka_status take_stored_key(void *context, size_t slice, const located_key *found, parka_error *err) {
    located_keys *list = &((key_search *)context)->file_groups[slice].found;
    VEC_PUSH(list, *found);
    return VEC_STATUS(list, err);
}

/* For each key the record index inflates a block, so with many keys it reads most of itself. Searching the files is
 * then cheaper if their keys are integers, or will stay in memory. It also gives exact counts. */
static bool files_are_cheaper_than_index(const key_search *search) {
    const write_target *target = search->plan->target;
    const tbl_state *state = target->state;
    uint64_t bytes = 0;
    for (size_t i = 0; i < search->count; i++) {
        const view_file *base = search->file_groups[i].file_group->slice.base;
        bytes += base ? base->size : 0;
    }

    bool stay_in_memory = state->is_kept_open && state->config.mor && state->key_caching != KEY_CACHING_NEVER &&
                          bytes <= budget_file_cache(target->env->mem);
    bool are_many =
        bytes >= LEAST_BYTES_TO_COMPARE && bytes <= keymap_count(&search->incoming->keys) * BYTES_PER_INDEXED_KEY;
    return are_many && !store_is_remote(target->env->store) &&
           (target->keys.type == &keymap_integers || stay_in_memory);
}

parka_status key_search_run(key_search *search, parka_error *err) {
    const write_plan *plan = search->plan;
    const write_target *target = plan->target;
    const staged_input *staged = plan->staged;
    const tbl_config *config = target->keys.config;
    const keymap *keys = &search->incoming->keys;
    tbl_index index = target->settings.index;
    searcher self = {.search = search, .reader = read_context_for(&target->reader, SEARCH_TO_WRITE)};
    TRY(list_file_groups(search, err));
    if (!search->count) return PARKA_OK;
    if (plan->stored_keys) {
        stored_keys_search among = {plan->stored_keys, search->count, search->incoming, false, take_stored_key, search};
        return stored_keys_locate(&target->reader, &among, err);
    }

    if (index.kind == INDEX_RECORD && config->partition_fields.count && staged->scope != KEY_SCOPE_TABLE)
        index.kind = INDEX_PROBE; /* The rows come from a scan, which has said where each is. */
    if (index.kind == INDEX_RECORD && files_are_cheaper_than_index(search)) index.kind = INDEX_PROBE;
    parka_status rc = index_lookup_find(&target->reader, &index, &plan->view, keys, &self.lookup, err);
    if (self.lookup.kind == INDEX_RECORD) {
        for (uint32_t key = 0; !rc && !self.adds_keys && key < keymap_count(keys); key++)
            self.adds_keys = !is_at_home(&self, key);
        self.may_be_blind = search->has_all_keys && write_may_be_blind(staged);
    }
    if (!rc) rc = pool_for(target->env->pool, search->count, search_file_group, &self, err);
    index_lookup_clear(&self.lookup);
    return rc;
}

void key_search_clear(key_search *search) {
    for (size_t i = 0; i < search->count; i++) VEC_CLEAR(&search->file_groups[i].found);
    mem_free(search->file_groups);
}
