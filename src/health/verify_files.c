/* Checks each file of a file group against its commit, and decodes it by its own schema. */
#include <inttypes.h>

#include "format/log/delete.h"
#include "health/verify.h"
#include "read/slice/log_blocks.h"
#include "service/erase/erased.h"
#include "table/files/closed.h"

#define DECODED_BYTES ((uint64_t)4 << 20)

/* The check of one file. If it fails with PARKA_CORRUPT, that becomes a finding of `kind`. */
typedef struct {
    verify_job *job;
    const view_file *file;
    bool decode;
    const char *kind;
} file_check;

static parka_status decode_column(verify_job *job, const pq_file *parquet, size_t row_group, size_t column,
                                  parka_error *err) {
    parka_status rc = PARKA_OK;
    for (batch_cursor cursor = {0}; !rc && !cursor.part;) {
        col_array values = {0};
        rc = progress_poll(&job->progress, err);
        if (!rc) rc = pq_column_read_batch(parquet, row_group, column, &cursor, DECODED_BYTES, &values, err);
        col_clear(&values);
    }
    return rc;
}

static parka_status check_base(file_check *check, io_input *input, parka_error *err) {
    const view_file *file = check->file;
    pq_file *parquet;
    parka_status rc = PARKA_OK;

    if (!text_ends(file->name, ".parquet"))
        return err_set(err, PARKA_UNSUPPORTED, "only Parquet base files are supported");
    TRY(pq_file_open(check->job->a.mem, input, &parquet, err));
    /* Some writers leave the count at 0. */
    if (file->stat && file->stat->num_writes > 0 && (uint64_t)file->stat->num_writes != pq_file_rows(parquet)) {
        check->kind = "wrong_row_count";
        rc = err_set(err, PARKA_CORRUPT, "it has %s, but commit %s wrote %s",
                     figure_of_count(pq_file_rows(parquet), "row").text, file->writer->requested,
                     figure_of_count((uint64_t)file->stat->num_writes, NULL).text);
    }

    for (size_t row_group = 0; !rc && check->decode && row_group < pq_file_groups(parquet); row_group++) {
        for (size_t column = 0; !rc && column < pq_file_schema(parquet)->num_children; column++)
            rc = decode_column(check->job, parquet, row_group, column, err);
    }
    pq_file_free(parquet);
    return rc;
}

static parka_status decode_rows(mem_pool *mem, const log_block *block, parka_error *err) {
    log_data *data;
    size_t *columns = NULL;
    col_array *arrays = NULL;
    parka_status rc;

    TRY(log_data_open(mem, block, &data, err));
    size_t count = log_data_schema(data)->num_children;
    TRY_DONE(MEM_NEW(mem, columns, count + 1, err));
    TRY_DONE(MEM_NEW(mem, arrays, count + 1, err));
    for (size_t i = 0; i < count; i++) columns[i] = i;
    rc = log_data_read(data, columns, count, NULL, arrays, err);
    for (size_t i = 0; i < count; i++) col_clear(&arrays[i]);

done:
    mem_free(arrays);
    mem_free(columns);
    log_data_free(data);
    return rc;
}

static parka_status decode_deletes(mem_pool *mem, const log_block *block, parka_error *err) {
    col_array keys;
    TRY(col_init(mem, &keymap_strings, &keys, err));
    parka_status rc = log_deletes_read(block, &keys, NULL, err);
    col_clear(&keys);
    return rc;
}

static parka_status check_block(const file_check *check, const log_block *block, parka_error *err) {
    mem_pool *mem = check->job->a.mem;
    TRY(progress_poll(&check->job->progress, err));
    if (block->type == LOG_COMMAND) return PARKA_OK;
    if (block->type == LOG_DELETE) return decode_deletes(mem, block, err);
    if (block->type != LOG_CORRUPT) return decode_rows(mem, block, err);

    /* Before version 8 a crash usually leaves a torn block. Reading the rows will tell whether it was committed. */
    if (tbl_logs_name_slices(&check->job->context.state->config)) return PARKA_OK;
    return err_set(err, PARKA_CORRUPT, "the block at byte %" PRIu64 " is damaged", block->offset_bytes);
}

static parka_status check_log(const file_check *check, io_input *input, parka_error *err) {
    buf bytes = {.mem = check->job->a.mem};
    parka_status rc = io_read_all(input, &bytes, err);
    for (uint64_t offset = 0; !rc && offset < bytes.size;) {
        log_block block;
        rc = log_block_next(buf_span(&bytes), &offset, &block, err);
        if (!rc) rc = check_block(check, &block, err);
    }
    buf_clear(&bytes);
    return rc;
}

