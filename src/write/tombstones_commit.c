/* Writes an attempt's file of tombstones, and puts it on the table's list.
 *
 * The file takes in every old file that is at most twice as large as what it has so far. So a table has few files, and
 * an entry is written again only as often as the entries around it double. */
#include "util/vec.h"
#include "write/overlap.h"
#include "write/tombstones.h"

#define MERGE_RATIO 2
#define ONE_PASS_ENTRIES ((uint64_t)1 << 15) /* A larger merge takes one shard at a time. */

/* ---- The file ---- */

static parka_status end_those_that_stand(const write_plan *plan, tombstone *found, size_t count, parka_error *err) {
    buf entries = {.mem = plan->target->env->mem};
    for (size_t i = 0; i < count; i++) {
        if (found[i].stands) tombstone_put(&entries, &(tombstone){found[i].key, .place = found[i].place});
    }
    parka_status rc = buf_status(&entries, err);
    if (!rc) rc = tombstones_change(plan, buf_span(&entries), err);
    buf_clear(&entries);
    return rc;
}

parka_status tombstones_end_keys(const write_plan *plan, const write_input *input, parka_error *err) {
    return tombstones_of_input(plan, &plan->tombstones->seen, input, end_those_that_stand, err);
}

static bool clears_partitions(const staged_input *staged) {
    return staged->options.mode == PARKA_OVERWRITE_PARTITIONS && !staged->reloads &&
           !tombstones_are_table_wide(staged->target);
}

static void add_own_clears(const write_plan *plan, tombstone_clears *clears) {
    for (size_t i = 0; clears_partitions(plan->staged) && plan->tombstones->seen.list.count && i < plan->num_partitions;
         i++) {
        tombstone_clear clear = {tombstone_place_of(plan->partitions[i].path), plan->tombstones->time};
        VEC_PUSH(clears, clear);
    }
}

/* Adds the clears of the merged files, and keeps the latest of each place unless it has expired. */
static void merge_clears(const write_tombstones *tombstones, tombstone_clears *clears) {
    for (size_t i = 0; i < tombstones->num_merged; i++) {
        const tombstone_clears *old = &tombstones->seen.files[i].clears;
        for (size_t j = 0; j < old->count; j++) VEC_PUSH(clears, old->at[j]);
    }

    tombstone_clear *all = clears->at;
    size_t count = clears->count, kept = 0;
    sort_items(all, count, sizeof *all, tombstone_clear_order);
    for (size_t i = 0; i < count; i++) {
        bool is_latest = !kept || all[kept - 1].place != all[i].place;
        if (is_latest && all[i].time >= tombstones->seen.list.since) all[kept++] = all[i];
    }
    clears->count = kept;
}

static parka_status pack_entry(void *packed, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)wanted;
    tombstone_put(packed, entry);
    return buf_status(packed, err);
}

static bool is_same_key(const tombstone *a, const tombstone *b) {
    return a->key.high == b->key.high && a->key.low == b->key.low && a->place == b->place;
}

/* Writes, for `count` shards from `first` on, the latest entry of each key among the changes and the merged files. */
static parka_status merge_shards(write_tombstones *tombstones, size_t first, size_t count, tombstone_writer *writer,
                                 parka_error *err) {
    const unsigned shift = 64 - TOMBSTONE_SHARD_BITS;
    uint64_t least = (uint64_t)first << shift,
             most = (uint64_t)(first + count - 1) << shift | UINT64_MAX >> TOMBSTONE_SHARD_BITS;
    buf packed = {.mem = tombstones->seen.env->mem};
    VEC(tombstone) entries = {.mem = packed.mem};
    tombstone entry;
    parka_status rc;
    TRY_DONE(tombstones_read_changes(tombstones, first, count, &packed, err));
    TRY_DONE(tombstone_set_scan(&tombstones->seen, tombstones->num_merged, least, most, pack_entry, &packed, err));

    for (span rest = buf_span(&packed); tombstone_take(&rest, &entry);) {
        if (!entry.time) entry.time = tombstones->time;
        VEC_PUSH(&entries, entry);
    }
    TRY_DONE(VEC_STATUS(&entries, err));

    const tombstone *sorted = entries.at;
    sort_items(entries.at, entries.count, sizeof entry, tombstone_order);
    for (size_t i = 0; i < entries.count; i++) {
        if (!i || !is_same_key(&sorted[i - 1], &sorted[i])) TRY_DONE(tombstone_writer_add(writer, &sorted[i], err));
    }
done:
    buf_clear(&packed);
    VEC_CLEAR(&entries);
    return rc;
}

