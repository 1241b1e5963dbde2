/* The order of reading matters: first the indexes' folders, then the metadata table's timeline, and then, if that is
 * ahead of the state, the data table's timeline again. So every log that counts was there to be listed, and whatever
 * has happened since the state was read is noticed.
 *
 * Definitions are read after the folders. If an index is dropped and made again for another column meanwhile, the
 * files that were listed are gone before its new definition is stored, so they are never read by that. */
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

bool mdt_partition_stats_are_in_order(const tbl_state *state) {
    const tl_timeline *timeline = &state->timeline;
    const char *last_completed = "";
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->commit || instant->commit->by_parka) continue;
        if (strcmp(instant->completed, last_completed) < 0) return false;
        last_completed = instant->completed;
    }
    return true;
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

size_t mdt_place_of(const mdt_snapshot *snapshot, const char *name) {
    size_t place = 0;
    while (place < snapshot->num_indexes && strcmp(snapshot->groups[place].index->name, name) != 0) place++;
    return place;
}

size_t mdt_id_prefix_size(const char *file_id) {
    size_t size = strlen(file_id) - (text_ends(file_id, "-0") ? strlen("-0") : 0);
    while (size && file_id[size - 1] != '-') size--;
    return size;
}

/* Old releases put no "-0" after the number. */
static bool has_number(const char *file_id, span id_prefix, size_t number) {
    char digits[32];
    size_t size = (size_t)snprintf(digits, sizeof digits, "%04zu", number);
    if (strncmp(file_id, (const char *)id_prefix.at, id_prefix.size) != 0) return false;

    const char *rest = file_id + id_prefix.size;
    return text_starts(rest, digits) && (!rest[size] || !strcmp(rest + size, "-0"));
}

bool mdt_file_groups_are_whole(const mdt_file_groups *groups) {
    span id_prefix = span_of_text(groups->index->id_prefix);
    size_t number = 0;
    for (const mdt_file_group *file_group = groups->at; file_group < groups->at + groups->count; file_group++) {
        span own = {(const uint8_t *)file_group->file_id, mdt_id_prefix_size(file_group->file_id)};
        if (groups->is_partitioned && !mdt_file_group_exists(file_group)) continue;
        if (groups->is_partitioned && !span_equal(own, id_prefix)) {
            id_prefix = own;
            number = 0;
        }
        if (!has_number(file_group->file_id, id_prefix, number++)) return false;
    }
    return groups->count || groups->is_partitioned;
}

mdt_file_groups mdt_file_groups_of_partition(const mdt_file_groups *groups, const char *id_prefix) {
    size_t first = 0;
    for (size_t end = groups->count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (strcmp(groups->at[middle].file_id, id_prefix) < 0) first = middle + 1;
        else end = middle;
    }

    mdt_file_groups some = {groups->index, .at = groups->at + first};
    while (first + some.count < groups->count && text_starts(some.at[some.count].file_id, id_prefix) &&
           mdt_file_group_exists(&some.at[some.count]))
        some.count++;
    return some;
}

/* As in Hudi, the ids tell the form of a record index, since a partition adds a dash to them. */
static bool looks_partitioned(const mdt_file_groups *groups, mdt_indexes indexes) {
    if (groups->index->kind != MDT_RECORD_INDEX) return false;
    if (!groups->count) return indexes & MDT_PER_PARTITION;
    return mdt_id_prefix_size(groups->at->file_id) > strlen(groups->index->id_prefix);
}

static parka_status form_file_groups(mdt_snapshot *snapshot, mdt_file_groups *groups, mdt_indexes indexes,
                                     const store_listing *names, parka_error *err) {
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
            groups->index, arena_strndup(&snapshot->a, id.at, id.size), end - first, &files[first], NULL, 0, NULL};
        TRY(file_group->file_id ? find_slice(snapshot, file_group, err) : err_memory(err));
        groups->count++;
    }

    groups->is_partitioned = looks_partitioned(groups, indexes);
    snapshot->is_intact &= mdt_file_groups_are_whole(groups);
    for (size_t i = 0; !groups->is_partitioned && i < groups->count; i++)
        snapshot->is_intact &= mdt_file_group_exists(&groups->at[i]);
    return PARKA_OK;
}

