#include "metadata/losses.h"

static bool agrees_with_token(const mdt_groups *groups, const mdt_group *group, const mdt_file *file) {
    const char *token = file->parts.kind == FILE_LOG ? strrchr(file->name, '_') : strchr(file->name, '_');
    char *rest = NULL;
    size_t count = token ? strtoul(token + 1, &rest, 10) : 0;
    if (!count || !(text_equal(rest, "-0-0") || text_starts(rest, "-0-0_"))) return true;
    return group->base && count == groups->count;
}

static bool agrees_with_tokens(const mdt_groups *groups) {
    bool agrees = true;
    for (const mdt_group *group = groups->at; group < groups->at + groups->count; group++) {
        agrees &= !group->base || agrees_with_token(groups, group, group->base);
        for (size_t i = 0; i < group->num_logs; i++) agrees &= agrees_with_token(groups, group, group->logs[i]);
    }
    return agrees;
}

/* What completed before this time is in base files, in every group of the index. */
static const char *folded_until(const mdt_snapshot *s, const mdt_groups *groups) {
    const tl_instant *compaction = mdt_last_compaction(s);
    const char *oldest = "9";
    for (const mdt_group *group = groups->at; group < groups->at + groups->count; group++) {
        const char *time = group->base ? group->base->instant : "";
        if (strcmp(time, oldest) < 0) oldest = time;
    }
    return compaction && strcmp(compaction->requested, oldest) > 0 ? compaction->requested : oldest;
}

static mdt_file *find_file(const mdt_groups *groups, const char *file_id, const char *name) {
    for (const mdt_group *group = groups->at; group < groups->at + groups->count; group++) {
        for (size_t i = 0; !strcmp(group->file_id, file_id) && i < group->num_files; i++) {
            if (!strcmp(group->files[i].name, name)) return &group->files[i];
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
        mdt_index index = mdt_index_named(stat->partition);
        if (index == MDT_INDEXES || !stat->name || strcmp(instant->completed, since[index]) < 0) continue;
        mdt_file *file = find_file(&s->groups[index], stat->file_id, stat->name);
        if (!file || (file->parts.kind == FILE_LOG && file->size < stat->offset + stat->size))
            return note_loss(s, mdt_folder(index), stat->name, err);
        file->committed = (io_extent){stat->offset, stat->size};
    }
    return PARKA_OK;
}

typedef struct {
    const mdt_snapshot *snapshot;
    tbl_state *read; /* Holds the commits alone, for the next snapshot to share. */
    const char *since;
    buf unread; /* Their places in its timeline. */
} commit_reader;

/* One that is damaged, or was withdrawn just now, stays without its commit. */
static parka_status read_commit(void *self, size_t index, parka_error *err) {
    const commit_reader *r = self;
    tl_instant *instant = &r->read->timeline.at[BUF_ITEMS(&r->unread, size_t)[index]];
    parka_status rc = tl_read_commit(r->read->env, &r->snapshot->own.config, instant, err);
    return mdt_can_do_without(rc) ? PARKA_OK : rc;
}

static parka_status read_commits(commit_reader *r, const tbl_state *known, parka_error *err) {
    const tl_timeline *all = &r->snapshot->own.timeline;
    tl_timeline *timeline = &r->read->timeline;
    arena *a = &r->read->a;
    TRY(ARENA_NEW(a, timeline->at, all->count + 1, err));
    for (const tl_instant *instant = all->at; instant < all->at + all->count; instant++) {
        if (!instant->completed || !tl_action_writes(instant->action) || !mdt_counts(r->snapshot, instant->requested))
            continue;
        tl_commit *commit = tl_known_commit(known ? &known->timeline : NULL, instant->requested, instant->completed);
        if (!commit && strcmp(instant->completed, r->since) < 0) continue;
        if (!commit) BUF_PUSH(&r->unread, timeline->count);
        tl_instant *copy = &timeline->at[timeline->count++];
        *copy = (tl_instant){arena_strdup(a, instant->requested), arena_strdup(a, instant->completed), instant->action,
                             arena_strdup(a, instant->file_name), .commit = commit};
        if (!copy->requested || !copy->completed || !copy->file_name) return err_memory(err);
    }
    TRY(buf_status(&r->unread, err));
    return store_for(r->read->env->store, BUF_COUNT(&r->unread, size_t), read_commit, r, err);
}

parka_status mdt_find_loss(mdt_snapshot *s, parka_error *err) {
    const tbl_env *env = s->data->env;
    const char *since[MDT_INDEXES];
    commit_reader r = {s, NULL, "9", {.mem = env->mem}};
    for (mdt_index i = MDT_FILES; i < MDT_INDEXES; i++) {
        if (!agrees_with_tokens(&s->groups[i])) s->lost = mdt_folder(i);
        since[i] = folded_until(s, &s->groups[i]);
        if (strcmp(since[i], r.since) < 0) r.since = since[i];
    }
    TRY(MEM_NEW(env->mem, r.read, 1, err));
    r.read->references = 1;
    r.read->env = env;
    r.read->a.mem = env->mem;
    tbl_state *known = atomic_exchange(env->metadata_commits, NULL);
    parka_status rc = read_commits(&r, known, err);
    const tl_timeline *timeline = &r.read->timeline;
    for (size_t i = 0; !rc && i < timeline->count; i++) rc = check_commit(s, &timeline->at[i], since, err);
    tbl_state_release(known);
    tbl_state_release(rc ? r.read : atomic_exchange(env->metadata_commits, r.read));
    buf_clear(&r.unread);
    return rc;
}
