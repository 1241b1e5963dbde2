#include "read/changes/diff.h"

#include <assert.h>
#include <stdio.h>

#include "read/slice/shards.h"

/* A slice's rows, and their keys. */
typedef struct {
    col_array rows, keys;
} keyed_rows;

/* `only` limits the rows by key, and `commits` by stamp. Either may be NULL. */
static parka_status read_keyed_of(const read_context *context, const view_slice *slice, const col_set *columns,
                                  const keymap *only, const keymap *commits, keyed_rows *out, parka_error *err) {
    arena a = {.mem = context->env->mem};
    col_set all;
    parka_status rc;
    TRY_DONE(col_set_init(&a, context->schema->full.num_children, &all, err));
    col_set_add_all(&all, columns);
    col_set_add_all(&all, &context->keys->stored_columns);
    TRY_DONE(slice_read_selected(context, slice, &(read_selection){.columns = all, .commits = commits}, only,
                                 &out->rows, err));
    rc = keys_of_batch(context->keys, &out->rows, &out->keys, err);
done:
    arena_clear(&a);
    return rc;
}

static parka_status read_keyed(const read_context *context, const view_slice *slice, const col_set *columns,
                               const keymap *only, keyed_rows *out, parka_error *err) {
    return read_keyed_of(context, slice, columns, only, NULL, out, err);
}

static void keyed_clear(keyed_rows *keyed) {
    col_clear(&keyed->rows);
    col_clear(&keyed->keys);
}

static parka_status add_marked(keymap *map, const col_array *keys, const uint8_t *marks, parka_error *err) {
    col_array chosen;
    TRY(col_init(map->mem, keys->field, &chosen, err));
    parka_status rc = col_append_selected(&chosen, keys, marks, err);
    if (!rc) rc = keymap_add(map, &chosen, NULL, err);
    col_clear(&chosen);
    return rc;
}

/* Collects the keys that some logs name. */
typedef struct {
    const read_context *context;
    view_slice logs; /* A slice without its base file. */
    bool deleted_only;
    keymap *out;
} logged_keys;

static parka_status add_keys(void *self, const col_array *keys, parka_error *err) {
    const logged_keys *logged = self;
    return keymap_add(logged->out, keys, NULL, err);
}

/* Takes the keys of the shard that the merge has just decided. */
static parka_status take_merged_keys(logged_keys *logged, const slice_merge *merge, shard_spill *spill,
                                     parka_error *err) {
    size_t count = keymap_count(&merge->log_keys);
    col_array keys = {0};
    uint8_t *marks;
    parka_status rc;
    if (!count) return PARKA_OK;

    TRY(MEM_NEW(logged->out->mem, marks, count, err));
    for (size_t i = 0; i < count; i++) marks[i] = !logged->deleted_only || merge->entries.at[i].deleted;
    TRY_DONE(col_init(logged->out->mem, merge->log_keys.keys.field, &keys, err));
    TRY_DONE(col_append_selected(&keys, &merge->log_keys.keys, marks, err));
    TRY_DONE(spill ? shard_scatter(spill, &keys, &keys, err) : add_keys(logged, &keys, err));
    if (!spill) rc = shard_check_room(logged->context, &logged->out->keys, merge->shard + 1, merge->num_shards, err);

done:
    col_clear(&keys);
    mem_free(marks);
    return rc;
}

/* Sends the keys to `spill`, or adds them to the result if `spill` is NULL. */
static parka_status read_logged_keys(void *self, shard_spill *spill, parka_error *err) {
    logged_keys *logged = self;
    slice_merge merge;
    parka_status rc = merge_begin(logged->context, &logged->logs, NULL, &merge, err);
    for (size_t shard = 0; !rc && shard < merge.num_shards; shard++) {
        rc = merge_decide(&merge, shard, err);
        if (!rc) rc = take_merged_keys(logged, &merge, spill, err);
    }
    merge_close(&merge);
    return rc;
}

