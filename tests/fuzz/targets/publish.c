/* What publishing stores: the head, the Iceberg view's memo in it, and a list of dead positions. */
#include "fuzz.h"
#include "publish/head.h"
#include "publish/iceberg/metadata.h"
#include "publish/slice/dead_rows.h"
#include "table/trips.h"
#include "util/encoding/wire.h"

enum { HEAD, ICEBERG_MEMO, DEAD_ROWS, KINDS };

static bool run_head(span input, arena *a) {
    pub_head head, back;
    buf printed = {.mem = test_mem};
    if (!fuzz_ok(pub_head_parse(input, a, &head, &test_error))) return false;

    pub_head_print(&head, &printed);
    span bytes = buf_span(&printed);
    assert_true(wire_unseal(&bytes));
    CHECK_OK(pub_head_parse(bytes, a, &back, &test_error));
    assert_int_equal(back.num_segments, head.num_segments);
    assert_int_equal(back.history.count, head.history.count);
    buf_clear(&printed);
    return true;
}

static bool run_dead_rows(span input) {
    uint32_t positions[UINT8_MAX];
    size_t count = fuzz_take_byte(&input);
    if (!dead_rows_parse(input, count, positions)) return false;
    for (size_t i = 1; i < count; i++) assert_true(positions[i - 1] < positions[i]);
    return true;
}

static bool run(span input) {
    arena a = {.mem = test_mem};
    iceberg_metadata metadata;
    bool accepted;
    switch (fuzz_take_byte(&input) % KINDS) {
    case HEAD: accepted = run_head(input, &a); break;
    case ICEBERG_MEMO: accepted = fuzz_ok(iceberg_metadata_recall(input, &a, &metadata, &test_error)); break;
    default: accepted = run_dead_rows(input);
    }
    arena_clear(&a);
    return accepted;
}

static void seed(fuzz_seeds *out) {
    arena a = {.mem = test_mem};
    buf stored = {.mem = test_mem};
    trips_table t;
    pub_head head;
    trips_create(&t, PARKA_TABLE_MOR, false, 1);
    CHECK_OK(
        parka_table_publish(t.table, &(parka_publish_options){.version = 1, .formats = "iceberg,delta"}, &test_error));
    for (int64_t ts = 1; ts < 3; ts++) {
        CHECK_OK(trips_write(t.table, PARKA_UPSERT, TRIPS({1, ts, "oslo", 10, false}, {ts + 1, 1, "oslo", 20, false}),
                             NULL, &test_error));
    }
    CHECK_OK(store_read(t.table->env.store, PUB_HEAD_KEY, &stored, &test_error));
    span bytes = buf_span(&stored);
    assert_true(wire_unseal(&bytes));
    CHECK_OK(pub_head_parse(bytes, &a, &head, &test_error));

    fuzz_add(out, FUZZ_HEAD(HEAD), bytes);
    fuzz_add(out, FUZZ_HEAD(ICEBERG_MEMO), head.commits_of[PUB_ICEBERG].memo.bytes);
    fuzz_add(out, FUZZ_HEAD(DEAD_ROWS, 3), FUZZ_HEAD(0, 5, 0x80, 1));
    trips_destroy(&t);
    buf_clear(&stored);
    arena_clear(&a);
}

const fuzz_target fuzz_publish = {"publish", run, seed, 1500};
