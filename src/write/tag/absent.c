#include "write/tag/absent.h"

#include "column/shard.h"
#include "util/budget.h"
#include "util/vec.h"
#include "write/overlap.h"
#include "write/tag/dedupe.h"
#include "write/tag/distinct.h"
#include "write/tag/stored_keys.h"

#define BYTES_PER_KEY 48 /* Of the hash table and the list of sets, with room to grow. */
#define LEAST_SHARD_BYTES ((uint64_t)1 << 20)
#define MOST_SHARD_BYTES ((uint64_t)2 << 30)
#define MOST_SHARDS 1024
#define LEAST_KEYS_TO_SHARE ((uint64_t)64 << 10)
#define KEYS_IN_CACHE ((uint64_t)16 << 10) /* A hash table of so many stays in the processor's cache. */
#define FILE_BYTES_PER_KEY 64              /* Probing this much of a file costs about what hashing one key does. */

/* ---- Collecting ---- */

parka_status absent_collect(const key_search *search, parka_error *err) {
    const keymap *keys = &search->incoming->keys;
    spool *absent = &search->scope.at->absent_keys;
    uint8_t *is_absent;
    TRY(MEM_NEW(keys->mem, is_absent, keymap_count(keys) + MEM_SLACK, err));
    memset(is_absent, 1, keymap_count(keys));
    for (const searched_file_group *searched = search->file_groups; searched < search->file_groups + search->count;
         searched++) {
        const located_key *found = searched->found.at;
        for (size_t i = 0; i < searched->found.count; i++) is_absent[found[i].key] &= !found[i].live;
    }

    /* Where logs may overlap, a new row meets the other writer's in its bucket. A delete of an absent key is in no log.
     */
    bool only_deletes = overlap_is_allowed(search->plan->target);
    for (uint32_t key = 0; only_deletes && key < keymap_count(keys); key++)
        is_absent[key] &= (key_search_flags(search, key) & INCOMING_DELETE) != 0;

    parka_status rc = PARKA_OK;
    size_t count = col_count_marked(is_absent, keymap_count(keys));
    if (!count) goto done;
    TRY_DONE(spool_open_tail(absent, err));
    TRY_DONE(col_append_selected(absent->tail.children, &keys->keys, is_absent, err));
    TRY_DONE(col_commit_rows(&absent->tail, count, NULL, err));
    rc = spool_shelve(absent, err);
done:
    mem_free(is_absent);
    return rc;
}

/* ---- Finding ---- */

/* A shard has the keys of one range of hashes, each with the number of its set. */
enum { SHARD_KEY, SHARD_SET, SHARD_COLUMNS };

typedef struct {
    const absent_search *search;
    col_field columns[SHARD_COLUMNS], row;
    size_t num_shards;
    spool *shards;
    atomic_bool found;
} shard_set;

typedef struct {
    shard_set *all;
    incoming_keys incoming; /* No version is compared, so every key has the same blank row. */
    VEC(uint32_t) sets;     /* For each key, the number of its set. Only in a search for crossing keys. */
} loaded_shard;

typedef VEC(absent_set) set_list;
typedef VEC(view_slice) slice_vec;

static uint64_t room_bytes(const mem_pool *mem) {
    return MIN(MAX(budget_absent_keys(mem), LEAST_SHARD_BYTES), MOST_SHARD_BYTES);
}

static parka_status scatter_run(shard_set *all, uint32_t set, const col_array *run, spool *const *shards,
                                parka_error *err) {
    const staged_input *staged = all->search->plan->staged;
    const write_target *target = staged->target;
    col_array rows;
    parka_status rc;
    TRY_DONE(col_init_sparse(target->env->mem, &all->row, run->length, &rows, err));
    TRY_DONE(dedupe_keys_of(staged, run, &rows.children[SHARD_KEY], err));
    TRY_DONE(col_init(target->env->mem, &all->columns[SHARD_SET], &rows.children[SHARD_SET], err));
    TRY_DONE(col_append_repeated(&rows.children[SHARD_SET], (span){(uint8_t *)&set, sizeof set}, run->length, err));

    key_split split = {.rule = SPLIT_BY_HIGH_BITS, .num_ranges = all->num_shards};
    rc = key_split_scatter(split, &rows, &rows.children[SHARD_KEY], shards, err);
done:
    col_clear(&rows);
    return rc;
}

