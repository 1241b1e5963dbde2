/* Where a key is unique only in its partition, the same key elsewhere is another row, unless the row moved. A move is
 * one commit that takes the key out of one partition and puts it in another, as SQL's UPDATE does, or another engine's
 * upsert under a global index. An erasure follows those, so that it leaves no earlier or later version behind. */
#include "service/erase/plan.h"

/* A file that has something of a key. */
typedef struct {
    uint32_t key;
    const erase_file *file;
} sighting;

/* Those of one key. */
typedef struct {
    size_t count;
    const sighting *at;
} trail;

typedef struct {
    erase_plan *plan;
    uint8_t *has_namesake; /* For each subject key. */
    buf sightings;
} move_search;

static parka_status sight_keys(void *self, size_t index, parka_error *err) {
    move_search *s = self;
    erase_file *file = &s->plan->files[index];
    buf keys = {.mem = s->plan->a.mem};
    parka_error problem;
    if (!file->group || file->file->kind == FILE_CHANGES) return PARKA_OK;
    parka_status rc = erase_list_keys(s->plan, file, &keys, &problem);

    pthread_mutex_lock(&s->plan->lock);
    for (size_t i = 0; i < BUF_COUNT(&keys, uint32_t); i++) {
        sighting found = {BUF_ITEMS(&keys, uint32_t)[i], file};
        if (s->has_namesake[found.key]) BUF_PUSH(&s->sightings, found);
    }
    pthread_mutex_unlock(&s->plan->lock);
    buf_clear(&keys);

    bool is_lost_history = !file->is_live && (rc == PARKA_CORRUPT || rc == PARKA_HISTORY_CLEANED);
    return !rc || is_lost_history ? PARKA_OK : err_set(err, rc, "%s", problem.message);
}

static int order_sightings(const void *a, const void *b) {
    return ORDER(((const sighting *)a)->key, ((const sighting *)b)->key);
}

static bool is_on_trail(trail t, const view_file *file) {
    for (size_t i = 0; i < t.count; i++) {
        if (t.at[i].file->file == file) return true;
    }
    return false;
}

/* The commit that took the key out of the file's group right after that file, or NULL. */
static const tl_instant *find_departure(trail t, const erase_file *file) {
    if (file->has_deletes) return file->file->writer;
    for (const view_file *next = file->group->bases; next < file->group->logs; next++) {
        if (strcmp(next->completed, file->file->completed) <= 0) continue;
        return next->stat && next->stat->num_deletes && !is_on_trail(t, next) ? next->writer : NULL;
    }
    return NULL;
}

/* Whether the commit put the key in the file's group. If its own file has been cleaned, it may have. */
static bool is_arrival(trail t, const erase_file *file, const tl_instant *commit) {
    const view_group *group = file->group;
    if (file->file->writer != commit) {
        for (const view_file *own = group->bases; own < group->changes; own++) {
            if (own->writer == commit && own->missing && own->stat && own->stat->num_inserts) return true;
        }
        return false;
    }

    const view_file *before = NULL;
    for (const view_file *base = group->bases; base < group->logs; base++) {
        if (strcmp(base->completed, file->file->completed) < 0) before = base;
    }
    bool only_deletes = file->has_deletes && !file->has_rows;
    bool may_return = file->file->kind == FILE_LOG && file->file->stat && file->file->stat->num_inserts;
    return !only_deletes && (may_return || !is_on_trail(t, before));
}

/* Gives a key that one move connects to a subject, but that is none itself. */
static bool find_link(const erase_plan *plan, trail t, erase_key *out) {
    const erase_key_set *subjects = &plan->subjects->places;
    for (const sighting *from = t.at; from < t.at + t.count; from++) {
        const tl_instant *commit = find_departure(t, from->file);
        erase_key left = {from->key, erase_place_of(plan, from->file->file->partition)};
        bool left_is_subject = erase_key_set_has(subjects, left);

        for (const sighting *to = t.at; commit && to < t.at + t.count; to++) {
            erase_key entered = {to->key, erase_place_of(plan, to->file->file->partition)};
            *out = left_is_subject ? entered : left;
            if (erase_key_set_has(subjects, entered) == left_is_subject) continue;
            if (erase_key_set_has(&plan->namesakes, *out) && is_arrival(t, to->file, commit)) return true;
        }
    }
    return false;
}

/* Each round follows one more move of each key. */
static parka_status follow_trails(erase_plan *plan, const buf *sightings, bool *out_found, parka_error *err) {
    const sighting *all = BUF_ITEMS(sightings, sighting);
    size_t count = BUF_COUNT(sightings, sighting);
    for (bool found = true; found;) {
        found = false;
        for (size_t first = 0, end = 0; first < count; first = end) {
            erase_key linked;
            while (end < count && all[end].key == all[first].key) end++;
            if (!find_link(plan, (trail){end - first, all + first}, &linked)) continue;
            TRY(erase_key_set_add(&plan->subjects->places, linked, err));
            *out_found = found = true;
        }
        erase_key_set_settle(&plan->subjects->places);
    }
    return PARKA_OK;
}

parka_status erase_follow_moves(erase_plan *plan, bool *out_found, parka_error *err) {
    move_search s = {plan, .sightings.mem = plan->a.mem};
    *out_found = false;
    erase_key_set_settle(&plan->namesakes);
    if (!plan->namesakes.num_settled) return PARKA_OK;

    TRY(ARENA_NEW(&plan->a, s.has_namesake, keymap_count(&plan->subjects->keys), err));
    for (size_t i = 0; i < plan->namesakes.num_settled; i++)
        s.has_namesake[BUF_ITEMS(&plan->namesakes.items, erase_key)[i].key] = true;

    parka_status rc;
    TRY_DONE(pool_for(plan->run->env->pool, plan->num_files, sight_keys, &s, err));
    TRY_DONE(buf_status(&s.sightings, err));
    sort_items(s.sightings.data, BUF_COUNT(&s.sightings, sighting), sizeof(sighting), order_sightings);
    rc = follow_trails(plan, &s.sightings, out_found, err);
done:
    buf_clear(&s.sightings);
    return rc;
}