/* Two slices on one base file differ only in the keys of the logs that the later one added. */
static parka_status suspect_log_keys(const read_context *context, const view_slice *before, const view_slice *after,
                                     bool deleted_only, keymap *out, parka_error *err) {
    logged_keys logged = {context, *after, deleted_only, out};
    char name[64];

    /* Leave out the logs that `before` has too. Before version 8 a later commit may have appended to one, so all
     * stay. */
    logged.logs.base = NULL;
    for (size_t i = 0; !tbl_logs_name_slices(&context->state->config) && i < before->num_logs && logged.logs.num_logs &&
                       *logged.logs.logs == before->logs[i] && !view_log_names_slice(before->logs[i]);
         i++) {
        logged.logs.logs++;
        logged.logs.num_logs--;
    }

    if (shard_is_whole(context)) return read_logged_keys(&logged, NULL, err);
    (void)snprintf(name, sizeof name, "keys %p %zu %d", (const void *)after, logged.logs.num_logs, deleted_only);
    return shard_read(
        context,
        &(shard_source){span_of_text(name), context->keys->type, read_logged_keys, add_keys, &logged, &out->keys}, err);
}

/* Adds the keys that `before` has and `after` lacks. */
static parka_status suspect_gone_keys(const read_context *context, const view_slice *before, const view_slice *after,
                                      keymap *out, parka_error *err) {
    keyed_rows old = {0}, new = {0};
    keymap present = {.mem = out->mem};
    uint8_t *marks = NULL;
    parka_status rc;

    TRY_DONE(read_keyed(context, before, &(col_set){0}, NULL, &old, err));
    TRY_DONE(read_keyed(context, after, &(col_set){0}, NULL, &new, err));
    TRY_DONE(MEM_NEW(out->mem, marks, old.keys.length + 1, err));
    TRY_DONE(keymap_add(&present, &new.keys, NULL, err));
    TRY_DONE(keymap_mark(&present, &old.keys, marks, err));
    for (size_t row = 0; row < old.keys.length; row++) marks[row] ^= 1;
    rc = add_marked(out, &old.keys, marks, err);

done:
    mem_free(marks);
    keymap_clear(&present);
    keyed_clear(&old);
    keyed_clear(&new);
    return rc;
}

/* Counts the rows whose key is not in `keys`. The slice must be a base file alone. */
static parka_status count_other_rows(const read_context *context, const view_slice *slice, const keymap *keys,
                                     uint64_t *out, parka_error *err) {
    assert(slice->base && !slice->num_logs);
    slice_merge merge;
    parka_status rc = merge_open(context, slice, keys, &merge, err);
    if (!rc) *out = pq_file_rows(merge.base.parquet) - merge.hits.count;
    merge_close(&merge);
    return rc;
}

static bool is_base_alone(const view_slice *slice) { return slice->base && !slice->num_logs; }

/* Finds the suspects after a commit wrote a new base file: the keys that it stamped, and those that are gone. The
 * new file's other rows were carried over, so if the old file has just as many other rows, no key is gone and the
 * search for them is skipped. */
static parka_status suspect_stamped_keys(const read_context *context, const view_slice *before, const view_slice *after,
                                         const char *instant, keymap *out, parka_error *err) {
    keymap commits = {.mem = out->mem};
    keyed_rows stamped = {0};
    col_array time;
    uint64_t others_before = 1, others_after = 0; /* They differ until they have been counted. */
    parka_status rc;

    TRY_DONE(col_init(out->mem, &keymap_strings, &time, err));
    TRY_DONE(col_append_value(&time, span_of_text(instant), err));
    TRY_DONE(keymap_add(&commits, &time, NULL, err));
    TRY_DONE(read_keyed_of(context, after, &(col_set){0}, NULL, &commits, &stamped, err));
    TRY_DONE(keymap_add(out, &stamped.keys, NULL, err));
    keyed_clear(&stamped);

    if (is_base_alone(before) && is_base_alone(after) && shard_is_whole(context)) {
        TRY_DONE(count_other_rows(context, before, out, &others_before, err));
        TRY_DONE(count_other_rows(context, after, out, &others_after, err));
    }
    if (others_before != others_after) rc = suspect_gone_keys(context, before, after, out, err);

done:
    keyed_clear(&stamped);
    keymap_clear(&commits);
    col_clear(&time);
    return rc;
}

static bool same_row(const change_set *set, const col_set *compared, uint32_t before, size_t after) {
    for (size_t i = 0; i < compared->count; i++) {
        size_t column = compared->at[i];
        if (!col_rows_equal(&set->before.children[column], before, &set->after.children[column], after)) return false;
    }
    return true;
}

/* Lists the changes. The `before` rows of each key form a linked list, since another engine may have stored a key
 * twice: `heads` has each key's first row, and `next` each row's successor. `after_keys` has the key number of each
 * `after` row, or KEY_ABSENT. All three are used up. */
