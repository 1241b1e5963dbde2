/* HFiles, and their values as each kind of record of the metadata table. A first byte of 1 stands for a bare value. */
#include "format/hfile/reader.h"
#include "format/hfile/writer.h"
#include "format/log/block.h"
#include "index/bloom_read.h"
#include "metadata/records/secondary.h"
#include "metadata/records/stats_values.h"
#include "tables.h"

#define MOST_ROWS 64
#define SEED_ROWS 6

static const avro_schema *our_schema(void) {
    static arena lasting;
    static const avro_schema *schema;
    if (!lasting.mem) {
        lasting.mem = mem_pool_new(0);
        CHECK_OK(avro_schema_parse(&lasting, span_of_text(mdt_schema_json), &schema, &test_error));
    }
    return schema;
}

static void use_stats(const mdt_stats *stats) {
    static const col_field types[] = {{"a", .kind = COL_INT32},
                                      {"b", .kind = COL_INT64},
                                      {"c", .kind = COL_DOUBLE},
                                      {"d", .kind = COL_STRING},
                                      {"e", .kind = COL_DATE},
                                      {"f", .kind = COL_TIMESTAMP, .unit = COL_MICROS},
                                      {"g", .kind = COL_DECIMAL, .precision = 9, .scale = 2}};
    buf formatted = {.mem = test_mem};
    mdt_stats_write(MDT_COLUMN_STATS, stats, &formatted);
    buf_clear(&formatted);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        col_array pair;
        CHECK_OK(col_init(test_mem, &types[i], &pair, &test_error));
        if (fuzz_ok(mdt_stats_trusted_bounds(stats, &pair, &test_error))) fuzz_use_array(&pair);
        col_clear(&pair);
    }
}

static bool read_record(const avro_schema *schema, span bytes) {
    const mdt_value twice[] = {{schema, false, bytes}, {schema, false, bytes}};
    mdt_entries entries = {.mem = test_mem};
    mdt_stats stats;
    mdt_location location;
    bool read = fuzz_ok(mdt_entries_read((mdt_values){2, twice}, &entries, &test_error));
    VEC_CLEAR(&entries);
    if (fuzz_ok(mdt_stats_fold((mdt_values){2, twice}, &stats, &test_error))) use_stats(&stats);

    mdt_bloom bloom;
    bool is_live;
    read |= fuzz_ok(mdt_secondary_read(twice, &is_live, &test_error));
    if (fuzz_ok(mdt_bloom_read(twice, &bloom, &test_error)))
        (void)bloom_decoded_may_hold(bloom.type, bloom.text, bloom.instant);
    return fuzz_ok(mdt_location_read(twice, &location, &test_error)) || read;
}

/* Any bytes, taken as a record key, come back from an entry of a secondary index; and any can be taken apart as one. */
static void use_as_entry(span key) {
    buf entry = {.mem = test_mem}, record_key = entry;
    mdt_secondary_key(NULL, 0, key, &entry);
    mdt_secondary_record_key(buf_span(&entry), &record_key);
    assert_true(span_equal(buf_span(&record_key), key));
    mdt_secondary_record_key(key, &record_key);
    buf_clear(&entry);
    buf_clear(&record_key);
}

static bool read_file(const hfile *file, arena *a) {
    const avro_schema *schema = our_schema();
    hfile_cursor row = hfile_cursor_of(file), probe = row;
    span json;
    bool found;
    if (hfile_info(file, "schema", &json) && !fuzz_ok(avro_schema_parse(a, json, &schema, &test_error))) return false;
    bool read = fuzz_ok(hfile_seek(&row, (span){0}, &test_error));
    for (size_t i = 0; read && row.valid && i < MOST_ROWS; i++) {
        read_record(schema, row.value);
        use_as_entry(row.key);
        read = fuzz_ok(hfile_find(&probe, row.key, &found, &test_error)) && fuzz_ok(hfile_next(&row, &test_error));
    }
    hfile_cursor_clear(&row);
    hfile_cursor_clear(&probe);
    return read;
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    hfile *file;
    if (fuzz_take_byte(&input) == 1) return read_record(our_schema(), input);
    bool read = fuzz_ok(hfile_open_span(test_mem, input, &file, &test_error)) && read_file(file, &a);
    hfile_free(file);
    arena_clear(&a);
    return read;
}

/* Adds the file, and its first rows bare and in a file without gzip, where a mutation reaches them. */
static void add_hfile(fuzz_seeds *seeds, const char *key, span bytes) {
    buf plain = {.mem = test_mem};
    io_buf_output sink = io_output_to_buf(&plain);
    hfile *file;
    hfile_writer *writer;
    span schema;
    fuzz_add(seeds, FUZZ_HEAD(0), bytes);
    CHECK_OK(hfile_open_span(test_mem, bytes, &file, &test_error));
    CHECK_OK(hfile_writer_new(test_mem, &sink.output, (hfile_options){.block_bytes = 100}, &writer, &test_error));
    hfile_cursor row = hfile_cursor_of(file);
    CHECK_OK(hfile_seek(&row, (span){0}, &test_error));
    for (size_t i = 0; row.valid && i < SEED_ROWS; i++) {
        fuzz_add(seeds, FUZZ_HEAD(1), row.value);
        CHECK_OK(hfile_write_row(writer, row.key, row.value, &test_error));
        CHECK_OK(hfile_next(&row, &test_error));
    }
    if (strstr(key, "stats") && hfile_info(file, "schema", &schema))
        CHECK_OK(hfile_write_info(writer, "schema", schema, &test_error));
    CHECK_OK(hfile_writer_finish(writer, NULL, &test_error));
    fuzz_add(seeds, FUZZ_HEAD(0), buf_span(&plain));
    hfile_cursor_clear(&row);
    hfile_writer_free(writer);
    hfile_free(file);
    buf_clear(&plain);
}

static void add_files(fuzz_seeds *seeds, const char *key, span bytes) {
    log_block block;
    if (text_ends(key, ".hfile")) add_hfile(seeds, key, bytes);
    for (uint64_t offset = 0; strstr(key, ".log.") && offset < bytes.size;) {
        CHECK_OK(log_block_next(bytes, &offset, &block, &test_error));
        if (block.type == LOG_HFILE) add_hfile(seeds, key, block.content);
    }
}

static void seed(fuzz_seeds *out) {
    static const char *const parts[] = {".hfile", "metadata/files/.files", "metadata/column_stats/.col",
                                        "metadata/record_index/.record"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) fuzz_each_file(parts[i], 2, add_files, out);
}

const fuzz_target fuzz_hfile = {"hfile", run, seed, 3000};
