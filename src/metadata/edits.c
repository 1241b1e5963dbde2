/* A row is a key and the number of its value. The values are kept apart, since many keys share one. */
#include "metadata/edits.h"

#include <stdio.h>

#include "column/keys/keymap.h"
#include "column/text/parse.h"
#include "format/log/delete.h"
#include "metadata/key_sort.h"
#include "metadata/records/records.h"
#include "table/timeline/time/instant_time.h"
#include "util/budget.h"

#define DELETED UINT32_MAX
#define BYTES_PER_DELETE 48 /* Beside the key. A reader sorts a block of deletes in memory. */
#define MOST_LOG_BYTES ((uint64_t)1 << 30)
#define MOST_LOGS 16 /* A lookup opens each, so a limit that is far too small is exceeded instead. */

typedef struct {
    byte_spool keys;
    uint64_t num_deletes;
    byte_spool printed;
    VEC(mdt_printed_log) logs;
} file_group_rows;

struct mdt_edits {
    const tbl_env *env;
    mdt_index index;
    size_t num_groups;
    byte_area area;
    tl_time printed_for;  /* Empty until the logs are printed. */
    pthread_mutex_t lock; /* Guards the members below while rows are added. */
    file_group_rows *file_groups;
    col_array values;
};

parka_status mdt_edits_new(const tbl_env *env, mdt_index index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err) {
    mdt_edits *edits;
    TRY(MEM_NEW(env->mem, edits, 1, err));
    *edits = (mdt_edits){.env = env, .index = index};
    pthread_mutex_init(&edits->lock, NULL);
    byte_area_init(&edits->area, env->mem, spill_folder, budget_index_rows(env->mem));

    parka_status rc = MEM_NEW(env->mem, edits->file_groups, num_groups, err);
    for (; !rc && edits->num_groups < num_groups; edits->num_groups++) {
        edits->file_groups[edits->num_groups] = (file_group_rows){
            .keys = byte_spool_new(&edits->area), .printed = byte_spool_new(&edits->area), .logs.mem = env->mem};
    }
    if (!rc) rc = col_init(env->mem, &keymap_strings, &edits->values, err);
    if (rc) mdt_edits_free(edits);
    else *out = edits;
    return rc;
}

void mdt_edits_free(mdt_edits *edits) {
    if (!edits) return;
    for (size_t i = 0; i < edits->num_groups; i++) {
        byte_spool_clear(&edits->file_groups[i].keys);
        byte_spool_clear(&edits->file_groups[i].printed);
        VEC_CLEAR(&edits->file_groups[i].logs);
    }
    byte_area_clear(&edits->area);
    col_clear(&edits->values);
    pthread_mutex_destroy(&edits->lock);
    mem_free(edits->file_groups);
    mem_free(edits);
}

size_t mdt_edits_file_groups(const mdt_edits *edits) { return edits->num_groups; }

/* ---- Adding rows ---- */

static parka_status add_row(mdt_edits *edits, span key, uint32_t value, parka_error *err) {
    file_group_rows *rows = &edits->file_groups[mdt_file_group_of(key, edits->num_groups)];
    if (key.size > HFILE_MAX_KEY_BYTES) {
        return err_set(err, PARKA_BAD_INPUT, "a key has %zu bytes, and the index %s holds none of over %d", key.size,
                       mdt_index_name(edits->index), HFILE_MAX_KEY_BYTES);
    }
    rows->num_deletes += value == DELETED;
    return key_sort_add(&rows->keys, key, value, err);
}

static parka_status number_value(mdt_edits *edits, const buf *value, uint32_t *out, parka_error *err) {
    *out = value ? (uint32_t)edits->values.length : DELETED;
    if (value) TRY(buf_status(value, err));
    return value ? col_append_value(&edits->values, buf_span(value), err) : PARKA_OK;
}

parka_status mdt_edits_add(mdt_edits *edits, const buf *key, const buf *value, parka_error *err) {
    uint32_t number;
    TRY(buf_status(key, err));
    pthread_mutex_lock(&edits->lock);
    parka_status rc = number_value(edits, value, &number, err);
    if (!rc) rc = add_row(edits, buf_span(key), number, err);
    pthread_mutex_unlock(&edits->lock);
    return rc;
}

