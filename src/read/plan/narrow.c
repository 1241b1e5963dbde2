/* Narrows a query that is already planned to fewer columns and rows, and estimates its size. Another engine's
 * optimizer, such as DuckDB's, asks for both. */
#include "read/plan/key_lookup.h"

#define GUESSED_BYTES_PER_ROW 100

static parka_status keep_allowed_splits(const read_plan *whole, read_plan *plan, const index_lookup *routes,
                                        parka_error *err) {
    const scan_split *splits = whole->splits.at;
    const char *partition = NULL;
    bool allowed = true;
    for (size_t i = 0; i < whole->splits.count; i++) {
        if (!text_equal(partition, splits[i].after.group->partition)) {
            partition = splits[i].after.group->partition;
            TRY(selection_allows_partition(plan->shape.filter, &plan->context, partition, &allowed, err));
            plan->partitions_read += allowed;
            plan->partitions_skipped += !allowed;
        }
        scan_split split = splits[i];
        bool admitted = false;
        if (allowed) TRY(key_lookup_admits(plan, routes, split.after.group, &split, &admitted, err));
        if (admitted) VEC_PUSH(&plan->splits, split);
    }
    return VEC_STATUS(&plan->splits, err);
}

parka_status plan_narrow(const read_plan *whole, const text_list *columns, const char *filter, read_plan *out,
                         parka_error *err) {
    mem_pool *mem = whole->a.mem;
    *out = (read_plan){.state = tbl_state_retain(whole->state),
                       .a.mem = mem,
                       .query = whole->query,
                       .schema = whole->schema,
                       .keys = whole->keys,
                       .context = whole->context,
                       .selection = {.commits = whole->selection.commits,
                                     .keys = whole->selection.keys,
                                     .formatted_keys = whole->selection.formatted_keys,
                                     .exact_keys = whole->selection.exact_keys},
                       .view = whole->view,
                       .index_used = whole->index_used,
                       .secondary_index = whole->secondary_index,
                       .is_lookup = whole->is_lookup,
                       .commits.mem = mem,
                       .splits.mem = mem,
                       .partitions_skipped = whole->partitions_skipped,
                       .bases_skipped = whole->bases_skipped,
                       .listed_by_metadata = whole->listed_by_metadata};

    if (whole->query.kind > PARKA_INCREMENTAL || whole->query.deletes)
        return err_set(err, PARKA_UNSUPPORTED,
                       "only a snapshot, or an incremental query without deletes, can be narrowed");

    out->query.columns = columns;
    out->query.filter = filter;
    out->query.meta = false;
    TRY(plan_keep_query(&out->a, &out->query, err));
    TRY(plan_shape(out, &out->query, err));
    TRY(key_lookup_settle(out, NULL, err));
    TRY(plan_ask_secondary_index(out, err));

    index_lookup routes = {0};
    parka_status rc = whole->selection.keys ? PARKA_OK : key_lookup_route(out, &out->view, &routes, err);
    if (!rc) rc = keep_allowed_splits(whole, out, &routes, err);
    index_lookup_clear(&routes);
    if (!rc) rc = plan_skip_slices(out, err);
    out->slices_skipped += whole->slices_skipped;
    return rc;
}

/* A base file's commit says how many rows it has. Logs beside one mostly replace its rows. */
uint64_t plan_estimate_rows(const read_plan *plan) {
    const scan_split *splits = plan->splits.at;
    uint64_t rows = 0, counted_bytes = 0, other_bytes = 0;
    for (size_t i = 0; i < plan->splits.count; i++) {
        const view_slice *slice = view_slice_exists(&splits[i].after) ? &splits[i].after : &splits[i].before;
        if (slice->base && slice->base->stat && slice->base->stat->num_writes > 0) {
            rows += (uint64_t)slice->base->stat->num_writes;
            counted_bytes += slice->base->size;
        } else {
            other_bytes += view_slice_bytes(slice);
        }
    }
    double bytes_per_row = rows && counted_bytes ? (double)counted_bytes / (double)rows : GUESSED_BYTES_PER_ROW;
    return rows + (uint64_t)((double)other_bytes / bytes_per_row);
}
