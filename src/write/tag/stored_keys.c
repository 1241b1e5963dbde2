#include "write/tag/stored_keys.h"

/* Of a row that stands for the logs. Its position is KEY_ABSENT. */
enum { LOGGED_DELETE = 1, LOGGED_UNORDERED = 2, LOGGED_GATHERS = 4 };

parka_status stored_keys_layout(const tbl_keys *keys, arena *a, const col_field **out, parka_error *err) {
    col_field *fields;
    TRY(ARENA_NEW(a, fields, STORED_COLUMNS + 1, err));
    fields[STORED_KEY] = *keys->type;
    fields[STORED_SLICE] = (col_field){.name = "slice", .kind = COL_INT32};
    fields[STORED_POSITION] = (col_field){.name = "position", .kind = COL_INT32};
    fields[STORED_FLAGS] = (col_field){.name = "flags", .kind = COL_INT32};
    fields[STORED_LOGGED_AT] = (col_field){.name = "logged_at", .kind = COL_INT64};
    if (keys->order_type) fields[STORED_ORDER] = *keys->order_type;

    size_t count = keys->order_type ? STORED_COLUMNS : STORED_ORDER;
    fields[STORED_COLUMNS] = (col_field){.name = "", .kind = COL_STRUCT, .num_children = count, .children = fields};
    *out = &fields[STORED_COLUMNS];
    return PARKA_OK;
}

/* ---- Reading a slice ---- */

typedef struct {
    const read_context *context;
    const stored_keys_sink *sink;
    uint32_t number;

    /* The batch in hand. */
    buf marks; /* For each key that was read, whether it is wanted. */
    col_array rows;
} key_reader;

/* Starts a batch with those of `keys` that are wanted. */
static parka_status begin_batch(key_reader *self, const col_array *keys, parka_error *err) {
    col_reset(&self->rows);
    self->marks.size = 0;
    if (!buf_extend(&self->marks, keys->length)) return err_memory(err);
    self->sink->mark(self->sink->context, keys, self->marks.data);
    return col_append_selected(&self->rows.children[STORED_KEY], keys, self->marks.data, err);
}

static void put_details(key_reader *self, uint32_t position, uint32_t flags, uint64_t logged_at) {
    col_array *columns = self->rows.children;
    buf_put_le32(&columns[STORED_SLICE].values, self->number);
    buf_put_le32(&columns[STORED_POSITION].values, position);
    buf_put_le32(&columns[STORED_FLAGS].values, flags);
    buf_put_le64(&columns[STORED_LOGGED_AT].values, logged_at);
}

static parka_status end_batch(key_reader *self, parka_error *err) {
    size_t count = self->rows.children[STORED_KEY].length;
    if (!count) return PARKA_OK;
    for (size_t i = STORED_SLICE; i < STORED_ORDER; i++)
        TRY(col_commit_rows(&self->rows.children[i], count, NULL, err));
    TRY(col_commit_rows(&self->rows, count, NULL, err));
    return self->sink->take(self->sink->context, &self->rows, err);
}

static parka_status read_range(key_reader *self, const data_file *base, const row_range *range, parka_error *err) {
    const read_context *context = self->context;
    col_array batch, keys = {0};
    parka_status rc;
    TRY_DONE(col_init_sparse(context->env->mem, &context->schema->full, range->count, &batch, err));
    TRY_DONE(data_file_read(base, range, &context->keys->stored_columns, NULL, &batch, err));
    TRY_DONE(
        data_file_add_context(context, base->partition, base->name, keys_take(context->keys, &batch, &keys, err), err));
    TRY_DONE(begin_batch(self, &keys, err));
    for (size_t row = 0; row < range->count; row++) {
        if (self->marks.data[row]) put_details(self, (uint32_t)(range->row_group_start + range->first + row), 0, 0);
    }

    size_t count = self->rows.children[STORED_KEY].length;
    if (count && context->keys->order_type) {
        col_clear(&batch);
        TRY_DONE(col_init_sparse(context->env->mem, &context->schema->full, count, &batch, err));
        TRY_DONE(data_file_read(base, range, &context->keys->ordering_columns, self->marks.data, &batch, err));
        TRY_DONE(keys_append_order(context->keys, &batch, &self->rows.children[STORED_ORDER], err));
    }
    rc = end_batch(self, err);
done:
    col_clear(&keys);
    col_clear(&batch);
    return rc;
}

