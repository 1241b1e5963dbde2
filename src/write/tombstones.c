#include "write/tombstones.h"

#include "table/timeline/pending_undo.h"
#include "write/stage/convert.h"
#include "write/tag/dedupe.h"

static const col_field packed_field = {.name = "entry", .kind = COL_BINARY};
static const col_field packed_row = {
    .name = "", .kind = COL_STRUCT, .num_children = 1, .children = (col_field *)&packed_field};

static int order_smallest_first(const void *left, const void *right) {
    const tombstone_run *a = left, *b = right;
    return a->entries != b->entries ? ORDER(a->entries, b->entries) : strcmp(a->instant.text, b->instant.text);
}

static parka_status open_list(write_plan *plan, const tombstone_list *list, parka_error *err) {
    write_target *target = plan->target;
    write_tombstones *tombstones;
    TRY(MEM_NEW(target->env->mem, tombstones, 1, err));
    pthread_mutex_init(&tombstones->lock, NULL);
    for (size_t i = 0; i < TOMBSTONE_SHARDS; i++)
        tombstones->changes[i] = (spool){.area = &target->spill, .schema = &packed_row};
    plan->tombstones = tombstones;
    return tombstone_set_open(target->env, list, &tombstones->seen, err);
}

parka_status tombstones_begin(write_plan *plan, parka_error *err) {
    const write_target *target = plan->target;
    tombstone_list list;
    tombstone_marks marks = {0};
    tombstones_end(plan);
    if (!tombstones_are_possible(&target->state->config) || !target->keys.order_type) return PARKA_OK;

    TRY(tombstone_list_load(target->table, target->state, &plan->a, &list, err));
    if (list.count) TRY(tombstone_marks_load(target->env, &marks, err));
    tombstone_list_expire(&list, marks.expiry);
    sort_items(list.at, list.count, sizeof *list.at, order_smallest_first);

    /* An overwrite of the table ends them all unread, so it also gets past a damaged file. */
    for (size_t i = 0; plan->staged->options.mode == PARKA_OVERWRITE && i < list.count; i++)
        list.since = MAX(list.since, list.at[i].newest + 1);
    tombstone_list_expire(&list, 0);

    /* A file that is missing is no damage if a restore or rollback has just taken it. */
    parka_status rc = open_list(plan, &list, err);
    if (rc == PARKA_CORRUPT)
        TRY(tl_check_undisturbed(target->env, &target->state->config, &target->state->timeline, true, err));
    if (plan->tombstones) plan->tombstones->erasures = marks.erasures;
    return rc;
}

void tombstones_end(write_plan *plan) {
    write_tombstones *tombstones = plan->tombstones;
    if (!tombstones) return;
    tombstone_set_close(&tombstones->seen);
    for (size_t i = 0; i < TOMBSTONE_SHARDS; i++) spool_clear(&tombstones->changes[i]);
    pthread_mutex_destroy(&tombstones->lock);
    mem_free(tombstones);
    plan->tombstones = NULL;
}

parka_status tombstones_check_erasures(const write_plan *plan, parka_error *err) {
    tombstone_marks marks;
    TRY(tombstone_marks_load(plan->target->env, &marks, err));
    if (marks.erasures == plan->tombstones->erasures) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "an erasure changed the tombstones during the write");
}

parka_status tombstones_explain(const write_plan *plan, parka_status rc, parka_error *err) {
    if (rc != PARKA_IO || !store_is_remote(plan->target->env->store) || plan->target->state->is_task_state) return rc;
    if (tombstones_check_erasures(plan, NULL) != PARKA_CONFLICT) return rc;
    return err_wrap(err, PARKA_CONFLICT, "an erasure changed the tombstones during the write");
}

/* ---- Finding ---- */

static parka_status find_in(const tombstone_set *set, uint64_t place, const col_array *keys, const uint8_t *wanted,
                            arena *a, tombstone **out, parka_error *err) {
    size_t count = 0;
    TRY(ARENA_NEW(a, *out, keys->length + 1, err));
    tombstone *found = *out;
    for (size_t row = 0; row < keys->length; row++) {
        if (!wanted || wanted[row]) found[count++] = (tombstone){tombstone_key_of(keys, row), .place = place};
    }
    TRY(tombstone_set_find(set, found, count, a, err));

    /* The results are packed at the front. Spread them out to their rows, from the back. */
    for (size_t row = keys->length; wanted && row-- > 0;) found[row] = wanted[row] ? found[--count] : (tombstone){0};
    return PARKA_OK;
}

parka_status tombstones_find(const write_plan *plan, const char *partition, const col_array *keys,
                             const uint8_t *wanted, arena *a, const tombstone **out, parka_error *err) {
    tombstone *found = NULL;
    parka_status rc = PARKA_OK;
    if (plan->tombstones && plan->tombstones->seen.list.count)
        rc = find_in(&plan->tombstones->seen, tombstones_place(plan->staged, partition), keys, wanted, a, &found, err);
    *out = found;
    return tombstones_explain(plan, rc, err);
}

bool tombstone_holds(const tombstone *entry, const col_array *orders, size_t row) {
    uint64_t word;
    return entry->stands && span_compare(tombstone_order_of(orders, row, &word), entry->order) < 0;
}

static parka_status use_batch(const write_plan *plan, const tombstone_set *set, uint64_t place, const col_array *rows,
                              input_tombstones_fn *use, parka_error *err) {
    arena a = {.mem = plan->target->env->mem};
    col_array keys = {0};
    tombstone *found;
    parka_status rc = dedupe_keys_of(plan->staged, rows, &keys, err);
    if (!rc) rc = find_in(set, place, &keys, NULL, &a, &found, err);
    if (!rc) rc = use(plan, found, keys.length, err);
    col_clear(&keys);
    arena_clear(&a);
    return rc;
}

