#include "datafile/cdc_writer.h"

#include "format/avro/schema.h"
#include "read/changes/diff.h"
#include "read/slice/shards.h"

#define CHANGES_PER_BLOCK ((size_t)4 << 10) /* Few enough for a reader's threads to share a file. */

/* Unlike every other schema of Hudi's, this one has null last. */
static const char key_only_schema[] = "{\"type\":\"record\",\"name\":\"Record\",\"fields\":["
                                      "{\"name\":\"op\",\"type\":[\"string\",\"null\"]},"
                                      "{\"name\":\"record_key\",\"type\":[\"string\",\"null\"]}]}";

typedef struct {
    write_target *target;
    cdc_mode mode;
    col_field members[4], record;
    buf json, block;
    col_set images; /* The user's columns. */
    col_set columns;
    const view_slice *before, *after;
    change_set changes;
    store_upload *upload;
    uint64_t bytes;
} change_writer;

static parka_status make_schema(change_writer *w, arena *a, parka_error *err) {
    static const size_t widths[] = {[CDC_BEFORE_AFTER] = 4, [CDC_BEFORE] = 3, [CDC_KEY_ONLY] = 2};
    const write_target *target = w->target;
    const avro_schema *table;
    col_field text = meta_fields[META_RECORD_KEY];
    TRY(avro_schema_parse(a, span_of_text(target->schema_json), &table, err));
    TRY(avro_schema_to_field(a, table, &w->members[2], err)); /* Parsed, so that both images name the same types. */
    w->members[2].nullable = true;
    w->members[3] = w->members[2];
    w->members[0] = w->members[1] = text;
    const char *names[] = {"op", w->mode == CDC_BEFORE_AFTER ? "ts_ms" : "record_key", "before", "after"};
    for (size_t i = 0; i < COUNT_OF(names); i++) w->members[i].name = names[i];
    w->record = (col_field){.name = "",
                            .kind = COL_STRUCT,
                            .num_children = widths[w->mode],
                            .children = w->members,
                            .avro_name = "hoodie.cdc.CDC"};
    if (w->mode != CDC_KEY_ONLY) return avro_schema_from_field(&w->record, target->keys.config->name, &w->json, err);
    buf_put_text(&w->json, key_only_schema);
    return buf_status(&w->json, err);
}

static parka_status append_record_keys(const change_set *set, size_t first, size_t count, col_array *out,
                                       parka_error *err) {
    for (const row_change *change = set->changes.at + first; count--; change++) {
        bool inserted = change->before == KEY_ABSENT;
        const col_array *keys = &(inserted ? &set->after : &set->before)->children[META_RECORD_KEY];
        TRY(col_append_value(out, col_bytes_at(keys, inserted ? change->after : change->before), err));
    }
    return PARKA_OK;
}

static parka_status write_block(change_writer *w, size_t first, size_t count, parka_error *err) {
    const write_target *target = w->target;
    const char *instant = txn_instant(target->txn);
    col_array batch;
    parka_status rc;
    TRY_DONE(col_init_sparse(target->env->mem, &w->record, count, &batch, err));
    for (size_t i = 0; i < 2; i++) TRY_DONE(col_init(target->env->mem, &w->members[i], &batch.children[i], err));
    TRY_DONE(changes_ops(&w->changes, first, count, &batch.children[0], err));
    TRY_DONE(w->mode == CDC_BEFORE_AFTER ? col_append_repeated(&batch.children[1], span_of_text(instant), count, err)
                                         : append_record_keys(&w->changes, first, count, &batch.children[1], err));
    for (size_t i = 2; i < batch.num_children; i++) {
        TRY_DONE(changes_image(&w->changes, first, count, i == 3, &w->images, &w->members[i], &batch.children[i], err));
    }
    w->block.size = 0;
    TRY_DONE(log_data_write(LOG_CDC, instant, buf_span(&w->json), &batch, NULL, &target->settings.parquet, NULL,
                            &w->block, err));
    w->bytes += w->block.size;
    rc = w->upload->output.write(&w->upload->output, buf_span(&w->block), err);
done:
    col_clear(&batch);
    return rc;
}

