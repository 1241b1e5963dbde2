#include "service/rewrite/sort.h"

#include "column/keys/sortable.h"
#include "util/budget.h"

#define SAMPLES 4096
#define MOST_RANGES 64
#define MOST_SPLITS 6
#define BYTES_PER_ROW 48 /* Of the sort's own lists. */

typedef struct {
    write_target *target;
    text_list columns;
    sorted_rows_fn *emit;
    void *context;
} sorter;

/* Appends for each row a string that sorts as the row should. A validity flag before each column puts nulls first. */
static parka_status append_sort_keys(const sorter *s, const col_array *rows, col_array *out, parka_error *err) {
    static const col_field flag = {.name = "valid", .kind = COL_BOOL};
    col_array validity[KEYS_MAX_FIELDS];
    const col_array *parts[2 * KEYS_MAX_FIELDS];
    buf ones = {.mem = col_mem(rows)};

    buf_fill(&ones, 1, rows->length);
    for (size_t i = 0; i < s->columns.count; i++) {
        const col_array *column = col_at_path(rows, s->columns.at[i]);
        validity[i] =
            (col_array){.field = &flag, .length = rows->length, .values = column->null_count ? column->valid : ones};
        parts[2 * i] = &validity[i];
        parts[2 * i + 1] = column;
    }

    parka_status rc = buf_status(&ones, err);
    if (!rc && !out->field) rc = col_init(ones.mem, &keymap_strings, out, err);
    if (!rc) rc = col_append_sortable(out, parts, 2 * s->columns.count, err);
    buf_clear(&ones);
    return rc;
}

static parka_status sort_in_memory(const sorter *s, const spool *rows, parka_error *err) {
    col_array all = {0}, values = {0}, batch = {0};
    uint32_t *order = NULL;
    uint64_t *sizes = NULL;
    parka_status rc;

    TRY_DONE(col_init(s->target->env->mem, rows->schema, &all, err));
    TRY_DONE(col_init(s->target->env->mem, rows->schema, &batch, err));
    TRY_DONE(spool_append_to(rows, &all, err));
    TRY_DONE(append_sort_keys(s, &all, &values, err));
    TRY_DONE(col_sort_rows(&values, &order, err));
    TRY_DONE(col_row_bytes(s->target->env->mem, &all, &sizes, err));
    for (size_t first = 0, end = 0; first < all.length; first = end) {
        size_t last_end = MIN(all.length, first + SPOOL_RUN_ROWS);
        for (uint64_t bytes = 0; end < last_end && bytes < s->target->spill.run_bytes; end++)
            bytes += sizes[order[end]];
        col_reset(&batch);
        TRY_DONE(col_append_taken(&batch, &all, order + first, end - first, err));
        TRY_DONE(s->emit(s->context, &batch, err));
    }

done:
    mem_free(order);
    mem_free(sizes);
    col_clear(&all);
    col_clear(&values);
    col_clear(&batch);
    return rc;
}

/* The splitting of rows that do not fit in memory, at bounds that are chosen from a sample. */
typedef struct {
    col_array samples, bounds;
    size_t stride, skip; /* Every `stride`-th row is sampled, and the next is `skip` rows ahead. */
    spool *ranges;       /* Two for each bound, for the rows below it and equal to it; and one for the rest. */
} range_split;

static parka_status take_samples(range_split *split, const col_array *rows, const col_array *values, parka_error *err) {
    for (; split->skip < rows->length; split->skip += split->stride)
        TRY(col_append_range(&split->samples, values, split->skip, 1, err));
    split->skip -= rows->length;
    return PARKA_OK;
}

