#include "metadata/slice/runs.h"

#include "column/keys/keymap.h"
#include "format/avro/type.h"
#include "format/log/delete.h"
#include "metadata/slice/sorted_keys.h"
#include "util/budget.h"

#define SMALL_FILE_BYTES ((uint64_t)64 << 10)

/* A range of a file, as an input. A small file is in memory, and a large one is open. */
typedef struct {
    io_input input;
    io_input *file;
    uint64_t offset;
    const uint8_t *bytes_in_memory;
} window;

static parka_status window_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const window *w = (const window *)self;
    if (!w->bytes_in_memory) return io_read(w->file, w->offset + offset, into, size, err);
    memcpy(into, w->bytes_in_memory + w->offset + offset, size);
    return PARKA_OK;
}

parka_status mdt_runs_add_context(const mdt_runs *runs, const mdt_file *file, parka_status rc, parka_error *err) {
    if (rc != PARKA_CORRUPT && rc != PARKA_UNSUPPORTED) return rc;
    return err_wrap(err, rc, "%s/%s", runs->file_group->index->folder, file->name);
}

static parka_status open_file(mdt_runs *runs, const mdt_file *file, window *out, parka_error *err) {
    store *s = runs->snapshot->files;
    const char *key = store_join(&runs->a, runs->file_group->index->folder, file->name);
    io_input *in;
    if (!key || !VEC_RESERVE(&runs->inputs, 1)) return err_memory(err);

    TRY(s->ops->open(s, key, &in, err));
    *out = (window){.input = {.size = in->size, .read = window_read}};
    if (in->size > SMALL_FILE_BYTES) {
        out->file = in;
        VEC_PUSH(&runs->inputs, in);
        return PARKA_OK;
    }

    uint8_t *bytes_in_memory = arena_alloc(&runs->a, in->size + 1, 1);
    parka_status rc = bytes_in_memory ? io_read(in, 0, bytes_in_memory, in->size, err) : err_memory(err);
    out->bytes_in_memory = bytes_in_memory;
    io_close(in);
    return rc;
}

static bool same_encoding(const avro_schema *a, const avro_schema *b) {
    if (a->type != b->type || a->count != b->count || a->recursive) return false;
    for (size_t i = 0; i < a->count; i++) {
        if (a->type == AVRO_RECORD && strcmp(a->members[i].name, b->members[i].name) != 0) return false;
        if (!same_encoding(a->members[i].type, b->members[i].type)) return false;
    }
    return true;
}

/* Most runs have the schema of the one before, which is then not parsed again. */
static parka_status take_schema(mdt_runs *runs, mdt_run *run, span text, parka_error *err) {
    span own = span_of_text(mdt_schema_json), other;
    if (!runs->our_schema) TRY(avro_schema_parse(&runs->a, own, &runs->our_schema, err));
    if (!hfile_info(run->file, "schema", &text) && !text.size) return err_set(err, PARKA_CORRUPT, "it has no schema");
    run->schema = runs->our_schema;
    run->as_ours = span_equal(text, own);
    for (size_t i = mdt_runs_count(runs) - 1; !run->as_ours && i-- > 0;) {
        const mdt_run *earlier = mdt_run_at(runs, i);
        if (earlier->deletes || !hfile_info(earlier->file, "schema", &other) || !span_equal(text, other)) continue;
        run->schema = earlier->schema;
        run->as_ours = earlier->as_ours;
        return PARKA_OK;
    }

    if (run->as_ours) return PARKA_OK;
    TRY(avro_schema_parse(&runs->a, text, &run->schema, err));
    run->as_ours = same_encoding(run->schema, runs->our_schema);
    return PARKA_OK;
}

static parka_status new_run(mdt_runs *runs, const mdt_file *from, const char *instant, mdt_run **out,
                            parka_error *err) {
    TRY(ARENA_NEW(&runs->a, *out, 1, err));
    **out = (mdt_run){.from = from, .instant = instant, .sorted = byte_spool_new(&runs->area)};
    VEC_PUSH(&runs->runs, *out);
    return VEC_STATUS(&runs->runs, err);
}

static void close_run(mdt_run *run) {
    if (run->file) hfile_cursor_clear(&run->cursor);
    hfile_free(run->file);
    run->file = NULL;
    byte_spool_clear(&run->sorted);
}

static parka_status add_rows(mdt_runs *runs, const mdt_file *from, const char *instant, window range, span schema,
                             parka_error *err) {
    mdt_run *run;
    window *kept;
    TRY(ARENA_NEW(&runs->a, kept, 1, err));
    TRY(new_run(runs, from, instant, &run, err));
    *kept = range;
    TRY(hfile_open(runs->a.mem, &kept->input, &run->file, err));
    run->cursor = hfile_cursor_of(run->file);
    return take_schema(runs, run, schema, err);
}

