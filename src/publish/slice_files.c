#include "publish/slice_files.h"

#include <inttypes.h>
#include <xxhash.h>

#include "publish/describe.h"
#include "publish/formats.h"
#include "read/slice/reader.h"
#include "util/vec.h"

#define RUN_BYTES ((uint64_t)128 << 20)
#define MOST_REWRITTEN_ROWS 65536 /* A longer run is never taken into another. */

/* Blocks from `first` up to `end`. */
typedef struct {
    size_t first, end;
    uint64_t num_rows; /* Of its data blocks. */
} block_run;

typedef VEC(block_run) run_list;
typedef VEC(uint32_t) position_list;

typedef struct {
    const slice_files_context *context;
    const read_context *reading;
    slice_files *job;
    slice_reader reader;
} slice_work;

static uint64_t hash_file(const view_file *file, uint64_t number, uint64_t seed) {
    return XXH3_64bits_withSeed(file->name, strlen(file->name), seed ^ XXH3_64bits(&number, sizeof number));
}

uint64_t slice_files_hash(const view_slice *slice) {
    uint64_t hash = slice->base ? hash_file(slice->base, 0, 0) : 0;
    for (size_t i = 0; i < slice->num_logs; i++) hash = hash_file(slice->logs[i], 0, hash);
    return hash;
}

/* ---- Adding a file to the group ---- */

static const pub_file *find_before(const slice_files *job, const char *key, const char *source) {
    for (size_t i = 0; job->before && !job->describes_anew && i < job->before->num_files; i++) {
        const pub_file *file = &job->before->files[i];
        if (source ? text_equal(file->source, source) : !strcmp(file->key, key)) return file;
    }
    return NULL;
}

/* `before` is the same file in the last version, or NULL. */
static parka_status add_file(slice_files *job, const pub_file *described, const pub_file *before, const uint32_t *dead,
                             size_t num_dead, parka_error *err) {
    pub_change *change = &job->changes[job->after.num_files];
    pub_file *file = &job->after.files[job->after.num_files++];
    *file = *described;
    file->num_dead = num_dead;
    file->dead_hash = num_dead ? XXH3_64bits(dead, num_dead * sizeof *dead) : 0;
    if (before && before->num_dead == num_dead && before->dead_hash == file->dead_hash) return PARKA_OK;

    uint32_t *kept;
    TRY(ARENA_NEW(&job->a, kept, num_dead + 1, err));
    if (num_dead) memcpy(kept, dead, num_dead * sizeof *dead);
    memset(file->memos, 0, sizeof file->memos);
    *change = (pub_change){.after = file, .dead = kept};
    return PARKA_OK;
}

/* ---- Side files ---- */

typedef parka_status fill_fn(slice_work *work, const block_run *run, side_writer *side, parka_error *err);

static parka_status copy_range(const data_file *file, const row_range *range, side_writer *side, parka_error *err) {
    const read_context *context = side->layout->context;
    col_array batch;
    parka_status rc = col_init_sparse(context->env->mem, &context->schema->full, range->count, &batch, err);
    if (!rc) rc = data_file_read(file, range, &side->layout->columns, NULL, &batch, err);
    if (!rc) rc = side_writer_add(side, &batch, err);
    col_clear(&batch);
    return rc;
}

static parka_status fill_from_run(slice_work *work, const block_run *run, side_writer *side, parka_error *err) {
    const slice_block *blocks = work->reader.merge.blocks.at;
    for (const slice_block *block = blocks + run->first; block < blocks + run->end; block++) {
        if (block->rows.block && block->count)
            TRY(copy_range(&block->rows, &(row_range){.count = block->count}, side, err));
    }
    return PARKA_OK;
}

static parka_status fill_from_base(slice_work *work, const block_run *unused, side_writer *side, parka_error *err) {
    const data_file *base = &work->reader.merge.base;
    (void)unused;
    for (row_range range = {0}; range.row_group < pq_file_groups(base->parquet); range.row_group++) {
        uint64_t rows = pq_group_rows(base->parquet, range.row_group);
        size_t batch_rows = data_file_batch_rows(base, range.row_group, &side->layout->columns);
        for (range.first = 0; range.first < rows; range.first += range.count) {
            range.count = MIN(batch_rows, rows - range.first);
            TRY(copy_range(base, &range, side, err));
        }
        range.row_group_start += rows;
    }
    return PARKA_OK;
}

static parka_status fill_from_merge(slice_work *work, const block_run *unused, side_writer *side, parka_error *err) {
    parka_status rc = PARKA_OK;
    (void)unused;
    for (size_t part = work->reader.ranges.count; !rc && part < work->reader.num_parts; part++) {
        col_array batch = {0};
        rc = slice_read_part(&work->reader, part, &batch, err);
        if (!rc) rc = side_writer_add(side, &batch, err);
        col_clear(&batch);
    }
    return rc;
}

