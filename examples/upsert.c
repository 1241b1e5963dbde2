/* Creates a table, upserts into it twice and scans it, through parka.h alone.
 *
 *     cc upsert.c $(pkg-config --cflags --libs parka) -o upsert && ./upsert /tmp/fares
 */
#include <inttypes.h>
#include <parka.h>
#include <stdio.h>
#include <stdlib.h>

enum { NUM_COLUMNS = 3 };

/* ---- Our rows as an Arrow stream of one batch. They live on the stack, so releasing frees nothing. ---- */

typedef struct {
    int64_t length;
    const int64_t *id, *ts;
    const double *fare;
} fares;

typedef struct {
    fares rows;
    bool sent;
    const void *buffers[NUM_COLUMNS][2];
    struct ArrowArray columns[NUM_COLUMNS], *children[NUM_COLUMNS];
} fare_stream;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }
static void release_stream(struct ArrowArrayStream *stream) { stream->release = NULL; }

static struct ArrowSchema fare_schema(void) {
    static struct ArrowSchema id = {.format = "l", .name = "id", .release = release_schema};
    static struct ArrowSchema ts = {.format = "l", .name = "ts", .release = release_schema};
    static struct ArrowSchema fare = {.format = "g", .name = "fare", .release = release_schema};
    static struct ArrowSchema *columns[NUM_COLUMNS] = {&id, &ts, &fare};
    return (struct ArrowSchema){
        .format = "+s", .name = "", .n_children = NUM_COLUMNS, .children = columns, .release = release_schema};
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    (void)stream;
    *out = fare_schema();
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    static const void *no_nulls[1] = {NULL};
    fare_stream *self = stream->private_data;
    const void *values[NUM_COLUMNS] = {self->rows.id, self->rows.ts, self->rows.fare};
    *out = (struct ArrowArray){0};
    if (self->sent) return 0;
    self->sent = true;
    for (int i = 0; i < NUM_COLUMNS; i++) {
        self->buffers[i][1] = values[i];
        self->columns[i] = (struct ArrowArray){
            .length = self->rows.length, .n_buffers = 2, .buffers = self->buffers[i], .release = release_array};
        self->children[i] = &self->columns[i];
    }
    *out = (struct ArrowArray){.length = self->rows.length,
                               .n_buffers = 1,
                               .buffers = no_nulls,
                               .n_children = NUM_COLUMNS,
                               .children = self->children,
                               .release = release_array};
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

/* ---- Using the table ---- */

static parka_status create(const char *uri, parka_table **out, parka_error *err) {
    struct ArrowSchema schema = fare_schema();
    parka_layout layout = PARKA_LAYOUT_INIT;
    layout.record_key = "id";
    layout.ordering_fields = "ts";
    layout.table_type = PARKA_TABLE_MOR;
    return parka_table_create(uri, &schema, &layout, NULL, out, err);
}

static parka_status upsert(parka_table *table, fares rows, parka_error *err) {
    fare_stream state = {.rows = rows};
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &state};
    parka_input input = PARKA_INPUT_INIT;
    input.stream = &stream;
    parka_commit commit;
    parka_status rc = parka_table_write(table, &input, NULL, &commit, err);
    if (rc) return rc;
    printf("%" PRId64 " inserted, %" PRId64 " updated, %" PRId64 " late\n", commit.num_inserts, commit.num_updates,
           commit.num_late);
    return PARKA_OK;
}

static parka_status print_fares(struct ArrowArrayStream *stream, parka_error *err) {
    struct ArrowArray batch;
    while (stream->get_next(stream, &batch) == 0) {
        if (!batch.release) return PARKA_OK; /* The end. */
        const int64_t *id = (const int64_t *)batch.children[0]->buffers[1] + batch.children[0]->offset;
        const double *fare = (const double *)batch.children[1]->buffers[1] + batch.children[1]->offset;
        for (int64_t row = batch.offset; row < batch.offset + batch.length; row++)
            printf("trip %" PRId64 " cost %.2f\n", id[row], fare[row]);
        batch.release(&batch);
    }
    snprintf(err->message, sizeof err->message, "%s", stream->get_last_error(stream));
    return parka_stream_status(stream);
}

static parka_status scan(parka_table *table, parka_error *err) {
    static const char *const columns[] = {"id", "fare"};
    parka_scan_options options = PARKA_SCAN_OPTIONS_INIT;
    options.columns = columns;
    options.num_columns = 2;
    options.filter = "fare >= 10";

    parka_scan *query = NULL;
    struct ArrowArrayStream stream = {0};
    parka_status rc = parka_scan_new(table, &options, &query, err);
    if (!rc) rc = parka_scan_stream(query, &stream, err);
    if (!rc) rc = print_fares(&stream, err);
    if (stream.release) stream.release(&stream);
    parka_scan_free(query);
    return rc;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s NEW_TABLE\n", argv[0]);
        return 2;
    }
    fares first = {3, (int64_t[]){1, 2, 3}, (int64_t[]){100, 100, 100}, (double[]){12.5, 8.0, 30.0}};
    /* Trip 1 is corrected, trip 3 arrives with an older time and loses, and trip 4 is new. */
    fares second = {3, (int64_t[]){1, 3, 4}, (int64_t[]){200, 50, 200}, (double[]){14.0, 99.0, 21.0}};

    parka_table *table = NULL;
    parka_error err;
    parka_status rc = create(argv[1], &table, &err);
    if (!rc) rc = upsert(table, first, &err);
    if (!rc) rc = upsert(table, second, &err);
    if (!rc) rc = scan(table, &err);
    parka_table_free(table);
    if (rc) fprintf(stderr, "%s\n", err.message);
    return rc ? EXIT_FAILURE : EXIT_SUCCESS;
}
