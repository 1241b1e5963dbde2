#include "table/timeline/archive/lsm_write.h"

#include "column/batch.h"
#include "column/cast/cast.h"
#include "format/parquet/reader.h"
#include "format/parquet/writer.h"
#include "table/timeline/archive/manifest.h"
#include "table/timeline/archive/read.h"
#include "table/timeline/archive/rewind.h"
#include "table/timeline/instant_files.h"

#define FILES_PER_LEVEL 10
#define MANIFESTS_KEPT 3
#define ROW_GROUP_BYTES                                                                                                \
    ((size_t)256 << 10) /* Small, or a merge would be the peak of a long-running writer's memory.                      \
                         */
#define LARGEST_MERGE_BYTES ((uint64_t)1 << 30)

enum { REQUESTED, COMPLETED, ACTION, METADATA, PLAN, VERSION, COLUMNS };

static col_field columns[COLUMNS] = {
    {.name = "instantTime", .kind = COL_STRING, .nullable = true},
    {.name = "completionTime", .kind = COL_STRING, .nullable = true},
    {.name = "action", .kind = COL_STRING, .nullable = true},
    {.name = "metadata", .kind = COL_BINARY, .nullable = true},
    {.name = "plan", .kind = COL_BINARY, .nullable = true},
    {.name = "version", .kind = COL_INT32},
};
static const col_field row_type = {.name = "", .kind = COL_STRUCT, .num_children = COLUMNS, .children = columns};

typedef struct {
    const tbl_state *state;
    const char *folder;
    arena a;
    tl_manifest manifest;

    /* The file being written. */
    store_upload *upload;
    pq_writer *writer;
    col_array rows;
} lsm_writer;

/* What a file's name says: the requested times of its first and last instants, and its level in the tree. */
typedef struct {
    tl_time first, last;
    long level; /* -1 for a name of another kind. */
} file_range;

static file_range range_of(const char *name) {
    file_range found = {.level = -1};
    size_t first = text_digits(name), last = name[first] == '_' ? text_digits(name + first + 1) : 0;
    if (!first || !last || MAX(first, last) >= PARKA_INSTANT_SIZE || name[first + 1 + last] != '_') return found;
    memcpy(found.first.text, name, first);
    memcpy(found.last.text, name + first + 1, last);
    found.level = strtol(name + first + last + 2, NULL, 10);
    return found;
}

static parka_status open_writer(const tbl_state *state, lsm_writer *lsm, parka_error *err) {
    store_listing names;
    *lsm = (lsm_writer){.state = state, .folder = state->config.history_folder, .a.mem = state->env->mem};
    TRY(col_init(lsm->a.mem, &row_type, &lsm->rows, err));
    TRY(state->env->store->ops->list(state->env->store, lsm->folder, false, &lsm->a, &names, err));
    TRY(tl_manifest_load(state->env, lsm->folder, &names, &lsm->a, &lsm->manifest, err));
    if (lsm->manifest.unannounced) TRY(tl_manifest_announce(state->env, lsm->folder, &lsm->manifest, &lsm->a, err));
    sort_items(lsm->manifest.files, lsm->manifest.count, sizeof *lsm->manifest.files, text_order);
    return PARKA_OK;
}

static void close_file(lsm_writer *lsm) {
    pq_writer_free(lsm->writer);
    if (lsm->upload) lsm->upload->free(lsm->upload);
    lsm->writer = NULL;
    lsm->upload = NULL;
}

static void close_writer(lsm_writer *lsm) {
    close_file(lsm);
    col_clear(&lsm->rows);
    arena_clear(&lsm->a);
}

/* A file of this name can only be a leftover, which the manifest lacks. */
static parka_status start_file(lsm_writer *lsm, file_range whole, tl_named_file *out, parka_error *err) {
    store *s = lsm->state->env->store;
    out->name = arena_printf(&lsm->a, "%s_%s_%ld.parquet", whole.first.text, whole.last.text, whole.level);
    const char *key = store_join(&lsm->a, lsm->folder, out->name);
    if (!key) return err_memory(err);
    TRY(s->ops->remove(s, key, false, err));
    TRY(s->ops->upload(s, key, &lsm->upload, err));
    return pq_writer_open(lsm->a.mem, &row_type, &lsm->upload->output, &lsm->writer, err);
}

