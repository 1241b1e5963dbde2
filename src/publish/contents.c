#include "publish/contents.h"

#include "publish/formats.h"
#include "publish/slice/dead_rows.h"

/* A commit writes a whole segment and its manifests again for one file group, and readers open a manifest for each
 * segment. One that passes twice this size is cut. */
#define SEGMENT_GROUPS 64

typedef VEC(pub_change) change_list;
typedef VEC(pub_segment) segment_list;

void pub_memo_list_side_files(const pub_memo *memo, key_list *out) {
    for (size_t i = 0; i < memo->side_files.count; i++) VEC_PUSH(out, memo->side_files.at[i]);
}

void pub_segment_list_side_files(const pub_segment *segment, key_list *out) {
    if (segment->key) VEC_PUSH(out, segment->key);
    for (size_t i = 0; i < PUB_FORMATS; i++) pub_memo_list_side_files(&segment->memos[i], out);
    for (const pub_file_group *group = segment->groups; group < segment->groups + segment->num_groups; group++) {
        for (const pub_file *file = group->files; file < group->files + group->num_files; file++) {
            if (file->kind != PUB_BASE_FILE) VEC_PUSH(out, file->key);
            if (file->dead.key) VEC_PUSH(out, file->dead.key);
            for (size_t i = 0; i < PUB_FORMATS; i++) pub_memo_list_side_files(&file->memos[i], out);
        }
    }
}

/* ---- Loading segments ---- */

/* Each call has an arena, since those of a remote store run side by side. */
typedef struct {
    const tbl_env *env;
    size_t num_partition_columns;
    pub_segment *segments;
    const bool *is_wanted; /* NULL for all. */
    arena *arenas;
} segment_loading;

static parka_status load_segment(void *self, size_t index, parka_error *err) {
    const segment_loading *loading = self;
    if (loading->is_wanted && !loading->is_wanted[index]) return PARKA_OK;
    loading->arenas[index].mem = loading->env->mem;
    return pub_segment_load(loading->env, loading->num_partition_columns, &loading->arenas[index],
                            &loading->segments[index], err);
}

static parka_status load_segments(segment_loading loading, size_t count, arena *a, parka_error *err) {
    TRY(ARENA_NEW(a, loading.arenas, count + 1, err));
    parka_status rc = store_for(loading.env->store, count, load_segment, &loading, err);
    for (size_t i = 0; i < count; i++) arena_absorb(a, &loading.arenas[i]);
    return rc;
}

parka_status pub_version_load_all(pub_version *version, parka_error *err) {
    segment_loading loading = {version->env, version->schema.num_partition_columns, version->segments, NULL, NULL};
    return load_segments(loading, version->num_segments, version->a, err);
}

static size_t find_segment(const pub_head *head, const void *file_group) {
    size_t low = 0, high = head->num_segments;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (tl_file_group_order(&head->segments[middle], file_group) <= 0) low = middle;
        else high = middle;
    }
    return low;
}

static parka_status load_touched_segments(const pub_contents *contents, const pub_version *version, parka_error *err) {
    const pub_head *head = contents->head;
    bool *is_wanted = NULL;
    if (contents->touched) TRY(ARENA_NEW(version->a, is_wanted, head->num_segments + 1, err));
    for (size_t i = 0; is_wanted && i < contents->touched->count; i++)
        is_wanted[find_segment(head, &contents->touched->at[i])] = true;

    segment_loading loading = {version->env, head->schema.num_partition_columns, head->segments, is_wanted, NULL};
    return load_segments(loading, head->num_segments, version->a, err);
}

/* ---- Finding the file groups that changed ---- */

static const pub_file_group *find_before(const pub_head *head, const tl_file_group_id *id) {
    const pub_segment *segment = head->num_segments ? &head->segments[find_segment(head, id)] : NULL;
    if (!segment || !segment->num_groups) return NULL;
    return bsearch(id, segment->groups, segment->num_groups, sizeof *segment->groups, tl_file_group_order);
}

