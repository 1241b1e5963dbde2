#include "datafile/base_writer.h"

#include <assert.h>
#include <inttypes.h>

#include "datafile/cdc_writer.h"
#include "datafile/footer.h"
#include "index/bucket.h"

#define FOOTER_BYTES_PER_CHUNK 160
#define MOST_ROW_GROUP_BYTES LIMIT_MB(1024) /* Decoded. Other readers keep a column of a row group in one array. */

/* A version 4 UUID. Unless it is a bucket's, its first digit is never 0, so it cannot be taken for one. */
const char *base_file_new_id(const write_target *target, uint32_t bucket, arena *a) {
    if (target->settings.non_blocking && bucket != BUCKET_NONE)
        return arena_printf(a, "%08" PRIu32 BUCKET_FIXED_ID_ENDING, bucket);

    util_clock *clock = target->env->clock;
    uint64_t high = clock->random(clock) | UINT64_C(1) << 60, low = clock->random(clock);
    const char *head =
        bucket == BUCKET_NONE ? arena_printf(a, "%08" PRIx64, high >> 32) : arena_printf(a, "%08" PRIu32, bucket);
    if (!head) return NULL;
    return arena_printf(a, "%s-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64 "-0", head, high >> 16 & 0xFFFF,
                        high & 0xFFF, low >> 50 | 0x8000, low & 0xFFFFFFFFFFFF);
}

/* `closed_id` is the file id of a closing file, and otherwise NULL. */
static parka_status start(base_file *file, const char *partition, uint32_t bucket, const char *closed_id,
                          parka_error *err) {
    write_target *target = file->target;
    const view_slice *previous = file->previous;
    const char *instant = txn_instant(target->txn);
    tl_write_stat *stat = &file->stat;
    stat->partition = partition;
    stat->file_id = previous ? previous->group->file_id : closed_id;
    if (!stat->file_id) stat->file_id = base_file_new_id(target, bucket, &file->a);
    stat->prev_commit = previous ? view_slice_instant(previous) : NULL;
    if (closed_id) stat->name = file_name_make(&file->a, FILE_BASE, closed_id, instant, CLOSING_TOKEN);
    else if (stat->file_id) stat->name = txn_file_name(target->txn, &file->a, FILE_BASE, stat->file_id);
    file->number = target->files_made++;
    file->sequence = arena_printf(&file->a, "%s_%zu_0", instant, file->number);
    if (!stat->name || !file->sequence) return err_memory(err);
    TRY(txn_upload(target->txn, partition, stat->name, previous, &file->upload, err));
    return pq_writer_open(target->env->mem, &target->file_schema, &file->upload->output, &file->writer, err);
}

static parka_status open_file(write_target *target, const char *partition, const view_slice *previous, uint32_t bucket,
                              const char *closed_id, base_file **out, parka_error *err) {
    base_file *file;
    TRY(MEM_NEW(target->env->mem, file, 1, err));
    *file = (base_file){
        .target = target, .a.mem = target->env->mem, .previous = previous, .bloom = bloom_new(&target->spill)};
    file->shrunk_row_groups.mem = target->env->mem;
    target->files_open++;
    parka_status rc = start(file, partition, bucket, closed_id, err);
    if (rc) base_file_free(file);
    else *out = file;
    return rc;
}

parka_status base_file_open(write_target *target, const char *partition, const view_slice *previous, base_file **out,
                            parka_error *err) {
    return open_file(target, partition, previous, BUCKET_NONE, NULL, out, err);
}

parka_status base_file_open_bucket(write_target *target, const char *partition, uint32_t bucket, base_file **out,
                                   parka_error *err) {
    return open_file(target, partition, NULL, bucket, NULL, out, err);
}

parka_status base_file_open_closing(write_target *target, const tl_file_group_id *id, base_file **out,
                                    parka_error *err) {
    return open_file(target, id->partition, NULL, BUCKET_NONE, id->file_id, out, err);
}

static void drop_row_groups(base_file *file) {
    while (file->row_groups_finished < file->row_groups_started) {
        row_group_slot *slot = &file->slots[file->row_groups_finished++ % BASE_FILE_MOST_IN_FLIGHT];
        pool_cancel(file->target->env->pool, &slot->job);
        row_group_clear(&slot->row_group);
        col_clear(&slot->copy);
    }
}

