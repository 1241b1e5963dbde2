/* As in Spark, a key's incoming rows are combined with each other first, and the result with the stored row.
 *
 * The rows are combined in a pool, usually all at once. Those of hot keys go through it a chunk at a time, and each
 * key's combined row is carried from one chunk into the next. */
#include "write/tag/partial_update.h"

#include "read/slice/reader.h"
#include "write/stage/constraints.h"
#include "write/stage/convert.h"
#include "write/tag/dedupe.h"
#include "write/tombstones.h"

#define COPIES_OF_A_STORED_ROW 3 /* In the pool as it grows, and in the result. */
#define BYTES_PER_CHUNK_ROW 32

/* How a row meets the one before it. */
typedef struct {
    uint32_t earlier; /* A row of the pool, or KEY_ABSENT if there is nothing to combine with. */
    bool wins;
} partial_step;

typedef struct {
    uint32_t latest; /* The incoming row that stands for all so far. */
    uint32_t winner; /* The one whose ordering value it has, or KEY_ABSENT if any row beats it. */
    bool deleted;
    bool beat_tombstone;
    bool is_kept;                 /* Between chunks: what `kept` said of `latest`. */
    partial_step last;            /* Against the stored row. */
    write_file_group *file_group; /* Where the stored row is. */
    bool fills;                   /* The stored row has a gap that the incoming ones fill. */
} key_state;

typedef struct {
    const write_plan *plan;
    partial_update *update;
    arena a;
    keymap keys;
    key_state *states;
    const tombstone *tombstones; /* For each key, or NULL. */

    /* The chunk in hand. */
    arena chunk;
    col_array pool;            /* The carried rows, the chunk's own, and then the stored rows of all keys. */
    size_t num_carried, count; /* `count` is of the carried rows and the chunk's. */
    bool is_last;
    col_array orders;         /* Those of the pool, and then `carried_orders`. Zeroed if the table has none. */
    col_array carried_orders; /* Those of the winners of earlier chunks. */
    uint32_t *numbers;        /* For each of the `count` rows, its key. */
    partial_step *steps;
    uint8_t *kept;
} partial_updater;

static parka_status add_keys(partial_updater *updater, const col_array *rows, uint32_t *numbers, parka_error *err) {
    col_array keys = {0};
    parka_status rc = dedupe_keys_of(updater->plan->staged, rows, &keys, err);
    if (!rc) rc = keymap_add(&updater->keys, &keys, numbers, err);
    col_clear(&keys);
    return rc;
}

static parka_status add_all_keys(partial_updater *updater, const spool *rows, parka_error *err) {
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc = PARKA_OK;
    while (!rc && !(rc = spool_next(&reader, &run, err)) && run) rc = add_keys(updater, run, NULL, err);
    spool_reader_clear(&reader);
    return rc;
}

/* Appends the next runs to the pool, and numbers their keys. With `unique_keys` every row is kept, and in its order, so
 * none can be carried. */
static parka_status load_chunk(partial_updater *updater, const spool *rows, size_t *next_run, parka_error *err) {
    bool has_bound = updater->update->in_chunks && !updater->plan->staged->options.unique_keys;
    uint64_t full_bytes = has_bound ? 2 * col_size_bytes(&updater->pool) + rows->area->run_bytes / 2 : UINT64_MAX;
    do TRY(spool_append_run(rows, (*next_run)++, &updater->pool, err));
    while (*next_run < spool_count_runs(rows) &&
           col_size_bytes(&updater->pool) + updater->pool.length * BYTES_PER_CHUNK_ROW < full_bytes);

    updater->is_last = *next_run == spool_count_runs(rows);
    updater->count = updater->pool.length;
    TRY(ARENA_NEW(&updater->chunk, updater->numbers, updater->count, err));
    return add_keys(updater, &updater->pool, updater->numbers, err);
}

