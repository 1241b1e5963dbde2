#include "table/timeline/archive/read.h"

#include "format/parquet/reader.h"
#include "table/timeline/archive/log_files.h"
#include "table/timeline/archive/manifest.h"
#include "table/timeline/layout.h"
#include "util/vec.h"

#define INSTANT_BYTES 128 /* About what one takes in memory. */
#define READ_ATTEMPTS 5

typedef struct {
    const tbl_env *env;
    const char *folder;
    bool commits;
    const tl_timeline *known;
    arena *a;
    VEC(tl_instant) instants;
    const text_list *only, *only_commits; /* Sorted requested times; NULL for all. */
    const char *from, *before;            /* Bounds of the requested times, or NULL. */
    uint64_t last_writes, num_writes;     /* See tl_archive_part. */
    bool may_have_moved;                  /* See table/timeline/layout.h. */
} archive_reader;

/* How many of the sorted times are before `time`. */
static size_t count_before(const text_list *times, span time) {
    size_t low = 0;
    for (size_t high = times->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (span_compare(span_of_text(times->at[middle]), time) < 0) low = middle + 1;
        else high = middle;
    }
    return low;
}

static bool has_time_between(const text_list *times, span first, span last) {
    if (!times) return true;
    size_t next = count_before(times, first);
    return next < times->count && span_compare(span_of_text(times->at[next]), last) <= 0;
}

static bool has_time(const text_list *times, span time) { return has_time_between(times, time, time); }

static bool wants_between(const archive_reader *r, span first, span last) {
    if (r->before && span_compare(first, span_of_text(r->before)) >= 0) return false;
    return (!r->from || span_compare(last, span_of_text(r->from)) >= 0) && has_time_between(r->only, first, last);
}

static bool wants(const archive_reader *r, span time) { return wants_between(r, time, time); }

static bool has_enough(const archive_reader *r) { return r->last_writes && r->num_writes >= r->last_writes; }

/* A file is named <first instant>_<last instant>_<level>.parquet. */
static bool may_have_wanted(const archive_reader *r, const char *name) {
    span first = {(const uint8_t *)name, text_digits(name)};
    if (name[first.size] != '_') return true;
    span last = {first.at + first.size + 1, text_digits(name + first.size + 1)};
    return !last.size || wants_between(r, first, last);
}

static parka_status add_instant(archive_reader *r, span requested, span completed, span action, parka_error *err) {
    tl_instant instant = {
        .requested = arena_strndup(r->a, requested.at, requested.size),
        .completed = arena_strndup(r->a, completed.at, completed.size),
        .action = tl_action_parse(action),
        .state = TL_COMPLETED,
    };
    if (instant.action == ACTION_OTHER && !(instant.other_action = arena_strndup(r->a, action.at, action.size)))
        return err_memory(err);
    if (!instant.requested || !instant.completed || !VEC_RESERVE(&r->instants, 1)) return err_memory(err);
    if (MAX(requested.size, completed.size) >= PARKA_INSTANT_SIZE)
        return err_set(err, PARKA_CORRUPT, "an instant is too long");
    if (r->commits) instant.commit = tl_known_commit(r->known, instant.requested, instant.completed);
    VEC_PUSH(&r->instants, instant);
    return PARKA_OK;
}

static bool wants_commit(const archive_reader *r, const tl_instant *instant) {
    return r->commits && tl_action_writes(instant->action) &&
           has_time(r->only_commits, span_of_text(instant->requested));
}

static parka_status read_bytes_column(mem_pool *mem, const pq_file *file, size_t row_group, const char *name,
                                      col_array *out, parka_error *err) {
    const col_field *schema = pq_file_schema(file);
    size_t index = col_field_find(schema, name);
    if (index == COL_ABSENT || !col_is_bytes(&schema->children[index]))
        return err_set(err, PARKA_CORRUPT, "it has no column %s", name);
    pq_column *column;
    TRY(col_init(mem, &schema->children[index], out, err));
    TRY(pq_column_open(file, row_group, index, &column, err));
    parka_status rc = pq_column_read(column, pq_row_group_rows(file, row_group), NULL, out, err);
    pq_column_free(column);
    return rc;
}

