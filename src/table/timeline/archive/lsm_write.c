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
#define GROUP_BYTES ((size_t)256 << 10) /* Small, or a merge would be the peak of a long-running writer's memory. */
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
} history;

typedef struct {
    tl_time first, last;
    long level; /* -1 for a name of another kind. */
} file_reach;

static file_reach reach_of(const char *name) {
    file_reach found = {.level = -1};
    size_t first = text_digits(name), last = name[first] == '_' ? text_digits(name + first + 1) : 0;
    if (!first || !last || MAX(first, last) >= PARKA_INSTANT_SIZE || name[first + 1 + last] != '_') return found;
    memcpy(found.first.text, name, first);
    memcpy(found.last.text, name + first + 1, last);
    found.level = strtol(name + first + last + 2, NULL, 10);
    return found;
}

static parka_status open_history(const tbl_state *state, history *h, parka_error *err) {
    store_listing names;
    *h = (history){.state = state, .folder = state->config.history_folder, .a.mem = state->env->mem};
    TRY(col_init(h->a.mem, &row_type, &h->rows, err));
    TRY(state->env->store->ops->list(state->env->store, h->folder, false, &h->a, &names, err));
    TRY(tl_manifest_load(state->env, h->folder, &names, &h->a, &h->manifest, err));
    if (h->manifest.unannounced) TRY(tl_manifest_announce(state->env, h->folder, &h->manifest, &h->a, err));
    sort_items(h->manifest.files, h->manifest.count, sizeof *h->manifest.files, text_order);
    return PARKA_OK;
}

static void close_file(history *h) {
    pq_writer_free(h->writer);
    if (h->upload) h->upload->free(h->upload);
    h->writer = NULL;
    h->upload = NULL;
}

static void close_history(history *h) {
    close_file(h);
    col_clear(&h->rows);
    arena_clear(&h->a);
}

/* A file of this name can only be a leftover, which the manifest lacks. */
static parka_status start_file(history *h, file_reach whole, tl_named_file *out, parka_error *err) {
    store *s = h->state->env->store;
    out->name = arena_printf(&h->a, "%s_%s_%ld.parquet", whole.first.text, whole.last.text, whole.level);
    const char *key = store_join(&h->a, h->folder, out->name);
    if (!key) return err_memory(err);
    TRY(s->ops->remove(s, key, false, err));
    TRY(s->ops->upload(s, key, &h->upload, err));
    return pq_writer_open(h->a.mem, &row_type, &h->upload->output, &h->writer, err);
}

static parka_status flush_rows(history *h, size_t least_bytes, parka_error *err) {
    pq_write_options options = pq_write_defaults();
    options.codec = PQ_ZSTD; /* Each body repeats its schema. */
    options.page_bytes = 1 << 20;
    if (!h->rows.length || col_size_bytes(&h->rows) < least_bytes) return PARKA_OK;
    TRY(pq_writer_add_batch(h->writer, &options, NULL, &h->rows, err));
    col_reset(&h->rows);
    return PARKA_OK;
}

static parka_status finish_file(history *h, tl_named_file *file, parka_error *err) {
    TRY(flush_rows(h, 0, err));
    TRY(pq_writer_finish(h->writer, NULL, 0, err));
    TRY(h->upload->finish(h->upload, err));
    file->size = pq_writer_bytes(h->writer);
    close_file(h);
    return PARKA_OK;
}

typedef parka_status rows_fn(history *h, const col_array *rows, void *context, parka_error *err);

static parka_status read_column(mem_pool *mem, const pq_file *file, size_t group, size_t column, col_array *out,
                                parka_error *err) {
    size_t own = col_field_find(pq_file_schema(file), columns[column].name);
    pq_column *reader;
    TRY(col_init(mem, own == COL_ABSENT ? &columns[column] : &pq_file_schema(file)->children[own], out, err));
    if (own == COL_ABSENT) return col_append_nulls(out, pq_group_rows(file, group), err);
    TRY(pq_column_open(file, group, own, &reader, err));
    parka_status rc = pq_column_read(reader, pq_group_rows(file, group), NULL, out, err);
    pq_column_free(reader);
    return rc ? rc : col_cast(out, &columns[column], COL_CAST_STORED, NULL, err);
}