static void pair_rows(change_set *set, const col_set *compared, uint32_t *heads, size_t num_keys, uint32_t *next,
                      uint32_t *after_keys) {
    const uint32_t unchanged = KEY_ABSENT - 1;

    /* Equal rows cancel out. */
    for (size_t row = 0; row < set->after.length; row++) {
        if (after_keys[row] == KEY_ABSENT) continue;
        uint32_t *link = &heads[after_keys[row]];
        while (*link != KEY_ABSENT && !same_row(set, compared, *link, row)) link = &next[*link];
        if (*link == KEY_ABSENT) continue;
        *link = next[*link];
        after_keys[row] = unchanged;
    }

    /* Each other `after` row updates a `before` row of its key, or is an insert. */
    for (size_t row = 0; row < set->after.length; row++) {
        if (after_keys[row] == unchanged) continue;
        row_change change = {after_keys[row] == KEY_ABSENT ? KEY_ABSENT : heads[after_keys[row]], (uint32_t)row};
        if (change.before != KEY_ABSENT) heads[after_keys[row]] = next[change.before];
        VEC_PUSH(&set->changes, change);
    }

    /* The `before` rows that are left were deleted. */
    for (size_t key = 0; key < num_keys; key++) {
        for (row_change change = {heads[key], KEY_ABSENT}; change.before != KEY_ABSENT;
             change.before = next[change.before]) {
            VEC_PUSH(&set->changes, change);
        }
    }
}

/* Matches the rows of the set's two batches by key. Two rows are equal if their `compared` columns are. */
static parka_status join_by_key(change_set *set, const col_array *before_keys, const col_array *after_keys,
                                const col_set *compared, parka_error *err) {
    keymap map = {.mem = set->changes.mem};
    size_t rows = before_keys->length;
    uint32_t *heads = mem_alloc(map.mem, (2 * rows + after_keys->length) * sizeof *heads);
    if (!heads) return err_memory(err);
    uint32_t *next = heads + rows, *after_numbers = next + rows;
    parka_status rc = keymap_add(&map, before_keys, next, err);

    if (!rc) {
        /* `next` holds each row's key number so far. Turn that into the lists that pair_rows walks. */
        memset(heads, 0xFF, rows * sizeof *heads);
        for (size_t row = rows; row-- > 0;) {
            uint32_t key = next[row];
            next[row] = heads[key];
            heads[key] = (uint32_t)row;
        }

        for (size_t row = 0; row < after_keys->length; row++)
            after_numbers[row] = keymap_find_one(&map, after_keys, row);
        pair_rows(set, compared, heads, keymap_count(&map), next, after_numbers);
        rc = VEC_STATUS(&set->changes, err);
    }
    mem_free(heads);
    keymap_clear(&map);
    return rc;
}

parka_status changes_between(const read_context *context, const view_slice *before, const view_slice *after,
                             const char *instant, const keymap *suspects, const col_set *columns, change_set *out,
                             parka_error *err) {
    const tbl_config *config = &context->state->config;
    size_t width = context->schema->stored.num_children;
    arena a = {.mem = context->env->mem};
    keymap found = {.mem = a.mem};
    keyed_rows old = {0}, new = {0};
    col_set compared, wanted;
    parka_status rc;
    *out = (change_set){.changes.mem = a.mem};

    /* Under a partial update mode, a losing write can change a row and leave its stamp. */
    bool stamped = config->has_meta_columns && config->partial == PARTIAL_NONE;
    TRY_DONE(col_set_init(&a, width, &compared, err));
    TRY_DONE(col_set_init(&a, width, &wanted, err));
    if (config->has_meta_columns) col_set_add(&compared, META_COMMIT_TIME);
    for (size_t column = META_COUNT; !stamped && column < width; column++) col_set_add(&compared, column);
    col_set_add_all(&wanted, columns);
    col_set_add_all(&wanted, &compared);

    if (!suspects && (before->base == after->base || stamped)) {
        TRY_DONE(before->base == after->base ? suspect_log_keys(context, before, after, false, &found, err)
                                             : suspect_stamped_keys(context, before, after, instant, &found, err));
        suspects = &found;
    }

    TRY_DONE(read_keyed(context, before, &wanted, suspects, &old, err));
    TRY_DONE(read_keyed(context, after, &wanted, suspects, &new, err));
    out->before = col_move(&old.rows);
    out->after = col_move(&new.rows);
    rc = join_by_key(out, &old.keys, &new.keys, &compared, err);

done:
    keyed_clear(&old);
    keyed_clear(&new);
    keymap_clear(&found);
    arena_clear(&a);
    return rc;
}

