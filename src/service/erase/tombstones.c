/* Removes the subjects' entries from the files of tombstones. An entry has no key's text, but its hash gives away a
 * key that can be guessed, and its ordering value is a row's. Each file is replaced under its own name, so that the
 * commits' lists of files stay true. */
#include "index/tombstone_file.h"
#include "service/erase/plan.h"
#include "table/files/tombstone_list.h"
#include "util/vec.h"

typedef struct {
    const tbl_env *env;
    const erase_key_set *places;
    size_t count;
    tombstone *subjects; /* This and the next two are indexed by a key's number. */
    uint8_t *found;
    uint8_t *has_namesake; /* Whether an entry of another partition stays. */
    VEC(tombstone) struck; /* The keys and places that the current file loses. */
    tombstone_writer writer;
} tombstone_erasure;

static bool belongs_to_subject(const tombstone_erasure *s, const tombstone *entry, size_t key) {
    return erase_key_set_has(s->places, (erase_key){(uint32_t)key, entry->place});
}

static parka_status note_namesake(void *self, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)err;
    tombstone_erasure *s = self;
    if (entry->place != TOMBSTONE_ANY_PLACE && !belongs_to_subject(s, entry, wanted)) s->has_namesake[wanted] = true;
    return PARKA_OK;
}

/* An entry for all partitions stays if the key has a namesake: it may have ended the namesake's tombstone, which
 * would count again without it. */
static parka_status note_found(void *self, const tombstone *entry, size_t wanted, parka_error *err) {
    tombstone_erasure *s = self;
    bool goes = entry->place == TOMBSTONE_ANY_PLACE ? !s->has_namesake[wanted] : belongs_to_subject(s, entry, wanted);
    if (!goes) return PARKA_OK;

    tombstone struck = {.key = entry->key, .place = entry->place};
    s->found[wanted] = true;
    VEC_PUSH(&s->struck, struck);
    return VEC_STATUS(&s->struck, err);
}

static parka_status copy_unless_struck(void *self, const tombstone *entry, size_t wanted, parka_error *err) {
    (void)wanted;
    tombstone_erasure *s = self;
    tombstone key = {.key = entry->key, .place = entry->place};
    if (bsearch(&key, s->struck.at, s->struck.count, sizeof key, tombstone_order)) return PARKA_OK;
    return tombstone_writer_add(&s->writer, entry, err);
}

static parka_status replace_file(tombstone_erasure *s, const tombstone_file *file, const char *path, parka_error *err) {
    buf bytes = {.mem = s->env->mem};
    io_buf_output output = io_output_to_buf(&bytes);
    s->writer = tombstone_writer_like(file, &output.output);
    sort_items(s->struck.at, s->struck.count, sizeof(tombstone), tombstone_order);

    parka_status rc = tombstone_file_scan(file, 0, UINT64_MAX, copy_unless_struck, s, err);
    if (!rc) rc = tombstone_writer_finish(&s->writer, &file->clears, err);
    if (!rc) rc = s->env->store->ops->replace(s->env->store, path, buf_span(&bytes), err);
    tombstone_writer_clear(&s->writer);
    buf_clear(&bytes);
    return rc;
}

static parka_status search_file(tombstone_erasure *s, const char *name, bool strike, parka_error *err) {
    store *files = s->env->store;
    tombstone_path path = tombstone_path_of(name);
    tombstone_file file;
    io_input *in;
    parka_status rc = files->ops->open(files, path.text, &in, err);
    if (rc) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;

    VEC_RESET(&s->struck);
    rc = tombstone_file_open(s->env->mem, in, &file, err);
    if (!rc) rc = tombstone_file_search(&file, s->subjects, s->count, note_namesake, s, err);
    if (!rc) rc = tombstone_file_search(&file, s->subjects, s->count, note_found, s, err);
    if (!rc && strike && s->struck.count) rc = replace_file(s, &file, path.text, err);
    tombstone_file_close(&file);
    return rc == PARKA_CORRUPT ? err_wrap(err, rc, "%s/%s", files->uri, path.text) : rc;
}

/* The oldest go first, so that a crash never leaves a tombstone without the later entry that ended it. */
static parka_status search_files(tombstone_erasure *s, const tbl_state *state, const store_listing *names, bool strike,
                                 parka_error *err) {
    for (const store_entry *file = names->at; file < names->at + names->count; file++) {
        if (!tombstone_is_run_name(file->name)) continue;
        const tl_instant *writer = tl_find_write(&state->timeline, file->name);
        if (writer ? writer->completed != NULL : tl_sees_time(&state->timeline, TL_NOW, file->name))
            TRY(search_file(s, file->name, strike, err));
        else if (strike && !writer) /* Another engine rolled its writer back. */
            TRY(tombstone_run_remove(s->env, file->name, err));
    }
    if (!strike) return PARKA_OK;

    /* A write that is under way may have read the entries, and must not commit a file into which it merged them. */
    tombstone_marks marks;
    TRY(tombstone_marks_load(s->env, &marks, err));
    marks.erasures++;
    return tombstone_marks_store(s->env, &marks, err);
}

static parka_status search_folder(tombstone_erasure *s, const tbl_state *state, const erase_subjects *subjects,
                                  bool strike, arena *a, parka_error *err) {
    store_listing names;
    if (!keymap_count(&subjects->keys) || !tombstones_are_possible(&state->config)) return PARKA_OK;
    TRY(s->env->store->ops->list(s->env->store, TOMBSTONE_FOLDER, false, a, &names, err));
    if (!names.count) return PARKA_OK;

    TRY(ARENA_NEW(a, s->subjects, keymap_count(&subjects->keys), err));
    TRY(ARENA_NEW(a, s->found, keymap_count(&subjects->keys), err));
    TRY(ARENA_NEW(a, s->has_namesake, keymap_count(&subjects->keys), err));
    for (; s->count < keymap_count(&subjects->keys); s->count++)
        s->subjects[s->count].key = tombstone_key_of(&subjects->keys.keys, s->count);
    return search_files(s, state, &names, strike, err);
}

parka_status erase_tombstones(const tbl_state *state, const erase_subjects *subjects, bool strike, uint64_t *out_keys,
                              parka_error *err) {
    arena a = {.mem = state->env->mem};
    tombstone_erasure s = {.env = state->env, .places = &subjects->places, .struck.mem = a.mem};
    parka_status rc = search_folder(&s, state, subjects, strike, &a, err);
    *out_keys = 0;
    for (size_t i = 0; i < s.count; i++) *out_keys += s.found[i];
    VEC_CLEAR(&s.struck);
    arena_clear(&a);
    return rc;
}
