/* Thrift, footers, indexes and pages: as the reader sees them, and as the rewriter does, which patches stored pages. */
#include "column/text/format.h"
#include "format/parquet/decode/metadata.h"
#include "format/parquet/rewrite.h"
#include "reseal.h"

/* Runs make a few bytes stand for any number of values, which are sound but slow. */
#define MOST_ROWS 4096
#define MOST_COLUMN_BYTES ((size_t)1 << 20)
#define MOST_CHUNKS 64

typedef bool chunk_fn(const pq_file *file, size_t group, size_t column, uint64_t seed);

/* The probe of INT96 columns in pq_file_open_input reads every row, which runs could make billions. */
static bool is_small(io_input *in) {
    pq_file *file;
    bool small = !pq_file_open(test_mem, in, &file, NULL);
    uint64_t bytes = 0;
    for (size_t group = 0; small && group < pq_file_groups(file); group++) {
        bytes += pq_row_group_decoded_bytes(file, group);
        small = bytes <= MOST_COLUMN_BYTES;
    }
    pq_file_free(file);
    return small;
}

static bool each_chunk(span input, bool as_input, chunk_fn *use) {
    uint64_t seed = fuzz_take_byte(&input);
    io_input *in;
    pq_file *file;
    fuzz_reseal_parquet(input);
    CHECK_OK(io_open_span(test_mem, input, &in, &test_error));
    as_input = as_input && is_small(in);
    bool opened = fuzz_ok((as_input ? pq_file_open_input : pq_file_open)(test_mem, in, &file, &test_error)),
         accepted = opened;
    size_t columns = opened ? pq_file_schema(file)->num_children : 0;
    for (size_t i = 0; opened && i < MIN(pq_file_groups(file) * columns, MOST_CHUNKS); i++) {
        if (pq_column_decoded_bytes(file, i / columns, i % columns) <= MOST_COLUMN_BYTES)
            accepted &= use(file, i / columns, i % columns, seed);
    }
    pq_file_free(file);
    io_close(in);
    return accepted;
}

/* The caller clears `out`. */
static bool read_rows(const pq_file *file, size_t group, size_t column, size_t skipped, size_t rows,
                      const uint8_t *keep, col_array *out) {
    pq_column *reader;
    CHECK_OK(col_init(test_mem, &pq_file_schema(file)->children[column], out, &test_error));
    bool read = fuzz_ok(pq_column_open(file, group, column, &reader, &test_error)) &&
                fuzz_ok(pq_column_skip(reader, skipped, &test_error)) &&
                fuzz_ok(pq_column_read(reader, rows, keep, out, &test_error));
    pq_column_free(reader);
    if (read) fuzz_use_array(out);
    return read;
}

static void check_equal(const col_array *got, const col_array *wanted) {
    assert_int_equal(got->length, wanted->length);
    for (size_t row = 0; row < got->length; row++) assert_true(col_rows_equal(got, row, wanted, row));
}

static bool read_chunk(const pq_file *file, size_t group, size_t column, uint64_t seed) {
    size_t rows = MIN(pq_row_group_rows(file, group), MOST_ROWS), skipped = rows * (seed % 4) / 4,
           one_in = 1 + seed / 4 % 16;
    uint8_t keep[MOST_ROWS + MEM_SLACK] = {0};
    col_array all, some;
    bool indexed = false;
    for (size_t row = skipped; row < rows; row++) keep[row] = test_random(&seed) % one_in == 0;
    for (size_t leaf = file->first_leaves[column]; leaf < file->first_leaves[column + 1]; leaf++)
        indexed |= file->groups[group].chunks[leaf].offset_index.size > 0;
    bool whole = read_rows(file, group, column, 0, rows, NULL, &all);
    /* An offset index may lie about where rows are, and only reading every page would show it. */
    if (read_rows(file, group, column, skipped, rows - skipped, keep + skipped, &some) && whole && !indexed) {
        CHECK_OK(col_retain(&all, keep, &test_error));
        check_equal(&some, &all);
    }
    col_clear(&all);
    col_clear(&some);
    for (int pages = 0; pages < 2; pages++) {
        pq_zones zones = {0};
        if (fuzz_ok(pq_column_zones(file, group, column, pages, &zones, &test_error))) {
            fuzz_use_array(&zones.min);
            fuzz_use_array(&zones.max);
        }
        pq_zones_clear(&zones);
    }
    return whole;
}

static bool write_chunk(const col_field *field, pq_chunk *chunk, buf *out) {
    const col_field schema = {.name = "", .kind = COL_STRUCT, .num_children = 1, .children = (col_field *)field};
    io_buf_output sink = io_output_to_buf(out);
    pq_writer *writer = NULL;
    bool written = fuzz_ok(pq_writer_open(test_mem, &schema, &sink.output, &writer, &test_error)) &&
                   fuzz_ok(pq_writer_add_row_group(writer, &chunk, &test_error)) &&
                   fuzz_ok(pq_writer_finish(writer, NULL, 0, &test_error));
    pq_writer_free(writer);
    return written;
}

static void check_rewritten(span bytes, const col_array *before, const pq_edits *edits) {
    col_array wanted, got;
    io_input *in;
    pq_file *file;
    CHECK_OK(col_init(test_mem, before->field, &wanted, &test_error));
    for (size_t row = 0, edit = 0; row < before->length; row++) {
        size_t source = edit < edits->count && edits->rows[edit] == row ? edits->sources[edit++] : row;
        if (source != PQ_EDIT_DELETE) CHECK_OK(col_append_range(&wanted, before, source, 1, &test_error));
    }
    CHECK_OK(col_append_range(&wanted, before, 0, edits->append_count, &test_error));
    CHECK_OK(io_open_span(test_mem, bytes, &in, &test_error));
    CHECK_OK(pq_file_open(test_mem, in, &file, &test_error));
    assert_int_equal(pq_file_rows(file), wanted.length);
    if (wanted.length) {
        assert_true(read_rows(file, 0, 0, 0, wanted.length, NULL, &got));
        check_equal(&got, &wanted);
        col_clear(&got);
    }
    col_clear(&wanted);
    pq_file_free(file);
    io_close(in);
}

