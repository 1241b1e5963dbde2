#include "publish/slice/update.h"

#include "format/log/targets.h"
#include "publish/slice/add.h"
#include "publish/slice/dead_rows.h"
#include "read/slice/log_keys.h"

#define MOST_REWRITTEN_ROWS 65536 /* A longer side file is never taken into another. */
#define KEY_BYTES_PER_LOG_BYTE 4  /* At worst, of a map of a log's keys. */

/* One of the files of the last version. */
typedef struct {
    const pub_file *published;
    data_file rows;   /* Of a file of log rows, once it is needed. */
    row_numbers dead; /* All of them, if `has_dead`. */
    bool has_dead;
} earlier_file;

typedef struct {
    const slice_files_context *context;
    const read_context *reading;
    slice_files *job;
    bool gives_up;

    view_slice gained; /* The new logs alone. */
    slice_blocks blocks;
    keymap keys; /* Of the new logs. */
    uint64_t num_records;

    /* Either the new logs say that all their rows won, and which base rows they replace; or the merge is asked. */
    bool all_won;
    slice_merge merge;  /* Of the new keys alone. */
    row_numbers hidden; /* The base rows with those keys that the slice does not show. */
    uint64_t num_new_rows;

    size_t num_earlier, first_taken; /* The new side file takes in those from `first_taken` on. */
    earlier_file *earlier;
} slice_update;

/* ---- The new logs ---- */

static bool is_one_winning_commit(const slice_update *u) {
    const tl_instant *writer = u->gained.logs[0]->writer;
    /* A row that draws on others, or a key that the base file has twice, needs the merge. */
    return u->gained.num_logs == 1 && u->gained.base && writer && writer->commit->log_rows_won &&
           writer->commit->keys_note == KEYS_NOTE_UNIQUE && u->reading->state->config.partial == PARTIAL_NONE;
}

static parka_status read_targets(slice_update *u, const slice_block *block, size_t count, parka_error *err) {
    buf note = {.mem = u->hidden.mem};
    uint32_t *positions = VEC_EXTEND(&u->hidden, count);
    parka_status rc = VEC_STATUS(&u->hidden, err);
    u->all_won = false;
    if (!rc && block->rows.block) rc = log_data_note(block->rows.block, LOG_TARGETS_KEY, &note, &u->all_won, err);
    if (!rc && u->all_won) {
        rc = log_targets_parse(note.mem, buf_span(&note), u->gained.base->name, LIMIT_FILE_ROWS, positions, count,
                               &u->all_won, err);
    }
    buf_clear(&note);
    return rc;
}

static parka_status read_new_keys(slice_update *u, parka_error *err) {
    TRY(log_blocks_load(u->reading, &u->gained, LOGS_FOR_ALL_ROWS, &u->blocks, err));
    u->all_won = is_one_winning_commit(u);
    for (slice_block *block = u->blocks.at; block < u->blocks.at + u->blocks.count; block++) {
        log_block_keys block_keys;
        parka_status rc = log_keys_read(u->reading, block, &block_keys, err);
        block->count = block_keys.keys.length;
        u->num_records += block->count;
        if (!rc) rc = keymap_add(&u->keys, &block_keys.keys, NULL, err);
        if (!rc && u->all_won) u->all_won = col_count_marked(block_keys.live.data, block->count) == block->count;
        if (!rc && u->all_won) rc = read_targets(u, block, block->count, err);
        log_keys_clear(&block_keys);
        TRY(rc);
    }
    u->all_won &= keymap_count(&u->keys) == u->num_records;
    return PARKA_OK;
}

static int order_rows(const void *a, const void *b) { return ORDER(*(const uint32_t *)a, *(const uint32_t *)b); }

static parka_status decide_new_keys(slice_update *u, parka_error *err) {
    if (u->all_won) {
        sort_runs(u->hidden.at, u->hidden.count, sizeof *u->hidden.at, order_rows);
        u->num_new_rows = u->num_records;
        return PARKA_OK;
    }
    /* With no earlier log, that is all that there is to merge. */
    if ((u->gives_up = !u->job->before->num_logs || !u->num_records)) return PARKA_OK;

    TRY(view_check_slice(u->context->view, &u->job->slice, err));
    TRY(merge_open(u->reading, &u->job->slice, &u->keys, &u->merge, err));
    const row_numbers *found = &u->merge.hits.rows, *shown = &u->merge.base_rows;
    u->num_new_rows = u->merge.shown.count;
    VEC_RESET(&u->hidden);
    for (size_t i = 0, next_shown = 0; i < found->count; i++) {
        if (next_shown < shown->count && shown->at[next_shown] == found->at[i]) next_shown++;
        else VEC_PUSH(&u->hidden, found->at[i]);
    }
    return VEC_STATUS(&u->hidden, err);
}

