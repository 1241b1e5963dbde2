#include "commit/metadata/file_indexes.h"

#include "column/text/format.h"
#include "index/bloom_read.h"
#include "index/bloom_write.h"
#include "metadata/records/expression.h"
#include "metadata/records/stats_values.h"
#include "read/slice/data_file.h"

static bool is_bloom_index(const mdt_definition *index) {
    return index->kind == MDT_BLOOM_FILTERS || index->has_blooms;
}

static bool indexes_files(const mdt_edits *edits) {
    mdt_index kind = edits ? mdt_edits_index(edits)->kind : MDT_INDEXES;
    return kind == MDT_BLOOM_FILTERS || kind == MDT_EXPRESSION;
}

/* Spark keeps no bloom filter of a log, and reads every slice that has one. */
static bool has_row_for(const mdt_definition *index, const view_file *file) {
    return file->kind == FILE_BASE || (file->kind == FILE_LOG && !is_bloom_index(index));
}

static void put_key(const mdt_definition *index, const view_file *file, buf *out) {
    if (is_bloom_index(index)) mdt_bloom_key(file->partition, file->name, out);
    else mdt_stats_key(index->column, file->partition, file->name, out);
}

/* ---- The values of an expression ---- */

/* NULL if the schema lacks the column, or the values can have no statistics. */
static const col_field *type_of_values(const tbl_schema *schema, const mdt_definition *index) {
    const col_field *column = col_field_at_path(&schema->full, index->column, NULL);
    return column ? mdt_expression_type(index, column) : NULL;
}

typedef struct {
    const mdt_definition *index;
    expression_values_fn *use;
    void *self;
    col_array values;
    bool is_exact;
} evaluation;

/* PARKA_CANCELLED ends the reading of a file whose values are of no use. */
static parka_status evaluate(void *self, const keyed_rows *rows, parka_error *err) {
    evaluation *e = self;
    col_reset(&e->values);
    TRY(mdt_expression_apply(e->index, col_at_path(&rows->rows, e->index->column), &e->values, &e->is_exact, err));
    if (!e->is_exact) return PARKA_CANCELLED;
    return e->values.length ? e->use(e->self, &e->values, err) : PARKA_OK;
}

parka_status expression_values_visit(const read_context *context, const mdt_definition *index, const view_file *file,
                                     const char *pending, expression_values_fn *use, void *self, bool *out_is_exact,
                                     parka_error *err) {
    const col_field *type = type_of_values(context->schema, index);
    evaluation e = {index, use, self, .is_exact = true};
    size_t column;
    if (!(*out_is_exact = type)) return PARKA_OK;

    view_file alone = *file;
    const view_file *logs[] = {&alone};
    view_file_group file_group = {.partition = file->partition, .file_id = file->file_id};
    view_slice slice = {&file_group, file->kind == FILE_BASE ? file : NULL, file->kind != FILE_BASE, logs,
                        .pending = pending};
    alone.is_compacted_log = true; /* Blocks that stand for others are to be read as they are. */

    col_field_at_path(&context->schema->full, index->column, &column);
    TRY(col_init(context->env->mem, type, &e.values, err));
    parka_status rc = keyed_rows_visit(context, &slice, &(col_set){1, &column}, 0, evaluate, &e, err);
    col_clear(&e.values);
    *out_is_exact = e.is_exact;
    return e.is_exact ? rc : PARKA_OK;
}

/* ---- Statistics ---- */

typedef struct {
    mdt_stats *stats;
    arena *a;
} stats_sum;

static parka_status add_to_stats(void *self, const col_array *values, parka_error *err) {
    const stats_sum *sum = self;
    mdt_stats found = mdt_stats_of_values(values, sum->stats->ordinal);
    return mdt_stats_widen(sum->stats, &found, sum->a, err);
}