static parka_status start_states(partial_updater *updater, parka_error *err) {
    TRY(ARENA_NEW(&updater->a, updater->states, keymap_count(&updater->keys), err));
    for (size_t i = 0; i < keymap_count(&updater->keys); i++)
        updater->states[i] = (key_state){.latest = KEY_ABSENT, .winner = KEY_ABSENT, .last.earlier = KEY_ABSENT};
    updater->update->num_keys = updater->update->fitting_keys = keymap_count(&updater->keys);
    return PARKA_OK;
}

static bool gave_up(const partial_updater *updater) {
    return updater->update->fitting_keys < updater->update->num_keys;
}

static parka_status add_stored(partial_updater *updater, write_file_group *file_group, const col_array *rows,
                               parka_error *err) {
    const staged_input *staged = updater->plan->staged;
    size_t width = staged->target->schema.user.num_children;
    col_array keys = {0};
    parka_status rc = keys_of_batch(&staged->target->keys, rows, &keys, err);
    for (size_t row = 0; !rc && row < rows->length; row++) {
        key_state *state = &updater->states[keymap_find_one(&updater->keys, &keys, row)];
        state->last.earlier = (uint32_t)(updater->pool.length + row);
        state->file_group = file_group;
    }

    col_clear(&keys);
    for (size_t i = 0; !rc && i < width; i++) {
        const col_array *values = &rows->children[META_COUNT + i];
        rc = values->field ? col_append_range(&updater->pool.children[i], values, 0, rows->length, err)
                           : col_append_nulls(&updater->pool.children[i], rows->length, err);
    }
    if (!rc && staged->has_flag) rc = col_append_nulls(&updater->pool.children[width], rows->length, err);
    return rc ? rc : col_commit_rows(&updater->pool, rows->length, NULL, err);
}

static parka_status read_file_group(partial_updater *updater, write_file_group *file_group,
                                    const read_selection *selection, uint64_t incoming_bytes, parka_error *err) {
    slice_reader reader;
    TRY(progress_poll(&updater->plan->target->progress, err));
    read_context context = read_context_for(&updater->plan->target->reader, SEARCH_TO_WRITE);
    parka_status rc = slice_open(&context, &file_group->slice, selection, &updater->keys, &reader, err);
    for (batch_cursor cursor = {0}; !rc && cursor.part < reader.num_parts && !gave_up(updater);) {
        col_array rows;
        rc = slice_read_batch(&reader, &cursor, &rows, err);
        if (!rc && rows.length) rc = add_stored(updater, file_group, &rows, err);
        col_clear(&rows);

        uint64_t stored_bytes = col_size_bytes(&updater->pool) - incoming_bytes;
        if (!rc && stored_bytes > updater->update->room_bytes / COPIES_OF_A_STORED_ROW)
            updater->update->fitting_keys = updater->pool.length - updater->count;
    }
    slice_close(&reader);
    return rc;
}

static parka_status choose_stored_columns(partial_updater *updater, col_set *out, parka_error *err) {
    const staged_input *staged = updater->plan->staged;
    const write_target *target = staged->target;
    TRY(col_set_init(&updater->a, target->schema.stored.num_children, out, err));
    col_set_add_all(out, &target->keys.stored_columns);
    col_set_add_all(out, &target->keys.ordering_columns);
    if (partial_upsert_stays_incomplete(staged)) return PARKA_OK;

    for (size_t i = META_COUNT; i < target->schema.stored.num_children; i++) {
        if (target->keys.config->partial || partial_upsert_lacks(staged, i - META_COUNT)) col_set_add(out, i);
    }
    return PARKA_OK;
}

static parka_status read_stored(partial_updater *updater, key_scope scope, parka_error *err) {
    const write_plan *plan = updater->plan;
    const write_target *target = plan->target;
    uint64_t incoming_bytes = col_size_bytes(&updater->pool);
    read_selection selection = {0};
    TRY(choose_stored_columns(updater, &selection.columns, err));

    index_lookup lookup;
    parka_status rc =
        index_lookup_find(&target->reader, &target->settings.index, &plan->view, &updater->keys, &lookup, err);
    for (write_partition *partition = scope.at; !rc && partition < scope.at + scope.count; partition++) {
        for (size_t i = 0; !rc && i < partition->num_file_groups && !gave_up(updater); i++) {
            write_file_group *file_group = &partition->file_groups[i];
            if (!index_lookup_rules_out(&lookup, file_group->slice.group))
                rc = read_file_group(updater, file_group, &selection, incoming_bytes, err);
        }
    }
    index_lookup_clear(&lookup);
    return rc;
}