static parka_status describe_side_file(const slice_work *work, pub_file *out, parka_error *err) {
    /* The file has today's names, whatever the schema's history says. */
    tbl_schema present = *work->reading->schema;
    read_context context = *work->reading;
    present.history = NULL;
    context.schema = &present;

    data_file file;
    parka_status rc = data_file_open_base(&context, &(view_file){.partition = "", .name = out->key}, &file, err);
    if (!rc) rc = pub_file_describe(&file, work->context->schema, &work->job->a, out, &work->job->inexact_columns, err);
    data_file_close(&file);
    return rc;
}

/* Adds the side file of `source`, which it writes unless the last version has it. */
static parka_status add_side_file(slice_work *work, const char *source, fill_fn *fill, const block_run *run,
                                  const uint32_t *dead, size_t num_dead, parka_error *err) {
    slice_files *job = work->job;
    if (!source) return err_memory(err);
    const pub_file *before = find_before(job, NULL, source);
    if (before) return add_file(job, before, before, dead, num_dead, err);

    pub_file file = {.key = pub_new_key(work->reading->env, &job->a, PUB_ROWS_FOLDER, PUB_ROWS_SUFFIX),
                     .source = source};
    if (!file.key) return err_memory(err);
    side_writer side;
    parka_status rc = side_writer_open(work->context->layout, file.key, &side, err);
    if (!rc) rc = fill(work, run, &side, err);
    if (!rc) rc = side_writer_finish(&side, err);
    side_writer_close(&side);
    if (!rc) rc = describe_side_file(work, &file, err);
    return rc ? rc : add_file(job, &file, NULL, dead, num_dead, err);
}

/* ---- The base file ---- */

static parka_status add_base(slice_work *work, parka_error *err) {
    const slice_files_context *context = work->context;
    const data_file *base = &work->reader.merge.base;
    const uint32_t *dead = work->reader.base_rows.at;
    size_t num_dead = work->reader.base_rows.count;
    slice_files *job = work->job;
    if (!base->parquet || num_dead == pq_file_rows(base->parquet)) return PARKA_OK;

    if (context->formats && data_file_column(base, schema_operation_column(work->reading->schema)) != COL_ABSENT) {
        return err_set(err, PARKA_UNSUPPORTED, "%s has Flink's column _hoodie_operation, which a view cannot follow",
                       base->name);
    }
    if (context->formats && !pub_file_fits(base, context->schema, context->formats))
        return add_side_file(work, arena_strdup(&job->a, base->name), fill_from_base, NULL, dead, num_dead, err);

    pub_file file = {.key = store_join(&job->a, base->partition, base->name)};
    if (!file.key) return err_memory(err);
    const pub_file *before = find_before(job, file.key, NULL);
    if (!before) TRY(pub_file_describe(base, context->schema, &job->a, &file, &job->inexact_columns, err));
    return add_file(job, before ? before : &file, before, dead, num_dead, err);
}

/* ---- Runs of log blocks ---- */

static uint64_t rows_of(const slice_block *block) { return block->rows.block ? block->count : 0; }

static uint64_t hash_block(const slice_block *block, uint64_t seed) {
    return hash_file(block->file, block->block.offset_bytes, seed);
}

static uint64_t hash_blocks(const slice_blocks *blocks, size_t first, size_t end) {
    uint64_t hash = 0;
    for (size_t i = first; i < end; i++) hash = hash_block(&blocks->at[i], hash);
    return hash;
}

/* The source of a run's file is "<first block>-<end>-<hash of those blocks>". */
static const char *run_source(slice_work *work, const block_run *run) {
    return arena_printf(&work->job->a, "%zu-%zu-%" PRIx64, run->first, run->end,
                        hash_blocks(&work->reader.merge.blocks, run->first, run->end));
}

/* Finds the run that starts at `first` and has a file already. */
static bool find_written_run(const slice_work *work, size_t first, block_run *out) {
    const slice_files *job = work->job;
    const slice_blocks *blocks = &work->reader.merge.blocks;
    for (size_t i = 0; job->before && !job->describes_anew && i < job->before->num_files; i++) {
        const pub_file *file = &job->before->files[i];
        char *rest;
        if (!file->source || strtoull(file->source, &rest, 10) != first || *rest != '-') continue;
        size_t end = strtoull(rest + 1, &rest, 10);
        if (*rest != '-' || end <= first || end > blocks->count) continue;
        if (strtoull(rest + 1, NULL, 16) != hash_blocks(blocks, first, end)) continue;
        *out = (block_run){first, end, file->num_rows};
        return true;
    }
    return false;
}

