#include "read/plan/key_lookup.h"

#include "table/config/options.h"
#include "table/keygen/aliases.h"

#define MOST_COMBINATIONS 65536 /* Of the values that a filter gives the parts of a composite key. */

static bool is_written_by_others(const tbl_state *state) {
    for (size_t i = 0; i < state->timeline.count; i++) {
        if (state->timeline.at[i].commit && !state->timeline.at[i].commit->by_parka) return true;
    }
    return state->is_task_state || !options_were_stored(&state->config);
}

/* Whether the stored key follows from the key columns. Spark has several formats of times, decimals and floats. */
static bool format_is_known(const read_plan *plan) {
    const tbl_config *config = &plan->state->config;
    if (plan->keys.source == KEYS_FROM_COLUMN || !config->has_meta_columns) return true;
    if (config->keygen == KEYGEN_FOREIGN || !tbl_records_key_fields(config)) return false;
    for (size_t i = 0; i < config->key_fields.count; i++) {
        const col_field *field = col_field_at_path(&plan->schema.full, config->key_fields.at[i], NULL);
        col_kind kind = field ? field->kind : COL_NULL;
        if (kind != COL_STRING && kind != COL_INT32 && kind != COL_INT64)
            return field && !is_written_by_others(plan->state);
    }
    return true;
}

/* Adds the keys of `rows` to the wanted ones: `formatted` from the key columns, or else in the form that the merge
 * compares. */
static parka_status add_keys(read_plan *plan, const tbl_keys *how, const col_array *rows, bool formatted,
                             parka_error *err) {
    col_array keys = {0};
    parka_status rc = (formatted ? keys_format : keys_of_batch)(how, rows, &keys, err);
    if (!rc && keys.length) rc = keymap_add(&plan->wanted, &keys, NULL, err);
    col_clear(&keys);
    return rc;
}

static parka_status want_rows(read_plan *plan, const col_array *rows, parka_error *err) {
    const tbl_config *config = &plan->state->config;
    read_selection *selection = &plan->selection;
    if (!format_is_known(plan)) {
        selection->formatted_keys = &plan->wanted;
        return add_keys(plan, &plan->keys, rows, true, err);
    }

    selection->keys = &plan->wanted;
    TRY(add_keys(plan, &plan->keys, rows, false, err));
    bool has_one_form = plan->keys.source == KEYS_FROM_COLUMN || config->key_fields.count > 1 ||
                        !config->has_meta_columns || options_were_stored(config);
    if (has_one_form) return PARKA_OK;

    /* Hudi's releases differ on whether a key of one field includes the field's name, so in another engine's table
     * we look for both forms. */
    tbl_keys other = plan->keys;
    other.names_in_keys = !other.names_in_keys;
    return add_keys(plan, &other, rows, true, err);
}

/* Different values can format as one record key (table/keygen/aliases.h), so a lookup of such a key must also
 * compare the values. A filter needs none of this, since it compares them anyway. */
static parka_status want_exact_keys(read_plan *plan, const col_array *rows, parka_error *err) {
    alias_columns key = alias_key_columns(&plan->state->config, rows);
    bool has_aliases = false;
    for (size_t row = 0; key.count && !has_aliases && row < rows->length; row++)
        has_aliases = alias_key_is_possible(&key, row);
    if (!has_aliases) return PARKA_OK;

    col_array fingerprints = {0};
    plan->selection.exact_keys = &plan->wanted_exactly;
    parka_status rc = alias_key_fingerprints(&plan->state->config, rows, &fingerprints, err);
    if (!rc) rc = keymap_add(&plan->wanted_exactly, &fingerprints, NULL, err);
    col_clear(&fingerprints);
    return rc;
}

/* Makes one column of a cross product: each value `repeats` times in turn, for `count` rows. */
static parka_status repeat_values(const col_array *values, size_t repeats, size_t count, col_array *out,
                                  parka_error *err) {
    TRY(col_init(col_mem(values), values->field, out, err));
    for (size_t row = 0; row < count; row++) TRY(col_append_range(out, values, row / repeats % values->length, 1, err));
    return PARKA_OK;
}

/* If the filter pins every key column to a list of values, wants each combination of them. `values` and `rows` are
 * scratch space that the caller clears. */
static parka_status want_filtered(read_plan *plan, col_array *values, col_array *rows, parka_error *err) {
    const text_list *names = &plan->state->config.key_fields;
    const col_field *full = &plan->schema.full;
    size_t columns[KEYS_MAX_FIELDS], count = 1, repeats = 1;
    for (size_t i = 0; i < names->count; i++) {
        bool pinned;
        if ((columns[i] = col_field_find(full, names->at[i])) == COL_ABSENT) return PARKA_OK;
        TRY(col_init(plan->a.mem, &full->children[columns[i]], &values[i], err));
        TRY(expr_pinned_values(plan->selection.filter, values[i].field, &values[i], &pinned, err));
        count *= values[i].length;
        bool has_one_text = values[i].field->kind == COL_STRING || col_is_integer(values[i].field);
        if (!pinned || (i && count > MOST_COMBINATIONS) || !has_one_text) return PARKA_OK;
    }

    TRY(col_init_sparse(plan->a.mem, full, count, rows, err));
    for (size_t i = 0; i < names->count; repeats *= MAX(values[i].length, 1), i++) {
        col_clear(&rows->children[columns[i]]);
        TRY(repeat_values(&values[i], repeats, count, &rows->children[columns[i]], err));
    }
    return want_rows(plan, rows, err);
}