static bool has_base_after(const mdt_snapshot *snapshot, const char *horizon) {
    for (const mdt_file_groups *groups = snapshot->groups; groups < snapshot->groups + snapshot->num_indexes;
         groups++) {
        for (size_t i = 0; i < groups->count; i++) {
            if (groups->at[i].base && strcmp(groups->at[i].base->completed, horizon) >= 0) return true;
        }
    }
    return false;
}

static parka_status list_folder(mdt_snapshot *snapshot, const char *folder, store_listing *out, parka_error *err) {
    return folder ? snapshot->files->ops->list(snapshot->files, folder, true, &snapshot->a, out, err) : err_memory(err);
}

/* Adds the listed named indexes of the `kinds`, and puts their files at the same places in `names`. */
static parka_status list_named(mdt_snapshot *snapshot, mdt_indexes kinds, store_listing *names, parka_error *err) {
    store_listing *of_listed = names + MDT_FIRST_NAMED;
    mdt_definitions named;
    text_list listed;

    TRY(mdt_listed_names(&snapshot->data->config, kinds, &snapshot->a, &listed, err));
    for (size_t i = 0; i < listed.count; i++)
        TRY(list_folder(snapshot, store_join(&snapshot->a, MDT_ROOT, listed.at[i]), &of_listed[i], err));
    TRY(mdt_definitions_of_listed(snapshot->data, kinds, &snapshot->a, &named, err));

    snapshot->undefined.at = listed.at;
    for (size_t i = 0, next = 0; i < listed.count; i++) {
        if (next < named.count && !strcmp(named.at[next].name, listed.at[i])) {
            names[snapshot->num_indexes] = of_listed[i];
            snapshot->groups[snapshot->num_indexes++].index = &named.at[next++];
        } else {
            snapshot->undefined.at[snapshot->undefined.count++] = listed.at[i];
        }
    }
    return PARKA_OK;
}

static parka_status list_folders(mdt_snapshot *snapshot, mdt_indexes indexes, const mdt_definitions *named,
                                 store_listing *names, parka_error *err) {
    for (mdt_index i = MDT_FILES; i < MDT_FIRST_NAMED; i++) {
        snapshot->groups[snapshot->num_indexes++].index = mdt_fixed(i);
        if (indexes & MDT_BIT(i)) TRY(list_folder(snapshot, mdt_folder(i), &names[i], err));
    }
    if (!named) return list_named(snapshot, indexes, names, err);

    for (size_t i = 0; i < named->count; i++) {
        TRY(list_folder(snapshot, named->at[i].folder, &names[snapshot->num_indexes], err));
        snapshot->groups[snapshot->num_indexes++].index = &named->at[i];
    }
    return PARKA_OK;
}

parka_status mdt_open(const tbl_state *data, mdt_indexes indexes, mdt_snapshot *out, parka_error *err) {
    return mdt_open_to_build(data, indexes, NULL, out, err);
}

parka_status mdt_open_to_build(const tbl_state *data, mdt_indexes indexes, const mdt_definitions *named,
                               mdt_snapshot *out, parka_error *err) {
    const tbl_env *env = data->env;
    tl_timeline *timeline = &out->own.timeline;
    store_listing names[MDT_MOST_INDEXES];
    const char *horizon;
    *out = (mdt_snapshot){.data = data,
                          .files = env->store,
                          .own = {.env = env, .config = mdt_config(&data->config)},
                          .a.mem = env->mem,
                          .hidden.mem = env->mem};
    TRY(list_folders(out, indexes, named, names, err));

    TRY(tl_list(env, &out->own.config, &out->a, timeline, err));
    for (size_t i = timeline->count; i-- > 0;) {
        if (timeline->at[i].completed && tl_action_writes(timeline->at[i].action))
            timeline->first_active = timeline->at[i].requested;
    }

    TRY(hide_unseen(out, &horizon, err));
    out->is_intact = timeline->first_active;
    for (size_t i = 0; i < data->timeline.count; i++) out->is_intact &= !mdt_missed(out, &data->timeline.at[i]);
    for (size_t i = 0; i < out->num_indexes; i++) {
        if (i >= MDT_FIRST_NAMED || indexes & MDT_BIT(i))
            TRY(form_file_groups(out, &out->groups[i], indexes, &names[i], err));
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
