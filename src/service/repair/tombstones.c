/* Gives up the files of tombstones that are gone. Commits name them, so an empty file takes the place of each. */
#include "index/tombstone_file.h"
#include "service/repair/repair.h"
#include "table/files/tombstone_list.h"
#include "table/timeline/pending_undo.h"

static bool has_file(const store_listing *files, const char *name) {
    for (size_t i = 0; i < files->count; i++) {
        if (!strcmp(files->at[i].name, name)) return true;
    }
    return false;
}

parka_status repair_find_lost_tombstones(parka_table *table, const tbl_state *state, arena *a, text_list *out,
                                         parka_error *err) {
    store *s = state->env->store;
    tombstone_list list;
    tombstone_marks marks;
    store_listing files;
    *out = (text_list){0};

    TRY(tombstone_list_load(table, state, a, &list, err));
    if (!list.count) return PARKA_OK;

    /* In this order, since a clean moves the expiry before it removes a file. */
    TRY(s->ops->list(s, TOMBSTONE_FOLDER, false, a, &files, err));
    TRY(tombstone_marks_load(state->env, &marks, err));
    tombstone_list_expire(&list, marks.expiry);

    TRY(ARENA_NEW(a, out->at, list.count + 1, err));
    for (const tombstone_run *run = list.at; run < list.at + list.count; run++) {
        if (has_file(&files, run->instant.text)) continue;
        if (!(out->at[out->count++] = store_join(a, TOMBSTONE_FOLDER, run->instant.text))) return err_memory(err);
    }

    /* A restore or rollback may have taken them since the timeline was read. */
    return out->count ? tl_check_undisturbed(state->env, &state->config, &state->timeline, true, err) : PARKA_OK;
}

static parka_status write_empty_file(const tbl_env *env, const char *path, parka_error *err) {
    buf bytes = {.mem = env->mem};
    tombstone_clears no_clears = {0};
    io_buf_output output = io_output_to_buf(&bytes);
    tombstone_writer writer = tombstone_writer_begin(env->mem, &output.output, 0);
    parka_status rc = tombstone_writer_finish(&writer, &no_clears, err);
    if (!rc) rc = env->store->ops->create(env->store, path, buf_span(&bytes), err);
    tombstone_writer_clear(&writer);
    buf_clear(&bytes);
    return rc;
}

parka_status repair_tombstones(service_run *run, const locked_table *locked, arena *a, parka_error *err) {
    text_list lost;
    TRY(repair_find_lost_tombstones(run->table, locked->state, a, &lost, err));
    if (!lost.count) return PARKA_OK;

    for (size_t i = 0; !run->options.dry_run && i < lost.count; i++) TRY(write_empty_file(run->env, lost.at[i], err));
    return service_report(run, &(service_step){"drop_tombstones", .files = lost.count}, err);
}