parka_status expression_stats_of_file(const read_context *context, const mdt_definition *index, const view_file *file,
                                      const char *pending, arena *a, mdt_stats *out, bool *out_is_exact,
                                      parka_error *err) {
    const col_field *type = type_of_values(context->schema, index);
    *out = (mdt_stats){0};
    *out_is_exact = true;
    if (!type)
        return col_field_at_path(&context->schema->full, index->column, NULL) ? mdt_refuse("index", index->name, err)
                                                                              : PARKA_OK;

    *out = mdt_stats_empty(type, index->is_v2);
    TRY(expression_values_visit(context, index, file, pending, add_to_stats, &(stats_sum){out, a}, out_is_exact, err));
    if (!*out_is_exact) *out = mdt_expression_open_stats(type, index->is_v2);
    return PARKA_OK;
}

/* Spark asks an expression index only for equal values, so its nulls go uncounted. */
static void put_stats(const mdt_definition *index, mdt_stats stats, mdt_index kind, const char *name, buf *out) {
    stats.file = span_of_text(name);
    stats.column = span_of_text(index->column);
    stats.num_values = MAX(stats.num_values, stats.wrapper != MDT_NO_BOUND);
    stats.tight = true;
    mdt_stats_write(kind, &stats, out);
}

/* A partition's bounds are left open, which holds whatever other writers do. Spark's next write to the partition
 * narrows them again to those of its files. */
static parka_status open_partitions(const read_context *context, const mdt_files *files, mdt_edits *edits,
                                    parka_error *err) {
    const mdt_definition *index = mdt_edits_index(edits);
    const col_field *type = type_of_values(context->schema, index);
    buf key = {.mem = context->env->mem}, value = key;
    parka_status rc = PARKA_OK;
    for (size_t i = 0; !rc && type && i < files->count; i = mdt_files_partition_end(files, i)) {
        const char *partition = files->at[i].partition;
        key.size = value.size = 0;
        mdt_expression_partition_key(index->column, partition, &key);
        put_stats(index, mdt_expression_open_stats(type, index->is_v2), MDT_PARTITION_STATS, partition, &value);
        rc = mdt_edits_add(edits, &key, &value, err);
    }
    buf_clear(&key);
    buf_clear(&value);
    return rc;
}

/* ---- Bloom filters ---- */

parka_status file_indexes_read_bloom(const read_context *context, const view_file *file, buf *type, buf *text,
                                     parka_error *err) {
    data_file base;
    bool found;
    parka_status rc = data_file_open_base(context, file, &base, err);
    if (!rc) rc = pq_file_metadata(base.parquet, KEY_FILTER_ENTRY, text, &found, err);
    if (!rc) rc = pq_file_metadata(base.parquet, KEY_FILTER_TYPE_ENTRY, type, &found, err);
    if (!rc && !found) buf_put_text(type, "SIMPLE");
    data_file_close(&base);
    return rc ? rc : buf_status(type, err);
}

bool expression_has_bloom_texts(const tbl_schema *schema, const mdt_definition *index) {
    const col_field *type = type_of_values(schema, index);
    return type && (type->kind == COL_STRING || type->kind == COL_INT32 || type->kind == COL_INT64);
}