/* A merged file may have a whole table's history, of which most readers want the end. */
static parka_status row_group_may_have_wanted(const archive_reader *r, const pq_file *file, size_t row_group, bool *out,
                                              parka_error *err) {
    const col_field *schema = pq_file_schema(file);
    size_t column = col_field_find(schema, "instantTime");
    pq_zones zones = {0};
    *out = true;
    if (column == COL_ABSENT || !col_is_bytes(&schema->children[column])) return PARKA_OK;

    parka_status rc = pq_column_zones(file, row_group, column, false, &zones, err);
    if (!rc && zones.count == 1 && !col_is_null(&zones.min, 0) && !col_is_null(&zones.max, 0))
        *out = wants_between(r, col_bytes_at(&zones.min, 0), col_bytes_at(&zones.max, 0));
    pq_zones_clear(&zones);
    return rc;
}

static parka_status read_row_group(archive_reader *r, const pq_file *file, size_t row_group, parka_error *err) {
    mem_pool *mem = r->env->mem;
    col_array requested = {0}, completed = {0}, action = {0}, bodies = {0};
    bool is_wanted;
    parka_status rc;

    TRY(row_group_may_have_wanted(r, file, row_group, &is_wanted, err));
    if (!is_wanted) return PARKA_OK;
    TRY_DONE(read_bytes_column(mem, file, row_group, "instantTime", &requested, err));
    TRY_DONE(read_bytes_column(mem, file, row_group, "completionTime", &completed, err));
    TRY_DONE(read_bytes_column(mem, file, row_group, "action", &action, err));
    for (size_t row = requested.length; !has_enough(r) && row-- > 0;) {
        span time = col_bytes_at(&requested, row), end = col_bytes_at(&completed, row);
        if (!wants(r, time)) continue;
        TRY_DONE(add_instant(r, time, end.size ? end : time, col_bytes_at(&action, row), err));
        tl_instant *instant = &VEC_LAST(&r->instants);
        if (instant->commit || !wants_commit(r, instant)) continue;
        if (!bodies.field) TRY_DONE(read_bytes_column(mem, file, row_group, "metadata", &bodies, err));
        TRY_DONE(tl_commit_parse(mem, col_bytes_at(&bodies, row), &instant->commit, err));
        r->num_writes += tl_changes_rows(instant);
    }

done:
    col_clear(&requested);
    col_clear(&completed);
    col_clear(&action);
    col_clear(&bodies);
    return rc;
}

static parka_status read_parquet(archive_reader *r, const char *key, parka_error *err) {
    io_input *in;
    pq_file *file = NULL;
    TRY(r->env->store->ops->open(r->env->store, key, &in, err));
    parka_status rc = pq_file_open(r->env->mem, in, &file, err);
    if (!rc && pq_file_rows(file) > limit_expanded_bytes(in->size) / INSTANT_BYTES)
        rc = limit_refuse_ratio(err, "the archive");
    for (size_t row_group = rc ? 0 : pq_file_groups(file); !rc && !has_enough(r) && row_group-- > 0;)
        rc = read_row_group(r, file, row_group, err);
    pq_file_free(file);
    io_close(in);
    return rc ? err_wrap(err, rc, "%s", key) : PARKA_OK;
}

static parka_status read_levels(archive_reader *r, parka_error *err) {
    store_listing names;
    tl_manifest manifest;
    TRY(r->env->store->ops->list(r->env->store, r->folder, false, r->a, &names, err));
    r->may_have_moved = store_find(&names, LAYOUT_MARKER);
    TRY(tl_manifest_load(r->env, r->folder, &names, r->a, &manifest, err));
    sort_items(manifest.files, manifest.count, sizeof *manifest.files, text_order);
    for (size_t i = manifest.count; !has_enough(r) && i-- > 0;) {
        if (!may_have_wanted(r, manifest.files[i].name)) continue;
        const char *key = store_join(r->a, r->folder, manifest.files[i].name);
        TRY(key ? read_parquet(r, key, err) : err_memory(err));
    }
    return PARKA_OK;
}

/* Before version 8 a commit's body is needed even if the caller wants none, since it may note a completion time. */
static parka_status add_log_entry(void *context, const tl_log_entry *entry, parka_error *err) {
    archive_reader *r = context;
    if (entry->state != TL_COMPLETED || !wants(r, entry->requested)) return PARKA_OK;
    TRY(add_instant(r, entry->requested, entry->requested, entry->action, err));
    tl_instant *instant = &VEC_LAST(&r->instants);
    if (!tl_action_writes(instant->action)) return PARKA_OK;

    const tl_instant *known = r->known ? tl_find_write(r->known, instant->requested) : NULL;
    if (!instant->commit && known) instant->commit = tl_commit_retain(known->commit);
    if (!instant->commit) {
        json_t *body;
        TRY(tl_log_entry_body(entry, &body, err));
        parka_status rc = tl_commit_from_json(r->env->mem, body, &instant->commit, err);
        json_decref(body);
        TRY(rc);
    }
    tl_take_noted_completion(instant);
    r->num_writes += tl_changes_rows(instant);
    if (wants_commit(r, instant)) return PARKA_OK;

    instant->completed = arena_strdup(r->a, instant->completed);
    tl_commit_release(instant->commit);
    instant->commit = NULL;
    return instant->completed ? PARKA_OK : err_memory(err);
}

