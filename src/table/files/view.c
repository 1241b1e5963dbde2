/* Builds the view from listings and commits. */
#include "table/files/view.h"

#include "table/files/archived.h"
#include "table/files/cache.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/pending_undo.h"

typedef enum { CACHE_OR_LISTING, LISTING, LISTING_ALONE, GIVEN_FILES } view_source;

typedef struct {
    const tbl_state *state;
    const text_list *partitions;
    const file_listing *given; /* In place of a listing, or NULL. */
    arena *a;
    bool cached;
    buf files; /* First as found, where a file may be both listed and named. */
} view_builder;

static parka_status add_parsed_file(view_builder *b, view_file file, file_name_parts parts, parka_error *err) {
    if (parts.kind == FILE_OTHER) return PARKA_OK;
    file.kind = parts.kind;
    file.number = parts.number;
    file.file_id = arena_strndup(b->a, parts.file_id.at, parts.file_id.size);
    file.instant = arena_strndup(b->a, parts.instant.at, parts.instant.size);
    file.completed = text_or(file.completed, file.instant);
    BUF_PUSH(&b->files, file);
    return file.file_id && file.instant ? buf_status(&b->files, err) : err_memory(err);
}

static parka_status add_file(view_builder *b, view_file file, parka_error *err) {
    return add_parsed_file(b, file, file_name_parse(file.name), err);
}

static bool is_wanted(const view_builder *b, const char *partition) {
    const text_list *wanted = b->partitions;
    return !wanted || (wanted->count && bsearch(&partition, wanted->at, wanted->count, sizeof *wanted->at, text_order));
}

static parka_status add_named_files(view_builder *b, parka_error *err) {
    const tl_timeline *timeline = &b->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        for (size_t i = 0; instant->commit && i < instant->commit->num_stats; i++) {
            const tl_write_stat *stat = &instant->commit->stats[i];
            if (!stat->name || !is_wanted(b, stat->partition)) continue;
            view_file file = {.partition = stat->partition,
                              .name = stat->name,
                              .size = b->cached ? stat->size : 0,
                              .missing = !b->cached,
                              .unlisted = b->cached,
                              .writer = instant,
                              .stat = stat};
            file_name_parts parts = file_name_parse(stat->name);
            if (parts.kind == FILE_OTHER) { /* To pass over it would lose its rows. */
                return err_set(err, PARKA_UNSUPPORTED, "the commit %s wrote %s, which lacks Hudi's pattern of name",
                               instant->requested, stat->name);
            }
            TRY(add_parsed_file(b, file, parts, err));
        }
    }
    return PARKA_OK;
}

/* The listed copy of a file comes first, then its namings, oldest first. */
static int order_files(const void *left, const void *right) {
    const view_file *a = left, *b = right;
    int order = tl_group_order(a, b);
    if (!order) order = (int)a->kind - (int)b->kind;
    if (!order) order = strcmp(a->instant, b->instant);
    if (!order) order = (a->number > b->number) - (a->number < b->number);
    if (!order) order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->writer ? a->writer->requested : "", b->writer ? b->writer->requested : "");
}

/* Such an old log of ours may be deleted before it is read. One that Spark rolled back stays, and has to be cleaned. */
static bool is_being_written(const tl_timeline *timeline, const char *name) {
    tl_time writer = file_name_writer(name);
    const tl_instant *instant = tl_find_write(timeline, writer.text);
    if (instant) return !instant->completed;
    return timeline->count && strcmp(writer.text, timeline->at[timeline->count - 1].requested) > 0;
}

static bool is_committed(const tbl_state *state, view_file *file) {
    if (file->kind == FILE_LOG && tbl_logs_name_slices(&state->config)) /* Its blocks decide. */
        return file->writer || !is_being_written(&state->timeline, file->name);
    if (!file->writer && state->timeline.first_active && strcmp(file->instant, state->timeline.at->requested) < 0)
        return true; /* Archived, as most are. */
    const tl_instant *instant = file->writer ? file->writer : tl_find_write(&state->timeline, file->instant);
    if (!instant) return tl_sees_time(&state->timeline, TL_NOW, file->instant);
    if (!instant->commit) return false;
    bool named = file->writer;
    file->writer = instant;
    file->completed = instant->completed;
    file->is_compacted_log = view_commit_is_log_compaction(instant->commit);
    return named || file->kind == FILE_CHANGES || tl_commit_is_blank(instant->commit);
}

