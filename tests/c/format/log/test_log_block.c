#include "format/log/block.h"
#include "sample.h"

#define U32(byte) "%00%00%00" byte
#define U64(byte) "%00%00%00%00%00%00%00" byte
/* Says that the instant is "t1", and has a key from the future. */
#define BLOCK(version, type, content_size)                                                                             \
    "#HUDI#" U64("%36") U32(version) U32(type) U32("%02") U32("%00") U32("%02") "t1" U32("%63")                        \
        U32("%01") "?" U64(content_size) "abc" U32("%00") U64("%3c")

static void add_block(buf *file, const char *instant, const char *content) {
    log_block_write(file, &(log_block){LOG_AVRO, .header = {span_of_text(instant)}, .content = span_of_text(content)});
}

/* Each block's instant, after a ! if it is torn. */
static parka_status list_blocks(span file, const char *wanted) {
    buf listing = {.mem = test_mem};
    parka_status rc = PARKA_OK;
    for (uint64_t offset = 0; offset < file.size;) {
        log_block block;
        uint64_t before = offset;
        TRY_DONE(log_block_next(file, &offset, &block, &test_error));
        assert_true(block.offset_bytes == before && offset > before && offset <= file.size);
        buf_put_text(&listing, block.type == LOG_CORRUPT ? " !" : " ");
        buf_put_span(&listing, block.header[LOG_KEY_INSTANT]);
    }
    if (wanted) assert_string_equal(buf_text(&listing), wanted);
done:
    buf_clear(&listing);
    return rc;
}

static parka_status list_any(span file) { return list_blocks(file, NULL); }

static void a_block_is_cut_into_its_parts(void **state) {
    (void)state;
    log_block block;
    uint64_t offset = 0;
    span file = sample_bytes(BLOCK("%01", "%06", "%03"));
    CHECK_OK(log_block_next(file, &offset, &block, &test_error));
    assert_int_equal(offset, file.size);
    assert_int_equal(block.type, LOG_CDC);
    assert_true(span_is(block.header[LOG_KEY_INSTANT], "t1") && span_is(block.content, "abc"));
    assert_int_equal(block.header[LOG_KEY_SCHEMA].size, 0);
}

static void written_blocks_have_hudis_framing(void **state) {
    (void)state;
    buf file = {.mem = test_mem};
    add_block(&file, "t1", "abc");
    check_bytes(buf_span(&file), sample_bytes("#HUDI#" U64("%4b") U32("%01") U32("%03") U32("%02") U32("%03")
                                                  U32("%16") "parka:ef56002c352441c2" U32("%00")
                                                      U32("%02") "t1" U64("%03") "abc" U32("%00") U64("%51")));
    buf_clear(&file);
}

static void whole_blocks_that_cannot_be_read_are_errors(void **state) {
    (void)state;
    CHECK_FAILS(list_any(sample_bytes(BLOCK("%02", "%03", "%03"))), PARKA_UNSUPPORTED, "log format version 2");
    CHECK_FAILS(list_any(sample_bytes(BLOCK("%01", "%07", "%03"))), PARKA_UNSUPPORTED, "log block type 7");
    CHECK_FAILS(list_any(sample_bytes(BLOCK("%01", "%03", "%04"))), PARKA_CORRUPT, "at byte 0: its parts");
    sweep_damage(list_any, sample_bytes(BLOCK("%01", "%03", "%03") BLOCK("%01", "%01", "%03")));
}

static void a_block_torn_anywhere_costs_only_itself(void **state) {
    (void)state;
    const size_t through_instant = 66, whole = 89;
    for (size_t kept = 1; kept < whole; kept++) {
        buf file = {.mem = test_mem};
        add_block(&file, "t1", "abc");
        add_block(&file, "t2", "abc");
        file.size = whole + kept;
        CHECK_OK(list_blocks(buf_span(&file), kept < through_instant ? " t1 !" : " t1 !t2"));
        add_block(&file, "t3", "abc");
        CHECK_OK(list_blocks(buf_span(&file), kept < through_instant ? " t1 ! t3" : " t1 !t2 t3"));
        buf_clear(&file);
    }
}

static void a_later_block_cannot_stand_in_for_a_torn_tail(void **state) {
    (void)state;
    buf file = {.mem = test_mem};
    add_block(
        &file, "t1",
        "long enough to lose as many bytes as the next block has with its checksums, and to hold the magic: #HUDI#.");
    size_t whole = file.size;
    CHECK_OK(list_blocks(buf_span(&file), " t1"));
    file.size -= 89;
    add_block(&file, "t2", "abc");
    assert_int_equal(file.size, whole);
    CHECK_OK(list_blocks(buf_span(&file), " !t1 t2"));

    file.size = 0;
    add_block(&file, "t1", "torn after #HUDI# in its data");
    file.size -= 14;
    add_block(&file, "t2", "abc");
    CHECK_OK(list_blocks(buf_span(&file), " !t1 ! t2"));
    buf_clear(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_block_is_cut_into_its_parts),
        TEST(written_blocks_have_hudis_framing),
        TEST(whole_blocks_that_cannot_be_read_are_errors),
        TEST(a_block_torn_anywhere_costs_only_itself),
        TEST(a_later_block_cannot_stand_in_for_a_torn_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
