/* Rebuilds lists, maps and structs from a leaf's levels, a block at a time.
 * Every leaf under a field repeats that field's shape, so only the first of them builds it. */
#include "format/parquet/decode/leaf.h"
#include "os/os.h"

typedef struct {
    const uint8_t *reps, *defs;
    size_t count;
} levels;

/* A level may continue a list only if both it and the one before reach into that list. */
static bool continuations_are_sound(pq_leaf_reader *r) {
    uint8_t least_def[COL_MAX_DEPTH] = {0};
    for (size_t i = 0; i < r->leaf->num_steps; i++) least_def[r->leaf->steps[i].rep] = r->leaf->steps[i].row_def;
    unsigned unsound = 0;
    if (r->leaf->max_rep == 1) { /* The usual case, in a form that the compiler can vectorize. */
        const uint8_t *reps = r->reps;
        const uint8_t *defs = r->defs;
        uint8_t least = least_def[1];
        uint8_t faults = 0;
        for (size_t i = 1; i < r->num_levels; i++) faults |= reps[i] & (MIN(defs[i - 1], defs[i]) < least);
        unsound = faults;
    } else {
        for (size_t i = 1; i < r->num_levels; i++) unsound |= MIN(r->defs[i - 1], r->defs[i]) < least_def[r->reps[i]];
    }
    unsound |= MIN(r->last_def, r->defs[0]) < least_def[r->reps[0]];
    r->last_def = r->defs[r->num_levels - 1];
    return !unsound;
}

/* A few bytes of runs can make one list of any length. */
static parka_status check_row_size(pq_leaf_reader *r, parka_error *err) {
    r->open_row_levels = memchr(r->reps, 0, r->num_levels) ? 0 : r->open_row_levels + r->num_levels;
    if (r->open_row_levels * pq_level_bytes(r->leaf) <= LIMIT_ROW_BYTES) return PARKA_OK;
    return limit_refuse_bytes(err, "a row", LIMIT_ROW_BYTES);
}

static parka_status decode_levels(pq_leaf_reader *r, uint64_t wanted_row, parka_error *err) {
    if (!r->reps) {
        TRY(MEM_NEW(r->file->mem, r->reps, 2 * PQ_BLOCK_ROOM, err));
        r->defs = r->reps + PQ_BLOCK_ROOM;
    }
    if (!r->page_left) TRY(pq_leaf_next_page(r, wanted_row, err));
    r->next_level = 0;
    r->num_levels = MIN(r->page_left, PQ_BLOCK);
    r->page_left -= r->num_levels;
    bool sound = pq_levels_read(&r->page.rep, r->num_levels, r->reps) &&
                 pq_levels_read(&r->page.def, r->num_levels, r->defs) &&
                 (!r->leaf->max_rep || continuations_are_sound(r));
    return sound ? check_row_size(r, err) : pq_levels_damaged(err);
}

/* Counts the leading levels that start at most `*starts` rows, and lowers `*starts` to the number that they do
 * start. */
static size_t measure_rows(const uint8_t *reps, size_t count, uint64_t *starts) {
    enum { STRIDE = 32 };
    uint64_t left = *starts;
    size_t i = 0;
    for (; i + STRIDE <= count; i += STRIDE) {
        uint8_t found = 0;
        for (size_t j = 0; j < STRIDE; j++) found += !reps[i + j];
        if (found > left) break;
        left -= found;
    }
    for (; i < count && (left || reps[i]); i++) left -= !reps[i];
    *starts -= left;
    return i;
}

/* Takes the decoded levels that belong to rows before `end_row`. */
static levels take_levels(pq_leaf_reader *r, uint64_t end_row) {
    levels taken = {r->reps + r->next_level, r->defs + r->next_level, 0};
    uint64_t rows = end_row - r->row;
    taken.count = measure_rows(taken.reps, r->num_levels - r->next_level, &rows);
    r->row += rows;
    r->next_level += taken.count;
    return taken;
}

static void mark_opened_rows(pq_step step, levels in, uint8_t *restrict opens) {
    for (size_t i = 0; i < in.count; i++) opens[i] = (in.reps[i] <= step.rep) & (in.defs[i] >= step.row_def);
}

static void mark_defined(pq_step step, levels in, uint8_t *restrict defined) {
    for (size_t i = 0; i < in.count; i++) defined[i] = in.defs[i] >= step.valid_def;
}

/* Writes the validity of the rows that the levels open in the step's field, and counts them. */
static size_t find_rows(pq_step step, levels in, uint8_t *valid) {
    uint8_t opens[PQ_BLOCK_ROOM];
    uint8_t defined[PQ_BLOCK_ROOM];
    mark_opened_rows(step, in, opens);
    mark_defined(step, in, defined);
    if (memchr(opens, 0, in.count)) return pq_decode_pick()->compact(defined, 1, opens, in.count, valid);
    memcpy(valid, defined, in.count);
    return in.count;
}

/* The last list stays open: levels of a later block may lengthen it. */
static parka_status add_offsets(pq_step list, pq_step element, levels in, size_t rows, col_array *out,
                                parka_error *err) {
    if (!buf_extend(&out->offsets, rows * sizeof(uint32_t))) return err_memory(err);
    uint32_t *last = (uint32_t *)col_offsets(out) + out->length;
    uint8_t opens_list[PQ_BLOCK_ROOM];
    uint8_t opens_element[PQ_BLOCK_ROOM];
    uint32_t elements = *last;
    mark_opened_rows(list, in, opens_list);
    mark_opened_rows(element, in, opens_element);
    for (size_t i = 0; i < in.count; i++) {
        last += opens_list[i];
        *last = elements += opens_element[i];
    }
    return PARKA_OK;
}

