#include "datafile/row_group.h"

#include "column/keys/sortable.h"
#include "column/text/format.h"
#include "datafile/base_writer.h"

#define LEAST_ROWS_FOR_THREADS 1024
#define MOST_DIGITS 20 /* Of a row's number. */

typedef struct {
    const base_file *file;
    size_t rows;
    const col_array *batch; /* The rows, or those that a patch appends. */
    bool staged;
    size_t row_group; /* Of the old file, in a patch. */
    const pq_edits *edits;
    bool merged;       /* The edits' values are stored rows. */
    bool lost_rows;    /* Some of the edits are deletes. */
    int64_t first_row; /* In the file, of `batch`. */
    encoded_row_group *out;
    uint32_t *order; /* In which the rows are written; NULL for as they are. */
    size_t key_twin; /* The column that equals the record key, and takes its chunk; or COL_ABSENT. */
} row_group_encoding;

/* Without key fields, a row's key is <instant>_<file>_<row>. */
static parka_status make_record_keys(const row_group_encoding *encoding, const col_array *rows, col_array *out,
                                     parka_error *err) {
    const base_file *file = encoding->file;
    if (target_is_keyed(file->target)) return keys_format(&file->target->keys, rows, out, err);
    TRY(col_init(file->a.mem, &meta_fields[META_RECORD_KEY], out, err));
    span prefix = {(const uint8_t *)file->sequence, strlen(file->sequence) - 1};
    if (!buf_reserve(&out->values, rows->length * (prefix.size + MOST_DIGITS))) return err_memory(err);

    for (size_t row = 0; row < rows->length; row++) {
        buf_put_span(&out->values, prefix);
        out->values.size +=
            format_integer((char *)out->values.data + out->values.size, encoding->first_row + (int64_t)row);
        buf_put_le32(&out->offsets, (uint32_t)out->values.size);
    }
    return col_commit_rows(out, rows->length, NULL, err);
}

static span meta_value(const base_file *file, size_t column) {
    const char *values[META_COUNT] = {txn_instant(file->target->txn), file->sequence, "", file->stat.partition,
                                      file->stat.name};
    return span_of_text(values[column]);
}

static parka_status rewrite_chunk(const row_group_encoding *encoding, size_t column, const pq_edits *edits,
                                  parka_error *err) {
    const write_target *target = encoding->file->target;
    const data_file *old = &encoding->file->old;
    pq_edits named = *edits;
    named.as_stored = &old->written->children[column];
    parka_status rc = pq_chunk_rewrite(
        target->env->mem, &target->settings.parquet, &target->schema.stored.children[column], old->parquet,
        encoding->row_group, data_file_column(old, column), &named, &encoding->out->chunks[column], NULL, err);
    return data_file_add_context(&target->reader, old->partition, old->name, rc, err);
}

/* Patches a column that does not take its values from the updated rows. Deletes and appends apply as in any column. An
 * updated row keeps its value, or with `stamped` gets the first of `values`. */
static parka_status rewrite_uniformly(const row_group_encoding *encoding, size_t column, const col_array *values,
                                      size_t append_first, bool stamped, parka_error *err) {
    const pq_edits *all = encoding->edits;
    uint32_t *rows = mem_alloc(encoding->file->a.mem, 2 * all->count * sizeof *rows);
    if (!rows) return err_memory(err);

    uint32_t *sources = rows + all->count;
    pq_edits edits = {0, rows, sources, values, append_first, all->append_count, NULL};
    for (size_t i = 0; i < all->count; i++) {
        rows[edits.count] = all->rows[i];
        sources[edits.count] = all->sources[i] == PQ_EDIT_DELETE ? PQ_EDIT_DELETE : 0;
        edits.count += stamped || all->sources[i] == PQ_EDIT_DELETE;
    }
    parka_status rc = rewrite_chunk(encoding, column, &edits, err);
    mem_free(rows);
    return rc;
}

parka_status row_group_add_old_keys(const base_file *file, size_t row_group, const pq_edits *edits, bloom_builder *keys,
                                    parka_error *err) {
    row_range range = {.row_group = row_group, .count = pq_row_group_rows(file->old.parquet, row_group)};
    size_t column = META_RECORD_KEY;
    uint8_t *keep = mem_alloc(file->a.mem, range.count);
    if (!keep) return err_memory(err);
    memset(keep, 1, range.count);
    for (size_t i = 0; i < edits->count; i++) keep[edits->rows[i]] = edits->sources[i] != PQ_EDIT_DELETE;

    col_array rows;
    parka_status rc;
    TRY_DONE(col_init_sparse(file->a.mem, &file->target->schema.full, col_count_marked(keep, range.count), &rows, err));
    TRY_DONE(data_file_read(&file->old, &range, &(col_set){1, &column}, keep, &rows, err));
    rc = bloom_add(keys, &rows.children[column], err);
done:
    col_clear(&rows);
    mem_free(keep);
    return rc;
}

