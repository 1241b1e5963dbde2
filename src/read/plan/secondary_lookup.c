/* Turns a filter on a column that has a secondary index into a lookup of keys. The rows of those keys still have to
 * pass the filter, so the index may name too many. If it could name too few, it is not asked. */
#include "index/lookup.h"
#include "index/uniqueness.h"
#include "metadata/records/secondary.h"
#include "metadata/slice/search.h"
#include "read/plan/plan.h"
#include "table/config/options.h"

/* Looking one key up costs as much as scanning so many bytes of files. In a small table either is quick. */
#define BYTES_PER_KEY ((uint64_t)64 << 10)
#define FEW_KEYS 16384

typedef struct {
    read_plan *plan;
    arena a;
    const mdt_definition *index; /* That of the filter's columns which has the fewest values, or NULL. */
    col_array values;
    size_t most_keys;

    pthread_mutex_t lock; /* Guards the members below. */
    col_array keys;       /* Record keys. */
    bool has_too_many;
} secondary_search;

/* ---- Whether to ask ---- */

static bool is_of_latest_snapshot(const read_plan *plan) {
    const tl_timeline *timeline = &plan->state->timeline;
    tl_as_of as_of = {.time = plan->query.end, .by_completion = plan->query.by_completion};
    for (const tl_instant *instant = timeline->at; as_of.time && instant < timeline->at + timeline->count; instant++) {
        if (instant->commit && !tl_sees(as_of, instant)) return false;
    }
    return plan->query.kind == PARKA_SNAPSHOT;
}

static parka_status consider(secondary_search *s, const mdt_definition *index, col_array *values, parka_error *err) {
    const col_field *field = col_field_at_path(&s->plan->schema.full, index->column, NULL);
    bool pinned;
    if (!field || !mdt_secondary_allows(field)) return PARKA_OK;

    TRY(col_init(s->a.mem, field, values, err));
    TRY(expr_pinned_values(s->plan->selection.filter, field, values, &pinned, err));
    for (size_t row = 0; pinned && row < values->length; row++) pinned = mdt_secondary_is_certain(values, row);
    if (!pinned || (s->index && s->values.length <= values->length)) return PARKA_OK;

    col_clear(&s->values);
    s->values = col_move(values);
    s->index = index;
    return PARKA_OK;
}

static parka_status choose_index(secondary_search *s, parka_error *err) {
    mdt_definitions named;
    TRY(mdt_definitions_of_listed(s->plan->state, MDT_BIT(MDT_SECONDARY), &s->a, &named, err));
    for (size_t i = 0; i < named.count; i++) {
        col_array values = {0};
        parka_status rc = consider(s, &named.at[i], &values, err);
        col_clear(&values);
        if (rc) return rc;
    }
    return PARKA_OK;
}

/* Whether all of a table's commits are another engine's, and did nothing but add rows. */
static bool has_only_grown(const tl_timeline *timeline) {
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_commit *commit = instant->commit;
        if (commit && (commit->by_parka || commit->replaced.count)) return false;
        for (size_t i = 0; commit && i < commit->num_stats; i++) {
            if (commit->stats[i].num_updates || commit->stats[i].num_deletes) return false;
        }
    }
    return true;
}

/* Two rows with one key and one value share an entry, which goes as soon as either of them changes. */
static parka_status is_complete(const tbl_state *state, bool *out, parka_error *err) {
    tbl_index keys;
    *out = false;
    if (!mdt_has_global_keys(mdt_listed(&state->config))) return PARKA_OK;

    TRY(index_settle(NULL, &state->config, &keys, err));
    TRY(index_record_is_trusted(state, &keys, out, err));
    return *out || !has_only_grown(&state->timeline) ? PARKA_OK : uniqueness_is_proven(state, out, err);
}

static size_t count_affordable_keys(const tbl_view *view) {
    uint64_t bytes = 0;
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (file_group->num_bases && !file_group->replaced_by)
            bytes += file_group->bases[file_group->num_bases - 1].size;
    }
    return (size_t)MAX(bytes / BYTES_PER_KEY, FEW_KEYS);
}

/* ---- Asking ---- */

/* Spark may have stored a timestamp of milliseconds as it is, or as microseconds. */
static parka_status make_prefixes(const col_array *values, keymap *out, parka_error *err) {
    const col_field *field = values->field;
    size_t forms = field->kind == COL_TIMESTAMP && field->unit == COL_MILLIS ? 2 : 1;
    col_array prefixes, as_stored = *values;
    as_stored.field = &keymap_integers;

    TRY(col_init(out->mem, &keymap_strings, &prefixes, err));
    for (size_t i = 0; i < forms * values->length; i++) {
        mdt_secondary_prefix(i < values->length ? values : &as_stored, i % values->length, &prefixes.values);
        buf_put_le32(&prefixes.offsets, (uint32_t)prefixes.values.size);
    }
    parka_status rc = col_commit_rows(&prefixes, forms * values->length, NULL, err);
    if (!rc) rc = keymap_add(out, &prefixes, NULL, err);
    col_clear(&prefixes);
    return rc;
}