void base_file_free(base_file *file) {
    if (!file) return;
    drop_row_groups(file);
    file->target->files_open--;
    pq_writer_free(file->writer);
    if (file->upload) file->upload->free(file->upload);
    data_file_close(&file->old);
    bloom_clear(&file->bloom);
    VEC_CLEAR(&file->shrunk_row_groups);
    arena_clear(&file->a);
    mem_free(file);
}

static parka_status append_row_group(base_file *file, encoded_row_group *row_group, parka_error *err) {
    if (!row_group->rows) return PARKA_OK;
    TRY(pq_writer_add_row_group(file->writer, row_group->chunks, err));
    file->rows_encoded += row_group->rows;
    return bloom_join(&file->bloom, &row_group->keys, err);
}

static parka_status finish_oldest(base_file *file, parka_error *err) {
    row_group_slot *slot = &file->slots[file->row_groups_finished++ % BASE_FILE_MOST_IN_FLIGHT];
    parka_status rc = pool_finish(file->target->env->pool, &slot->job, err);
    if (!rc) rc = append_row_group(file, &slot->row_group, err);
    if (slot->row_group.lost_rows) VEC_PUSH(&file->shrunk_row_groups, slot->index);
    if (!slot->rows) file->stat.num_writes += (int64_t)slot->row_group.rows;
    row_group_clear(&slot->row_group);
    col_clear(&slot->copy);
    return rc;
}

static parka_status finish_all_but(base_file *file, size_t count, parka_error *err) {
    while (file->row_groups_started - file->row_groups_finished > count) TRY(finish_oldest(file, err));
    return PARKA_OK;
}

/* A row group's columns keep about two threads busy. The first shows what a row takes, so it goes alone. */
static size_t count_in_flight(const base_file *file) {
    size_t share = pool_threads(file->target->env->pool) / (2 * file->target->files_open);
    return file->rows_encoded ? MIN(MAX(share, 1), BASE_FILE_MOST_IN_FLIGHT) : 1;
}

static parka_status make_row_group(void *self, size_t unused, parka_error *err) {
    (void)unused;
    row_group_slot *slot = self;
    if (slot->rows)
        return row_group_of_rows(slot->file, slot->rows, slot->staged, slot->first_row, &slot->row_group, err);
    return slot->make(slot->maker, slot->index, &slot->row_group, err);
}

/* Unless `in_flight` is 1, the row group may still be in the making afterwards. */
static parka_status start_row_group(base_file *file, row_group_slot wanted, size_t in_flight, parka_error *err) {
    assert(file->row_groups_started - file->row_groups_finished < BASE_FILE_MOST_IN_FLIGHT); /* The slot is free. */
    row_group_slot *slot = &file->slots[file->row_groups_started++ % BASE_FILE_MOST_IN_FLIGHT];
    *slot = wanted;
    slot->file = file;
    if (slot->copy.field) slot->rows = &slot->copy;
    pool_start(in_flight > 1 ? file->target->env->pool : NULL, &slot->job, 1, make_row_group, slot);
    return finish_all_but(file, in_flight - 1, err);
}

static parka_status copy_rows(const col_array *rows, col_array *out, parka_error *err) {
    TRY(col_init_sparse(col_mem(rows), rows->field, rows->length, out, err));
    for (size_t i = 0; i < rows->num_children; i++) {
        if (!rows->children[i].field) continue;
        TRY(col_init(col_mem(rows), rows->children[i].field, &out->children[i], err));
        TRY(col_append_range(&out->children[i], &rows->children[i], 0, rows->length, err));
    }
    return PARKA_OK;
}

static parka_status add_rows(base_file *file, const col_array *rows, bool staged, parka_error *err) {
    row_group_slot slot = {.rows = rows, .staged = staged, .first_row = file->stat.num_writes};
    if (!rows->length) return PARKA_OK;
    size_t in_flight = count_in_flight(file);
    parka_status rc = finish_all_but(file, in_flight - 1, err);
    if (!rc && in_flight > 1) rc = copy_rows(rows, &slot.copy, err);
    if (rc) col_clear(&slot.copy);
    file->stat.num_writes += (int64_t)rows->length;
    return rc ? rc : start_row_group(file, slot, in_flight, err);
}

parka_status base_file_add_staged(base_file *file, const col_array *rows, parka_error *err) {
    return add_rows(file, rows, true, err);
}

parka_status base_file_add_stored(base_file *file, const col_array *rows, parka_error *err) {
    return add_rows(file, rows, false, err);
}