static parka_status consider(pub_contents *contents, const tbl_view *view, tl_file_group_id id, arena *a,
                             parka_error *err) {
    const view_file_group *stored = view_find(view, id.partition, id.file_id);
    slice_files job = {.before = find_before(contents->head, &id),
                       .describes_anew = contents->describes_anew,
                       .a.mem = a->mem,
                       .after = {.partition = id.partition, .file_id = id.file_id}};
    if (stored) TRY(view_slice_at(view, stored, TL_NOW, a, &job.slice, err));
    view_slice_use_compacted_log(&job.slice);
    job.after.num_logs = job.slice.num_originals;
    job.after.slice_hash = slice_files_hash(&job.slice, job.after.num_logs);
    job.logs_may_have_changed = contents->logs_may_have_changed && job.before && job.before->num_logs;

    bool exists = view_slice_exists(&job.slice);
    bool is_unchanged = job.before && job.before->slice_hash == job.after.slice_hash && !job.logs_may_have_changed;
    if (exists ? is_unchanged && !contents->describes_anew : !job.before) return PARKA_OK;

    if (exists && (!job.before || contents->describes_anew))
        TRY(pub_check_partition(contents->files.formats, id.partition, err));
    VEC_PUSH(&contents->jobs, job);
    return VEC_STATUS(&contents->jobs, err);
}

static parka_status consider_touched(pub_contents *contents, const pub_version *version, tbl_view *view,
                                     parka_error *err) {
    const tl_file_group_ids *touched = contents->touched;
    text_list partitions = {0};
    if (!touched->count) return PARKA_OK;
    TRY(ARENA_NEW(version->a, partitions.at, touched->count, err));
    for (size_t i = 0; i < touched->count; i++) {
        if (!i || strcmp(touched->at[i - 1].partition, touched->at[i].partition) != 0)
            partitions.at[partitions.count++] = touched->at[i].partition;
    }

    TRY(view_load(version->state, &partitions, version->a, view, err));
    for (size_t i = 0; i < touched->count; i++) TRY(consider(contents, view, touched->at[i], version->a, err));
    return PARKA_OK;
}

static int order_jobs(const void *a, const void *b) {
    return tl_file_group_order(&((const slice_files *)a)->after, &((const slice_files *)b)->after);
}

static parka_status consider_all(pub_contents *contents, const pub_version *version, tbl_view *view, parka_error *err) {
    const pub_head *head = contents->head;
    TRY(view_load(version->state, NULL, version->a, view, err));
    for (const view_file_group *group = view->at; group < view->at + view->count; group++)
        TRY(consider(contents, view, (tl_file_group_id){group->partition, group->file_id}, version->a, err));

    for (const pub_segment *segment = head->segments; segment < head->segments + head->num_segments; segment++) {
        for (const pub_file_group *group = segment->groups; group < segment->groups + segment->num_groups; group++) {
            if (view_find(view, group->partition, group->file_id)) continue;
            TRY(consider(contents, view, (tl_file_group_id){group->partition, group->file_id}, version->a, err));
        }
    }
    sort_runs(contents->jobs.at, contents->jobs.count, sizeof *contents->jobs.at, order_jobs);
    return PARKA_OK;
}

static parka_status run_job(void *self, size_t index, parka_error *err) {
    pub_contents *contents = self;
    slice_files *job = &contents->jobs.at[index];
    return view_slice_exists(&job->slice) ? slice_files_make(&contents->files, job, err) : PARKA_OK;
}

/* ---- The changes, and the new segments ---- */

static const pub_file *find_file(const pub_file_group *group, const char *key) {
    for (size_t i = 0; group && i < group->num_files; i++) {
        if (!strcmp(group->files[i].key, key)) return &group->files[i];
    }
    return NULL;
}

static void list_changes(const slice_files *job, change_list *changes) {
    for (size_t i = 0; job->before && i < job->before->num_files; i++) {
        const pub_file *before = &job->before->files[i];
        if (find_file(&job->after, before->key)) continue;
        bool is_still_needed =
            before->kind == PUB_BASE_FILE && job->slice.base && text_equal(before->base_name, job->slice.base->name);
        VEC_PUSH(changes, (pub_change){.before = before, .is_still_needed = is_still_needed});
    }
    for (size_t i = 0; i < job->after.num_files; i++) {
        pub_change change = job->changes[i];
        if (!change.after) continue;
        change.before = find_file(job->before, change.after->key);
        VEC_PUSH(changes, change);
    }
}

static bool has_partition(const pub_file_group *groups, size_t count, const char *partition) {
    return count && bsearch(&partition, groups, count, sizeof *groups, text_order);
}

