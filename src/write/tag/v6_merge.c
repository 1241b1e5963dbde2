#include "write/tag/v6_merge.h"

#include "read/slice/merge.h"
#include "write/apply/edits.h"

typedef struct {
    const tbl_keys *keys;
    slice_merge logs;
    bool misfolds;
} fold_check;

static parka_status check_edits(void *self, const col_array *edits, parka_error *err) {
    fold_check *check = self;
    const uint32_t *kinds = edits_column(edits, EDIT_KIND);
    col_array keys = {0}, orders = {0};
    parka_status rc;

    TRY_DONE(keys_of_batch(check->keys, edits, &keys, err));
    TRY_DONE(col_init(col_mem(edits), check->keys->order_type, &orders, err));
    TRY_DONE(keys_append_order(check->keys, edits, &orders, err));
    for (size_t row = 0; row < edits->length; row++) {
        uint32_t number = kinds[row] == EDIT_PUT ? keymap_find_one(&check->logs.log_keys, &keys, row) : KEY_ABSENT;
        if (number == KEY_ABSENT) continue;
        const merge_entry *entry = check->logs.entries.at + number;
        check->misfolds |= !version_wins((key_version){&orders, row}, merge_entry_version(&check->logs, entry));
    }
done:
    col_clear(&keys);
    col_clear(&orders);
    return rc;
}

static parka_status check_file_group(const read_context *by_order, write_file_group *file_group, parka_error *err) {
    fold_check check = {.keys = by_order->keys};
    view_slice logs = file_group->slice;
    logs.base = NULL;
    parka_status rc = merge_open(by_order, &logs, NULL, &check.logs, err);
    if (!rc && keymap_count(&check.logs.log_keys)) rc = edits_visit(file_group, check_edits, &check, err);
    file_group->rewrites = check.misfolds;
    merge_close(&check.logs);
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

    for (size_t i = 0; !rc && keys.order_type && i < partition->num_file_groups; i++) {
        write_file_group *file_group = &partition->file_groups[i];
        if (file_group->edits && !file_group->rewrites && file_group->slice.num_logs)
            rc = check_file_group(&by_order, file_group, err);
    }
    arena_clear(&a);
    return rc;
}
