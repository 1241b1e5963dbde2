#include "metadata/file_list.h"

#include "column/keys/keymap.h"
#include "metadata/slice/search.h"
#include "store/prefetch.h"
#include "table/files/cache.h"

#define FETCHED_WHOLE_BYTES ((uint64_t)4 << 20)

typedef struct {
    arena *a;
    col_array partitions;
    mdt_entries entries;
    listed_files files;
} index_lister;

static parka_status take_partitions(void *self, size_t row, mdt_values values, parka_error *err) {
    index_lister *lister = self;
    (void)row;
    TRY(mdt_entries_read(values, &lister->entries, err));
    for (size_t i = 0; i < lister->entries.count; i++)
        TRY(col_append_value(&lister->partitions, lister->entries.at[i].name, err));
    return PARKA_OK;
}

static parka_status take_files(void *self, size_t row, mdt_values values, parka_error *err) {
    index_lister *lister = self;
    span name = col_bytes_at(&lister->partitions, row);
    const char *partition = span_is(name, mdt_partition_name("")) ? "" : arena_strndup(lister->a, name.at, name.size);
    if (!partition) return err_memory(err);

    if (*partition && !store_key_is_safe(partition))
        return err_set(err, PARKA_CORRUPT, "the partition '%s' leaves the table", partition);
    TRY(mdt_entries_read(values, &lister->entries, err));
    for (size_t i = 0; i < lister->entries.count; i++) {
        const mdt_entry *entry = lister->entries.at + i;
        listed_file file = {partition, arena_strndup(lister->a, entry->name.at, entry->name.size), .size = entry->size};
        if (!file.name) return err_memory(err);
        if (strchr(file.name, '/')) return err_set(err, PARKA_CORRUPT, "the file '%s' leaves its partition", file.name);
        file.parts = file_name_parse(file.name);
        if (file.parts.kind != FILE_OTHER) VEC_PUSH(&lister->files, file);
    }
    return PARKA_OK;
}

parka_status mdt_list_files(const mdt_snapshot *snapshot, arena *a, file_listing *out, parka_error *err) {
    index_lister lister = {.a = a, .entries.mem = a->mem, .files.mem = a->mem};
    col_array key = {0};
    parka_status rc;

    TRY_DONE(col_init(a->mem, &keymap_strings, &key, err));
    TRY_DONE(col_init(a->mem, &keymap_strings, &lister.partitions, err));
    TRY_DONE(col_append_value(&key, span_of_text(MDT_PARTITIONS_KEY), err));
    TRY_DONE(mdt_find(snapshot, MDT_FILES, &key, NULL, take_partitions, &lister, err));
    rc = mdt_find(snapshot, MDT_FILES, &lister.partitions, NULL, take_files, &lister, err);

done:
    col_clear(&key);
    col_clear(&lister.partitions);
    VEC_CLEAR(&lister.entries);
    return tbl_adopt_files(a, &lister.files, rc, out, err);
}

static void want_if_small(store_prefetch *prefetch, const mdt_file *file) {
    if (file && file->size <= FETCHED_WHOLE_BYTES)
        prefetch_want_file(prefetch, store_join(&prefetch->a, mdt_folder(MDT_FILES), file->name));
}

/* Listing reads each of the index's files twice, one after the other. From a remote store they are fetched once,
 * side by side. */
static parka_status list_prefetched(mdt_snapshot *snapshot, arena *a, file_listing *out, parka_error *err) {
    store_prefetch prefetch = prefetch_new(a->mem, snapshot->files);
    const mdt_file_group *file_group = snapshot->groups[MDT_FILES].at;
    want_if_small(&prefetch, file_group->base);
    for (size_t i = 0; i < file_group->num_logs; i++) want_if_small(&prefetch, file_group->logs[i]);
    parka_status rc = prefetch_fetch(&prefetch, err);
    snapshot->files = &prefetch.base;
    if (!rc) rc = mdt_list_files(snapshot, a, out, err);
    snapshot->files = prefetch.inner;
    prefetch_clear(&prefetch);
    return rc;
}

parka_status mdt_view_load(const tbl_state *state, arena *a, tbl_view *out, bool *out_used, parka_error *err) {
    mdt_snapshot snapshot = {0};
    file_listing files;
    parka_status rc = PARKA_OK;
    /* A cache that came with the state answers with no request at all. */
    if (mdt_listed(&state->config) && !state->ignores_metadata && !view_cache_is_at_hand(state))
        rc = mdt_open(state, MDT_BIT(MDT_FILES), &snapshot, err);
    if (!rc && snapshot.answers)
        rc = store_is_remote(snapshot.files) ? list_prefetched(&snapshot, a, &files, err)
                                             : mdt_list_files(&snapshot, a, &files, err);
    bool used = !rc && snapshot.answers;
    mdt_close(&snapshot);
    if (out_used) *out_used = used;
    if (rc && !mdt_can_do_without(rc)) return rc;
    return used ? view_load_given(state, &files, a, out, err) : view_load(state, NULL, a, out, err);
}