static parka_status flush_rows(lsm_writer *lsm, size_t least_bytes, parka_error *err) {
    pq_write_options options = pq_write_defaults();
    options.codec = PQ_ZSTD; /* Each body repeats its schema. */
    options.page_bytes = 1 << 20;
    if (!lsm->rows.length || col_size_bytes(&lsm->rows) < least_bytes) return PARKA_OK;
    TRY(pq_writer_add_batch(lsm->writer, &options, NULL, &lsm->rows, err));
    col_reset(&lsm->rows);
    return PARKA_OK;
}

static parka_status finish_file(lsm_writer *lsm, tl_named_file *file, parka_error *err) {
    TRY(flush_rows(lsm, 0, err));
    TRY(pq_writer_finish(lsm->writer, NULL, 0, err));
    TRY(lsm->upload->finish(lsm->upload, err));
    file->size = pq_writer_bytes(lsm->writer);
    close_file(lsm);
    return PARKA_OK;
}

typedef parka_status rows_fn(lsm_writer *lsm, const col_array *rows, void *context, parka_error *err);

static parka_status read_column(mem_pool *mem, const pq_file *file, size_t row_group, size_t column, col_array *out,
                                parka_error *err) {
    size_t own = col_field_find(pq_file_schema(file), columns[column].name);
    pq_column *reader;
    TRY(col_init(mem, own == COL_ABSENT ? &columns[column] : &pq_file_schema(file)->children[own], out, err));
    if (own == COL_ABSENT) return col_append_nulls(out, pq_row_group_rows(file, row_group), err);
    TRY(pq_column_open(file, row_group, own, &reader, err));
    parka_status rc = pq_column_read(reader, pq_row_group_rows(file, row_group), NULL, out, err);
    pq_column_free(reader);
    return rc ? rc : col_cast(out, &columns[column], COL_CAST_STORED, NULL, err);
}

static parka_status visit_file(lsm_writer *lsm, const char *name, rows_fn *fn, void *context, parka_error *err) {
    store *s = lsm->state->env->store;
    const char *key = store_join(&lsm->a, lsm->folder, name);
    io_input *in;
    pq_file *file = NULL;

    TRY(key ? s->ops->open(s, key, &in, err) : err_memory(err));
    parka_status rc = pq_file_open(lsm->a.mem, in, &file, err);
    for (size_t row_group = 0; !rc && row_group < pq_file_groups(file); row_group++) {
        col_array rows;
        rc = col_init_sparse(lsm->a.mem, &row_type, pq_row_group_rows(file, row_group), &rows, err);
        for (size_t i = 0; !rc && i < COLUMNS; i++)
            rc = read_column(lsm->a.mem, file, row_group, i, &rows.children[i], err);
        if (!rc) rc = fn(lsm, &rows, context, err);
        col_clear(&rows);
    }
    pq_file_free(file);
    io_close(in);
    return rc ? err_wrap(err, rc, "%s", key) : PARKA_OK;
}

typedef struct {
    tl_rewind rewind;
    tl_time last_kept; /* Of the file in hand. */
    bool loses_rows;
} rewinding;

/* `context` is a tl_rewind, or NULL to copy every row. */
static parka_status copy_rows(lsm_writer *lsm, const col_array *rows, void *context, parka_error *err) {
    const tl_rewind *rewind = context;
    for (size_t row = 0; row < rows->length; row++) {
        if (rewind && !tl_rewind_keeps(rewind, col_bytes_at(&rows->children[REQUESTED], row))) continue;
        TRY(col_append_range(&lsm->rows, rows, row, 1, err));
    }
    return flush_rows(lsm, ROW_GROUP_BYTES, err);
}