static parka_status patch_meta(const row_group_encoding *encoding, size_t column, col_array *values, parka_error *err) {
    if (column != META_RECORD_KEY) {
        TRY(col_init(encoding->file->a.mem, &meta_fields[column], values, err));
        TRY(col_append_repeated(values, meta_value(encoding->file, column), MAX(encoding->edits->append_count, 1),
                                err));
    } else if (encoding->edits->append_count) {
        TRY(make_record_keys(encoding, encoding->batch, values, err));
        TRY(bloom_add(&encoding->out->keys, values, err));
    }
    TRY(rewrite_uniformly(encoding, column, values->field ? values : NULL, 0, column != META_RECORD_KEY, err));

    if (column != META_RECORD_KEY || !encoding->lost_rows) return PARKA_OK;
    return row_group_add_old_keys(encoding->file, encoding->row_group, encoding->edits, &encoding->out->keys, err);
}

static parka_status patch_from_rows(const row_group_encoding *encoding, size_t column, parka_error *err) {
    const tbl_keys *keys = &encoding->file->target->keys;
    pq_edits edits = *encoding->edits;
    if (edits.values) edits.values = &edits.values->children[column - (encoding->merged ? 0 : META_COUNT)];
    if (keys->source == KEYS_FROM_COLUMN && keys->sorted_column == column)
        return rewrite_uniformly(encoding, column, edits.values, edits.append_first, false, err);
    return rewrite_chunk(encoding, column, &edits, err);
}

static parka_status encode_in_order(const row_group_encoding *encoding, size_t column, const col_array *values,
                                    parka_error *err) {
    const write_target *target = encoding->file->target;
    col_array sorted = {0};
    parka_status rc = encoding->order ? col_init(target->env->mem, values->field, &sorted, err) : PARKA_OK;
    if (!rc && encoding->order) rc = col_append_taken(&sorted, values, encoding->order, encoding->rows, err);
    if (!rc)
        rc = pq_chunk_encode(target->env->mem, &target->settings.parquet, &target->schema.stored.children[column],
                             encoding->order ? &sorted : values, &encoding->out->chunks[column], err);
    col_clear(&sorted);
    return rc;
}

static const col_array *batch_column(const row_group_encoding *encoding, size_t column) {
    return &encoding->batch->children[column - (encoding->staged ? META_COUNT : 0)];
}

/* A text key is encoded once. The file still has the pages twice, since readers refuse columns that overlap. */
static size_t find_key_twin(const row_group_encoding *encoding) {
    const write_target *target = encoding->file->target;
    const tbl_keys *keys = &target->keys;
    size_t column = keys->sorted_column;
    if (encoding->edits || keys->source != KEYS_FROM_COLUMN || keys->names_in_keys || !keys->config->has_meta_columns ||
        column == COL_ABSENT || column < META_COUNT || !col_set_has(&target->file_columns, column))
        return COL_ABSENT;
    const col_field *fields = target->schema.stored.children;
    if (fields[column].kind != COL_STRING || fields[column].nullable != fields[META_RECORD_KEY].nullable)
        return COL_ABSENT;
    if (encoding->staged) return column;

    /* Another writer may have formatted its keys in another way. */
    const col_array *values = batch_column(encoding, column), *stored = batch_column(encoding, META_RECORD_KEY);
    bool equal = !values->null_count && !stored->null_count &&
                 span_equal(buf_span(&values->offsets), buf_span(&stored->offsets)) &&
                 span_equal(buf_span(&values->values), buf_span(&stored->values));
    return equal ? column : COL_ABSENT;
}

static parka_status encode_column(const row_group_encoding *encoding, size_t column, col_array *scratch,
                                  parka_error *err) {
    const base_file *file = encoding->file;
    const write_target *target = file->target;
    const col_field *field = &target->schema.stored.children[column];
    if (column == encoding->key_twin) return PARKA_OK;
    if (column < META_COUNT && !target->keys.config->has_meta_columns) {
        TRY(col_init(target->env->mem, field, scratch, err));
        TRY(col_append_nulls(scratch, encoding->rows, err));
        return pq_chunk_encode(target->env->mem, &target->settings.parquet, field, scratch,
                               &encoding->out->chunks[column], err);
    }

    /* A column with one value is written as a run, even in a patch. */
    bool constant =
        column == META_PARTITION || column == META_FILE_NAME || (encoding->staged && column < META_RECORD_KEY);
    if (constant)
        return pq_chunk_constant(target->env->mem, &target->settings.parquet, field, meta_value(file, column),
                                 encoding->rows, &encoding->out->chunks[column], err);

    bool from_rows = column >= META_COUNT || (encoding->merged && column < META_RECORD_KEY);
    if (encoding->edits)
        return from_rows ? patch_from_rows(encoding, column, err) : patch_meta(encoding, column, scratch, err);

    const col_array *values = scratch;
    if (column != META_RECORD_KEY || !encoding->staged) values = batch_column(encoding, column);
    else if (encoding->key_twin != COL_ABSENT) values = batch_column(encoding, encoding->key_twin);
    else TRY(make_record_keys(encoding, encoding->batch, scratch, err));
    if (column == META_RECORD_KEY) TRY(bloom_add(&encoding->out->keys, values, err));
    return encode_in_order(encoding, column, values, err);
}