static parka_status may_hold(const key_reader *self, const data_file *base, size_t row_group, bool *out,
                             parka_error *err) {
    size_t column = self->context->keys->sorted_column;
    const col_array *bounds = self->sink->bounds;
    pq_zones zones = {0};
    if (bounds && column != COL_ABSENT) TRY(data_file_zones(base, row_group, column, false, &zones, err));
    *out = !zones.count || probe_zone_overlaps(&zones, 0, bounds, 0, 1);
    pq_zones_clear(&zones);
    return PARKA_OK;
}

static parka_status read_row_groups(key_reader *self, const data_file *base, row_group_bounds *row_group_ends,
                                    parka_error *err) {
    for (row_range range = {0}; range.row_group < pq_file_groups(base->parquet); range.row_group++) {
        uint64_t rows = pq_row_group_rows(base->parquet, range.row_group);
        size_t batch_rows = data_file_batch_rows(base, range.row_group, &self->context->keys->stored_columns);
        bool is_wanted;
        TRY(may_hold(self, base, range.row_group, &is_wanted, err));
        for (range.first = 0; is_wanted && range.first < rows; range.first += range.count) {
            range.count = (size_t)MIN(batch_rows, rows - range.first);
            TRY(read_range(self, base, &range, err));
        }

        range.row_group_start += rows;
        VEC_PUSH(row_group_ends, range.row_group_start);
    }
    return VEC_STATUS(row_group_ends, err);
}

static parka_status read_entries(key_reader *self, const slice_merge *m, parka_error *err) {
    if (!m->entries.count) return PARKA_OK;
    TRY(begin_batch(self, &m->log_keys.keys, err));
    for (size_t i = 0; i < m->entries.count; i++) {
        const merge_entry *entry = &m->entries.at[i];
        bool is_ordered = entry->order != KEY_ABSENT;
        if (!self->marks.data[i]) continue;

        uint32_t flags = (entry->deleted ? LOGGED_DELETE : 0) | (is_ordered ? 0 : LOGGED_UNORDERED) |
                         (m->gathers ? LOGGED_GATHERS : 0);
        put_details(self, KEY_ABSENT, flags, entry->deleted && is_ordered ? probe_slice_logged_at(m, entry) : 0);
        if (m->orders.field) /* Any value serves an entry that has none. */
            TRY(col_append_range(&self->rows.children[STORED_ORDER], &m->orders, is_ordered ? entry->order : 0, 1,
                                 err));
    }
    return end_batch(self, err);
}

/* Folds the logs by themselves, so the base file is closed first. */
static parka_status read_logs(key_reader *self, slice_merge *m, parka_error *err) {
    data_file_close(&m->base);
    m->base = (data_file){0};
    for (size_t shard = 0; m->blocks.count && shard < m->num_shards; shard++) {
        TRY(merge_decide(m, shard, err));
        TRY(read_entries(self, m, err));
    }
    return PARKA_OK;
}

parka_status stored_keys_read(const read_context *context, const view_slice *slice, uint32_t number,
                              const stored_keys_sink *sink, row_group_bounds *row_group_ends, parka_error *err) {
    view_slice read = *slice;
    if (slice->num_logs && slice->logs[0] == slice->compacted_log && context->keys->order_type) {
        read.logs = slice->originals; /* A compacted log no longer says when a key was deleted. */
        read.num_logs = slice->num_originals;
    }

    key_reader self = {context, sink, number, .marks.mem = context->env->mem};
    slice_merge m;
    parka_status rc = merge_begin(context, &read, NULL, &m, err);
    if (!rc) rc = col_init(context->env->mem, sink->layout, &self.rows, err);
    if (!rc && slice->base) rc = read_row_groups(&self, &m.base, row_group_ends, err);
    if (!rc) rc = read_logs(&self, &m, err);

    merge_close(&m);
    col_clear(&self.rows);
    buf_clear(&self.marks);
    return rc;
}

/* ---- Finding keys among the rows ---- */

/* A row whose key is an incoming one. */
typedef struct {
    uint32_t slice, position, key, flags;
    uint32_t order; /* Its row among the matcher's `orders`. */
    bool in_base;   /* For a row of the logs: the base file has the key too. */
    uint64_t logged_at;
} key_match;

typedef struct {
    const stored_keys_search *search;
    version_rules rules;
    VEC(key_match) matches;
    col_array orders;    /* Zeroed if the table has none. */
    key_match **in_logs; /* For each incoming key, what the logs of the slice in hand say, or NULL. */
} key_matcher;

