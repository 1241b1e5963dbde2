#include "ingest/folder/new_files.h"

#include <xxhash.h>

#include "input/file.h"
#include "input/lake_folders.h"

enum { MOST_NOTICES = 20 }; /* Of one listing. */

#define NOT_READY "it is still being written or moved"

static uint64_t notice_key(const char *path, uint64_t cause) { return XXH3_64bits_withSeed(path, strlen(path), cause); }

static bool was_reported(new_files *list, uint64_t key) {
    COL_VALUES(&list->probe, uint64_t)[0] = key;
    return keymap_count(&list->reported) && keymap_find_one(&list->reported, &list->probe, 0) != KEY_ABSENT;
}

/* Gives a notice once in a run. `cause` tells it from other notices about the same path. */
static parka_status report(new_files *list, const char *path, uint64_t cause, const char *what, const char *other,
                           parka_error *err) {
    if (was_reported(list, notice_key(path, cause))) return PARKA_OK;
    TRY(keymap_add(&list->reported, &list->probe, NULL, err));
    if (list->num_notices++ >= MOST_NOTICES) return PARKA_OK;
    return notice_add(&list->sink->notices, err, "%s %s%s", path, what, other);
}

static parka_status skip_listed(void *context, const char *path, const char *reason, parka_error *err) {
    return report(context, path, notice_key(reason, 0), "was skipped, because ", reason, err);
}

static seen_file entry_of(const new_files *list, const folder_file *file, uint64_t hash, uint64_t content) {
    return (seen_file){
        file->name,        file->size,           file->stamp, hash, content, file->identity, list->folder_identity,
        file->modified_ns, .state = SEEN_PRESENT};
}

seen_file new_files_entry(const new_files *list, const new_file *each) {
    return entry_of(list, &each->file, each->digest.hash, each->digest.content);
}

static uint64_t blank_cause(const folder_file *file) { return ~file->stamp; }

static parka_status take_listed(void *context, const folder_file *file, parka_error *err) {
    new_files *list = context;
    seen_files *seen = &list->record.own;
    seen_file *before = seen_files_named(seen, file->name);
    if (before && before->stamp == file->stamp) {
        before->listing = seen->listing;
        bool is_current = before->state == SEEN_PRESENT && before->identity == file->identity &&
                          before->folder == list->folder_identity;
        return is_current ? PARKA_OK
                          : seen_files_observe(seen, entry_of(list, file, before->hash, before->content), err);
    }
    if (was_reported(list, notice_key(file->path, blank_cause(file)))) return PARKA_OK;

    new_file listed = {.file = *file};
    if (!(listed.file.path = arena_strdup(&list->round, file->path))) return err_memory(err);
    listed.file.name = listed.file.path + (file->name - file->path);
    VEC_PUSH(&list->files, listed);
    return VEC_STATUS(&list->files, err);
}

static const seen_file *find_elsewhere(new_files *list, const new_file *each) {
    const seen_file *found = NULL;
    for (size_t i = 0; !found && i < list->record.others.count; i++)
        found = delivery_find_elsewhere(&list->record.others.at[i], &each->file, &each->digest);
    return found;
}

/* Tells the user that a file was taken before, and records its new name. */
static parka_status note_old(new_files *list, const new_file *each, delivery found, parka_error *err) {
    static const char *const words[] = {[DELIVERY_TOUCHED] = "was skipped, because it was ingested before, as ",
                                        [DELIVERY_MOVED] = "was skipped, because it was ingested before, as ",
                                        [DELIVERY_COPIED] = "was skipped, because it is a copy of the ingested "};
    seen_files *seen = &list->record.own;
    TRY(report(list, each->file.path, each->file.stamp, words[found.kind], found.earlier->name, err));
    if (found.kind == DELIVERY_MOVED) {
        found.earlier->state = SEEN_MOVED;
        TRY(seen_files_observe(seen, *found.earlier, err));
    }
    return seen_files_observe(seen, new_files_entry(list, each), err);
}