/* Rows take the values of other rows. If the stored chunk could be read, the new one must hold just those edits. */
static bool rewrite_chunk(const pq_file *file, size_t group, size_t column, uint64_t seed) {
    size_t rows = pq_row_group_rows(file, group), one_in = seed % 2 ? 50 : 3;
    if (!rows || rows > MOST_ROWS) return true;
    const col_field *field = &pq_file_schema(file)->children[column];
    uint32_t edited[MOST_ROWS], sources[MOST_ROWS];
    col_array before;
    bool sound = read_rows(file, group, column, 0, rows, NULL, &before), deletes = seed / 2 % 2;
    if (!sound) {
        col_clear(&before);
        if (!read_rows(file, group, column, 0, 1, NULL, &before)) col_reset(&before);
    }
    pq_edits edits = {
        .rows = edited, .sources = sources, .values = &before, .append_count = MIN(seed / 4 % 3, before.length)};
    for (uint32_t row = 0; row < rows; row++) {
        if (test_random(&seed) % one_in) continue;
        edited[edits.count] = row;
        sources[edits.count++] =
            !before.length || (deletes && row % 2) ? PQ_EDIT_DELETE : (uint32_t)(test_random(&seed) % before.length);
    }
    pq_write_options options = {file->groups[group].chunks[file->first_leaves[column]].codec, 4096, 256,
                                .portable = column % 2, .codec_by_data = true};
    pq_chunk *chunk;
    buf bytes = {.mem = test_mem};
    bool rewritten =
        fuzz_ok(pq_chunk_rewrite(test_mem, &options, field, file, group, column, &edits, &chunk, NULL, &test_error)) &&
        write_chunk(field, chunk, &bytes);
    if (rewritten && sound) check_rewritten(buf_span(&bytes), &before, &edits);
    pq_chunk_free(chunk);
    buf_clear(&bytes);
    col_clear(&before);
    return rewritten;
}

static bool run_reader(span input) { return each_chunk(input, true, read_chunk); }
static bool run_rewriter(span input) { return each_chunk(input, false, rewrite_chunk); }

static void add_column(fuzz_seeds *seeds, const col_array *values, pq_codec codec, size_t page_rows) {
    pq_chunk *chunk;
    buf bytes = {.mem = test_mem};
    CHECK_OK(pq_chunk_encode(test_mem, &(pq_write_options){codec, 4096, page_rows, .portable = false}, values->field,
                             values, &chunk, &test_error));
    assert_true(write_chunk(values->field, chunk, &bytes));
    fuzz_add(seeds, FUZZ_HEAD((uint8_t)(seeds->spans.count * 7 / 2)), buf_span(&bytes));
    pq_chunk_free(chunk);
    buf_clear(&bytes);
}

/* Values that differ, so that they get no dictionary, and yet compress. */
static void add_distinct(fuzz_seeds *seeds, const char *type, const char *prefix, bool sorted) {
    col_array values;
    buf text = {.mem = test_mem};
    CHECK_OK(col_init(test_mem, sample_type(type), &values, &test_error));
    for (unsigned i = 0; i < 400; i++, text.size = 0) {
        buf_printf(&text, "%u%s", sorted ? 1000 + i : i * 7919 % 1009, prefix);
        CHECK_OK(i % 97 == 5 ? col_append_nulls(&values, 1, &test_error)
                             : col_parse_value(&values, buf_span(&text), &test_error));
    }
    add_column(seeds, &values, PQ_UNCOMPRESSED, 200);
    add_column(seeds, &values, PQ_SNAPPY, 200);
    buf_clear(&text);
    col_clear(&values);
}

static void seed(fuzz_seeds *out) {
    static const char *const foreign[] = {"small_coded",    "small_deltas", "small_lz4",
                                          "small_plain",    "small_snappy", "large_deltas",
                                          "large_fallback", "large_nested", "input/arrow_types"};
    static const pq_codec codecs[] = {PQ_SNAPPY, PQ_GZIP, PQ_ZSTD, PQ_LZ4_RAW};
    const col_array *rows = fuzz_rows();
    col_array repeated;
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        fuzz_add(out, FUZZ_HEAD((uint8_t)i), sample_file(arena_printf(&out->a, "data/parquet/%s.parquet", foreign[i])));
    for (size_t i = 0; i < rows->num_children; i++) {
        CHECK_OK(col_init(test_mem, rows->children[i].field, &repeated, &test_error));
        for (size_t copy = 0; copy < 30; copy++)
            CHECK_OK(col_append_range(&repeated, &rows->children[i], 0, rows->length, &test_error));
        add_column(out, &repeated, PQ_UNCOMPRESSED, 40);
        add_column(out, &rows->children[i], codecs[i % COUNT_OF(codecs)], 40);
        col_clear(&repeated);
    }
    for (int sorted = 0; sorted < 2; sorted++) {
        add_distinct(out, "string", " on the way", sorted);
        add_distinct(out, "int64", "", sorted);
        add_distinct(out, "double", ".5", sorted);
        add_distinct(out, "decimal(20,1)", ".5", sorted);
    }
}

const fuzz_target fuzz_parquet = {"parquet", run_reader, seed, 1500};
const fuzz_target fuzz_rewrite = {"rewrite", run_rewriter, seed, 500};