/* Merges the oldest files of a level into one of the next, and sets `merged`, if the level has enough of them. */
static parka_status merge_level(lsm_writer *lsm, long level, bool *merged, parka_error *err) {
    tl_manifest *manifest = &lsm->manifest;
    size_t chosen[FILES_PER_LEVEL], count = 0, kept = 0;
    file_range whole = {.level = level + 1};
    uint64_t bytes = 0;
    for (size_t i = 0; i < manifest->count && count < FILES_PER_LEVEL; i++) {
        file_range one = range_of(manifest->files[i].name);
        if (one.level != level) continue;
        if (!count) whole.first = one.first;
        if (strcmp(one.last.text, whole.last.text) > 0) whole.last = one.last;
        bytes += manifest->files[i].size;
        chosen[count++] = i;
    }

    *merged = count == FILES_PER_LEVEL && bytes < LARGEST_MERGE_BYTES;
    if (!*merged) return PARKA_OK;

    tl_named_file file;
    TRY(start_file(lsm, whole, &file, err));
    for (size_t i = 0; i < count; i++) TRY(visit_file(lsm, manifest->files[chosen[i]].name, copy_rows, NULL, err));
    TRY(finish_file(lsm, &file, err));

    /* The new file takes the place of the first that went into it. */
    for (size_t i = 0, next = 0; i < manifest->count; i++) {
        bool was_merged = next < count && chosen[next] == i;
        if (!was_merged || !next) manifest->files[kept++] = was_merged ? file : manifest->files[i];
        next += was_merged;
    }
    manifest->count = kept;
    return PARKA_OK;
}

static bool manifest_has(const tl_manifest *manifest, const char *name) {
    for (size_t i = 0; i < manifest->count; i++) {
        if (!strcmp(manifest->files[i].name, name)) return true;
    }
    return false;
}

/* Stores the manifest, and removes what is no longer needed. Readers may still be going by one of the last few. */
static parka_status publish(lsm_writer *lsm, parka_error *err) {
    const tbl_env *env = lsm->state->env;
    tl_manifest kept[MANIFESTS_KEPT] = {0};
    store_listing names;

    TRY(tl_manifest_publish(env, lsm->folder, &lsm->manifest, &lsm->a, err));

    kept[0] = lsm->manifest;
    for (long age = 1; age < MANIFESTS_KEPT && age < lsm->manifest.number; age++) {
        parka_status rc = tl_manifest_read(env, lsm->folder, lsm->manifest.number - age, &lsm->a, &kept[age], err);
        if (rc && rc != PARKA_NOT_FOUND) return rc;
    }

    TRY(env->store->ops->list(env->store, lsm->folder, false, &lsm->a, &names, err));
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        long number = tl_manifest_number(entry->name);
        bool needed = number ? number > lsm->manifest.number - MANIFESTS_KEPT : range_of(entry->name).level < 0;
        for (size_t i = 0; i < MANIFESTS_KEPT; i++) needed |= manifest_has(&kept[i], entry->name);
        const char *key = store_join(&lsm->a, lsm->folder, entry->name);
        if (!needed) TRY(key ? env->store->ops->remove(env->store, key, false, err) : err_memory(err));
    }
    return PARKA_OK;
}

/* An empty body or plan is stored as a null. */
static parka_status append_record(lsm_writer *lsm, const tl_archived *record, parka_error *err) {
    span values[] = {span_of_text(record->requested), span_of_text(record->completed),
                     span_of_text(tl_action_name(record->action)), record->body, record->plan};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        col_array *column = &lsm->rows.children[i];
        TRY(values[i].size ? col_append_value(column, values[i], err) : col_append_nulls(column, 1, err));
    }
    TRY(col_append_integer(&lsm->rows.children[VERSION], 1, err));
    TRY(col_append_nested(&lsm->rows, err));
    return flush_rows(lsm, ROW_GROUP_BYTES, err);
}

static parka_status read_timeline_file(lsm_writer *lsm, const char *name, buf *out, parka_error *err) {
    const char *key = store_join(&lsm->a, lsm->state->config.timeline_folder, name);
    return key ? store_read(lsm->state->env->store, key, out, err) : err_memory(err);
}

