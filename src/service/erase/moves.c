/* Follows rows that moved between partitions, so that an erasure leaves no earlier or later version behind.
 *
 * Where a key is unique only in its partition, the same key in another partition is a different row, a namesake,
 * unless the row moved there. A move is one commit that takes the key out of one partition and puts it in another,
 * as SQL's UPDATE does, or another engine's upsert under a global index. */
#include "service/erase/plan.h"
#include "util/vec.h"

/* A file that has a row or a delete of a key. */
typedef struct {
    uint32_t key;
    const erase_file *file;
} occurrence;

/* All the occurrences of one key. */
typedef struct {
    size_t count;
    const occurrence *at;
} key_history;

typedef struct {
    erase_plan *plan;
    uint8_t *has_namesake; /* For each subject key. */
    VEC(occurrence) occurrences;
} move_search;

static parka_status find_occurrences(void *self, size_t index, parka_error *err) {
    move_search *search = self;
    erase_file *file = &search->plan->files[index];
    erase_key_numbers keys = {.mem = search->plan->a.mem};
    parka_error problem;
    if (!file->file_group || file->file->kind == FILE_CHANGES) return PARKA_OK;
    parka_status rc = erase_list_keys(search->plan, file, &keys, &problem);

    pthread_mutex_lock(&search->plan->lock);
    for (size_t i = 0; i < keys.count; i++) {
        occurrence found = {keys.at[i], file};
        if (search->has_namesake[found.key]) VEC_PUSH(&search->occurrences, found);
    }

    pthread_mutex_unlock(&search->plan->lock);
    VEC_CLEAR(&keys);

    bool is_lost_history = !file->is_live && (rc == PARKA_CORRUPT || rc == PARKA_HISTORY_CLEANED);
    return !rc || is_lost_history ? PARKA_OK : err_set(err, rc, "%s", problem.message);
}

static int order_occurrences(const void *a, const void *b) {
    return ORDER(((const occurrence *)a)->key, ((const occurrence *)b)->key);
}

static bool has_key(key_history history, const view_file *file) {
    for (size_t i = 0; i < history.count; i++) {
        if (history.at[i].file->file == file) return true;
    }
    return false;
}

/* The commit that took the key out of the file group right after that file, or NULL. */
static const tl_instant *find_departure(key_history history, const erase_file *file) {
    if (file->has_deletes) return file->file->writer;
    for (const view_file *next = file->file_group->bases; next < file->file_group->logs; next++) {
        if (strcmp(next->completed, file->file->completed) <= 0) continue;
        return next->stat && next->stat->num_deletes && !has_key(history, next) ? next->writer : NULL;
    }
    return NULL;
}

/* Whether the commit put the key into the file's file group. If the commit's own file has been cleaned, we assume
 * that it did. */
static bool is_arrival(key_history history, const erase_file *file, const tl_instant *commit) {
    const view_file_group *file_group = file->file_group;
    if (file->file->writer != commit) {
        for (const view_file *own = file_group->bases; own < file_group->changes; own++) {
            if (own->writer == commit && own->missing && own->stat && own->stat->num_inserts) return true;
        }
        return false;
    }

    const view_file *before = NULL;
    for (const view_file *base = file_group->bases; base < file_group->logs; base++) {
        if (strcmp(base->completed, file->file->completed) < 0) before = base;
    }
    bool only_deletes = file->has_deletes && !file->has_rows;
    bool may_return = file->file->kind == FILE_LOG && file->file->stat && file->file->stat->num_inserts;
    return !only_deletes && (may_return || !has_key(history, before));
}

/* Looks for a namesake that one move connects to a subject. */
static bool find_link(const erase_plan *plan, key_history history, erase_key *out) {
    const erase_key_set *subjects = &plan->subjects->places;
    for (const occurrence *from = history.at; from < history.at + history.count; from++) {
        const tl_instant *commit = find_departure(history, from->file);
        erase_key left = {from->key, erase_place_of(plan, from->file->file->partition)};
        bool left_is_subject = erase_key_set_has(subjects, left);

        for (const occurrence *to = history.at; commit && to < history.at + history.count; to++) {
            erase_key entered = {to->key, erase_place_of(plan, to->file->file->partition)};
            *out = left_is_subject ? entered : left;
            if (erase_key_set_has(subjects, entered) == left_is_subject) continue;
            if (erase_key_set_has(&plan->namesakes, *out) && is_arrival(history, to->file, commit)) return true;
        }
    }
    return false;
}

/* Each round follows one more move of each key. */
static parka_status follow_all_moves(erase_plan *plan, const occurrence *all, size_t count, bool *out_found,
                                     parka_error *err) {
    for (bool found = true; found;) {
        found = false;
        for (size_t first = 0, end = 0; first < count; first = end) {
            erase_key linked;
            while (end < count && all[end].key == all[first].key) end++;
            if (!find_link(plan, (key_history){end - first, all + first}, &linked)) continue;
            TRY(erase_key_set_add(&plan->subjects->places, linked, err));
            *out_found = found = true;
        }
        erase_key_set_settle(&plan->subjects->places);
    }
    return PARKA_OK;
}

parka_status erase_follow_moves(erase_plan *plan, bool *out_found, parka_error *err) {
    move_search search = {plan, .occurrences.mem = plan->a.mem};
    *out_found = false;
    erase_key_set_settle(&plan->namesakes);
    if (!plan->namesakes.num_settled) return PARKA_OK;

    TRY(ARENA_NEW(&plan->a, search.has_namesake, keymap_count(&plan->subjects->keys), err));
    for (size_t i = 0; i < plan->namesakes.num_settled; i++)
        search.has_namesake[plan->namesakes.items.at[i].key] = true;

    parka_status rc;
    TRY_DONE(pool_for(plan->run->env->pool, plan->num_files, find_occurrences, &search, err));
    TRY_DONE(VEC_STATUS(&search.occurrences, err));
    sort_items(search.occurrences.at, search.occurrences.count, sizeof *search.occurrences.at, order_occurrences);
    rc = follow_all_moves(plan, search.occurrences.at, search.occurrences.count, out_found, err);

done:
    VEC_CLEAR(&search.occurrences);
    return rc;
}
