/* Writes an attempt's file of tombstones, and puts it on the table's list.
 *
 * The file takes in every old file that is at most twice as large as what it has so far. So a table has few files, and
 * an entry is written again only as often as the entries around it double. */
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

static bool clears_partitions(const staged_input *staged) {
    return staged->options.mode == PARKA_OVERWRITE_PARTITIONS && !staged->reloads &&
           !tombstones_are_table_wide(staged->target);
}

static void add_own_clears(const write_plan *plan, buf *clears) {
    for (size_t i = 0; clears_partitions(plan->staged) && plan->tombstones->seen.list.count && i < plan->num_partitions;
         i++) {
        tombstone_clear clear = {tombstone_place_of(plan->partitions[i].path), plan->tombstones->time};
        BUF_PUSH(clears, clear);
    }
}

static void merge_clears(const write_tombstones *t, buf *clears) {
    for (size_t i = 0; i < t->num_merged; i++) buf_put_span(clears, buf_span(&t->seen.files[i].clears));
    tombstone_clear *all = BUF_ITEMS(clears, tombstone_clear);
    size_t count = BUF_COUNT(clears, tombstone_clear), kept = 0;
    sort_items(all, count, sizeof *all, tombstone_clear_order);
    for (size_t i = 0; i < count; i++) {
        bool is_latest = !kept || all[kept - 1].place != all[i].place;
        if (is_latest && all[i].time >= t->seen.list.since) all[kept++] = all[i];
    }
    clears->size = kept * sizeof *all;
}

static parka_status pack_entry(void *packed, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)wanted;
    tombstone_put(packed, entry);
    return buf_status(packed, err);
}

static bool is_same_key(const tombstone *a, const tombstone *b) {
    return a->key.high == b->key.high && a->key.low == b->key.low && a->place == b->place;
}

static parka_status merge_shards(write_tombstones *t, size_t first, size_t count, tombstone_writer *writer,
                                 parka_error *err) {
    const unsigned shift = 64 - TOMBSTONE_SHARD_BITS;
    uint64_t least = (uint64_t)first << shift,
             most = (uint64_t)(first + count - 1) << shift | UINT64_MAX >> TOMBSTONE_SHARD_BITS;
    buf packed = {.mem = t->seen.env->mem}, entries = packed;
    tombstone entry;
    parka_status rc;
    TRY_DONE(tombstones_read_changes(t, first, count, &packed, err));
    TRY_DONE(tombstone_set_scan(&t->seen, t->num_merged, least, most, pack_entry, &packed, err));

    for (span rest = buf_span(&packed); tombstone_take(&rest, &entry);) {
        if (!entry.time) entry.time = t->time;
        BUF_PUSH(&entries, entry);
    }
    TRY_DONE(buf_status(&entries, err));

    const tombstone *sorted = BUF_ITEMS(&entries, tombstone);
    sort_items(entries.data, BUF_COUNT(&entries, tombstone), sizeof entry, tombstone_order);
    for (size_t i = 0; i < BUF_COUNT(&entries, tombstone); i++) {
        if (!i || !is_same_key(&sorted[i - 1], &sorted[i])) TRY_DONE(tombstone_writer_add(writer, &sorted[i], err));
    }
done:
    buf_clear(&packed);
    buf_clear(&entries);
    return rc;
}

static parka_status write_file(const write_plan *plan, buf *clears, parka_error *err) {
    write_target *target = plan->target;
    write_tombstones *t = plan->tombstones;
    const tombstone_list *list = &t->seen.list;
    uint64_t total = t->num_changes + BUF_COUNT(clears, tombstone_clear);
    while (t->num_merged < list->count &&
           (plan->staged->reloads || list->at[t->num_merged].entries <= MERGE_RATIO * total))
        total += list->at[t->num_merged++].entries;
    merge_clears(t, clears);
    TRY(buf_status(clears, err));

    store_upload *upload;
    TRY(txn_upload_tombstones(target->txn, &upload, err));
    tombstone_writer writer = tombstone_writer_begin(target->env->mem, &upload->output, total);
    size_t step = total <= ONE_PASS_ENTRIES ? TOMBSTONE_SHARDS : 1;
    parka_status rc;
    for (size_t first = 0; first < TOMBSTONE_SHARDS; first += step) {
        TRY_DONE(progress_poll(&target->progress, err));
        TRY_DONE(merge_shards(t, first, step, &writer, err));
    }
    TRY_DONE(tombstone_writer_finish(&writer, clears, err));
    TRY_DONE(upload->finish(upload, err));

    t->written = (tombstone_run){.entries = writer.num_entries + BUF_COUNT(clears, tombstone_clear), .newest = t->time};
    *stpncpy(t->written.instant.text, txn_instant(target->txn), sizeof t->written.instant.text - 1) = 0;
done:
    tombstone_writer_clear(&writer);
    upload->free(upload);
    return rc;
}

parka_status tombstones_write(write_plan *plan, parka_error *err) {
    write_tombstones *t = plan->tombstones;
    if (!t) return PARKA_OK;
    if (tombstones_end_untagged(plan->staged)) TRY(tombstones_of_input(plan, &t->seen, end_those_that_stand, err));

    /* A streamed write keeps its instant through its attempts, so that may be older than what it has seen. */
    t->time = MAX(tombstone_time(txn_instant(plan->target->txn)), t->seen.list.since);
    for (size_t i = 0; i < t->seen.list.count; i++) t->time = MAX(t->time, t->seen.list.at[i].newest + 1);

    buf clears = {.mem = plan->target->env->mem};
    add_own_clears(plan, &clears);
    bool takes_all = plan->staged->reloads && t->seen.list.count; /* The old files may go with their commits. */
    parka_status rc =
        t->num_changes || clears.size || takes_all ? write_file(plan, &clears, err) : buf_status(&clears, err);
    buf_clear(&clears);
    return t->num_merged ? tombstones_explain(plan, rc, err) : rc;
}