/* Drops the rows of `gone` whose key is in the slice, and all but the first row of a repeated key. */
static parka_status drop_present(const read_context *context, const view_slice *slice, keyed_rows *gone,
                                 parka_error *err) {
    keymap map = {.mem = context->env->mem};
    keyed_rows present = {0};
    size_t rows = gone->keys.length;
    uint32_t *numbers = mem_alloc(map.mem, rows * (sizeof *numbers + 2));
    if (!numbers) return err_memory(err);
    uint8_t *missing = (uint8_t *)(numbers + rows), *keep = missing + rows;
    parka_status rc;

    TRY_DONE(keymap_add(&map, &gone->keys, numbers, err));
    TRY_DONE(read_keyed(context, slice, &(col_set){0}, &map, &present, err));

    memset(missing, 1, rows);
    for (size_t row = 0; row < present.keys.length; row++) {
        uint32_t number = keymap_find_one(&map, &present.keys, row);
        if (number != KEY_ABSENT) missing[number] = 0;
    }

    for (size_t row = 0; row < rows; row++) {
        keep[row] = missing[numbers[row]];
        missing[numbers[row]] = 0;
    }

    TRY_DONE(col_retain(&gone->keys, keep, err));
    rc = col_retain_sparse(&gone->rows, keep, err);

done:
    mem_free(numbers);
    keyed_clear(&present);
    keymap_clear(&map);
    return rc;
}

parka_status changes_removed(const read_context *context, const view_slice *before, const view_slice *const *afters,
                             size_t num_afters, const col_set *columns, col_array *out, parka_error *err) {
    keymap suspects = {.mem = context->env->mem};
    keyed_rows gone = {0};
    bool same_base = view_slice_exists(afters[0]) && afters[0]->base == before->base;
    parka_status rc = PARKA_OK;
    *out = (col_array){0};

    if (same_base) TRY_DONE(suspect_log_keys(context, before, afters[0], true, &suspects, err));
    if (same_base && !keymap_count(&suspects)) goto done;
    TRY_DONE(read_keyed(context, before, columns, same_base ? &suspects : NULL, &gone, err));
    for (size_t i = 0; i < num_afters && gone.keys.length; i++) TRY_DONE(drop_present(context, afters[i], &gone, err));
    *out = col_move(&gone.rows);

done:
    keyed_clear(&gone);
    keymap_clear(&suspects);
    return rc;
}

/* Drops the rows of `old` that the slice has with the same key and commit time. */
static parka_status drop_unchanged(const read_context *context, const view_slice *slice, keyed_rows *old,
                                   parka_error *err) {
    size_t time_column = META_COMMIT_TIME;
    col_set stamp = {1, &time_column};
    keymap keys = {.mem = context->env->mem};
    change_set set = {.changes.mem = keys.mem};
    keyed_rows now = {0};
    uint8_t *keep = NULL;
    parka_status rc;

    TRY_DONE(keymap_add(&keys, &old->keys, NULL, err));
    TRY_DONE(read_keyed(context, slice, &stamp, &keys, &now, err));
    set.before = old->rows; /* Both are borrowed. */
    set.after = now.rows;
    TRY_DONE(join_by_key(&set, &old->keys, &now.keys, &stamp, err));
    TRY_DONE(MEM_NEW(keys.mem, keep, old->keys.length, err));
    for (size_t i = 0; i < set.changes.count; i++) {
        uint32_t row = set.changes.at[i].before;
        if (row != KEY_ABSENT) keep[row] = 1;
    }

    TRY_DONE(col_retain(&old->keys, keep, err));
    rc = col_retain_sparse(&old->rows, keep, err);

done:
    mem_free(keep);
    VEC_CLEAR(&set.changes);
    keyed_clear(&now);
    keymap_clear(&keys);
    return rc;
}

static parka_status read_replaced(const read_context *context, const view_slice *before,
                                  const view_slice *const *afters, size_t num_afters, const col_set *columns,
                                  const keymap *only, keyed_rows *out, parka_error *err) {
    TRY(read_keyed(context, before, columns, only, out, err));
    for (size_t i = 0; i < num_afters && out->keys.length; i++) TRY(drop_unchanged(context, afters[i], out, err));
    return PARKA_OK;
}

