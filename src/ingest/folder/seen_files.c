#include "ingest/folder/seen_files.h"

#include <xxhash.h>

#include "ingest/folder/seen_segments.h"

enum { KIND_PATHS = 255 }; /* In place of a seen_state: the entry has the folder's paths. */

static seen_file *entry_at(const seen_files *seen, uint32_t number) {
    return number == KEY_ABSENT ? NULL : &seen->files.at[number];
}

static uint32_t index_find(seen_files *seen, const seen_index *index, uint64_t key) {
    if (!index->numbers.count) return KEY_ABSENT;
    COL_VALUES(&seen->probe, uint64_t)[0] = key;
    uint32_t slot = keymap_find_one(&index->keys, &seen->probe, 0);
    return slot == KEY_ABSENT ? KEY_ABSENT : index->numbers.at[slot];
}

static parka_status index_set(seen_files *seen, seen_index *index, uint64_t key, uint32_t number, parka_error *err) {
    uint32_t slot;
    if (!VEC_RESERVE(&index->numbers, 1)) return err_memory(err);
    COL_VALUES(&seen->probe, uint64_t)[0] = key;
    TRY(keymap_add(&index->keys, &seen->probe, &slot, err));

    if (slot < index->numbers.count) index->numbers.at[slot] = number;
    else VEC_PUSH(&index->numbers, number);
    return PARKA_OK;
}

seen_file *seen_files_named(seen_files *seen, const char *name) {
    seen_file *found = entry_at(seen, index_find(seen, &seen->by_name, XXH3_64bits(name, strlen(name))));
    return found && !strcmp(found->name, name) ? found : NULL;
}

seen_file *seen_files_identified(seen_files *seen, uint64_t identity) {
    seen_file *found = identity ? entry_at(seen, index_find(seen, &seen->by_identity, identity)) : NULL;
    return found && found->identity == identity ? found : NULL;
}

seen_file *seen_files_with_content(seen_files *seen, uint64_t content) {
    return entry_at(seen, index_find(seen, &seen->by_content, content));
}

seen_file *seen_files_older_twin(seen_files *seen, const seen_file *file) { return entry_at(seen, file->older_twin); }

static parka_status add_entry(seen_files *seen, span name, uint64_t delivery, uint64_t content, uint32_t *out_number,
                              parka_error *err) {
    seen_file added = {.name = arena_strndup(&seen->names, name.at, name.size), .content = content};
    added.older_twin = index_find(seen, &seen->by_content, content);
    *out_number = (uint32_t)seen->files.count;
    if (!added.name) return err_memory(err);
    VEC_PUSH(&seen->files, added);
    TRY(VEC_STATUS(&seen->files, err));

    TRY(index_set(seen, &seen->by_content, content, *out_number, err));
    return index_set(seen, &seen->by_delivery, delivery, *out_number, err);
}

/* Adds an entry, or updates the one that has the same name and bytes, and keeps the indexes in step. */
static parka_status apply(seen_files *seen, span name, seen_file file, bool is_unsaved, parka_error *err) {
    uint64_t name_hash = XXH3_64bits(name.at, name.size);
    uint64_t delivery = XXH3_64bits_withSeed(name.at, name.size, file.hash);
    uint32_t number = index_find(seen, &seen->by_delivery, delivery);
    if (number == KEY_ABSENT) TRY(add_entry(seen, name, delivery, file.content, &number, err));

    seen_file *entry = entry_at(seen, number);
    bool is_present = file.state == SEEN_PRESENT;
    if (is_unsaved && !entry->is_unsaved) VEC_PUSH(&seen->unsaved, number);
    if (is_present && !entry->is_watched) VEC_PUSH(&seen->watched, number);
    if (seen->unsaved.failed || seen->watched.failed) return err_memory(err);

    file.name = entry->name;
    file.older_twin = entry->older_twin;
    file.is_unsaved = is_unsaved || entry->is_unsaved;
    file.is_watched = is_present || entry->is_watched;
    file.listing = seen->listing;
    *entry = file;

    /* Release 0.1.0 did not record that a file had gone. So a bare entry that a later one of its name has replaced is
     * marked here, or it would pass for a file that was moved just now. */
    seen_file *named = entry_at(seen, index_find(seen, &seen->by_name, name_hash));
    if (named && named != entry && seen_file_is_bare(named) && seen_file_is_bare(entry) && is_present)
        named->state = SEEN_GONE;

    if (is_present || !named) TRY(index_set(seen, &seen->by_name, name_hash, number, err));
    if (!file.identity || (!is_present && seen_files_identified(seen, file.identity))) return PARKA_OK;
    return index_set(seen, &seen->by_identity, file.identity, number, err);
}

static bool take_text(span *rest, span *out) {
    uint64_t size;
    return cur_varint(rest, &size) && cur_take(rest, size, out) && !memchr(out->at, 0, out->size);
}

static void put_text(buf *entries, const char *text) {
    buf_put_varint(entries, strlen(text));
    buf_put_text(entries, text);
}

static parka_status take_paths(seen_files *seen, span *rest, bool is_unsaved, parka_error *err) {
    span absolute, relative;
    if (!take_text(rest, &absolute) || !take_text(rest, &relative)) return seen_refuse_damage(seen, err);
    seen->absolute_path = arena_strndup(&seen->names, absolute.at, absolute.size);
    seen->relative_path = arena_strndup(&seen->names, relative.at, relative.size);
    seen->path_is_unsaved |= is_unsaved;
    return seen->absolute_path && seen->relative_path ? PARKA_OK : err_memory(err);
}