static parka_status scatter_keys(shard_set *all, parka_error *err) {
    const absent_search *search = all->search;
    spool *shards[MOST_SHARDS];
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < all->num_shards; i++) {
        all->shards[i] = (spool){.area = &search->plan->target->spill, .schema = &all->row};
        shards[i] = &all->shards[i];
    }

    for (uint32_t set = 0; !rc && set < search->num_sets; set++) {
        spool_reader reader = {.from = search->sets[set].keys};
        const col_array *run;
        while (!rc && !(rc = spool_next(&reader, &run, err)) && run) rc = scatter_run(all, set, run, shards, err);
        spool_reader_clear(&reader);
        if (!rc) rc = progress_poll(&search->plan->target->progress, err);
    }
    for (size_t i = 0; !rc && i < all->num_shards; i++) rc = spool_seal(&all->shards[i], err);
    return rc;
}

/* The rows may be repeats of one key, so they do not say how many keys to expect. A search for crossing keys ends at
 * the first repeat. */
static parka_status load_shard(loaded_shard *shard, const spool *rows, parka_error *err) {
    incoming_keys *incoming = &shard->incoming;
    spool_reader reader = {.from = rows};
    const col_array *run;
    size_t expected = (size_t)MIN(rows->rows, room_bytes(shard->sets.mem) / BYTES_PER_KEY);
    parka_status rc = keymap_reserve(&incoming->keys, expected, err);
    while (!rc && !shard->all->found && !(rc = spool_next(&reader, &run, err)) && run) {
        rc = keymap_add(&incoming->keys, &run->children[SHARD_KEY], NULL, err);
        if (rc || !shard->all->search->crossing) continue;
        VEC_APPEND(&shard->sets, COL_VALUES(&run->children[SHARD_SET], uint32_t), run->length);
        if (keymap_count(&incoming->keys) < shard->sets.count) shard->all->found = true;
    }
    spool_reader_clear(&reader);
    if (rc) return rc;

    size_t count = keymap_count(&incoming->keys);
    uint32_t *winners = shard->all->search->num_slices ? VEC_EXTEND(&incoming->winners, count) : NULL;
    if (winners) memset(winners, 0, count * sizeof *winners);
    buf_put_byte(&incoming->flags, INCOMING_UNORDERED);
    return shard->sets.failed || incoming->winners.failed || incoming->flags.failed ? err_memory(err) : PARKA_OK;
}

static bool counts_as_found(const loaded_shard *shard, const view_slice *slice, const located_key *found) {
    const absent_search *search = shard->all->search;
    if (!search->crossing) return true;
    if (!strcmp(search->sets[shard->sets.at[found->key]].partition, slice->group->partition)) return false;

    /* A deleted row may stay behind in another partition, unless a streamed file has its key. */
    return found->live || found->tombstone || search->plan->staged->streamed;
}

static parka_status locate_in(const loaded_shard *shard, const view_slice *slice, bool *out_found, parka_error *err) {
    probe_slice_request request = {slice, &shard->incoming, &shard->incoming.keys, .keeps_log_keys = true};
    located_keys found = {.mem = shard->sets.mem};
    row_group_bounds row_group_ends = {.mem = found.mem};
    parka_status rc = probe_slice_keys(shard->all->search->reader, &request, &found, &row_group_ends, err);
    *out_found = false;
    for (size_t i = 0; !rc && !*out_found && i < found.count; i++)
        *out_found = counts_as_found(shard, slice, found.at + i);
    VEC_CLEAR(&found);
    VEC_CLEAR(&row_group_ends);
    return rc;
}

