#include "table/timeline/archive/read.h"

#include "format/avro/container.h"
#include "format/log/block.h"
#include "format/parquet/reader.h"
#include "table/timeline/archive/manifest.h"

#define INSTANT_BYTES 128 /* About what one takes in memory. */

typedef struct {
    const tbl_env *env;
    const char *folder;
    bool commits;
    const tl_timeline *known;
    arena *a;
    buf instants;
    const text_list *only, *only_commits; /* Sorted requested times; NULL for all. */
    const char *from;                     /* The earliest requested time, or NULL. */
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
    return (!r->from || span_compare(last, span_of_text(r->from)) >= 0) && has_time_between(r->only, first, last);
}

static bool wants(const archive_reader *r, span time) { return wants_between(r, time, time); }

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
    if (!instant.requested || !instant.completed || !buf_reserve(&r->instants, sizeof instant)) return err_memory(err);
    if (MAX(requested.size, completed.size) >= PARKA_INSTANT_SIZE)
        return err_set(err, PARKA_CORRUPT, "an instant is too long");
    if (r->commits) instant.commit = tl_known_commit(r->known, instant.requested, instant.completed);
    BUF_PUSH(&r->instants, instant);
    return PARKA_OK;
}

static tl_instant *lacking_commit(const archive_reader *r, size_t index) {
    tl_instant *instant = BUF_ITEMS(&r->instants, tl_instant) + index;
    bool is_wanted = r->commits && has_time(r->only_commits, span_of_text(instant->requested));
    return is_wanted && !instant->commit && tl_action_writes(instant->action) ? instant : NULL;
}

static parka_status read_bytes_column(mem_pool *mem, const pq_file *file, size_t group, const char *name,
                                      col_array *out, parka_error *err) {
    const col_field *schema = pq_file_schema(file);
    size_t index = col_field_find(schema, name);
    if (index == COL_ABSENT || !col_is_bytes(&schema->children[index]))
        return err_set(err, PARKA_CORRUPT, "it has no column %s", name);
    pq_column *column;
    TRY(col_init(mem, &schema->children[index], out, err));
    TRY(pq_column_open(file, group, index, &column, err));
    parka_status rc = pq_column_read(column, pq_group_rows(file, group), NULL, out, err);
    pq_column_free(column);
    return rc;
}