static key_version version_of(const col_array *orders, uint32_t row) {
    return (key_version){orders && row != KEY_ABSENT ? orders : NULL, row};
}

/* `orders` is NULL for a row that goes by commit order. */
static void take_step(partial_updater *updater, uint32_t row, bool deletes, const col_array *orders) {
    key_state *state = &updater->states[updater->numbers[row]];
    bool wins = version_wins(version_of(orders, row), version_of(orders, state->winner));
    updater->steps[row] = (partial_step){deletes || state->deleted ? KEY_ABSENT : state->latest, wins};
    updater->kept[row] =
        (wins && deletes) || updater->plan->staged->options.unique_keys; /* Repeated keys are then refused. */
    if (wins || updater->steps[row].earlier != KEY_ABSENT) state->latest = row;
    if (!wins) return;
    state->winner = orders ? row : KEY_ABSENT;
    state->deleted = deletes;
    if (deletes && version_wins(version_of(orders, row), version_of(orders, state->last.earlier)))
        state->last.earlier = KEY_ABSENT;
}

/* A row that is older than its key's delete fills no gap of a newer one. If none follows, tagging finds it late. */
static void heed_tombstone(partial_updater *updater, uint32_t row, const col_array *orders) {
    key_state *state = &updater->states[updater->numbers[row]];
    if (!updater->tombstones || state->file_group || state->beat_tombstone ||
        updater->plan->staged->options.unique_keys)
        return;
    state->beat_tombstone = !orders || !tombstone_holds(&updater->tombstones[updater->numbers[row]], orders, row);
    state->deleted |= !state->beat_tombstone;
}

static void plan_last_step(key_state *state, const col_array *orders) {
    /* A reader would fill a logged row's gaps from the one that was deleted before it. */
    if (state->file_group && state->last.earlier == KEY_ABSENT && !state->deleted) state->file_group->rewrites = true;
    if (state->deleted) state->last.earlier = KEY_ABSENT;
    state->last.wins = version_wins(version_of(orders, state->winner), version_of(orders, state->last.earlier));
}

static parka_status check_new_rows(const partial_updater *updater, const uint8_t *flags, parka_error *err) {
    const char *needed = updater->plan->staged->partial.needed_by_new_rows;
    for (uint32_t key = 0; needed && key < keymap_count(&updater->keys); key++) {
        const key_state *state = &updater->states[key];
        char shown[PARSE_SHOWN_SIZE];
        if (state->last.earlier != KEY_ABSENT || (flags && flags[state->latest])) continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "the key %s is not in the table, and a new row needs the column '%s', which the input lacks",
                       dedupe_show_key(&updater->keys, key, shown), needed);
    }
    return PARKA_OK;
}

static parka_status plan_steps(partial_updater *updater, parka_error *err) {
    const tbl_keys *keys = &updater->plan->target->keys;
    const uint8_t *flags = staged_flags(updater->plan->staged, &updater->pool);
    col_array *orders = keys->order_type ? &updater->orders : NULL;
    uint8_t *unordered;

    TRY(ARENA_NEW(&updater->chunk, updater->steps, updater->count, err));
    TRY(ARENA_NEW(&updater->chunk, updater->kept, updater->count + MEM_SLACK, err));
    TRY(ARENA_NEW(&updater->chunk, unordered, updater->pool.length, err));
    if (orders) {
        col_reset(orders);
        TRY(keys_append_order(keys, &updater->pool, orders, err));
        TRY(col_append_range(orders, &updater->carried_orders, 0, updater->carried_orders.length, err));
        keys_mark_null_order(keys, &updater->pool, unordered);
    }

    for (uint32_t row = 0; row < updater->num_carried; row++) {
        key_state *state = &updater->states[updater->numbers[row]];
        state->latest = row;
        if (state->winner != KEY_ABSENT) state->winner += (uint32_t)updater->pool.length;
        updater->steps[row] = (partial_step){KEY_ABSENT, true};
        updater->kept[row] = state->is_kept;
    }
    for (uint32_t row = (uint32_t)updater->num_carried; row < updater->count; row++) {
        take_step(updater, row, flags && flags[row], unordered[row] ? NULL : orders);
        heed_tombstone(updater, row, unordered[row] ? NULL : orders);
    }
    for (size_t i = 0; updater->is_last && i < keymap_count(&updater->keys); i++)
        plan_last_step(&updater->states[i], orders);
    return updater->is_last ? check_new_rows(updater, flags, err) : PARKA_OK;
}

