#include "publish/history.h"

#include "publish/formats.h"
#include "publish/slice/dead_rows.h"

/* Every commit writes the head again, so older entries move to a file of their own. */
#define MOST_ENTRIES_IN_HEAD 32
/* Unlisted versions go this many at a time. So many of the latest always stay, for readers that have just begun. */
#define REMOVAL_INTERVAL 10

/* Goes through the past versions from the newest to `oldest`. */
typedef struct {
    const tbl_env *env;
    arena *a;
    uint64_t oldest;
    pub_history rest;
    uint64_t last_given;
    const char *file; /* The key of the file that `rest` is from; NULL for the head. */
} history_walk;

/* Gives NULL at the end. */
static parka_status walk_back(history_walk *walk, const pub_past_version **out, parka_error *err) {
    *out = NULL;
    if (walk->last_given <= walk->oldest) return PARKA_OK;
    if (!walk->rest.count && walk->rest.earlier) {
        walk->file = walk->rest.earlier;
        parka_status rc = pub_history_load(walk->env, walk->file, walk->a, &walk->rest, err);
        /* Without the file its versions are not retained, which is better than a table that cannot be cleaned. */
        if (rc) return rc == PARKA_NOT_FOUND || rc == PARKA_CORRUPT ? PARKA_OK : rc;
    }
    if (!walk->rest.count) return PARKA_OK;
    *out = &walk->rest.at[--walk->rest.count];
    walk->last_given = (*out)->number;
    return PARKA_OK;
}

parka_status pub_history_find_oldest(const tbl_env *env, const pub_history *history, uint64_t oldest, uint64_t latest,
                                     const char *horizon, arena *a, uint64_t *out, parka_error *err) {
    history_walk walk = {env, a, oldest, *history, latest, NULL};
    for (*out = latest;;) {
        const pub_past_version *past;
        TRY(walk_back(&walk, &past, err));
        if (!past || strcmp(past->superseded_at, horizon) < 0) return PARKA_OK;
        *out = past->number;
    }
}

parka_status pub_history_add(const tbl_env *env, pub_head *next, pub_past_version past, arena *a, parka_error *err) {
    const pub_history before = next->history;
    pub_history *history = &next->history;
    history->count = 0;
    TRY(ARENA_NEW(a, history->at, before.count + 1, err));
    for (size_t i = 0; i <= before.count; i++) {
        const pub_past_version *entry = i < before.count ? &before.at[i] : &past;
        if (entry->number >= next->oldest_number) history->at[history->count++] = *entry;
    }
    if (!history->count || history->at->number == next->oldest_number) history->earlier = NULL;
    if (history->count <= MOST_ENTRIES_IN_HEAD) return PARKA_OK;

    const char *key = pub_new_key(env, a, PUBLISH_FOLDER, PUB_HISTORY_SUFFIX);
    TRY(key ? pub_history_store(env, key, history, err) : err_memory(err));
    *history = (pub_history){.earlier = key};
    return PARKA_OK;
}

/* ---- Sweeping ---- */

static parka_status list_folder(store *s, const char *folder, const char *suffix, const char *other_suffix, arena *a,
                                key_list *out, parka_error *err) {
    store_listing names;
    TRY(s->ops->list(s, folder, false, a, &names, err));
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        if (entry->is_folder || !(text_ends(entry->name, suffix) || text_ends(entry->name, other_suffix))) continue;
        const char *key = store_join(a, folder, entry->name);
        if (!key) return err_memory(err);
        VEC_PUSH(out, key);
    }
    return PARKA_OK;
}