/* Sorts these rows into an HFile, which becomes the run's. Of two rows with one key, the later counts. For deletes,
 * `values` is NULL. */
static parka_status fill_sorted(const tbl_env *env, mdt_run *run, const col_array *keys, const col_array *values,
                                parka_error *err) {
    mdt_keys order = {.mem = env->mem};
    hfile_writer *writer = NULL;
    parka_status rc;

    close_run(run);
    for (uint32_t row = 0; row < keys->length; row++) {
        mdt_key key = mdt_key_of(col_bytes_at(keys, row), row);
        VEC_PUSH(&order, key);
    }

    TRY_DONE(mdt_keys_sort(&order, err));
    TRY_DONE(mdt_hfile_start(env, &run->sorted.output, false, &writer, err));
    for (size_t i = 0; i < keys->length; i++) {
        const mdt_key *key = order.at + i;
        if (i + 1 < keys->length && span_equal(mdt_key_span(key), mdt_key_span(key + 1))) continue;
        TRY_DONE(
            hfile_write_row(writer, mdt_key_span(key), values ? col_bytes_at(values, key->number) : (span){0}, err));
    }

    TRY_DONE(hfile_writer_finish(writer, NULL, err));
    TRY_DONE(hfile_open(env->mem, &run->sorted.input, &run->file, err));
    run->cursor = hfile_cursor_of(run->file);

done:
    hfile_writer_free(writer);
    VEC_CLEAR(&order);
    return rc;
}

static parka_status add_deletes(mdt_runs *runs, const mdt_file *from, const char *instant, log_block block,
                                window range, parka_error *err) {
    buf content = {.mem = runs->a.mem};
    col_array keys = {0};
    mdt_run *run;
    parka_status rc;

    TRY_DONE(io_read_all(&range.input, &content, err));
    TRY_DONE(col_init(runs->a.mem, &keymap_strings, &keys, err));
    block.file = NULL;
    block.content = buf_span(&content);
    TRY_DONE(log_deletes_read(&block, &keys, NULL, err));
    if (!keys.length) goto done;
    TRY_DONE(new_run(runs, from, instant, &run, err));
    run->deletes = true;
    rc = fill_sorted(runs->snapshot->data->env, run, &keys, NULL, err);

done:
    col_clear(&keys);
    buf_clear(&content);
    return rc;
}

static void cancel_runs(mdt_runs *runs, span target) {
    size_t kept = 0;
    for (size_t i = 0; i < mdt_runs_count(runs); i++) {
        mdt_run *run = mdt_run_at(runs, i);
        if (run->from != runs->file_group->base && span_is(target, run->instant)) close_run(run);
        else runs->runs.at[kept++] = run;
    }
    runs->runs.count = kept;
}

/* A block that compacts others is passed over, since they are still there. */
static parka_status add_block(mdt_runs *runs, const mdt_file *log, const log_block *block, window content,
                              parka_error *err) {
    span time = block->header[LOG_KEY_INSTANT];
    const char *instant = arena_strndup(&runs->a, time.size ? time.at : (const uint8_t *)"", time.size);
    if (!instant) return err_memory(err);
    if (block->type == LOG_COMMAND) cancel_runs(runs, block->header[LOG_KEY_TARGET_INSTANT]);
    if (block->type == LOG_COMMAND || block->header[LOG_KEY_COMPACTED_INSTANTS].size ||
        !mdt_counts(runs->snapshot, instant))
        return PARKA_OK;
    if (block->type == LOG_DELETE) return add_deletes(runs, log, instant, *block, content, err);
    if (block->type == LOG_HFILE) return add_rows(runs, log, instant, content, block->header[LOG_KEY_SCHEMA], err);
    return err_set(err, PARKA_CORRUPT, "a block holds no HFile");
}

/* Before version 8 a crashed write may have left a torn block between intact ones. */
static parka_status list_intact_blocks(mdt_runs *runs, const mdt_file *log, window *file, log_block_list *blocks,
                                       parka_error *err) {
    uint8_t *bytes;
    TRY(ARENA_NEW(&runs->a, bytes, file->input.size + 1, err));
    TRY(io_read(&file->input, 0, bytes, file->input.size, err));
    for (uint64_t offset = 0; offset < file->input.size;) {
        log_block block;
        TRY(log_block_next((span){bytes, file->input.size}, &offset, &block, err));
        block.content_offset = (uint64_t)(block.content.at - bytes);
        if (block.type != LOG_CORRUPT) VEC_PUSH(blocks, block);
        else if (offset > log->committed.offset && block.offset_bytes < log->committed.offset + log->committed.size)
            return err_set(err, PARKA_CORRUPT, "a block is damaged");
    }
    return VEC_STATUS(blocks, err);
}

