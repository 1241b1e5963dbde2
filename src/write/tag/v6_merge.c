#include "write/tag/v6_merge.h"

#include "read/slice/merge.h"
#include "write/apply/edits.h"

typedef struct {
    const tbl_keys *keys;
    slice_merge logs;
    bool misfolds;
} fold_check;

static parka_status check_edits(void *self, const col_array *edits, parka_error *err) {
    fold_check *c = self;
    const uint32_t *kinds = edits_column(edits, EDIT_KIND);
    col_array keys = {0}, orders = {0};
    parka_status rc;
    TRY_DONE(keys_of_batch(c->keys, edits, &keys, err));
    TRY_DONE(col_init(col_mem(edits), c->keys->order_type, &orders, err));
    TRY_DONE(keys_append_order(c->keys, edits, &orders, err));
    for (size_t row = 0; row < edits->length; row++) {
        uint32_t number = kinds[row] == EDIT_PUT ? keymap_find_one(&c->logs.log_keys, &keys, row) : KEY_ABSENT;
        if (number == KEY_ABSENT) continue;
        const merge_entry *entry = c->logs.entries.at + number;
        c->misfolds |= !version_wins((key_version){&orders, row}, merge_entry_version(&c->logs, entry));
    }
done:
    col_clear(&keys);
    col_clear(&orders);
    return rc;
}

static parka_status check_group(const read_context *by_order, write_group *group, parka_error *err) {
    fold_check c = {.keys = by_order->keys};
    view_slice logs = group->slice;
    logs.base = NULL;
    parka_status rc = merge_open(by_order, &logs, NULL, &c.logs, err);
    if (!rc && keymap_count(&c.logs.log_keys)) rc = edits_visit(group, check_edits, &c, err);
    group->rewrites = c.misfolds;
    merge_close(&c.logs);
    return rc;
}

parka_status v6_merge_avoid_misfolds(const staged_input *staged, write_partition *partition, parka_error *err) {
    const write_target *target = staged->target;
    tbl_config config = *target->keys.config;
    if (!tbl_has_hudi_0_readers(&config) || config.event_time || !config.ordering_fields.count ||
        staged->options.mode == PARKA_DELETE_KEYS)
        return PARKA_OK;
    arena a = {.mem = target->env->mem};
    tbl_keys keys;
    read_context by_order = target->reader;
    by_order.keys = &keys;
    config.event_time = true;
    parka_status rc = keys_bind(&config, &target->schema, &a, &keys, err);
    keys.names_in_keys = target->keys.names_in_keys;
    for (size_t i = 0; !rc && keys.order_type && i < partition->num_groups; i++) {
        write_group *group = &partition->groups[i];
        if (group->edits && !group->rewrites && group->slice.num_logs) rc = check_group(&by_order, group, err);
    }
    arena_clear(&a);
    return rc;
}
