#include "write/tag/probe_slice.h"

#include "format/log/delete.h"
#include "table/files/tombstone_list.h"

typedef struct {
    const incoming_keys *incoming;
    slice_merge merge;
    bool deletes_keep_order;
} locator;

static uint64_t logged_at(const slice_merge *m, const merge_entry *deleted) {
    const slice_block *block = m->blocks.at;
    while (deleted->ref >= block->first + block->count) block++;
    return tombstone_time(block->instant.text);
}

/* `base` is NULL for a key that only the logs have, and `entry` for one that they lack. */
static located_key judge(const locator *l, uint32_t key, uint32_t position, const key_version *base,
                         const merge_entry *entry) {
    uint32_t row = BUF_ITEMS(&l->incoming->winners, uint32_t)[key];
    uint8_t flags = l->incoming->flags.data[row];
    key_version arriving = {flags & INCOMING_UNORDERED ? NULL : &l->incoming->orders, row}, logged = {0};
    if (entry) logged = merge_entry_version(&l->merge, entry);
    bool log_decides = !base || (entry && version_wins(logged, *base));
    located_key found = {.key = key, .position = position, .live = !log_decides || !entry->deleted};
    found.tombstone = !found.live && logged.orders;
    found.wins = flags & INCOMING_FORCED || version_wins(arriving, log_decides ? logged : *base);
    if (found.tombstone && !found.wins) found.deleted_at = logged_at(&l->merge, entry);
    if (flags & INCOMING_DELETE && !l->deletes_keep_order) arriving.orders = NULL;
    found.folds = version_wins(arriving, logged) && (!base || version_wins(arriving, *base));
    /* Once a slice has had a partial block, Spark throws on a logged row that follows a logged delete. Hudi 1.0 does if
     * the delete has no ordering value and the row has. Hudi 0.15 may cluster by reading the logs newest first, and
     * would lose the row. */
    const tbl_config *config = &l->merge.context->state->config;
    bool uneven = tbl_readers_may_misorder_deletes(config) && arriving.orders && !logged.orders;
    if ((l->merge.gathers || uneven || tbl_has_hudi_0_readers(config)) && entry && entry->deleted &&
        !(flags & INCOMING_DELETE))
        found.folds = false;
    return found;
}

static void list_keys(const locator *l, const probe_slice_request *request, buf *found) {
    const slice_merge *m = &l->merge;
    for (size_t hit = 0; hit < m->hits.count; hit++) {
        key_version base = merge_hit_version(m, hit);
        uint32_t key = m->hits.numbers.at[hit];
        if (request->keys != &l->incoming->keys) key = keymap_find_one(&l->incoming->keys, &request->keys->keys, key);
        located_key one = judge(l, key, m->hits.rows.at[hit], &base, merge_hit_entry(m, hit));
        BUF_PUSH(found, one);
    }
    for (size_t i = 0; i < m->entries.count; i++) {
        const merge_entry *entry = m->entries.at + i;
        if (entry->in_base || (entry->deleted && !request->keeps_log_keys)) continue;
        located_key one = judge(l, keymap_find_one(&l->incoming->keys, &m->log_keys.keys, i), KEY_ABSENT, NULL, entry);
        BUF_PUSH(found, one);
    }
}

static parka_status locate_in(const read_context *context, const view_slice *slice, const probe_slice_request *request,
                              buf *found, buf *group_ends, parka_error *err) {
    locator l = {.incoming = request->incoming,
                 .deletes_keep_order =
                     context->keys->order_type && log_deletes_keep_ordering(&context->keys->ordering)};
    parka_status rc = merge_open(context, slice, request->keys, &l.merge, err);
    if (!rc) list_keys(&l, request, found);
    const pq_file *base = rc || group_ends->size ? NULL : l.merge.base.parquet;
    for (uint64_t group = 0, end = 0; base && group < pq_file_groups(base); group++)
        buf_put_le64(group_ends, end += pq_group_rows(base, group));
    merge_close(&l.merge);
    return !rc && (found->failed || group_ends->failed) ? err_memory(err) : rc;
}

parka_status probe_slice_keys(const read_context *context, const probe_slice_request *request, buf *found,
                              buf *group_ends, parka_error *err) {
    const view_slice *slice = request->slice;
    size_t first = BUF_COUNT(found, located_key);
    TRY(locate_in(context, slice, request, found, group_ends, err));

    /* A compacted log gives every delete its own instant, which would bring an expired tombstone back. */
    bool is_compacted = slice->num_logs && slice->logs[0] == slice->compacted_log, needs_times = false;
    for (size_t i = first; is_compacted && i < BUF_COUNT(found, located_key); i++)
        needs_times |= BUF_ITEMS(found, located_key)[i].deleted_at != 0;
    if (!needs_times) return PARKA_OK;

    view_slice as_written = *slice;
    as_written.logs = slice->originals;
    as_written.num_logs = slice->num_originals;
    found->size = first * sizeof(located_key);
    return locate_in(context, &as_written, request, found, group_ends, err);
}

parka_status probe_slice_deleted(const read_context *context, const view_slice *slice, const keymap *keys, buf *numbers,
                                 parka_error *err) {
    view_slice logs = *slice;
    slice_merge m;
    logs.base = NULL;
    parka_status rc = merge_open(context, &logs, keys, &m, err);
    for (size_t i = 0; !rc && i < m.entries.count; i++) {
        if (m.entries.at[i].deleted) buf_put_le32(numbers, keymap_find_one(keys, &m.log_keys.keys, i));
    }
    merge_close(&m);
    return rc;
}