static size_t keep_committed(const tbl_state *state, view_file *files, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count;) {
        view_file file = files[i++];
        for (; i < count && !tl_group_order(&file, &files[i]) && !strcmp(file.name, files[i].name); i++) {
            if (!file.writer) file.writer = files[i].writer;
            file.stat = files[i].stat;
        }
        if (is_committed(state, &file)) files[kept++] = file;
    }
    return kept;
}

static parka_status form_groups(arena *a, const view_file *files, size_t count, tbl_view *view, parka_error *err) {
    size_t groups = 1;
    for (size_t i = 1; i < count; i++) groups += tl_group_order(&files[i - 1], &files[i]) != 0;
    TRY(ARENA_NEW(a, view->at, groups, err));
    for (size_t i = 0; i < count;) {
        view_group *group = &view->at[view->count++];
        *group = (view_group){.partition = files[i].partition, .file_id = files[i].file_id, .bases = &files[i]};
        for (; i < count && !tl_group_order(group, &files[i]); i++) {
            if (files[i].kind == FILE_BASE) group->num_bases++;
            else if (files[i].kind == FILE_LOG) group->num_logs++;
            else group->num_changes++;
        }
        group->logs = group->bases + group->num_bases;
        group->changes = group->logs + group->num_logs;
    }
    return PARKA_OK;
}

static void mark_replaced(tbl_view *view) {
    const tl_timeline *timeline = &view->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        for (size_t i = 0; instant->commit && i < instant->commit->replaced.count; i++) {
            const tl_group_id *id = &instant->commit->replaced.at[i];
            const view_group *group = view_find(view, id->partition, id->file_id);
            if (group && !group->replaced_by) view->at[group - view->at].replaced_by = instant;
        }
    }
}

static bool are_twins(const view_file *a, const view_file *b) {
    return a->kind == FILE_BASE && b->kind == FILE_BASE && !tl_group_order(a, b) && !strcmp(a->instant, b->instant);
}

static bool is_empty(const view_file *file) { return !file->size && !file->unlisted; }

static bool disowns(const tl_timeline *archive, const view_file *file) {
    const tl_instant *instant = tl_find_write(archive, file->instant);
    if (!instant && is_empty(file)) return archive->count;
    if (!instant || !instant->commit || tl_commit_is_blank(instant->commit)) return false;
    for (size_t i = 0; i < instant->commit->num_stats; i++) {
        if (text_equal(instant->commit->stats[i].name, file->name)) return false;
    }
    return true;
}

/* A retried task may leave a second base file, and a paused writer may open a file after its rollback. Once the
 * instant is behind the active timeline, only the archive can tell which files count. */
static parka_status drop_disowned_files(view_builder *b, parka_error *err) {
    view_file *files = BUF_ITEMS(&b->files, view_file);
    size_t count = BUF_COUNT(&b->files, view_file), kept = 0;
    tl_timeline archive = {0};
    parka_status rc = PARKA_OK;
    bool follows_twin = false;
    for (size_t i = 0; !rc && i < count; i++) {
        bool precedes_twin = i + 1 < count && are_twins(&files[i], &files[i + 1]);
        bool is_straggler = is_empty(&files[i]) && !tbl_logs_name_slices(&b->state->config);
        bool doubted = !files[i].writer && (follows_twin || precedes_twin || is_straggler);
        follows_twin = precedes_twin;
        if (doubted && !archive.at)
            rc = tl_archive_load(b->state->env, &b->state->config, true, NULL, b->a, &archive, err);
        if (!doubted || !disowns(&archive, &files[i])) files[kept++] = files[i];
    }
    b->files.size = kept * sizeof *files;
    tl_clear(&archive);
    return rc;
}

static parka_status add_listed_files(view_builder *b, parka_error *err) {
    const tbl_state *state = b->state;
    file_listing listed = b->given ? *b->given : (file_listing){0};
    if (!b->given) TRY(tbl_list_files(state, b->partitions, false, b->a, &listed, err));
    size_t room = listed.count; /* Growing would touch twice the pages. */
    for (size_t i = 0; !b->partitions && i < state->timeline.count; i++)
        room += state->timeline.at[i].commit ? state->timeline.at[i].commit->num_stats : 0;
    if (!buf_reserve(&b->files, room * sizeof(view_file))) return err_memory(err);
    for (const listed_file *file = listed.at; file < listed.at + listed.count; file++) {
        TRY(add_parsed_file(b, (view_file){.partition = file->partition, .name = file->name, .size = file->size},
                            file->parts, err));
    }
    /* No commit that we know names an archived file, so one that was cleaned just now would not be missed. */
    return state->timeline.has_archive ? PARKA_OK
                                       : tl_check_undisturbed(state->env, &state->config, &state->timeline, false, err);
}

