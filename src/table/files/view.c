/* Builds the view. view.h has the states of a file, and the invariants.
 *
 *   1. Gather an entry for each file from the cache or a listing, and another for each commit that names it.
 *   2. Sort the entries, fold those of one file into one, and drop the files that are not committed.
 *   3. Cut the files into file groups, date the archived files, and mark the file groups that were replaced. */
#include "table/files/view.h"

#include "table/files/archived.h"
#include "table/files/cache.h"
#include "table/files/closed.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/layout.h"
#include "table/timeline/pending_undo.h"
#include "util/vec.h"

#include <assert.h>

typedef enum { CACHE_OR_LISTING, LISTING, LISTING_ALONE, GIVEN_FILES } view_source;

typedef struct {
    const tbl_state *state;
    const text_list *partitions;
    const file_listing *given; /* In place of a listing, or NULL. */
    arena *a;
    bool cached;          /* The cache stands in for the listing. */
    VEC(view_file) files; /* Until keep_committed, a file may have several entries. */
} view_builder;

static parka_status add_parsed_file(view_builder *builder, view_file file, file_name_parts parts, parka_error *err) {
    if (parts.kind == FILE_OTHER) return PARKA_OK;
    file.kind = parts.kind;
    file.number = parts.number;
    file.file_id = arena_strndup(builder->a, parts.file_id.at, parts.file_id.size);
    file.instant = arena_strndup(builder->a, parts.instant.at, parts.instant.size);
    file.completed = text_or(file.completed, file.instant);
    VEC_PUSH(&builder->files, file);
    return file.file_id && file.instant ? VEC_STATUS(&builder->files, err) : err_memory(err);
}

static parka_status add_file(view_builder *builder, view_file file, parka_error *err) {
    return add_parsed_file(builder, file, file_name_parse(file.name), err);
}

static bool is_wanted(const view_builder *builder, const char *partition) {
    const text_list *wanted = builder->partitions;
    return !wanted || (wanted->count && bsearch(&partition, wanted->at, wanted->count, sizeof *wanted->at, text_order));
}

/* The entry counts as missing unless a listed entry joins it. */
static parka_status add_named_file(view_builder *builder, const tl_instant *instant, const tl_write_stat *stat,
                                   parka_error *err) {
    if (!stat->name || !is_wanted(builder, stat->partition)) return PARKA_OK;
    view_file file = {.partition = stat->partition,
                      .name = stat->name,
                      .size = builder->cached ? stat->size : 0,
                      .missing = !builder->cached,
                      .unlisted = builder->cached,
                      .writer = instant,
                      .stat = stat};
    file_name_parts parts = file_name_parse(stat->name);
    if (parts.kind == FILE_OTHER) { /* To pass over it would lose its rows. */
        return err_set(err, PARKA_UNSUPPORTED, "the commit %s wrote %s, which lacks Hudi's pattern of name",
                       instant->requested, stat->name);
    }
    return add_parsed_file(builder, file, parts, err);
}

/* Adds an entry for each file that a commit names. */
static parka_status add_named_files(view_builder *builder, parka_error *err) {
    const tl_timeline *timeline = &builder->state->timeline;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        const tl_commit *commit = instant->commit;
        for (size_t i = 0; commit && i < commit->num_stats; i++)
            TRY(add_named_file(builder, instant, &commit->stats[i], err));
        for (size_t i = 0; commit && i < commit->num_closing_files; i++)
            TRY(add_named_file(builder, instant, &commit->closing_files[i], err));
    }
    return PARKA_OK;
}

/* Among the entries of one file, the listed or cached one comes first, then the expected one (see add_expected_files),
 * and then those of commits, oldest first. */
static int order_files(const void *left, const void *right) {
    const view_file *a = left, *b = right;
    int order = tl_file_group_order(a, b);
    if (!order) order = (int)a->kind - (int)b->kind;
    if (!order) order = strcmp(a->instant, b->instant);
    if (!order) order = (a->number > b->number) - (a->number < b->number);
    if (!order) order = strcmp(a->name, b->name);
    if (!order) order = strcmp(a->writer ? a->writer->requested : "", b->writer ? b->writer->requested : "");
    return order ? order : a->missing - b->missing;
}

