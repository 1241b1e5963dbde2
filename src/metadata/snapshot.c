/* The order of reading matters: first the indexes' folders, then the metadata table's timeline, and then, if that is
 * ahead of the state, the data table's timeline again. So every log that counts was there to be listed, and whatever
 * has happened since the state was read is noticed. */
#include "metadata/snapshot.h"

#include <stdio.h>

#include "metadata/losses.h"

static bool is_hidden(const mdt_snapshot *snapshot, const char *instant) {
    size_t count = snapshot->hidden.count;
    return count && bsearch(&instant, snapshot->hidden.at, count, sizeof instant, text_order);
}

/* An instant from before the active timeline was archived, and so is complete. */
static const char *completion_of(const mdt_snapshot *snapshot, const char *instant) {
    const tl_timeline *timeline = &snapshot->own.timeline;
    const tl_instant *found = tl_find_write(timeline, instant);
    if (found) return found->completed;
    return timeline->first_active && strcmp(instant, timeline->first_active) < 0 ? instant : NULL;
}

bool mdt_counts(const mdt_snapshot *snapshot, const char *instant) {
    return completion_of(snapshot, instant) && !is_hidden(snapshot, instant);
}

const tl_instant *mdt_last_compaction(const mdt_snapshot *snapshot) {
    for (size_t i = snapshot->own.timeline.count; i-- > 0;) {
        const tl_instant *instant = &snapshot->own.timeline.at[i];
        if (instant->completed && instant->action == ACTION_COMMIT) return instant;
    }
    return NULL;
}

/* A commit that completed before every instant of the metadata table is not missed: the metadata table took it in
 * when it was built, or has archived its deltacommit. */
bool mdt_missed(const mdt_snapshot *snapshot, const tl_instant *instant) {
    const tl_timeline *own = &snapshot->own.timeline;
    if (!instant->commit || !instant->file_name || !instant->commit->num_stats) return false;
    const tl_instant *counterpart = tl_find_write(own, instant->requested);
    if (counterpart) return !counterpart->completed;
    for (size_t i = 0; i < own->count; i++) {
        if (own->at[i].completed && strcmp(own->at[i].completed, instant->completed) < 0) return true;
    }
    return false;
}

static const tl_instant *find_same(const tl_timeline *timeline, const tl_instant *wanted) {
    if (tl_action_writes(wanted->action)) return tl_find_write(timeline, wanted->requested);
    for (size_t i = timeline->count; i && strcmp(timeline->at[i - 1].requested, wanted->requested) >= 0; i--) {
        const tl_instant *instant = &timeline->at[i - 1];
        if (text_equal(instant->requested, wanted->requested) && instant->action == wanted->action) return instant;
    }
    return NULL;
}

static const char *latest_time(const tl_timeline *timeline) {
    const char *latest = "";
    for (size_t i = 0; i < timeline->count; i++) {
        const char *time = text_or(timeline->at[i].completed, timeline->at[i].requested);
        if (strcmp(time, latest) > 0) latest = time;
    }
    return latest;
}

/* Hides the instants that the state does not see as completed. Gives in `horizon` the time from which a base file
 * may have records of theirs, or NULL if none may. After a rollback or restore that is any time, "". */
static parka_status hide_unseen(mdt_snapshot *snapshot, const char **horizon, parka_error *err) {
    const tl_timeline *seen = &snapshot->data->timeline;
    tl_timeline now = *seen;
    *horizon = NULL;
    if (strcmp(latest_time(&snapshot->own.timeline), latest_time(seen)) > 0)
        TRY(tl_list(snapshot->data->env, &snapshot->data->config, &snapshot->a, &now, err));
    for (const tl_instant *instant = now.at; instant < now.at + now.count; instant++) {
        const tl_instant *known = find_same(seen, instant);
        if ((known && known->completed) || instant->action == ACTION_SAVEPOINT) continue;
        const char *time = tl_action_undoes(instant->action) ? "" : instant->completed;
        if (time && (!*horizon || strcmp(time, *horizon) < 0)) *horizon = time;
        VEC_PUSH(&snapshot->hidden, instant->requested);
    }
    return VEC_STATUS(&snapshot->hidden, err);
}

static int order_files(const void *left, const void *right) {
    const mdt_file *a = left, *b = right;
    int order = span_compare(a->parts.file_id, b->parts.file_id);
    if (!order) order = strcmp(a->instant, b->instant);
    if (!order) order = (a->parts.number > b->parts.number) - (a->parts.number < b->parts.number);
    return order ? order : strcmp(a->name, b->name);
}

