#include "format/log/data.h"
#include "sample.h"

#define MOST_COLUMNS 40

/* An Avro block of every type, written by Spark: the first log file of the golden table mor_all_types. */
static log_block spark_block(void) {
    log_block block;
    CHECK_OK(log_block_next(sample_file("golden/all_types.avro_block"), &(uint64_t){0}, &block, &test_error));
    return block;
}

typedef struct {
    log_data *data;
    col_array columns[MOST_COLUMNS], batch;
} rows;

static parka_status read_all(const log_block *block, rows *out) {
    size_t all[MOST_COLUMNS];
    TRY(log_data_open(test_mem, block, &out->data, &test_error));
    const col_field *schema = log_data_schema(out->data);
    size_t count = MIN(schema->num_children, MOST_COLUMNS);
    for (size_t i = 0; i < count; i++) all[i] = i;
    out->batch = (col_array){.field = schema,
                             .length = log_data_rows(out->data),
                             .values.mem = test_mem,
                             .children = out->columns,
                             .num_children = count};
    return log_data_read(out->data, all, count, NULL, out->columns, &test_error);
}

static void rows_clear(rows *self) {
    for (size_t i = 0; i < MOST_COLUMNS; i++) col_clear(&self->columns[i]);
    log_data_free(self->data);
}

static log_block cached;

static parka_status read_content(span content) {
    log_block block = cached;
    rows read = {0};
    block.content = content;
    parka_status rc = read_all(&block, &read);
    rows_clear(&read);
    return rc;
}

static void check_first_rows(const col_array *column, const char *wanted) {
    col_array first;
    CHECK_OK(col_init(test_mem, column->field, &first, &test_error));
    CHECK_OK(col_append_range(&first, column, 0, 2, &test_error));
    CHECK_ROWS(&first, wanted);
    col_clear(&first);
}

/* The values are those that fastavro reads. */
static void sparks_block_is_read_by_column(void **state) {
    (void)state;
    static const char *const CASES[][2] = {
        {"route", "[[],[{'x':2.0,'tags':[]},{'x':null,'tags':['c']}]]"},
        {"_hoodie_record_key", "['16','45']"},
        {"dec18", "[-0.000001,null]"},
        {"moment", "[null,'2262-04-12T00:00:00.000001Z']"},
        {"f64", "[-0.0,'NaN']"},
        {"counts", "[{'a':null},{'a':null}]"},
    };
    log_block block = spark_block();
    log_data *data;
    size_t numbers[COUNT_OF(CASES)];
    col_array columns[COUNT_OF(CASES)];
    CHECK_OK(log_data_open(test_mem, &block, &data, &test_error));
    for (size_t i = 0; i < COUNT_OF(CASES); i++) numbers[i] = col_field_find(log_data_schema(data), CASES[i][0]);
    CHECK_OK(log_data_read(data, numbers, COUNT_OF(CASES), NULL, columns, &test_error));
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_int_equal(columns[i].length, log_data_rows(data));
        check_first_rows(&columns[i], CASES[i][1]);
        col_clear(&columns[i]);
    }
    log_data_free(data);
}

static void written_blocks_hold_the_same_rows(void **state) {
    (void)state;
    static const log_block_type TYPES[] = {LOG_AVRO, LOG_CDC, LOG_PARQUET};
    log_block spark = spark_block(), block;
    pq_write_options options = pq_write_defaults();
    buf file = {.mem = test_mem};
    rows original = {0};
    uint64_t offset = 0;
    CHECK_OK(read_all(&spark, &original));
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        rows back = {0};
        CHECK_OK(log_data_write(TYPES[i], "t1", spark.header[LOG_KEY_SCHEMA], &original.batch, NULL, &options, NULL,
                                &file, &test_error));
        CHECK_OK(log_block_next(buf_span(&file), &offset, &block, &test_error));
        assert_true(block.type == TYPES[i] && span_is(block.header[LOG_KEY_INSTANT], "t1"));
        if (block.type != LOG_PARQUET) check_bytes(block.content, spark.content);
        CHECK_OK(read_all(&block, &back));
        assert_true(col_same_type(back.batch.field, original.batch.field));
        assert_int_equal(back.batch.length, original.batch.length);
        for (size_t row = 0; row < back.batch.length; row++)
            assert_true(col_rows_equal(&back.batch, row, &original.batch, row));
        rows_clear(&back);
    }
    cached = block;
    sweep_allocations(read_content, block.content);
    rows_clear(&original);
    buf_clear(&file);
}

static void versions_and_counts_are_checked(void **state) {
    (void)state;
    cached = (log_block){LOG_AVRO, .header[LOG_KEY_SCHEMA] = span_of_text(sample_json(
                                       "{'type':'record','name':'r','fields':[{'name':'a','type':'int'}]}"))};
    CHECK_OK(read_content(sample_bytes("%00%00%00%01%00%00%00%01%00%00%00%01%02")));
    CHECK_OK(read_content(sample_bytes("%00%00%00%02%00%00%00%00")));
    CHECK_FAILS(read_content(sample_bytes("%00%00%00%04%00%00%00%00")), PARKA_UNSUPPORTED, "version 4");
    CHECK_FAILS(read_content(sample_bytes("%00%00%00%03%00%00%00%00%00%00%00%01%02")), PARKA_CORRUPT, "more records");
    CHECK_FAILS(read_content(sample_bytes("%00%00%00%03%7f%00%00%00")), PARKA_CORRUPT, "too short");
    cached.type = LOG_HFILE;
    CHECK_FAILS(read_content(sample_bytes("")), PARKA_CORRUPT, "HFile");
}

static void damage_and_lack_of_memory_are_errors(void **state) {
    (void)state;
    cached = spark_block();
    sweep_damage(read_content, cached.content);
    sweep_allocations(read_content, cached.content);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(sparks_block_is_read_by_column),
        TEST(written_blocks_hold_the_same_rows),
        TEST(versions_and_counts_are_checked),
        TEST(damage_and_lack_of_memory_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
