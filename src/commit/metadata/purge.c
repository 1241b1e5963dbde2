#include "commit/metadata/purge.h"

#include "commit/metadata/build.h"
#include "commit/metadata/compact.h"
#include "commit/metadata/instant.h"

static bool is_needed(const tbl_state *data, const mdt_file_group *file_group, const mdt_file *file) {
    const tl_instant *writer = tl_find_write(&data->timeline, file->instant);
    for (size_t i = 0; i < file_group->num_logs; i++) {
        if (file_group->logs[i] == file) return true;
    }
    return file == file_group->base || (writer && !writer->completed);
}

static parka_status remove_older_files(const mdt_snapshot *snapshot, const mdt_file_group *file_group,
                                       parka_error *err) {
    for (const mdt_file *file = file_group->files; file < file_group->files + file_group->num_files; file++) {
        if (!is_needed(snapshot->data, file_group, file))
            TRY(mdt_instant_remove_file(snapshot, file_group, file, true, err));
    }
    return PARKA_OK;
}

static parka_status remove_unlisted(const tbl_state *state, arena *a, parka_error *err) {
    store *s = state->env->store;
    store_listing folders;
    mdt_definitions named;
    TRY(mdt_definitions_of_listed(state, MDT_NAMED, a, &named, err));
    TRY(s->ops->list(s, MDT_ROOT, false, a, &folders, err));
    for (size_t i = 0; i < folders.count; i++) {
        const store_entry *folder = &folders.at[i];
        bool is_listed = mdt_listed(&state->config) & ~MDT_NAMED & MDT_BIT(mdt_index_named(folder->name));
        for (size_t j = 0; j < named.count; j++) is_listed |= !strcmp(named.at[j].name, folder->name);
        if (!folder->is_folder || is_listed || *folder->name == '.') continue;
        const char *key = store_join(a, MDT_ROOT, folder->name);
        TRY(key ? store_remove_tree(s, key, a->mem, err) : err_memory(err));
    }
    return PARKA_OK;
}

parka_status mdt_purge(const locked_table *locked, parka_error *err) {
    arena a = {.mem = locked->state->env->mem};
    mdt_snapshot snapshot = {0};
    parka_status rc;
    TRY_DONE(remove_unlisted(locked->state, &a, err));
    if (!mdt_listed(&locked->state->config)) goto done;

    /* A compaction that died would later look for the files that go here. */
    TRY_DONE(mdt_instant_reopen(locked, &snapshot, err));
    while (snapshot.is_intact && mdt_compact_pending(&snapshot)) {
        TRY_DONE(mdt_compact_finish(locked, &snapshot, err));
        TRY_DONE(mdt_instant_reopen(locked, &snapshot, err));
    }

    TRY_DONE(mdt_build_again(locked, locked->state, err));
    TRY_DONE(mdt_instant_reopen(locked, &snapshot, err));
    for (const mdt_file_groups *file_groups = snapshot.groups; file_groups < snapshot.groups + snapshot.num_indexes;
         file_groups++) {
        for (size_t i = 0; i < file_groups->count; i++)
            TRY_DONE(remove_older_files(&snapshot, &file_groups->at[i], err));
    }
done:
    mdt_close(&snapshot);
    arena_clear(&a);
    return rc;
}