/* Before version 8, whether a pending write of ours is making this log. It must stay out of the view, since a
 * rollback may delete it before it is read. A log that Spark rolled back remains on storage, and stays in so that it
 * gets cleaned. */
static bool is_being_written(const tl_timeline *timeline, const char *name) {
    tl_time writer = file_name_writer(name);
    const tl_instant *instant = tl_find_write(timeline, writer.text);
    if (instant) return !instant->completed;
    return timeline->count && strcmp(writer.text, timeline->at[timeline->count - 1].requested) > 0;
}

/* Whether the file belongs in the view. If its commit is known, this also fills in what follows from that. */
static bool is_committed(const tbl_state *state, view_file *file) {
    bool names_its_commit = file->writer && !view_log_names_slice(file); /* As from before a downgrade. */
    if (file->kind == FILE_LOG && tbl_logs_name_slices(&state->config) && !names_its_commit) /* Its blocks decide. */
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

static void merge_cached(view_file *listed, const view_file *cached) {
    listed->cached_size = cached->cached_size;
    listed->completed = cached->completed;
}

/* Folds each file's sorted entries into one, and keeps the committed files. Returns how many there are. */
static size_t keep_committed(const tbl_state *state, view_file *files, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count;) {
        view_file file = files[i++];
        for (; i < count && !tl_file_group_order(&file, &files[i]) && !strcmp(file.name, files[i].name); i++) {
            if (!file.writer) file.writer = files[i].writer;
            file.stat = files[i].stat;
            if (files[i].cached_size) merge_cached(&file, &files[i]);
        }
        if (is_committed(state, &file)) files[kept++] = file;
    }
    return kept;
}

/* Whether neighbours in the final array of files obey the invariants of view.h. */
static inline bool may_follow(const view_file *earlier, const view_file *file) {
    bool has_one_state = !(file->unlisted && file->missing);
    return has_one_state && (!file->writer || file->writer->commit) && (!earlier || order_files(earlier, file) < 0);
}

static parka_status form_file_groups(arena *a, const view_file *files, size_t count, tbl_view *view, parka_error *err) {
    size_t num_file_groups = 1;
    for (size_t i = 1; i < count; i++) num_file_groups += tl_file_group_order(&files[i - 1], &files[i]) != 0;
    TRY(ARENA_NEW(a, view->at, num_file_groups, err));
    for (size_t i = 0; i < count;) {
        view_file_group *file_group = &view->at[view->count++];
        *file_group =
            (view_file_group){.partition = files[i].partition, .file_id = files[i].file_id, .bases = &files[i]};
        for (; i < count && !tl_file_group_order(file_group, &files[i]); i++) {
            assert(may_follow(i ? &files[i - 1] : NULL, &files[i]));
            if (files[i].kind == FILE_BASE) file_group->num_bases++;
            else if (files[i].kind == FILE_LOG) file_group->num_logs++;
            else file_group->num_changes++;
        }
        file_group->logs = file_group->bases + file_group->num_bases;
        file_group->changes = file_group->logs + file_group->num_logs;
    }
    return PARKA_OK;
}

/* Two base files of one file group and one instant, of which the commit named only one. */
static bool are_twins(const view_file *a, const view_file *b) {
    return a->kind == FILE_BASE && b->kind == FILE_BASE && !tl_file_group_order(a, b) &&
           !strcmp(a->instant, b->instant);
}

static bool is_empty(const view_file *file) { return !file->size && !file->unlisted && !file->cached_size; }

/* Whether the archive shows that no commit wrote the file. */
static bool disowns(const tl_timeline *archive, const view_file *file) {
    const tl_instant *instant = tl_find_write(archive, file->instant);
    if (!instant && is_empty(file)) return archive->count;
    if (!instant || !instant->commit || tl_commit_is_blank(instant->commit)) return false;
    if (file_name_is_closing(file->name))
        return !tl_commit_closing_file(instant->commit, file->partition, file->file_id);
    for (size_t i = 0; i < instant->commit->num_stats; i++) {
        if (text_equal(instant->commit->stats[i].name, file->name)) return false;
    }
    return true;
}

/* Spark may retry a write and leave a second base file, and a paused writer may create a file after its rollback.
 * Once the instant has left the active timeline, only the archive can tell which files count. It is read only if a
 * file looks like one of these. */