/* Sets `out_waits` if the file is to be taken. `is_final` says that it is about to be. */
static parka_status decide(new_files *list, new_file *each, bool is_final, bool *out_waits, parka_error *err) {
    const folder_file *file = &each->file;
    *out_waits = false;
    if (!each->digest.is_ready) {
        list->has_unready = true;
        return skip_listed(list, file->path, NOT_READY, err);
    }
    if (each->digest.is_blank)
        return report(list, file->path, blank_cause(file), "was skipped, because ", "it is empty", err);

    bool has_key = list->sink->key_fields.count > 0;
    delivery found = delivery_classify(&list->record.own, file, &each->digest, list->folder_identity, has_key);
    const seen_file *elsewhere = found.kind == DELIVERY_NEW ? find_elsewhere(list, each) : NULL;
    if (elsewhere) found = (delivery){DELIVERY_TOUCHED, (seen_file *)elsewhere};
    if (found.kind != DELIVERY_NEW && found.kind != DELIVERY_GROWN) return note_old(list, each, found, err);

    *out_waits = true;
    each->grew = found.kind == DELIVERY_GROWN;
    each->old_size = each->grew ? found.earlier->size : 0;
    if (!is_final || each->grew || !found.earlier) return PARKA_OK;
    return report(list, file->path, file->stamp,
                  "is taken as a new delivery, though it has the same bytes as the ingested ", found.earlier->name,
                  err);
}

parka_status new_files_examine(new_files *list, new_file *each, io_input **out_copy, parka_error *err) {
    if (each->done) return PARKA_OK;

    /* An object on S3 can be replaced at any moment, so it is read again, and the bytes that are examined are those
     * that will be loaded. */
    if (!each->is_digested || (out_copy && store_names_s3(each->file.path))) {
        const seen_file *before = delivery_predecessor(&list->record.own, &each->file);
        TRY(delivery_read(list->round.mem, &each->file, list->sink->table->storage_options, before ? before->size : 0,
                          &each->digest, out_copy, err));
        each->is_digested = true;
    }

    bool waits;
    TRY(decide(list, each, out_copy != NULL, &waits, err));
    each->done = !waits;
    list->waiting -= each->done;
    return PARKA_OK;
}

/* Examines the files that the record may know. Those that have kept their identity come first, since a move frees the
 * old name for a new delivery. Those with a known name come next, which settles which of the recorded files are still
 * there. */
static parka_status examine_known(new_files *list, bool thoroughly, parka_error *err) {
    enum { BY_IDENTITY, BY_NAME, THE_REST };
    seen_files *seen = &list->record.own;
    bool examines_all = list->record.others.count || (thoroughly && seen->files.count);
    for (int step = BY_IDENTITY; step <= (examines_all ? THE_REST : BY_NAME); step++) {
        for (size_t i = 0; i < list->files.count; i++) {
            new_file *each = &list->files.at[i];
            bool is_due = step == THE_REST || (step == BY_NAME ? seen_files_named(seen, each->file.name)
                                                               : seen_files_identified(seen, each->file.identity));
            if (is_due && !each->is_digested) TRY(new_files_examine(list, each, NULL, err));
        }
    }
    return PARKA_OK;
}

static int order_oldest_first(const void *left, const void *right) {
    const folder_file *a = left, *b = right;
    return a->modified_ns == b->modified_ns ? strcmp(a->name, b->name) : a->modified_ns < b->modified_ns ? -1 : 1;
}

parka_status new_files_list(new_files *list, bool thoroughly, parka_error *err) {
    ingest_sink *sink = list->sink;
    const char *folder = sink->options->folder, *own[] = {sink->table->env.store->uri, sink->bad.uri};
    arena_clear(&list->round);
    VEC_RESET(&list->files);
    list->num_notices = 0;
    list->has_unready = false;
    list->folder_identity = store_names_s3(folder) ? 0 : folder_identity(folder);
    list->record.own.listing++;
    if (sink->staged.number) folder_record_forget_others(&list->record);

    folder_walker walker = {list->round.mem,      folder,      sink->table->storage_options,
                            {COUNT_OF(own), own}, take_listed, skip_listed,
                            .context = list};
    TRY(folder_walk(&walker, err));
    sort_items(list->files.at, list->files.count, sizeof(new_file), order_oldest_first);
    list->waiting = (int64_t)list->files.count;
    return examine_known(list, thoroughly, err);
}

