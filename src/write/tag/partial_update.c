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
    partial_step last;  /* Against the stored row. */
    write_group *group; /* Where that is. */
    bool fills;         /* The stored row has a gap that the incoming ones fill. */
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

static parka_status number_keys(partial_updater *b, parka_error *err) {
    col_array keys = {0};
    TRY(ARENA_NEW(&b->a, b->numbers, b->count, err));
    parka_status rc = keys_of_batch(&b->plan->target->keys, &b->pool, &keys, err);
    if (!rc) rc = keymap_add(&b->keys, &keys, b->numbers, err);
    col_clear(&keys);
    if (!rc) rc = ARENA_NEW(&b->a, b->states, keymap_count(&b->keys), err);
    for (size_t i = 0; !rc && i < keymap_count(&b->keys); i++)
        b->states[i] = (key_state){.latest = KEY_ABSENT, .winner = KEY_ABSENT, .last.earlier = KEY_ABSENT};
    return rc;
}

static parka_status add_stored(partial_updater *b, write_group *group, const col_array *rows, parka_error *err) {
    const staged_input *staged = b->plan->staged;
    size_t width = staged->target->schema.user.num_children;
    col_array keys = {0};
    parka_status rc = keys_of_batch(&staged->target->keys, rows, &keys, err);
    for (size_t row = 0; !rc && row < rows->length; row++) {
        key_state *state = &b->states[keymap_find_one(&b->keys, &keys, row)];
        state->last.earlier = (uint32_t)(b->pool.length + row);
        state->group = group;
    }
    col_clear(&keys);
    for (size_t i = 0; !rc && i < width; i++)
        rc = col_append_range(&b->pool.children[i], &rows->children[META_COUNT + i], 0, rows->length, err);
    if (!rc && staged->has_flag) rc = col_append_nulls(&b->pool.children[width], rows->length, err);
    return rc ? rc : col_commit_rows(&b->pool, rows->length, NULL, err);
}

static parka_status read_group(partial_updater *b, write_group *group, const read_selection *selection,
                               parka_error *err) {
    slice_reader reader;
    TRY(progress_poll(&b->plan->target->progress, err));
    parka_status rc = slice_open(&b->plan->target->reader, &group->slice, selection, &b->keys, &reader, err);
    for (size_t part = 0; !rc && part < reader.num_parts; part++) {
        col_array rows;
        rc = slice_read_part(&reader, part, &rows, err);
        if (!rc && rows.length) rc = add_stored(b, group, &rows, err);
        col_clear(&rows);
    }
    slice_close(&reader);
    return rc;
}

static parka_status read_stored(partial_updater *b, key_scope scope, parka_error *err) {
    const write_target *target = b->plan->target;
    read_selection selection = {0};
    TRY(col_set_init(&b->a, target->schema.stored.num_children, &selection.columns, err));
    col_set_add_all(&selection.columns, &target->keys.stored_columns);
    for (size_t i = META_COUNT; i < target->schema.stored.num_children; i++) col_set_add(&selection.columns, i);
    for (write_partition *partition = scope.at; partition < scope.at + scope.count; partition++) {
        for (size_t i = 0; i < partition->num_groups; i++) TRY(read_group(b, &partition->groups[i], &selection, err));
    }
    return PARKA_OK;
}

static key_version version_of(const col_array *orders, uint32_t row) {
    return (key_version){orders && row != KEY_ABSENT ? orders : NULL, row};
}

/* `orders` is NULL for a row that goes by commit order. */
static void take_step(partial_updater *b, uint32_t row, bool deletes, const col_array *orders) {
    key_state *state = &b->states[b->numbers[row]];
    bool wins = version_wins(version_of(orders, row), version_of(orders, state->winner));
    b->steps[row] = (partial_step){deletes || state->deleted ? KEY_ABSENT : state->latest, wins};
    b->kept[row] = (wins && deletes) || b->plan->staged->options.unique_keys; /* Repeated keys are then refused. */
    if (wins || b->steps[row].earlier != KEY_ABSENT) state->latest = row;
    if (!wins) return;
    state->winner = orders ? row : KEY_ABSENT;
    state->deleted = deletes;
    if (deletes && version_wins(version_of(orders, row), version_of(orders, state->last.earlier)))
        state->last.earlier = KEY_ABSENT;
}

/* A row that is older than its key's delete fills no gap of a newer one. If none follows, tagging finds it late. */
static void heed_tombstone(partial_updater *b, uint32_t row, const col_array *orders) {
    key_state *state = &b->states[b->numbers[row]];
    if (!b->tombstones || state->group || state->beat_tombstone || b->plan->staged->options.unique_keys) return;
    state->beat_tombstone = !orders || !tombstone_holds(&b->tombstones[b->numbers[row]], orders, row);
    state->deleted |= !state->beat_tombstone;
}

static void plan_last_step(key_state *state, const col_array *orders) {
    /* A reader would fill a logged row's gaps from the one that was deleted before it. */
    if (state->group && state->last.earlier == KEY_ABSENT && !state->deleted) state->group->rewrites = true;
    if (state->deleted) state->last.earlier = KEY_ABSENT;
    state->last.wins = version_wins(version_of(orders, state->winner), version_of(orders, state->last.earlier));
}

