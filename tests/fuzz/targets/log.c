/* An input is a byte that picks the ordering type, a block's type, and that block's content; or with LOG_CORRUPT for
 * the type a whole log file, whose sizes leave a mutation less room. */
#include "format/log/data.h"
#include "format/log/delete.h"
#include "format/log/targets.h"
#include "reseal.h"
#include "tables.h"

#define MOST_ROWS 4096
#define MOST_COLUMNS 32
#define BASE_NAME "base.parquet"

static col_field ORDERINGS[] = {{"a", .kind = COL_INT64, .nullable = true},
                                {"b", .kind = COL_STRING, .nullable = true},
                                {"c", .kind = COL_DECIMAL, .nullable = true, .precision = 9, .scale = 2},
                                {"d", .kind = COL_TIMESTAMP, .nullable = true, .unit = COL_NANOS},
                                {"e", .kind = COL_DATE, .nullable = true},
                                {"f", .kind = COL_FLOAT, .nullable = true},
                                {"g", .kind = COL_FIXED, .nullable = true, .width = 2},
                                {"h", .kind = COL_BOOL, .nullable = true}};

static bool read_deletes(const log_block *block, uint8_t choice) {
    static const col_field key = {.name = "key", .kind = COL_STRING};
    size_t first = choice % COUNT_OF(ORDERINGS);
    col_field type = {
        .name = "", .kind = COL_STRUCT, .children = ORDERINGS + first, .num_children = choice == 8 ? 2 : 1};
    col_array keys, ordering;
    CHECK_OK(col_init(test_mem, &key, &keys, &test_error));
    CHECK_OK(col_init(test_mem, &type, &ordering, &test_error));
    bool read = fuzz_ok(log_deletes_read(block, &keys, &ordering, &test_error));
    if (read) {
        assert_int_equal(keys.length, ordering.length);
        fuzz_use_array(&keys);
        fuzz_use_array(&ordering);
    }
    col_clear(&keys);
    col_clear(&ordering);
    return read;
}

static void read_targets(const log_data *data) {
    uint32_t positions[MOST_ROWS];
    buf note = {.mem = test_mem};
    bool found;
    if (fuzz_ok(log_data_note(data, LOG_TARGETS_KEY, &note, &found, &test_error)) && found &&
        fuzz_ok(log_targets_parse(test_mem, buf_span(&note), BASE_NAME, 1000, positions, log_data_rows(data), &found,
                                  &test_error))) {
        for (size_t i = 0; found && i < log_data_rows(data); i++) assert_true(positions[i] < 1000);
    }
    buf_clear(&note);
}

static bool read_rows(const log_block *block, uint8_t choice) {
    log_data *data;
    size_t numbers[MOST_COLUMNS], count = 0;
    col_array columns[MOST_COLUMNS];
    if (!fuzz_ok(log_data_open(test_mem, block, &data, &test_error))) return false;
    for (size_t i = choice % 2; i < MIN(log_data_schema(data)->num_children, MOST_COLUMNS); i += 1 + choice % 2)
        numbers[count++] = i;
    bool read =
        log_data_rows(data) <= MOST_ROWS && fuzz_ok(log_data_read(data, numbers, count, NULL, columns, &test_error));
    for (size_t i = 0; read && i < count; i++) {
        assert_int_equal(columns[i].length, log_data_rows(data));
        fuzz_use_array(&columns[i]);
        col_clear(&columns[i]);
    }
    if (read) read_targets(data);
    log_data_free(data);
    return read;
}

static bool read_block(const log_block *block, uint8_t choice) {
    return block->type == LOG_DELETE ? read_deletes(block, choice)
                                     : block->type == LOG_COMMAND || read_rows(block, choice);
}

/* The two ways of cutting a file must agree wherever the quick one answers. */
static bool read_file(span file, uint8_t choice) {
    arena a = {.mem = test_mem};
    log_block_list listed = {.mem = test_mem};
    io_input *in;
    log_block block;
    bool read = true;
    fuzz_reseal_log(file);
    CHECK_OK(io_open_span(test_mem, file, &in, &test_error));
    CHECK_OK(log_blocks_list(in, &a, &listed, &test_error));
    for (uint64_t offset = 0, i = 0; offset < file.size; i++) {
        bool cut = fuzz_ok(log_block_next(file, &offset, &block, &test_error));
        if (listed.count) {
            assert_true(cut && i < listed.count);
            const log_block *other = listed.at + i;
            assert_true(other->type == block.type && other->content.size == block.content.size);
            if (choice % 4 >= 2) block = *other;
        }
        read &= cut && read_block(&block, choice);
        if (!cut) break;
    }
    io_close(in);
    VEC_CLEAR(&listed);
    arena_clear(&a);
    return read;
}

