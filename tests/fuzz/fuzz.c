#include "fuzz.h"

#include "column/text/format.h"
#include "reseal.h"

#define FORMATTED_ROWS 8
#define MOST_FORMATTED_BYTES ((size_t)1 << 20)

const fuzz_target *const fuzz_targets[] = {&fuzz_parquet,
                                           &fuzz_rewrite,
                                           &fuzz_snappy,
                                           &fuzz_avro,
                                           &fuzz_log,
                                           &fuzz_hfile,
                                           &fuzz_properties,
                                           &fuzz_timeline,
                                           &fuzz_csv,
                                           &fuzz_json,
                                           &fuzz_filter,
                                           &fuzz_time,
                                           &fuzz_s3,
                                           &fuzz_table,
                                           &fuzz_task,
                                           &fuzz_tombstones,
                                           &fuzz_key_zones,
                                           &fuzz_publish,
                                           &fuzz_registry,
                                           &fuzz_catalog,
                                           &fuzz_postgres,
                                           &fuzz_condition,
                                           NULL};

bool fuzz_run(const fuzz_target *target, span input) {
    uint8_t *copy = malloc(MAX(input.size, 1));
    if (!copy) abort();
    if (input.size) memcpy(copy, input.at, input.size);
    uint64_t live_bytes = mem_live_bytes(test_mem);
    bool accepted = target->run((span){copy, input.size});
    free(copy);
    assert_int_equal(mem_live_bytes(test_mem), live_bytes);
    return accepted;
}

bool fuzz_ok(parka_status rc) {
    if (rc == PARKA_NO_MEMORY) CHECK_OK(rc);
    if (rc) assert_true(*test_error.message);
    *test_error.message = 0;
    return !rc;
}

void fuzz_use_array(const col_array *array) {
    buf text = {.mem = test_mem};
    if (col_size_bytes(array) > MOST_FORMATTED_BYTES) return;
    check_layout(array);
    for (size_t row = 0; row < MIN(array->length, FORMATTED_ROWS); row++) format_json(&text, array, row);
    buf_clear(&text);
}

uint8_t fuzz_take_byte(span *in) {
    uint8_t byte = 0;
    cur_read(in, &byte, 1);
    return byte;
}

span fuzz_take_until(span *in, uint8_t stop) {
    const uint8_t *end = memchr(in->at, stop, in->size);
    span part = *in;
    cur_take(in, end ? (size_t)(end - in->at) : in->size, &part);
    fuzz_take_byte(in);
    return part;
}

const char *fuzz_take_text(arena *a, span *in, uint8_t stop) {
    span part = fuzz_take_until(in, stop);
    return arena_strndup(a, part.at, part.size);
}

void fuzz_add(fuzz_seeds *seeds, span head, span body) {
    buf whole = {.mem = test_mem};
    if (head.size + body.size > FUZZ_MOST_BYTES) return;
    buf_put_span(&whole, head);
    buf_put_span(&whole, body);
    span seed = {arena_adopt(&seeds->a, &whole), head.size + body.size};
    if (seeds->spans.count % 7 != 6) fuzz_drop_checksums(seed);
    VEC_PUSH(&seeds->spans, seed);
}

void fuzz_add_texts(fuzz_seeds *seeds, const char *const *texts, size_t count) {
    for (size_t i = 0; i < count; i++) fuzz_add(seeds, (span){0}, sample_bytes(texts[i]));
}

fuzz_seeds fuzz_seeds_of(const fuzz_target *target) {
    fuzz_seeds seeds = {.a.mem = test_mem, .spans.mem = test_mem};
    target->seed(&seeds);
    return seeds;
}

void fuzz_seeds_clear(fuzz_seeds *seeds) {
    arena_clear(&seeds->a);
    VEC_CLEAR(&seeds->spans);
}

const col_array *fuzz_rows(void) {
    static col_array rows;
    if (rows.field) return &rows;
    mem_pool *counted = test_mem;
    test_mem = mem_pool_new(0);
    rows = sample_column(
        "struct<b: boolean, i: int32, l: int64, f: float, d: double, m: decimal(9,2), w: decimal(38,10), day: date, "
        "t: time[us], ts: timestamp[us], x: fixed(2), s: string, y: binary, a: list<int64>, p: map<string, double>, "
        "r: struct<n: int32, z: list<string>>>",
        "[{'b': true, 'i': -7, 'l': 1, 'f': 1.5, 'd': -0.25, 'm': '12.50', 'w': '1.0000000001', 'day': '2024-02-29', "
        "'t': '12:30:00', 'ts': '2024-02-29T12:30:00', 'x': '00ff', 's': 'oslo', 'y': '0a', 'a': [1, null], "
        "'p': {'k': 1.5}, 'r': {'n': 1, 'z': ['a', '']}}, {}, "
        "{'b': false, 'i': 2147483647, 'l': -9000000000, 'f': 'NaN', 'd': 1e300, 'm': '-0.01', 'day': '0001-01-01', "
        "'ts': '1969-12-31T23:59:59.999999', 's': 'a \\u00e9, b%', 'y': '', 'a': [], 'p': {}, 'r': {}}]");
    test_mem = counted;
    return &rows;
}
