/* Rewrites the files of tests/data/parquet, which pyarrow wrote in many encodings, codecs and page versions. */
#include "format/parquet/decode/metadata.h"
#include "format/parquet/stored_parquet.h"
#include "format/parquet/written_column.h"
#include "sample.h"

static pq_write_options options_like(const pq_file *file, size_t column) {
    pq_codec codec = file->groups->chunks[file->first_leaves[column]].codec;
    return (pq_write_options){.codec = codec == PQ_LZ4 ? PQ_LZ4_RAW : codec, .page_bytes = 1 << 16, .page_rows = 320};
}

/* Row 1 takes the value of row 30, row 2 its own, row 3 goes, and rows 4 and 5 are appended again. */
static pq_edits edits_of(const col_array *values) {
    static const uint32_t rows[] = {1, 2, 3};
    static const uint32_t sources[] = {30, 2, PQ_EDIT_DELETE};
    return (pq_edits){COUNT_OF(rows), rows, sources, values, 4, 2, NULL};
}

static void apply_by_hand(col_array *values) {
    col_array old = col_move(values);
    CHECK_OK(col_init(test_mem, old.field, values, &test_error));
    CHECK_OK(col_append_taken(values, &old, (uint32_t[]){0, 30, 2}, 3, &test_error));
    CHECK_OK(col_append_range(values, &old, 4, old.length - 4, &test_error));
    CHECK_OK(col_append_range(values, &old, 4, 2, &test_error));
    col_clear(&old);
}

/* Twice, since the second time other writers' pages lie in a file of ours. Returns the pages copied the first time. */
static uint64_t rewrite_column(const stored_parquet *stored, size_t column) {
    pq_write_options options = options_like(stored->file, column);
    pq_rewrite_counts counts = {0};
    col_array values;
    pq_chunk *chunk;
    CHECK_OK(stored_read(stored, 0, column, NULL, &values));
    pq_edits edits = edits_of(&values);
    CHECK_OK(pq_chunk_rewrite(test_mem, &options, values.field, stored->file, 0, column, &edits, &chunk, &counts,
                              &test_error));
    written_file file = written_open(values.field, chunk);
    apply_by_hand(&values);
    written_check(&file, &values);
    written_rewrite(&file, &options, values.field, &edits);
    apply_by_hand(&values);
    written_check(&file, &values);
    if (file.file->groups->chunks->encodings >> PQ_BYTE_STREAM_SPLIT & 1) fail_msg("Spark could not read this");
    written_close(&file);
    col_clear(&values);
    return counts.pages_copied;
}

static void other_writers_pages_are_copied_where_they_fit(void **state) {
    (void)state;
    static const char *const paths[] = {"data/parquet/small_plain.parquet",  "data/parquet/small_coded.parquet",
                                        "data/parquet/small_deltas.parquet", "data/parquet/small_snappy.parquet",
                                        "data/parquet/small_lz4.parquet",    "data/parquet/large_fallback.parquet",
                                        "data/parquet/large_deltas.parquet", "data/parquet/large_nested.parquet"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        stored_parquet stored = {.bytes.mem = test_mem};
        uint64_t copied = 0;
        buf_put_span(&stored.bytes, sample_file(paths[i]));
        CHECK_OK(stored_open(&stored));
        for (size_t c = 0; c < pq_file_schema(stored.file)->num_children; c++) copied += rewrite_column(&stored, c);
        if (strstr(paths[i], "large")) assert_true(copied > 0);
        stored_clear(&stored);
    }
}

static parka_status rewrite_with_nulls(const pq_file *file, size_t column) {
    const col_field *field = &pq_file_schema(file)->children[column];
    pq_write_options options = options_like(file, column);
    pq_chunk *chunk = NULL;
    col_array nulls;
    TRY(col_init(test_mem, field, &nulls, &test_error));
    parka_status rc = col_append_nulls(&nulls, 1, &test_error);
    pq_edits edits = {
        2, (uint32_t[]){0, 5}, (uint32_t[]){field->nullable ? 0 : PQ_EDIT_DELETE, PQ_EDIT_DELETE}, &nulls, 0, 0, NULL};
    if (!rc) rc = pq_chunk_rewrite(test_mem, &options, field, file, 0, column, &edits, &chunk, NULL, &test_error);
    pq_chunk_free(chunk);
    col_clear(&nulls);
    return rc;
}

static parka_status rewrite_every_column(span input) {
    io_input *in;
    pq_file *file = NULL;
    TRY(io_open_span(test_mem, input, &in, &test_error));
    parka_status rc = pq_file_open(test_mem, in, &file, &test_error);
    bool has_rows = !rc && pq_file_groups(file) && pq_row_group_rows(file, 0) > 5;
    for (size_t c = 0; has_rows && !rc && c < pq_file_schema(file)->num_children; c++) rc = rewrite_with_nulls(file, c);
    pq_file_free(file);
    io_close(in);
    return rc;
}

static void damage_that_no_checksum_shows_is_survived(void **state) {
    (void)state;
    sweep_damage(rewrite_every_column, sample_file("data/parquet/small_plain.parquet"));
    sweep_damage(rewrite_every_column, sample_file("data/parquet/small_coded.parquet"));
    sweep_damage(rewrite_every_column, sample_file("data/parquet/small_deltas.parquet"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(other_writers_pages_are_copied_where_they_fit),
        TEST(damage_that_no_checksum_shows_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
