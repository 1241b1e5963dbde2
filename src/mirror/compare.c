#include "mirror/compare.h"

#include "column/cast/cast.h"
#include "column/text/format.h"
#include "mirror/row_hash.h"
#include "mirror/stored_rows.h"
#include "mirror/target.h"
#include "table/timeline/avro_models.h"
#include "util/encoding/json.h"

#define NUM_BUCKETS ((size_t)1 << 16)
#define MOST_NAMED 100
#define MOST_KEPT_ROWS 100000
#define MOST_KEY_BYTES 200

typedef enum { IN_SOURCE, IN_COPY, SIDES } side;

typedef struct {
    row_hash sum[SIDES];
    uint64_t rows[SIDES];
} key_tally;

typedef struct {
    mirror *m;
    const mirror_table *table;
    const table_definition *definition;
    pg_readers *readers;
    tbl_state *state;
    read_query query;
    col_set all;

    side reading;
    uint64_t rows[SIDES];
    row_hash *buckets;

    /* Only in the second pass. */
    uint8_t *is_chosen; /* For each bucket. */
    keymap keys;
    VEC(key_tally) tallies;
    col_array key_texts, one_hash;
} comparison;

static parka_status name_key(comparison *c, const col_array *rows, size_t row, parka_error *err) {
    const table_definition *d = c->definition;
    buf *text = &c->key_texts.values;
    size_t start = text->size;
    for (size_t i = 0; i < d->identity.count && text->size - start < MOST_KEY_BYTES; i++) {
        buf_printf(text, "%s%s=", i ? ", " : "", d->names.at[d->identity.at[i]]);
        format_json(text, row_hash_column(d, d->identity.at[i], rows), row);
    }

    if (text->size - start > MOST_KEY_BYTES) {
        text->size = start + MOST_KEY_BYTES;
        buf_put_text(text, "...");
    }
    return col_append_value(&c->key_texts, (span){(const uint8_t *)"", 1}, err); /* With its NUL. */
}

static parka_status keep_row(comparison *c, const col_array *rows, const col_array *identities, size_t row,
                             row_hash hash, parka_error *err) {
    uint32_t key;
    col_reset(&c->one_hash);
    TRY(col_append_range(&c->one_hash, identities, row, 1, err));
    TRY(keymap_add(&c->keys, &c->one_hash, &key, err));
    if (key == c->tallies.count) {
        VEC_PUSH(&c->tallies, (key_tally){0});
        TRY(VEC_STATUS(&c->tallies, err));
        TRY(name_key(c, rows, row, err));
    }
    c->tallies.at[key].sum[c->reading] += hash;
    c->tallies.at[key].rows[c->reading]++;
    return PARKA_OK;
}

static parka_status take_rows(void *self, const col_array *rows, parka_error *err) {
    comparison *c = self;
    col_array identities = {0}, values = {0};
    parka_status rc = pg_check_proceeds(&c->m->server, err);
    if (!rc) rc = row_hash_batch(c->definition, &c->definition->identity, rows, &identities, err);
    if (!rc) rc = row_hash_batch(c->definition, &c->all, rows, &values, err);

    for (size_t row = 0; !rc && row < rows->length; row++) {
        size_t bucket = (size_t)row_hash_at(&identities, row) % NUM_BUCKETS;
        row_hash hash = row_hash_at(&values, row);
        if (!c->is_chosen) c->buckets[bucket] += c->reading == IN_SOURCE ? hash : -hash;
        else if (c->is_chosen[bucket]) rc = keep_row(c, rows, &identities, row, hash, err);
    }
    if (!c->is_chosen) c->rows[c->reading] += rows->length;
    col_clear(&identities);
    col_clear(&values);
    return rc;
}

/* Somebody else's write may have widened a column. Its values can still be compared. */
static parka_status take_stored_rows(void *self, const col_array *rows, parka_error *err) {
    const table_definition *d = ((comparison *)self)->definition;
    for (size_t i = 0; i < d->names.count; i++) {
        col_array *column = (col_array *)row_hash_column(d, i, rows);
        if (!col_same_type(column->field, &d->schema.children[i]))
            TRY(col_cast(column, &d->schema.children[i], COL_CAST_INPUT, NULL, err));
    }
    return take_rows(self, rows, err);
}

static parka_status read_both(comparison *c, compare_outcome *out_outcome, parka_error *err) {
    source_rows source;
    c->reading = IN_SOURCE;
    parka_status rc = source_rows_open(c->m, c->table, c->readers, &source, err);
    if (!rc) rc = stored_rows_drain(source.rows, take_rows, c, err);
    rc = source_rows_close(&source, rc, err);
    if (source.was_altered || source.failure.met_a_lock) *out_outcome = COMPARE_AGAIN;
    if (rc || *out_outcome == COMPARE_AGAIN) return *out_outcome == COMPARE_AGAIN ? PARKA_OK : rc;

    c->reading = IN_COPY;
    return stored_rows_read(c->state, c->definition, c->query, &c->all, false, take_stored_rows, c, err);
}