/* If the filter pins _hoodie_record_key to a list of texts, wants those keys. A text that is no value of an integer
 * key column is left to the filter, which finds no such row. */
static parka_status want_record_keys(read_plan *plan, col_array *texts, col_array *keys, parka_error *err) {
    bool pinned;
    TRY(col_init(plan->a.mem, &plan->schema.full.children[META_RECORD_KEY], texts, err));
    TRY(expr_pinned_values(plan->selection.filter, texts->field, texts, &pinned, err));
    bool may_have_name = plan->keys.type == &keymap_strings && plan->keys.source == KEYS_FROM_COLUMN &&
                         texts->values.size && memchr(texts->values.data, ':', texts->values.size);
    if (!pinned || may_have_name || !plan->state->config.has_meta_columns) return PARKA_OK;
    parka_status rc = keys_of_text(&plan->keys, texts, keys, NULL);
    if (rc) return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
    plan->selection.keys = &plan->wanted;
    return keys->length ? keymap_add(&plan->wanted, keys, NULL, err) : PARKA_OK;
}

parka_status key_lookup_settle(read_plan *plan, const col_array *key_rows, parka_error *err) {
    col_array values[KEYS_MAX_FIELDS] = {0}, rows = {0}, texts = {0}, keys = {0};
    parka_status rc = PARKA_OK;
    plan->wanted.mem = plan->wanted_exactly.mem = plan->split_keys.mem = plan->a.mem;
    plan->is_lookup |= key_rows != NULL;

    if (key_rows) TRY(want_rows(plan, key_rows, err));
    if (key_rows) TRY(want_exact_keys(plan, key_rows, err));
    if (plan->selection.formatted_keys || plan->selection.exact_keys)
        col_set_add_paths(&plan->selection.filter_columns, &plan->schema.full, plan->state->config.key_fields);

    if (!plan->selection.filter || plan->selection.keys || plan->selection.formatted_keys) return PARKA_OK;
    if (plan->state->config.key_fields.count && format_is_known(plan)) rc = want_filtered(plan, values, &rows, err);
    if (!rc && !plan->selection.keys) rc = want_record_keys(plan, &texts, &keys, err);

    for (size_t i = 0; i < COUNT_OF(values); i++) col_clear(&values[i]);
    col_clear(&rows);
    col_clear(&texts);
    col_clear(&keys);
    return rc;
}

/* An index describes the merged rows of the latest snapshot, so no other query can use it. A number of buckets is
 * trusted only once a write has checked it. */
parka_status key_lookup_route(read_plan *plan, const tbl_view *view, index_lookup *out, parka_error *err) {
    tbl_index index;
    *out = (index_lookup){0};
    bool may_be_past = plan->query.end && !plan->secondary_index;
    if (!plan->selection.keys || may_be_past || plan->query.start || plan->query.kind == PARKA_READ_OPTIMIZED)
        return PARKA_OK;
    TRY(index_settle(NULL, &plan->state->config, &index, err));
    TRY(index_lookup_find(&plan->context, &index, view, plan->selection.keys, out, err));
    plan->index_used = out->kind;
    return PARKA_OK;
}

static parka_status keep_split_keys(read_plan *plan, const key_numbers *numbers, scan_split *split, parka_error *err) {
    keymap *some;
    TRY(ARENA_NEW(&plan->a, some, 1, err));
    some->mem = plan->a.mem;
    VEC_PUSH(&plan->split_keys, some);
    TRY(VEC_STATUS(&plan->split_keys, err));
    split->only = some;
    return index_lookup_pick(plan->selection.keys, numbers, some, err);
}

parka_status key_lookup_admits(read_plan *plan, const index_lookup *routes, const view_file_group *file_group,
                               scan_split *split, bool *out, parka_error *err) {
    const keymap *keys = plan->selection.keys;
    key_numbers numbers = {.mem = plan->a.mem};
    bool narrowed = keys && index_lookup_into(routes, file_group, &numbers);
    parka_status rc = VEC_STATUS(&numbers, err);
    *out = narrowed ? numbers.count : !keys || keymap_count(keys);
    if (!rc && numbers.count) rc = keep_split_keys(plan, &numbers, split, err);
    plan->bases_skipped += !*out && file_group->num_bases && !file_group->replaced_by;
    VEC_CLEAR(&numbers);
    return rc;
}

void key_lookup_clear(read_plan *plan) {
    for (size_t i = 0; i < plan->split_keys.count; i++) keymap_clear(plan->split_keys.at[i]);
    VEC_CLEAR(&plan->split_keys);
    keymap_clear(&plan->wanted);
    keymap_clear(&plan->wanted_exactly);
}
