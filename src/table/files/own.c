#include "table/files/own.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/copy.h"
#include "store/s3/folders.h"
#include "table/config/config.h"
#include "table/files/names.h"
#include "table/lock.h"

/* Keys in a walk are from the table's folder. */
typedef struct walk {
    mem_pool *mem;
    store *s;
    const char *root; /* The table's folder in the store. */
    text_list spared; /* Passed over, with all that is below them. */
    parka_status (*visit)(const struct walk *self, const char *folder, text_list files, arena *a, parka_error *err);
    parka_status (*leave)(const struct walk *self, const char *folder, parka_error *err); /* May be NULL. */

    store_lease *lock; /* For a removal. */
    const char *to;    /* For a copy. */
} walk;

static const char *key_in(arena *a, const char *folder, const char *key) {
    return *key ? store_join(a, folder, key) : folder;
}

static bool is_in_hoodie(const char *key) { return text_equal(key, ".hoodie") || text_starts(key, ".hoodie/"); }

static bool is_spared(const walk *self, const char *key) {
    bool is_of_lock =
        text_starts(key, LOCK_FILE) || text_starts(key, ".hoodie/.parka-fence-") || text_equal(key, ".hoodie/.locks");
    return is_of_lock || text_equal(key, CONFIG_FILE) || text_list_has(self->spared, key);
}

static bool is_data_file(const char *name) {
    file_name_parts parts = file_name_parse(name);
    return parts.kind != FILE_OTHER && !file_id_is_altered(parts.file_id);
}

static bool is_partition_metadata(const char *name) {
    return text_equal(name, PARTITION_METADATA) || text_equal(name, PARTITION_METADATA ".parquet") ||
           text_equal(name, PARTITION_METADATA ".orc");
}

typedef enum { ENTRY_FILE, ENTRY_FOLDER, ENTRY_FOREIGN } entry_kind;

/* A listing follows links, so this looks again. A folder that we may not enter, such as lost+found, has nothing of
 * ours. */
static parka_status examine_folder(const walk *self, const char *key, arena *a, entry_kind *out, parka_error *err) {
    const char *path = store_join(a, self->s->uri, key_in(a, self->root, key));
    struct stat status;
    *out = ENTRY_FOLDER;
    if (!path) return err_memory(err);
    if (store_is_remote(self->s) || lstat(path, &status)) return PARKA_OK;

    if (S_ISLNK(status.st_mode)) *out = is_in_hoodie(key) ? ENTRY_FILE : ENTRY_FOREIGN;
    else if (!is_in_hoodie(key) && access(path, R_OK | X_OK) && errno == EACCES) *out = ENTRY_FOREIGN;
    return PARKA_OK;
}

/* Sorts a folder's entries into its own files and the folders to enter. A partition's metadata file comes last, since
 * it is what shows the others to be ours. */
static parka_status read_folder(const walk *self, const char *folder, arena *a, text_list *files, text_list *folders,
                                parka_error *err) {
    const char *listed = key_in(a, self->root, folder);
    store_listing names;
    TRY(listed ? self->s->ops->list(self->s, listed, false, a, &names, err) : err_memory(err));
    TRY(ARENA_NEW(a, files->at, names.count + 1, err));
    TRY(ARENA_NEW(a, folders->at, names.count + 1, err));

    bool owns_all = is_in_hoodie(folder), is_partition = false;
    if (!owns_all && *folder && store_find(&names, ".hoodie")) return PARKA_OK; /* Another table. */
    for (size_t i = 0; i < names.count; i++) is_partition |= !owns_all && is_partition_metadata(names.at[i].name);

    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        const char *key = store_join(a, folder, entry->name);
        entry_kind kind = ENTRY_FILE;
        if (!key) return err_memory(err);
        if (is_spared(self, key)) continue;
        if (entry->is_folder) TRY(examine_folder(self, key, a, &kind, err));

        if (kind == ENTRY_FOLDER) folders->at[folders->count++] = key;
        if (kind == ENTRY_FILE && (owns_all || (is_partition && is_data_file(entry->name))))
            files->at[files->count++] = key;
    }

    for (const store_entry *entry = names.at; is_partition && entry < names.at + names.count; entry++) {
        if (entry->is_folder || !is_partition_metadata(entry->name)) continue;
        if (!(files->at[files->count++] = store_join(a, folder, entry->name))) return err_memory(err);
    }
    return PARKA_OK;
}

/* Sets `*out_is_own` if the folder is or holds one of the table's. */
static parka_status walk_folder(const walk *self, const char *folder, bool descends, bool *out_is_own,
                                parka_error *err) {
    arena a = {.mem = self->mem};
    text_list files = {0}, folders = {0};
    parka_status rc = read_folder(self, folder, &a, &files, &folders, err);
    bool is_own = files.count || is_in_hoodie(folder);
    if (!rc && is_own) rc = self->visit(self, folder, files, &a, err);

    for (size_t i = 0; !rc && descends && i < folders.count; i++)
        rc = walk_folder(self, folders.at[i], true, &is_own, err);
    if (!rc && descends && is_own && self->leave) rc = self->leave(self, folder, err);
    *out_is_own |= is_own;
    arena_clear(&a);
    return rc;
}