static uint32_t choose(const uint8_t *given, uint32_t later, uint32_t earlier, bool wins) {
    return earlier == KEY_ABSENT || (given[later] && (wins || !given[earlier])) ? later : earlier;
}

/* Gives each incoming row's place in `sources` the row of the pool whose value its key has after it. */
static void trace_column(const partial_updater *updater, const uint8_t *given, uint32_t *sources) {
    for (uint32_t row = 0; row < updater->count; row++) {
        partial_step step = updater->steps[row];
        sources[row] = choose(given, row, step.earlier == KEY_ABSENT ? KEY_ABSENT : sources[step.earlier], step.wins);
    }
    if (!updater->is_last) return;

    for (key_state *state = updater->states; state < updater->states + keymap_count(&updater->keys); state++) {
        sources[state->latest] = choose(given, sources[state->latest], state->last.earlier, state->last.wins);
        state->fills |= sources[state->latest] < updater->count;
    }
}

static parka_status combine_columns(partial_updater *updater, col_array *out, parka_error *err) {
    const tbl_config *config = updater->plan->target->keys.config;
    uint32_t *sources;
    uint8_t *given;
    TRY(ARENA_NEW(&updater->chunk, sources, updater->count, err));
    TRY(ARENA_NEW(&updater->chunk, given, updater->pool.length, err));

    for (size_t i = 0; i < updater->pool.num_children; i++) {
        const col_array *values = &updater->pool.children[i];
        /* Across partitions the combined values say where the row goes. Within one, it has been routed already. */
        if (updater->plan->staged->scope != KEY_SCOPE_TABLE &&
            text_list_has(config->partition_fields, values->field->name)) {
            TRY(col_append_range(&out->children[i], values, 0, updater->count, err));
            continue;
        }
        memset(given, 1, values->length);
        if (i < updater->plan->target->schema.user.num_children) merge_unmark_withheld(config, values, given);
        if (partial_upsert_lacks(updater->plan->staged, i)) memset(given, 0, updater->count);
        trace_column(updater, given, sources);
        TRY(col_append_taken(&out->children[i], values, sources, updater->count, err));
    }

    for (size_t i = 0; updater->is_last && i < keymap_count(&updater->keys); i++)
        updater->kept[updater->states[i].latest] |= updater->states[i].fills;
    return col_commit_rows(out, updater->count, NULL, err);
}

/* A row that a later one replaces was not late. One that lost when it came is, and so is a winner that
 * changes nothing. */
static int64_t count_late(const partial_updater *updater) {
    int64_t late = 0;
    for (size_t row = 0; row < updater->count; row++) late += !updater->steps[row].wins;
    for (size_t i = 0; updater->is_last && i < keymap_count(&updater->keys); i++)
        late += !updater->kept[updater->states[i].latest];
    return late;
}

/* Starts the next chunk's pool with each key's combined row, which this chunk then does not give. Until plan_steps, a
 * winner is a row of `carried_orders`. */
static parka_status carry_rows(partial_updater *updater, const col_array *combined, parka_error *err) {
    if (updater->orders.field) col_reset(&updater->carried_orders);
    col_reset(&updater->pool);
    for (key_state *state = updater->states; state < updater->states + keymap_count(&updater->keys); state++) {
        if (state->latest == KEY_ABSENT) continue;
        state->is_kept = updater->kept[state->latest];
        updater->kept[state->latest] = 0;
        TRY(col_append_range(&updater->pool, combined, state->latest, 1, err));
        if (state->winner == KEY_ABSENT) continue;

        TRY(col_append_range(&updater->carried_orders, &updater->orders, state->winner, 1, err));
        state->winner = (uint32_t)updater->carried_orders.length - 1;
    }
    updater->num_carried = updater->pool.length;
    return PARKA_OK;
}

