#include "metadata/losses.h"
#include "util/vec.h"

static bool agrees_with_token(const mdt_file_groups *groups, const mdt_file_group *file_group, const mdt_file *file) {
    const char *token = file->parts.kind == FILE_LOG ? strrchr(file->name, '_') : strchr(file->name, '_');
    char *rest = NULL;
    size_t count = token ? strtoul(token + 1, &rest, 10) : 0;
    if (!count || !(text_equal(rest, "-0-0") || text_starts(rest, "-0-0_"))) return true;
    return file_group->base && count == groups->count;
}

static bool agrees_with_tokens(const mdt_file_groups *groups) {
    bool agrees = true;
    if (groups->is_partitioned) return true;
    for (const mdt_file_group *file_group = groups->at; file_group < groups->at + groups->count; file_group++) {
        agrees &= !file_group->base || agrees_with_token(groups, file_group, file_group->base);
        for (size_t i = 0; i < file_group->num_logs; i++)
            agrees &= agrees_with_token(groups, file_group, file_group->logs[i]);
    }
    return agrees;
}

/* Every commit that completed before this time is in the base files of all the index's file groups. */
static const char *folded_until(const mdt_snapshot *s, const mdt_file_groups *groups) {
    const tl_instant *compaction = mdt_last_compaction(s);
    const char *oldest = "9";
    for (const mdt_file_group *file_group = groups->at; file_group < groups->at + groups->count; file_group++) {
        const char *time = file_group->base ? file_group->base->instant : "";
        if (groups->is_partitioned && !mdt_file_group_exists(file_group)) continue;
        if (strcmp(time, oldest) < 0) oldest = time;
    }
    return compaction && strcmp(compaction->requested, oldest) > 0 ? compaction->requested : oldest;
}

static mdt_file *find_file(const mdt_file_groups *groups, const char *file_id, const char *name) {
    for (const mdt_file_group *file_group = groups->at; file_group < groups->at + groups->count; file_group++) {
        for (size_t i = 0; !strcmp(file_group->file_id, file_id) && i < file_group->num_files; i++) {
            if (!strcmp(file_group->files[i].name, name)) return &file_group->files[i];
        }
    }
    return NULL;
}

static parka_status note_loss(mdt_snapshot *s, const char *folder, const char *name, parka_error *err) {
    return (s->lost = store_join(&s->a, folder, name)) ? PARKA_OK : err_memory(err);
}

static parka_status check_commit(mdt_snapshot *s, const tl_instant *instant, const char *const *since,
                                 parka_error *err) {
    if (!instant->commit) return note_loss(s, s->own.config.timeline_folder, instant->file_name, err);
    for (size_t i = 0; i < instant->commit->num_stats; i++) {
        const tl_write_stat *stat = &instant->commit->stats[i];
        size_t index = mdt_place_of(s, stat->partition);
        if (index == s->num_indexes || !stat->name || strcmp(instant->completed, since[index]) < 0) continue;
        mdt_file *file = find_file(&s->groups[index], stat->file_id, stat->name);
        if (!file || (file->parts.kind == FILE_LOG && file->size < stat->offset + stat->size))
            return note_loss(s, s->groups[index].index->folder, stat->name, err);
        file->committed = (io_extent){stat->offset, stat->size};
    }
    return PARKA_OK;
}

typedef struct {
    const mdt_snapshot *snapshot;
    tbl_state *read; /* Has only the commits, for the next snapshot to share. */
    const char *since;
    VEC(size_t) unread; /* Which instants of its timeline have yet to be read. */
} commit_reader;

/* An instant that is damaged, or was withdrawn just now, is left without its commit. */
static parka_status read_commit(void *self, size_t index, parka_error *err) {
    const commit_reader *reader = self;
    tl_instant *instant = &reader->read->timeline.at[reader->unread.at[index]];
    parka_status rc = tl_read_commit(reader->read->env, &reader->snapshot->own.config, instant, err);
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}

static parka_status read_commits(commit_reader *reader, const tbl_state *known, parka_error *err) {
    const tl_timeline *all = &reader->snapshot->own.timeline;
    tl_timeline *timeline = &reader->read->timeline;
    arena *a = &reader->read->a;

    TRY(ARENA_NEW(a, timeline->at, all->count + 1, err));
    for (const tl_instant *instant = all->at; instant < all->at + all->count; instant++) {
        if (!instant->completed || !tl_action_writes(instant->action) ||
            !mdt_counts(reader->snapshot, instant->requested))
            continue;
        tl_commit *commit = tl_known_commit(known ? &known->timeline : NULL, instant->requested, instant->completed);
        if (!commit && strcmp(instant->completed, reader->since) < 0) continue;
        if (!commit) VEC_PUSH(&reader->unread, timeline->count);
        tl_instant *copy = &timeline->at[timeline->count++];
        *copy = (tl_instant){arena_strdup(a, instant->requested), arena_strdup(a, instant->completed), instant->action,
                             arena_strdup(a, instant->file_name), .commit = commit};
        if (!copy->requested || !copy->completed || !copy->file_name) return err_memory(err);
    }
    TRY(VEC_STATUS(&reader->unread, err));
    return store_for(reader->read->env->store, reader->unread.count, read_commit, reader, err);
}

parka_status mdt_find_loss(mdt_snapshot *s, parka_error *err) {
    const tbl_env *env = s->data->env;
    const char *since[MDT_MOST_INDEXES];
    commit_reader reader = {s, NULL, "9", {.mem = env->mem}};
    for (size_t i = 0; i < s->num_indexes; i++) {
        if (!agrees_with_tokens(&s->groups[i])) s->lost = s->groups[i].index->folder;
        since[i] = folded_until(s, &s->groups[i]);
        if (strcmp(since[i], reader.since) < 0) reader.since = since[i];
    }

    TRY(MEM_NEW(env->mem, reader.read, 1, err));
    reader.read->references = 1;
    reader.read->env = env;
    reader.read->a.mem = env->mem;

    /* Take the commits that the last snapshot read, and leave ours for the next. */
    tbl_state *known = atomic_exchange(env->metadata_commits, NULL);
    parka_status rc = read_commits(&reader, known, err);
    const tl_timeline *timeline = &reader.read->timeline;
    for (size_t i = 0; !rc && i < timeline->count; i++) rc = check_commit(s, &timeline->at[i], since, err);
    tbl_state_release(known);
    tbl_state_release(rc ? reader.read : atomic_exchange(env->metadata_commits, reader.read));
    VEC_CLEAR(&reader.unread);
    return rc;
}
