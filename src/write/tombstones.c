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

static parka_status open_list(write_job *job, const tombstone_list *list, parka_error *err) {
    write_tombstones *t;
    TRY(MEM_NEW(job->env->mem, t, 1, err));
    pthread_mutex_init(&t->lock, NULL);
    for (size_t i = 0; i < TOMBSTONE_SHARDS; i++) t->changes[i] = (spool){.area = &job->spill, .schema = &packed_row};
    job->tombstones = t;
    return tombstone_set_open(job->env, list, &t->seen, err);
}

parka_status tombstones_begin(write_job *job, parka_error *err) {
    tombstone_list list;
    tombstone_marks marks = {0};
    tombstones_end(job);
    if (!tombstones_are_possible(&job->state->config) || !job->keys.order_type) return PARKA_OK;

    TRY(tombstone_list_load(job->table, job->state, &job->attempt, &list, err));
    if (list.count) TRY(tombstone_marks_load(job->env, &marks, err));
    tombstone_list_expire(&list, marks.expiry);
    sort_items(list.at, list.count, sizeof *list.at, order_smallest_first);

    /* An overwrite of the table ends them all unread, so it also gets past a damaged file. */
    for (size_t i = 0; job->options.mode == PARKA_OVERWRITE && i < list.count; i++)
        list.since = MAX(list.since, list.at[i].newest + 1);
    tombstone_list_expire(&list, 0);

    /* A file that is missing is no damage if a restore or rollback has just taken it. */
    parka_status rc = open_list(job, &list, err);
    if (rc == PARKA_CORRUPT) TRY(tl_check_undisturbed(job->env, &job->state->config, &job->state->timeline, true, err));
    if (job->tombstones) job->tombstones->erasures = marks.erasures;
    return rc;
}

void tombstones_end(write_job *job) {
    write_tombstones *t = job->tombstones;
    if (!t) return;
    tombstone_set_close(&t->seen);
    for (size_t i = 0; i < TOMBSTONE_SHARDS; i++) spool_clear(&t->changes[i]);
    pthread_mutex_destroy(&t->lock);
    mem_free(t);
    job->tombstones = NULL;
}

parka_status tombstones_check_erasures(const write_job *job, parka_error *err) {
    tombstone_marks marks;
    TRY(tombstone_marks_load(job->env, &marks, err));
    if (marks.erasures == job->tombstones->erasures) return PARKA_OK;
    return err_set(err, PARKA_CONFLICT, "an erasure changed the tombstones during the write");
}

parka_status tombstones_explain(const write_job *job, parka_status rc, parka_error *err) {
    if (rc != PARKA_IO || !store_is_remote(job->env->store) || job->state->is_task_state) return rc;
    if (tombstones_check_erasures(job, NULL) != PARKA_CONFLICT) return rc;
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

    for (size_t row = keys->length; wanted && row-- > 0;) found[row] = wanted[row] ? found[--count] : (tombstone){0};
    return PARKA_OK;
}

parka_status tombstones_find(const write_job *job, const char *partition, const col_array *keys, const uint8_t *wanted,
                             arena *a, const tombstone **out, parka_error *err) {
    tombstone *found = NULL;
    parka_status rc = PARKA_OK;
    if (job->tombstones && job->tombstones->seen.list.count)
        rc = find_in(&job->tombstones->seen, tombstones_place(job, partition), keys, wanted, a, &found, err);
    *out = found;
    return tombstones_explain(job, rc, err);
}

bool tombstone_holds(const tombstone *entry, const col_array *orders, size_t row) {
    uint64_t word;
    return entry->stands && span_compare(tombstone_order_of(orders, row, &word), entry->order) < 0;
}

static parka_status use_batch(write_job *job, const tombstone_set *set, uint64_t place, const col_array *rows,
                              input_tombstones_fn *use, parka_error *err) {
    arena a = {.mem = job->env->mem};
    col_array keys = {0};
    tombstone *found;
    parka_status rc = dedupe_keys_of(job, rows, &keys, err);
    if (!rc) rc = find_in(set, place, &keys, NULL, &a, &found, err);
    if (!rc) rc = use(job, found, keys.length, err);
    col_clear(&keys);
    arena_clear(&a);
    return rc;
}

parka_status tombstones_of_input(write_job *job, const tombstone_set *set, input_tombstones_fn *use, parka_error *err) {
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && set->list.count && i < job_count_inputs(job); i++) {
        const write_input *input = job_input(job, i);
        spool_reader reader = {.from = &input->input};
        const col_array *rows;
        while (!rc && !(rc = spool_next(&reader, &rows, err)) && rows)
            rc = use_batch(job, set, tombstones_place(job, input->path), rows, use, err);
        spool_reader_clear(&reader);
    }
    return rc;
}

