#include "commit/partition_metadata.h"

#include <limits.h>
#include <stdio.h>

#include "table/files/names.h"

static parka_status has_metadata_file(store *s, const char *folder, arena *a, bool *out, parka_error *err) {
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

static parka_status check_no_partition_below(store *s, const char *partition, const char *folder, arena *a,
                                             parka_error *err) {
    store_listing names;
    TRY(s->ops->list(s, folder, false, a, &names, err));
    if (folder != partition && store_find(&names, PARTITION_METADATA)) return refuse_nested(partition, folder, err);
    for (size_t i = 0; i < names.count; i++) {
        if (!names.at[i].is_folder) continue;
        const char *inner = store_join(a, folder, names.at[i].name);
        TRY(inner ? check_no_partition_below(s, partition, inner, a, err) : err_memory(err));
    }
    return PARKA_OK;
}

static size_t depth_of(const char *partition) {
    size_t depth = *partition != 0;
    for (; *partition; partition++) depth += *partition == '/';
    return depth;
}

static parka_status create_metadata_file(store *s, const char *partition, const char *key, const char *instant,
                                         arena *a, const char **made, parka_error *err) {
    bool has_file;
    TRY(has_metadata_file(s, partition, a, &has_file, err));
    if (has_file) return PARKA_OK;

    /* A new partition may lie neither inside another nor around one. */
    for (const char *slash = strchr(partition, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *outer = arena_strndup(a, partition, (size_t)(slash - partition));
        TRY(outer ? has_metadata_file(s, outer, a, &has_file, err) : err_memory(err));
        if (has_file) return refuse_nested(outer, partition, err);
    }
    if (*partition) TRY(check_no_partition_below(s, partition, partition, a, err));

    const char *text =
        arena_printf(a, "#partition metadata\ncommitTime=%s\npartitionDepth=%zu\n", instant, depth_of(partition));
    if (!text) return err_memory(err);
    parka_status rc = s->ops->create(s, key, span_of_text(text), err);
    if (rc == PARKA_EXISTS) return PARKA_OK; /* Spark makes its own outside the lock. */
    *made = key;
    return rc;
}

typedef struct {
    const tbl_env *env;
    const tl_write_stat *stats;
    const char *instant;
    const char **keys, **made; /* For each stat. Only the first of a partition has a key. */
    size_t depth;              /* Only partitions with so many folders are done in this round. */
} metadata_files;

static parka_status create_for_stat(void *self, size_t index, parka_error *err) {
    const metadata_files *files = self;
    const char *partition = files->stats[index].partition;
    if (!files->keys[index] || depth_of(partition) != files->depth) return PARKA_OK;
    arena a = {.mem = files->env->mem};
    parka_status rc = create_metadata_file(files->env->store, partition, files->keys[index], files->instant, &a,
                                           &files->made[index], err);
    arena_clear(&a);
    return rc;
}

/* Partitions of one depth cannot lie inside each other, so they may go side by side. */
parka_status partition_metadata_write(const tbl_env *env, const tl_commit *commit, const char *instant, arena *a,
                                      const char **made, parka_error *err) {
    metadata_files files = {env, commit->stats, instant, NULL, made, SIZE_MAX};
    size_t deepest = 0;
    TRY(ARENA_NEW(a, files.keys, commit->num_stats + 1, err));

    for (size_t i = 0; i < commit->num_stats; i++) {
        const char *partition = commit->stats[i].partition;
        if (i && !strcmp(partition, commit->stats[i - 1].partition)) continue;
        if (!(files.keys[i] = store_join(a, partition, PARTITION_METADATA))) return err_memory(err);
        files.depth = MIN(files.depth, depth_of(partition));
        deepest = MAX(deepest, depth_of(partition));
    }
    for (; files.depth <= deepest; files.depth++)
        TRY(store_for(env->store, commit->num_stats, create_for_stat, &files, err));
    return PARKA_OK;
}

void partition_prune_above(store *s, const char *key) {
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%s", key);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = 0;
        s->ops->prune(s, folder);
    }
}
