#include "publish/slice/dead_rows.h"

#include <xxhash.h>

#include "publish/formats.h"
#include "publish/slice/side_file.h"

uint64_t dead_rows_hash(const uint32_t *dead, size_t count) {
    return count ? XXH3_64bits(dead, count * sizeof *dead) : 0;
}

parka_status dead_rows_store(const pub_version *version, parka_error *err) {
    store *s = version->env->store;
    const char *key = NULL;
    buf bytes = {.mem = version->env->mem};
    for (const pub_change *change = version->changes; change < version->changes + version->num_changes; change++) {
        if (!change->after || !change->after->num_dead) continue;
        if (!key && !(key = pub_new_key(version->env, version->a, PUB_ROWS_FOLDER, PUB_DEAD_ROWS_SUFFIX)))
            return err_memory(err);

        pub_dead_rows *place = &change->after->dead;
        place->key = key;
        place->offset_bytes = bytes.size;
        for (size_t i = 0; i < change->after->num_dead; i++)
            buf_put_varint(&bytes, change->dead[i] - (i ? change->dead[i - 1] + 1 : 0));
        place->size_bytes = bytes.size - place->offset_bytes;
    }

    parka_status rc = buf_status(&bytes, err);
    if (!rc && key) rc = s->ops->create(s, key, buf_span(&bytes), err);
    buf_clear(&bytes);
    return rc;
}

bool dead_rows_parse(span bytes, size_t count, uint32_t *out) {
    uint64_t next = 0, distance;
    for (size_t i = 0; i < count; i++) {
        if (!cur_varint(&bytes, &distance) || distance >= UINT32_MAX - next) return false;
        out[i] = (uint32_t)(next + distance);
        next += distance + 1;
    }
    return !bytes.size;
}

static parka_status read_bytes(const tbl_env *env, const pub_dead_rows *place, buf *out, parka_error *err) {
    io_input *in;
    TRY(env->store->ops->open(env->store, place->key, &in, err));
    parka_status rc = place->size_bytes > in->size ? PARKA_CORRUPT : PARKA_OK;
    if (!rc && !buf_extend(out, place->size_bytes)) rc = err_memory(err);
    if (!rc) rc = io_read(in, place->offset_bytes, out->data, out->size, err);
    io_close(in);
    return rc;
}

parka_status dead_rows_load(const tbl_env *env, const pub_file *file, row_numbers *out, bool *out_is_sound,
                            parka_error *err) {
    buf bytes = {.mem = env->mem};
    *out_is_sound = !file->num_dead;
    if (!file->num_dead || !file->dead.key || file->num_dead > file->dead.size_bytes) return PARKA_OK;

    parka_status rc = read_bytes(env, &file->dead, &bytes, err);
    if (!rc && !VEC_RESERVE(out, file->num_dead)) rc = err_memory(err);
    *out_is_sound = !rc && dead_rows_parse(buf_span(&bytes), file->num_dead, out->at) &&
                    dead_rows_hash(out->at, file->num_dead) == file->dead.hash;
    if (*out_is_sound) out->count = file->num_dead;
    buf_clear(&bytes);
    return rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT ? PARKA_OK : rc;
}
