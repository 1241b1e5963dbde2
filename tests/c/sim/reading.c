#include "sim/reading.h"

#include <stdio.h>

#include "column/batch.h"

enum { ID, TS, CITY, FARE };
enum { OP, TS_MS, BEFORE, AFTER };

/* A copy of the table, to which a query's rows are applied. */
typedef struct {
    model_rows rows;
    bool seen[MODEL_KEYS];
    bool wrong, has_rows;
    trips_shape shape;
    bool in_range[MODEL_MOST_VERSIONS]; /* Of CDC: the versions that were live when the query began. */
    const model *m;
    size_t version, last; /* Of CDC: the commit being replayed, and the last in the range. */
} replica;

static bool is_text(const col_array *column, size_t row, const char *text) {
    span found = col_bytes_at(column, row);
    return found.size == strlen(text) && !memcmp(found.at, text, found.size);
}

static int64_t key_at(replica *r, const col_array *rows, size_t row) {
    int64_t key = col_integer_at(&rows->children[ID], row);
    r->wrong |= key < 0 || key >= MODEL_KEYS;
    return r->wrong ? 0 : key;
}

/* A null reads as 0, so as no row. */
static struct model_row row_at(const col_array *rows, size_t row) {
    struct model_row found = {.ts = col_integer_at(&rows->children[TS], row),
                              .fare = col_integer_at(&rows->children[FARE], row)};
    const col_array *tips = col_at_path(rows, "tip");
    if (tips) found.tip = col_integer_at(tips, row);
    while (found.fare && found.city < MODEL_CITIES && !is_text(&rows->children[CITY], row, model_city(found.city)))
        found.city++;
    return found;
}

/* A later column that took one of the fare's names is never written. */
static bool has_stray_fare(const col_array *rows, size_t row) {
    for (size_t i = FARE + 1; i < rows->num_children; i++) {
        const char *name = rows->field->children[i].name;
        if ((!strcmp(name, "fare") || !strcmp(name, "price")) && !col_is_null(&rows->children[i], row)) return true;
    }
    return false;
}

/* Each row has to be news: a new fare, or the removal of a key that is there. */
static void apply_rows(void *self, const col_array *batch) {
    replica *r = self;
    size_t flag = col_field_find(batch->field, "_hoodie_is_deleted");
    r->has_rows = true;
    r->shape = trips_shape_of(batch->field);
    for (size_t row = 0; row < batch->length; row++) {
        int64_t key = key_at(r, batch, row);
        struct model_row found = row_at(batch, row);
        r->wrong |= has_stray_fare(batch, row);
        bool removed = flag != COL_ABSENT && batch->children[flag].values.data[row];
        r->wrong |= r->seen[key] || found.fare == r->rows.at[key].fare || removed != !found.fare;
        r->seen[key] = !removed; /* A row that moved is removed first. */
        r->rows.at[key] = found;
    }
}

static void finish_commit(replica *r) {
    r->wrong |= !model_same(&r->rows, &r->m->versions[r->version++].rows);
    while (r->version <= r->last && !r->in_range[r->version]) r->version++;
}

static void apply_changes(void *self, const col_array *batch) {
    replica *r = self;
    for (size_t row = 0; row < batch->length; row++) {
        while (r->version <= r->last && !is_text(&batch->children[TS_MS], row, r->m->versions[r->version].requested))
            finish_commit(r);
        struct model_row before = row_at(&batch->children[BEFORE], row), after = row_at(&batch->children[AFTER], row);
        int64_t key = key_at(r, &batch->children[after.fare ? AFTER : BEFORE], row);
        const char *op = before.fare ? "u" : "i";
        r->wrong |= r->version > r->last || !is_text(&batch->children[OP], row, after.fare ? op : "d") ||
                    before.fare != r->rows.at[key].fare || before.fare == after.fare;
        r->rows.at[key] = after;
    }
}

commit_text reading_name_commit(const model_version *version) {
    commit_text name;
    (void)snprintf(name.text, sizeof name.text, "%s_%s", version->requested, version->completed);
    return name;
}

