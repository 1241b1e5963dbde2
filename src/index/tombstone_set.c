#include "index/tombstone_set.h"

static parka_status add_context(const tombstone_set *set, size_t index, parka_status rc, parka_error *err) {
    if (rc != PARKA_CORRUPT && rc != PARKA_UNSUPPORTED) return rc;
    return err_wrap(err, rc, "%s/%s", set->env->store->uri, tombstone_path_of(set->list.at[index].instant.text).text);
}

static parka_status explain_missing(const tombstone_set *set, const tombstone_run *run, parka_error *err) {
    tombstone_marks marks;
    TRY(tombstone_marks_load(set->env, &marks, err));
    if (run->newest < marks.expiry)
        return err_set(err, PARKA_HISTORY_CLEANED, "tombstones expired while they were read");
    return err_set(err, PARKA_CORRUPT, "it is missing; put it back, or give it up with `parka repair --missing`");
}

static parka_status open_file(void *self, size_t index, parka_error *err) {
    tombstone_set *set = self;
    store *s = set->env->store;
    const tombstone_run *run = &set->list.at[index];
    io_input *in;
    parka_status rc = s->ops->open(s, tombstone_path_of(run->instant.text).text, &in, err);
    if (rc == PARKA_NOT_FOUND) rc = explain_missing(set, run, err);
    else if (!rc) rc = tombstone_file_open(set->env->mem, in, &set->files[index], err);
    return add_context(set, index, rc, err);
}

parka_status tombstone_set_open(const tbl_env *env, const tombstone_list *list, tombstone_set *out, parka_error *err) {
    *out = (tombstone_set){env, *list, NULL};
    if (!list->count) return PARKA_OK;
    TRY(MEM_NEW(env->mem, out->files, list->count, err));
    return store_for(env->store, list->count, open_file, out, err);
}

void tombstone_set_close(tombstone_set *set) {
    for (size_t i = 0; set->files && i < set->list.count; i++) tombstone_file_close(&set->files[i]);
    mem_free(set->files);
    set->files = NULL;
}

static uint64_t cleared_at(const tombstone_set *set, uint64_t place) {
    uint64_t time = 0;
    for (size_t i = 0; i < set->list.count; i++) {
        uint64_t in_file = tombstone_file_cleared(&set->files[i], place);
        time = MAX(time, in_file);
    }
    return time;
}

static bool is_in_force(const tombstone_set *set, const tombstone *entry) {
    return entry->time >= set->list.since && entry->time >= cleared_at(set, entry->place);
}

typedef struct {
    const tombstone_set *set;
    tombstone *wanted;
    arena *a;
} set_search;

static parka_status take_if_latest(void *self, const tombstone *entry, size_t index, parka_error *err) {
    const set_search *search = self;
    tombstone *wanted = &search->wanted[index];
    bool same_place =
        entry->place == wanted->place || entry->place == TOMBSTONE_ANY_PLACE || wanted->place == TOMBSTONE_ANY_PLACE;
    if (!same_place || entry->time <= wanted->time || !is_in_force(search->set, entry)) return PARKA_OK;

    wanted->time = entry->time;
    wanted->stands = entry->stands;
    if (!entry->stands) return PARKA_OK;
    wanted->order =
        (span){(const uint8_t *)arena_strndup(search->a, entry->order.at, entry->order.size), entry->order.size};
    return wanted->order.at ? PARKA_OK : err_memory(err);
}

parka_status tombstone_set_find(const tombstone_set *set, tombstone *wanted, size_t count, arena *a, parka_error *err) {
    set_search search = {set, wanted, a};
    for (size_t i = 0; count && i < set->list.count; i++)
        TRY(add_context(set, i, tombstone_file_search(&set->files[i], wanted, count, take_if_latest, &search, err),
                        err));
    return PARKA_OK;
}

typedef struct {
    const tombstone_set *set;
    tombstone_fn *visit;
    void *context;
} set_scan;

static parka_status visit_if_in_force(void *self, const tombstone *entry, size_t index, parka_error *err) {
    const set_scan *scan = self;
    return is_in_force(scan->set, entry) ? scan->visit(scan->context, entry, index, err) : PARKA_OK;
}

parka_status tombstone_set_scan(const tombstone_set *set, size_t num_files, uint64_t least, uint64_t most,
                                tombstone_fn *visit, void *context, parka_error *err) {
    set_scan scan = {set, visit, context};
    for (size_t i = 0; i < num_files; i++)
        TRY(add_context(set, i, tombstone_file_scan(&set->files[i], least, most, visit_if_in_force, &scan, err), err));
    return PARKA_OK;
}