static parka_status find_slice(mdt_snapshot *snapshot, mdt_file_group *file_group, parka_error *err) {
    const mdt_file *end = file_group->files + file_group->num_files;
    bool by_slice = tbl_logs_name_slices(&snapshot->own.config);
    TRY(ARENA_NEW(&snapshot->a, file_group->logs, file_group->num_files, err));
    for (const mdt_file *file = file_group->files; file < end; file++) {
        if (file->parts.kind == FILE_BASE && file->completed) file_group->base = file;
    }
    for (const mdt_file *log = file_group->files; log < end; log++) {
        if (log->parts.kind != FILE_LOG || !(by_slice || mdt_counts(snapshot, log->instant))) continue;
        if (!file_group->base || strcmp(log->completed, file_group->base->instant) >= 0)
            file_group->logs[file_group->num_logs++] = log;
    }
    return PARKA_OK;
}

bool mdt_file_group_has_number(const mdt_file_group *file_group, size_t number) {
    char id[64];
    size_t size = (size_t)snprintf(id, sizeof id, "%s%04zu", mdt_id_prefix(file_group->index), number);
    return text_starts(file_group->file_id, id) &&
           (!file_group->file_id[size] || !strcmp(file_group->file_id + size, "-0"));
}

static parka_status form_file_groups(mdt_snapshot *snapshot, mdt_index index, const store_listing *names,
                                     parka_error *err) {
    mdt_file_groups *groups = &snapshot->groups[index];
    mdt_file *files;
    size_t count = 0;

    TRY(ARENA_NEW(&snapshot->a, files, names->count + 1, err));
    TRY(ARENA_NEW(&snapshot->a, groups->at, names->count + 1, err));
    for (const store_entry *entry = names->at; entry < names->at + names->count; entry++) {
        mdt_file file = {.name = entry->name, .parts = file_name_parse(entry->name), .size = entry->size};
        if (file.parts.kind != FILE_BASE && file.parts.kind != FILE_LOG) continue;
        if (!(file.instant = arena_strndup(&snapshot->a, file.parts.instant.at, file.parts.instant.size)))
            return err_memory(err);
        bool blocks_decide = file.parts.kind == FILE_LOG && tbl_logs_name_slices(&snapshot->own.config);
        file.completed = blocks_decide ? file.instant : completion_of(snapshot, file.instant);
        files[count++] = file;
    }

    sort_items(files, count, sizeof *files, order_files);
    for (size_t first = 0, end; first < count; first = end) {
        span id = files[first].parts.file_id;
        mdt_file_group *file_group = &groups->at[groups->count];
        for (end = first; end < count && span_equal(id, files[end].parts.file_id);) end++;
        *file_group = (mdt_file_group){
            index, arena_strndup(&snapshot->a, id.at, id.size), end - first, &files[first], NULL, 0, NULL};
        TRY(file_group->file_id ? find_slice(snapshot, file_group, err) : err_memory(err));
        snapshot->is_intact &=
            mdt_file_group_has_number(file_group, groups->count++) && (file_group->base || file_group->num_logs);
    }
    snapshot->is_intact &= groups->count > 0;
    return PARKA_OK;
}

static bool has_base_after(const mdt_snapshot *snapshot, const char *horizon) {
    for (const mdt_file_groups *groups = snapshot->groups; groups < snapshot->groups + MDT_INDEXES; groups++) {
        for (size_t i = 0; i < groups->count; i++) {
            if (groups->at[i].base && strcmp(groups->at[i].base->completed, horizon) >= 0) return true;
        }
    }
    return false;
}

parka_status mdt_open(const tbl_state *data, mdt_indexes indexes, mdt_snapshot *out, parka_error *err) {
    const tbl_env *env = data->env;
    tl_timeline *timeline = &out->own.timeline;
    store_listing names[MDT_INDEXES];
    const char *horizon;
    *out = (mdt_snapshot){.data = data,
                          .files = env->store,
                          .own = {.env = env, .config = mdt_config(&data->config)},
                          .a.mem = env->mem,
                          .hidden.mem = env->mem};
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        if (indexes & MDT_BIT(i)) TRY(env->store->ops->list(env->store, mdt_folder(i), true, &out->a, &names[i], err));
    }

    TRY(tl_list(env, &out->own.config, &out->a, timeline, err));
    for (size_t i = timeline->count; i-- > 0;) {
        if (timeline->at[i].completed && tl_action_writes(timeline->at[i].action))
            timeline->first_active = timeline->at[i].requested;
    }

    TRY(hide_unseen(out, &horizon, err));
    out->is_intact = timeline->first_active;
    for (size_t i = 0; i < data->timeline.count; i++) out->is_intact &= !mdt_missed(out, &data->timeline.at[i]);
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        if (indexes & MDT_BIT(i)) TRY(form_file_groups(out, i, &names[i], err));
    }

    if (out->is_intact && indexes) TRY(mdt_find_loss(out, err));
    out->is_intact &= !out->lost;
    out->answers = out->is_intact && !(horizon && (!*horizon || has_base_after(out, horizon)));
    return PARKA_OK;
}

void mdt_close(mdt_snapshot *snapshot) {
    VEC_CLEAR(&snapshot->hidden);
    arena_clear(&snapshot->a);
    *snapshot = (mdt_snapshot){0};
}
