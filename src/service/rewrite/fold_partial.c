#include "service/rewrite/fold_partial.h"

/* Sets of columns are numbered by a keymap. Each is a string with a byte, 0 or 1, for each stored column. */
typedef struct {
    slice_merge *merge;
    log_writer *log;
    arena a;
    size_t width;
    keymap sets;
    uint8_t *scratch;         /* Room for one set. */
    uint32_t *set_of_log_row; /* By reference. */
    uint32_t *set_of_partial_merge;
} partial_fold;

static parka_status number_scratch(partial_fold *fold, uint32_t *out, parka_error *err) {
    col_array one;
    TRY(col_init(fold->a.mem, &keymap_strings, &one, err));
    parka_status rc = col_append_value(&one, (span){fold->scratch, fold->width}, err);
    if (!rc) rc = keymap_add(&fold->sets, &one, out, err);
    col_clear(&one);
    return rc;
}

static const uint8_t *columns_of(const partial_fold *fold, uint32_t set) {
    return col_bytes_at(&fold->sets.keys, set).at;
}

static uint32_t set_of(const partial_fold *fold, uint32_t ref) {
    return ref < fold->merge->num_log_rows ? fold->set_of_log_row[ref]
                                           : fold->set_of_partial_merge[KEY_ABSENT - 1 - ref];
}

static parka_status number_log_rows(partial_fold *fold, parka_error *err) {
    const slice_merge *m = fold->merge;
    TRY(ARENA_NEW(&fold->a, fold->set_of_log_row, m->num_log_rows + 1, err));
    for (const slice_block *block = m->blocks.at; block < m->blocks.at + m->blocks.count; block++) {
        uint32_t set;
        if (!block->rows.block) continue;
        for (size_t i = 0; i < fold->width; i++)
            fold->scratch[i] = !block->partial || data_file_column(&block->rows, i) != COL_ABSENT;
        TRY(number_scratch(fold, &set, err));
        for (size_t row = 0; row < block->count; row++) fold->set_of_log_row[block->first + row] = set;
    }
    return PARKA_OK;
}

static parka_status number_partial_merges(partial_fold *fold, parka_error *err) {
    const slice_merge *m = fold->merge;
    uint32_t last_winner = KEY_ABSENT, last_loser = KEY_ABSENT,
             both = 0; /* Neighbours mostly join the same two sets. */
    TRY(ARENA_NEW(&fold->a, fold->set_of_partial_merge, m->partial_merges.count + 1, err));
    for (size_t i = 0; i < m->partial_merges.count; i++) {
        uint32_t winner = set_of(fold, m->partial_merges.at[i].winner);
        uint32_t loser = set_of(fold, m->partial_merges.at[i].loser);
        if (winner != last_winner || loser != last_loser) {
            const uint8_t *one = columns_of(fold, winner), *other = columns_of(fold, loser);
            for (size_t column = 0; column < fold->width; column++) fold->scratch[column] = one[column] | other[column];
            TRY(number_scratch(fold, &both, err));
        }
        fold->set_of_partial_merge[i] = both;
        last_winner = winner;
        last_loser = loser;
    }
    return PARKA_OK;
}

/* Writes the shown rows from `first` to `end`, which all have the columns of `set`. */
static parka_status write_rows_of_set(partial_fold *fold, uint32_t set, size_t first, size_t end, parka_error *err) {
    const write_target *target = fold->log->target;
    log_layout layout;
    col_set columns;
    TRY(col_set_init(&fold->a, fold->width, &columns, err));
    for (size_t i = 0; i < fold->width; i++) {
        if (columns_of(fold, set)[i]) columns.at[columns.count++] = i;
    }
    TRY(log_layout_make(target, &columns, &fold->a, &layout, err));

    merge_batch batch = {first, SPOOL_RUN_ROWS, .most_bytes = target->spill.run_bytes};
    parka_status rc = PARKA_OK;
    while (!rc && batch.first < end) {
        col_array rows;
        batch.count = MIN(batch.count, end - batch.first);
        rc = col_init_sparse(fold->a.mem, &target->schema.full, 0, &rows, err);
        if (!rc) rc = merge_gather_batch(fold->merge, &layout.columns, &batch, &rows, err);
        if (!rc && !batch.exceeded) rc = log_writer_add_columns(fold->log, &layout, &rows, err);
        col_clear(&rows);

        if (batch.exceeded) batch.count /= 2;
        else batch.first += batch.count;
    }
    return rc;
}

/* A counting sort of the shown rows by their set. `out_ends` gets where each set's rows end. */
static parka_status sort_shown_rows(partial_fold *fold, size_t **out_ends, parka_error *err) {
    slice_merge *m = fold->merge;
    size_t num_sets = keymap_count(&fold->sets), *ends;
    TRY(ARENA_NEW(&fold->a, ends, num_sets + 1, err));
    for (size_t i = 0; i < m->shown.count; i++) ends[set_of(fold, m->shown.at[i]) + 1]++;
    for (size_t set = 1; set < num_sets; set++) ends[set] += ends[set - 1];

    /* Without a base file, the rows that are shown are those of the live entries. */
    for (const merge_entry *entry = m->entries.at; entry < m->entries.at + m->entries.count; entry++) {
        if (!entry->deleted) m->shown.at[ends[set_of(fold, entry->ref)]++] = entry->ref;
    }
    *out_ends = ends;
    return PARKA_OK;
}

parka_status fold_partial_rows(slice_merge *merge, log_writer *log, parka_error *err) {
    mem_pool *mem = log->target->env->mem;
    partial_fold fold = {merge, log, {.mem = mem}, log->target->schema.stored.num_children, .sets.mem = mem};
    size_t *ends;
    parka_status rc;
    TRY_DONE(ARENA_NEW(&fold.a, fold.scratch, fold.width, err));
    TRY_DONE(number_log_rows(&fold, err));
    TRY_DONE(number_partial_merges(&fold, err));
    TRY_DONE(sort_shown_rows(&fold, &ends, err));

    for (uint32_t set = 0; set < keymap_count(&fold.sets); set++) {
        size_t first = set ? ends[set - 1] : 0;
        if (first < ends[set]) TRY_DONE(write_rows_of_set(&fold, set, first, ends[set], err));
    }
done:
    keymap_clear(&fold.sets);
    arena_clear(&fold.a);
    return rc;
}