/* ---- The rows that die ---- */

static parka_status load_dead(slice_update *u, earlier_file *file, parka_error *err) {
    bool is_sound = true;
    if (!file->has_dead) TRY(dead_rows_load(u->reading->env, file->published, &file->dead, &is_sound, err));
    file->has_dead = true;
    u->gives_up |= !is_sound;
    return PARKA_OK;
}

/* `more` rises. Gives how many of them were dead already. */
static parka_status add_dead(slice_update *u, earlier_file *file, const row_numbers *more, size_t *out_known,
                             parka_error *err) {
    *out_known = 0;
    if (!more->count) return PARKA_OK;
    TRY(load_dead(u, file, err));
    row_numbers *dead = &file->dead, both = {.mem = dead->mem};
    if (!VEC_RESERVE(&both, dead->count + more->count)) return err_memory(err);

    size_t next = 0;
    for (size_t i = 0; i < more->count; i++) {
        while (next < dead->count && dead->at[next] < more->at[i]) both.at[both.count++] = dead->at[next++];
        if (next < dead->count && dead->at[next] == more->at[i]) ++*out_known;
        else both.at[both.count++] = more->at[i];
    }
    while (next < dead->count) both.at[both.count++] = dead->at[next++];
    VEC_CLEAR(dead);
    *dead = both;
    return PARKA_OK;
}

/* Another engine's logs can bring a base row back, which only the whole merge follows. */
static parka_status check_none_revives(slice_update *u, earlier_file *base, parka_error *err) {
    const row_numbers *shown = &u->merge.base_rows;
    if (!shown->count || (u->gives_up = !base)) return PARKA_OK;
    TRY(load_dead(u, base, err));
    for (size_t i = 0; i < shown->count; i++) {
        size_t below = rows_below(base->dead.at, base->dead.count, shown->at[i]);
        u->gives_up |= below < base->dead.count && base->dead.at[below] == shown->at[i];
    }
    return PARKA_OK;
}

static parka_status find_keys_in_range(slice_update *u, const data_file *rows, const row_range *range,
                                       const keybits *bits, row_numbers *found, parka_error *err) {
    mem_pool *mem = u->reading->env->mem;
    col_array batch, keys = {0};
    uint32_t *hits = NULL;
    parka_status rc;
    TRY_DONE(col_init_sparse(mem, &u->reading->schema->full, range->count, &batch, err));
    TRY_DONE(data_file_read(rows, range, &u->reading->keys->stored_columns, NULL, &batch, err));
    TRY_DONE(keys_take(u->reading->keys, &batch, &keys, err));
    TRY_DONE((hits = mem_alloc(mem, 2 * range->count * sizeof *hits)) ? PARKA_OK : err_memory(err));

    size_t count = keybits_find(bits, &u->keys, &keys, hits, hits + range->count);
    for (size_t i = 0; i < count; i++) VEC_PUSH(found, (uint32_t)range->row_group_start + hits[i]);
    rc = VEC_STATUS(found, err);
done:
    mem_free(hits);
    col_clear(&keys);
    col_clear(&batch);
    return rc;
}

static parka_status open_rows(slice_update *u, earlier_file *file, parka_error *err) {
    return file->rows.parquet ? PARKA_OK : side_file_open(u->context->layout, file->published->key, &file->rows, err);
}

static parka_status kill_log_rows(slice_update *u, earlier_file *file, parka_error *err) {
    row_numbers found = {.mem = u->reading->env->mem};
    keybits bits = {0};
    size_t known;
    parka_status rc;
    TRY_DONE(open_rows(u, file, err));
    TRY_DONE(keybits_make(&u->keys, file->published->num_rows, &bits, err));
    for (row_range range = {0}; range.row_group < pq_file_groups(file->rows.parquet); range.row_group++) {
        range.count = pq_row_group_rows(file->rows.parquet, range.row_group);
        TRY_DONE(find_keys_in_range(u, &file->rows, &range, &bits, &found, err));
        range.row_group_start += range.count;
    }
    rc = add_dead(u, file, &found, &known, err);
done:
    keybits_clear(&bits);
    VEC_CLEAR(&found);
    return rc;
}

static parka_status kill_earlier_rows(slice_update *u, parka_error *err) {
    earlier_file *base = u->num_earlier && u->earlier->published->kind != PUB_LOG_ROWS ? u->earlier : NULL;
    size_t dead_before = u->hidden.count;
    TRY(check_none_revives(u, base, err));
    if (base && u->hidden.count && u->hidden.at[u->hidden.count - 1] >= base->published->num_rows) u->gives_up = true;
    if (base && !u->gives_up) TRY(add_dead(u, base, &u->hidden, &dead_before, err));

    /* A key whose base row was live has no live row in a log. */
    if (u->all_won && !dead_before) return PARKA_OK;
    for (size_t i = base ? 1 : 0; !u->gives_up && i < u->num_earlier; i++) TRY(kill_log_rows(u, &u->earlier[i], err));
    return PARKA_OK;
}

