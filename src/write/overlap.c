/* A reader merges a slice's logs in the order of their requested times, whichever completed first. Each key of two
 * overlapping logs must still end up as if the writes had run one after the other, and the row that results must bear
 * the instant of the commit that brought it, or an incremental query would miss it. A key that both logs have is
 * harmless in two cases:
 *
 *   - Both have a whole row, and ours does not depend on the stored one. The greater ordering value wins, in either
 * order.
 *   - Ours is the later log and wins, so the merge does what a retry would.
 *
 * Any other shared key is a conflict: ours may have been compared with, or completed from, a row that is gone; or it
 * may lose to a partial row and yet fill its gaps. The usual case, of whole rows alone, reads no file.
 *
 * A tie goes to the later log. If that is theirs, our write counts as the earlier, so theirs must not depend on the
 * stored row either. Nor may a compaction have taken their log alone into a base file: ours would then win the tie, and
 * a row would change without a commit. parka's own compactions avoid that (compact_leave_overtaking). */
#include "write/overlap.h"

#include "index/bucket.h"
#include "read/slice/log_keys.h"
#include "read/slice/version.h"
#include "table/config/shared_settings.h"
#include "write/partial_upsert.h"

bool overlap_rows_are_independent(const staged_input *staged) {
    bool is_completed = staged->target->keys.config->partial ||
                        (staged->partial.is_lacking && !partial_upsert_stays_incomplete(staged));
    bool comes_from_a_scan = staged->options.unchanged_since ||
                             col_field_find(&staged->row, meta_fields[META_RECORD_KEY].name) != COL_ABSENT;
    bool by_key = staged->options.mode == PARKA_UPSERT || staged->options.mode == PARKA_DELETE_KEYS;
    return by_key && !staged->options.unique_keys && !is_completed && !comes_from_a_scan;
}

bool overlap_merges_in_any_order(const write_plan *plan) {
    size_t count;
    const tl_write_stat *stats = txn_stats(plan->target->txn, &count);
    if (!overlap_is_allowed(plan->target) || plan->staged->partial.is_lacking) return false;
    for (size_t i = 0; i < count; i++) {
        if (!tl_stat_is_log(&stats[i])) return false;
    }
    return overlap_rows_are_independent(plan->staged);
}

const tl_write_stat *overlap_find_own_log(const write_plan *plan, const tl_write_stat *theirs) {
    const tl_commit *commit = &plan->target->commit;
    if (!overlap_is_allowed(plan->target) || !tl_stat_is_log(theirs) || !commit->num_stats) return NULL;
    const tl_write_stat *ours = bsearch(theirs, commit->stats, commit->num_stats, sizeof *ours, tl_file_group_order);
    return ours && tl_stat_is_log(ours) ? ours : NULL;
}

/* ---- Comparing two logs ---- */

typedef struct {
    const write_plan *plan;
    const unseen_commit *other;
    const tl_write_stat *ours, *theirs;
    bool ours_is_later;
    bool may_lose_ties; /* Ours may count as the earlier write, and will go on doing so. */
} log_pair;

/* A log that is read by itself. It must not move once it is loaded. */
typedef struct {
    view_file file;
    slice_blocks blocks;
} lone_log;

typedef struct {
    const slice_block *block;
    log_block_keys rows;
} keyed_block;

static parka_status load_log(const read_context *context, const tl_write_stat *stat, const char *instant, lone_log *out,
                             parka_error *err) {
    const view_file *logs[] = {&out->file};
    out->file = (view_file){.partition = stat->partition,
                            .file_id = stat->file_id,
                            .name = stat->name,
                            .instant = instant,
                            .kind = FILE_LOG,
                            .size = stat->size};
    return log_blocks_load(context, &(view_slice){.num_logs = 1, .logs = logs, .pending = instant}, LOGS_FOR_FEW_ROWS,
                           &out->blocks, err);
}

static key_version version_at(const keyed_block *keyed, size_t row) {
    return (key_version){keyed->rows.unordered.data[row] ? NULL : &keyed->rows.orders, row};
}

