/* A key is spooled as: its number u32 | its size u16 | its bytes. */
#include "metadata/key_sort.h"

#define HEAD_BYTES (sizeof(uint32_t) + sizeof(uint16_t))
#define LEAST_READ_BYTES ((uint64_t)4 << 10)
#define LEAST_RUN_BYTES ((uint64_t)64 << 10) /* Any key fits. */
#define SORT_BYTES_PER_KEY (2 * sizeof(mdt_key))

parka_status key_sort_add(byte_spool *keys, span key, uint32_t number, parka_error *err) {
    uint8_t head[HEAD_BYTES];
    uint16_t size = (uint16_t)key.size;
    memcpy(head, &number, sizeof number);
    memcpy(head + sizeof number, &size, sizeof size);
    TRY(byte_spool_put(keys, (span){head, sizeof head}, err));
    return byte_spool_put(keys, key, err);
}

/* Reads the keys in one stretch of a spool, through a window. */
typedef struct {
    byte_spool *from;
    uint64_t offset, end; /* What is not in the window yet. */
    buf window;
    span unread; /* Of the window. */
    mdt_key key; /* In a merge, the run's least key that has not been visited. */
} key_reader;

/* Gives false if the window has no whole key left. */
static bool take_key(key_reader *reader, mdt_key *out) {
    span rest = reader->unread, key;
    uint32_t number;
    uint16_t size;
    if (rest.size < HEAD_BYTES || !cur_read(&rest, &number, sizeof number) || !cur_read(&rest, &size, sizeof size) ||
        !cur_take(&rest, size, &key))
        return false;
    reader->unread = rest;
    *out = mdt_key_of(key, number);
    return true;
}

/* Moves the window on by up to `step_bytes`, which ends the loan of the keys that were taken from it. */
static parka_status advance_window(key_reader *reader, uint64_t step_bytes, parka_error *err) {
    size_t kept = reader->unread.size, size = (size_t)MIN(step_bytes, reader->end - reader->offset);
    if (kept) memmove(reader->window.data, reader->unread.at, kept);
    reader->window.size = kept;

    void *into = buf_extend(&reader->window, size);
    TRY(into ? io_read(&reader->from->input, reader->offset, into, size, err) : err_memory(err));
    reader->offset += size;
    reader->unread = buf_span(&reader->window);
    return PARKA_OK;
}

/* ---- Sorting runs ---- */

typedef VEC(key_reader) run_readers;

/* Sorts the next keys: as many as half the budget holds, and the other half can sort. */
static parka_status sort_next(key_reader *reader, uint64_t budget_bytes, mdt_keys *out, parka_error *err) {
    uint64_t window_bytes = MAX(budget_bytes / 2, LEAST_RUN_BYTES), most_keys = window_bytes / SORT_BYTES_PER_KEY;
    VEC_RESET(out);
    TRY(advance_window(reader, window_bytes - reader->unread.size, err));
    for (mdt_key key; out->count < most_keys && take_key(reader, &key);) VEC_PUSH(out, key);
    return mdt_keys_sort(out, err);
}

static parka_status spool_run(const mdt_keys *sorted, byte_spool *spooled, run_readers *runs, parka_error *err) {
    key_reader run = {.from = spooled, .offset = spooled->input.size, .window.mem = runs->mem};
    for (size_t i = 0; i < sorted->count; i++)
        TRY(key_sort_add(spooled, mdt_key_span(&sorted->at[i]), sorted->at[i].number, err));
    run.end = spooled->input.size;
    if (sorted->count) VEC_PUSH(runs, run);
    return VEC_STATUS(runs, err);
}

/* ---- Merging runs ---- */

static parka_status read_next(key_reader *run, uint64_t step_bytes, bool *out_has_key, parka_error *err) {
    while (!(*out_has_key = take_key(run, &run->key)) && run->offset < run->end)
        TRY(advance_window(run, step_bytes, err));
    return PARKA_OK;
}

static void sift_down(key_reader **heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && mdt_key_order(&heap[child + 1]->key, &heap[child]->key) < 0;
        if (mdt_key_order(&heap[at]->key, &heap[child]->key) <= 0) return;
        key_reader *sunk = heap[at];
        heap[at] = heap[child];
        heap[child] = sunk;
    }
}

static parka_status merge_runs(const run_readers *runs, uint64_t budget_bytes, key_sort_fn *visit, void *context,
                               parka_error *err) {
    uint64_t step_bytes = MAX(budget_bytes / 4 / runs->count, LEAST_READ_BYTES);
    key_reader **heap = mem_alloc(runs->mem, runs->count * sizeof(key_reader *));
    size_t count = runs->count;
    bool has_key;
    parka_status rc = PARKA_OK;
    if (!heap) return err_memory(err);

    for (size_t i = count; i-- > 0;) {
        heap[i] = &runs->at[i];
        TRY_DONE(read_next(heap[i], step_bytes, &has_key, err));
        sift_down(heap, count, i);
    }
    while (count) {
        TRY_DONE(visit(context, &heap[0]->key, err));
        TRY_DONE(read_next(heap[0], step_bytes, &has_key, err));
        if (!has_key) heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
done:
    mem_free((void *)heap);
    return rc;
}

parka_status key_sort_visit(byte_spool *keys, uint64_t budget_bytes, key_sort_fn *visit, void *context,
                            parka_error *err) {
    mem_pool *mem = keys->area->mem;
    key_reader unsorted = {.from = keys, .end = keys->input.size, .window.mem = mem};
    mdt_keys sorted = {.mem = mem};
    byte_spool spooled = byte_spool_new(keys->area);
    run_readers runs = {.mem = mem};
    parka_status rc = PARKA_OK;

    for (bool is_last = !keys->input.size; !is_last;) {
        TRY_DONE(sort_next(&unsorted, budget_bytes, &sorted, err));
        is_last = unsorted.offset == unsorted.end && !unsorted.unread.size;
        if (!is_last || runs.count) TRY_DONE(spool_run(&sorted, &spooled, &runs, err));
    }

    if (runs.count) {
        VEC_CLEAR(&sorted);
        buf_clear(&unsorted.window);
        rc = merge_runs(&runs, budget_bytes, visit, context, err);
    }
    for (size_t i = 0; !rc && i < sorted.count; i++) rc = visit(context, &sorted.at[i], err);
done:
    for (size_t i = 0; i < runs.count; i++) buf_clear(&runs.at[i].window);
    VEC_CLEAR(&runs);
    byte_spool_clear(&spooled);
    VEC_CLEAR(&sorted);
    buf_clear(&unsorted.window);
    return rc;
}