parka_status expression_bloom_texts(const col_array *values, col_array *out, parka_error *err) {
    TRY(col_init(col_mem(values), &keymap_strings, out, err));
    for (size_t row = 0; row < values->length; row++) {
        format_java(&out->values, values, row);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    return col_commit_rows(out, values->length, NULL, err);
}

static parka_status add_to_bloom(void *self, const col_array *values, parka_error *err) {
    bloom_builder *whole = self, batch = bloom_new(whole->joined.area);
    col_array texts = {0};
    parka_status rc = expression_bloom_texts(values, &texts, err);
    if (!rc) rc = bloom_add(&batch, &texts, err);
    if (!rc) rc = bloom_join(whole, &batch, err);
    bloom_clear(&batch);
    col_clear(&texts);
    return rc;
}

/* ---- A file's row ---- */

typedef struct {
    const read_context *context;
    const mdt_files *files;
    mdt_edits *edits;
    spill_area spill;
} file_job;

/* Leaves `value` empty for a file that gets no filter, which Spark then always reads. */
static parka_status put_bloom(file_job *job, const view_file *file, buf *value, parka_error *err) {
    const mdt_definition *index = mdt_edits_index(job->edits);
    bloom_builder bloom = bloom_new(&job->spill);
    pq_key_value entries[BLOOM_FOOTER_ENTRIES];
    size_t count;
    bool is_exact = false;
    parka_status rc = PARKA_OK;

    if (index->kind == MDT_BLOOM_FILTERS) {
        rc = file_indexes_read_bloom(job->context, file, &bloom.type, &bloom.text, err);
    } else if (expression_has_bloom_texts(job->context->schema, index)) {
        rc = expression_values_visit(job->context, index, file, job->files->pending, add_to_bloom, &bloom, &is_exact,
                                     err);
        if (!rc && is_exact) rc = bloom_finish(&bloom, entries, &count, err);
    }

    if (!rc && bloom.text.size)
        mdt_bloom_write(&(mdt_bloom){buf_span(&bloom.type), span_of_text(file->instant), buf_span(&bloom.text), false},
                        value);
    bloom_clear(&bloom);
    return rc;
}

static parka_status add_file(void *self, size_t number, parka_error *err) {
    file_job *job = self;
    const mdt_definition *index = mdt_edits_index(job->edits);
    const view_file *file = &job->files->at[number];
    arena a = {.mem = job->context->env->mem};
    buf key = {.mem = a.mem}, value = key;
    mdt_stats stats;
    bool is_exact;
    parka_status rc;
    if (!has_row_for(index, file)) return PARKA_OK;

    if (is_bloom_index(index)) {
        rc = put_bloom(job, file, &value, err);
    } else {
        rc = expression_stats_of_file(job->context, index, file, job->files->pending, &a, &stats, &is_exact, err);
        if (!rc && type_of_values(job->context->schema, index))
            put_stats(index, stats, MDT_COLUMN_STATS, file->name, &value);
    }

    put_key(index, file, &key);
    if (!rc && (value.size || value.failed)) rc = mdt_edits_add(job->edits, &key, &value, err);
    buf_clear(&key);
    buf_clear(&value);
    arena_clear(&a);
    return rc == PARKA_HISTORY_CLEANED && !job->files->pending ? PARKA_OK : rc;
}

parka_status file_indexes_add(const read_context *context, const mdt_files *files, const mdt_update_edits *edits,
                              parka_error *err) {
    const tbl_env *env = context->env;
    file_job job = {.context = context, .files = files};
    parka_status rc = PARKA_OK;
    spill_init(&job.spill, env->mem, env->spill_folder, read_batch_bytes(env));
    for (size_t i = 0; !rc && i < MDT_MOST_INDEXES; i++) {
        if (!indexes_files(job.edits = edits->of[i])) continue;
        rc = pool_for(env->pool, files->count, add_file, &job, err);
        if (!rc && !is_bloom_index(mdt_edits_index(job.edits))) rc = open_partitions(context, files, job.edits, err);
    }
    spill_clear(&job.spill);
    return rc;
}

parka_status file_indexes_delete(const mdt_files *files, mem_pool *mem, const mdt_update_edits *edits,
                                 parka_error *err) {
    buf key = {.mem = mem};
    parka_status rc = PARKA_OK;
    for (size_t i = 0; i < MDT_MOST_INDEXES; i++) {
        for (size_t j = 0; !rc && indexes_files(edits->of[i]) && j < files->count; j++) {
            const mdt_definition *index = mdt_edits_index(edits->of[i]);
            if (!has_row_for(index, &files->at[j])) continue;
            key.size = 0;
            put_key(index, &files->at[j], &key);
            rc = mdt_edits_add(edits->of[i], &key, NULL, err);
        }
    }
    buf_clear(&key);
    return rc;
}