static bool has_shown_rows(const slice_reader *reader, const slice_block *block) {
    return rows_of(block) && memchr(reader->shown_log_rows + block->first, 1, block->count);
}

/* A new run ends before a block whose rows are all dead, and before one that has a file already. */
static block_run cut_new_run(const slice_work *work, size_t first) {
    const slice_blocks *blocks = &work->reader.merge.blocks;
    block_run run = {first, first, 0}, written;
    for (uint64_t bytes = 0; run.end < blocks->count && bytes < RUN_BYTES; run.end++) {
        const slice_block *block = &blocks->at[run.end];
        if ((rows_of(block) && !has_shown_rows(&work->reader, block)) || find_written_run(work, run.end, &written))
            break;
        run.num_rows += rows_of(block);
        bytes += block->block.content.size;
    }
    return run;
}

static void take_in_shorter_runs(const slice_blocks *blocks, run_list *runs, block_run *run) {
    while (runs->count) {
        const block_run *last = &runs->at[runs->count - 1];
        uint64_t rows = 0, bytes = 0;
        for (const slice_block *block = blocks->at + last->first; block < blocks->at + run->first; block++) {
            rows += rows_of(block);
            bytes += block->block.content.size;
        }
        /* Commits of like size differ a little, and should still pair up. */
        if (rows > run->num_rows + run->num_rows / 2 || rows > MOST_REWRITTEN_ROWS || bytes > RUN_BYTES) return;
        *run = (block_run){last->first, run->end, rows + run->num_rows};
        runs->count--;
    }
}

static void plan_runs(const slice_work *work, run_list *runs) {
    const slice_blocks *blocks = &work->reader.merge.blocks;
    for (size_t next = 0; next < blocks->count;) {
        block_run run;
        if (!find_written_run(work, next, &run)) {
            if (!has_shown_rows(&work->reader, &blocks->at[next])) {
                next++;
                continue;
            }
            run = cut_new_run(work, next);
            take_in_shorter_runs(blocks, runs, &run);
        }
        VEC_PUSH(runs, run);
        next = run.end;
    }
}

static void list_dead(const slice_reader *reader, const block_run *run, position_list *dead) {
    uint32_t position = 0;
    VEC_RESET(dead);
    for (size_t i = run->first; i < run->end; i++) {
        const slice_block *block = &reader->merge.blocks.at[i];
        for (size_t row = 0; row < rows_of(block); row++, position++) {
            if (!reader->shown_log_rows[block->first + row]) VEC_PUSH(dead, position);
        }
    }
}

static parka_status add_runs(slice_work *work, parka_error *err) {
    run_list runs = {.mem = work->job->a.mem};
    position_list dead = {.mem = runs.mem};
    parka_status rc;
    plan_runs(work, &runs);
    TRY_DONE(VEC_STATUS(&runs, err));
    for (size_t i = 0; i < runs.count; i++) {
        const block_run *run = &runs.at[i];
        list_dead(&work->reader, run, &dead);
        TRY_DONE(VEC_STATUS(&dead, err));
        if (dead.count < run->num_rows)
            TRY_DONE(add_side_file(work, run_source(work, run), fill_from_run, run, dead.at, dead.count, err));
    }
done:
    VEC_CLEAR(&runs);
    VEC_CLEAR(&dead);
    return rc;
}

static parka_status add_log_rows(slice_work *work, parka_error *err) {
    const slice_reader *reader = &work->reader;
    if (!reader->gathered_shards.count) return reader->shown_log_rows ? add_runs(work, err) : PARKA_OK;

    uint64_t hash = hash_blocks(&reader->merge.blocks, 0, reader->merge.blocks.count) ^ work->job->after.slice_hash;
    return add_side_file(work, arena_printf(&work->job->a, "merged-%" PRIx64, hash), fill_from_merge, NULL, NULL, 0,
                         err);
}

parka_status slice_files_make(const slice_files_context *context, slice_files *job, parka_error *err) {
    slice_work work = {.context = context, .reading = context->layout->context, .job = job};
    read_selection selection = {.columns = context->layout->columns};
    view_slice slice = job->slice;
    parka_status rc;
    if (!context->formats) slice.num_logs = 0; /* A catalog alone needs only the partition values. */

    TRY_DONE(slice_open(work.reading, &slice, &selection, NULL, &work.reader, err));
    size_t most_files = work.reader.merge.blocks.count + 2;
    TRY_DONE(ARENA_NEW(&job->a, job->after.files, most_files, err));
    TRY_DONE(ARENA_NEW(&job->a, job->changes, most_files, err));
    TRY_DONE(add_base(&work, err));
    rc = add_log_rows(&work, err);
done:
    slice_close(&work.reader);
    return rc;
}
