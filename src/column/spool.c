#include "column/spool.h"

#include <assert.h>
#include <errno.h>
#include <unistd.h>

#include "column/pack.h"
#include "util/budget.h"
#include "util/io.h"

#define SCRATCH_NAME "the scratch file"

typedef struct spool_run {
    col_array rows; /* Zeroed once spilled. */
    size_t length, bytes, resident_bytes;
    uint64_t offset;
} spool_run;

void spill_init(spill_area *area, mem_pool *mem, const char *folder, size_t run_bytes) {
    *area = (spill_area){.mem = mem,
                         .folder = folder,
                         .run_bytes = run_bytes,
                         .budget_bytes = (int64_t)(budget_spooled_rows(mem)),
                         .fd = -1};
    pthread_mutex_init(&area->lock, NULL);
}

void spill_clear(spill_area *area) {
    if (!area->mem) return;
    if (area->fd >= 0) close(area->fd);
    pthread_mutex_destroy(&area->lock);
}

static parka_status write_at(int fd, uint64_t *offset, span bytes, parka_error *err) {
    while (bytes.size) {
        ssize_t wrote = pwrite(fd, bytes.at, bytes.size, (off_t)*offset);
        if (wrote < 0 && errno == EINTR) continue;
        if (wrote < 0) return err_system(err, "spill rows to", SCRATCH_NAME);
        bytes = (span){bytes.at + wrote, bytes.size - (size_t)wrote};
        *offset += (uint64_t)wrote;
    }
    return PARKA_OK;
}

typedef struct {
    int fd;
    uint64_t offset;
} scratch_place;

static parka_status read_on(void *from, void *into, size_t size, parka_error *err) {
    scratch_place *place = from;
    place->offset += size;
    return io_read_fd(place->fd, place->offset - size, into, size, SCRATCH_NAME, err);
}

static parka_status spill_run(spill_area *area, spool_run *run, parka_error *err) {
    buf bytes = {.mem = area->mem};
    col_pack(&run->rows, &bytes);
    parka_status rc = buf_status(&bytes, err);

    pthread_mutex_lock(&area->lock);
    if (!rc && area->fd < 0) rc = io_scratch_file(area->folder, &area->fd, err);
    uint64_t offset = run->offset = area->end;
    area->end += bytes.size;
    pthread_mutex_unlock(&area->lock);

    if (!rc) rc = write_at(area->fd, &offset, buf_span(&bytes), err);
    buf_clear(&bytes);
    if (rc) return rc;

    col_clear(&run->rows);
    area->resident_bytes -= (int64_t)run->resident_bytes;
    run->resident_bytes = 0;
    return PARKA_OK;
}

parka_status spool_open_tail(spool *s, parka_error *err) {
    return s->tail.field ? PARKA_OK : col_init(s->area->mem, s->schema, &s->tail, err);
}

static void count_tail(spool *s) {
    size_t bytes = col_capacity_bytes(&s->tail);
    s->area->resident_bytes += (int64_t)bytes - (int64_t)s->tail_bytes;
    s->tail_bytes = bytes;
}

col_array spool_take_tail(spool *s) {
    col_array tail = col_move(&s->tail);
    count_tail(s);
    return tail;
}

parka_status spool_seal(spool *s, parka_error *err) {
    if (!s->tail.length) return PARKA_OK;
    count_tail(s);
    s->runs.mem = s->area->mem;
    spool_run *run = VEC_EXTEND(&s->runs, 1);
    if (!run) return err_memory(err);

    *run = (spool_run){.length = s->tail.length, .bytes = col_size_bytes(&s->tail), .resident_bytes = s->tail_bytes};
    run->rows = col_move(&s->tail);
    s->tail_bytes = 0;
    s->rows += run->length;
    s->bytes += run->bytes;
    return PARKA_OK;
}

parka_status spool_spill(spool *s, parka_error *err) {
    TRY(spool_seal(s, err));
    spool_run *runs = s->runs.at;
    for (size_t i = s->runs.count; i && runs[i - 1].rows.field; i--) TRY(spill_run(s->area, &runs[i - 1], err));
    return PARKA_OK;
}