static parka_status append_instant(lsm_writer *lsm, const tl_instant *instant, const store_listing *names,
                                   parka_error *err) {
    const char *plan_name = NULL;
    bool has_plan = !instant->commit || instant->commit->moves_rows_only || instant->commit->replaced.count;
    for (size_t i = 0; has_plan && i < names->count; i++) {
        const char *name = names->at[i].name;
        if (text_starts(name, instant->requested) && text_ends(name, ".requested")) plan_name = name;
    }

    buf body = {.mem = lsm->a.mem}, plan = body;
    parka_status rc = read_timeline_file(lsm, instant->file_name, &body, err);
    if (!rc && plan_name) rc = read_timeline_file(lsm, plan_name, &plan, err);
    tl_archived record = {instant->requested, instant->completed, instant->action, buf_span(&body), buf_span(&plan)};
    if (!rc) rc = append_record(lsm, &record, err);
    buf_clear(&body);
    buf_clear(&plan);
    return rc;
}

/* An archival that was cut short leaves instants in both places. */
static parka_status count_archived(lsm_writer *lsm, const tl_instant *const *instants, size_t count, size_t *out,
                                   parka_error *err) {
    bool overlaps = false;
    tl_timeline archive;
    *out = 0;
    for (size_t i = 0; i < lsm->manifest.count; i++) {
        file_range one = range_of(lsm->manifest.files[i].name);
        overlaps |= strcmp(one.last.text, instants[0]->requested) >= 0;
    }

    if (!overlaps) return PARKA_OK;
    TRY(tl_archive_load(lsm->state->env, &lsm->state->config, false, NULL, &lsm->a, &archive, err));
    while (*out < count && archive.count &&
           bsearch(instants[*out], archive.at, archive.count, sizeof *archive.at, text_order))
        ++*out;
    return PARKA_OK;
}

static parka_status start_new_file(lsm_writer *lsm, const char *first, const char *last, parka_error *err) {
    file_range whole = {0};
    stpncpy(whole.first.text, first, sizeof whole.first.text - 1);
    stpncpy(whole.last.text, last, sizeof whole.last.text - 1);
    return start_file(lsm, whole, &lsm->manifest.files[lsm->manifest.count], err);
}

static parka_status publish_new_file(lsm_writer *lsm, parka_error *err) {
    TRY(finish_file(lsm, &lsm->manifest.files[lsm->manifest.count], err));
    lsm->manifest.count++;

    bool merged = true;
    for (long level = 0; merged; level++) TRY(merge_level(lsm, level, &merged, err));
    return publish(lsm, err);
}

static parka_status add_instants(lsm_writer *lsm, const tl_instant *const *instants, size_t count,
                                 const store_listing *names, parka_error *err) {
    size_t first;

    TRY(count_archived(lsm, instants, count, &first, err));
    if (first == count) return PARKA_OK;
    TRY(start_new_file(lsm, instants[first]->requested, instants[count - 1]->requested, err));
    for (size_t i = first; i < count; i++) TRY(append_instant(lsm, instants[i], names, err));
    return publish_new_file(lsm, err);
}

parka_status tl_lsm_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                        const store_listing *names, parka_error *err) {
    lsm_writer lsm;
    parka_status rc = open_writer(state, &lsm, err);
    if (!rc) rc = add_instants(&lsm, instants, count, names, err);
    close_writer(&lsm);
    return rc;
}

parka_status tl_lsm_append(const tbl_state *state, const tl_archived *records, size_t count, parka_error *err) {
    lsm_writer lsm;
    parka_status rc = open_writer(state, &lsm, err);
    if (!rc) rc = start_new_file(&lsm, records[0].requested, records[count - 1].requested, err);
    for (size_t i = 0; !rc && i < count; i++) rc = append_record(&lsm, &records[i], err);
    if (!rc) rc = publish_new_file(&lsm, err);
    close_writer(&lsm);
    return rc;
}

typedef struct {
    tl_archived_fn *visit;
    void *context;
} record_visitor;

static parka_status visit_rows(lsm_writer *lsm, const col_array *rows, void *context, parka_error *err) {
    const record_visitor *visitor = context;
    const col_array *values = rows->children;
    (void)lsm;
    for (size_t row = 0; row < rows->length; row++) {
        tl_time times[ACTION] = {0};
        for (size_t i = 0; i < COUNT_OF(times); i++) {
            span time = col_bytes_at(&values[i], row);
            if (time.size >= sizeof times[i].text) return err_set(err, PARKA_CORRUPT, "an instant is too long");
            if (time.size) memcpy(times[i].text, time.at, time.size);
        }

        tl_archived record = {times[REQUESTED].text, times[*times[COMPLETED].text ? COMPLETED : REQUESTED].text,
                              tl_action_when_completed(tl_action_parse(col_bytes_at(&values[ACTION], row))),
                              col_bytes_at(&values[METADATA], row), col_bytes_at(&values[PLAN], row)};
        TRY(visitor->visit(visitor->context, &record, err));
    }
    return PARKA_OK;
}