static parka_status visit_file(history *h, const char *name, rows_fn *fn, void *context, parka_error *err) {
    store *s = h->state->env->store;
    const char *key = store_join(&h->a, h->folder, name);
    io_input *in;
    pq_file *file = NULL;

    TRY(key ? s->ops->open(s, key, &in, err) : err_memory(err));
    parka_status rc = pq_file_open(h->a.mem, in, &file, err);
    for (size_t group = 0; !rc && group < pq_file_groups(file); group++) {
        col_array rows;
        rc = col_init_sparse(h->a.mem, &row_type, pq_group_rows(file, group), &rows, err);
        for (size_t i = 0; !rc && i < COLUMNS; i++) rc = read_column(h->a.mem, file, group, i, &rows.children[i], err);
        if (!rc) rc = fn(h, &rows, context, err);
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
static parka_status copy_rows(history *h, const col_array *rows, void *context, parka_error *err) {
    const tl_rewind *rewind = context;
    for (size_t row = 0; row < rows->length; row++) {
        if (rewind && !tl_rewind_keeps(rewind, col_bytes_at(&rows->children[REQUESTED], row))) continue;
        TRY(col_append_range(&h->rows, rows, row, 1, err));
    }
    return flush_rows(h, GROUP_BYTES, err);
}

/* Sets `merged` if the level had enough files. */
static parka_status merge_level(history *h, long level, bool *merged, parka_error *err) {
    tl_manifest *m = &h->manifest;
    size_t chosen[FILES_PER_LEVEL], count = 0, kept = 0;
    file_reach whole = {.level = level + 1};
    uint64_t bytes = 0;
    for (size_t i = 0; i < m->count && count < FILES_PER_LEVEL; i++) {
        file_reach one = reach_of(m->files[i].name);
        if (one.level != level) continue;
        if (!count) whole.first = one.first;
        if (strcmp(one.last.text, whole.last.text) > 0) whole.last = one.last;
        bytes += m->files[i].size;
        chosen[count++] = i;
    }

    *merged = count == FILES_PER_LEVEL && bytes < LARGEST_MERGE_BYTES;
    if (!*merged) return PARKA_OK;
    tl_named_file file;
    TRY(start_file(h, whole, &file, err));
    for (size_t i = 0; i < count; i++) TRY(visit_file(h, m->files[chosen[i]].name, copy_rows, NULL, err));
    TRY(finish_file(h, &file, err));
    for (size_t i = 0, next = 0; i < m->count; i++) {
        bool was_merged = next < count && chosen[next] == i;
        if (!was_merged || !next) m->files[kept++] = was_merged ? file : m->files[i];
        next += was_merged;
    }
    m->count = kept;
    return PARKA_OK;
}

static bool manifest_has(const tl_manifest *manifest, const char *name) {
    for (size_t i = 0; i < manifest->count; i++) {
        if (!strcmp(manifest->files[i].name, name)) return true;
    }
    return false;
}

/* Readers may still be going by one of the last few manifests. */
static parka_status publish(history *h, parka_error *err) {
    const tbl_env *env = h->state->env;
    tl_manifest kept[MANIFESTS_KEPT] = {0};
    store_listing names;

    TRY(tl_manifest_publish(env, h->folder, &h->manifest, &h->a, err));
    kept[0] = h->manifest;
    for (long age = 1; age < MANIFESTS_KEPT && age < h->manifest.number; age++) {
        parka_status rc = tl_manifest_read(env, h->folder, h->manifest.number - age, &h->a, &kept[age], err);
        if (rc && rc != PARKA_NOT_FOUND) return rc;
    }

    TRY(env->store->ops->list(env->store, h->folder, false, &h->a, &names, err));
    for (const store_entry *entry = names.at; entry < names.at + names.count; entry++) {
        long number = tl_manifest_number(entry->name);
        bool needed = number ? number > h->manifest.number - MANIFESTS_KEPT : reach_of(entry->name).level < 0;
        for (size_t i = 0; i < MANIFESTS_KEPT; i++) needed |= manifest_has(&kept[i], entry->name);
        const char *key = store_join(&h->a, h->folder, entry->name);
        if (!needed) TRY(key ? env->store->ops->remove(env->store, key, false, err) : err_memory(err));
    }
    return PARKA_OK;
}

static parka_status append_body(history *h, const char *name, size_t column, parka_error *err) {
    const char *key = store_join(&h->a, h->state->config.timeline_folder, text_or(name, ""));
    buf body = {.mem = h->a.mem};
    parka_status rc = key ? PARKA_OK : err_memory(err);
    if (!rc && name) rc = store_read(h->state->env->store, key, &body, err);
    if (!rc)
        rc = body.size ? col_append_value(&h->rows.children[column], buf_span(&body), err)
                       : col_append_nulls(&h->rows.children[column], 1, err);
    buf_clear(&body);
    return rc;
}

static parka_status append_instant(history *h, const tl_instant *instant, const store_listing *names,
                                   parka_error *err) {
    const char *texts[] = {instant->requested, instant->completed, tl_instant_action_name(instant)}, *plan = NULL;
    bool planned = !instant->commit || instant->commit->moves_rows_only || instant->commit->replaced.count;
    for (size_t i = 0; planned && i < names->count; i++) {
        const char *name = names->at[i].name;
        if (text_starts(name, instant->requested) && text_ends(name, ".requested")) plan = name;
    }

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(col_append_value(&h->rows.children[i], span_of_text(texts[i]), err));
    TRY(append_body(h, instant->file_name, METADATA, err));
    TRY(append_body(h, plan, PLAN, err));
    TRY(col_append_integer(&h->rows.children[VERSION], 1, err));
    TRY(col_append_nested(&h->rows, err));
    return flush_rows(h, GROUP_BYTES, err);
}

/* An archival that was cut short leaves instants in both places. */
static parka_status count_archived(history *h, const tl_instant *const *instants, size_t count, size_t *out,
                                   parka_error *err) {
    bool overlaps = false;
    tl_timeline archive;
    *out = 0;
    for (size_t i = 0; i < h->manifest.count; i++) {
        file_reach one = reach_of(h->manifest.files[i].name);
        overlaps |= strcmp(one.last.text, instants[0]->requested) >= 0;
    }

    if (!overlaps) return PARKA_OK;
    TRY(tl_archive_load(h->state->env, &h->state->config, false, NULL, &h->a, &archive, err));
    while (*out < count && archive.count &&
           bsearch(instants[*out], archive.at, archive.count, sizeof *archive.at, text_order))
        ++*out;
    return PARKA_OK;
}

static parka_status add_instants(history *h, const tl_instant *const *instants, size_t count,
                                 const store_listing *names, parka_error *err) {
    tl_named_file *file = &h->manifest.files[h->manifest.count];
    file_reach whole = {0};
    size_t first;

    TRY(count_archived(h, instants, count, &first, err));
    if (first == count) return PARKA_OK;
    stpncpy(whole.first.text, instants[first]->requested, sizeof whole.first.text - 1);
    stpncpy(whole.last.text, instants[count - 1]->requested, sizeof whole.last.text - 1);
    TRY(start_file(h, whole, file, err));
    for (size_t i = first; i < count; i++) TRY(append_instant(h, instants[i], names, err));
    TRY(finish_file(h, file, err));
    h->manifest.count++;
    bool merged = true;
    for (long level = 0; merged; level++) TRY(merge_level(h, level, &merged, err));
    return publish(h, err);
}

parka_status tl_lsm_add(const tbl_state *state, const tl_instant *const *instants, size_t count,
                        const store_listing *names, parka_error *err) {
    history h;
    parka_status rc = open_history(state, &h, err);
    if (!rc) rc = add_instants(&h, instants, count, names, err);
    close_history(&h);
    return rc;
}

static parka_status revive(history *h, const col_array *rows, size_t row, parka_error *err) {
    store *s = h->state->env->store;
    const char *texts[METADATA];
    for (size_t i = 0; i < METADATA; i++) {
        span text = col_bytes_at(&rows->children[i], row);
        if (!(texts[i] = arena_strndup(&h->a, text.at, text.size))) return err_memory(err);
    }
    tl_action action = tl_action_parse(span_of_text(texts[ACTION]));
    if (!tl_action_writes(action)) return PARKA_OK;

    const char *key = instant_key(&h->state->config, texts[REQUESTED], texts[COMPLETED], action, TL_COMPLETED, &h->a);
    parka_status rc = key ? s->ops->create(s, key, col_bytes_at(&rows->children[METADATA], row), err) : err_memory(err);
    return rc == PARKA_EXISTS ? PARKA_OK : rc;
}

/* Notes which rows stay in the file, and revives the commits that leave it and are not discarded. */
static parka_status sort_out_rows(history *h, const col_array *rows, void *context, parka_error *err) {
    rewinding *r = context;
    for (size_t row = 0; row < rows->length; row++) {
        span requested = col_bytes_at(&rows->children[REQUESTED], row);
        if (!tl_rewind_keeps(&r->rewind, requested)) {
            r->loses_rows = true;
            if (!tl_rewind_discards(&r->rewind, requested)) TRY(revive(h, rows, row, err));
            continue;
        }
        tl_time time = {""};
        memcpy(time.text, requested.at, MIN(requested.size, sizeof time.text - 1));
        if (strcmp(time.text, r->last_kept.text) > 0) r->last_kept = time;
    }
    return PARKA_OK;
}

static parka_status cut_files(history *h, tl_rewind rewind, parka_error *err) {
    tl_manifest *m = &h->manifest;
    const char *earliest = tl_rewind_earliest(&rewind);
    size_t kept = 0;
    bool changed = false;
    for (size_t i = 0; i < m->count; i++) {
        tl_named_file file = m->files[i];
        file_reach reach = reach_of(file.name);
        rewinding r = {.rewind = rewind};
        if (strcmp(reach.last.text, earliest) >= 0) TRY(visit_file(h, file.name, sort_out_rows, &r, err));
        changed |= r.loses_rows;
        if (r.loses_rows && !*r.last_kept.text) continue;

        if (r.loses_rows) {
            /* A published file is never edited, so one that lost rows in its middle needs another name. */
            if (!strcmp(reach.last.text, r.last_kept.text)) reach.level++;
            reach.last = r.last_kept;
            TRY(start_file(h, reach, &file, err));
            TRY(visit_file(h, m->files[i].name, copy_rows, &rewind, err));
            TRY(finish_file(h, &file, err));
        }
        m->files[kept++] = file;
    }
    m->count = kept;
    return changed ? publish(h, err) : PARKA_OK;
}

parka_status tl_lsm_rewind(const tbl_state *state, const char *target, text_list discarded, parka_error *err) {
    history h;
    parka_status rc = open_history(state, &h, err);
    if (!rc) rc = cut_files(&h, (tl_rewind){target, discarded}, err);
    close_history(&h);
    return rc;
}