/* ---- Removing ---- */

typedef struct {
    const walk *walk;
    text_list files, copies;
} folder_job;

static parka_status remove_file(void *context, size_t index, parka_error *err) {
    const folder_job *job = context;
    return job->walk->s->ops->remove(job->walk->s, job->files.at[index], index + 1 == job->files.count, err);
}

/* The first file goes before any other, and the last after all others. */
static parka_status remove_files(const walk *self, const char *folder, text_list files, arena *a, parka_error *err) {
    (void)folder, (void)a;
    if (!files.count) return PARKA_OK;
    /* Had we lost the lock before the listing, it could have named a newer table's files. */
    TRY(self->lock->renew(self->lock, err));

    folder_job between = {self, {files.count > 2 ? files.count - 2 : 0, files.at + 1}, {0}};
    TRY(self->s->ops->remove(self->s, files.at[0], true, err));
    TRY(store_for(self->s, between.files.count, remove_file, &between, err));
    return files.count > 1 ? self->s->ops->remove(self->s, files.at[files.count - 1], true, err) : PARKA_OK;
}

static parka_status remove_in_order(const walk *self, const char *folder, text_list files, arena *a, parka_error *err) {
    (void)folder, (void)a;
    for (size_t i = 0; i < files.count; i++) TRY(remove_file(&(folder_job){self, files, {0}}, i, err));
    return PARKA_OK;
}

static parka_status remove_folder(const walk *self, const char *folder, parka_error *err) {
    if (*folder) self->s->ops->prune(self->s, folder);
    return s3_remove_folder_mark(self->s, folder, err);
}

parka_status own_files_remove(const tbl_env *env, store_lease *lock, const char *timeline_folder, text_list spared,
                              parka_error *err) {
    walk removal = {env->mem, env->store, "", spared, remove_in_order, remove_folder, lock, NULL};
    bool is_own = false;
    TRY(walk_folder(&removal, timeline_folder, false, &is_own, err));
    removal.visit = remove_files;
    return walk_folder(&removal, "", true, &is_own, err);
}

/* ---- Copying ---- */

/* A symbolic link is made anew, since its target may be a folder, or be named relative to where the link lies. */
static parka_status copy_link(store *s, const char *path, const char *new_key, arena *a, parka_error *err) {
    char target[PATH_MAX];
    const char *new_path = store_join(a, s->uri, new_key), *slash = strrchr(new_key, '/');
    const char *folder = slash ? arena_strndup(a, new_key, (size_t)(slash - new_key)) : "";
    if (!new_path || !folder) return err_memory(err);
    if (!realpath(path, target)) return err_system(err, "follow", path);

    TRY(s->ops->make_folder(s, folder, err));
    return symlink(target, new_path) ? err_system(err, "link", new_path) : PARKA_OK;
}

static parka_status copy_file(void *context, size_t index, parka_error *err) {
    const folder_job *job = context;
    const char *key = job->files.at[index], *new_key = job->copies.at[index];
    store *s = job->walk->s;
    arena a = {.mem = job->walk->mem};
    struct stat status;

    const char *path = store_join(&a, s->uri, key);
    bool is_link = path && !store_is_remote(s) && !lstat(path, &status) && S_ISLNK(status.st_mode);
    parka_status rc = is_link ? copy_link(s, path, new_key, &a, err)
                              : store_copy(a.mem, s, key, new_key, index + 1 == job->files.count, err);
    arena_clear(&a);
    return rc;
}

static parka_status copy_files(const walk *self, const char *folder, text_list files, arena *a, parka_error *err) {
    folder_job job = {self, files, {0}};
    const char *new_folder = key_in(a, self->to, folder);
    if (!new_folder) return err_memory(err);
    if (!files.count) return self->s->ops->make_folder(self->s, new_folder, err); /* Spark needs the timeline's. */

    TRY(ARENA_NEW(a, job.copies.at, files.count, err));
    for (size_t i = 0; i < files.count; i++) {
        job.copies.at[i] = store_join(a, self->to, files.at[i]);
        files.at[i] = store_join(a, self->root, files.at[i]);
        if (!job.copies.at[i] || !files.at[i]) return err_memory(err);
    }
    return store_for(self->s, files.count, copy_file, &job, err);
}

parka_status own_files_copy(mem_pool *mem, store *s, const char *from, const char *to, parka_error *err) {
    const char *of_processes[] = {".hoodie/.heartbeat", ".hoodie/.temp", ".hoodie/.aux/parka-runs",
                                  CONFIG_FILE ".backup"};
    walk copy = {mem, s, from, {COUNT_OF(of_processes), of_processes}, copy_files, .to = to};
    bool is_own = false;
    return walk_folder(&copy, "", true, &is_own, err);
}