static parka_status plan_steps(partial_updater *b, parka_error *err) {
    const tbl_keys *keys = &b->plan->target->keys;
    const uint8_t *flags = staged_flags(b->plan->staged, &b->pool);
    col_array values = {0}, *orders = keys->order_type ? &values : NULL;
    uint8_t *unordered;
    parka_status rc = PARKA_OK;
    TRY(ARENA_NEW(&b->a, b->steps, b->count, err));
    TRY(ARENA_NEW(&b->a, b->kept, b->count + MEM_SLACK, err));
    TRY(ARENA_NEW(&b->a, unordered, b->pool.length, err));
    if (orders) {
        TRY(col_init(b->a.mem, keys->order_type, orders, err));
        rc = keys_append_order(keys, &b->pool, orders, err);
        keys_mark_null_order(keys, &b->pool, unordered);
    }
    for (uint32_t row = 0; !rc && row < b->count; row++) {
        take_step(b, row, flags && flags[row], unordered[row] ? NULL : orders);
        heed_tombstone(b, row, unordered[row] ? NULL : orders);
    }
    for (size_t i = 0; !rc && i < keymap_count(&b->keys); i++) plan_last_step(&b->states[i], orders);
    col_clear(&values);
    return rc;
}

static uint32_t choose(const uint8_t *given, uint32_t later, uint32_t earlier, bool wins) {
    return earlier == KEY_ABSENT || (given[later] && (wins || !given[earlier])) ? later : earlier;
}

/* Gives each incoming row's place in `sources` the row of the pool whose value its key has after it. */
static void trace_column(const partial_updater *b, const uint8_t *given, uint32_t *sources) {
    for (uint32_t row = 0; row < b->count; row++) {
        partial_step step = b->steps[row];
        sources[row] = choose(given, row, step.earlier == KEY_ABSENT ? KEY_ABSENT : sources[step.earlier], step.wins);
    }
    for (key_state *state = b->states; state < b->states + keymap_count(&b->keys); state++) {
        sources[state->latest] = choose(given, sources[state->latest], state->last.earlier, state->last.wins);
        state->fills |= sources[state->latest] < b->count;
    }
}

static parka_status combine_columns(partial_updater *b, col_array *out, parka_error *err) {
    const tbl_config *config = b->plan->target->keys.config;
    uint32_t *sources;
    uint8_t *given;
    TRY(ARENA_NEW(&b->a, sources, b->count, err));
    TRY(ARENA_NEW(&b->a, given, b->pool.length, err));
    for (size_t i = 0; i < b->pool.num_children; i++) {
        const col_array *values = &b->pool.children[i];
        /* Across partitions the combined values say where the row goes. Within one, it has been routed already. */
        if (b->plan->staged->scope != KEY_SCOPE_TABLE && text_list_has(config->partition_fields, values->field->name)) {
            TRY(col_append_range(&out->children[i], values, 0, b->count, err));
            continue;
        }
        memset(given, 1, values->length);
        if (i < b->plan->target->schema.user.num_children) merge_unmark_withheld(config, values, given);
        trace_column(b, given, sources);
        TRY(col_append_taken(&out->children[i], values, sources, b->count, err));
    }
    for (size_t i = 0; i < keymap_count(&b->keys); i++) b->kept[b->states[i].latest] |= b->states[i].fills;
    TRY(col_commit_rows(out, b->count, NULL, err));
    return col_retain(out, b->kept, err);
}

/* A row that a later one replaces was not late. One that lost when it came is, and so is a winner that changes nothing.
 */
static int64_t count_late(const partial_updater *b) {
    int64_t late = 0;
    for (size_t row = 0; row < b->count; row++) late += !b->steps[row].wins;
    for (size_t i = 0; i < keymap_count(&b->keys); i++) late += !b->kept[b->states[i].latest];
    return late;
}

parka_status partial_update_rows(const write_plan *plan, key_scope scope, const spool *rows, spool *out,
                                 parka_error *err) {
    const write_target *target = plan->target;
    partial_updater b = {.plan = plan, .a.mem = target->env->mem, .count = rows->rows, .keys.mem = target->env->mem};
    parka_status rc;
    TRY(col_init(target->env->mem, &plan->staged->row, &b.pool, err));
    TRY_DONE(spool_append_to(rows, &b.pool, err));
    TRY_DONE(number_keys(&b, err));
    TRY_DONE(read_stored(&b, scope, err));
    if (plan->staged->options.mode == PARKA_UPSERT)
        TRY_DONE(tombstones_find(plan, scope.at->path, &b.keys.keys, NULL, &b.a, &b.tombstones, err));
    TRY_DONE(plan_steps(&b, err));
    TRY_DONE(spool_open_tail(out, err));
    TRY_DONE(combine_columns(&b, &out->tail, err));
    scope.at->late += count_late(&b);
    rc = spool_seal(out, err);
done:
    col_clear(&b.pool);
    keymap_clear(&b.keys);
    arena_clear(&b.a);
    return rc;
}