/* A writer with a global index puts a new key in a base file, since Spark's index would not find it in a log. */
static bool base_has_every_key(const absent_search *search, const view_slice *slice) {
    if (!search->crossing || !search->plan->staged->keys_are_unique || !slice->base) return false;
    for (size_t i = 0; i < slice->num_logs; i++) {
        if (slice->logs[i]->stat && slice->logs[i]->stat->num_inserts) return false;
    }
    return true;
}

static parka_status probe_slice(void *self, size_t index, parka_error *err) {
    const loaded_shard *shard = self;
    const absent_search *search = shard->all->search;
    const view_slice *slice = &search->slices[index];
    bool found = true;
    if (shard->all->found) return PARKA_OK;
    TRY(progress_poll(&search->plan->target->progress, err));

    if (slice->num_logs && base_has_every_key(search, slice))
        TRY(locate_in(shard, &(view_slice){.group = slice->group, .base = slice->base}, &found, err));
    if (found) TRY(locate_in(shard, slice, &found, err));
    if (found) shard->all->found = true;
    return PARKA_OK;
}

static parka_status take_stored_key(void *self, size_t slice, const located_key *found, parka_error *err) {
    const loaded_shard *shard = self;
    (void)err;
    if (counts_as_found(shard, &shard->all->search->slices[slice], found)) shard->all->found = true;
    return PARKA_OK;
}

static parka_status search_slices(loaded_shard *shard, parka_error *err) {
    const absent_search *search = shard->all->search;
    stored_keys_search among = {
        search->stored_keys, search->num_slices, &shard->incoming, true, take_stored_key, shard};
    return search->stored_keys ? stored_keys_locate(search->reader, &among, err)
                               : pool_for(search->reader->env->pool, search->num_slices, probe_slice, shard, err);
}

static parka_status search_shard(void *self, size_t index, parka_error *err) {
    shard_set *all = self;
    const tbl_env *env = all->search->plan->target->env;
    loaded_shard shard = {
        all, {.keys.mem = env->mem, .winners.mem = env->mem, .flags.mem = env->mem}, {.mem = env->mem}};
    if (all->found || !all->shards[index].rows) return PARKA_OK;

    parka_status rc = load_shard(&shard, &all->shards[index], err);
    spool_clear(&all->shards[index]);
    if (!rc && !all->found) rc = search_slices(&shard, err);
    incoming_keys_clear(&shard.incoming);
    VEC_CLEAR(&shard.sets);
    return rc;
}

/* Each shard reads the slices again, so there are more than memory demands only where hashing is most of the work. */
static size_t count_shards(const absent_search *search, bool *out_side_by_side) {
    const tbl_env *env = search->plan->target->env;
    uint64_t keys = 0, key_bytes = 0, file_bytes = 0;
    for (const absent_set *set = search->sets; set < search->sets + search->num_sets; set++) {
        keys += set->keys->rows;
        key_bytes += set->keys->bytes;
    }
    for (size_t i = 0; i < search->num_slices; i++) file_bytes += view_slice_bytes(&search->slices[i]);
    if (search->stored_keys) file_bytes = search->stored_keys->bytes;

    uint64_t shards = (keys * BYTES_PER_KEY + key_bytes) / room_bytes(env->mem) + 1;
    if (!file_bytes) shards = MAX(shards, MIN(keys / KEYS_IN_CACHE, MOST_SHARDS) / pool_threads(env->pool));
    *out_side_by_side = keys >= LEAST_KEYS_TO_SHARE && file_bytes <= keys * FILE_BYTES_PER_KEY &&
                        shards * pool_threads(env->pool) <= MOST_SHARDS;
    return (size_t)MIN(*out_side_by_side ? shards * pool_threads(env->pool) : shards, MOST_SHARDS);
}

