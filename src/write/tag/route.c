#include "write/tag/route.h"

#include "read/slice/probe.h"

static size_t run_of(const uint32_t *ends, size_t count, uint32_t row) {
    return rows_below(ends, count, (uint64_t)row + 1);
}

/* A stable sort by run, after which `starts` has where each run's placements end. */
static void sort_by_run(const row_routings *placements, const run_bounds *run_ends, uint32_t *order, uint32_t *starts) {
    const row_routing *all = placements->at;
    const uint32_t *ends = run_ends->at;
    size_t count = placements->count, runs = run_ends->count;
    for (size_t i = 0; i < count; i++) starts[run_of(ends, runs, all[i].row) + 1]++;
    for (size_t run = 1; run < runs; run++) starts[run] += starts[run - 1];
    for (size_t i = 0; i < count; i++) order[starts[run_of(ends, runs, all[i].row)]++] = (uint32_t)i;
}

/* All go to one spool. Overwrites `chosen` with the rows within the run. */
static parka_status append_edits(const row_routing *all, uint32_t *chosen, size_t count, const col_array *run,
                                 uint32_t first_row, parka_error *err) {
    spool *edits = all[chosen[0]].edits;
    TRY(spool_open_tail(edits, err));
    col_array *extra = edits->tail.children + run->num_children;
    for (size_t i = 0; i < count; i++) {
        const row_routing *placed = &all[chosen[i]];
        buf_put_le32(&extra[EDIT_POSITION].values, placed->position);
        buf_put_le32(&extra[EDIT_KIND].values, placed->kind);
        chosen[i] = placed->row - first_row;
    }

    for (size_t i = 0; i < EDIT_COLUMNS; i++) TRY(col_commit_rows(&extra[i], count, NULL, err));
    for (size_t i = 0; i < run->num_children; i++)
        TRY(col_append_taken(&edits->tail.children[i], &run->children[i], chosen, count, err));
    TRY(col_commit_rows(&edits->tail, count, NULL, err));
    return spool_settle(edits, err);
}

static parka_status place_run(const row_routing *all, uint32_t *chosen, size_t count, const col_array *run,
                              uint32_t first_row, parka_error *err) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[chosen[end]].edits == all[chosen[first]].edits) end++;
        TRY(append_edits(all, chosen + first, end - first, run, first_row, err));
    }
    return PARKA_OK;
}

static parka_status place_new(const new_row_routing *fresh, const col_array *run, uint32_t first_row,
                              parka_error *err) {
    if (!memchr(fresh->is_new + first_row, 1, run->length)) return PARKA_OK;
    if (fresh->homes) return spool_scatter(run, fresh->homes + first_row, fresh->spools, fresh->count, err);
    TRY(spool_open_tail(fresh->spools[0], err));
    TRY(col_append_selected(&fresh->spools[0]->tail, run, fresh->is_new + first_row, err));
    return spool_settle(fresh->spools[0], err);
}

parka_status route_rows(write_target *target, const spool *rows, const run_bounds *run_ends,
                        const row_routings *placements, const new_row_routing *fresh, parka_error *err) {
    size_t count = placements->count;
    spool_reader reader = {.from = rows};
    const col_array *run;
    uint32_t *order;
    parka_status rc;
    TRY(MEM_NEW(target->env->mem, order, count + run_ends->count + 1, err));

    uint32_t *ends = order + count, first_row = 0, start = 0;
    sort_by_run(placements, run_ends, order, ends);
    for (; !(rc = spool_next(&reader, &run, err)) && run; start = *ends++) {
        TRY_DONE(place_run(placements->at, order + start, *ends - start, run, first_row, err));
        TRY_DONE(place_new(fresh, run, first_row, err));
        first_row += (uint32_t)run->length;
        TRY_DONE(progress_poll(&target->progress, err));
    }
done:
    spool_reader_clear(&reader);
    mem_free(order);
    return rc;
}