parka_status mdt_edits_add_all(mdt_edits *edits, const col_array *keys, const uint8_t *skipped, const buf *value,
                               parka_error *err) {
    uint32_t number;
    pthread_mutex_lock(&edits->lock);
    parka_status rc = number_value(edits, value, &number, err);
    for (size_t row = 0; !rc && row < keys->length; row++) {
        if (!skipped || !skipped[row]) rc = add_row(edits, col_bytes_at(keys, row), number, err);
    }
    pthread_mutex_unlock(&edits->lock);
    return rc;
}

/* ---- Sorting ---- */

typedef struct {
    const mdt_edits *edits;
    key_sort_fn *visit;
    void *context;
    buf last_key;
    mdt_key last; /* Its bytes are `last_key`. Zeroed before the first. */
} distinct_keys;

static uint64_t thread_budget_bytes(const mdt_edits *edits) {
    return budget_index_rows(edits->env->mem) / pool_threads(edits->env->pool);
}

static parka_status refuse_twice(span key, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the key %s is in two file groups, and the record index needs keys that are unique across "
                   "partitions; `parka index drop TABLE record_index` does without it",
                   parse_show(key, shown));
}

/* A delete sorts after the key's values, so a value wins over it. */
static parka_status pass_on_first(void *self, const mdt_key *key, parka_error *err) {
    distinct_keys *distinct = self;
    const mdt_key *last = &distinct->last;
    const col_array *values = &distinct->edits->values;
    if (last->at && last->start == key->start && span_equal(mdt_key_span(last), mdt_key_span(key))) {
        bool agrees = key->number == DELETED || col_rows_equal(values, key->number, values, last->number);
        return agrees ? PARKA_OK : refuse_twice(mdt_key_span(key), err);
    }

    distinct->last_key.size = 0;
    buf_put_span(&distinct->last_key, mdt_key_span(key));
    TRY(buf_status(&distinct->last_key, err));
    distinct->last = *key;
    distinct->last.at = distinct->last_key.data;
    return distinct->visit(distinct->context, key, err);
}

/* Gives `visit` one file group's rows in order, each key once. */
static parka_status visit_rows(const mdt_edits *edits, size_t file_group, key_sort_fn *visit, void *context,
                               parka_error *err) {
    distinct_keys distinct = {edits, visit, context, .last_key.mem = edits->env->mem};
    parka_status rc =
        key_sort_visit(&edits->file_groups[file_group].keys, thread_budget_bytes(edits), pass_on_first, &distinct, err);
    buf_clear(&distinct.last_key);
    return rc;
}

/* ---- Logs ---- */

/* Prints one file group's logs. Each has a block of values, then one of deletes, or just one of the two. */
typedef struct {
    const mdt_edits *edits;
    const char *instant;
    file_group_rows *rows;
    uint64_t full_bytes;

    /* The log in hand. */
    buf bytes;
    io_buf_output content;
    log_frame frame;
    hfile_writer *values; /* NULL until it has one. */
    int64_t num_values;
    col_array deleted;
} log_printer;

static parka_status end_log(log_printer *printer, parka_error *err) {
    byte_spool *printed = &printer->rows->printed;
    if (printer->values) {
        TRY(hfile_writer_finish(printer->values, NULL, err));
        TRY(log_block_end(&printer->bytes, printer->frame, err));
    }
    if (printer->deleted.length)
        TRY(log_deletes_write(printer->instant, span_of_text(mdt_schema_json), mdt_index_name(printer->edits->index),
                              &printer->deleted, NULL, &printer->bytes, err));
    if (!printer->bytes.size) return PARKA_OK;

    mdt_printed_log log = {&printed->input,
                           {printed->input.size, printer->bytes.size},
                           printer->num_values,
                           (int64_t)printer->deleted.length};
    TRY(byte_spool_put(printed, buf_span(&printer->bytes), err));
    VEC_PUSH(&printer->rows->logs, log);

    hfile_writer_free(printer->values);
    printer->values = NULL;
    printer->num_values = 0;
    printer->bytes.size = 0;
    col_reset(&printer->deleted);
    return VEC_STATUS(&printer->rows->logs, err);
}