/* ---- Conflicts ---- */

static parka_status refuse(parka_error *err) {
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

static parka_status refuse_any_found(const write_plan *plan, tombstone *found, size_t count, parka_error *err) {
    (void)plan;
    for (size_t i = 0; i < count; i++) {
        if (found[i].time) return refuse(err);
    }
    return PARKA_OK;
}

static int order_words(const void *a, const void *b) { return ORDER(*(const uint64_t *)a, *(const uint64_t *)b); }

static parka_status refuse_in_places(void *self, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)wanted;
    const buf *places = self;
    size_t count = BUF_COUNT(places, uint64_t);
    bool anywhere = entry->place == TOMBSTONE_ANY_PLACE || BUF_ITEMS(places, uint64_t)[0] == TOMBSTONE_ANY_PLACE;
    return anywhere || bsearch(&entry->place, places->data, count, sizeof(uint64_t), order_words) ? refuse(err)
                                                                                                  : PARKA_OK;
}

static parka_status check_partitions(const write_plan *plan, const tombstone_set *unseen, parka_error *err) {
    buf places = {.mem = plan->target->env->mem};
    for (size_t i = 0; i < plan->num_partitions; i++)
        buf_put_le64(&places, tombstones_place(plan->staged, plan->partitions[i].path));
    sort_items(places.data, BUF_COUNT(&places, uint64_t), sizeof(uint64_t), order_words);

    parka_status rc = buf_status(&places, err);
    if (!rc && places.size)
        rc = tombstone_set_scan(unseen, unseen->list.count, 0, UINT64_MAX, refuse_in_places, &places, err);
    buf_clear(&places);
    return rc;
}

/* A partition that was cleared at a later time than ours would take our entries with it, though we commit after. */
static parka_status check_clears(const write_plan *plan, const tombstone_set *unseen, parka_error *err) {
    for (size_t i = 0; plan->tombstones->num_changes && i < plan->num_partitions; i++) {
        uint64_t place = tombstones_place(plan->staged, plan->partitions[i].path);
        for (size_t file = 0; file < unseen->list.count; file++) {
            if (tombstone_file_cleared(&unseen->files[file], place) > plan->tombstones->time) return refuse(err);
        }
    }
    return PARKA_OK;
}

static parka_status check_unseen(write_plan *plan, const tombstone_list *now, parka_error *err) {
    const write_tombstones *t = plan->tombstones;
    tombstone_list list = {.since = earliest_unseen(&plan->target->state->timeline)};
    if (t->num_changes && now->since > t->time) return refuse(err); /* The table was overwritten. */

    TRY(ARENA_NEW(&plan->a, list.at, now->count + 1, err));
    for (size_t i = 0; i < now->count; i++) {
        if (!tombstone_list_find(&t->seen.list, now->at[i].instant.text)) list.at[list.count++] = now->at[i];
    }
    tombstone_list_expire(&list, t->seen.list.since);
    if (!list.count) return PARKA_OK;

    /* A driver of tasks does not have the keys. */
    bool by_partition = plan->staged->options.executor || clears_partitions(plan->staged);
    tombstone_set unseen;
    parka_status rc = tombstone_set_open(plan->target->env, &list, &unseen, err);
    if (!rc) rc = check_clears(plan, &unseen, err);
    if (!rc)
        rc = by_partition ? check_partitions(plan, &unseen, err)
                          : tombstones_of_input(plan, &unseen, refuse_any_found, err);
    tombstone_set_close(&unseen);
    return rc == PARKA_HISTORY_CLEANED ? refuse(err) : rc;
}

/* ---- The list ---- */

parka_status tombstones_commit(write_plan *plan, const tbl_state *fresh, parka_error *err) {
    write_target *target = plan->target;
    const write_tombstones *t = plan->tombstones;
    bool overwrites = plan->staged->options.mode == PARKA_OVERWRITE;
    tombstone_list now;
    if (!t) return PARKA_OK;
    TRY(tombstone_list_load(target->table, fresh, &plan->a, &now, err));
    if (!now.serial && !*t->written.instant.text) return PARKA_OK;
    if (t->num_merged) TRY(tombstones_check_erasures(plan, err)); /* The file would bring the erased keys back. */
    if (!overwrites) TRY(check_unseen(plan, &now, err));

    tombstone_list merged = {.count = t->num_merged, .at = t->seen.list.at},
                   next = {now.serial + 1, now.since, 0, NULL};
    TRY(ARENA_NEW(&plan->a, next.at, now.count + 1, err));
    for (size_t i = 0; !overwrites && i < now.count; i++) {
        if (!tombstone_list_find(&merged, now.at[i].instant.text)) next.at[next.count++] = now.at[i];
    }
    if (*t->written.instant.text) next.at[next.count++] = t->written;
    if (overwrites) next.since = t->time;
    tombstone_list_expire(&next, t->seen.list.since);

    target->commit.tombstones = tombstone_list_print(&next, &plan->a);
    return target->commit.tombstones ? PARKA_OK : err_memory(err);
}