static parka_status match_run(key_matcher *self, const col_array *run, parka_error *err) {
    const col_array *columns = run->children;
    uint32_t *rows = mem_alloc(self->matches.mem, 2 * run->length * sizeof *rows);
    if (!rows) return err_memory(err);
    uint32_t *numbers = rows + run->length;

    size_t count = keymap_find(&self->search->incoming->keys, &columns[STORED_KEY], rows, numbers);
    for (size_t i = 0; i < count; i++) {
        key_match match = {.slice = COL_VALUES(&columns[STORED_SLICE], uint32_t)[rows[i]],
                           .position = COL_VALUES(&columns[STORED_POSITION], uint32_t)[rows[i]],
                           .key = numbers[i],
                           .flags = COL_VALUES(&columns[STORED_FLAGS], uint32_t)[rows[i]],
                           .order = (uint32_t)self->matches.count,
                           .logged_at = COL_VALUES(&columns[STORED_LOGGED_AT], uint64_t)[rows[i]]};
        VEC_PUSH(&self->matches, match);
    }
    parka_status rc = VEC_STATUS(&self->matches, err);
    if (!rc && self->orders.field) rc = col_append_taken(&self->orders, &columns[STORED_ORDER], rows, count, err);
    mem_free(rows);
    return rc;
}

static int order_matches(const void *left, const void *right) {
    const key_match *a = left, *b = right;
    if (a->slice != b->slice) return ORDER(a->slice, b->slice);
    return a->position != b->position ? ORDER(a->position, b->position) : ORDER(a->order, b->order);
}

/* One of `base` and `logged` may be NULL. */
static parka_status report(const key_matcher *self, const key_match *base, const key_match *logged, parka_error *err) {
    const col_array *orders = self->orders.field ? &self->orders : NULL;
    const key_match *match = base ? base : logged;
    key_version base_version = {orders, match->order};
    stored_versions stored = {.base = base ? &base_version : NULL, .is_logged = logged != NULL};
    if (logged) {
        stored.logged = (key_version){logged->flags & LOGGED_UNORDERED ? NULL : orders, logged->order};
        stored.is_deleted = logged->flags & LOGGED_DELETE;
        stored.gathers = logged->flags & LOGGED_GATHERS;
    }

    located_key found = probe_slice_compare(&self->rules, match->key, match->position, &stored);
    if (logged && found.tombstone && !found.wins) found.deleted_at = logged->logged_at;
    return self->search->take(self->search->context, match->slice, &found, err);
}

/* The matches are those of one slice, with the logs' at the end. */
static parka_status report_slice(key_matcher *self, key_match *first, key_match *end, parka_error *err) {
    key_match *first_logged = end;
    for (; first_logged > first && first_logged[-1].position == KEY_ABSENT; first_logged--)
        self->in_logs[first_logged[-1].key] = first_logged - 1;

    for (const key_match *base = first; base < first_logged; base++) {
        key_match *logged = self->in_logs[base->key];
        if (logged) logged->in_base = true;
        TRY(report(self, base, logged, err));
    }
    for (const key_match *logged = first_logged; logged < end; logged++) {
        self->in_logs[logged->key] = NULL;
        if (!logged->in_base && (!(logged->flags & LOGGED_DELETE) || self->search->keeps_log_keys))
            TRY(report(self, NULL, logged, err));
    }
    return PARKA_OK;
}

static parka_status report_all(key_matcher *self, parka_error *err) {
    key_match *all = self->matches.at;
    size_t count = self->matches.count;
    if (!count) return PARKA_OK;
    sort_items(all, count, sizeof *all, order_matches);
    if (all[count - 1].slice >= self->search->num_slices)
        return err_set(err, PARKA_CORRUPT, "a stored key is of no file group of the task");

    self->in_logs = mem_zalloc(self->matches.mem, keymap_count(&self->search->incoming->keys), sizeof(key_match *));
    if (!self->in_logs) return err_memory(err);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].slice == all[first].slice) end++;
        TRY(report_slice(self, all + first, all + end, err));
    }
    return PARKA_OK;
}

parka_status stored_keys_locate(const read_context *context, const stored_keys_search *search, parka_error *err) {
    key_matcher self = {search, version_rules_of(context, search->incoming), .matches.mem = context->env->mem};
    spool_reader reader = {.from = search->stored};
    const col_array *run;
    parka_status rc = PARKA_OK;
    if (context->keys->order_type) TRY(col_init(context->env->mem, context->keys->order_type, &self.orders, err));

    while (!rc && !(rc = spool_next(&reader, &run, err)) && run) rc = match_run(&self, run, err);
    spool_reader_clear(&reader);
    if (!rc) rc = report_all(&self, err);

    mem_free((void *)self.in_logs);
    col_clear(&self.orders);
    VEC_CLEAR(&self.matches);
    return rc;
}
