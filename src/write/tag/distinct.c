#include "write/tag/distinct.h"

#include "column/keys/repeats.h"

/* `rows` are staged rows or key rows. */
static parka_status hash_keys(const staged_input *staged, const spool *rows, key_hashes *hashes, parka_error *err) {
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc = PARKA_OK;
    while (!rc && !(rc = spool_next(&reader, &run, err)) && run) {
        col_array keys = {0};
        if (run->field != &staged->key_row) rc = keys_of_batch(&staged->target->keys, run, &keys, err);
        if (!rc) key_hashes_add(hashes, keys.field ? &keys : run->children);
        if (!rc) rc = progress_poll(&staged->target->progress, err);
        col_clear(&keys);
    }
    spool_reader_clear(&reader);
    return rc;
}

parka_status distinct_prove(const staged_input *staged, const absent_set *sets, size_t num_sets, uint64_t most_bytes,
                            bool *out, parka_error *err) {
    const tbl_env *env = staged->target->env;
    uint64_t count = 0;
    for (size_t i = 0; i < num_sets; i++) count += sets[i].keys->rows;
    *out = false;
    if (count > INT32_MAX || count * KEY_HASH_BYTES > most_bytes) return PARKA_OK;

    key_hashes hashes;
    bool may_repeat = true;
    parka_status rc = key_hashes_init(env->mem, (size_t)count, &hashes, err);
    for (size_t i = 0; !rc && i < num_sets; i++) rc = hash_keys(staged, sets[i].keys, &hashes, err);
    if (!rc) rc = key_hashes_may_repeat(&hashes, env->pool, &may_repeat, err);
    key_hashes_clear(&hashes);
    *out = !rc && !may_repeat;
    return rc;
}
