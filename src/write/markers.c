#include "write/markers.h"

typedef struct marker_walk {
    const tbl_env *env;
    arena *a;
    size_t root_size; /* Of the instant's folder, with its slash. */
    parka_status (*visit)(struct marker_walk *w, const char *key, parka_error *err);
    bool prunes;
    buf files;
} marker_walk;

static parka_status walk_folder(marker_walk *w, const char *folder, parka_error *err) {
    store_listing names;
    TRY(folder ? w->env->store->ops->list(w->env->store, folder, false, w->a, &names, err) : err_memory(err));
    for (size_t i = 0; i < names.count; i++) {
        const char *key = store_join(w->a, folder, names.at[i].name);
        if (!key) return err_memory(err);
        TRY(names.at[i].is_folder ? walk_folder(w, key, err) : w->visit(w, key, err));
    }
    if (w->prunes) w->env->store->ops->prune(w->env->store, folder);
    return PARKA_OK;
}

static parka_status walk(marker_walk *w, const char *instant, parka_error *err) {
    w->root_size = strlen(MARKERS_FOLDER "//") + strlen(instant);
    return walk_folder(w, store_join(w->a, MARKERS_FOLDER, instant), err);
}

static parka_status add_marked(marker_walk *w, const char *marker, size_t size, parka_error *err) {
    char *path = arena_strndup(w->a, marker, size);
    if (!path) return err_memory(err);
    char *slash = strrchr(path, '/'), *suffix = strstr(slash ? slash : path, ".marker.");
    if (!suffix) return PARKA_OK;
    *suffix = 0;
    if (slash) *slash = 0;
    return tbl_planned_file(slash ? path : "", slash ? slash + 1 : path, w->a, &w->files, err);
}

static parka_status read_marker(marker_walk *w, const char *key, parka_error *err) {
    const char *name = key + w->root_size;
    if (!text_starts(name, "MARKERS") || strchr(name, '/')) return add_marked(w, name, strlen(name), err);
    buf text = {.mem = w->env->mem};
    parka_status rc = store_read(w->env->store, key, &text, err);
    for (const char *line = buf_text(&text); !rc && *line; line += strspn(line, "\r\n")) {
        size_t size = strcspn(line, "\r\n");
        rc = add_marked(w, line, size, err);
        line += size;
    }
    buf_clear(&text);
    return rc;
}

parka_status markers_read(const tbl_env *env, const char *instant, arena *a, file_listing *out, parka_error *err) {
    marker_walk w = {.env = env, .a = a, .visit = read_marker, .files.mem = env->mem};
    parka_status rc = walk(&w, instant, err);
    TRY(tbl_adopt_files(a, &w.files, rc, out, err));
    sort_items(out->at, out->count, sizeof *out->at, text_order);
    return PARKA_OK;
}

static parka_status remove_marker(marker_walk *w, const char *key, parka_error *err) {
    return w->env->store->ops->remove(w->env->store, key, false, err);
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

/* The markers are the only trace of an upload that was never finished. */
static parka_status abort_uploads(const tbl_env *env, const char *instant, arena *a, parka_error *err) {
    marked_files marked = {.env = env};
    TRY(markers_read(env, instant, a, &marked.files, err));
    return store_for(env->store, marked.files.count, abort_upload, &marked, err);
}

parka_status markers_remove(const tbl_env *env, const char *instant, parka_error *err) {
    arena a = {.mem = env->mem};
    parka_status rc = env->store->ops->abort_uploads ? abort_uploads(env, instant, &a, err) : PARKA_OK;
    if (!rc) rc = walk(&(marker_walk){.env = env, .a = &a, .visit = remove_marker, .prunes = true}, instant, err);
    arena_clear(&a);
    return rc;
}
