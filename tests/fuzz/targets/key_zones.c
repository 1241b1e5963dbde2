/* A file of the cache of keys. */
#include "index/key_zones.h"

#include <xxhash.h>

#include "fuzz.h"

#define IDENTITY 0x1234567890ABCDEF
#define HEAD_BYTES 16
#define MOST_ROWS 2100
#define ROWS_PER_SEARCH 37

static const size_t row_counts[] = {1, 60, 1023, MOST_ROWS};

static const uint32_t *hashes_of_rows(void) {
    static uint32_t hashes[MOST_ROWS];
    for (uint32_t row = 0; row < MOST_ROWS; row++) hashes[row] = (row + 1) * 0x9E3779B1U;
    return hashes;
}

/* Gives each block that lies in the file the checksum of whatever it now holds. */
static void reseal(buf *file, size_t rows) {
    for (size_t block = 0; block <= rows / 1024; block++) {
        uint32_t ends[2];
        if (HEAD_BYTES + (block + 2) * sizeof *ends > file->size) return;
        memcpy(ends, file->data + HEAD_BYTES + block * sizeof *ends, sizeof ends);
        if (ends[1] > file->size || ends[1] < (uint64_t)ends[0] + sizeof(uint64_t)) continue;
        uint64_t sum = XXH3_64bits_withSeed(file->data + ends[0], ends[1] - ends[0] - sizeof sum, IDENTITY + block);
        memcpy(file->data + ends[1] - sizeof sum, &sum, sizeof sum);
    }
}

static bool run(span input) {
    uint8_t choice = fuzz_take_byte(&input);
    size_t rows = row_counts[choice / 2 % COUNT_OF(row_counts)];
    bool is_forged = choice % 2, accepted = true;
    const uint32_t *hashes = hashes_of_rows();
    buf file = {.mem = test_mem};
    io_input *in;

    buf_put_span(&file, input);
    if (is_forged) reseal(&file, rows);
    CHECK_OK(io_open_span(test_mem, buf_span(&file), &in, &test_error));
    for (size_t row = 0; accepted && row < rows; row += ROWS_PER_SEARCH) {
        uint8_t marks[KEY_ZONES] = {0};
        accepted = fuzz_ok(key_zones_search(test_mem, in, IDENTITY, rows, hashes + row, 1, marks, &test_error));
        if (accepted && !is_forged) assert_true(marks[row / key_zone_rows(rows)]);
    }
    io_close(in);
    buf_clear(&file);
    return accepted;
}

static void seed(fuzz_seeds *out) {
    for (size_t choice = 0; choice < 2 * COUNT_OF(row_counts); choice++) {
        buf file = {.mem = test_mem};
        CHECK_OK(key_zones_format(IDENTITY, hashes_of_rows(), row_counts[choice / 2], &file, &test_error));
        fuzz_add(out, FUZZ_HEAD((uint8_t)choice), buf_span(&file));
        buf_clear(&file);
    }
}

const fuzz_target fuzz_key_zones = {"key_zones", run, seed, 1500};