static parka_status drop_disowned_files(view_builder *builder, parka_error *err) {
    view_file *files = builder->files.at;
    size_t count = builder->files.count, kept = 0;
    tl_timeline archive = {0};
    parka_status rc = PARKA_OK;
    bool follows_twin = false;
    for (size_t i = 0; !rc && i < count; i++) {
        bool precedes_twin = i + 1 < count && are_twins(&files[i], &files[i + 1]);
        bool is_straggler =
            is_empty(&files[i]) && (files[i].kind == FILE_BASE || !tbl_logs_name_slices(&builder->state->config));
        bool doubted = !files[i].writer && (follows_twin || precedes_twin || is_straggler);
        follows_twin = precedes_twin;
        if (doubted && !archive.at)
            rc = tl_archive_load(builder->state->env, &builder->state->config, true, NULL, builder->a, &archive, err);
        if (!doubted || !disowns(&archive, &files[i])) files[kept++] = files[i];
    }
    builder->files.count = kept;
    tl_clear(&archive);
    return rc;
}

static parka_status add_listed_files(view_builder *builder, parka_error *err) {
    const tbl_state *state = builder->state;
    file_listing listed = builder->given ? *builder->given : (file_listing){0};
    if (!builder->given) TRY(tbl_list_files(state, builder->partitions, false, builder->a, &listed, err));
    /* Reserve once, since growing would touch twice as many pages. */
    size_t room = listed.count;
    for (size_t i = 0; !builder->partitions && i < state->timeline.count; i++)
        room += state->timeline.at[i].commit ? state->timeline.at[i].commit->num_stats : 0;
    if (!VEC_RESERVE(&builder->files, room)) return err_memory(err);

    for (const listed_file *file = listed.at; file < listed.at + listed.count; file++) {
        TRY(add_parsed_file(builder, (view_file){.partition = file->partition, .name = file->name, .size = file->size},
                            file->parts, err));
    }

    /* No active commit names an archived file, so we would not notice if one had been cleaned during the listing. */
    return state->timeline.has_archive ? PARKA_OK
                                       : tl_check_undisturbed(state->env, &state->config, &state->timeline, false, err);
}

/* The entries of one file group, and what they say of it. */
typedef struct {
    size_t end;
    bool is_named;            /* By the cache or by an active commit. */
    const view_file *base;    /* Any base file, or NULL. */
    const view_file *closing; /* Any closing file, or NULL. */
} entry_run;

static entry_run scan_entries(const view_builder *builder, size_t first) {
    const view_file *files = builder->files.at;
    entry_run run = {.end = first};
    for (; run.end < builder->files.count && !tl_file_group_order(&files[first], &files[run.end]); run.end++) {
        const view_file *file = &files[run.end];
        run.is_named |= file->unlisted || file->writer || file->cached_size;
        if (file->kind == FILE_BASE) run.base = file;
        if (file_name_is_closing(file->name)) run.closing = file;
    }
    return run;
}

/* Reads the archived commits that closed the file groups which nothing else names. */
static parka_status find_closing_commits(const view_builder *builder, tl_timeline *out, parka_error *err) {
    VEC(const char *) times = {.mem = builder->a->mem};
    for (entry_run run = {0}; run.end < builder->files.count;) {
        run = scan_entries(builder, run.end);
        if (!run.is_named && run.closing) VEC_PUSH(&times, run.closing->instant);
    }

    sort_items(times.at, times.count, sizeof *times.at, text_order);
    text_list sorted = {times.count, times.at};
    parka_status rc = VEC_STATUS(&times, err);
    if (!rc && times.count)
        rc = tl_archive_find(builder->state->env, &builder->state->config, sorted, sorted, builder->a, out, err);
    VEC_CLEAR(&times);
    return rc;
}

/* For a listed view of a table that has a cache. The cache and the active commits name every file group that the
 * table has, but for the closed ones. So any other, such as a copy of a partition's folder or one that has lost its
 * closing file, is dropped. The cache's own entries are dropped too.
 *
 * Before version 8 every view is listed, so the archive is not asked whether a closing file is a copy. Logs that no
 * commit names stay there, so that they get cleaned. */
