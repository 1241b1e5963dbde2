#include "table/trips.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>

#include "column/arrow.h"
#include "column/spell.h"
#include "table/create.h"

#define BATCH_ROWS 1024

static col_field members[] = {
    {.name = "id", .kind = COL_INT64},
    {.name = "ts", .kind = COL_INT64, .nullable = true},
    {.name = "city", .kind = COL_STRING, .nullable = true},
    {.name = "fare", .kind = COL_INT64, .nullable = true},
    {.name = "_hoodie_is_deleted", .kind = COL_BOOL},
};
static const col_field stored_type = {.name = "", .kind = COL_STRUCT, .num_children = 4, .children = members};
static const col_field input_type = {.name = "", .kind = COL_STRUCT, .num_children = 5, .children = members};

static parka_status fill(const trip *rows, size_t count, col_array *batch, parka_error *err) {
    for (const trip *row = rows; row < rows + count; row++) {
        TRY(col_append_integer(&batch->children[0], row->id, err));
        TRY(col_append_integer(&batch->children[1], row->ts, err));
        TRY(col_append_value(&batch->children[2], span_of_text(row->city), err));
        TRY(col_append_integer(&batch->children[3], row->fare, err));
        if (batch->num_children > 4) TRY(col_append_integer(&batch->children[4], row->deleted, err));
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
    TRY(col_init(test_mem, &input_type, batch, err));
    return fill(rows, count, batch, err);
}

static void free_trips(col_source *self) { mem_free(self); }

parka_status trips_stream(const trip *rows, size_t count, struct ArrowArrayStream *out, parka_error *err) {
    trip_source *source;
    TRY(MEM_NEW(test_mem, source, 1, err));
    *source = (trip_source){{.schema = &input_type, .next = next_trips, .free = free_trips}, rows, count};
    return col_source_export(test_mem, &source->base, out, err);
}

parka_status trips_write(parka_table *table, parka_write_mode mode, const trip *rows, size_t count, parka_commit *out,
                         parka_error *err) {
    struct ArrowArrayStream stream;
    TRY(trips_stream(rows, count, &stream, err));
    return parka_table_write(table, &(parka_input){.version = 1, .stream = &stream},
                             &(parka_write_options){.version = 1, .mode = mode}, out, err);
}

static uint64_t digest_of(const col_array *batch) {
    buf text = {.mem = test_mem};
    uint64_t sum = 0;
    for (size_t row = 0; row < batch->length; row++, text.size = 0) {
        spell_json(&text, batch, row);
        sum += XXH64(text.data, text.size, 0);
    }
    buf_clear(&text);
    return sum;
}

uint64_t trips_expected(const trip *rows, size_t count) {
    col_array batch;
    CHECK_OK(col_init(test_mem, &stored_type, &batch, &test_error));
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
    parka_layout layout = {.version = 1,
                           .record_key = "id",
                           .ordering_fields = "ts",
                           .partition_by = "city",
                           .table_type = type,
                           .cdc = cdc};
    TRY(tbl_add_layout(table, &layout, err));
    return tbl_create(table, &stored_type, err);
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
