#include "commit/markers.h"

#include <limits.h>
#include <stdio.h>

typedef struct marker_walk {
    const tbl_env *env;
    arena *a;
    size_t root_size; /* Of the instant's folder, with its slash. */
    parka_status (*visit)(struct marker_walk *walker, const char *key, parka_error *err);

    listed_files files;
} marker_walk;

static parka_status walk_folder(marker_walk *walker, const char *folder, parka_error *err) {
    store_listing names;
    TRY(folder ? walker->env->store->ops->list(walker->env->store, folder, false, walker->a, &names, err)
               : err_memory(err));
    for (size_t i = 0; i < names.count; i++) {
        const char *key = store_join(walker->a, folder, names.at[i].name);
        if (!key) return err_memory(err);
        TRY(names.at[i].is_folder ? walk_folder(walker, key, err) : walker->visit(walker, key, err));
    }

    return PARKA_OK;
}

static parka_status walk(marker_walk *walker, const char *instant, parka_error *err) {
    walker->root_size = strlen(MARKERS_FOLDER "//") + strlen(instant);
    return walk_folder(walker, store_join(walker->a, MARKERS_FOLDER, instant), err);
}

static parka_status add_marked(marker_walk *walker, const char *marker, size_t size, parka_error *err) {
    char *path = arena_strndup(walker->a, marker, size);
    if (!path) return err_memory(err);
    char *slash = strrchr(path, '/'), *suffix = strstr(slash ? slash : path, ".marker.");
    if (!suffix) return PARKA_OK;
    *suffix = 0;
    if (slash) *slash = 0;
    return tbl_planned_file(slash ? path : "", slash ? slash + 1 : path, walker->a, &walker->files, err);
}

static parka_status read_marker(marker_walk *walker, const char *key, parka_error *err) {
    const char *name = key + walker->root_size;
    if (!text_starts(name, "MARKERS") || strchr(name, '/')) return add_marked(walker, name, strlen(name), err);
    buf text = {.mem = walker->env->mem};
    parka_status rc = store_read(walker->env->store, key, &text, err);
    for (const char *line = buf_text(&text); !rc && *line; line += strspn(line, "\r\n")) {
        size_t size = strcspn(line, "\r\n");
        rc = add_marked(walker, line, size, err);
        line += size;
    }
    buf_clear(&text);
    return rc;
}

parka_status markers_read(const tbl_env *env, const char *instant, arena *a, file_listing *out, parka_error *err) {
    marker_walk walker = {.env = env, .a = a, .visit = read_marker, .files.mem = env->mem};
    parka_status rc = walk(&walker, instant, err);
    TRY(tbl_adopt_files(a, &walker.files, rc, out, err));
    sort_items(out->at, out->count, sizeof *out->at, text_order);
    return PARKA_OK;
}

typedef struct {
    store *s;
    const char *folder;
    store_listing names;
} marker_folder;

static parka_status remove_marker(void *self, size_t index, parka_error *err) {
    const marker_folder *markers = self;
    char key[PATH_MAX];
    if (markers->names.at[index].is_folder) return PARKA_OK;
    size_t size = (size_t)snprintf(key, sizeof key, "%s/%s", markers->folder, markers->names.at[index].name);
    if (size >= sizeof key) return err_set(err, PARKA_IO, "a marker in %s has too long a name", markers->folder);
    TRY(markers->s->ops->remove(markers->s, key, false, err));
    if (!markers->s->ops->abort_uploads || !text_ends(key, MARKER_OF_SCRATCH)) return PARKA_OK;
    key[size - strlen(MARKER_OF_SCRATCH)] = 0;
    markers->s->ops->abort_uploads(markers->s, key);
    return PARKA_OK;
}

static parka_status remove_folder(store *s, const char *folder, arena *a, parka_error *err) {
    marker_folder markers = {.s = s, .folder = folder};
    TRY(folder ? s->ops->list(s, folder, false, a, &markers.names, err) : err_memory(err));
    TRY(store_for(s, markers.names.count, remove_marker, &markers, err));
    for (size_t i = 0; i < markers.names.count; i++) {
        if (markers.names.at[i].is_folder)
            TRY(remove_folder(s, store_join(a, folder, markers.names.at[i].name), a, err));
    }
    s->ops->prune(s, folder);
    return PARKA_OK;
}

parka_status markers_forget(const tbl_env *env, const char *instant, parka_error *err) {
    arena a = {.mem = env->mem};
    parka_status rc = remove_folder(env->store, store_join(&a, MARKERS_FOLDER, instant), &a, err);
    arena_clear(&a);
    return rc;
}

typedef struct {
    const tbl_env *env;
    file_listing files;
} marked_files;

static parka_status abort_upload(void *self, size_t index, parka_error *err) {
    const marked_files *marked = self;
    store *s = marked->env->store;
    arena a = {.mem = marked->env->mem};
    const char *key = store_join(&a, marked->files.at[index].partition, marked->files.at[index].name);
    if (key) s->ops->abort_uploads(s, key);
    arena_clear(&a);
    return key ? PARKA_OK : err_memory(err);
}

parka_status markers_abort_uploads(const tbl_env *env, const file_listing *files, parka_error *err) {
    return store_for(env->store, env->store->ops->abort_uploads ? files->count : 0, abort_upload,
                     &(marked_files){env, *files}, err);
}

/* The markers are the only trace of an upload that was never finished. */
parka_status markers_remove(const tbl_env *env, const char *instant, parka_error *err) {
    arena a = {.mem = env->mem};
    file_listing files = {0};
    parka_status rc = env->store->ops->abort_uploads ? markers_read(env, instant, &a, &files, err) : PARKA_OK;
    if (!rc) rc = markers_abort_uploads(env, &files, err);
    arena_clear(&a);
    return rc ? rc : markers_forget(env, instant, err);
}