static parka_status add_log(mdt_runs *runs, const mdt_file *log, parka_error *err) {
    log_block_list blocks = {.mem = runs->a.mem};
    window file;
    parka_status rc = open_file(runs, log, &file, err);

    if (!rc) rc = log_blocks_list(&file.input, &runs->a, &blocks, err);
    if (!rc && !blocks.count) {
        rc = tbl_logs_name_slices(&runs->snapshot->own.config) ? list_intact_blocks(runs, log, &file, &blocks, err)
                                                               : err_set(err, PARKA_CORRUPT, "a block is damaged");
    }

    for (size_t i = 0; !rc && i < blocks.count; i++) {
        const log_block *block = blocks.at + i;
        window content = file;
        content.offset = block->content_offset;
        content.input.size = block->content.size;
        rc = add_block(runs, log, block, content, err);
    }
    VEC_CLEAR(&blocks);
    return rc;
}

parka_status mdt_runs_open(const mdt_snapshot *snapshot, const mdt_file_group *file_group, mdt_runs *out,
                           parka_error *err) {
    const tbl_env *env = snapshot->data->env;
    mem_pool *mem = snapshot->a.mem;
    *out = (mdt_runs){snapshot, file_group, {.mem = mem}, {.mem = mem}, .runs.mem = mem};
    byte_area_init(&out->area, mem, env->spill_folder, budget_index_rows(mem) / pool_threads(env->pool));
    if (file_group->base) {
        window file;
        TRY(open_file(out, file_group->base, &file, err));
        TRY(mdt_runs_add_context(out, file_group->base,
                                 add_rows(out, file_group->base, file_group->base->instant, file, (span){0}, err),
                                 err));
    }
    for (size_t i = 0; i < file_group->num_logs; i++)
        TRY(mdt_runs_add_context(out, file_group->logs[i], add_log(out, file_group->logs[i], err), err));
    return PARKA_OK;
}

void mdt_runs_close(mdt_runs *runs) {
    for (size_t i = 0; i < mdt_runs_count(runs); i++) close_run(mdt_run_at(runs, i));
    for (size_t i = 0; i < runs->inputs.count; i++) io_close(runs->inputs.at[i]);
    VEC_CLEAR(&runs->runs);
    VEC_CLEAR(&runs->inputs);
    byte_area_clear(&runs->area);
    arena_clear(&runs->a);
}

static parka_status check_order(mdt_run *run, bool *rises, parka_error *err) {
    hfile_cursor *cursor = &run->cursor;
    buf last = {.mem = run->sorted.area->mem};
    parka_status rc;
    *rises = true;
    for (rc = hfile_seek(cursor, (span){0}, err); !rc && cursor->valid && *rises; rc = hfile_next(cursor, err)) {
        *rises = !last.data || span_compare(buf_span(&last), cursor->key) < 0;
        last.size = 0;
        buf_put_span(&last, cursor->key);
    }
    if (!rc) rc = buf_status(&last, err);
    buf_clear(&last);
    return rc;
}

static parka_status sort_run(const tbl_env *env, mdt_run *run, parka_error *err) {
    hfile_cursor *cursor = &run->cursor;
    col_array keys = {0}, values = {0};
    parka_status rc;

    TRY_DONE(col_init(env->mem, &keymap_strings, &keys, err));
    TRY_DONE(col_init(env->mem, &keymap_strings, &values, err));
    for (rc = hfile_seek(cursor, (span){0}, err); !rc && cursor->valid; rc = hfile_next(cursor, err)) {
        TRY_DONE(col_append_value(&keys, cursor->key, err));
        TRY_DONE(col_append_value(&values, cursor->value, err));
    }
    if (!rc) rc = fill_sorted(env, run, &keys, &values, err);

done:
    col_clear(&keys);
    col_clear(&values);
    return rc;
}

parka_status mdt_runs_order(mdt_runs *runs, parka_error *err) {
    for (size_t i = 0; i < mdt_runs_count(runs); i++) {
        mdt_run *run = mdt_run_at(runs, i);
        span note;
        bool rises = hfile_info(run->file, MDT_INFO_ORDERED, &note);
        if (!rises) TRY(mdt_runs_add_context(runs, run->from, check_order(run, &rises, err), err));
        if (!rises) TRY(mdt_runs_add_context(runs, run->from, sort_run(runs->snapshot->data->env, run, err), err));
    }
    return PARKA_OK;
}
