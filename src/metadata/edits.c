/* A row is a key and the number of its value. The values are kept apart, since many keys share one. */
#include "metadata/edits.h"

#include <assert.h>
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
#define NAMED_SHARE 4 /* So many named indexes take as much memory as one of the others. */
#define MOST_LOGS 16  /* A lookup opens each, so a limit that is far too small is exceeded instead. */

typedef struct {
    const struct group_range *range;
    byte_spool keys;
    uint64_t num_deletes;
    byte_spool printed;
    VEC(mdt_printed_log) logs;
} file_group_rows;

/* The file groups among which keys are hashed: all of an index's, or those of one partition. */
typedef struct group_range {
    const char *id_prefix;
    size_t first, count;
    bool is_new; /* It is a partition's first file group, and gets a log even if it has no rows. */
} group_range;

struct mdt_edits {
    const tbl_env *env;
    arena a;
    mdt_definition index;
    bool is_partitioned;
    size_t num_ranges;
    group_range *ranges; /* Sorted. */
    size_t num_groups;
    byte_area area;
    tl_time printed_for;  /* Empty until the logs are printed. */
    pthread_mutex_t lock; /* Guards the members below while rows are added. */
    file_group_rows *file_groups;
    col_array values;
    byte_spool large_values; /* Bloom filters wait here, and `values` then has an io_extent for each. */
};

static bool has_large_values(const mdt_edits *edits) {
    return edits->index.kind == MDT_BLOOM_FILTERS || edits->index.has_blooms;
}

/* Edits outlive the snapshot that they were made for. */
static parka_status copy_definition(const mdt_definition *from, arena *a, mdt_definition *to, parka_error *err) {
    *to = *from;
    if (from->kind < MDT_FIRST_NAMED) return PARKA_OK;

    TRY(mdt_definition_start(from->name, a, to, err));
    to->column = arena_strdup(a, from->column);
    to->function = arena_strdup(a, from->function);
    to->has_blooms = from->has_blooms;
    to->is_v2 = from->is_v2;
    for (size_t i = 0; i < from->arguments.count; i++)
        props_set(&to->arguments, from->arguments.at[i].key, from->arguments.at[i].value);
    return to->column && to->function ? props_status(&to->arguments, err) : err_memory(err);
}

/* `*out` starts NULL, and the caller frees it even after a failure. */
static parka_status start(const tbl_env *env, const mdt_definition *index, size_t most_ranges, const char *spill_folder,
                          mdt_edits **out, parka_error *err) {
    TRY(MEM_NEW(env->mem, *out, 1, err));
    mdt_edits *edits = *out;
    *edits = (mdt_edits){.env = env, .a.mem = env->mem};
    pthread_mutex_init(&edits->lock, NULL);

    /* A table may have many named indexes, which are all filled at once. */
    uint64_t budget_bytes = budget_index_rows(env->mem) / (index->kind < MDT_FIRST_NAMED ? 1 : NAMED_SHARE);
    byte_area_init(&edits->area, env->mem, spill_folder, budget_bytes);
    edits->large_values = byte_spool_new(&edits->area);

    TRY(copy_definition(index, &edits->a, &edits->index, err));
    TRY(ARENA_NEW(&edits->a, edits->ranges, most_ranges + 1, err));
    return col_init(env->mem, &keymap_strings, &edits->values, err);
}

static parka_status make_file_groups(mdt_edits *edits, parka_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < edits->num_ranges; count += edits->ranges[i++].count) edits->ranges[i].first = count;

    TRY(MEM_NEW(edits->env->mem, edits->file_groups, count + 1, err));
    for (; edits->num_groups < count; edits->num_groups++) {
        edits->file_groups[edits->num_groups] = (file_group_rows){
            .keys = byte_spool_new(&edits->area), .printed = byte_spool_new(&edits->area), .logs.mem = edits->env->mem};
    }
    for (size_t i = 0; i < edits->num_ranges; i++) {
        for (size_t j = 0; j < edits->ranges[i].count; j++)
            edits->file_groups[edits->ranges[i].first + j].range = &edits->ranges[i];
    }
    return PARKA_OK;
}

/* `rc` is the result of choosing the ranges. */
static parka_status finish(mdt_edits *edits, parka_status rc, mdt_edits **out, parka_error *err) {
    if (!rc) rc = make_file_groups(edits, err);
    if (rc) mdt_edits_free(edits);
    else *out = edits;
    return rc;
}

parka_status mdt_edits_new(const tbl_env *env, const mdt_definition *index, size_t num_groups, const char *spill_folder,
                           mdt_edits **out, parka_error *err) {
    mdt_edits *edits = NULL;
    parka_status rc = start(env, index, 1, spill_folder, &edits, err);
    if (!rc) edits->ranges[edits->num_ranges++] = (group_range){edits->index.id_prefix, .count = num_groups};
    return finish(edits, rc, out, err);
}

