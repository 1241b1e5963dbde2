#include "write/folders.h"

#include <limits.h>
#include <stdio.h>

#include "table/files.h"

static parka_status is_announced(store *s, const char *folder, arena *a, bool *out, parka_error *err) {
    static const char *const names[] = {PARTITION_METADATA, PARTITION_METADATA ".parquet"};
    *out = false;
    for (size_t i = 0; !*out && i < COUNT_OF(names); i++) {
        const char *key = store_join(a, folder, names[i]);
        io_input *in = NULL;
        parka_status rc = key ? s->ops->open(s, key, &in, err) : err_memory(err);
        if (rc && rc != PARKA_NOT_FOUND) return rc;
        *out = in;
        io_close(in);
    }
    return PARKA_OK;
}

static parka_status refuse_nested(const char *outer, const char *inner, parka_error *err) {
    return err_set(err, PARKA_BAD_INPUT,
                   "the partition '%s' would lie inside the partition '%s', where Spark does not look; "
                   "a table whose partition values hold '/' needs "
                   "hoodie.datasource.write.partitionpath.urlencode=true",
                   inner, outer);
}

static parka_status check_below(store *s, const char *partition, const char *folder, arena *a, parka_error *err) {
    store_listing names;
    TRY(s->ops->list(s, folder, false, a, &names, err));
    if (folder != partition && store_find(&names, PARTITION_METADATA)) return refuse_nested(partition, folder, err);
    for (size_t i = 0; i < names.count; i++) {
        if (!names.at[i].is_folder) continue;
        const char *inner = store_join(a, folder, names.at[i].name);
        TRY(inner ? check_below(s, partition, inner, a, err) : err_memory(err));
    }
    return PARKA_OK;
}

parka_status folder_announce(const tbl_env *env, const char *partition, const char *instant, arena *a,
                             const char **made, parka_error *err) {
    store *s = env->store;
    size_t depth = *partition != 0;
    bool announced;
    *made = NULL;
    TRY(is_announced(s, partition, a, &announced, err));
    if (announced) return PARKA_OK;
    for (const char *slash = strchr(partition, '/'); slash; slash = strchr(slash + 1, '/'), depth++) {
        const char *outer = arena_strndup(a, partition, (size_t)(slash - partition));
        TRY(outer ? is_announced(s, outer, a, &announced, err) : err_memory(err));
        if (announced) return refuse_nested(outer, partition, err);
    }
    if (*partition) TRY(check_below(s, partition, partition, a, err));
    const char *key = store_join(a, partition, PARTITION_METADATA);
    const char *text = arena_printf(a, "#partition metadata\ncommitTime=%s\npartitionDepth=%zu\n", instant, depth);
    if (!key || !text) return err_memory(err);
    parka_status rc = s->ops->create(s, key, span_of_text(text), err);
    if (rc == PARKA_EXISTS) return PARKA_OK; /* Spark makes its own outside the lock. */
    *made = key;
    return rc;
}

void folder_prune_above(store *s, const char *key) {
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", key);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = 0;
        s->ops->prune(s, folder);
    }
}
