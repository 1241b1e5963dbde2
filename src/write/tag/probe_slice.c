#include "write/tag/probe_slice.h"

#include "format/log/delete.h"
#include "table/files/tombstone_list.h"

typedef struct {
    const incoming_keys *incoming;
    slice_merge merge;
    version_rules rules;
} slice_probe;

version_rules version_rules_of(const read_context *context, const incoming_keys *incoming) {
    return (version_rules){&context->state->config, incoming,
                           context->keys->order_type && log_deletes_keep_ordering(&context->keys->ordering)};
}

uint64_t probe_slice_logged_at(const slice_merge *m, const merge_entry *deleted) {
    const slice_block *block = m->blocks.at;
    while (deleted->ref >= block->first + block->count) block++;
    return tombstone_time(block->instant.text);
}

located_key probe_slice_compare(const version_rules *rules, uint32_t key, uint32_t position,
                                const stored_versions *stored) {
    uint32_t row = rules->incoming->winners.at[key];
    uint8_t flags = rules->incoming->flags.data[row];
    key_version arriving = {flags & INCOMING_UNORDERED ? NULL : &rules->incoming->orders, row}, logged = stored->logged;
    const key_version *base = stored->base;

    /* First the stored version, and whether the incoming row beats it. */
    bool log_decides = !base || (stored->is_logged && version_wins(logged, *base));
    located_key found = {.key = key, .position = position, .live = !log_decides || !stored->is_deleted};
    found.is_logged = stored->is_logged;
    found.logs_lose = stored->is_logged && !log_decides;
    found.tombstone = !found.live && logged.orders;
    found.wins = flags & INCOMING_FORCED || version_wins(arriving, log_decides ? logged : *base);

    /* Then what a reader would make of the row in a log. It compares the row with the other logs, and then with the
     * base. */
    if (flags & INCOMING_DELETE && !rules->deletes_keep_order) arriving.orders = NULL;
    found.log_merge_agrees = version_wins(arriving, logged) && (!base || version_wins(arriving, *base));

    /* Some readers fail on a logged row that follows a logged delete. Spark throws once the slice has had a partial
     * block. Hudi 1.0 throws if only the row has an ordering value. Hudi 0.15 may cluster by reading the logs newest
     * first, and would lose the row. */
    const tbl_config *config = rules->config;
    bool only_row_is_ordered = tbl_readers_may_misorder_deletes(config) && arriving.orders && !logged.orders;
    bool follows_logged_delete = stored->is_deleted && !(flags & INCOMING_DELETE);
    if (follows_logged_delete && (stored->gathers || only_row_is_ordered || tbl_has_hudi_0_readers(config)))
        found.log_merge_agrees = false;
    return found;
}

/* `base` is NULL for a key that only the logs have, and `entry` for one that they lack. */
static located_key compare_versions(const slice_probe *probe, uint32_t key, uint32_t position, const key_version *base,
                                    const merge_entry *entry) {
    const slice_merge *m = &probe->merge;
    stored_versions stored = {.base = base};
    if (entry) stored = (stored_versions){base, merge_entry_version(m, entry), true, entry->deleted, m->gathers};

    located_key found = probe_slice_compare(&probe->rules, key, position, &stored);
    if (entry && found.tombstone && !found.wins) found.deleted_at = probe_slice_logged_at(m, entry);
    return found;
}

static void list_keys(const slice_probe *probe, const probe_slice_request *request, located_keys *found) {
    const slice_merge *m = &probe->merge;
    for (size_t hit = 0; hit < m->hits.count; hit++) {
        key_version base = merge_hit_version(m, hit);
        uint32_t key = m->hits.numbers.at[hit];
        if (request->keys != &probe->incoming->keys)
            key = keymap_find_one(&probe->incoming->keys, &request->keys->keys, key);
        located_key one = compare_versions(probe, key, m->hits.rows.at[hit], &base, merge_hit_entry(m, hit));
        VEC_PUSH(found, one);
    }

    for (size_t i = 0; i < m->entries.count; i++) {
        const merge_entry *entry = m->entries.at + i;
        if (entry->in_base || (entry->deleted && !request->keeps_log_keys)) continue;
        located_key one = compare_versions(probe, keymap_find_one(&probe->incoming->keys, &m->log_keys.keys, i),
                                           KEY_ABSENT, NULL, entry);
        VEC_PUSH(found, one);
    }
}

static parka_status locate_in(const read_context *context, const view_slice *slice, const probe_slice_request *request,
                              located_keys *found, row_group_bounds *row_group_ends, parka_error *err) {
    slice_probe probe = {.incoming = request->incoming, .rules = version_rules_of(context, request->incoming)};
    parka_status rc = merge_open(context, slice, request->keys, &probe.merge, err);
    if (!rc) list_keys(&probe, request, found);

    const pq_file *base = rc || row_group_ends->count ? NULL : probe.merge.base.parquet;
    for (uint64_t row_group = 0, end = 0; base && row_group < pq_file_groups(base); row_group++) {
        end += pq_row_group_rows(base, row_group);
        VEC_PUSH(row_group_ends, end);
    }
    merge_close(&probe.merge);
    return !rc && (found->failed || row_group_ends->failed) ? err_memory(err) : rc;
}

parka_status probe_slice_keys(const read_context *context, const probe_slice_request *request, located_keys *found,
                              row_group_bounds *row_group_ends, parka_error *err) {
    const view_slice *slice = request->slice;
    size_t first = found->count;
    TRY(locate_in(context, slice, request, found, row_group_ends, err));

    /* A compacted log gives every delete its own instant, which would bring an expired tombstone back. */
    bool is_compacted = slice->num_logs && slice->logs[0] == slice->compacted_log, needs_times = false;
    for (size_t i = first; is_compacted && i < found->count; i++) needs_times |= found->at[i].deleted_at != 0;
    if (!needs_times) return PARKA_OK;

    view_slice as_written = *slice;
    as_written.logs = slice->originals;
    as_written.num_logs = slice->num_originals;
    found->count = first;
    return locate_in(context, &as_written, request, found, row_group_ends, err);
}

parka_status probe_slice_deleted(const read_context *context, const view_slice *slice, const keymap *keys,
                                 key_numbers *numbers, parka_error *err) {
    view_slice logs = *slice;
    slice_merge m;
    logs.base = NULL;
    parka_status rc = merge_open(context, &logs, keys, &m, err);
    for (size_t i = 0; !rc && i < m.entries.count; i++) {
        if (m.entries.at[i].deleted) VEC_PUSH(numbers, keymap_find_one(keys, &m.log_keys.keys, i));
    }
    merge_close(&m);
    return rc;
}