static parka_status write_file(const write_plan *plan, tombstone_clears *clears, parka_error *err) {
    write_target *target = plan->target;
    write_tombstones *tombstones = plan->tombstones;
    const tombstone_list *list = &tombstones->seen.list;
    uint64_t total = tombstones->num_changes + clears->count;
    while (tombstones->num_merged < list->count &&
           (plan->staged->reloads || list->at[tombstones->num_merged].entries <= MERGE_RATIO * total))
        total += list->at[tombstones->num_merged++].entries;
    merge_clears(tombstones, clears);
    TRY(VEC_STATUS(clears, err));

    store_upload *upload;
    TRY(txn_upload_tombstones(target->txn, &upload, err));
    tombstone_writer writer = tombstone_writer_begin(target->env->mem, &upload->output, total);
    size_t step = total <= ONE_PASS_ENTRIES ? TOMBSTONE_SHARDS : 1;
    parka_status rc;
    for (size_t first = 0; first < TOMBSTONE_SHARDS; first += step) {
        TRY_DONE(progress_poll(&target->progress, err));
        TRY_DONE(merge_shards(tombstones, first, step, &writer, err));
    }
    TRY_DONE(tombstone_writer_finish(&writer, clears, err));
    TRY_DONE(upload->finish(upload, err));

    tombstones->written = (tombstone_run){.entries = writer.num_entries + clears->count, .newest = tombstones->time};
    *stpncpy(tombstones->written.instant.text, txn_instant(target->txn), sizeof tombstones->written.instant.text - 1) =
        0;
done:
    tombstone_writer_clear(&writer);
    upload->free(upload);
    return rc;
}

parka_status tombstones_write(write_plan *plan, parka_error *err) {
    write_tombstones *tombstones = plan->tombstones;
    if (!tombstones) return PARKA_OK;
    for (size_t i = 0; tombstones_end_untagged(plan->staged) && i < plan->staged->inputs.count; i++)
        TRY(tombstones_end_keys(plan, plan->staged->inputs.at[i], err));

    /* A streamed write keeps its instant through its attempts, so that may be older than what it has seen. */
    tombstones->time = MAX(tombstone_time(txn_instant(plan->target->txn)), tombstones->seen.list.since);
    for (size_t i = 0; i < tombstones->seen.list.count; i++)
        tombstones->time = MAX(tombstones->time, tombstones->seen.list.at[i].newest + 1);

    tombstone_clears clears = {.mem = plan->target->env->mem};
    add_own_clears(plan, &clears);
    bool takes_all =
        plan->staged->reloads && tombstones->seen.list.count; /* The old files may go with their commits. */
    parka_status rc = tombstones->num_changes || clears.count || takes_all ? write_file(plan, &clears, err)
                                                                           : VEC_STATUS(&clears, err);
    VEC_CLEAR(&clears);
    return tombstones->num_merged ? tombstones_explain(plan, rc, err) : rc;
}

/* ---- Conflicts ---- */

static parka_status report_conflict(parka_error *err) {
    return err_set(err, PARKA_CONFLICT, "another commit changed the tombstones of the same keys first");
}

/* No commit that the write has not seen has an entry before this time. */
static uint64_t earliest_unseen(const tl_timeline *seen) {
    const tl_instant *latest = tl_latest_write(seen, TL_NOW);
    uint64_t time = latest ? tombstone_time(latest->requested) + 1 : 1;
    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        if (!instant->completed && tl_changes_rows(instant)) time = MIN(time, tombstone_time(instant->requested));
    }
    return time;
}

static parka_status conflict_if_found(const write_plan *plan, tombstone *found, size_t count, parka_error *err) {
    /* Where logs may overlap, two writers may both end a tombstone. */
    bool may_share_ends =
        overlap_is_allowed(plan->target) && !plan->staged->has_flag && plan->staged->options.mode == PARKA_UPSERT;
    for (size_t i = 0; i < count; i++) {
        if (found[i].time && (found[i].stands || !may_share_ends)) return report_conflict(err);
    }
    return PARKA_OK;
}

typedef VEC(uint64_t) place_list;

static int order_words(const void *a, const void *b) { return ORDER(*(const uint64_t *)a, *(const uint64_t *)b); }

static parka_status conflict_if_in_places(void *self, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)wanted;
    const place_list *places = self;
    size_t count = places->count;
    bool anywhere = entry->place == TOMBSTONE_ANY_PLACE || places->at[0] == TOMBSTONE_ANY_PLACE;
    return anywhere || bsearch(&entry->place, places->at, count, sizeof(uint64_t), order_words) ? report_conflict(err)
                                                                                                : PARKA_OK;
}

