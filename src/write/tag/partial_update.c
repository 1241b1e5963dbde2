/* As in Spark, a key's incoming rows are combined with each other first, and the result with the stored row. */
#include "write/tag/partial_update.h"

#include "read/slice/reader.h"
#include "write/stage/convert.h"
#include "write/tombstones.h"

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
    partial_step last;            /* Against the stored row. */
    write_file_group *file_group; /* Where the stored row is. */
    bool fills;                   /* The stored row has a gap that the incoming ones fill. */
} key_state;

typedef struct {
    const write_plan *plan;
    arena a;
    size_t count;   /* Of the incoming rows. */
    col_array pool; /* Those, and then the stored rows of their keys. */
    keymap keys;
    uint32_t *numbers; /* For each incoming row, its key. */
    key_state *states;
    partial_step *steps;
    uint8_t *kept;
    const tombstone *tombstones; /* For each key, or NULL. */
} partial_updater;

static parka_status number_keys(partial_updater *updater, parka_error *err) {
    col_array keys = {0};
    TRY(ARENA_NEW(&updater->a, updater->numbers, updater->count, err));
    parka_status rc = keys_of_batch(&updater->plan->target->keys, &updater->pool, &keys, err);
    if (!rc) rc = keymap_add(&updater->keys, &keys, updater->numbers, err);
    col_clear(&keys);
    if (!rc) rc = ARENA_NEW(&updater->a, updater->states, keymap_count(&updater->keys), err);
    for (size_t i = 0; !rc && i < keymap_count(&updater->keys); i++)
        updater->states[i] = (key_state){.latest = KEY_ABSENT, .winner = KEY_ABSENT, .last.earlier = KEY_ABSENT};
    return rc;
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
    for (size_t i = 0; !rc && i < width; i++)
        rc = col_append_range(&updater->pool.children[i], &rows->children[META_COUNT + i], 0, rows->length, err);
    if (!rc && staged->has_flag) rc = col_append_nulls(&updater->pool.children[width], rows->length, err);
    return rc ? rc : col_commit_rows(&updater->pool, rows->length, NULL, err);
}

static parka_status read_file_group(partial_updater *updater, write_file_group *file_group,
                                    const read_selection *selection, parka_error *err) {
    slice_reader reader;
    TRY(progress_poll(&updater->plan->target->progress, err));
    parka_status rc =
        slice_open(&updater->plan->target->reader, &file_group->slice, selection, &updater->keys, &reader, err);
    for (size_t part = 0; !rc && part < reader.num_parts; part++) {
        col_array rows;
        rc = slice_read_part(&reader, part, &rows, err);
        if (!rc && rows.length) rc = add_stored(updater, file_group, &rows, err);
        col_clear(&rows);
    }
    slice_close(&reader);
    return rc;
}

static parka_status read_stored(partial_updater *updater, key_scope scope, parka_error *err) {
    const write_target *target = updater->plan->target;
    read_selection selection = {0};
    TRY(col_set_init(&updater->a, target->schema.stored.num_children, &selection.columns, err));
    col_set_add_all(&selection.columns, &target->keys.stored_columns);
    for (size_t i = META_COUNT; i < target->schema.stored.num_children; i++) col_set_add(&selection.columns, i);
    for (write_partition *partition = scope.at; partition < scope.at + scope.count; partition++) {
        for (size_t i = 0; i < partition->num_file_groups; i++)
            TRY(read_file_group(updater, &partition->file_groups[i], &selection, err));
    }
    return PARKA_OK;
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

static parka_status plan_steps(partial_updater *updater, parka_error *err) {
    const tbl_keys *keys = &updater->plan->target->keys;
    const uint8_t *flags = staged_flags(updater->plan->staged, &updater->pool);
    col_array values = {0}, *orders = keys->order_type ? &values : NULL;
    uint8_t *unordered;
    parka_status rc = PARKA_OK;

    TRY(ARENA_NEW(&updater->a, updater->steps, updater->count, err));
    TRY(ARENA_NEW(&updater->a, updater->kept, updater->count + MEM_SLACK, err));
    TRY(ARENA_NEW(&updater->a, unordered, updater->pool.length, err));
    if (orders) {
        TRY(col_init(updater->a.mem, keys->order_type, orders, err));
        rc = keys_append_order(keys, &updater->pool, orders, err);
        keys_mark_null_order(keys, &updater->pool, unordered);
    }

    for (uint32_t row = 0; !rc && row < updater->count; row++) {
        take_step(updater, row, flags && flags[row], unordered[row] ? NULL : orders);
        heed_tombstone(updater, row, unordered[row] ? NULL : orders);
    }
    for (size_t i = 0; !rc && i < keymap_count(&updater->keys); i++) plan_last_step(&updater->states[i], orders);
    col_clear(&values);
    return rc;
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
    for (key_state *state = updater->states; state < updater->states + keymap_count(&updater->keys); state++) {
        sources[state->latest] = choose(given, sources[state->latest], state->last.earlier, state->last.wins);
        state->fills |= sources[state->latest] < updater->count;
    }
}

static parka_status combine_columns(partial_updater *updater, col_array *out, parka_error *err) {
    const tbl_config *config = updater->plan->target->keys.config;
    uint32_t *sources;
    uint8_t *given;
    TRY(ARENA_NEW(&updater->a, sources, updater->count, err));
    TRY(ARENA_NEW(&updater->a, given, updater->pool.length, err));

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
        trace_column(updater, given, sources);
        TRY(col_append_taken(&out->children[i], values, sources, updater->count, err));
    }

    for (size_t i = 0; i < keymap_count(&updater->keys); i++)
        updater->kept[updater->states[i].latest] |= updater->states[i].fills;
    TRY(col_commit_rows(out, updater->count, NULL, err));
    return col_retain(out, updater->kept, err);
}

/* A row that a later one replaces was not late. One that lost when it came is, and so is a winner that
 * changes nothing. */
static int64_t count_late(const partial_updater *updater) {
    int64_t late = 0;
    for (size_t row = 0; row < updater->count; row++) late += !updater->steps[row].wins;
    for (size_t i = 0; i < keymap_count(&updater->keys); i++) late += !updater->kept[updater->states[i].latest];
    return late;
}

parka_status partial_update_rows(const write_plan *plan, key_scope scope, const spool *rows, spool *out,
                                 parka_error *err) {
    const write_target *target = plan->target;
    partial_updater updater = {
        .plan = plan, .a.mem = target->env->mem, .count = rows->rows, .keys.mem = target->env->mem};
    parka_status rc;

    TRY(col_init(target->env->mem, &plan->staged->row, &updater.pool, err));
    TRY_DONE(spool_append_to(rows, &updater.pool, err));
    TRY_DONE(number_keys(&updater, err));
    TRY_DONE(read_stored(&updater, scope, err));
    if (plan->staged->options.mode == PARKA_UPSERT)
        TRY_DONE(tombstones_find(plan, scope.at->path, &updater.keys.keys, NULL, &updater.a, &updater.tombstones, err));
    TRY_DONE(plan_steps(&updater, err));
    TRY_DONE(spool_open_tail(out, err));
    TRY_DONE(combine_columns(&updater, &out->tail, err));
    scope.at->late += count_late(&updater);
    rc = spool_seal(out, err);
done:
    col_clear(&updater.pool);
    keymap_clear(&updater.keys);
    arena_clear(&updater.a);
    return rc;
}