parka_status spool_settle(spool *s, parka_error *err) {
    count_tail(s);
    if (s->area->resident_bytes > s->area->budget_bytes) return spool_spill(s, err);
    return spool_tail_is_full(s) ? spool_seal(s, err) : PARKA_OK;
}

parka_status spool_shelve(spool *s, parka_error *err) {
    TRY(spool_seal(s, err));
    return s->area->resident_bytes > s->area->budget_bytes / 2 ? spool_spill(s, err) : PARKA_OK;
}

parka_status spool_scatter(const col_array *run, const uint32_t *numbers, spool *const *spools, size_t count,
                           parka_error *err) {
    uint32_t *order;
    parka_status rc = PARKA_OK;
    TRY(MEM_NEW(col_mem(run), order, run->length + count + 1, err));
    uint32_t *ends = order + run->length;

    /* A counting sort of the rows by their spools. */
    for (size_t row = 0; row < run->length; row++) {
        if (numbers[row] != UINT32_MAX) ends[numbers[row] + 1]++;
    }
    for (size_t i = 1; i < count; i++) ends[i] += ends[i - 1];
    for (uint32_t row = 0; row < run->length; row++) {
        if (numbers[row] != UINT32_MAX) order[ends[numbers[row]]++] = row;
    }

    for (size_t i = 0, start = 0; i < count; start = ends[i++]) {
        if (start == ends[i]) continue;
        TRY_DONE(spool_open_tail(spools[i], err));
        TRY_DONE(col_append_taken(&spools[i]->tail, run, order + start, ends[i] - start, err));
        TRY_DONE(spool_settle(spools[i], err));
    }
done:
    mem_free(order);
    return rc;
}

void spool_clear(spool *s) {
    if (!s->area) return;
    spool_run *runs = s->runs.at;
    for (size_t i = 0; i < s->runs.count; i++) {
        col_clear(&runs[i].rows);
        s->area->resident_bytes -= (int64_t)runs[i].resident_bytes;
    }
    VEC_CLEAR(&s->runs);
    VEC_CLEAR(&s->shuffle_blocks);
    col_clear(&s->tail);
    count_tail(s);
    s->rows = s->bytes = 0;
}

static parka_status append_run(const spool *s, const spool_run *run, col_array *out, parka_error *err) {
    if (run->rows.field) return col_append_range(out, &run->rows, 0, run->length, err);
    scratch_place place = {s->area->fd, run->offset}; /* Until a run is spilled, another thread may be setting `fd`. */
    if (!out->length) return col_unpack(read_on, &place, out, err);

    col_array loaded;
    TRY(col_init(s->area->mem, s->schema, &loaded, err));
    parka_status rc = col_unpack(read_on, &place, &loaded, err);
    if (!rc) rc = col_append_range(out, &loaded, 0, loaded.length, err);
    col_clear(&loaded);
    return rc;
}

size_t spool_count_runs(const spool *s) { return s->runs.count; }

parka_status spool_append_run(const spool *s, size_t run, col_array *out, parka_error *err) {
    assert(run < s->runs.count);
    return append_run(s, s->runs.at + run, out, err);
}

parka_status spool_append_to(const spool *s, col_array *out, parka_error *err) {
    for (size_t i = 0; i < spool_count_runs(s); i++) TRY(spool_append_run(s, i, out, err));
    return PARKA_OK;
}

parka_status spool_next(spool_reader *reader, const col_array **out, parka_error *err) {
    const spool *s = reader->from;
    const spool_run *runs = s->runs.at;
    size_t count = s->runs.count, first = reader->next;
    for (size_t rows = 0, bytes = 0; reader->next < count; reader->next++) {
        rows += runs[reader->next].length;
        bytes += runs[reader->next].bytes;
        if (reader->next > first && (rows > SPOOL_RUN_ROWS || bytes > s->area->run_bytes)) break;
    }

    *out = NULL;
    if (first == count) return PARKA_OK;
    if (reader->next == first + 1 && runs[first].rows.field) {
        *out = &runs[first].rows;
        return PARKA_OK;
    }

    if (reader->loaded.field) col_reset(&reader->loaded);
    else TRY(col_init(s->area->mem, s->schema, &reader->loaded, err));
    for (size_t i = first; i < reader->next; i++) TRY(append_run(s, &runs[i], &reader->loaded, err));
    *out = &reader->loaded;
    return PARKA_OK;
}