static parka_status check_partitions(const write_plan *plan, const tombstone_set *unseen, parka_error *err) {
    place_list places = {.mem = plan->target->env->mem};
    for (size_t i = 0; i < plan->num_partitions; i++)
        VEC_PUSH(&places, tombstones_place(plan->staged, plan->partitions[i].path));
    sort_items(places.at, places.count, sizeof(uint64_t), order_words);

    parka_status rc = VEC_STATUS(&places, err);
    if (!rc && places.count)
        rc = tombstone_set_scan(unseen, unseen->list.count, 0, UINT64_MAX, conflict_if_in_places, &places, err);
    VEC_CLEAR(&places);
    return rc;
}

/* A partition that was cleared at a later time than ours would take our entries with it, though we commit after. */
static parka_status check_clears(const write_plan *plan, const tombstone_set *unseen, parka_error *err) {
    for (size_t i = 0; plan->tombstones->num_changes && i < plan->num_partitions; i++) {
        uint64_t place = tombstones_place(plan->staged, plan->partitions[i].path);
        for (size_t file = 0; file < unseen->list.count; file++) {
            if (tombstone_file_cleared(&unseen->files[file], place) > plan->tombstones->time)
                return report_conflict(err);
        }
    }
    return PARKA_OK;
}

/* Looks in the files of `now` that the attempt did not see for an entry of one of its keys. */
static parka_status check_unseen(write_plan *plan, const tombstone_list *now, parka_error *err) {
    const write_tombstones *tombstones = plan->tombstones;
    tombstone_list list = {.since = earliest_unseen(&plan->target->state->timeline)};
    if (tombstones->num_changes && now->since > tombstones->time)
        return report_conflict(err); /* The table was overwritten. */

    TRY(ARENA_NEW(&plan->a, list.at, now->count + 1, err));
    for (size_t i = 0; i < now->count; i++) {
        if (!tombstone_list_find(&tombstones->seen.list, now->at[i].instant.text)) list.at[list.count++] = now->at[i];
    }
    tombstone_list_expire(&list, tombstones->seen.list.since);
    if (!list.count) return PARKA_OK;

    /* A driver of tasks does not have the keys. */
    bool by_partition = plan->staged->options.executor || clears_partitions(plan->staged);
    tombstone_set unseen;
    parka_status rc = tombstone_set_open(plan->target->env, &list, &unseen, err);
    if (!rc) rc = check_clears(plan, &unseen, err);
    if (!rc && by_partition) rc = check_partitions(plan, &unseen, err);
    for (size_t i = 0; !rc && !by_partition && i < plan->staged->inputs.count; i++)
        rc = tombstones_of_input(plan, &unseen, plan->staged->inputs.at[i], conflict_if_found, err);
    tombstone_set_close(&unseen);
    return rc == PARKA_HISTORY_CLEANED ? report_conflict(err) : rc;
}

/* ---- The list ---- */

parka_status tombstones_commit(write_plan *plan, const tbl_state *fresh, parka_error *err) {
    write_target *target = plan->target;
    const write_tombstones *tombstones = plan->tombstones;
    bool overwrites = plan->staged->options.mode == PARKA_OVERWRITE;
    tombstone_list now;
    if (!tombstones) return PARKA_OK;
    TRY(tombstone_list_load(target->table, fresh, &plan->a, &now, err));
    if (!now.serial && !*tombstones->written.instant.text) return PARKA_OK;
    if (tombstones->num_merged)
        TRY(tombstones_check_erasures(plan, err)); /* The file would bring the erased keys back. */
    if (!overwrites) TRY(check_unseen(plan, &now, err));

    /* The next list is the present one, with our file in place of those that it took in. */
    tombstone_list merged = {.count = tombstones->num_merged, .at = tombstones->seen.list.at},
                   next = {now.serial + 1, now.since, 0, NULL};
    TRY(ARENA_NEW(&plan->a, next.at, now.count + 1, err));
    for (size_t i = 0; !overwrites && i < now.count; i++) {
        if (!tombstone_list_find(&merged, now.at[i].instant.text)) next.at[next.count++] = now.at[i];
    }
    if (*tombstones->written.instant.text) next.at[next.count++] = tombstones->written;
    if (overwrites) next.since = tombstones->time;
    tombstone_list_expire(&next, tombstones->seen.list.since);

    target->commit.tombstones = tombstone_list_print(&next, &plan->a);
    return target->commit.tombstones ? PARKA_OK : err_memory(err);
}