static parka_status choose_ranges(mdt_edits *edits, const mdt_file_groups *stored, text_list partitions, bool takes_all,
                                  parka_error *err) {
    group_range *ranges = edits->ranges;
    size_t count = 0;
    for (size_t i = 0; i < partitions.count; i++) {
        if (!(ranges[count++].id_prefix = mdt_partition_id_prefix(partitions.at[i], &edits->a))) return err_memory(err);
    }
    for (size_t i = 0; takes_all && i < stored->count; i++) {
        const char *id = stored->at[i].file_id;
        if (!mdt_file_group_exists(&stored->at[i])) continue;
        if (!(ranges[count++].id_prefix = arena_strndup(&edits->a, id, mdt_id_prefix_size(id)))) return err_memory(err);
    }

    sort_items(ranges, count, sizeof *ranges, text_order);
    for (size_t i = 0; i < count; i++) {
        const char *id_prefix = ranges[i].id_prefix;
        if (edits->num_ranges && !strcmp(id_prefix, ranges[edits->num_ranges - 1].id_prefix)) continue;
        size_t existing = mdt_file_groups_of_partition(stored, id_prefix).count;
        ranges[edits->num_ranges++] = (group_range){id_prefix, .count = MAX(existing, 1), .is_new = !existing};
    }
    edits->is_partitioned = true;
    return PARKA_OK;
}

parka_status mdt_edits_new_partitioned(const tbl_env *env, const mdt_file_groups *stored, text_list partitions,
                                       bool takes_all, const char *spill_folder, mdt_edits **out, parka_error *err) {
    mdt_edits *edits = NULL;
    size_t most_ranges = partitions.count + (takes_all ? stored->count : 0);
    parka_status rc = start(env, stored->index, most_ranges, spill_folder, &edits, err);
    if (!rc) rc = choose_ranges(edits, stored, partitions, takes_all, err);
    return finish(edits, rc, out, err);
}

void mdt_edits_free(mdt_edits *edits) {
    if (!edits) return;
    for (size_t i = 0; i < edits->num_groups; i++) {
        byte_spool_clear(&edits->file_groups[i].keys);
        byte_spool_clear(&edits->file_groups[i].printed);
        VEC_CLEAR(&edits->file_groups[i].logs);
    }
    byte_spool_clear(&edits->large_values);
    byte_area_clear(&edits->area);
    arena_clear(&edits->a);
    col_clear(&edits->values);
    pthread_mutex_destroy(&edits->lock);
    mem_free(edits->file_groups);
    mem_free(edits);
}

const mdt_definition *mdt_edits_index(const mdt_edits *edits) { return &edits->index; }
size_t mdt_edits_file_groups(const mdt_edits *edits) { return edits->num_groups; }

static mdt_file_groups stored_in_range(const mdt_edits *edits, const group_range *range,
                                       const mdt_file_groups *stored) {
    return edits->is_partitioned ? mdt_file_groups_of_partition(stored, range->id_prefix) : *stored;
}

const mdt_file_group *mdt_edits_target(const mdt_edits *edits, size_t file_group, const mdt_file_groups *stored,
                                       arena *a, const char **out_id) {
    const group_range *range = edits->file_groups[file_group].range;
    mdt_file_groups existing = stored_in_range(edits, range, stored);
    size_t number = file_group - range->first;
    if (number < existing.count) return &existing.at[number];
    *out_id = arena_printf(a, "%s%04zu-0", range->id_prefix, number);
    return NULL;
}

bool mdt_edits_fit(const mdt_edits *edits, const mdt_file_groups *stored) {
    if (!edits) return !stored->count && !stored->is_partitioned;
    if (!stored->index || !mdt_definitions_agree(&edits->index, stored->index)) return false;

    bool fit = edits->is_partitioned == stored->is_partitioned;
    for (const group_range *range = edits->ranges; fit && range < edits->ranges + edits->num_ranges; range++) {
        size_t count = stored_in_range(edits, range, stored).count;
        fit = count == range->count || (!count && range->is_new);
    }
    return fit;
}

/* ---- Adding rows ---- */

static parka_status add_row(mdt_edits *edits, const group_range *range, span key, uint32_t value, parka_error *err) {
    file_group_rows *rows = &edits->file_groups[range->first + mdt_file_group_of(&edits->index, key, range->count)];
    if (key.size > HFILE_MAX_KEY_BYTES) {
        return err_set(err, PARKA_BAD_INPUT, "%s %zu bytes, and the index %s holds none of over %d",
                       edits->index.kind == MDT_SECONDARY ? "an entry, of a value and its record key, has"
                                                          : "a key has",
                       key.size, edits->index.name, HFILE_MAX_KEY_BYTES);
    }
    rows->num_deletes += value == DELETED;
    return key_sort_add(&rows->keys, key, value, err);
}

static parka_status number_value(mdt_edits *edits, const buf *value, uint32_t *out, parka_error *err) {
    *out = value ? (uint32_t)edits->values.length : DELETED;
    if (!value) return PARKA_OK;
    TRY(buf_status(value, err));
    if (!has_large_values(edits)) return col_append_value(&edits->values, buf_span(value), err);

    io_extent place = {edits->large_values.input.size, value->size};
    TRY(byte_spool_put(&edits->large_values, buf_span(value), err));
    return col_append_value(&edits->values, (span){(const uint8_t *)&place, sizeof place}, err);
}

