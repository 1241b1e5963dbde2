/* A small table in a scratch folder, behind a store that can be made to fail. Its rows are (id, ts, city, fare), keyed
 * by id, ordered by ts and partitioned by city. */
#pragma once

#include "sample.h"
#include "table/faulty_store.h"
#include "table/state.h"

typedef struct {
    int64_t id, ts;
    const char *city;
    int64_t fare;
    bool deleted;
} trip;

/* The columns of a table or a write. Each shape is what a table of the one before it can grow to. */
typedef enum {
    TRIPS_NARROW, /* The fare has 32 bits. */
    TRIPS_PLAIN,
    TRIPS_WITH_TIP, /* One more column, which equals the fare. */
    TRIPS_SHAPES,
} trips_shape;

#define TRIPS(...) (const trip[]){__VA_ARGS__}, sizeof((trip[]){__VA_ARGS__}) / sizeof(trip)

typedef struct {
    char folder[64];
    parka_table *table;
    faulty_store store;
} trips_table;

void trips_create(trips_table *t, parka_table_type type, bool cdc, unsigned threads);
void trips_destroy(trips_table *t);
/* Creates the table in the handle's store. */
parka_status trips_define(parka_table *table, parka_table_type type, bool cdc, parka_error *err);
parka_status trips_define_shaped(parka_table *table, parka_table_type type, bool cdc, trips_shape shape,
                                 parka_error *err);
/* Gives how many bytes the engine leaked. */
uint64_t trips_free_handle(parka_table *table);

/* Safe on any thread. */
parka_status trips_stream(const trip *rows, size_t count, struct ArrowArrayStream *out, parka_error *err);
parka_status trips_write(parka_table *table, parka_write_mode mode, const trip *rows, size_t count, parka_commit *out,
                         parka_error *err);
parka_status trips_write_shaped(parka_table *table, parka_write_mode mode, trips_shape shape, const trip *rows,
                                size_t count, parka_commit *out, parka_error *err);
parka_status trips_upsert_partially(parka_table *table, trips_shape shape, const trip *rows, size_t count,
                                    parka_commit *out, parka_error *err);
/* "fare", or "price" if the handle last saw it renamed. Writes give their fares under this name. */
const char *trips_fare_name(parka_table *table);
trips_shape trips_shape_of(const col_field *columns);

typedef void trips_visit_fn(void *context, const col_array *batch);
parka_status trips_scan(parka_table *table, const parka_scan_options *options, trips_visit_fn *visit, void *context,
                        parka_error *err);
/* Reads the query to its end, and gives a sum over the rows that does not depend on their order. */
parka_status trips_digest(parka_table *table, const parka_scan_options *options, uint64_t *out, parka_error *err);
/* The digest that a snapshot of exactly these rows has. */
uint64_t trips_expected(const trip *rows, size_t count);
size_t trips_count_files(const trips_table *t);