bool base_file_can_patch(const base_file *file, size_t row_group, uint64_t edit_bytes) {
    const pq_file *old = file->old.parquet;
    uint64_t room = MAX(read_room_bytes(file->target->env), 4 * file->target->spill.run_bytes);
    /* A patch holds its edits, and the new row group as it will be stored. */
    bool fits_in_memory = edit_bytes <= room && pq_row_group_stored_bytes(old, row_group) <= 2 * room;
    return fits_in_memory && pq_row_group_decoded_bytes(old, row_group) + edit_bytes <= MOST_ROW_GROUP_BYTES;
}

parka_status base_file_add_made(base_file *file, size_t count, row_group_maker *make, void *maker, parka_error *err) {
    parka_status rc = PARKA_OK;
    file->is_patched = true;
    for (size_t i = 0; !rc && i < count; i++)
        rc = start_row_group(file, (row_group_slot){.make = make, .maker = maker, .index = i}, count_in_flight(file),
                             err);
    if (!rc) rc = finish_all_but(file, 0, err);
    drop_row_groups(file);
    return rc;
}

uint64_t base_file_bytes(const base_file *file) {
    size_t chunks = (file->row_groups_started + 1) * file->target->schema.stored.num_children;
    uint64_t rows = (uint64_t)file->stat.num_writes, bytes = pq_writer_bytes(file->writer);
    if (rows > file->rows_encoded) bytes = (uint64_t)((double)bytes * (double)rows / (double)file->rows_encoded);
    return bytes + rows * BLOOM_FOOTER_BYTES_PER_KEY + chunks * FOOTER_BYTES_PER_CHUNK;
}

/* Completes the bloom filter of a patched file. A key cannot be taken out of a filter, so the old file's filter is of
 * use only if all its keys are still here. Otherwise a new one is built: the row groups that lost rows have added their
 * keys already, and the others' keys are added now. */
static parka_status inherit_keys(base_file *file, parka_error *err) {
    const pq_file *old = file->old.parquet;
    const size_t *shrunk = file->shrunk_row_groups.at;
    size_t num_shrunk = file->shrunk_row_groups.count;
    TRY(VEC_STATUS(&file->shrunk_row_groups, err));
    if (!num_shrunk && !pq_file_may_hold_residue(old)) {
        bool taken;
        TRY(data_file_add_context(&file->target->reader, file->old.partition, file->old.name,
                                  bloom_inherit(&file->bloom, old, (uint64_t)file->stat.num_writes, &taken, err), err));
        if (taken) return PARKA_OK;
    }

    for (size_t row_group = 0, next = 0; row_group < pq_file_groups(old); row_group++) {
        if (next < num_shrunk && shrunk[next] == row_group) next++;
        else TRY(row_group_add_old_keys(file, row_group, &(pq_edits){0}, &file->bloom, err));
    }
    return PARKA_OK;
}

static parka_status write_footer(base_file *file, parka_error *err) {
    pq_key_value key_entries[BLOOM_FOOTER_ENTRIES];
    size_t count = 0;
    if (file->target->keys.config->has_meta_columns) {
        if (file->is_patched) TRY(inherit_keys(file, err));
        TRY(bloom_finish(&file->bloom, key_entries, &count, err));
    }

    footer_entries entries = {.mem = file->a.mem};
    for (size_t i = 0; i < count; i++) VEC_PUSH(&entries, key_entries[i]);
    pq_writer_keep_annotations(file->writer, file->old.parquet);
    parka_status rc = footer_add_entries(file, &entries, err);
    if (!rc) rc = VEC_STATUS(&entries, err);
    if (!rc) rc = pq_writer_finish(file->writer, entries.at, entries.count, err);
    VEC_CLEAR(&entries);
    return rc;
}

parka_status base_file_finish(base_file *file, parka_error *err) {
    tl_named_file changes;
    TRY(finish_all_but(file, 0, err));
    TRY(write_footer(file, err));
    TRY(txn_finish_upload(file->target->txn, file->upload, err));
    file->stat.size = pq_writer_bytes(file->writer);

    tl_write_stat stat = file->stat;
    if (file->previous && file->target->keys.config->cdc && !file->target->moves_rows_only) {
        TRY(cdc_file_write(file->target, file->previous, &stat, &file->a, &changes, err));
        stat.cdc_files = &changes;
        stat.num_cdc_files = 1;
    }
    return txn_add_stat(file->target->txn, &stat, err);
}