parka_status pub_list_side_files(const tbl_env *env, pub_formats formats, arena *a, text_list *out, parka_error *err) {
    key_list keys = {.mem = a->mem};
    parka_status rc;
    TRY_DONE(list_folder(env->store, PUBLISH_FOLDER, PUB_SEGMENT_SUFFIX, PUB_HISTORY_SUFFIX, a, &keys, err));
    TRY_DONE(list_folder(env->store, PUB_ROWS_FOLDER, PUB_ROWS_SUFFIX, PUB_DEAD_ROWS_SUFFIX, a, &keys, err));
    PUB_FOR_EACH(id, formats) {
        const pub_format *format = pub_format_of(id);
        TRY_DONE(list_folder(env->store, format->side_folder, format->side_suffix, format->side_suffix, a, &keys, err));
        if (format->link_folder) TRY_DONE(list_folder(env->store, format->link_folder, "", "", a, &keys, err));
    }
    rc = VEC_ADOPT(&keys, a, &out->at, &out->count, err);
done:
    VEC_CLEAR(&keys);
    return rc;
}

parka_status pub_keys_without(text_list keys, text_list others, arena *a, text_list *out, parka_error *err) {
    sort_items(keys.at, keys.count, sizeof *keys.at, text_order);
    sort_items(others.at, others.count, sizeof *others.at, text_order);
    out->count = 0;
    TRY(ARENA_NEW(a, out->at, keys.count + 1, err));
    for (size_t i = 0, other = 0; i < keys.count; i++) {
        while (other < others.count && strcmp(others.at[other], keys.at[i]) < 0) other++;
        bool is_repeat = i && !strcmp(keys.at[i - 1], keys.at[i]);
        if (!is_repeat && (other == others.count || strcmp(others.at[other], keys.at[i]) != 0))
            out->at[out->count++] = keys.at[i];
    }
    return PARKA_OK;
}

typedef struct {
    store *store;
    text_list keys;
} removal;

static bool share_folder(const char *key, const char *other) {
    size_t size = (size_t)(strrchr(key, '/') - key) + 1;
    return !strncmp(key, other, size) && !strchr(other + size, '/');
}

static parka_status remove_key(void *self, size_t index, parka_error *err) {
    const removal *r = self;
    bool ends_folder = index + 1 == r->keys.count || !share_folder(r->keys.at[index], r->keys.at[index + 1]);
    return r->store->ops->remove(r->store, r->keys.at[index], ends_folder, err);
}

parka_status pub_remove_keys(const tbl_env *env, text_list keys, parka_error *err) {
    return store_for(env->store, keys.count, remove_key, &(removal){env->store, keys}, err);
}

static parka_status list_needed(pub_version *version, const pub_head *head, key_list *out, parka_error *err) {
    TRY(pub_version_load_all(version, err));
    for (size_t i = 0; i < version->num_segments; i++) pub_segment_list_side_files(&version->segments[i], out);
    for (size_t i = 0; i < PUB_FORMATS; i++) pub_memo_list_side_files(&head->commits_of[i].memo, out);

    history_walk walk = {version->env, version->a, head->oldest_number, head->history, head->number, NULL};
    for (const pub_past_version *past;;) {
        TRY(walk_back(&walk, &past, err));
        if (!past) return VEC_STATUS(out, err);
        pub_memo_list_side_files(&(pub_memo){.side_files = past->side_files}, out);
        if (walk.file) VEC_PUSH(out, walk.file);
    }
}

parka_status pub_sweep(pub_version *version, const pub_head *head, text_list listed, parka_error *err) {
    key_list needed = {.mem = version->env->mem};
    text_list unneeded;
    parka_status rc = list_needed(version, head, &needed, err);
    if (!rc) rc = pub_keys_without(listed, (text_list){needed.count, needed.at}, version->a, &unneeded, err);
    VEC_CLEAR(&needed);
    return rc ? rc : pub_remove_keys(version->env, unneeded, err);
}

/* ---- Versions that a format no longer lists ---- */