static parka_status take_entry(seen_files *seen, span *rest, bool is_unsaved, parka_error *err) {
    uint8_t head[2] = {0, SEEN_PRESENT};
    bool is_bare = rest->at[0] != 0;
    if (!is_bare && !cur_read(rest, head, sizeof head)) return seen_refuse_damage(seen, err);
    if (head[1] == KIND_PATHS) return take_paths(seen, rest, is_unsaved, err);

    span name;
    uint64_t size, words[6] = {0};
    if (head[1] > SEEN_MOVED || !take_text(rest, &name) || !cur_varint(rest, &size) ||
        !cur_read(rest, words, (is_bare ? 2 : COUNT_OF(words)) * sizeof *words))
        return seen_refuse_damage(seen, err);
    seen_file file = {.size = size,
                      .stamp = words[0],
                      .hash = words[1],
                      .content = words[is_bare ? 1 : 2],
                      .identity = words[3],
                      .folder = words[4],
                      .modified_ns = (int64_t)words[5],
                      .state = head[1]};
    return apply(seen, name, file, is_unsaved, err);
}

void seen_files_put_entry(buf *entries, const seen_file *file) {
    uint64_t words[] = {file->stamp,    file->hash,   file->content,
                        file->identity, file->folder, (uint64_t)file->modified_ns};
    buf_put(entries, (uint8_t[]){0, (uint8_t)file->state}, 2);
    put_text(entries, file->name);
    buf_put_varint(entries, file->size);
    buf_put(entries, words, sizeof words);
}

static parka_status take_committed(seen_files *seen, span entries, parka_error *err) {
    while (entries.size) TRY(take_entry(seen, &entries, false, err));
    return PARKA_OK;
}

static parka_status take_observed(seen_files *seen, span entries, parka_error *err) {
    while (entries.size) TRY(take_entry(seen, &entries, true, err));
    return PARKA_OK;
}

parka_status seen_files_load(const tbl_env *env, const char *folder, staged_file_id last, seen_files *out,
                             parka_error *err) {
    mem_pool *mem = env->mem;
    *out = (seen_files){env, folder, .names.mem = mem, .files.mem = mem, .watched.mem = mem, .unsaved.mem = mem};
    out->by_delivery = out->by_name = out->by_identity = out->by_content =
        (seen_index){.keys.mem = mem, .numbers.mem = mem};
    TRY(col_init(env->mem, &keymap_integers, &out->probe, err));
    TRY(col_append_integer(&out->probe, 0, err));
    if (!last.number) return PARKA_OK;

    TRY(seen_segments_read(out, last, take_committed, err));
    return seen_segments_read_observed(out, last, take_observed, err);
}

void seen_files_clear(seen_files *seen) {
    seen_index *indexes[] = {&seen->by_delivery, &seen->by_name, &seen->by_identity, &seen->by_content};
    for (size_t i = 0; i < COUNT_OF(indexes); i++) {
        keymap_clear(&indexes[i]->keys);
        VEC_CLEAR(&indexes[i]->numbers);
    }
    VEC_CLEAR(&seen->files);
    VEC_CLEAR(&seen->watched);
    VEC_CLEAR(&seen->unsaved);
    col_clear(&seen->probe);
    arena_clear(&seen->names);
}

parka_status seen_files_observe(seen_files *seen, seen_file file, parka_error *err) {
    seen->has_news = true;
    return apply(seen, span_of_text(file.name), file, true, err);
}

parka_status seen_files_observe_path(seen_files *seen, const char *absolute, const char *relative, parka_error *err) {
    if (text_equal(absolute, seen->absolute_path) && text_equal(relative, seen->relative_path)) return PARKA_OK;
    seen->absolute_path = arena_strdup(&seen->names, absolute);
    seen->relative_path = arena_strdup(&seen->names, relative);
    seen->has_news = seen->path_is_unsaved = true;
    return seen->absolute_path && seen->relative_path ? PARKA_OK : err_memory(err);
}

parka_status seen_files_observe_gone(seen_files *seen, parka_error *err) {
    uint32_t *watched = seen->watched.at;
    for (size_t i = seen->watched.count; i-- > 0;) {
        seen_file *file = entry_at(seen, watched[i]);
        if (file->state == SEEN_PRESENT && file->listing == seen->listing) continue;
        if (file->state == SEEN_PRESENT) {
            file->state = SEEN_GONE;
            TRY(seen_files_observe(seen, *file, err));
        }

        file->is_watched = false;
        watched[i] = watched[--seen->watched.count];
    }
    return PARKA_OK;
}

void seen_files_put_observed(const seen_files *seen, buf *entries) {
    if (seen->path_is_unsaved) {
        buf_put(entries, (uint8_t[]){0, KIND_PATHS}, 2);
        put_text(entries, seen->absolute_path);
        put_text(entries, seen->relative_path);
    }
    for (size_t i = 0; i < seen->unsaved.count; i++) seen_files_put_entry(entries, entry_at(seen, seen->unsaved.at[i]));
}

parka_status seen_files_save(seen_files *seen, staged_file_id last, parka_error *err) {
    if (!seen->has_news || !last.number) return PARKA_OK;
    buf entries = {.mem = seen->env->mem};
    seen_files_put_observed(seen, &entries);
    parka_status rc =
        entries.failed ? err_memory(err) : seen_segments_write_observed(seen, last, buf_span(&entries), err);
    seen->has_news = rc != PARKA_OK;
    buf_clear(&entries);
    return rc;
}

parka_status seen_files_accept(seen_files *seen, span entries, parka_error *err) {
    for (size_t i = 0; i < seen->unsaved.count; i++) entry_at(seen, seen->unsaved.at[i])->is_unsaved = false;
    VEC_RESET(&seen->unsaved);
    seen->path_is_unsaved = seen->has_news = false;
    return take_committed(seen, entries, err);
}