/* A restore stores what stays of a file under a new name, and one listing that is made meanwhile may show neither. */
static parka_status read_logs(archive_reader *r, parka_error *err) {
    const char *earliest = r->only && r->only->count ? r->only->at[0] : text_or(r->from, "");
    store_listing names;
    tl_log_files files;
    TRY(tl_list_steadily(r->env, r->folder, r->a, &names, err));
    r->may_have_moved = store_find(&names, LAYOUT_MARKER);
    TRY(tl_log_files_pick(&names, r->a, &files, err));
    for (const tl_log_file *file = files.at; file < files.at + files.count; file++) {
        const char *key = store_join(r->a, r->folder, file->name);
        tl_time newest;
        TRY(key ? tl_log_file_visit(r->env, key, add_log_entry, r, &newest, err) : err_memory(err));
        if (has_enough(r) || (*newest.text && strcmp(newest.text, earliest) < 0)) break;
    }
    return PARKA_OK;
}

/* A merge or a restore may replace a file that was just listed. */
static parka_status read_files(archive_reader *r, const tbl_config *config, parka_error *err) {
    for (int attempt = 1;; attempt++) {
        parka_status rc = tbl_has_lsm_archive(config) ? read_levels(r, err) : read_logs(r, err);
        if (rc != PARKA_NOT_FOUND || attempt == READ_ATTEMPTS) return rc;

        tl_clear(&(tl_timeline){.count = r->instants.count, .at = r->instants.at});
        r->instants.count = 0;
        r->num_writes = 0;
    }
}

static parka_status load(archive_reader r, const tbl_config *config, tl_timeline *out, parka_error *err) {
    *out = (tl_timeline){0};
    parka_status rc = read_files(&r, config, err);
    if (rc == PARKA_NOT_FOUND || (!rc && r.may_have_moved)) {
        parka_status moved = tl_layout_check(r.env, config, err);
        if (moved) rc = moved;
    }

    tl_timeline found = {.count = r.instants.count, .at = r.instants.at};
    if (!rc) rc = ARENA_NEW(r.a, out->at, found.count + 1, err);
    if (rc) tl_clear(&found);

    sort_items(found.at, found.count, sizeof *found.at, text_order);
    if (!rc && found.at) memcpy(out->at, found.at, found.count * sizeof *out->at);
    out->count = found.count;
    VEC_CLEAR(&r.instants);
    return rc;
}

parka_status tl_archive_load(const tbl_env *env, const tbl_config *config, bool commits, const tl_timeline *known,
                             arena *a, tl_timeline *out, parka_error *err) {
    archive_reader r = {env, config->history_folder, commits, known, a, .instants.mem = env->mem};
    return load(r, config, out, err);
}

parka_status tl_archive_load_from(const tbl_env *env, const tbl_config *config, const char *from,
                                  const tl_timeline *known, arena *a, tl_timeline *out, parka_error *err) {
    archive_reader r = {env, config->history_folder, true, known, a, .instants.mem = env->mem, .from = from};
    return load(r, config, out, err);
}

parka_status tl_archive_find(const tbl_env *env, const tbl_config *config, text_list times, text_list with_commits,
                             arena *a, tl_timeline *out, parka_error *err) {
    archive_reader r = {env, config->history_folder,   true,           NULL,
                        a,   .instants.mem = env->mem, .only = &times, .only_commits = &with_commits};
    return load(r, config, out, err);
}

parka_status tl_archive_load_part(const tbl_env *env, const tbl_config *config, tl_archive_part part, arena *a,
                                  tl_timeline *out, parka_error *err) {
    archive_reader r = {env,
                        config->history_folder,
                        part.commits,
                        NULL,
                        a,
                        .instants.mem = env->mem,
                        .from = part.from,
                        .before = part.before,
                        .last_writes = part.last_writes};
    return load(r, config, out, err);
}
