#include "table/trips.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "column/arrow/arrow.h"
#include "column/text/format.h"
#include "table/create.h"
#include "table/schema/schema.h"

#define BATCH_ROWS 1024

#define FARE 3

#define COLUMN(column_name, column_kind) {.name = (column_name), .kind = (column_kind), .nullable = true}
#define LEADING_COLUMNS {.name = "id", .kind = COL_INT64}, COLUMN("ts", COL_INT64), COLUMN("city", COL_STRING)
#define FLAG {.name = "_hoodie_is_deleted", .kind = COL_BOOL}
static col_field members[TRIPS_SHAPES][6] = {
    [TRIPS_NARROW] = {LEADING_COLUMNS, COLUMN("fare", COL_INT32), FLAG},
    [TRIPS_PLAIN] = {LEADING_COLUMNS, COLUMN("fare", COL_INT64), FLAG},
    [TRIPS_WITH_TIP] = {LEADING_COLUMNS, COLUMN("fare", COL_INT64), FLAG, COLUMN("tip", COL_INT64)},
};
#define ROW_TYPE(shape, count) {.name = "", .kind = COL_STRUCT, .num_children = (count), .children = members[shape]}
static const col_field stored_types[] = {ROW_TYPE(TRIPS_NARROW, 4), ROW_TYPE(TRIPS_PLAIN, 4)};
static const col_field input_types[] = {ROW_TYPE(TRIPS_NARROW, 5), ROW_TYPE(TRIPS_PLAIN, 5),
                                        ROW_TYPE(TRIPS_WITH_TIP, 6)};

trips_shape trips_shape_of(const col_field *columns) {
    if (col_field_find(columns, "tip") != COL_ABSENT) return TRIPS_WITH_TIP;
    return columns->children[FARE].kind == COL_INT32 ? TRIPS_NARROW : TRIPS_PLAIN;
}

static parka_status fill(const trip *rows, size_t count, col_array *batch, parka_error *err) {
    for (const trip *row = rows; row < rows + count; row++) {
        TRY(col_append_integer(&batch->children[0], row->id, err));
        TRY(col_append_integer(&batch->children[1], row->ts, err));
        TRY(col_append_value(&batch->children[2], span_of_text(row->city), err));
        TRY(col_append_integer(&batch->children[3], row->fare, err));
        if (batch->num_children > 4) TRY(col_append_integer(&batch->children[4], row->deleted, err));
        if (batch->num_children > 5) TRY(col_append_integer(&batch->children[5], row->fare, err));
        TRY(col_append_nested(batch, err));
    }
    return PARKA_OK;
}

typedef struct {
    col_source base;
    const trip *rows;
    size_t count;
} trip_source;

static parka_status next_trips(col_source *self, col_array *batch, parka_error *err) {
    trip_source *source = (trip_source *)self;
    size_t count = MIN(source->count, BATCH_ROWS);
    const trip *rows = source->rows;
    source->rows += count;
    source->count -= count;
    TRY(col_init(test_mem, self->schema, batch, err));
    return fill(rows, count, batch, err);
}

static void free_trips(col_source *self) { mem_free(self); }

static parka_status open_stream(trips_shape shape, const trip *rows, size_t count, struct ArrowArrayStream *out,
                                parka_error *err) {
    trip_source *source;
    TRY(MEM_NEW(test_mem, source, 1, err));
    *source = (trip_source){{.schema = &input_types[shape], .next = next_trips, .free = free_trips}, rows, count};
    return col_source_export(test_mem, &source->base, out, err);
}

parka_status trips_stream(const trip *rows, size_t count, struct ArrowArrayStream *out, parka_error *err) {
    return open_stream(TRIPS_PLAIN, rows, count, out, err);
}

parka_status trips_write(parka_table *table, parka_write_mode mode, const trip *rows, size_t count, parka_commit *out,
                         parka_error *err) {
    return trips_write_shaped(table, mode, TRIPS_PLAIN, rows, count, out, err);
}

const char *trips_fare_name(parka_table *table) {
    tbl_state *state = tbl_state_latest(table);
    const tl_instant *source = state ? schema_source(&state->timeline, TL_NOW) : NULL;
    const char *price = source ? strstr(source->commit->schema, "\"name\":\"price\"") : NULL;
    const char *fare = price ? strstr(source->commit->schema, "\"name\":\"fare\"") : NULL;
    bool is_renamed = price && (!fare || price < fare);
    tbl_state_release(state);
    return is_renamed ? "price" : "fare";
}

/* A write asks for the schema once it has read the table, so the name is then that of its own state. */
typedef struct {
    struct ArrowArrayStream inner;
    parka_table *table;
} named_stream;

static struct ArrowArrayStream *inner_of(struct ArrowArrayStream *stream) { return stream->private_data; }

static int named_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    named_stream *self = stream->private_data;
    int failure = self->inner.get_schema(&self->inner, out);
    if (!failure) out->children[FARE]->name = trips_fare_name(self->table);
    return failure;
}

static int named_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    return inner_of(stream)->get_next(inner_of(stream), out);
}

static const char *named_error(struct ArrowArrayStream *stream) {
    return inner_of(stream)->get_last_error(inner_of(stream));
}

