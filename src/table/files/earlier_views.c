#include "table/files/earlier_views.h"

#include <inttypes.h>

#include "table/files/cache_file.h"

/* The latest copy that is old enough may still lack the write whose schema the query needs, or be damaged. */
#define MOST_TRIES 2

static uint64_t number_of(const store_entry *copy) { return strtoull(copy->name, NULL, 10); }

static uint64_t lowest_bit(uint64_t number) { return number & (~number + 1); }

parka_status earlier_views_add(const tbl_env *env, const char *archived_until, span cache, arena *a, parka_error *err) {
    store *s = env->store;
    store_listing copies;
    uint64_t number = 1;
    TRY(s->ops->list(s, EARLIER_VIEWS_FOLDER, false, a, &copies, err));
    for (size_t i = 0; i < copies.count; i++) number = MAX(number, number_of(&copies.at[i]) + 1);

    const char *key = arena_printf(a, EARLIER_VIEWS_FOLDER "/%012" PRIu64 "_%s", number, archived_until);
    TRY(key ? s->ops->replace(s, key, cache, err) : err_memory(err));

    for (const store_entry *copy = copies.at; copy < copies.at + copies.count; copy++) {
        if (lowest_bit(number_of(copy)) != lowest_bit(number)) continue;
        key = store_join(a, EARLIER_VIEWS_FOLDER, copy->name);
        TRY(key ? s->ops->remove(s, key, false, err) : err_memory(err));
    }
    return PARKA_OK;
}

static parka_status extend_to_copy(const tbl_state *state, span cache, const char *time, arena *a, tbl_state **out,
                                   parka_error *err) {
    io_input *in;
    stored_cache stored;
    TRY(io_open_span(a->mem, cache, &in, err));
    parka_status rc = cache_file_read(in, &(text_list){0}, a, &stored, err);
    io_close(in);
    if (rc || !stored.requested) return rc;

    tbl_state *extended;
    bool reaches = false;
    TRY(tbl_state_extend(state, stored.requested, cache, &extended, err));
    rc = view_cache_reaches(extended, time, &reaches, err);
    if (!rc && reaches) *out = extended;
    else tbl_state_release(extended);
    return rc;
}

static parka_status try_copy(const tbl_state *state, const char *name, const char *time, arena *a, tbl_state **out,
                             parka_error *err) {
    buf cache = {.mem = a->mem};
    const char *key = store_join(a, EARLIER_VIEWS_FOLDER, name);
    parka_status rc = key ? store_read(state->env->store, key, &cache, err) : err_memory(err);
    if (!rc && cache.size) rc = extend_to_copy(state, buf_span(&cache), time, a, out, err);
    buf_clear(&cache);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc; /* An archival has just removed the copy, or merged the archive. */
}

parka_status earlier_views_reach(const tbl_state *state, const char *time, tbl_state **out, parka_error *err) {
    store *s = state->env->store;
    arena a = {.mem = state->env->mem};
    store_listing copies = {0};
    *out = NULL;

    parka_status rc = s->ops->list(s, EARLIER_VIEWS_FOLDER, false, &a, &copies, err);
    for (size_t i = copies.count, tries = 0; !rc && !*out && tries < MOST_TRIES && i > 0; i--) {
        const char *name = copies.at[i - 1].name, *separator = name + text_digits(name);
        if (*separator != '_' || strcmp(separator + 1, time) >= 0) continue;
        rc = try_copy(state, name, time, &a, out, err);
        tries++;
    }
    arena_clear(&a);
    return rc;
}