static parka_status write_row(const mdt_edits *edits, hfile_writer *writer, const mdt_key *key, parka_error *err) {
    span value = col_bytes_at(&edits->values, key->number);
    if (!has_large_values(edits)) return hfile_write_row(writer, mdt_key_span(key), value, err);

    io_extent place;
    memcpy(&place, value.at, sizeof place);
    uint8_t *bytes = mem_alloc(edits->env->mem, place.size);
    parka_status rc =
        bytes ? io_read((io_input *)&edits->large_values.input, place.offset, bytes, place.size, err) : err_memory(err);
    if (!rc) rc = hfile_write_row(writer, mdt_key_span(key), (span){bytes, place.size}, err);
    mem_free(bytes);
    return rc;
}

static parka_status find_range(const mdt_edits *edits, const char *partition, const group_range **out,
                               parka_error *err) {
    *out = edits->ranges;
    if (!edits->is_partitioned) return PARKA_OK;

    arena a = {.mem = edits->env->mem};
    const char *id_prefix = mdt_partition_id_prefix(partition, &a);
    *out = id_prefix ? bsearch(&id_prefix, edits->ranges, edits->num_ranges, sizeof **out, text_order) : NULL;
    assert(*out || !id_prefix);
    arena_clear(&a);
    return *out ? PARKA_OK : err_memory(err);
}

parka_status mdt_edits_add(mdt_edits *edits, const buf *key, const buf *value, parka_error *err) {
    uint32_t number;
    TRY(buf_status(key, err));
    pthread_mutex_lock(&edits->lock);
    parka_status rc = number_value(edits, value, &number, err);
    if (!rc) rc = add_row(edits, edits->ranges, buf_span(key), number, err);
    pthread_mutex_unlock(&edits->lock);
    return rc;
}

parka_status mdt_edits_add_all(mdt_edits *edits, const char *partition, const col_array *keys, const uint8_t *skipped,
                               const buf *value, parka_error *err) {
    const group_range *range;
    uint32_t number;
    TRY(find_range(edits, partition, &range, err));
    pthread_mutex_lock(&edits->lock);
    parka_status rc = number_value(edits, value, &number, err);
    for (size_t row = 0; !rc && row < keys->length; row++) {
        if (!skipped || !skipped[row]) rc = add_row(edits, range, col_bytes_at(keys, row), number, err);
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
        TRY(log_deletes_write(printer->instant, span_of_text(mdt_schema_json), printer->edits->index.name,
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

static parka_status begin_values(log_printer *printer, parka_error *err) {
    log_block block = {LOG_HFILE, .header = {[LOG_KEY_INSTANT] = span_of_text(printer->instant),
                                             [LOG_KEY_SCHEMA] = span_of_text(mdt_schema_json)}};
    printer->frame = log_block_begin(&printer->bytes, &block);
    return mdt_hfile_start(printer->edits->env, &printer->content.output, true, &printer->values, err);
}

static parka_status print_value(log_printer *printer, const mdt_key *key, parka_error *err) {
    if (!printer->values) TRY(begin_values(printer, err));
    printer->num_values++;
    return write_row(printer->edits, printer->values, key, err);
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
    if (!rows->keys.input.size && !rows->range->is_new) return PARKA_OK;
    byte_spool_clear(&rows->printed);
    VEC_RESET(&rows->logs);

    uint64_t least_bytes = (rows->keys.input.size + rows->num_deletes * BYTES_PER_DELETE) / MOST_LOGS;
    log_printer printer = {job->edits, job->instant, rows,
                           .full_bytes = MIN(MAX(thread_budget_bytes(job->edits) / 2, least_bytes), MOST_LOG_BYTES),
                           .bytes.mem = job->edits->env->mem};
    printer.content = io_output_to_buf(&printer.bytes);
    parka_status rc = col_init(printer.bytes.mem, &keymap_strings, &printer.deleted, err);
    if (!rc)
        rc = rows->keys.input.size ? visit_rows(job->edits, file_group, print_row, &printer, err)
                                   : begin_values(&printer, err);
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
    const mdt_edits *edits;
    hfile_writer *writer;
    tl_write_stat *stat;
} base_printer;

static parka_status write_value(void *self, const mdt_key *key, parka_error *err) {
    const base_printer *printer = self;
    if (key->number == DELETED) return PARKA_OK;
    printer->stat->num_writes++;
    return write_row(printer->edits, printer->writer, key, err);
}

parka_status mdt_edits_write_base(const mdt_edits *edits, size_t file_group, io_output *to, tl_write_stat *stat,
                                  parka_error *err) {
    base_printer printer = {edits, NULL, stat};
    parka_status rc = mdt_hfile_start(edits->env, to, true, &printer.writer, err);
    if (!rc) rc = visit_rows(edits, file_group, write_value, &printer, err);
    if (!rc) rc = hfile_writer_finish(printer.writer, &stat->size, err);
    hfile_writer_free(printer.writer);
    stat->num_inserts = stat->num_writes;
    return rc;
}
