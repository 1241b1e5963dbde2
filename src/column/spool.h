/* A spool keeps rows for a later step: in memory while the budget lasts, and then in a scratch file.
 *
 * Rows are appended to the spool's tail. Sealing turns the tail into a run, which never changes, and spilling moves
 * runs to the file. A spool belongs to one thread while it grows. Once sealed it may be read any number of times, by
 * any thread. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "column/array.h"
#include "util/vec.h"

#define SPOOL_RUN_ROWS ((size_t)128 << 10)

/* The memory budget and the scratch file that the spools of one operation share. */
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
    VEC(struct spool_run) runs;
    uint64_t rows, bytes;                     /* Of the runs, so of everything once sealed. */
    VEC(struct shuffle_block) shuffle_blocks; /* In place of runs, where other processes have the rows. */
} spool;

/* spool_open_tail makes sure that `tail` exists. The caller appends to it, and then calls spool_settle, which seals or
 * spills as needed. */
parka_status spool_open_tail(spool *s, parka_error *err);
parka_status spool_settle(spool *s, parka_error *err);
static inline bool spool_tail_is_full(const spool *s) {
    return s->tail.length >= SPOOL_RUN_ROWS || col_size_bytes(&s->tail) >= s->area->run_bytes;
}
/* Moves the tail out. */
col_array spool_take_tail(spool *s);

/* Appends each row of `run` to the spool that its entry in `numbers` names, or to none if that is UINT32_MAX. */
parka_status spool_scatter(const col_array *run, const uint32_t *numbers, spool *const *spools, size_t count,
                           parka_error *err);

parka_status spool_seal(spool *s, parka_error *err);
parka_status spool_spill(spool *s, parka_error *err); /* Seals too. */
/* Seals rows that no step needs soon. They are spilled already at half the budget, to leave room for tails that are
 * still filling. */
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
/* These read the sealed runs one by one, from any thread. `out` has the spool's schema. */
size_t spool_count_runs(const spool *s);
parka_status spool_append_run(const spool *s, size_t run, col_array *out, parka_error *err);
/* Appends every row to `out`. */
parka_status spool_append_to(const spool *s, col_array *out, parka_error *err);
static inline void spool_reader_clear(spool_reader *reader) { col_clear(&reader->loaded); }