static parka_status keep_known_file_groups(view_builder *builder, parka_error *err) {
    bool is_old = tbl_logs_name_slices(&builder->state->config);
    view_file *files = builder->files.at;
    tl_timeline archived = {0};
    size_t kept = 0;
    parka_status rc = is_old ? PARKA_OK : find_closing_commits(builder, &archived, err);

    for (entry_run run = {0}; !rc && run.end < builder->files.count;) {
        size_t first = run.end;
        run = scan_entries(builder, first);
        bool is_known = run.is_named || (is_old && !run.base) || (run.closing && !disowns(&archived, run.closing));
        for (size_t i = first; is_known && i < run.end; i++) {
            if (!files[i].unlisted) files[kept++] = files[i];
        }
    }
    builder->files.count = kept;
    tl_clear(&archived);
    return rc;
}

/* Before version 8 no commit names the logs with which Spark cancels others, so the cache cannot stand in for a
 * listing. Its files count as named by a commit: each is missing unless the listing has it too. */
static parka_status add_expected_files(view_builder *builder, const view_cache *cache, parka_error *err) {
    bool was_moved = props_get(&builder->state->config.props, PROP_LAYOUT_MOVES);
    for (const view_file *cached = cache->files; cached < cache->files + cache->count; cached++) {
        if (!is_wanted(builder, cached->partition)) continue;
        file_name_parts parts = file_name_parse(cached->name);
        bool may_name_its_commit = parts.kind == FILE_BASE || (was_moved && !*file_name_writer(cached->name).text);
        view_file file = {.partition = cached->partition,
                          .name = cached->name,
                          .completed = may_name_its_commit ? cached->completed : NULL,
                          .cached_size = MAX(cached->size, 1),
                          .missing = true};
        TRY(add_parsed_file(builder, file, parts, err));
    }
    return PARKA_OK;
}

static parka_status gather_files(view_builder *builder, view_source source, parka_error *err) {
    view_cache cache = {0};
    bool is_old = tbl_logs_name_slices(&builder->state->config);
    if (source == CACHE_OR_LISTING || source == LISTING)
        TRY(view_cache_load(builder->state, builder->partitions, builder->a, &cache, err));
    if (is_old) TRY(add_expected_files(builder, &cache, err));
    builder->cached = cache.archived_until && source == CACHE_OR_LISTING && !is_old;
    for (size_t i = 0; !is_old && i < cache.count; i++) {
        cache.files[i].unlisted = true;
        if (is_wanted(builder, cache.files[i].partition)) TRY(add_file(builder, cache.files[i], err));
    }

    if (!builder->cached) TRY(add_listed_files(builder, err));
    TRY(add_named_files(builder, err));

    sort_runs(builder->files.at, builder->files.count, sizeof *builder->files.at, order_files);
    if (cache.archived_until && !builder->cached) TRY(keep_known_file_groups(builder, err));
    builder->files.count = keep_committed(builder->state, builder->files.at, builder->files.count);
    return drop_disowned_files(builder, err);
}

static parka_status load(const tbl_state *state, const text_list *partitions, const file_listing *given,
                         view_source source, arena *a, tbl_view *out, parka_error *err) {
    view_builder builder = {state, partitions, given, a, false, {.mem = a->mem}};
    *out = (tbl_view){.state = state};
    if (state->is_task_state)
        return err_set(err, PARKA_UNSUPPORTED, "this needs the whole table, so it cannot be a task");

    view_file *files = NULL;
    size_t count = 0;
    parka_status rc = gather_files(&builder, source, err);
    if (!rc) rc = VEC_ADOPT(&builder.files, a, &files, &count, err);
    VEC_CLEAR(&builder.files);
    if (rc) return rc;

    TRY(form_file_groups(a, files, count, out, err));
    out->is_cached = builder.cached;
    if (source != LISTING_ALONE) TRY(view_date_archived_files(out, files, source == LISTING, a, err));
    return view_mark_replaced(out, a, err);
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

const view_file_group *view_find(const tbl_view *view, const char *partition, const char *file_id) {
    tl_file_group_id id = {partition, file_id};
    return view->count ? bsearch(&id, view->at, view->count, sizeof *view->at, tl_file_group_order) : NULL;
}

size_t view_partition(const tbl_view *view, const char *partition, const view_file_group **first) {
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
