#include "table/files/listing.h"

#include "store/prefetch.h"
#include "table/files/cache.h"

typedef struct {
    const tbl_state *state;
    bool descends, anywhere;
    arena *a;
    buf files;
    view_cache cache;
    bool cache_is_read;
    store_prefetch *prefetch; /* For a remote store, where the folders in one folder are listed side by side. */
} lister;

static bool commit_names(const tl_commit *commit, const char *partition) {
    return commit && commit->num_stats &&
           bsearch(&partition, commit->stats, commit->num_stats, sizeof *commit->stats, text_order);
}

static bool holds_data(const lister *l, const char *folder, const store_listing *names) {
    const tl_timeline *timeline = &l->state->timeline;
    bool holds = l->anywhere || store_find(names, PARTITION_METADATA) ||
                 store_find(names, PARTITION_METADATA ".parquet") || store_find(names, PARTITION_METADATA ".orc");
    for (size_t i = 0; !holds && i < timeline->count; i++) holds = commit_names(timeline->at[i].commit, folder);
    return holds;
}

/* A partition that has lost its metadata file, and whose commits are archived. */
static parka_status is_in_cache(lister *l, const char *folder, const store_listing *names, bool *out,
                                parka_error *err) {
    bool has_files = false;
    for (size_t i = 0; !has_files && i < names->count; i++)
        has_files = file_name_parse(names->at[i].name).kind != FILE_OTHER;
    if (!has_files) return PARKA_OK;
    if (!l->cache_is_read) TRY(view_cache_load(l->state, l->a, &l->cache, err));
    l->cache_is_read = true;
    for (size_t i = 0; !*out && i < l->cache.count; i++) *out = !strcmp(l->cache.files[i].partition, folder);
    return PARKA_OK;
}

static parka_status list_folders(lister *l, text_list folders, parka_error *err);

static parka_status list_folder(lister *l, const char *folder, parka_error *err) {
    store *s = l->prefetch ? &l->prefetch->base : l->state->env->store;
    store_listing names;
    TRY(s->ops->list(s, folder, true, l->a, &names, err));
    if (*folder && store_find(&names, ".hoodie")) return PARKA_OK; /* Another table, kept inside this one. */
    bool holds = holds_data(l, folder, &names);
    if (!holds) TRY(is_in_cache(l, folder, &names, &holds, err));
    for (size_t i = 0; holds && i < names.count; i++) {
        listed_file file = {folder, names.at[i].name, names.at[i].size, file_name_parse(names.at[i].name)};
        if (!names.at[i].is_folder && file.parts.kind != FILE_OTHER) BUF_PUSH(&l->files, file);
    }
    text_list inner = {0};
    for (size_t i = 0; l->descends && i < names.count; i++) {
        if (!names.at[i].is_folder || !strcmp(names.at[i].name, ".hoodie")) continue;
        if (!inner.at) TRY(ARENA_NEW(l->a, inner.at, names.count, err));
        if (!(inner.at[inner.count++] = store_join(l->a, folder, names.at[i].name))) return err_memory(err);
    }
    return list_folders(l, inner, err);
}

static parka_status list_folders(lister *l, text_list folders, parka_error *err) {
    for (size_t i = 0; l->prefetch && i < folders.count; i++) prefetch_want_listing(l->prefetch, folders.at[i]);
    if (l->prefetch) TRY(prefetch_fetch(l->prefetch, err));
    for (size_t i = 0; i < folders.count; i++) TRY(list_folder(l, folders.at[i], err));
    return PARKA_OK;
}

parka_status tbl_list_files(const tbl_state *state, const text_list *partitions, bool anywhere, arena *a,
                            file_listing *out, parka_error *err) {
    store_prefetch prefetch = prefetch_new(a->mem, state->env->store);
    lister l = {state, !partitions,     anywhere,
                a,     {.mem = a->mem}, .prefetch = store_is_remote(prefetch.inner) ? &prefetch : NULL};
    parka_status rc = partitions ? list_folders(&l, *partitions, err) : list_folder(&l, "", err);
    prefetch_clear(&prefetch);
    return tbl_adopt_files(a, &l.files, rc, out, err);
}

parka_status tbl_adopt_files(arena *a, buf *files, parka_status rc, file_listing *out, parka_error *err) {
    size_t count = BUF_COUNT(files, listed_file);
    out->at = arena_adopt(a, files);
    out->count = out->at ? count : 0;
    return rc || out->at ? rc : err_memory(err);
}

static int order_by_group(const void *left, const void *right) {
    const listed_file *a = left, *b = right;
    int order = strcmp(a->partition, b->partition);
    return order ? order : span_compare(a->parts.file_id, b->parts.file_id);
}

size_t tbl_files_groups(const file_listing *files) {
    size_t groups = 0;
    sort_items(files->at, files->count, sizeof *files->at, order_by_group);
    for (size_t i = 0; i < files->count; i++) groups += !i || order_by_group(&files->at[i - 1], &files->at[i]);
    return groups;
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
    const remover *r = self;
    const listed_file *file = &r->files->at[index];
    arena a = {.mem = r->env->mem};
    const char *key = store_join(&a, file->partition, file->name);
    bool ends_folder = index + 1 == r->files->count || strcmp(file->partition, file[1].partition) != 0;
    parka_status rc = key ? r->env->store->ops->remove(r->env->store, key, ends_folder, err) : err_memory(err);
    arena_clear(&a);
    return rc;
}

parka_status tbl_remove_files(const tbl_env *env, const file_listing *files, parka_error *err) {
    return store_for(env->store, files->count, remove_file, &(remover){env, files}, err);
}

parka_status tbl_planned_file(const char *partition, const char *path, arena *a, buf *files, parka_error *err) {
    const char *slash = path ? strrchr(path, '/') : NULL, *name = slash ? slash + 1 : path;
    if (!partition || !name || (*partition && (!store_key_is_safe(partition) || text_starts(partition, ".hoodie")))) {
        return err_set(err, PARKA_CORRUPT, "a plan names a file outside the table's partitions");
    }
    listed_file file = {.partition = arena_strdup(a, partition), .name = arena_strdup(a, name)};
    if (!file.partition || !file.name) return err_memory(err);
    file.parts = file_name_parse(file.name);
    if (file.parts.kind != FILE_OTHER) BUF_PUSH(files, file);
    return buf_status(files, err);
}

json_t *tbl_absolute_path(const tbl_env *env, const char *partition, const char *name) {
    return json_sprintf("%s/%s%s%s", env->store->uri, partition, *partition ? "/" : "", name);
}