parka_status tombstones_of_input(const write_plan *plan, const tombstone_set *set, const write_input *input,
                                 input_tombstones_fn *use, parka_error *err) {
    spool_reader reader = {.from = &input->input};
    const col_array *rows;
    parka_status rc = PARKA_OK;
    while (!rc && set->list.count && !(rc = spool_next(&reader, &rows, err)) && rows)
        rc = use_batch(plan, set, tombstones_place(plan->staged, input->path), rows, use, err);
    spool_reader_clear(&reader);
    return rc;
}

static parka_status mark_deletes_of_batch(const staged_input *staged, const col_array *rows, const keymap *keys,
                                          uint8_t *marks, parka_error *err) {
    const uint8_t *deletes = staged_flags(staged, rows);
    col_array own = {0};
    parka_status rc = dedupe_keys_of(staged, rows, &own, err);
    for (size_t row = 0; !rc && deletes && row < own.length; row++) {
        uint32_t key = deletes[row] ? keymap_find_one(keys, &own, row) : KEY_ABSENT;
        if (key != KEY_ABSENT) marks[key] = 1;
    }
    col_clear(&own);
    return rc;
}

parka_status tombstones_mark_moves(const staged_input *staged, const char *partition, const keymap *keys,
                                   uint8_t *marks, parka_error *err) {
    parka_status rc = PARKA_OK;
    if (!staged->options.unchanged_since || !staged->has_flag || tombstones_are_table_wide(staged->target))
        return PARKA_OK;

    for (size_t i = 0; !rc && i < staged->inputs.count; i++) {
        spool_reader reader = {.from = &staged->inputs.at[i]->input};
        const col_array *rows;
        if (!strcmp(staged->inputs.at[i]->path, partition)) continue;
        while (!rc && !(rc = spool_next(&reader, &rows, err)) && rows)
            rc = mark_deletes_of_batch(staged, rows, keys, marks, err);
        spool_reader_clear(&reader);
    }
    return rc;
}

/* ---- Changing ---- */

static parka_status spool_changes(write_tombstones *tombstones, span entries, parka_error *err) {
    while (entries.size) {
        const uint8_t *start = entries.at;
        tombstone entry;
        if (!tombstone_take(&entries, &entry)) return err_set(err, PARKA_CORRUPT, "a task's tombstones are cut short");

        spool *shard = &tombstones->changes[entry.key.high >> (64 - TOMBSTONE_SHARD_BITS)];
        TRY(spool_open_tail(shard, err));
        TRY(col_append_value(shard->tail.children, (span){start, (size_t)(entries.at - start)}, err));
        shard->tail.length++;
        tombstones->num_changes++;
    }
    for (size_t i = 0; i < TOMBSTONE_SHARDS; i++) {
        if (tombstones->changes[i].tail.length) TRY(spool_settle(&tombstones->changes[i], err));
    }
    return PARKA_OK;
}

parka_status tombstones_change(const write_plan *plan, span entries, parka_error *err) {
    write_tombstones *tombstones = plan->tombstones;
    if (!tombstones || !entries.size) return PARKA_OK;
    pthread_mutex_lock(&tombstones->lock);
    parka_status rc = spool_changes(tombstones, entries, err);
    pthread_mutex_unlock(&tombstones->lock);
    return rc;
}

parka_status tombstones_read_changes(write_tombstones *tombstones, size_t first_shard, size_t num_shards, buf *out,
                                     parka_error *err) {
    parka_status rc = PARKA_OK;
    for (spool *shard = tombstones->changes + first_shard;
         !rc && shard < tombstones->changes + first_shard + num_shards; shard++) {
        spool_reader reader = {.from = shard};
        const col_array *rows;
        rc = spool_seal(shard, err);
        while (!rc && !(rc = spool_next(&reader, &rows, err)) && rows)
            buf_put_span(out, buf_span(&rows->children->values));
        spool_reader_clear(&reader);
    }
    return rc ? rc : buf_status(out, err);
}

/* ---- Tasks ---- */

void tombstones_pack_list(const write_plan *plan, buf *out) {
    arena a = {.mem = out->mem};
    const char *note = plan->tombstones ? tombstone_list_print(&plan->tombstones->seen.list, &a) : NULL;
    out->failed |= plan->tombstones && !note;
    wire_put_text(out, note);
    arena_clear(&a);
}

parka_status tombstones_unpack_list(write_plan *plan, wire_reader *r, parka_error *err) {
    const char *note = wire_text_or_null(r);
    tombstone_list list;
    tombstones_end(plan);
    if (!note || !plan->target->keys.order_type) return wire_status(r, err);
    TRY(tombstone_list_parse(note, &plan->a, &list, err));
    return open_list(plan, &list, err);
}

parka_status tombstones_pack_changes(const write_plan *plan, buf *out, parka_error *err) {
    buf entries = {.mem = plan->target->env->mem};
    parka_status rc = PARKA_OK;
    if (plan->tombstones) rc = tombstones_read_changes(plan->tombstones, 0, TOMBSTONE_SHARDS, &entries, err);
    buf_put_varint(out, entries.size);
    if (entries.data) buf_put_span(out, buf_span(&entries));
    buf_clear(&entries);
    return rc;
}

parka_status tombstones_unpack_changes(write_plan *plan, wire_reader *r, parka_error *err) {
    span entries = {0};
    uint64_t size = wire_number(r);
    wire_require(r, cur_take(&r->in, size, &entries) && (plan->tombstones || !size));
    TRY(wire_status(r, err));
    return tombstones_change(plan, entries, err);
}