static parka_status snapshot_of(const replica *r, snapshot *out, parka_error *err) {
    *out = (snapshot){r->rows, r->has_rows, r->shape};
    return r->wrong ? err_set(err, PARKA_CORRUPT, "the snapshot has a key twice, or a row that was never written")
                    : PARKA_OK;
}

const char *reading_every_fare(int64_t last, fare_filter *out) {
    assert_true(last <= READING_MOST_FARE);
    char *end = out->text + snprintf(out->text, sizeof out->text, "fare IN (1");
    for (int fare = 2; fare <= last; fare++) end += snprintf(end, sizeof ", 0000", ", %d", fare);
    memcpy(end, ")", sizeof ")");
    return out->text;
}

parka_status reading_snapshot(parka_table *table, const parka_scan_options *options, snapshot *out, parka_error *err) {
    replica r = {0};
    TRY(trips_scan(table, options, apply_rows, &r, err));
    return snapshot_of(&r, out, err);
}

bool reading_matches(const snapshot *found, const model_version *version) {
    return model_same(&found->rows, &version->rows) && (!found->has_rows || found->shape == version->shape);
}

static parka_status judge_snapshot(parka_table *table, const model *m, reading query, bool *wrong, parka_error *err) {
    const model_version *version = &m->versions[query.to];
    commit_text commit = reading_name_commit(version);
    const char *times[] = {[READ_LATEST] = NULL,
                           [READ_AT_COMMIT] = commit.text,
                           [READ_AS_REQUESTED] = version->requested,
                           [READ_AS_COMPLETED] = version->completed};
    parka_scan_options options = {
        .version = 1, .end = times[query.kind], .filter = query.by_keys ? READING_EVERY_KEY : NULL};
    snapshot found;
    fare_filter fares; /* Others write on while the query runs. */
    if (query.by_fares) options.filter = reading_every_fare(READING_MOST_FARE, &fares);
    if (query.kind == READ_AS_COMPLETED) options.clock = PARKA_CLOCK_COMPLETION;
    replica r = {0};
    TRY(trips_scan(table, &options, apply_rows, &r, err));

    /* Where the clocks disagree, Hudi's requested time picks commits that never made a state together, such as an
     * append without the earlier drop of its keys. The scan has to work, but the model has no rows for it. */
    if (query.kind == READ_AS_REQUESTED && !model_clocks_agree(m, query.to)) return PARKA_OK;
    TRY(snapshot_of(&r, &found, err));

    /* Only a commit is known to be gone. A bare time of a discarded version means the table as it is left. */
    bool is_bare_time = query.kind == READ_AS_REQUESTED || query.kind == READ_AS_COMPLETED;
    if (is_bare_time && version->discarded) return PARKA_OK;
    *wrong = true;
    for (size_t i = query.to; i <= (query.kind == READ_LATEST ? m->latest : query.to); i++)
        *wrong &= !reading_matches(&found, &m->versions[i]);
    return PARKA_OK;
}

parka_status reading_judge(parka_table *table, const model *m, reading query, bool *wrong, parka_error *err) {
    *wrong = false;
    if (query.kind < READ_INCREMENTAL) return judge_snapshot(table, m, query, wrong, err);

    bool cdc = query.kind == READ_CDC;
    replica r = {
        .rows = m->versions[query.from].rows, .m = m, .version = cdc ? query.from : query.to, .last = query.to};
    for (size_t i = query.from; i <= query.to; i++) r.in_range[i] = model_is_live(m, i);
    commit_text start = reading_name_commit(&m->versions[query.from]);
    commit_text end = reading_name_commit(&m->versions[query.to]);
    parka_scan_options options = {.version = 1,
                                  .query = cdc ? PARKA_CDC : PARKA_INCREMENTAL,
                                  .start = start.text,
                                  .end = end.text,
                                  .deletes = !cdc};
    TRY(trips_scan(table, &options, cdc ? apply_changes : apply_rows, &r, err));
    while (r.version <= r.last) finish_commit(&r);
    *wrong = r.wrong;
    return PARKA_OK;
}