static parka_status mark_deletes_of_batch(const write_job *job, const col_array *rows, const keymap *keys,
                                          uint8_t *marks, parka_error *err) {
    const uint8_t *deletes = staged_flags(job, rows);
    col_array own = {0};
    parka_status rc = dedupe_keys_of(job, rows, &own, err);
    for (size_t row = 0; !rc && deletes && row < own.length; row++) {
        uint32_t key = deletes[row] ? keymap_find_one(keys, &own, row) : KEY_ABSENT;
        if (key != KEY_ABSENT) marks[key] = 1;
    }
    col_clear(&own);
    return rc;
}

parka_status tombstones_mark_moves(const write_job *job, const char *partition, const keymap *keys, uint8_t *marks,
                                   parka_error *err) {
    parka_status rc = PARKA_OK;
    if (!job->options.unchanged_since || !job->has_flag || tombstones_are_table_wide(job)) return PARKA_OK;
    for (size_t i = 0; !rc && i < job_count_inputs(job); i++) {
        spool_reader reader = {.from = &job_input(job, i)->input};
        const col_array *rows;
        if (!strcmp(job_input(job, i)->path, partition)) continue;
        while (!rc && !(rc = spool_next(&reader, &rows, err)) && rows)
            rc = mark_deletes_of_batch(job, rows, keys, marks, err);
        spool_reader_clear(&reader);
    }
    return rc;
}

/* ---- Changing ---- */

static parka_status spool_changes(write_tombstones *t, span entries, parka_error *err) {
    while (entries.size) {
        const uint8_t *start = entries.at;
        tombstone entry;
        if (!tombstone_take(&entries, &entry)) return err_set(err, PARKA_CORRUPT, "a task's tombstones are cut short");

        spool *shard = &t->changes[entry.key.high >> (64 - TOMBSTONE_SHARD_BITS)];
        TRY(spool_open_tail(shard, err));
        TRY(col_append_value(shard->tail.children, (span){start, (size_t)(entries.at - start)}, err));
        shard->tail.length++;
        t->num_changes++;
    }
    for (size_t i = 0; i < TOMBSTONE_SHARDS; i++) {
        if (t->changes[i].tail.length) TRY(spool_settle(&t->changes[i], err));
    }
    return PARKA_OK;
}

parka_status tombstones_change(const write_job *job, span entries, parka_error *err) {
    write_tombstones *t = job->tombstones;
    if (!t || !entries.size) return PARKA_OK;
    pthread_mutex_lock(&t->lock);
    parka_status rc = spool_changes(t, entries, err);
    pthread_mutex_unlock(&t->lock);
    return rc;
}

parka_status tombstones_read_changes(write_tombstones *t, size_t first_shard, size_t num_shards, buf *out,
                                     parka_error *err) {
    parka_status rc = PARKA_OK;
    for (spool *shard = t->changes + first_shard; !rc && shard < t->changes + first_shard + num_shards; shard++) {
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

void tombstones_pack_list(const write_job *job, buf *out) {
    arena a = {.mem = out->mem};
    const char *note = job->tombstones ? tombstone_list_print(&job->tombstones->seen.list, &a) : NULL;
    out->failed |= job->tombstones && !note;
    wire_put_text(out, note);
    arena_clear(&a);
}

parka_status tombstones_unpack_list(write_job *job, wire_reader *r, parka_error *err) {
    const char *note = wire_text_or_null(r);
    tombstone_list list;
    tombstones_end(job);
    if (!note || !job->keys.order_type) return wire_status(r, err);
    TRY(tombstone_list_parse(note, &job->attempt, &list, err));
    return open_list(job, &list, err);
}

parka_status tombstones_pack_changes(write_job *job, buf *out, parka_error *err) {
    buf entries = {.mem = job->env->mem};
    parka_status rc = PARKA_OK;
    if (job->tombstones) rc = tombstones_read_changes(job->tombstones, 0, TOMBSTONE_SHARDS, &entries, err);
    buf_put_varint(out, entries.size);
    if (entries.data) buf_put_span(out, buf_span(&entries));
    buf_clear(&entries);
    return rc;
}

parka_status tombstones_unpack_changes(write_job *job, wire_reader *r, parka_error *err) {
    span entries = {0};
    uint64_t size = wire_number(r);
    wire_require(r, cur_take(&r->in, size, &entries) && (job->tombstones || !size));
    TRY(wire_status(r, err));
    return tombstones_change(job, entries, err);
}