static parka_status choose_columns(change_writer *w, arena *a, parka_error *err) {
    size_t width = w->target->schema.stored.num_children;
    TRY(col_set_init(a, width, &w->images, err));
    TRY(col_set_init(a, width, &w->columns, err));
    for (size_t i = META_COUNT; w->mode != CDC_KEY_ONLY && i < width; i++) col_set_add(&w->images, i);
    col_set_add_all(&w->columns, &w->images);
    if (w->mode != CDC_BEFORE_AFTER) col_set_add(&w->columns, META_RECORD_KEY);
    return PARKA_OK;
}

static uint64_t bytes_of_row(const uint64_t *sizes, uint32_t row) { return row == KEY_ABSENT ? 0 : sizes[row]; }

/* A reader holds a block whole, so one ends at the size of a batch too. */
static parka_status write_blocks(change_writer *w, parka_error *err) {
    const row_change *changes = w->changes.changes.at;
    size_t count = w->changes.changes.count;
    uint64_t *before_bytes = NULL, *after_bytes = NULL;
    parka_status rc;
    TRY_DONE(col_row_bytes(w->target->env->mem, &w->changes.before, &before_bytes, err));
    TRY_DONE(col_row_bytes(w->target->env->mem, &w->changes.after, &after_bytes, err));
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t last_end = MIN(count, first + CHANGES_PER_BLOCK);
        for (uint64_t bytes = 0; end < last_end && bytes < w->target->spill.run_bytes; end++)
            bytes += bytes_of_row(before_bytes, changes[end].before) + bytes_of_row(after_bytes, changes[end].after);
        TRY_DONE(write_block(w, first, end - first, err));
    }
done:
    mem_free(before_bytes);
    mem_free(after_bytes);
    return rc;
}

static parka_status write_shard(void *self, const read_context *context, parka_error *err) {
    change_writer *w = self;
    parka_status rc = progress_poll(&w->target->progress, err);
    if (!rc)
        rc = changes_between(context, w->before, w->after, txn_instant(w->target->txn), NULL, &w->columns, &w->changes,
                             err);
    if (!rc) rc = write_blocks(w, err);
    change_set_clear(&w->changes);
    return rc;
}

parka_status cdc_file_write(write_target *target, const view_slice *previous, const tl_write_stat *base, arena *a,
                            tl_named_file *out, parka_error *err) {
    view_file written = {.partition = base->partition,
                         .file_id = base->file_id,
                         .name = base->name,
                         .instant = txn_instant(target->txn),
                         .kind = FILE_BASE,
                         .size = base->size};
    view_slice next = {.group = previous->group, .base = &written};
    change_writer w = {.target = target,
                       .mode = target->keys.config->cdc_mode,
                       .json.mem = a->mem,
                       .block.mem = a->mem,
                       .before = previous,
                       .after = &next};
    parka_status rc;
    *out = (tl_named_file){txn_file_name(target->txn, a, FILE_CHANGES, base->file_id), 0};
    TRY_DONE(out->name ? make_schema(&w, a, err) : err_memory(err));
    TRY_DONE(choose_columns(&w, a, err));
    TRY_DONE(txn_upload(target->txn, base->partition, out->name, false, &w.upload, err));
    TRY_DONE(shards_run(&target->reader, write_shard, &w, err));
    if (!w.bytes) TRY_DONE(write_block(&w, 0, 0, err));
    out->size = w.bytes;
    rc = txn_finish_upload(target->txn, w.upload, err);
done:
    if (w.upload) w.upload->free(w.upload);
    buf_clear(&w.json);
    buf_clear(&w.block);
    return rc;
}
