#include "datafile/cdc_writer.h"

#include "format/avro/schema.h"
#include "read/changes/diff.h"
#include "read/slice/shards.h"

#define CHANGES_PER_BLOCK ((size_t)4 << 10) /* Few enough for a reader's threads to share a file. */

/* Unlike every other schema of Hudi's, this one has null last. */
static const char key_only_schema[] = "{\"type\":\"record\",\"name\":\"Record\",\"fields\":["
                                      "{\"name\":\"op\",\"type\":[\"string\",\"null\"]},"
                                      "{\"name\":\"record_key\",\"type\":[\"string\",\"null\"]}]}";

/* The members of a change record. The second is the commit's time if both images follow, and otherwise the
 * record key. */
enum { MEMBER_OP, MEMBER_TIME_OR_KEY, MEMBER_BEFORE, MEMBER_AFTER, MEMBER_COUNT };

typedef struct {
    write_target *target;
    cdc_mode mode;
    col_field members[MEMBER_COUNT], record;
    buf json, block;
    col_set images; /* The user's columns. */
    col_set columns;
    const view_slice *before, *after;
    change_set changes;
    store_upload *upload;
    uint64_t bytes;
} change_writer;

static parka_status make_schema(change_writer *writer, arena *a, parka_error *err) {
    static const size_t widths[] = {[CDC_BEFORE_AFTER] = 4, [CDC_BEFORE] = 3, [CDC_KEY_ONLY] = 2};
    const write_target *target = writer->target;
    const avro_schema *table;
    col_field text = meta_fields[META_RECORD_KEY];
    TRY(avro_schema_parse(a, span_of_text(target->schema_json), &table, err));
    TRY(avro_schema_to_field(a, table, &writer->members[MEMBER_BEFORE],
                             err)); /* Parsed, so that both images name the same types. */
    writer->members[MEMBER_BEFORE].nullable = true;
    writer->members[MEMBER_AFTER] = writer->members[MEMBER_BEFORE];
    writer->members[MEMBER_OP] = writer->members[MEMBER_TIME_OR_KEY] = text;

    const char *names[] = {"op", writer->mode == CDC_BEFORE_AFTER ? "ts_ms" : "record_key", "before", "after"};
    for (size_t i = 0; i < COUNT_OF(names); i++) writer->members[i].name = names[i];
    writer->record = (col_field){.name = "",
                                 .kind = COL_STRUCT,
                                 .num_children = widths[writer->mode],
                                 .children = writer->members,
                                 .avro_name = "hoodie.cdc.CDC"};
    if (writer->mode != CDC_KEY_ONLY)
        return avro_schema_from_field(&writer->record, target->keys.config->name, &writer->json, err);
    buf_put_text(&writer->json, key_only_schema);
    return buf_status(&writer->json, err);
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

static parka_status write_block(change_writer *writer, size_t first, size_t count, parka_error *err) {
    const write_target *target = writer->target;
    const char *instant = txn_instant(target->txn);
    col_array batch;
    parka_status rc;

    TRY_DONE(col_init_sparse(target->env->mem, &writer->record, count, &batch, err));
    for (size_t i = 0; i < MEMBER_BEFORE; i++)
        TRY_DONE(col_init(target->env->mem, &writer->members[i], &batch.children[i], err));
    TRY_DONE(changes_ops(&writer->changes, first, count, &batch.children[MEMBER_OP], err));
    TRY_DONE(writer->mode == CDC_BEFORE_AFTER
                 ? col_append_repeated(&batch.children[MEMBER_TIME_OR_KEY], span_of_text(instant), count, err)
                 : append_record_keys(&writer->changes, first, count, &batch.children[MEMBER_TIME_OR_KEY], err));
    for (size_t i = MEMBER_BEFORE; i < batch.num_children; i++) {
        TRY_DONE(changes_image(&writer->changes, first, count, i == MEMBER_AFTER, &writer->images, &writer->members[i],
                               &batch.children[i], err));
    }

    writer->block.size = 0;
    TRY_DONE(log_data_write(LOG_CDC, instant, buf_span(&writer->json), &batch, NULL, &target->settings.parquet, NULL,
                            &writer->block, err));
    writer->bytes += writer->block.size;
    rc = writer->upload->output.write(&writer->upload->output, buf_span(&writer->block), err);
done:
    col_clear(&batch);
    return rc;
}

static parka_status choose_columns(change_writer *writer, arena *a, parka_error *err) {
    size_t width = writer->target->schema.stored.num_children;
    TRY(col_set_init(a, width, &writer->images, err));
    TRY(col_set_init(a, width, &writer->columns, err));
    for (size_t i = META_COUNT; writer->mode != CDC_KEY_ONLY && i < width; i++) col_set_add(&writer->images, i);
    col_set_add_all(&writer->columns, &writer->images);
    if (writer->mode != CDC_BEFORE_AFTER) col_set_add(&writer->columns, META_RECORD_KEY);
    return PARKA_OK;
}

static uint64_t bytes_of_row(const uint64_t *sizes, uint32_t row) { return row == KEY_ABSENT ? 0 : sizes[row]; }

/* A reader holds a block whole, so one ends at the size of a batch too. */
static parka_status write_blocks(change_writer *writer, parka_error *err) {
    const row_change *changes = writer->changes.changes.at;
    size_t count = writer->changes.changes.count;
    uint64_t *before_bytes = NULL, *after_bytes = NULL;
    parka_status rc;

    TRY_DONE(col_row_bytes(writer->target->env->mem, &writer->changes.before, &before_bytes, err));
    TRY_DONE(col_row_bytes(writer->target->env->mem, &writer->changes.after, &after_bytes, err));
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t last_end = MIN(count, first + CHANGES_PER_BLOCK);
        for (uint64_t bytes = 0; end < last_end && bytes < writer->target->spill.run_bytes; end++)
            bytes += bytes_of_row(before_bytes, changes[end].before) + bytes_of_row(after_bytes, changes[end].after);
        TRY_DONE(write_block(writer, first, end - first, err));
    }
done:
    mem_free(before_bytes);
    mem_free(after_bytes);
    return rc;
}

static parka_status write_shard(void *self, const read_context *context, parka_error *err) {
    change_writer *writer = self;
    parka_status rc = progress_poll(&writer->target->progress, err);
    if (!rc)
        rc = changes_between(context, writer->before, writer->after, txn_instant(writer->target->txn), NULL,
                             &writer->columns, &writer->changes, err);
    if (!rc) rc = write_blocks(writer, err);
    change_set_clear(&writer->changes);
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
    change_writer writer = {.target = target,
                            .mode = target->keys.config->cdc_mode,
                            .json.mem = a->mem,
                            .block.mem = a->mem,
                            .before = previous,
                            .after = &next};
    parka_status rc;

    *out = (tl_named_file){txn_file_name(target->txn, a, FILE_CHANGES, base->file_id), 0};
    TRY_DONE(out->name ? make_schema(&writer, a, err) : err_memory(err));
    TRY_DONE(choose_columns(&writer, a, err));
    TRY_DONE(txn_upload(target->txn, base->partition, out->name, false, &writer.upload, err));
    TRY_DONE(shards_run(&target->reader, write_shard, &writer, err));
    if (!writer.bytes) TRY_DONE(write_block(&writer, 0, 0, err));
    out->size = writer.bytes;
    rc = txn_finish_upload(target->txn, writer.upload, err);
done:
    if (writer.upload) writer.upload->free(writer.upload);
    buf_clear(&writer.json);
    buf_clear(&writer.block);
    return rc;
}