/* The cache and the active commits name every file group that the table has. Any other is not the table's, such as a
 * copy of a partition's folder. The cache's own entries have then served, and go too. */
static size_t keep_named_groups(view_file *files, size_t count) {
    size_t kept = 0;
    for (size_t first = 0, end; first < count; first = end) {
        bool is_named = false;
        for (end = first; end < count && !tl_group_order(&files[first], &files[end]); end++)
            is_named |= files[end].unlisted || files[end].writer;
        for (size_t i = first; is_named && i < end; i++) {
            if (!files[i].unlisted) files[kept++] = files[i];
        }
    }
    return kept;
}

static parka_status gather_files(view_builder *b, view_source source, parka_error *err) {
    view_cache cache = {0};
    if (source == CACHE_OR_LISTING || source == LISTING) TRY(view_cache_load(b->state, b->a, &cache, err));
    b->cached = cache.archived_until && source == CACHE_OR_LISTING;
    for (size_t i = 0; i < cache.count; i++) {
        cache.files[i].unlisted = true;
        if (is_wanted(b, cache.files[i].partition)) TRY(add_file(b, cache.files[i], err));
    }
    if (!b->cached) TRY(add_listed_files(b, err));
    TRY(add_named_files(b, err));

    view_file *files = BUF_ITEMS(&b->files, view_file);
    size_t count = BUF_COUNT(&b->files, view_file);
    sort_runs(files, count, sizeof *files, order_files);
    if (cache.archived_until && !b->cached) count = keep_named_groups(files, count);
    b->files.size = keep_committed(b->state, files, count) * sizeof *files;
    return drop_disowned_files(b, err);
}

static parka_status load(const tbl_state *state, const text_list *partitions, const file_listing *given,
                         view_source source, arena *a, tbl_view *out, parka_error *err) {
    view_builder b = {state, partitions, given, a, false, {.mem = a->mem}};
    *out = (tbl_view){.state = state};
    if (state->is_task_state)
        return err_set(err, PARKA_UNSUPPORTED, "this needs the whole table, so it cannot be a task");
    parka_status rc = gather_files(&b, source, err);
    size_t count = BUF_COUNT(&b.files, view_file);
    view_file *files = arena_adopt(a, &b.files);
    if (rc || !files) return rc ? rc : err_memory(err);
    TRY(form_groups(a, files, count, out, err));
    mark_replaced(out);
    return source == LISTING_ALONE ? PARKA_OK : view_date_archived_files(out, files, source == LISTING, a, err);
}

parka_status view_load(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *out, parka_error *err) {
    return load(state, partitions, NULL, CACHE_OR_LISTING, a, out, err);
}

parka_status view_load_listed(const tbl_state *state, const text_list *partitions, arena *a, tbl_view *out,
                              parka_error *err) {
    return load(state, partitions, NULL, LISTING, a, out, err);
}

parka_status view_load_undated(const tbl_state *state, arena *a, tbl_view *out, parka_error *err) {
    return load(state, NULL, NULL, LISTING_ALONE, a, out, err);
}

parka_status view_load_given(const tbl_state *state, const file_listing *files, arena *a, tbl_view *out,
                             parka_error *err) {
    return load(state, NULL, files, GIVEN_FILES, a, out, err);
}

const view_group *view_find(const tbl_view *view, const char *partition, const char *file_id) {
    tl_group_id id = {partition, file_id};
    return view->count ? bsearch(&id, view->at, view->count, sizeof *view->at, tl_group_order) : NULL;
}

size_t view_partition(const tbl_view *view, const char *partition, const view_group **first) {
    size_t low = 0, high = view->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(view->at[middle].partition, partition) < 0) low = middle + 1;
        else high = middle;
    }
    while (high < view->count && !strcmp(view->at[high].partition, partition)) high++;
    *first = view->at + low;
    return high - low;
}
