#include "metadata/slice/sorted_keys.h"

#include "metadata/records/records.h"

#define FEW_KEYS 48
#define MOST_RADIX_BYTES 32 /* Each takes a frame of the stack. */

static int order_keys(const void *a, const void *b) { return mdt_key_order(a, b); }

static void sort_from(mdt_key *keys, mdt_key *spare, size_t count, size_t depth);

/* Sorts keys that agree in their first `depth` bytes, with the next eight standing in for `start` meanwhile. */
static void sort_by_next_bytes(mdt_key *keys, mdt_key *spare, size_t count, size_t depth) {
    uint64_t start = keys->start;
    for (size_t i = 0; i < count; i++) {
        size_t passed = MIN(depth, keys[i].size);
        keys[i].start = mdt_key_of((span){keys[i].at + passed, keys[i].size - passed}, 0).start;
    }
    sort_from(keys, spare, count, depth);
    for (size_t i = 0; i < count; i++) keys[i].start = start;
}

/* A radix sort from the byte at `depth`, which is in `start`. Short stretches, and keys that have a long start in
 * common, are sorted by comparing. */
static void sort_from(mdt_key *keys, mdt_key *spare, size_t count, size_t depth) {
    size_t ends[256] = {0}, shift = 56 - 8 * (depth % 8);
    if (count <= FEW_KEYS || depth == MOST_RADIX_BYTES) {
        sort_items(keys, count, sizeof *keys, order_keys);
        return;
    }

    for (size_t i = 0; i < count; i++) ends[keys[i].start >> shift & 255]++;
    for (size_t byte = 0, sum = 0; byte < 256; byte++) {
        size_t size = ends[byte];
        ends[byte] = sum;
        sum += size;
    }

    for (size_t i = 0; i < count; i++) spare[ends[keys[i].start >> shift & 255]++] = keys[i];
    memcpy(keys, spare, count * sizeof *keys);
    for (size_t byte = 0, first = 0; byte < 256; first = ends[byte++]) {
        size_t size = ends[byte] - first;
        if (size > 1) (shift ? sort_from : sort_by_next_bytes)(keys + first, spare, size, depth + 1);
    }
}

parka_status mdt_keys_sort(mdt_keys *keys, parka_error *err) {
    TRY(VEC_STATUS(keys, err));
    if (!keys->count) return PARKA_OK;
    mdt_key *spare = mem_alloc(keys->mem, keys->count * sizeof *spare);
    if (!spare) return err_memory(err);
    sort_from(keys->at, spare, keys->count, 0);
    mem_free(spare);
    return PARKA_OK;
}

parka_status mdt_hfile_start(const tbl_env *env, io_output *to, bool compressed, hfile_writer **out, parka_error *err) {
    hfile_options options = {.gzip = compressed, .created_ms = env->clock->now_ms(env->clock)};
    TRY(hfile_writer_new(env->mem, to, options, out, err));
    TRY(hfile_write_info(*out, "schema", span_of_text(mdt_schema_json), err));
    return hfile_write_info(*out, MDT_INFO_ORDERED, span_of_text("true"), err);
}