/* ---- The new side file ---- */

static uint64_t count_live(const earlier_file *file) {
    return file->published->num_rows - (file->has_dead ? file->dead.count : file->published->num_dead);
}

static parka_status choose_taken_files(slice_update *u, parka_error *err) {
    uint64_t rows = u->num_new_rows;
    for (u->first_taken = u->num_earlier; rows && u->first_taken; u->first_taken--) {
        earlier_file *last = &u->earlier[u->first_taken - 1];
        uint64_t live = count_live(last);
        /* Commits of like size differ a little, and should still pair up. */
        if (last->published->kind != PUB_LOG_ROWS || live > rows + rows / 2 || live > MOST_REWRITTEN_ROWS) break;
        TRY(load_dead(u, last, err));
        TRY(open_rows(u, last, err));
        rows += live;
    }
    return PARKA_OK;
}

static parka_status add_merged_rows(slice_update *u, side_writer *side, parka_error *err) {
    col_array batch;
    parka_status rc = col_init_sparse(u->reading->env->mem, &u->reading->schema->full, 0, &batch, err);
    if (!rc) rc = merge_gather(&u->merge, &side->layout->columns, &batch, err);
    if (!rc) rc = side_writer_add(side, &batch, err);
    col_clear(&batch);
    return rc;
}

static parka_status fill(void *self, side_writer *side, parka_error *err) {
    slice_update *u = self;
    for (const earlier_file *file = u->earlier + u->first_taken; file < u->earlier + u->num_earlier; file++)
        TRY(side_copy_file(&file->rows, file->dead.at, file->dead.count, side, err));
    if (!u->all_won) return add_merged_rows(u, side, err);

    for (const slice_block *block = u->blocks.at; block < u->blocks.at + u->blocks.count; block++)
        TRY(side_copy_range(&block->rows, &(row_range){.count = block->count}, NULL, side, err));
    return PARKA_OK;
}

static parka_status list_files(slice_update *u, parka_error *err) {
    pub_file written;
    TRY(slice_files_reserve(u->job, u->num_earlier + 1, err));
    for (const earlier_file *file = u->earlier; file < u->earlier + u->first_taken; file++) {
        if (file->has_dead) TRY(slice_files_add(u->job, file->published, true, file->dead.at, file->dead.count, err));
        else slice_files_keep(u->job, file->published);
    }
    if (!u->num_new_rows) return PARKA_OK;
    TRY(slice_files_write(u->context, u->job, fill, u, &written, err));
    return slice_files_add(u->job, &written, false, NULL, 0, err);
}

static parka_status update(slice_update *u, parka_error *err) {
    const pub_file_group *before = u->job->before;
    TRY(ARENA_NEW(&u->job->a, u->earlier, before->num_files + 1, err));
    for (; u->num_earlier < before->num_files; u->num_earlier++)
        u->earlier[u->num_earlier] = (earlier_file){&before->files[u->num_earlier], .dead.mem = u->hidden.mem};

    TRY(read_new_keys(u, err));
    TRY(decide_new_keys(u, err));
    if (!u->gives_up) TRY(kill_earlier_rows(u, err));
    if (!u->gives_up) TRY(choose_taken_files(u, err));
    return u->gives_up ? PARKA_OK : list_files(u, err);
}

parka_status slice_files_update(const slice_files_context *context, slice_files *job, bool *out_is_done,
                                parka_error *err) {
    const read_context *reading = context->layout->context;
    mem_pool *mem = reading->env->mem;
    slice_update u = {context, reading, job, .gained = job->slice, .keys.mem = mem, .hidden.mem = mem};
    u.gained.logs = job->slice.originals + job->before->num_logs;
    u.gained.num_logs = job->slice.num_originals - job->before->num_logs;

    /* The whole merge can work in shards, and this cannot. */
    uint64_t bytes = 0;
    for (size_t i = 0; i < u.gained.num_logs; i++) bytes += u.gained.logs[i]->size;
    *out_is_done = false;
    if (bytes > read_room_bytes(reading->env) / KEY_BYTES_PER_LOG_BYTE) return PARKA_OK;

    parka_status rc = update(&u, err);
    *out_is_done = !u.gives_up;
    for (size_t i = 0; i < u.num_earlier; i++) {
        data_file_close(&u.earlier[i].rows);
        VEC_CLEAR(&u.earlier[i].dead);
    }
    merge_close(&u.merge);
    VEC_CLEAR(&u.hidden);
    keymap_clear(&u.keys);
    log_blocks_clear(&u.blocks);
    return rc;
}