static parka_status check_size(file_check *check, uint64_t size, parka_error *err) {
    const view_file *file = check->file;
    if (!file->stat || !file->stat->size) return PARKA_OK;
    uint64_t committed = file->stat->offset + file->stat->size;
    bool may_grow = file->kind != FILE_BASE && tbl_logs_name_slices(&check->job->context.state->config);
    if (size == committed || (may_grow && size > committed)) return PARKA_OK;
    check->kind = "wrong_size";
    return err_set(err, PARKA_CORRUPT, "it has %s, but commit %s wrote %s", figure_of_count(size, "byte").text,
                   file->writer->requested, figure_of_count(committed, NULL).text);
}

static parka_status check_contents(file_check *check, parka_error *err) {
    const view_file *file = check->file;
    io_input *input;
    if (file->missing) {
        check->kind = "missing_file";
        return err_set(err, PARKA_CORRUPT, "commit %s wrote it, but it is not there", file->writer->requested);
    }

    TRY(data_file_open_input(&check->job->context, file->partition, file->name, &input, err));
    check->job->files++;
    check->job->bytes += input->size;
    parka_status rc = check_size(check, input->size, err);
    if (!rc) rc = file->kind == FILE_BASE ? check_base(check, input, err) : check_log(check, input, err);
    io_close(input);
    return rc;
}

/* `slice` is the latest slice if the file is in it, and otherwise NULL. A missing file outside that slice was
 * cleaned. */
static parka_status check_file(verify_job *job, const view_file *file, const view_slice *slice, parka_error *err) {
    if (file->missing && !slice) return PARKA_OK;
    /* Without logs, all of a live base file is decoded when its rows are read. */
    file_check check = {job, file, !slice || slice->num_logs, "unreadable"};
    parka_error problem;
    parka_status rc = check_contents(&check, &problem);
    if (!rc || (rc == PARKA_HISTORY_CLEANED && !slice)) return PARKA_OK;
    if (rc == PARKA_CORRUPT) {
        if (slice) job->damaged[slice - job->live] = true;
        return verify_add_finding(job, check.kind, file->partition, file->name, problem.message, err);
    }
    err_describe(err, rc, "%s", problem.message);
    return rc == PARKA_UNSUPPORTED ? data_file_add_context(&job->context, file->partition, file->name, rc, err) : rc;
}

static bool has_change_file(const view_file_group *file_group, const char *name) {
    for (size_t i = 0; i < file_group->num_changes; i++) {
        if (!strcmp(file_group->changes[i].name, name)) return true;
    }
    return false;
}

/* A change file is cleaned together with its base file, so only an erasure takes it while that is there. */
static parka_status check_change_files(verify_job *job, const view_file_group *file_group, const view_file *file,
                                       parka_error *err) {
    for (size_t i = 0; file->stat && !file->missing && i < file->stat->num_cdc_files; i++) {
        const tl_named_file *named = &file->stat->cdc_files[i];
        tl_write_stat stat = {.size = named->size};
        view_file changes = {.partition = file->partition,
                             .name = named->name,
                             .kind = FILE_CHANGES,
                             .writer = file->writer,
                             .stat = &stat};
        bool is_excused = has_change_file(file_group, named->name);
        TRY(is_excused ? check_file(job, &changes, NULL, err)
                       : erased_change_file(&job->view, file_group, file, named->name, &is_excused, err));
        if (!is_excused)
            TRY(verify_add_finding(job, "missing_file", file->partition, named->name,
                                   "its base file is there, but it is not", err));
    }
    return PARKA_OK;
}

/* Whether other engines would read the file group's rows again, for lack of its closing file. */
static bool has_lost_closing_file(const view_file_group *file_group) {
    if (!view_is_closed(file_group) || !view_closing_file(file_group)->missing) return false;
    for (const view_file *file = file_group->bases; file < file_group->changes; file++) {
        if (!file->missing) return true;
    }
    return false;
}

parka_status verify_files(void *self, size_t index, parka_error *err) {
    verify_job *job = self;
    const view_file_group *file_group = &job->view.at[index];
    const view_slice *slice = &job->live[index];
    size_t next_log = 0;
    for (const view_file *file = file_group->bases; file < file_group->logs + file_group->num_logs; file++) {
        bool is_live_log = next_log < slice->num_logs && file == slice->logs[next_log];
        next_log += is_live_log;
        TRY(progress_poll(&job->progress, err));
        TRY(check_file(job, file, is_live_log || file == slice->base || file == slice->compacted_log ? slice : NULL,
                       err));
        TRY(check_change_files(job, file_group, file, err));
    }
    if (has_lost_closing_file(file_group))
        TRY(verify_add_finding(job, "missing_file", file_group->partition, view_closing_file(file_group)->name,
                               "without it other engines read the replaced files of this file id; put it back, or "
                               "delete those",
                               err));
    progress_step(&job->progress);
    return PARKA_OK;
}