static bool is_harmless(const log_pair *pair, const keyed_block *ours, size_t our_row, const keyed_block *theirs,
                        size_t their_row) {
    const staged_input *staged = pair->plan->staged;
    key_version our_version = version_at(ours, our_row), their_version = version_at(theirs, their_row);
    bool ours_wins = version_wins(our_version, their_version), is_put = ours->rows.live.data[our_row];
    if (!theirs->rows.live.data[their_row] || !overlap_rows_are_independent(staged)) return false;

    if (is_put && !staged->partial.is_lacking && !theirs->block->partial)
        return pair->ours_is_later || pair->may_lose_ties || ours_wins != version_wins(their_version, our_version);

    /* A partial row takes its other values from theirs, which must not have lost to a base row. */
    const tl_commit *other = pair->other->commit;
    if (ours->block->partial && !other->log_rows_won && !(other->by_parka && theirs->block->partial)) return false;

    /* A partial upsert's whole rows are for keys that it took to be new. A query looks for removed keys only in logs
     * that count a delete. */
    bool acts_as_written = is_put ? ours->block->partial || !staged->partial.is_lacking : pair->ours->num_deletes > 0;
    return pair->ours_is_later && ours_wins && acts_as_written;
}

static parka_status compare_blocks(const log_pair *pair, const keyed_block *ours, const keymap *our_keys,
                                   const slice_block *block, parka_error *err) {
    keyed_block theirs = {.block = block};
    parka_status rc = log_keys_read(&pair->plan->target->reader, block, &theirs.rows, err);
    for (size_t row = 0; !rc && row < theirs.rows.keys.length; row++) {
        uint32_t our_row = keymap_find_one(our_keys, &theirs.rows.keys, row); /* Our log has each key once. */
        if (our_row == KEY_ABSENT || is_harmless(pair, ours, our_row, &theirs, row)) continue;
        rc = err_set(err, PARKA_CONFLICT, "the commit %s changed one of the same keys first", pair->other->requested);
    }
    log_keys_clear(&theirs.rows);
    return rc;
}

static parka_status compare_with_log(const log_pair *pair, const slice_block *block, const slice_blocks *theirs,
                                     parka_error *err) {
    keyed_block ours = {.block = block};
    keymap keys = {.mem = pair->plan->target->env->mem};
    parka_status rc = log_keys_read(&pair->plan->target->reader, block, &ours.rows, err);
    if (!rc) rc = keymap_add(&keys, &ours.rows.keys, NULL, err);
    for (size_t i = 0; !rc && i < theirs->count; i++) rc = compare_blocks(pair, &ours, &keys, &theirs->at[i], err);
    keymap_clear(&keys);
    log_keys_clear(&ours.rows);
    return rc;
}

/* A log of parka's that deletes only keys which were deleted already counts nothing, but changes their tombstones. */
static bool has_only_whole_rows(const log_pair *pair) {
    const staged_input *staged = pair->plan->staged;
    const tl_commit *theirs = pair->other->commit;
    bool ours_are = overlap_rows_are_independent(staged) && !staged->partial.is_lacking && !pair->ours->num_deletes;
    return ours_are && theirs->by_parka && !theirs->has_partial_logs && !pair->theirs->num_deletes;
}

static parka_status check_pair(void *pairs, size_t index, parka_error *err) {
    const log_pair *pair = (const log_pair *)pairs + index;
    const write_target *target = pair->plan->target;
    lone_log ours = {0}, theirs = {0};
    parka_status rc = load_log(&target->reader, pair->ours, txn_instant(target->txn), &ours, err);
    if (!rc) rc = load_log(&target->reader, pair->theirs, pair->other->requested, &theirs, err);
    for (size_t i = 0; !rc && i < ours.blocks.count; i++)
        rc = compare_with_log(pair, &ours.blocks.at[i], &theirs.blocks, err);

    log_blocks_clear(&ours.blocks);
    log_blocks_clear(&theirs.blocks);
    return rc == PARKA_HISTORY_CLEANED
               ? err_set(err, PARKA_CONFLICT, "the commit %s changed the same data first", pair->other->requested)
               : rc;
}

