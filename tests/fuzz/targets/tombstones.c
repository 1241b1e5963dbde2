/* A file of tombstones, and the list of such files that a commit notes. */
#include "fuzz.h"
#include "index/tombstone_file.h"
#include "table/files/tombstone_list.h"
#include "util/digest/checksum.h"
#include "util/vec.h"

enum { LIST, FILE_AS_IT_IS, FILE_RESEALED, KINDS };

#define SPOILT_TAG "XRKA" /* What a seed has in place of each checksum's tag. */
#define SEED_ENTRIES 150
#define MOST_WANTED 16

static bool run_list(span input) {
    arena a = {.mem = test_mem};
    tombstone_list list, back;
    bool accepted = fuzz_ok(tombstone_list_parse(fuzz_take_text(&a, &input, 0), &a, &list, &test_error));
    if (accepted) {
        CHECK_OK(tombstone_list_parse(tombstone_list_print(&list, &a), &a, &back, &test_error));
        assert_int_equal(back.count, list.count);
        assert_int_equal(back.since, list.since);
    }
    arena_clear(&a);
    return accepted;
}

typedef VEC(tombstone) key_list;

static parka_status note_key(void *keys, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)wanted;
    key_list *noted = keys;
    if (noted->count < MOST_WANTED) VEC_PUSH(noted, *entry);
    return VEC_STATUS(noted, err);
}

static parka_status check_key(void *keys, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)err;
    assert_int_equal(entry->key.low, ((key_list *)keys)->at[wanted].key.low);
    return PARKA_OK;
}

static bool run_file(span input) {
    key_list keys = {.mem = test_mem};
    tombstone_file file;
    io_input *in;
    CHECK_OK(io_open_span(test_mem, input, &in, &test_error));
    bool accepted = fuzz_ok(tombstone_file_open(test_mem, in, &file, &test_error)) &&
                    fuzz_ok(tombstone_file_scan(&file, 0, UINT64_MAX, note_key, &keys, &test_error)) &&
                    fuzz_ok(tombstone_file_search(&file, keys.at, keys.count, check_key, &keys, &test_error));
    if (accepted) tombstone_file_cleared(&file, 1);
    tombstone_file_close(&file);
    VEC_CLEAR(&keys);
    return accepted;
}

/* Each part of a file starts where the checksum of the one before ends. */
static bool run_resealed(span input) {
    buf bytes = {.mem = test_mem};
    for (const uint8_t *tag; input.size && (tag = memmem(input.at, input.size, SPOILT_TAG, strlen(SPOILT_TAG)));) {
        size_t start = bytes.size;
        span part = {0};
        cur_take(&input, (size_t)(tag - input.at), &part);
        buf_put_span(&bytes, part);
        checksum_put(&bytes, start);
        cur_take(&input, MIN(input.size, CHECKSUM_BYTES), &part);
    }
    bool accepted = run_file(buf_span(&bytes));
    buf_clear(&bytes);
    return accepted;
}

static bool run(span input) {
    unsigned kind = fuzz_take_byte(&input) % KINDS;
    return kind == LIST ? run_list(input) : kind == FILE_RESEALED ? run_resealed(input) : run_file(input);
}

static void seed_file(fuzz_seeds *out, uint64_t count) {
    buf bytes = {.mem = test_mem};
    tombstone_clears clears = {.mem = test_mem};
    io_buf_output output = io_output_to_buf(&bytes);
    tombstone_writer writer = tombstone_writer_begin(test_mem, &output.output, count);
    for (uint64_t i = 0; i < count; i++) {
        tombstone entry = {{UINT64_MAX / count * i, i * 0x9E3779B97F4A7C15}, 1, 7, i % 3, span_of_text("order")};
        CHECK_OK(tombstone_writer_add(&writer, &entry, &test_error));
    }
    VEC_PUSH(&clears, (tombstone_clear){1, 5});
    CHECK_OK(tombstone_writer_finish(&writer, &clears, &test_error));

    fuzz_add(out, FUZZ_HEAD(FILE_RESEALED), buf_span(&bytes));
    tombstone_writer_clear(&writer);
    VEC_CLEAR(&clears);
    buf_clear(&bytes);
}

static void seed(fuzz_seeds *out) {
    fuzz_add(out, FUZZ_HEAD(LIST), span_of_text("3 0 20250214100000123:12:20250214100000123 20250214100000:1:7"));
    seed_file(out, 2);
    seed_file(out, SEED_ENTRIES);
}

const fuzz_target fuzz_tombstones = {"tombstones", run, seed, 1500};