static parka_status print_value(log_printer *printer, const mdt_key *key, parka_error *err) {
    if (!printer->values) {
        log_block block = {LOG_HFILE, .header = {[LOG_KEY_INSTANT] = span_of_text(printer->instant),
                                                 [LOG_KEY_SCHEMA] = span_of_text(mdt_schema_json)}};
        printer->frame = log_block_begin(&printer->bytes, &block);
        TRY(mdt_hfile_start(printer->edits->env, &printer->content.output, true, &printer->values, err));
    }
    printer->num_values++;
    return hfile_write_row(printer->values, mdt_key_span(key), col_bytes_at(&printer->edits->values, key->number), err);
}

static parka_status print_row(void *self, const mdt_key *key, parka_error *err) {
    log_printer *printer = self;
    col_array *deleted = &printer->deleted;
    TRY(key->number == DELETED ? col_append_value(deleted, mdt_key_span(key), err) : print_value(printer, key, err));

    uint64_t value_bytes = printer->values ? printer->bytes.size - printer->frame.content_at : 0;
    bool is_full = value_bytes + deleted->values.size + deleted->length * BYTES_PER_DELETE >= printer->full_bytes;
    return is_full ? end_log(printer, err) : PARKA_OK;
}

typedef struct {
    const mdt_edits *edits;
    const char *instant;
} print_job;

static parka_status print_file_group(void *self, size_t file_group, parka_error *err) {
    const print_job *job = self;
    file_group_rows *rows = &job->edits->file_groups[file_group];
    if (!rows->keys.input.size) return PARKA_OK;
    byte_spool_clear(&rows->printed);
    VEC_RESET(&rows->logs);

    uint64_t least_bytes = (rows->keys.input.size + rows->num_deletes * BYTES_PER_DELETE) / MOST_LOGS;
    log_printer printer = {job->edits, job->instant, rows,
                           .full_bytes = MIN(MAX(thread_budget_bytes(job->edits) / 2, least_bytes), MOST_LOG_BYTES),
                           .bytes.mem = job->edits->env->mem};
    printer.content = io_output_to_buf(&printer.bytes);
    parka_status rc = col_init(printer.bytes.mem, &keymap_strings, &printer.deleted, err);
    if (!rc) rc = visit_rows(job->edits, file_group, print_row, &printer, err);
    if (!rc) rc = end_log(&printer, err);

    hfile_writer_free(printer.values);
    col_clear(&printer.deleted);
    buf_clear(&printer.bytes);
    return rc;
}

parka_status mdt_edits_print_logs(mdt_edits *edits, const char *instant, parka_error *err) {
    if (!strcmp(edits->printed_for.text, instant)) return PARKA_OK;
    edits->printed_for = (tl_time){""};
    TRY(pool_for(edits->env->pool, edits->num_groups, print_file_group, &(print_job){edits, instant}, err));
    (void)snprintf(edits->printed_for.text, sizeof edits->printed_for.text, "%s", instant);
    return PARKA_OK;
}

const mdt_printed_log *mdt_edits_logs(const mdt_edits *edits, size_t file_group, size_t *out_count) {
    *out_count = edits->file_groups[file_group].logs.count;
    return edits->file_groups[file_group].logs.at;
}

/* ---- Base files ---- */

typedef struct {
    const col_array *values;
    hfile_writer *writer;
    tl_write_stat *stat;
} base_printer;

static parka_status write_value(void *self, const mdt_key *key, parka_error *err) {
    const base_printer *printer = self;
    if (key->number == DELETED) return PARKA_OK;
    printer->stat->num_writes++;
    return hfile_write_row(printer->writer, mdt_key_span(key), col_bytes_at(printer->values, key->number), err);
}

parka_status mdt_edits_write_base(const mdt_edits *edits, size_t file_group, io_output *to, tl_write_stat *stat,
                                  parka_error *err) {
    base_printer printer = {&edits->values, NULL, stat};
    parka_status rc = mdt_hfile_start(edits->env, to, true, &printer.writer, err);
    if (!rc) rc = visit_rows(edits, file_group, write_value, &printer, err);
    if (!rc) rc = hfile_writer_finish(printer.writer, &stat->size, err);
    hfile_writer_free(printer.writer);
    stat->num_inserts = stat->num_writes;
    return rc;
}