static parka_status read_group(archive_reader *r, const pq_file *file, size_t group, parka_error *err) {
    mem_pool *mem = r->env->mem;
    col_array requested = {0}, completed = {0}, action = {0}, bodies = {0};
    parka_status rc;

    TRY_DONE(read_bytes_column(mem, file, group, "instantTime", &requested, err));
    TRY_DONE(read_bytes_column(mem, file, group, "completionTime", &completed, err));
    TRY_DONE(read_bytes_column(mem, file, group, "action", &action, err));
    for (size_t row = 0; row < requested.length; row++) {
        span time = col_bytes_at(&requested, row), end = col_bytes_at(&completed, row);
        if (!wants(r, time)) continue;
        TRY_DONE(add_instant(r, time, end.size ? end : time, col_bytes_at(&action, row), err));
        tl_instant *instant = lacking_commit(r, BUF_COUNT(&r->instants, tl_instant) - 1);
        if (!instant) continue;
        if (!bodies.field) TRY_DONE(read_bytes_column(mem, file, group, "metadata", &bodies, err));
        TRY_DONE(tl_commit_parse(mem, col_bytes_at(&bodies, row), &instant->commit, err));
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
    for (size_t group = 0; !rc && group < pq_file_groups(file); group++) rc = read_group(r, file, group, err);
    pq_file_free(file);
    io_close(in);
    return rc ? err_wrap(err, rc, "%s", key) : PARKA_OK;
}

static parka_status read_levels(archive_reader *r, const store_listing *names, parka_error *err) {
    tl_manifest manifest;
    TRY(tl_manifest_load(r->env, r->folder, names, r->a, &manifest, err));
    for (size_t i = 0; i < manifest.count; i++) {
        if (!may_have_wanted(r, manifest.files[i].name)) continue;
        const char *key = store_join(r->a, r->folder, manifest.files[i].name);
        TRY(key ? read_parquet(r, key, err) : err_memory(err));
    }
    return PARKA_OK;
}

static parka_status add_entry(archive_reader *r, const json_t *entry, parka_error *err) {
    const char *time = json_string_value(json_object_get(entry, "commitTime"));
    const char *action = json_string_value(json_object_get(entry, "actionType"));
    const char *state = text_or(json_string_value(json_object_get(entry, "actionState")), "COMPLETED");
    if (!time || !action || strcmp(state, "COMPLETED") != 0 || !wants(r, span_of_text(time))) return PARKA_OK;
    TRY(add_instant(r, span_of_text(time), span_of_text(time), span_of_text(action), err));
    tl_instant *instant = lacking_commit(r, BUF_COUNT(&r->instants, tl_instant) - 1);
    if (!instant) return PARKA_OK;
    const json_t *body = json_object_get(entry, "hoodieReplaceCommitMetadata");
    TRY(tl_commit_from_json(r->env->mem, body ? body : json_object_get(entry, "hoodieCommitMetadata"), &instant->commit,
                            err));
    tl_take_noted_completion(instant);
    return PARKA_OK;
}

static parka_status read_entries(archive_reader *r, const log_block *block, parka_error *err) {
    arena scratch = {.mem = r->env->mem};
    const avro_schema *schema;
    span in = block->content, datum;
    uint32_t version, count = 0, size;
    parka_status rc = avro_schema_parse(&scratch, block->header[LOG_KEY_SCHEMA], &schema, err);
    bool whole = cur_be32(&in, &version) && cur_be32(&in, &count);
    for (; !rc && whole && count; count--) {
        json_t *entry = NULL;
        whole = cur_be32(&in, &size) && cur_take(&in, size, &datum);
        if (whole) rc = avro_datum_read(schema, &datum, &entry, err);
        if (entry) rc = add_entry(r, entry, err);
        json_decref(entry);
    }
    arena_clear(&scratch);
    return rc || whole ? rc : err_set(err, PARKA_CORRUPT, "a block is cut short");
}

static parka_status read_logs(archive_reader *r, const store_listing *names, parka_error *err) {
    for (size_t i = 0; i < names->count; i++) {
        if (!text_starts(names->at[i].name, ".commits_.archive")) continue;
        const char *key = store_join(r->a, r->folder, names->at[i].name);
        if (!key) return err_memory(err);
        buf bytes = {.mem = r->env->mem};
        parka_status rc = store_read(r->env->store, key, &bytes, err);
        for (uint64_t offset = 0; !rc && offset < bytes.size;) {
            log_block block;
            rc = log_block_next(buf_span(&bytes), &offset, &block, err);
            if (!rc && block.type == LOG_AVRO) rc = read_entries(r, &block, err);
        }
        buf_clear(&bytes);
        if (rc) return err_wrap(err, rc, "%s", key);
    }
    return PARKA_OK;
}

static parka_status load(archive_reader r, const tbl_config *config, tl_timeline *out, parka_error *err) {
    const tbl_env *env = r.env;
    arena *a = r.a;
    store_listing names;
    *out = (tl_timeline){0};

    TRY(env->store->ops->list(env->store, r.folder, false, a, &names, err));
    parka_status rc = tbl_has_lsm_archive(config) ? read_levels(&r, &names, err) : read_logs(&r, &names, err);
    tl_timeline found = {.count = BUF_COUNT(&r.instants, tl_instant), .at = BUF_ITEMS(&r.instants, tl_instant)};
    if (!rc) rc = ARENA_NEW(a, out->at, found.count + 1, err);
    if (rc) tl_clear(&found);
    sort_items(found.at, found.count, sizeof *found.at, text_order);
    if (!rc && found.at) memcpy(out->at, found.at, found.count * sizeof *out->at);
    out->count = found.count;
    buf_clear(&r.instants);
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
    archive_reader r = {env, config->history_folder, true, NULL, a, {.mem = env->mem}, &times, &with_commits, NULL};
    return load(r, config, out, err);
}