/* Returns how many buckets differ and were not chosen. */
static size_t choose_buckets(comparison *c, uint8_t *is_chosen, size_t *out_chosen) {
    uint64_t rows_of_one = (c->rows[IN_SOURCE] + c->rows[IN_COPY]) / NUM_BUCKETS + 1;
    size_t most = (size_t)MAX(MIN(MOST_NAMED, MOST_KEPT_ROWS / rows_of_one), 1), left = 0;
    *out_chosen = 0;
    for (size_t i = 0; i < NUM_BUCKETS; i++) {
        is_chosen[i] = c->buckets[i] && *out_chosen < most;
        *out_chosen += is_chosen[i];
        left += c->buckets[i] && !is_chosen[i];
    }
    return left;
}

static json_t *list_differences(const comparison *c, bool *has_more) {
    json_t *differences = json_array();
    for (size_t key = 0; key < c->tallies.count; key++) {
        const key_tally *tally = &c->tallies.at[key];
        if (tally->sum[IN_SOURCE] == tally->sum[IN_COPY]) continue;
        if (json_array_size(differences) == MOST_NAMED) {
            *has_more = true;
            break;
        }

        const char *kind = "different";
        if (tally->rows[IN_SOURCE] != tally->rows[IN_COPY])
            kind = tally->rows[IN_SOURCE] > tally->rows[IN_COPY] ? "missing" : "extra";
        const char *text = (const char *)col_bytes_at(&c->key_texts, key).at;
        differences = json_with_item(differences, json_pack("{so ss}", "key", json_of_text(text), "kind", kind));
    }
    return differences;
}

static parka_status compare_rows(comparison *c, arena *a, json_t *report, compare_outcome *out_outcome,
                                 parka_error *err) {
    uint8_t *is_chosen;
    TRY(ARENA_NEW(a, c->buckets, NUM_BUCKETS, err));
    TRY(ARENA_NEW(a, is_chosen, NUM_BUCKETS, err));
    TRY(col_init(a->mem, &keymap_strings, &c->key_texts, err));
    TRY(col_init(a->mem, &keymap_strings, &c->one_hash, err));
    TRY(col_set_init(a, c->definition->names.count, &c->all, err));
    for (; c->all.count < c->definition->names.count; c->all.count++) c->all.at[c->all.count] = c->all.count;

    size_t num_chosen;
    TRY(read_both(c, out_outcome, err));
    bool has_more = choose_buckets(c, is_chosen, &num_chosen) > 0;
    c->is_chosen = is_chosen;
    if (num_chosen && *out_outcome == COMPARED) TRY(read_both(c, out_outcome, err));
    if (*out_outcome == COMPARE_AGAIN) return PARKA_OK;

    json_t *differences = list_differences(c, &has_more);
    json_t *found = json_pack("{sI sI so sb}", "source_rows", (json_int_t)c->rows[IN_SOURCE], "copy_rows",
                              (json_int_t)c->rows[IN_COPY], "differences", differences, "more_differences", has_more);
    return json_object_update_new(report, found) ? err_memory(err) : PARKA_OK;
}

static parka_status check_columns(const comparison *c, arena *a, parka_error *err) {
    tbl_schema stored;
    TRY(schema_load(c->state, (tl_as_of){.time = c->query.end, .by_completion = true}, a, &stored, err));
    if (col_same_type(&stored.user, &c->definition->schema)) return PARKA_OK;
    return err_set(err, PARKA_SCHEMA_MISMATCH, "the copy has other columns than the source");
}

parka_status compare_table(mirror *m, mirror_table *table, pg_readers *readers, const char *commit, json_t *report,
                           compare_outcome *out_outcome, parka_error *err) {
    arena a = {.mem = mirror_mem(m)};
    const char *completed = commit ? strchr(commit, '_') : NULL;
    comparison c = {m, table, table->definition, readers, .keys.mem = a.mem, .tallies.mem = a.mem};
    c.query = (read_query){.kind = PARKA_SNAPSHOT, .end = completed ? completed + 1 : NULL, .by_completion = true};
    target_look look;
    parka_status rc;
    *out_outcome = COMPARED;

    /* The mirror goes on meanwhile, and may archive the commit. */
    TRY_DONE(target_look_at(m, &table->copy, &look, err));
    if (!look.state) TRY_DONE(err_set(err, PARKA_NOT_FOUND, "it has no copy"));
    TRY_DONE(tbl_state_load(look.handle, true, &c.state, err));
    if (commit) TRY_DONE(check_columns(&c, &a, err));
    rc = compare_rows(&c, &a, report, out_outcome, err);
done:
    col_clear(&c.key_texts);
    col_clear(&c.one_hash);
    keymap_clear(&c.keys);
    VEC_CLEAR(&c.tallies);
    tbl_state_release(c.state);
    target_look_clear(&look);
    arena_clear(&a);
    if (!rc || rc == PARKA_IO || rc == PARKA_NO_MEMORY || rc == PARKA_CANCELLED) return rc;

    /* A table that is mirrored may just have been copied again, with other columns. */
    if (commit) *out_outcome = COMPARE_AGAIN;
    return json_put(report, "problem", json_of_text(err->message)) ? PARKA_OK : err_memory(err);
}