static parka_status scatter_rows(range_split *split, const col_array *rows, const col_array *values, parka_error *err) {
    uint8_t *range_of;
    TRY(MEM_NEW(col_mem(rows), range_of, 2 * rows->length, err));
    uint8_t *keep = range_of + rows->length;
    for (size_t row = 0; row < rows->length; row++) {
        size_t low = 0;
        for (size_t high = split->bounds.length; low < high;) {
            size_t middle = (low + high) / 2;
            if (col_sortable_less(&split->bounds, middle, values, row)) low = middle + 1;
            else high = middle;
        }
        range_of[row] =
            (uint8_t)(2 * low + (low < split->bounds.length && !col_sortable_less(values, row, &split->bounds, low)));
    }

    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && i <= 2 * split->bounds.length; i++) {
        for (size_t row = 0; row < rows->length; row++) keep[row] = range_of[row] == i;
        rc = spool_open_tail(&split->ranges[i], err);
        if (!rc) rc = col_append_selected(&split->ranges[i].tail, rows, keep, err);
        if (!rc) rc = spool_settle(&split->ranges[i], err);
    }
    mem_free(range_of);
    return rc;
}

typedef parka_status run_fn(range_split *split, const col_array *rows, const col_array *values, parka_error *err);

/* With no `fn`, emits the runs as they are. */
static parka_status each_run(const sorter *s, const spool *rows, run_fn *fn, range_split *split, parka_error *err) {
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc = spool_next(&reader, &run, err);
    while (!rc && run) {
        col_array values = {0};
        rc = fn ? append_sort_keys(s, run, &values, err) : s->emit(s->context, run, err);
        if (!rc && fn) rc = fn(split, run, &values, err);
        col_clear(&values);
        if (!rc) rc = progress_poll(&s->target->progress, err);
        if (!rc) rc = spool_next(&reader, &run, err);
    }
    spool_reader_clear(&reader);
    return rc;
}

static parka_status sort_rows(const sorter *s, const spool *rows, unsigned depth, parka_error *err) {
    mem_pool *mem = s->target->env->mem;
    uint64_t room = MIN(MAX(budget_sorted_rows(mem, pool_threads(s->target->env->pool)), 1 << 20), 256 << 20);
    size_t count = (size_t)MIN((rows->bytes + rows->rows * BYTES_PER_ROW) * 2 / room, MOST_RANGES), num_ranges = 0;
    if (!rows->rows) return PARKA_OK;
    if (count < 2 || depth == MOST_SPLITS) return sort_in_memory(s, rows, err);

    range_split split = {.stride = (size_t)(rows->rows / SAMPLES + 1)};
    uint32_t *order = NULL;
    parka_status rc;
    TRY_DONE(col_init(mem, &keymap_strings, &split.samples, err));
    TRY_DONE(col_init(mem, &keymap_strings, &split.bounds, err));
    TRY_DONE(each_run(s, rows, take_samples, &split, err));
    TRY_DONE(col_sort_rows(&split.samples, &order, err));
    for (size_t i = 1; i < count; i++)
        TRY_DONE(col_append_range(&split.bounds, &split.samples, order[split.samples.length * i / count], 1, err));

    TRY_DONE(MEM_NEW(mem, split.ranges, 2 * count, err));
    for (; num_ranges < 2 * count - 1; num_ranges++)
        split.ranges[num_ranges] = (spool){.area = rows->area, .schema = rows->schema};
    TRY_DONE(each_run(s, rows, scatter_rows, &split, err));
    for (size_t i = 0; i < num_ranges; i++) TRY_DONE(spool_spill(&split.ranges[i], err));

    /* The rows of an odd range are all equal, so they need no sorting. */
    for (size_t i = 0; i < num_ranges; i++)
        TRY_DONE(i % 2 ? each_run(s, &split.ranges[i], NULL, NULL, err)
                       : sort_rows(s, &split.ranges[i], depth + 1, err));

done:
    for (size_t i = 0; i < num_ranges; i++) spool_clear(&split.ranges[i]);
    mem_free(split.ranges);
    mem_free(order);
    col_clear(&split.samples);
    col_clear(&split.bounds);
    return rc;
}

parka_status sort_spool(write_target *target, const spool *rows, text_list columns, sorted_rows_fn *emit, void *context,
                        parka_error *err) {
    return sort_rows(&(sorter){target, columns, emit, context}, rows, 0, err);
}