static parka_status add_key(secondary_search *s, span entry, parka_error *err) {
    s->has_too_many |=
        s->keys.length >= s->most_keys || s->keys.values.size > read_room_bytes(s->plan->context.env) / 4;
    if (s->has_too_many) return err_set(err, PARKA_CANCELLED, "the index has too many keys");

    mdt_secondary_record_key(entry, &s->keys.values);
    buf_put_le32(&s->keys.offsets, (uint32_t)s->keys.values.size);
    return col_commit_rows(&s->keys, 1, NULL, err);
}

static parka_status take_entry(void *self, span entry, mdt_values values, parka_error *err) {
    secondary_search *s = self;
    bool is_live;
    TRY(mdt_secondary_read(&values.at[values.count - 1], &is_live, err));
    if (!is_live) return PARKA_OK;

    pthread_mutex_lock(&s->lock);
    parka_status rc = s->keys.values.failed || s->keys.offsets.failed ? err_memory(err) : add_key(s, entry, err);
    pthread_mutex_unlock(&s->lock);
    return rc;
}

/* Leaves the keys zeroed unless the index answers for this very state. */
static parka_status find_keys(secondary_search *s, parka_error *err) {
    const tbl_state *state = s->plan->state;
    keymap prefixes = {.mem = s->a.mem};
    mdt_snapshot snapshot;
    parka_status rc;

    TRY_DONE(mdt_open(state, MDT_BIT(MDT_SECONDARY), &snapshot, err));
    size_t place = mdt_place_of(&snapshot, s->index->name);
    if (!snapshot.answers || place == snapshot.num_indexes ||
        !mdt_definitions_agree(snapshot.groups[place].index, s->index))
        goto done;

    TRY_DONE(col_init(s->a.mem, &keymap_strings, &s->keys, err));
    if (!s->values.length) goto done;
    TRY_DONE(make_prefixes(&s->values, &prefixes, err));
    rc = mdt_find_prefixes(&snapshot, &snapshot.groups[place], &prefixes.keys, state->env->pool, take_entry, s, err);

done:
    keymap_clear(&prefixes);
    mdt_close(&snapshot);
    return s->has_too_many ? PARKA_OK : rc;
}

/* Where a string column is the key, Hudi's releases differ on whether the record key has the column's name before it.
 */
static parka_status add_bare_keys(const tbl_keys *how, const col_array *texts, col_array *keys, parka_error *err) {
    span name = span_of_text(how->config->key_fields.at[0]);
    for (size_t row = 0; row < texts->length; row++) {
        span key = col_bytes_at(texts, row), start;
        if (cur_take(&key, name.size + 1, &start) && start.at[name.size] == ':' &&
            !memcmp(start.at, name.at, name.size))
            TRY(col_append_value(keys, key, err));
    }
    return PARKA_OK;
}

static parka_status want_keys(secondary_search *s, parka_error *err) {
    read_plan *plan = s->plan;
    const char *name = arena_strdup(&plan->a, s->index->name);
    col_array keys = {0};
    parka_status rc = name ? keys_of_text(&plan->keys, &s->keys, &keys, err) : err_memory(err);
    if (!rc && plan->keys.source == KEYS_FROM_COLUMN && plan->keys.type == &keymap_strings)
        rc = add_bare_keys(&plan->keys, &s->keys, &keys, err);
    if (!rc && keys.length) rc = keymap_add(&plan->wanted, &keys, NULL, err);
    col_clear(&keys);
    if (rc) return rc;

    plan->selection.keys = &plan->wanted;
    plan->secondary_index = name;
    return PARKA_OK;
}

static parka_status search(secondary_search *s, parka_error *err) {
    read_plan *plan = s->plan;
    bool is_usable;
    TRY(choose_index(s, err));
    if (!s->index) return PARKA_OK;

    plan->passed_over = "it knows only the latest snapshot";
    if (!is_of_latest_snapshot(plan)) return PARKA_OK;

    plan->passed_over = "another engine's writes may have left it incomplete; `parka index build` makes it anew";
    TRY(is_complete(plan->state, &is_usable, err));
    if (!is_usable) return PARKA_OK;

    plan->passed_over = "the metadata table is damaged, or is not as of this snapshot";
    s->most_keys = count_affordable_keys(&plan->view);
    s->has_too_many = s->values.length > s->most_keys;
    if (!s->has_too_many) TRY(find_keys(s, err));
    if (s->has_too_many) plan->passed_over = "a scan is faster for so many values or rows";
    return s->keys.field && !s->has_too_many ? want_keys(s, err) : PARKA_OK;
}

parka_status plan_ask_secondary_index(read_plan *plan, parka_error *err) {
    const tbl_state *state = plan->state;
    const read_selection *selection = &plan->selection;
    bool is_turned_off = state->ignores_metadata || state->ignores_statistics || state->is_task_state;
    if (!selection->filter || selection->keys || selection->formatted_keys || is_turned_off ||
        !(mdt_listed(&state->config) & MDT_BIT(MDT_SECONDARY)))
        return PARKA_OK;

    secondary_search s = {.plan = plan, .a.mem = plan->a.mem};
    pthread_mutex_init(&s.lock, NULL);
    parka_status rc = search(&s, err);
    pthread_mutex_destroy(&s.lock);
    col_clear(&s.values);
    col_clear(&s.keys);
    arena_clear(&s.a);
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}