/* Whether a compaction of the file group, or of its logs, was planned after `instant`. */
static bool is_compacted_since(const char *instant, const tl_write_stat *log, const unseen_commits *unseen,
                               const tbl_pending *pending) {
    for (const unseen_commit *other = unseen->at; other < unseen->at + unseen->count; other++) {
        const tl_commit *commit = other->commit;
        if (commit->moves_rows_only && commit->num_stats && strcmp(other->requested, instant) > 0 &&
            bsearch(log, commit->stats, commit->num_stats, sizeof *log, tl_file_group_order))
            return true;
    }
    for (const pending_plan *plan = pending->compactions; plan < pending->compactions + pending->num_compactions;
         plan++) {
        if (strcmp(plan->requested, instant) > 0 &&
            tl_file_groups_have(&plan->file_groups, log->partition, log->file_id))
            return true;
    }
    return tl_file_groups_have(&pending->compacting_logs, log->partition, log->file_id);
}

parka_status overlap_check(const write_plan *plan, const unseen_commits *unseen, const tbl_pending *pending,
                           parka_error *err) {
    write_target *target = plan->target;
    const char *instant = txn_instant(target->txn);
    VEC(log_pair) pairs = {.mem = target->env->mem};
    for (const unseen_commit *other = unseen->at; other < unseen->at + unseen->count; other++) {
        const tl_commit *commit = other->commit;
        for (size_t i = 0; !commit->moves_rows_only && i < commit->num_stats; i++) {
            log_pair pair = {plan, other, overlap_find_own_log(plan, &commit->stats[i]), &commit->stats[i],
                             .ours_is_later = strcmp(instant, other->requested) > 0};
            if (!pair.ours) continue;

            target->commit.log_rows_won = false;
            target->commit.num_late = -1;
            pair.may_lose_ties = !pair.ours_is_later && (commit->merges_in_any_order || !commit->by_parka) &&
                                 !is_compacted_since(instant, pair.ours, unseen, pending);
            if (!(pair.ours_is_later || pair.may_lose_ties) || !has_only_whole_rows(&pair)) VEC_PUSH(&pairs, pair);
        }
    }

    parka_status rc = VEC_STATUS(&pairs, err);
    if (!rc && pairs.count) rc = pool_for(target->env->pool, pairs.count, check_pair, pairs.at, err);
    VEC_CLEAR(&pairs);
    return rc;
}

/* ---- File ids ---- */

static parka_status check_new_buckets(const write_plan *plan, const write_partition *partition, parka_error *err) {
    const view_file_group *first;
    size_t count = view_partition(&plan->view, partition->path, &first);
    for (const view_file_group *file_group = first; file_group < first + count; file_group++) {
        if (!file_group->replaced_by || !text_ends(file_group->file_id, BUCKET_FIXED_ID_ENDING)) continue;
        for (const write_bucket *bucket = partition->buckets; bucket; bucket = bucket->next) {
            if (!bucket->is_new || bucket->number != bucket_of_file(file_group->file_id)) continue;
            return err_set(err, PARKA_UNSUPPORTED,
                           "the partition '%s' was dropped or overwritten, and under non-blocking concurrency no "
                           "reader would see new rows in it",
                           partition->path);
        }
    }
    return PARKA_OK;
}

parka_status overlap_check_plan(const write_plan *plan, parka_error *err) {
    if (!plan->target->settings.non_blocking) return PARKA_OK;
    if (!overlap_is_allowed(plan->target) && !shared_settings_are_non_blocking(&plan->target->state->config.props))
        return err_set(err, PARKA_BAD_INPUT, "non-blocking concurrency does not go with a record index");

    if (plan->target->commit.replaced.count) {
        return err_set(err, PARKA_UNSUPPORTED,
                       "under non-blocking concurrency, rows cannot be overwritten and partitions cannot be dropped, "
                       "as in Hudi; delete the rows instead");
    }
    for (size_t i = 0; i < plan->num_partitions; i++) TRY(check_new_buckets(plan, &plan->partitions[i], err));
    return PARKA_OK;
}
