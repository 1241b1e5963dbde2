#include "index/key_cache.h"

#include <xxhash.h>

#include "index/key_zones.h"

/* The end of a footer has the file's statistics and its filter of keys, and in our files the checksums of the rest. */
#define TAIL_BYTES 4096

/* From the base file's name. It must not end as that does, or a search for Parquet files would find it. */
#define CACHE_NAME "%s.keys"

parka_status key_cache_identify(const tbl_env *env, const view_file *file, io_input *base, size_t rows,
                                uint64_t signature, key_cache_subject *out, parka_error *err) {
    uint8_t tail[TAIL_BYTES];
    size_t size = (size_t)MIN(sizeof tail, base->size);
    TRY(io_read(base, base->size - size, tail, size, err));

    uint64_t parts[] = {signature,
                        rows,
                        base->size,
                        XXH3_64bits(file->partition, strlen(file->partition)),
                        XXH3_64bits(file->name, strlen(file->name)),
                        XXH3_64bits(tail, size)};
    *out = (key_cache_subject){env, file, rows, XXH3_64bits(parts, sizeof parts)};
    return PARKA_OK;
}

bool key_cache_search(const key_cache_subject *subject, const uint32_t *hashes, size_t count, uint8_t *marks) {
    store *s = subject->env->store;
    arena a = {.mem = subject->env->mem};
    const char *key = arena_printf(&a, KEY_CACHE_FOLDER "/" CACHE_NAME, subject->file->name);
    io_input *in = NULL;
    bool answered = key && !s->ops->open(s, key, &in, NULL) &&
                    !key_zones_search(a.mem, in, subject->identity, subject->rows, hashes, count, marks, NULL);
    io_close(in);
    arena_clear(&a);
    return answered;
}

void key_cache_store(const key_cache_subject *subject, span bytes) {
    store *s = subject->env->store;
    arena a = {.mem = subject->env->mem};
    const char *key = arena_printf(&a, KEY_CACHE_FOLDER "/" CACHE_NAME, subject->file->name);
    const char *base_key = store_join(&a, subject->file->partition, subject->file->name);
    io_input *base = NULL;

    if (key && base_key) {
        (void)s->ops->remove(s, key, false, NULL);
        (void)s->ops->create(s, key, bytes, NULL);

        /* An erasure removes base files first and this cache second. If it has overtaken us, the base file is gone. */
        if (s->ops->open(s, base_key, &base, NULL)) (void)s->ops->remove(s, key, true, NULL);
    }
    io_close(base);
    arena_clear(&a);
}

static void mark_latest(const tbl_view *view, const store_listing *files, arena *a, uint8_t *marks) {
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        if (!file_group->num_bases || file_group->replaced_by) continue;
        const char *name = arena_printf(a, CACHE_NAME, file_group->bases[file_group->num_bases - 1].name);
        const store_entry *found = name ? store_find(files, name) : NULL;
        if (found) marks[found - files->at] = 1;
    }
}

void key_cache_remove_stale(const tbl_state *state) {
    store *s = state->env->store;
    arena a = {.mem = state->env->mem};
    store_listing files = {0};
    tbl_view view;
    if (store_is_remote(s)) return;

    bool has_files = !s->ops->list(s, KEY_CACHE_FOLDER, false, &a, &files, NULL) && files.count;
    uint8_t *is_latest = has_files && !view_load(state, NULL, &a, &view, NULL) ? arena_alloc(&a, files.count, 1) : NULL;
    if (is_latest) mark_latest(&view, &files, &a, is_latest);
    for (size_t i = 0; is_latest && i < files.count; i++) {
        const char *key = is_latest[i] ? NULL : store_join(&a, KEY_CACHE_FOLDER, files.at[i].name);
        if (key) (void)s->ops->remove(s, key, false, NULL);
    }
    arena_clear(&a);
}

parka_status key_cache_remove_all(const tbl_env *env, parka_error *err) {
    return store_remove_tree(env->store, KEY_CACHE_FOLDER, env->mem, err);
}
