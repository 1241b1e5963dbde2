#include "table/files/listing.h"

#include "store/prefetch.h"
#include "table/files/cache.h"

typedef struct {
    const tbl_state *state;
    bool descends, anywhere;
    arena *a;
    listed_files files;
    view_cache cache;
    bool cache_is_read;
    store_prefetch *prefetch; /* For a remote store, where the folders in one folder are listed side by side. */
} file_lister;

static bool commit_names(const tl_commit *commit, const char *partition) {
    return commit && commit->num_stats &&
           bsearch(&partition, commit->stats, commit->num_stats, sizeof *commit->stats, text_order);
}

static bool is_partition(const file_lister *lister, const char *folder, const store_listing *names) {
    const tl_timeline *timeline = &lister->state->timeline;
    bool has_data = lister->anywhere || store_find(names, PARTITION_METADATA) ||
                    store_find(names, PARTITION_METADATA ".parquet") || store_find(names, PARTITION_METADATA ".orc");
    for (size_t i = 0; !has_data && i < timeline->count; i++) has_data = commit_names(timeline->at[i].commit, folder);
    return has_data;
}

/* Finds a partition that has lost its metadata file and whose commits are archived: only the cache still names it. */
static parka_status is_in_cache(file_lister *lister, const char *folder, const store_listing *names, bool *out,
                                parka_error *err) {
    bool has_files = false;
    for (size_t i = 0; !has_files && i < names->count; i++)
        has_files = file_name_parse(names->at[i].name).kind != FILE_OTHER;
    if (!has_files) return PARKA_OK;
    if (!lister->cache_is_read) TRY(view_cache_load(lister->state, NULL, lister->a, &lister->cache, err));
    lister->cache_is_read = true;
    for (size_t i = 0; !*out && i < lister->cache.count; i++) *out = !strcmp(lister->cache.files[i].partition, folder);
    return PARKA_OK;
}

static parka_status list_folders(file_lister *lister, text_list folders, parka_error *err);

static parka_status list_folder(file_lister *lister, const char *folder, parka_error *err) {
    store *s = lister->prefetch ? &lister->prefetch->base : lister->state->env->store;
    store_listing names;
    TRY(s->ops->list(s, folder, true, lister->a, &names, err));
    if (*folder && store_find(&names, ".hoodie")) return PARKA_OK; /* Another table, kept inside this one. */
    bool has_data = is_partition(lister, folder, &names);
    if (!has_data) TRY(is_in_cache(lister, folder, &names, &has_data, err));
    for (size_t i = 0; has_data && i < names.count; i++) {
        listed_file file = {folder, names.at[i].name, names.at[i].size, file_name_parse(names.at[i].name)};
        if (!names.at[i].is_folder && file.parts.kind != FILE_OTHER) VEC_PUSH(&lister->files, file);
    }

    text_list inner = {0};
    for (size_t i = 0; lister->descends && i < names.count; i++) {
        if (!names.at[i].is_folder || !strcmp(names.at[i].name, ".hoodie")) continue;
        if (!inner.at) TRY(ARENA_NEW(lister->a, inner.at, names.count, err));
        if (!(inner.at[inner.count++] = store_join(lister->a, folder, names.at[i].name))) return err_memory(err);
    }
    return list_folders(lister, inner, err);
}

static parka_status list_folders(file_lister *lister, text_list folders, parka_error *err) {
    for (size_t i = 0; lister->prefetch && i < folders.count; i++)
        prefetch_want_listing(lister->prefetch, folders.at[i]);
    if (lister->prefetch) TRY(prefetch_fetch(lister->prefetch, err));
    for (size_t i = 0; i < folders.count; i++) TRY(list_folder(lister, folders.at[i], err));
    return PARKA_OK;
}

parka_status tbl_list_files(const tbl_state *state, const text_list *partitions, bool anywhere, arena *a,
                            file_listing *out, parka_error *err) {
    store_prefetch prefetch = prefetch_new(a->mem, state->env->store);
    file_lister lister = {.state = state, .descends = !partitions, .anywhere = anywhere, .a = a, .files.mem = a->mem};
    if (store_is_remote(prefetch.inner)) lister.prefetch = &prefetch;
    parka_status rc = partitions ? list_folders(&lister, *partitions, err) : list_folder(&lister, "", err);
    prefetch_clear(&prefetch);
    return tbl_adopt_files(a, &lister.files, rc, out, err);
}

parka_status tbl_adopt_files(arena *a, listed_files *files, parka_status rc, file_listing *out, parka_error *err) {
    parka_status adopted = VEC_ADOPT(files, a, &out->at, &out->count, rc ? NULL : err);
    return rc ? rc : adopted;
}

static int order_by_file_group(const void *left, const void *right) {
    const listed_file *a = left, *b = right;
    int order = strcmp(a->partition, b->partition);
    return order ? order : span_compare(a->parts.file_id, b->parts.file_id);
}

size_t tbl_files_groups(const file_listing *files) {
    size_t file_groups = 0;
    sort_items(files->at, files->count, sizeof *files->at, order_by_file_group);
    for (size_t i = 0; i < files->count; i++)
        file_groups += !i || order_by_file_group(&files->at[i - 1], &files->at[i]);
    return file_groups;
}

uint64_t tbl_files_bytes(const file_listing *files) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < files->count; i++) bytes += files->at[i].size;
    return bytes;
}

typedef struct {
    const tbl_env *env;
    const file_listing *files;
} remover;

static parka_status remove_file(void *self, size_t index, parka_error *err) {
    const remover *removal = self;
    const listed_file *file = &removal->files->at[index];
    arena a = {.mem = removal->env->mem};
    const char *key = store_join(&a, file->partition, file->name);
    bool ends_folder = index + 1 == removal->files->count || strcmp(file->partition, file[1].partition) != 0;
    parka_status rc =
        key ? removal->env->store->ops->remove(removal->env->store, key, ends_folder, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

parka_status tbl_remove_files(const tbl_env *env, const file_listing *files, parka_error *err) {
    return store_for(env->store, files->count, remove_file, &(remover){env, files}, err);
}

parka_status tbl_planned_file(const char *partition, const char *path, arena *a, listed_files *files,
                              parka_error *err) {
    const char *slash = path ? strrchr(path, '/') : NULL, *name = slash ? slash + 1 : path;
    if (!partition || !name || (*partition && (!store_key_is_safe(partition) || text_starts(partition, ".hoodie")))) {
        return err_set(err, PARKA_CORRUPT, "a plan names a file outside the table's partitions");
    }
    listed_file file = {.partition = arena_strdup(a, partition), .name = arena_strdup(a, name)};
    if (!file.partition || !file.name) return err_memory(err);
    file.parts = file_name_parse(file.name);
    if (file.parts.kind != FILE_OTHER) VEC_PUSH(files, file);
    return VEC_STATUS(files, err);
}

json_t *tbl_absolute_path(const tbl_env *env, const char *partition, const char *name) {
    return json_sprintf("%s/%s%s%s", env->store->uri, partition, *partition ? "/" : "", name);
}