typedef struct {
    new_file *const *chosen;
    size_t count;
    bool *is_there;
} recheck;

static parka_status find_again(void *context, const folder_file *file, parka_error *err) {
    const recheck *check = context;
    (void)err;
    for (size_t i = 0; i < check->count; i++) {
        const folder_file *listed = &check->chosen[i]->file;
        check->is_there[i] |= listed->stamp == file->stamp && !strcmp(listed->path, file->path);
    }
    return PARKA_OK;
}

/* Lists the folder of each chosen object again. One listing serves all the chosen objects in that folder. */
static parka_status recheck_objects(new_files *list, recheck *check, parka_error *err) {
    folder_walker walker = {list->round.mem, .storage = list->sink->table->storage_options, .take = find_again,
                            .context = check, .is_flat = true};
    for (size_t i = 0; i < check->count; i++) {
        const char *path = check->chosen[i]->file.path;
        if (check->is_there[i]) continue;
        if (!(walker.folder = arena_strndup(&list->round, path, (size_t)(strrchr(path, '/') - path))))
            return err_memory(err);
        TRY(folder_walk(&walker, err));
    }
    return PARKA_OK;
}

parka_status new_files_drop_changed(new_files *list, new_file *const *chosen, size_t count, bool *out_any,
                                    parka_error *err) {
    recheck check = {chosen, count, NULL};
    bool is_remote = store_names_s3(list->sink->options->folder);
    *out_any = false;
    if (is_remote) {
        TRY(ARENA_NEW(&list->round, check.is_there, count, err));
        TRY(recheck_objects(list, &check, err));
    }

    for (size_t i = 0; i < count; i++) {
        if (is_remote ? check.is_there[i] : folder_file_is_unchanged(&chosen[i]->file)) continue;
        list->waiting -= !chosen[i]->done;
        *out_any = list->has_unready = chosen[i]->done = true;
        TRY(skip_listed(list, chosen[i]->file.path, NOT_READY, err));
    }
    return PARKA_OK;
}

/* A recorded file that is missing may yet turn up among those that were not examined, so it counts as gone only once
 * all have been. */
parka_status new_files_finish(new_files *list, parka_error *err) {
    ingest_sink *sink = list->sink;
    if (!list->waiting && !list->has_unready) TRY(seen_files_observe_gone(&list->record.own, err));
    if (list->num_notices > MOST_NOTICES) {
        TRY(notice_add(&sink->notices, err, "%zu more files were skipped, or repeat the bytes of others",
                       list->num_notices - MOST_NOTICES));
    }
    return seen_files_save(&list->record.own, sink->staged, err);
}

parka_status new_files_open(ingest_sink *sink, new_files *out, parka_error *err) {
    const char *folder = sink->options->folder;
    mem_pool *mem = sink->a.mem;
    *out = (new_files){sink, .reported.mem = mem, .round.mem = mem, .files.mem = mem};
    if (strstr(folder, "://") && !store_names_s3(folder))
        return err_set(err, PARKA_UNSUPPORTED, "files are ingested from a local folder or from S3, not from %s",
                       folder);
    TRY(lake_check_above(mem, folder, sink->table->storage_options, err));

    TRY(col_init(mem, &keymap_integers, &out->probe, err));
    TRY(col_append_integer(&out->probe, 0, err));
    return folder_record_open(sink, &out->record, err);
}

void new_files_close(new_files *list) {
    folder_record_clear(&list->record);
    keymap_clear(&list->reported);
    col_clear(&list->probe);
    VEC_CLEAR(&list->files);
    arena_clear(&list->round);
}
