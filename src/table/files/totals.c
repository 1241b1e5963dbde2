#include "table/files/totals.h"

parka_status view_live_slices(const tbl_view *view, arena *a, view_slice **out, parka_error *err) {
    TRY(ARENA_NEW(a, *out, view->count + 1, err));
    for (size_t i = 0; i < view->count; i++) TRY(view_slice_at(view, &view->at[i], TL_NOW, a, *out + i, err));
    return PARKA_OK;
}

view_totals view_add_up(const view_slice *slices, size_t count) {
    view_totals sum = {0};
    const char *partition = NULL;
    for (const view_slice *slice = slices; slice < slices + count; slice++) {
        const view_file_group *file_group = slice->group;
        uint64_t live_bytes = view_slice_bytes(slice), base_bytes = slice->base ? slice->base->size : 0;
        for (const view_file *file = file_group->bases; file < file_group->changes + file_group->num_changes; file++)
            sum.history_bytes += file->size;
        if (!view_slice_exists(slice)) continue;
        sum.partitions += !text_equal(partition, file_group->partition);
        partition = file_group->partition;
        sum.groups++;
        sum.logs += slice->num_logs;
        sum.base_bytes += base_bytes;
        sum.log_bytes += live_bytes - base_bytes;
        sum.history_bytes -= live_bytes;
    }
    return sum;
}
