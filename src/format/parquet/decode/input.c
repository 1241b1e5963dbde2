/* Opens a Parquet file that is input, and not a table's. A table's schema supplies the types of its own files, but for
 * an input file they must all be found in the file. */
#include "format/parquet/decode/arrow_schema.h"
#include "format/parquet/decode/calendar.h"

#define PROBE_BATCH_BYTES ((size_t)4 << 20)

static parka_status read_own_durations(const pq_file *file, pq_arrow_type *types, parka_error *err) {
    buf letters = {.mem = file->mem};
    bool found;
    parka_status rc = pq_file_metadata(file, PQ_DURATIONS_KEY, &letters, &found, err);
    for (size_t i = 0; !rc && letters.size == file->num_leaves && i < letters.size; i++) {
        if (letters.data[i] == 'u') types[i] = PQ_ARROW_MICROS;
        if (letters.data[i] == 'n') types[i] = PQ_ARROW_NANOS;
    }
    buf_clear(&letters);
    return rc;
}

static parka_status apply_type(pq_leaf *leaf, pq_arrow_type type, parka_error *err) {
    col_field *field = (col_field *)leaf->field;
    if (type == PQ_ARROW_OTHER || leaf->type != PQ_INT64 || field->kind != COL_INT64) return PARKA_OK;
    if (type == PQ_ARROW_PERIOD) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "column '%s' holds pandas periods as bare numbers; load the frame that pandas.read_parquet "
                       "gives, or write the column with astype(str)",
                       leaf->path);
    }

    field->duration = true;
    field->unit = type == PQ_ARROW_NANOS ? COL_NANOS : COL_MICROS;
    if (type == PQ_ARROW_SECONDS) leaf->conversion = PQ_SECONDS_TO_MICROS;
    if (type == PQ_ARROW_MILLIS) leaf->conversion = PQ_MILLIS_TO_MICROS;
    return PARKA_OK;
}

static parka_status read_whole_column(const pq_file *file, size_t column, parka_error *err) {
    batch_cursor cursor = {0};
    parka_status rc = PARKA_OK;
    while (!rc && cursor.part < file->num_groups) {
        col_array values = {0};
        if (!pq_row_group_rows(file, cursor.part)) cursor.part++;
        else rc = pq_column_read_batch(file, cursor.part, column, &cursor, PROBE_BATCH_BYTES, &values, err);
        col_clear(&values);
    }
    return rc;
}

/* INT96 has the range of microseconds and the digits of nanoseconds, so only its values can say which they need. */
static parka_status choose_int96_unit(pq_file *file, size_t column, parka_error *err) {
    pq_leaf *first = &file->leaves[file->first_leaves[column]], *end = &file->leaves[file->first_leaves[column + 1]];
    bool has_int96 = false;
    for (const pq_leaf *leaf = first; leaf < end; leaf++) has_int96 |= leaf->type == PQ_INT96;
    if (!has_int96) return PARKA_OK;

    parka_status rc = read_whole_column(file, column, err);
    if (rc != PARKA_UNSUPPORTED) return rc;
    for (pq_leaf *leaf = first; leaf < end; leaf++) {
        if (leaf->type != PQ_INT96 || leaf->legacy_calendar) continue;
        leaf->conversion = PQ_INT96_TO_NANOS;
        ((col_field *)leaf->field)->unit = COL_NANOS;
    }
    return PARKA_OK;
}

parka_status pq_file_open_input(mem_pool *mem, io_input *input, pq_file **out, parka_error *err) {
    pq_arrow_type *types;
    pq_file *file;
    parka_status rc;
    *out = NULL;
    TRY(pq_file_open(mem, input, &file, err));
    TRY_DONE(ARENA_NEW(&file->arena, types, file->num_leaves + 1, err));
    if (col_count_leaves(&file->schema, 1) == file->num_leaves) TRY_DONE(pq_arrow_types(file, types, err));
    TRY_DONE(read_own_durations(file, types, err));
    for (size_t i = 0; i < file->num_leaves; i++) TRY_DONE(apply_type(&file->leaves[i], types[i], err));

    io_extent unused;
    bool has_only_micros = pq_file_metadata_extent(file, PQ_SPARK_VERSION_KEY, &unused);
    for (size_t i = 0; !has_only_micros && i < file->schema.num_children; i++)
        TRY_DONE(choose_int96_unit(file, i, err));
    *out = file;
done:
    if (rc) pq_file_free(file);
    return rc;
}