static parka_status exists(store *s, const char *key, bool *out, parka_error *err) {
    io_input *in;
    parka_status rc = s->ops->open(s, key, &in, err);
    if ((*out = !rc)) io_close(in);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

/* The walk ends at the first version whose commit file is gone, so it needs no record of how far the last one got. */
static parka_status list_unlisted(history_walk *walk, const pub_format *format, uint64_t end, key_list *side_files,
                                  key_list *commit_files, parka_error *err) {
    for (const pub_past_version *past;;) {
        TRY(walk_back(walk, &past, err));
        if (!past) return PARKA_OK;
        for (size_t i = 0; past->number < end && i < past->side_files.count; i++) {
            const char *key = past->side_files.at[i];
            bool is_side_file = text_ends(key, format->side_suffix), is_there = true;
            if (!text_starts(key, format->side_folder)) continue;
            if (!is_side_file) TRY(exists(walk->env->store, key, &is_there, err));
            if (!is_there) return PARKA_OK;
            if (is_side_file) VEC_PUSH(side_files, key);
            else VEC_PUSH(commit_files, key);
        }
    }
}

parka_status pub_remove_unlisted(const tbl_env *env, const pub_head *head, pub_format_id id, arena *a,
                                 parka_error *err) {
    if (head->number % REMOVAL_INTERVAL) return PARKA_OK;
    uint64_t end = MIN(head->commits_of[id].oldest_listed, head->number - REMOVAL_INTERVAL);
    /* A format that was dropped and chosen again uses the names of its earlier commit files anew. */
    history_walk walk = {env, a, MAX(head->oldest_number, head->formats_number), head->history, head->number, NULL};
    if (end <= walk.oldest) return PARKA_OK;

    key_list side_files = {.mem = a->mem}, commit_files = {.mem = a->mem};
    parka_status rc = list_unlisted(&walk, pub_format_of(id), end, &side_files, &commit_files, err);
    if (!rc && (side_files.failed || commit_files.failed)) rc = err_memory(err);
    if (!rc) rc = pub_remove_keys(env, (text_list){side_files.count, side_files.at}, err);
    if (!rc) rc = pub_remove_keys(env, (text_list){commit_files.count, commit_files.at}, err);
    VEC_CLEAR(&side_files);
    VEC_CLEAR(&commit_files);
    return rc;
}

/* ---- Damage ---- */

parka_status pub_find_damaged_formats(const tbl_env *env, const pub_head *head, bool is_thorough, arena *a,
                                      pub_formats *out, const char **out_key, parka_error *err) {
    *out = 0;
    PUB_FOR_EACH(id, head->formats) {
        const pub_format *format = pub_format_of(id);
        const char *lost = NULL;
        if (format->find_lost_file)
            TRY(format->find_lost_file(env, head->commits_of[id].memo.bytes, is_thorough, a, &lost, err));
        if (lost) *out |= PUB_BIT(id);
        if (lost && out_key) *out_key = lost;
    }
    return PARKA_OK;
}

parka_status pub_find_lost_files(const tbl_env *env, const pub_head *head, arena *a, text_list *out, parka_error *err) {
    key_list named = {.mem = a->mem};
    text_list listed;
    parka_status rc = pub_list_side_files(env, head->formats, a, &listed, err);
    for (pub_segment *segment = head->segments; !rc && segment < head->segments + head->num_segments; segment++) {
        rc = pub_segment_load(env, head->schema.num_partition_columns, a, segment, err);
        if (!rc) pub_segment_list_side_files(segment, &named);
        if (rc != PARKA_CORRUPT) continue;

        VEC_CLEAR(&named);
        *out = (text_list){1, &segment->key};
        return PARKA_OK;
    }
    for (size_t i = 0; i < PUB_FORMATS; i++) pub_memo_list_side_files(&head->commits_of[i].memo, &named);

    if (!rc) rc = VEC_STATUS(&named, err);
    if (!rc) rc = pub_keys_without((text_list){named.count, named.at}, listed, a, out, err);
    VEC_CLEAR(&named);
    return rc;
}