parka_status absent_find(const absent_search *search, bool *out_found, parka_error *err) {
    const tbl_env *env = search->plan->target->env;
    bool side_by_side, all_differ = false;
    *out_found = false;
    if (search->crossing && !search->num_slices && !search->stored_keys)
        TRY(distinct_prove(search->plan->staged, search->sets, search->num_sets, budget_absent_keys(env->mem),
                           &all_differ, err));
    if (all_differ) return PARKA_OK;

    shard_set all = {.search = search,
                     .columns = {*search->plan->target->keys.type, {.name = "set", .kind = COL_INT32}},
                     .row = {.name = "", .kind = COL_STRUCT, .num_children = SHARD_COLUMNS, .children = all.columns},
                     .num_shards = count_shards(search, &side_by_side)};
    TRY(MEM_NEW(env->mem, all.shards, all.num_shards, err));

    parka_status rc = scatter_keys(&all, err);
    if (!rc) rc = pool_for(side_by_side ? env->pool : NULL, all.num_shards, search_shard, &all, err);
    for (size_t i = 0; i < all.num_shards; i++) spool_clear(&all.shards[i]);
    mem_free(all.shards);
    *out_found = all.found;
    return rc;
}

static parka_status add_live_slice(const tbl_view *view, const view_file_group *file_group, arena *a, slice_vec *slices,
                                   parka_error *err) {
    view_slice slice;
    TRY(view_slice_at(view, file_group, TL_NOW, a, &slice, err));
    view_slice_use_compacted_log(&slice);
    TRY(view_check_slice(view, &slice, err));
    if (view_slice_exists(&slice)) VEC_PUSH(slices, slice);
    return VEC_STATUS(slices, err);
}

/* ---- In other partitions ---- */

static void list_sets(const write_plan *plan, set_list *sets) {
    for (const write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++) {
        absent_set set = {p->path, p->absent};
        if (set.keys && set.keys->rows) VEC_PUSH(sets, set);
    }
}

/* Leaves out what an overwrite replaces, and a partition whose own keys are the only ones. */
static parka_status list_other_slices(write_plan *plan, const tbl_view *view, const absent_search *search,
                                      slice_vec *slices, parka_error *err) {
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (!write_plan_partition(plan, file_group->partition))
            TRY(add_live_slice(view, file_group, &plan->a, slices, err));
    }
    for (const write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++) {
        if (search->num_sets == 1 && search->sets->partition == p->path) continue;
        for (size_t i = 0; i < p->num_file_groups; i++) VEC_PUSH(slices, p->file_groups[i].slice);
    }
    return VEC_STATUS(slices, err);
}

/* Tagging may have taken so long that the target's state can no longer be listed. A later one will do for the
 * partitions that it did not write, since a key that came there meanwhile would conflict with this write anyway. */
static parka_status load_whole_view(write_plan *plan, tbl_state **later, tbl_view *out, parka_error *err) {
    parka_status rc = view_load(plan->target->state, NULL, &plan->a, out, err);
    if (rc != PARKA_CONFLICT) return rc;
    TRY(tbl_state_load(plan->target->table, false, later, err));
    return view_load(*later, NULL, &plan->a, out, err);
}

parka_status absent_keys_cross(write_plan *plan, absent_finder finder, bool *out, parka_error *err) {
    const write_target *target = plan->target;
    const staged_input *staged = plan->staged;
    set_list sets = {.mem = target->env->mem};
    slice_vec slices = {.mem = sets.mem};
    read_context reader = read_context_for(&target->reader, SEARCH_TO_WRITE);
    tbl_state *later = NULL;
    tbl_view view = {0};
    parka_status rc;

    *out = false;
    list_sets(plan, &sets);
    TRY_DONE(VEC_STATUS(&sets, err));
    absent_search search = {plan, &reader, sets.count, .sets = sets.at, .crossing = true};
    if (!search.num_sets) goto done;

    bool keeps_rows = staged->options.mode != PARKA_OVERWRITE && tl_latest_write(&target->state->timeline, TL_NOW);
    if (keeps_rows) TRY_DONE(load_whole_view(plan, &later, &view, err));
    TRY_DONE(list_other_slices(plan, &view, &search, &slices, err));
    if (later) reader.state = later;
    search.num_slices = slices.count;
    search.slices = slices.at;

    bool may_repeat = !staged->keys_rise && (search.num_sets > 1 || staged->streamed);
    if (search.num_slices || may_repeat) rc = finder.find(finder.context, &search, out, err);
done:
    tbl_state_release(later);
    VEC_CLEAR(&sets);
    VEC_CLEAR(&slices);
    return rc;
}