static parka_status run_column(void *self, size_t index, parka_error *err) {
    const row_group_encoding *encoding = self;
    col_array scratch = {0};
    parka_status rc = progress_poll(&encoding->file->target->progress, err);
    if (!rc) rc = encode_column(encoding, encoding->file->target->file_columns.at[index], &scratch, err);
    col_clear(&scratch);
    return rc;
}

/* An index names only the file. With each row group in order of key, the pages' statistics then name the page. A
 * clustering has an order of its own. */
static parka_status order_by_key(row_group_encoding *encoding, parka_error *err) {
    const write_target *target = encoding->file->target;
    if (target->settings.index.kind == INDEX_PROBE || !target_is_keyed(target) || encoding->edits ||
        target->commit.operation == OPERATION_CLUSTER)
        return PARKA_OK;
    col_array keys = {0};
    parka_status rc = keys_of_batch(&target->keys, encoding->batch, &keys, err);
    size_t rising = 1;
    while (!rc && rising < encoding->rows && col_sortable_less(&keys, rising - 1, &keys, rising)) rising++;
    if (!rc && rising < encoding->rows) rc = col_sort_rows(&keys, &encoding->order, err);
    col_clear(&keys);
    return rc;
}

static parka_status encode(row_group_encoding *encoding, parka_error *err) {
    const write_target *target = encoding->file->target;
    const col_set *columns = &target->file_columns;
    encoded_row_group *out = encoding->out;
    *out = (encoded_row_group){
        .rows = encoding->rows, .lost_rows = encoding->lost_rows, .keys = bloom_new(&encoding->file->target->spill)};
    if (!encoding->rows) return PARKA_OK;
    TRY(MEM_NEW(target->env->mem, out->chunks, target->schema.stored.num_children, err));
    encoding->key_twin = find_key_twin(encoding);
    parka_status rc = order_by_key(encoding, err);
    if (!rc)
        rc = pool_for(encoding->rows < LEAST_ROWS_FOR_THREADS ? NULL : target->env->pool, columns->count, run_column,
                      encoding, err);
    if (encoding->key_twin != COL_ABSENT) out->chunks[encoding->key_twin] = out->chunks[META_RECORD_KEY];

    /* Close the gaps of the columns that files do not store. */
    for (; out->num_chunks < columns->count; out->num_chunks++)
        out->chunks[out->num_chunks] = out->chunks[columns->at[out->num_chunks]];
    mem_free(encoding->order);
    return rc;
}

parka_status row_group_of_rows(const base_file *file, const col_array *rows, bool staged, int64_t first_row,
                               encoded_row_group *out, parka_error *err) {
    return encode(
        &(row_group_encoding){
            .file = file, .rows = rows->length, .batch = rows, .staged = staged, .first_row = first_row, .out = out},
        err);
}

static parka_status encode_edited(row_group_encoding encoding, parka_error *err) {
    const pq_file *old = encoding.file->old.parquet;
    io_prefetched *pages;
    encoding.first_row = (int64_t)pq_file_rows(old);
    size_t deletes = pq_edits_deletes(encoding.edits);
    encoding.rows = pq_row_group_rows(old, encoding.row_group) + encoding.edits->append_count - deletes;
    encoding.lost_rows = deletes > 0;
    TRY(pq_file_prefetch(old, encoding.row_group, NULL, pq_file_schema(old)->num_children, 0,
                         pq_row_group_rows(old, encoding.row_group), NULL, &pages, err));
    parka_status rc = encode(&encoding, err);
    io_release(pages);
    return rc;
}

parka_status row_group_patched(const base_file *file, size_t row_group, const pq_edits *edits,
                               const col_array *appended, encoded_row_group *out, parka_error *err) {
    return encode_edited(
        (row_group_encoding){.file = file, .row_group = row_group, .edits = edits, .batch = appended, .out = out}, err);
}

parka_status row_group_merged(const base_file *file, size_t row_group, const pq_edits *edits, encoded_row_group *out,
                              parka_error *err) {
    return encode_edited(
        (row_group_encoding){.file = file, .row_group = row_group, .edits = edits, .merged = true, .out = out}, err);
}

void row_group_clear(encoded_row_group *row_group) {
    pq_chunk **chunks = row_group->chunks;
    for (size_t i = row_group->num_chunks; i-- > 0;) {
        if (i <= META_RECORD_KEY || chunks[i] != chunks[META_RECORD_KEY]) pq_chunk_free(chunks[i]);
    }
    mem_free(row_group->chunks);
    bloom_clear(&row_group->keys);
    *row_group = (encoded_row_group){0};
}
