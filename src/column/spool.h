/* Rows held for a later step: in memory while the budget lasts, and then in one scratch file that has no
 * name. A spool belongs to one thread while it grows, and once sealed may be read any number of times. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "column/array.h"

#define SPOOL_RUN_ROWS ((size_t)128 << 10)

typedef struct {
    mem_pool *mem;
    const char *folder;
    size_t run_bytes;
    int64_t budget_bytes;
    atomic_int_least64_t resident_bytes;
    pthread_mutex_t lock;
    int fd; /* -1 until something is spilled. */
    uint64_t end;
} spill_area;

void spill_init(spill_area *area, mem_pool *mem, const char *folder, size_t run_bytes);
void spill_clear(spill_area *area);

/* Start as {.area = area, .schema = schema}. */
typedef struct {
    spill_area *area;
    const col_field *schema;
    col_array tail; /* The newest rows. */
    size_t tail_bytes;
    buf runs;
    uint64_t rows, bytes; /* Of the runs, so of everything once sealed. */
    buf shuffle_blocks;   /* In place of runs, where other processes hold the rows. */
} spool;

/* Makes sure that `tail` is there. The caller appends to it, and then calls spool_settle. */
parka_status spool_open_tail(spool *s, parka_error *err);
parka_status spool_settle(spool *s, parka_error *err);
static inline bool spool_tail_is_full(const spool *s) {
    return s->tail.length >= SPOOL_RUN_ROWS || col_size_bytes(&s->tail) >= s->area->run_bytes;
}
/* Moves the tail out. */
col_array spool_take_tail(spool *s);

/* Appends each row to the spool of its number, or to none if that is UINT32_MAX. */
parka_status spool_scatter(const col_array *run, const uint32_t *numbers, spool *const *spools, size_t count,
                           parka_error *err);

parka_status spool_seal(spool *s, parka_error *err);
parka_status spool_spill(spool *s, parka_error *err); /* Seals too. */
/* Seals rows that no step needs soon. They give way, at half the budget, to the tails that are still filling. */
parka_status spool_shelve(spool *s, parka_error *err);
void spool_clear(spool *s);

/* Start as {.from = spool}. */
typedef struct {
    const spool *from;
    size_t next;
    col_array loaded;
} spool_reader;

/* Lends the next rows until the next call, or gives NULL at the end. Small runs are joined, in the same way on each
 * pass. */
parka_status spool_next(spool_reader *reader, const col_array **out, parka_error *err);
/* One sealed run, for any thread. `out` has the spool's schema. */
size_t spool_count_runs(const spool *s);
parka_status spool_append_run(const spool *s, size_t run, col_array *out, parka_error *err);
/* Appends every row to `out`. */
parka_status spool_append_to(const spool *s, col_array *out, parka_error *err);
static inline void spool_reader_clear(spool_reader *reader) { col_clear(&reader->loaded); }
