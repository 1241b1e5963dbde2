/* The record index knows only live keys. A key that a log deleted is still in its base file and has to come back to
 * that group, so the logs that delete are asked too.
 *
 * A row for a live key can go to a log unjudged, or "blind": the greatest ordering value wins however the reader pairs
 * the versions. That spares reading the base file, and costs the count of late rows. */
#include "write/tag/find.h"

#include "index/lookup.h"
#include "write/apply/plan.h"

typedef struct {
    key_search *search;
    index_lookup routes;
    bool adds_keys; /* By the record index, some row is new to its partition. */
    bool may_be_blind;
} searcher;

static bool is_at_home(const searcher *s, uint32_t key) {
    const tl_group_id *holder = index_lookup_holder(&s->routes, key);
    return holder && (!s->search->homes || !strcmp(holder->partition, key_search_home(s->search, key)->path));
}

static bool logs_may_delete(const view_slice *slice) {
    for (size_t i = 0; i < slice->num_logs; i++) {
        const view_file *log = slice->logs[i];
        if (!log->stat || log->stat->num_deletes || log->is_compacted_log || !log->writer->commit->by_parka)
            return true;
    }
    return false;
}

static bool can_be_blind(const searcher *s, const write_group *group, const buf *numbers) {
    if (!s->may_be_blind || (s->adds_keys && apply_may_pack(s->search->plan, group))) return false;
    for (const uint32_t *key = BUF_ITEMS(numbers, uint32_t);
         key < BUF_ITEMS(numbers, uint32_t) + BUF_COUNT(numbers, uint32_t); key++) {
        const tl_group_id *holder = index_lookup_holder(&s->routes, *key);
        uint8_t flags = key_search_flags(s->search, *key);
        if (!holder || tl_group_order(holder, group->slice.group) != 0) return false;
        if (!(flags & INCOMING_UNORDERED) && (flags || !is_at_home(s, *key))) return false;
    }
    return true;
}

static parka_status take_blind(const key_search *search, const buf *numbers, searched_group *out, parka_error *err) {
    out->group->blind = true;
    for (size_t i = 0; i < BUF_COUNT(numbers, uint32_t); i++) {
        located_key one = {BUF_ITEMS(numbers, uint32_t)[i], KEY_ABSENT, .live = true, .wins = true, .folds = true};
        out->group->unjudged |= !(key_search_flags(search, one.key) & INCOMING_UNORDERED);
        BUF_PUSH(&out->found, one);
    }
    return buf_status(&out->found, err);
}

static parka_status search_group(void *self, size_t index, parka_error *err) {
    const searcher *s = self;
    const key_search *search = s->search;
    write_target *target = search->plan->target;
    searched_group *out = &search->groups[index];
    const view_slice *slice = &out->group->slice;
    probe_slice_request request = {slice, search->incoming, &search->incoming->keys,
                                   target->settings.index.kind == INDEX_BUCKET};
    buf numbers = {.mem = target->env->mem};
    keymap some = {.mem = target->env->mem};
    parka_status rc;
    TRY(progress_poll(&target->progress, err));
    if (!index_lookup_into(&s->routes, slice->group, &numbers))
        return probe_slice_keys(&target->reader, &request, &out->found, &out->group->group_ends, err);
    size_t listed = numbers.size;
    if (s->adds_keys && logs_may_delete(slice))
        TRY_DONE(probe_slice_deleted(&target->reader, slice, &search->incoming->keys, &numbers, err));
    TRY_DONE(buf_status(&numbers, err));
    if (!numbers.size) goto done;
    if (numbers.size == listed && can_be_blind(s, out->group, &numbers)) {
        rc = take_blind(search, &numbers, out, err);
        goto done;
    }
    TRY_DONE(index_lookup_pick(&search->incoming->keys, &numbers, &some, err));
    request.keys = &some;
    rc = probe_slice_keys(&target->reader, &request, &out->found, &out->group->group_ends, err);
done:
    keymap_clear(&some);
    buf_clear(&numbers);
    return rc;
}

static parka_status list_groups(key_search *search, parka_error *err) {
    const key_scope *scope = &search->scope;
    size_t count = 0;
    for (size_t i = 0; i < scope->count; i++) count += scope->at[i].num_groups;
    TRY(MEM_NEW(search->plan->target->env->mem, search->groups, count + 1, err));
    for (write_partition *partition = scope->at; partition < scope->at + scope->count; partition++) {
        for (size_t i = 0; i < partition->num_groups; i++)
            search->groups[search->count++] =
                (searched_group){partition, &partition->groups[i], {.mem = search->plan->target->env->mem}};
    }
    return PARKA_OK;
}

parka_status key_search_run(key_search *search, parka_error *err) {
    const write_plan *plan = search->plan;
    const write_target *target = plan->target;
    const staged_input *staged = plan->staged;
    const tbl_config *config = target->keys.config;
    const keymap *keys = &search->incoming->keys;
    tbl_index index = target->settings.index;
    searcher s = {.search = search};
    TRY(list_groups(search, err));
    if (!search->count) return PARKA_OK;
    if (index.kind == INDEX_RECORD && config->partition_fields.count && staged->scope != KEY_SCOPE_TABLE)
        index.kind = INDEX_PROBE; /* The rows come from a scan, which has said where each is. */
    parka_status rc = index_lookup_find(&target->reader, &index, &plan->view, keys, &s.routes, err);
    if (s.routes.kind == INDEX_RECORD) {
        for (uint32_t key = 0; !rc && !s.adds_keys && key < keymap_count(keys); key++)
            s.adds_keys = !is_at_home(&s, key);
        s.may_be_blind = search->whole && config->mor && !tbl_readers_may_misorder_deletes(config) &&
                         !config->partial && !config->cdc && !staged->renewed.count &&
                         (staged->options.mode == PARKA_UPSERT || staged->options.mode == PARKA_DELETE_KEYS);
    }
    if (!rc) rc = pool_for(target->env->pool, search->count, search_group, &s, err);
    index_lookup_clear(&s.routes);
    return rc;
}

void key_search_clear(key_search *search) {
    for (size_t i = 0; i < search->count; i++) buf_clear(&search->groups[i].found);
    mem_free(search->groups);
}