/* Applies the jobs, which are all in its range, to a copy of the segment. */
static parka_status change_segment(pub_contents *contents, const pub_segment *before, const slice_files *jobs,
                                   size_t num_jobs, arena *a, pub_segment *out, parka_error *err) {
    *out = (pub_segment){before->partition, before->file_id, .is_loaded = true, .has_changed = true};
    TRY(ARENA_NEW(a, out->groups, before->num_groups + num_jobs + 1, err));
    size_t next = 0;
    for (const slice_files *job = jobs; job < jobs + num_jobs; job++) {
        while (next < before->num_groups && tl_file_group_order(&before->groups[next], &job->after) < 0)
            out->groups[out->num_groups++] = before->groups[next++];
        next += job->before != NULL;
        if (view_slice_exists(&job->slice)) out->groups[out->num_groups++] = job->after;
    }
    while (next < before->num_groups) out->groups[out->num_groups++] = before->groups[next++];

    for (const slice_files *job = jobs; job < jobs + num_jobs; job++) {
        contents->partitions_may_differ |= has_partition(before->groups, before->num_groups, job->after.partition) !=
                                           has_partition(out->groups, out->num_groups, job->after.partition);
    }
    return PARKA_OK;
}

static void add_in_pieces(pub_segment segment, segment_list *segments) {
    while (segment.num_groups > 2 * (size_t)SEGMENT_GROUPS) {
        pub_segment piece = segment;
        piece.num_groups = SEGMENT_GROUPS;
        VEC_PUSH(segments, piece);
        segment.groups += SEGMENT_GROUPS;
        segment.num_groups -= SEGMENT_GROUPS;
        segment.partition = segment.groups->partition;
        segment.file_id = segment.groups->file_id;
    }
    VEC_PUSH(segments, segment);
}

/* A segment that a version empties stays for that version, so that a format has a place to say what went. */
static parka_status build_segments(pub_contents *contents, arena *a, segment_list *segments, change_list *changes,
                                   parka_error *err) {
    const pub_head *head = contents->head;
    const pub_segment first_ever = {"", "", .is_loaded = true};
    const slice_files *job = contents->jobs.at, *end = job + contents->jobs.count;
    for (size_t i = 0; i < MAX(head->num_segments, 1); i++) {
        const pub_segment *before = head->num_segments ? &head->segments[i] : &first_ever;
        const slice_files *first_job = job;
        size_t num_changes = changes->count;
        bool groups_differ = false;
        for (; job < end && (i + 1 >= head->num_segments || tl_file_group_order(&job->after, before + 1) < 0); job++) {
            list_changes(job, changes);
            groups_differ |= !job->before || job->before->slice_hash != job->after.slice_hash;
        }

        bool has_changed = groups_differ || changes->count > num_changes || contents->describes_anew;
        bool stays_empty = i && before->is_loaded && !before->num_groups && job == first_job;
        if (has_changed || stays_empty) pub_segment_list_side_files(before, &contents->former_side_files);
        if (stays_empty) continue;

        pub_segment after = *before;
        if (has_changed) TRY(change_segment(contents, before, first_job, (size_t)(job - first_job), a, &after, err));
        add_in_pieces(after, segments);
    }
    return VEC_STATUS(&contents->former_side_files, err);
}

parka_status pub_contents_find(pub_contents *contents, pub_version *version, parka_error *err) {
    mem_pool *mem = version->env->mem;
    segment_list segments = {.mem = mem};
    change_list changes = {.mem = mem};
    tbl_view *view;
    parka_status rc;
    contents->jobs.mem = contents->former_side_files.mem = mem;
    TRY(ARENA_NEW(version->a, view, 1, err));
    TRY(load_touched_segments(contents, version, err));
    TRY((contents->touched ? consider_touched : consider_all)(contents, version, view, err));
    contents->files.view = view;
    TRY(pool_for(version->env->pool, contents->jobs.count, run_job, contents, err));
    for (size_t i = 0; i < contents->jobs.count; i++) contents->inexact_columns |= contents->jobs.at[i].inexact_columns;

    TRY_DONE(build_segments(contents, version->a, &segments, &changes, err));
    TRY_DONE(VEC_ADOPT(&segments, version->a, &version->segments, &version->num_segments, err));
    TRY_DONE(VEC_ADOPT(&changes, version->a, &version->changes, &version->num_changes, err));
    rc = dead_rows_store(version, err);
done:
    VEC_CLEAR(&segments);
    VEC_CLEAR(&changes);
    return rc;
}

void pub_contents_clear(pub_contents *contents) {
    for (size_t i = 0; i < contents->jobs.count; i++) arena_clear(&contents->jobs.at[i].a);
    VEC_CLEAR(&contents->jobs);
    VEC_CLEAR(&contents->former_side_files);
}
