/* Chooses encodings from a sample, so that no time goes into a dictionary that is then thrown away. */
#include <xxhash.h>

#include "format/parquet/encode/dictionary.h"
#include "format/parquet/encode/kernels.h"
#include "format/parquet/encode/values.h"

#define SAMPLE ((size_t)1024)
#define STRETCHES ((size_t)16)
#define HASHED_BYTES 1024      /* Of each sampled value. */
#define DELTA_HEADER_BITS 0.25 /* What the headers of blocks add to each delta. */
#define DELTA_MOST_SHARE 0.8   /* Deltas are slower to read, so they must be this much smaller than plain values. */

/* The sample is the same each time, so that the same values give the same file. */
static size_t random_row(uint64_t *state, size_t rows) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(((unsigned __int128)*state * rows) >> 64);
}

/* Chao's estimator: the values seen once, against those seen twice, tell how many were missed. */
static double estimate_distinct(const col_array *array) {
    uint32_t hashes[2 * SAMPLE] = {0};
    uint16_t counts[2 * SAMPLE] = {0};
    pq_dense values = pq_dense_view(array, 0, array->length);
    bool all = array->length <= SAMPLE;
    uint64_t state = 1;
    size_t seen[SAMPLE + 1] = {0}; /* seen[n]: how many values came up more than n times. */
    for (size_t i = 0; i < MIN(array->length, SAMPLE); i++) {
        size_t row = all ? i : random_row(&state, array->length);
        if (col_is_null(array, row)) continue;
        span value = pq_dense_at(&values, row);
        uint32_t hash = (uint32_t)XXH3_64bits(value.at, MIN(value.size, HASHED_BYTES));
        size_t slot = hash % COUNT_OF(hashes);
        while (counts[slot] && hashes[slot] != hash) slot = (slot + 1) % COUNT_OF(hashes);
        hashes[slot] = hash;
        seen[counts[slot]++]++;
    }

    double once = (double)(seen[0] - seen[1]);
    double twice = (double)(seen[1] - seen[2]);
    return (double)seen[0] + (all ? 0 : once * (once - 1) / (2 * (twice + 1)));
}

/* The bits that a value takes as a delta, from a few stretches of a miniblock each. */
static double delta_bits(const col_array *array) {
    bool wide = col_value_width(array->field) == 8;
    unsigned total = 0;
    for (size_t s = 0; s < STRETCHES; s++) {
        pq_range steps = {INT64_MAX, INT64_MIN};
        uint64_t last = 0;
        size_t taken = 0;
        size_t row = array->length * s / STRETCHES;
        for (size_t end = MIN(array->length, row + SAMPLE); row < end && taken <= PQ_MINIBLOCK; row++) {
            if (col_is_null(array, row)) continue;
            uint64_t value = (uint64_t)col_integer_at(array, row);
            int64_t step = wide ? (int64_t)(value - last) : (int32_t)(value - last);
            if (taken++) steps = (pq_range){MIN(steps.min, step), MAX(steps.max, step)};
            last = value;
        }
        if (taken > 1) total += pq_bits_needed((uint64_t)steps.max - (uint64_t)steps.min);
    }
    return (double)total / STRETCHES + DELTA_HEADER_BITS;
}

/* The share of their bytes that strings have in common with the one before. */
static double prefix_share(const col_array *array) {
    size_t shared = 0;
    size_t bytes = 1;
    uint64_t state = 1;
    for (size_t i = 0; i < MIN(array->length - 1, SAMPLE / 8); i++) {
        size_t row = random_row(&state, array->length - 1);
        shared += pq_shared_prefix(col_bytes_at(array, row), col_bytes_at(array, row + 1));
        bytes += col_bytes_at(array, row + 1).size;
    }
    return (double)shared / (double)bytes;
}

/* Polars 2.2 fails on several pages of deltas in a required member of a struct that is null in places. */
static bool may_be_deltas(const pq_leaf *leaf) {
    const pq_step *own = &leaf->steps[leaf->num_steps - 1];
    bool null_only_with_parent =
        leaf->num_steps > 1 && own->valid_def == own[-1].valid_def && own->valid_def > own->row_def;
    return col_is_integer(leaf->field) && !null_only_with_parent;
}

pq_choice pq_choose_encoding(const pq_leaf *leaf, const col_array *array, bool portable) {
    pq_choice choice = {.direct = PQ_PLAIN};
    size_t count = array->length - array->null_count;
    if (!count || leaf->type == PQ_BOOLEAN) return choice;

    /* The costs are in bits for each value. */
    double plain_bits = 8 * (leaf->width ? (double)leaf->width : 4 + (double)array->values.size / (double)count);
    double direct_bits = plain_bits;
    bool tries_deltas = !portable && count >= PQ_MINIBLOCK;
    if (tries_deltas && may_be_deltas(leaf)) {
        double bits = delta_bits(array);
        if (bits < plain_bits * DELTA_MOST_SHARE) {
            choice.direct = PQ_DELTA_BINARY_PACKED;
            direct_bits = bits;
        }
    } else if (tries_deltas && leaf->type == PQ_BYTE_ARRAY) {
        /* With lengths apart from the bytes, strings are one copy to write and to read, and compress better. */
        choice.direct = prefix_share(array) >= 0.5 ? PQ_DELTA_BYTE_ARRAY : PQ_DELTA_LENGTH_BYTE_ARRAY;
    }

    double distinct = MAX(estimate_distinct(array), 1);
    double dictionary_bits = distinct * plain_bits;
    double coded_bits = dictionary_bits / (double)count + pq_bits_needed((uint64_t)distinct - 1);
    bool is_small_dictionary = distinct <= (double)count / 3 && dictionary_bits / 8 <= (double)PQ_DICTIONARY_BYTES / 2;
    choice.dictionary = is_small_dictionary && coded_bits < direct_bits;
    return choice;
}