static bool run(span input) {
    uint8_t choice = fuzz_take_byte(&input);
    log_block block = {.type = fuzz_take_byte(&input) % (LOG_CDC + 1)};
    if (block.type == LOG_CORRUPT) return read_file(input, choice);
    if (block.type != LOG_DELETE) block.header[LOG_KEY_SCHEMA] = fuzz_take_until(&input, 0);
    if (block.type == LOG_PARQUET) fuzz_reseal_parquet(input);
    if (block.type != LOG_DELETE) {
        block.content = input;
        return read_block(&block, choice);
    }
    buf content = {.mem = test_mem}; /* A delete block's size is put right. */
    buf_put_be32(&content, fuzz_take_byte(&input));
    buf_put_be32(&content, (uint32_t)input.size);
    buf_put_span(&content, input);
    block.content = buf_span(&content);
    bool read = read_block(&block, choice);
    buf_clear(&content);
    return read;
}

static void add_file(fuzz_seeds *seeds, const char *key, span file) {
    log_block block;
    buf head = {.mem = test_mem};
    fuzz_add(seeds, FUZZ_HEAD((uint8_t)strlen(key), LOG_CORRUPT), file);
    for (uint64_t offset = 0; offset < file.size; head.size = 0) {
        CHECK_OK(log_block_next(file, &offset, &block, &test_error));
        buf_put_span(&head, FUZZ_HEAD(0, (uint8_t)block.type));
        if (block.type == LOG_DELETE) {
            buf_put_byte(&head, block.content.at[3]);
            block.content = (span){block.content.at + 8, block.content.size - 8};
        } else {
            buf_put_span(&head, block.header[LOG_KEY_SCHEMA]);
            buf_put_byte(&head, 0);
        }
        fuzz_add(seeds, buf_span(&head), block.content);
    }
    buf_clear(&head);
}

#define MODEL "org.apache.hudi.common.model."
#define KRYO(choice, value)                                                                                            \
    choice "%01%02%01%00[L" MODEL "DeleteRecord%bb%01%02%01%01" MODEL "DeleteRecor%e4%01%01%02" MODEL                  \
           "HoodieKe%f9%01%01par%f4%01k%b0" value

static void seed(fuzz_seeds *out) {
    static const char *const deletes[] = {
        KRYO("%00", "%09%0a"),
        KRYO("%01", "%03%01lat%e5"),
        KRYO("%02", "%01%03java.math.BigDecima%ec%01%03%fb%1e%04"),
        KRYO("%03", "%01%03java.time.Instan%f4%01%05%07"),
        KRYO("%03", "%01%03java.sql.Timestam%f0%01%05"),
        KRYO("%04", "%01%03java.time.LocalDat%e5%01%e8%0f%02%1d"),
        KRYO("%04", "%01%03java.sql.Dat%e5%01%05"),
        KRYO("%05", "%04%3f%c0%00%00"),
        "%00%01%01%01%00[L" MODEL "HoodieKey%bb%01%03%01%01" MODEL "HoodieKe%f9%01%01par%f4%01%83%c3%a9a%01%01%03",
        "%08%01%03%02%02%02b%02%02x%18%02%04%06%0a%0e%02x%00%00",
    };
    fuzz_add_texts(out, deletes, COUNT_OF(deletes));
    fuzz_each_file(".log.", 2, add_file, out);

    const col_array *rows = fuzz_rows();
    buf note = {.mem = test_mem}, file = note;
    pq_write_options options = {.codec = PQ_UNCOMPRESSED, .page_bytes = 4096, .page_rows = 256};
    CHECK_OK(log_targets_format(BASE_NAME, (const uint32_t[]){7, 900, 2}, rows->length, &note, &test_error));
    CHECK_OK(log_data_write(LOG_PARQUET, "1", (span){0}, rows, &(pq_key_value){LOG_TARGETS_KEY, buf_span(&note)},
                            &options, NULL, &file, &test_error));
    add_file(out, "", buf_span(&file));
    buf_clear(&note);
    buf_clear(&file);
}

const fuzz_target fuzz_log = {"log", run, seed, 1000};