/* ---- In what others wrote meanwhile ---- */

/* A delete that names no partition also means those that did not exist yet. */
static const spool *absent_in(const write_plan *plan, const char *path) {
    const staged_input *staged = plan->staged;
    if (staged->names_no_partition)
        return staged->inputs.count && target_is_keyed(plan->target) ? &staged->inputs.at[0]->input : NULL;
    const write_partition *partition = write_plan_partition(plan, path);
    return partition ? partition->absent : NULL;
}

uint64_t absent_count(const write_plan *plan, const char *partition) {
    uint64_t count = 0;
    if (plan->staged->scope == KEY_SCOPE_PARTITION)
        return absent_in(plan, partition) ? absent_in(plan, partition)->rows : 0;
    for (const write_partition *p = plan->partitions; p < plan->partitions + plan->num_partitions; p++)
        count += p->absent ? p->absent->rows : 0;
    return count;
}

/* `slices` are of one partition, or of any if the key is table-wide. */
static parka_status find_in_scope(const write_plan *plan, absent_finder finder, const tbl_state *state,
                                  const slice_vec *slices, bool *out, parka_error *err) {
    read_context reader = plan->target->reader;
    set_list sets = {.mem = plan->target->env->mem};
    const view_slice *first = slices->at;
    absent_set own = {first->group->partition, absent_in(plan, first->group->partition)};
    if (plan->staged->scope != KEY_SCOPE_PARTITION) list_sets(plan, &sets);
    else if (own.keys) VEC_PUSH(&sets, own);

    reader.state = state;
    absent_search search = {plan, &reader, sets.count, slices->count, sets.at, first, .crossing = false};
    parka_status rc = VEC_STATUS(&sets, err);
    if (!rc && search.sets) rc = finder.find(finder.context, &search, out, err);
    VEC_CLEAR(&sets);
    return rc;
}

static parka_status list_partitions(tl_file_group_ids file_groups, arena *a, text_list *out, parka_error *err) {
    TRY(ARENA_NEW(a, out->at, file_groups.count + 1, err));
    for (size_t i = 0; i < file_groups.count; i++) {
        const char *path = file_groups.at[i].partition;
        if (!out->count || strcmp(out->at[out->count - 1], path) != 0) out->at[out->count++] = path;
    }
    return PARKA_OK;
}

parka_status absent_keys_appeared(const write_plan *plan, absent_finder finder, const tbl_state *state,
                                  tl_file_group_ids file_groups, bool *out, parka_error *err) {
    arena a = {.mem = plan->target->env->mem};
    slice_vec slices = {.mem = a.mem};
    text_list partitions = {0};
    tbl_view view;
    parka_status rc;
    *out = false;
    TRY_DONE(list_partitions(file_groups, &a, &partitions, err));
    TRY_DONE(view_load(state, &partitions, &a, &view, err));

    for (const tl_file_group_id *id = file_groups.at, *end = id + file_groups.count; !*out && id < end; id++) {
        const view_file_group *file_group = view_find(&view, id->partition, id->file_id);
        if (file_group) TRY_DONE(add_live_slice(&view, file_group, &a, &slices, err));

        bool ends_scope = id + 1 == end ||
                          (plan->staged->scope == KEY_SCOPE_PARTITION && strcmp(id->partition, id[1].partition) != 0);
        if (!ends_scope || !slices.count) continue;
        TRY_DONE(find_in_scope(plan, finder, state, &slices, out, err));
        VEC_RESET(&slices);
    }
done:
    VEC_CLEAR(&slices);
    arena_clear(&a);
    return rc;
}