parka_status tl_lsm_visit(const tbl_state *state, tl_archived_fn *visit, void *context, parka_error *err) {
    lsm_writer lsm;
    parka_status rc = open_writer(state, &lsm, err);
    for (size_t i = 0; !rc && i < lsm.manifest.count; i++)
        rc = visit_file(&lsm, lsm.manifest.files[i].name, visit_rows, &(record_visitor){visit, context}, err);
    close_writer(&lsm);
    return rc;
}

/* Puts an archived commit back on the active timeline. */
static parka_status revive(lsm_writer *lsm, const col_array *rows, size_t row, parka_error *err) {
    store *s = lsm->state->env->store;
    const char *texts[METADATA];
    for (size_t i = 0; i < METADATA; i++) {
        span text = col_bytes_at(&rows->children[i], row);
        if (!(texts[i] = arena_strndup(&lsm->a, text.at, text.size))) return err_memory(err);
    }
    tl_action action = tl_revived_action(&lsm->state->config, tl_action_parse(span_of_text(texts[ACTION])));
    if (!tl_action_writes(action)) return PARKA_OK;

    const char *key =
        instant_key(&lsm->state->config, texts[REQUESTED], texts[COMPLETED], action, TL_COMPLETED, &lsm->a);
    parka_status rc = key ? s->ops->create(s, key, col_bytes_at(&rows->children[METADATA], row), err) : err_memory(err);
    return rc == PARKA_EXISTS ? PARKA_OK : rc;
}

/* Notes which rows stay in the file, and revives the commits that leave it and are not discarded. */
static parka_status sort_out_rows(lsm_writer *lsm, const col_array *rows, void *context, parka_error *err) {
    rewinding *r = context;
    for (size_t row = 0; row < rows->length; row++) {
        span requested = col_bytes_at(&rows->children[REQUESTED], row);
        if (!tl_rewind_keeps(&r->rewind, requested)) {
            r->loses_rows = true;
            if (!tl_rewind_discards(&r->rewind, requested)) TRY(revive(lsm, rows, row, err));
            continue;
        }
        tl_time time = {""};
        memcpy(time.text, requested.at, MIN(requested.size, sizeof time.text - 1));
        if (strcmp(time.text, r->last_kept.text) > 0) r->last_kept = time;
    }
    return PARKA_OK;
}

static parka_status cut_files(lsm_writer *lsm, tl_rewind rewind, parka_error *err) {
    tl_manifest *manifest = &lsm->manifest;
    const char *earliest = tl_rewind_earliest(&rewind);
    size_t kept = 0;
    bool changed = false;
    for (size_t i = 0; i < manifest->count; i++) {
        tl_named_file file = manifest->files[i];
        file_range range = range_of(file.name);
        rewinding r = {.rewind = rewind};
        if (strcmp(range.last.text, earliest) >= 0) TRY(visit_file(lsm, file.name, sort_out_rows, &r, err));
        changed |= r.loses_rows;
        if (r.loses_rows && !*r.last_kept.text) continue;

        if (r.loses_rows) {
            /* A published file is never edited, so one that lost rows in its middle needs another name. */
            if (!strcmp(range.last.text, r.last_kept.text)) range.level++;
            range.last = r.last_kept;
            TRY(start_file(lsm, range, &file, err));
            TRY(visit_file(lsm, manifest->files[i].name, copy_rows, &rewind, err));
            TRY(finish_file(lsm, &file, err));
        }
        manifest->files[kept++] = file;
    }
    manifest->count = kept;
    return changed ? publish(lsm, err) : PARKA_OK;
}

parka_status tl_lsm_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err) {
    lsm_writer lsm;
    parka_status rc = open_writer(state, &lsm, err);
    if (!rc) rc = cut_files(&lsm, (tl_rewind){target, discarded}, err);
    close_writer(&lsm);
    return rc;
}