parka_status changes_replaced(const read_context *context, const view_slice *before, const view_slice *after,
                              const view_slice *const *afters, size_t num_afters, const col_set *columns,
                              col_array *out, parka_error *err) {
    arena a = {.mem = context->env->mem};
    keymap suspects = {.mem = a.mem};
    keyed_rows old = {0};
    col_set wanted;
    parka_status rc;
    *out = (col_array){0};

    TRY_DONE(col_set_init(&a, context->schema->full.num_children, &wanted, err));
    if (num_afters) col_set_add(&wanted, META_COMMIT_TIME);
    if (view_slice_exists(after) && after->base == before->base) {
        TRY_DONE(suspect_log_keys(context, before, after, false, &suspects, err));
    } else { /* Keys and commit times come first, so that only the rows that changed are decoded whole. */
        TRY_DONE(read_replaced(context, before, afters, num_afters, &wanted, NULL, &old, err));
        TRY_DONE(keymap_add(&suspects, &old.keys, NULL, err));
        keyed_clear(&old);
    }

    if (!keymap_count(&suspects)) goto done;
    col_set_add_all(&wanted, columns);
    TRY_DONE(read_replaced(context, before, afters, num_afters, &wanted, &suspects, &old, err));
    *out = col_move(&old.rows);

done:
    keyed_clear(&old);
    keymap_clear(&suspects);
    arena_clear(&a);
    return rc;
}

parka_status changes_unstamped(const read_context *context, const view_slice *before, const view_slice *after,
                               const keymap *commits, const col_set *columns, col_array *out, parka_error *err) {
    keymap suspects = {.mem = context->env->mem};
    change_set set = {0};
    uint8_t *keep = NULL;
    /* Across a rewrite, an old row can only be news for a key that the earlier logs had. */
    bool by_earlier_logs = before->base != after->base && context->state->config.partial == PARTIAL_NONE;
    parka_status rc = PARKA_OK;
    *out = (col_array){0};
    if (by_earlier_logs) TRY_DONE(suspect_log_keys(context, &(view_slice){0}, before, false, &suspects, err));

    TRY_DONE(changes_between(context, before, after, "", by_earlier_logs ? &suspects : NULL, columns, &set, err));
    TRY_DONE(MEM_NEW(suspects.mem, keep, set.after.length + 1, err));
    for (size_t i = 0; i < set.changes.count; i++) {
        uint32_t row = set.changes.at[i].after;
        if (row != KEY_ABSENT)
            keep[row] = keymap_find_one(commits, &set.after.children[META_COMMIT_TIME], row) == KEY_ABSENT;
    }

    TRY_DONE(col_retain_sparse(&set.after, keep, err));
    *out = col_move(&set.after);

done:
    mem_free(keep);
    change_set_clear(&set);
    keymap_clear(&suspects);
    return rc;
}

/* Appends the `rows` of `from`, with a null for each that is KEY_ABSENT. */
static parka_status append_image_column(col_array *out, const col_array *from, const uint32_t *rows, size_t count,
                                        parka_error *err) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        bool absent = rows[first] == KEY_ABSENT;
        while (end < count && (rows[end] == KEY_ABSENT) == absent) end++;
        TRY(absent ? col_append_nulls(out, end - first, err)
                   : col_append_taken(out, from, rows + first, end - first, err));
    }
    return PARKA_OK;
}

parka_status changes_image(const change_set *set, size_t first, size_t count, bool after, const col_set *columns,
                           const col_field *field, col_array *out, parka_error *err) {
    const row_change *changes = set->changes.at + first;
    const col_array *from = after ? &set->after : &set->before;
    TRY(col_init(set->changes.mem, field, out, err));
    uint32_t *rows = mem_alloc(set->changes.mem, count * (sizeof *rows + 1));
    if (!rows) return err_memory(err);
    uint8_t *valid = (uint8_t *)(rows + count);
    for (size_t i = 0; i < count; i++) {
        rows[i] = after ? changes[i].after : changes[i].before;
        valid[i] = rows[i] != KEY_ABSENT;
    }

    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i < columns->count; i++) {
        rc = append_image_column(&out->children[i], from->children ? &from->children[columns->at[i]] : NULL, rows,
                                 count, err);
    }
    if (!rc) rc = col_commit_rows(out, count, valid, err);
    mem_free(rows);
    return rc;
}

parka_status changes_ops(const change_set *set, size_t first, size_t count, col_array *out, parka_error *err) {
    for (size_t i = first; i < first + count; i++) {
        buf_put(&out->values, change_op(set->changes.at[i]), 1);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    return col_commit_rows(out, count, NULL, err);
}

void change_set_clear(change_set *set) {
    col_clear(&set->before);
    col_clear(&set->after);
    VEC_CLEAR(&set->changes);
}