static void named_release(struct ArrowArrayStream *stream) {
    inner_of(stream)->release(inner_of(stream));
    stream->release = NULL;
}

parka_status trips_write_shaped(parka_table *table, parka_write_mode mode, trips_shape shape, const trip *rows,
                                size_t count, parka_commit *out, parka_error *err) {
    named_stream named = {.table = table};
    struct ArrowArrayStream stream = {named_schema, named_next, named_error, named_release, &named};
    TRY(open_stream(shape, rows, count, &named.inner, err));
    return parka_table_write(table, &(parka_input){.version = 1, .stream = &stream},
                             &(parka_write_options){.version = 1, .mode = mode}, out, err);
}

parka_status trips_upsert_partially(parka_table *table, trips_shape shape, const trip *rows, size_t count,
                                    parka_commit *out, parka_error *err) {
    struct ArrowArrayStream stream;
    TRY(open_stream(shape, rows, count, &stream, err));
    return parka_table_write(table, &(parka_input){.version = 1, .stream = &stream},
                             &(parka_write_options){.version = 2, .partial = true}, out, err);
}

static uint64_t digest_of(const col_array *batch) {
    buf text = {.mem = test_mem};
    uint64_t sum = 0;
    for (size_t row = 0; row < batch->length; row++, text.size = 0) {
        format_json(&text, batch, row);
        sum += XXH64(text.data, text.size, 0);
    }
    buf_clear(&text);
    return sum;
}

uint64_t trips_expected(const trip *rows, size_t count) {
    col_array batch;
    CHECK_OK(col_init(test_mem, &stored_types[TRIPS_PLAIN], &batch, &test_error));
    CHECK_OK(fill(rows, count, &batch, &test_error));
    uint64_t sum = digest_of(&batch);
    col_clear(&batch);
    return sum;
}

parka_status trips_scan(parka_table *table, const parka_scan_options *options, trips_visit_fn *visit, void *context,
                        parka_error *err) {
    parka_scan *scan;
    struct ArrowArrayStream stream;
    col_source *source = NULL;
    TRY(parka_scan_new(table, options, &scan, err));
    parka_status rc = parka_scan_stream(scan, &stream, err);
    parka_scan_free(scan);
    if (!rc) rc = col_source_import(test_mem, &stream, 1 << 20, &source, err);
    for (bool more = true; !rc && more;) {
        col_array batch = {0};
        rc = source->next(source, &batch, err);
        more = batch.length;
        if (!rc && more) visit(context, &batch);
        col_clear(&batch);
    }
    col_source_free(source);
    return rc;
}

static void add_digest(void *sum, const col_array *batch) { *(uint64_t *)sum += digest_of(batch); }

parka_status trips_digest(parka_table *table, const parka_scan_options *options, uint64_t *out, parka_error *err) {
    *out = 0;
    return trips_scan(table, options, add_digest, out, err);
}

parka_status trips_define(parka_table *table, parka_table_type type, bool cdc, parka_error *err) {
    return trips_define_shaped(table, type, cdc, TRIPS_PLAIN, err);
}

parka_status trips_define_shaped(parka_table *table, parka_table_type type, bool cdc, trips_shape shape,
                                 parka_error *err) {
    parka_layout layout = {.version = 1,
                           .record_key = "id",
                           .ordering_fields = "ts",
                           .partition_by = "city",
                           .table_type = type,
                           .cdc = cdc};
    TRY(tbl_add_layout(table, &layout, err));
    return tbl_create(table, &stored_types[shape], err);
}

void trips_create(trips_table *t, parka_table_type type, bool cdc, unsigned threads) {
    (void)snprintf(t->folder, sizeof t->folder, "%s/parka-test-XXXXXX", access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
    assert_non_null(mkdtemp(t->folder));
    CHECK_OK(
        tbl_handle_new(t->folder, &(parka_open_options){.version = 1, .threads = threads}, &t->table, &test_error));
    CHECK_OK(trips_define(t->table, type, cdc, &test_error));
    faulty_store_init(&t->store, t->table->env.store);
    t->table->env.store = &t->store.base;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)status, (void)kind, (void)where;
    return remove(path);
}

/* The pool outlives the handle here, so that whatever the engine leaked shows. */
uint64_t trips_free_handle(parka_table *table) {
    mem_pool *mem = table->env.mem;
    mem_fail_nth(mem, 0);
    uint64_t before = mem_live_bytes(mem);
    void *anchor = mem_alloc(mem, 1);
    uint64_t anchor_bytes = mem_live_bytes(mem) - before;
    parka_table_free(table);
    uint64_t leaked = mem_live_bytes(mem) + 1 - anchor_bytes; /* A released pool counts one byte less. */
    mem_free(anchor);
    return leaked;
}

void trips_destroy(trips_table *t) {
    assert_int_equal(trips_free_handle(t->table), 0);
    assert_int_equal(nftw(t->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

static size_t files_seen;

static int count_entry(const char *path, const struct stat *status, int kind, struct FTW *where) {
    (void)path, (void)status, (void)where;
    files_seen += kind == FTW_F;
    return 0;
}

size_t trips_count_files(const trips_table *t) {
    files_seen = 0;
    assert_int_equal(nftw(t->folder, count_entry, 16, FTW_PHYS), 0);
    return files_seen;
}