/* Combines the pool's rows, and gives those that are kept. Unless it is the last, `stored` then has its stored rows. */
static parka_status finish_chunk(partial_updater *updater, col_array *stored, spool *out, parka_error *err) {
    const col_array *pool = &updater->pool;
    col_array combined;
    parka_status rc;
    TRY(plan_steps(updater, err));
    TRY(col_init(updater->a.mem, pool->field, &combined, err));
    TRY_DONE(combine_columns(updater, &combined, err));
    updater->update->scope.at->late += count_late(updater);

    if (!updater->is_last) {
        col_reset(stored);
        TRY_DONE(col_append_range(stored, pool, updater->count, pool->length - updater->count, err));
        TRY_DONE(carry_rows(updater, &combined, err));
    }
    TRY_DONE(col_retain(&combined, updater->kept, err));
    TRY_DONE(stage_check_merged_rows(updater->plan->staged, &combined, err));
    if (combined.length) out->tail = col_move(&combined);
    rc = (updater->update->in_chunks ? spool_shelve : spool_seal)(out, err);
done:
    col_clear(&combined);
    arena_clear(&updater->chunk);
    return rc;
}

static parka_status combine_chunks(partial_updater *updater, const spool *rows, size_t next_run, col_array *stored,
                                   spool *out, parka_error *err) {
    for (;;) {
        TRY(finish_chunk(updater, stored, out, err));
        if (updater->is_last) return PARKA_OK;

        size_t old_count = updater->count;
        TRY(progress_poll(&updater->plan->target->progress, err));
        TRY(load_chunk(updater, rows, &next_run, err));
        TRY(col_append_range(&updater->pool, stored, 0, stored->length, err));
        for (key_state *state = updater->states; state < updater->states + keymap_count(&updater->keys); state++) {
            if (state->last.earlier != KEY_ABSENT)
                state->last.earlier = (uint32_t)(state->last.earlier - old_count + updater->count);
        }
    }
}

parka_status partial_update_rows(partial_update *update, const spool *rows, spool *out, parka_error *err) {
    const write_plan *plan = update->plan;
    const col_field *order_type = plan->target->keys.order_type;
    mem_pool *mem = plan->target->env->mem;
    partial_updater updater = {.plan = plan, .update = update, .a.mem = mem, .keys.mem = mem, .chunk.mem = mem};
    col_array stored = {0};
    size_t next_run = 0;
    parka_status rc;

    TRY_DONE(col_init(mem, &plan->staged->row, &updater.pool, err));
    if (update->in_chunks) TRY_DONE(col_init(mem, &plan->staged->row, &stored, err));
    if (order_type) TRY_DONE(col_init(mem, order_type, &updater.orders, err));
    if (order_type) TRY_DONE(col_init(mem, order_type, &updater.carried_orders, err));

    if (update->in_chunks) TRY_DONE(add_all_keys(&updater, rows, err));
    TRY_DONE(load_chunk(&updater, rows, &next_run, err));
    TRY_DONE(start_states(&updater, err));
    TRY_DONE(read_stored(&updater, update->scope, err));
    if (gave_up(&updater)) goto done;

    if (plan->staged->options.mode == PARKA_UPSERT)
        TRY_DONE(tombstones_find(plan, update->scope.at->path, &updater.keys.keys, NULL, &updater.a,
                                 &updater.tombstones, err));
    rc = combine_chunks(&updater, rows, next_run, &stored, out, err);
done:
    col_clear(&stored);
    col_clear(&updater.pool);
    col_clear(&updater.orders);
    col_clear(&updater.carried_orders);
    keymap_clear(&updater.keys);
    arena_clear(&updater.chunk);
    arena_clear(&updater.a);
    return rc;
}
