#include "metadata/slice/sorted_keys.h"

#include "metadata/records/records.h"

#define FEW_KEYS 48

static int order_keys(const void *a, const void *b) { return mdt_key_order(a, b); }

/* A radix sort on `start`, from its top byte. Short stretches, and keys whose `start` is equal, are sorted by
 * comparing. */
static void sort_from(mdt_key *keys, mdt_key *spare, size_t count, int shift) {
    size_t ends[256] = {0};
    if (count <= FEW_KEYS || shift < 0) {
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
    for (size_t byte = 0, first = 0; byte < 256; first = ends[byte++])
        sort_from(keys + first, spare, ends[byte] - first, shift - 8);
}

parka_status mdt_keys_sort(mdt_keys *keys, parka_error *err) {
    TRY(VEC_STATUS(keys, err));
    if (!keys->count) return PARKA_OK;
    mdt_key *spare = mem_alloc(keys->mem, keys->count * sizeof *spare);
    if (!spare) return err_memory(err);
    sort_from(keys->at, spare, keys->count, 56);
    mem_free(spare);
    return PARKA_OK;
}

parka_status mdt_hfile_start(const tbl_env *env, io_output *to, bool compressed, hfile_writer **out, parka_error *err) {
    hfile_options options = {.gzip = compressed, .created_ms = env->clock->now_ms(env->clock)};
    TRY(hfile_writer_new(env->mem, to, options, out, err));
    TRY(hfile_write_info(*out, "schema", span_of_text(mdt_schema_json), err));
    return hfile_write_info(*out, MDT_INFO_ORDERED, span_of_text("true"), err);
}