/* Adds rows to the fields above the leaf for which it is the first leaf, and finds the leaf's own array. */
static parka_status add_ancestors(const pq_leaf *leaf, levels in, col_array **array, parka_error *err) {
    uint8_t valid[PQ_BLOCK_ROOM];
    size_t first_own = leaf->num_steps - 1;
    while (first_own && !leaf->steps[first_own].child) first_own--;
    for (size_t i = 0; i + 1 < leaf->num_steps; *array = &(*array)->children[leaf->steps[++i].child]) {
        if (i < first_own) continue;
        size_t rows = find_rows(leaf->steps[i], in, valid);
        if (col_is_repeated(leaf->steps[i].field)) {
            TRY(add_offsets(leaf->steps[i], leaf->steps[i + 1], in, rows, *array, err));
        }
        TRY(col_commit_rows(*array, rows, valid, err));
    }
    return PARKA_OK;
}

/* Builds rows from the levels `in`. It consumes `values` values, of which `keep_values` marks those that belong to
 * these levels. */
static parka_status add_levels(pq_leaf_reader *r, levels in, size_t values, const uint8_t *keep_values, col_array *out,
                               parka_error *err) {
    uint8_t valid[PQ_BLOCK_ROOM];
    TRY(add_ancestors(r->leaf, in, &out, err));
    size_t rows = find_rows(r->leaf->steps[r->leaf->num_steps - 1], in, valid);
    TRY(pq_values_read(&r->values, values, keep_values, out, err));
    return pq_values_commit(out, rows, valid, col_count_marked(valid, rows), err);
}

/* `started` of the rows that `keep` covers began before these levels. */
static parka_status add_kept_levels(pq_leaf_reader *r, levels in, const uint8_t *has_value, const uint8_t *keep,
                                    size_t started, col_array *out, parka_error *err) {
    const pq_decode_kernels *kernels = pq_decode_pick();
    uint8_t keep_levels[PQ_BLOCK_ROOM];
    uint8_t keep_values[PQ_BLOCK_ROOM];
    uint8_t reps[PQ_BLOCK_ROOM];
    uint8_t defs[PQ_BLOCK_ROOM];
    if (!r->leaf->max_rep) memcpy(keep_levels, keep + started, in.count);
    for (size_t i = 0; r->leaf->max_rep && i < in.count; i++) {
        started += !in.reps[i];
        keep_levels[i] = keep[started - 1];
    }
    size_t values = kernels->compact(keep_levels, 1, has_value, in.count, keep_values);
    kernels->compact(in.reps, 1, keep_levels, in.count, reps);
    levels kept = {reps, defs, kernels->compact(in.defs, 1, keep_levels, in.count, defs)};
    return add_levels(r, kept, values, keep_values, out, err);
}

static bool has_more_levels(const pq_leaf_reader *r) {
    return r->page_left || (r->unseen_levels && !(r->jumped && pq_walk_done(&r->walk)));
}

/* Consumes the rows up to `end_row`, and drops them all if there is no `out`. A row may go on in the next page, so
 * only the start of another, or the end of the chunk, shows that it is whole. */
static parka_status consume(pq_leaf_reader *r, uint64_t end_row, const uint8_t *keep, col_array *out,
                            parka_error *err) {
    uint8_t has_value[PQ_BLOCK_ROOM];
    for (uint64_t first = r->row;;) {
        if (r->next_level == r->num_levels) {
            if (r->row == end_row && (!r->leaf->max_rep || !has_more_levels(r))) return PARKA_OK;
            TRY(decode_levels(r, out ? r->row : end_row, err));
        }
        size_t started = r->row - first;
        levels in = take_levels(r, end_row);
        if (!in.count) break;
        mark_defined(r->leaf->steps[r->leaf->num_steps - 1], in, has_value);
        size_t values = col_count_marked(has_value, in.count);
        if (!out) TRY(pq_values_skip(&r->values, values, err));
        else if (keep) TRY(add_kept_levels(r, in, has_value, keep, started, out, err));
        else TRY(add_levels(r, in, values, NULL, out, err));
    }
    if (end_row < r->group_rows) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "the pages hold more rows than the footer says");
}

static parka_status move_to(pq_leaf_reader *r, uint64_t row, parka_error *err) {
    if (row == r->row) return PARKA_OK;
    TRY(pq_leaf_jump(r, row, err));
    return row == r->row ? PARKA_OK : consume(r, row, NULL, NULL, err);
}

/* Gives the length of the leading part of `keep` that ends with a mark and has no long gap. In a long gap whole pages
 * could be skipped. */
static size_t dense_stretch(const uint8_t *keep, size_t rows) {
    enum { STRIDE = 256 };
    size_t end = 1;
    while (end < rows) {
        const uint8_t *mark = os_find_last_byte(keep + end, 1, MIN(rows - end, STRIDE));
        if (!mark) break;
        end = (size_t)(mark - keep) + 1;
    }
    return end;
}

parka_status pq_nested_read(pq_leaf_reader *reader, uint64_t first, size_t rows, const uint8_t *keep, col_array *out,
                            parka_error *err) {
    for (size_t done = 0, step = rows; done < rows; done += step) {
        if (keep) {
            const uint8_t *mark = memchr(keep + done, 1, rows - done);
            if (!mark) break;
            done = (size_t)(mark - keep);
            step = dense_stretch(mark, rows - done);
        }
        TRY(move_to(reader, first + done, err));
        TRY(consume(reader, first + done + step, keep ? keep + done : NULL, out, err));
    }
    return PARKA_OK;
}
