/* Only keys and ordering values are held in memory. A partition with too many for that is split by the hash of the key,
 * and each shard is tagged by itself. */
#include "write/tag/tag.h"

#include "column/shard.h"
#include "table/keygen/partition_path.h"
#include "util/budget.h"
#include "write/stage/aliases.h"
#include "write/stage/intake.h"
#include "write/tag/absent.h"
#include "write/tag/buckets.h"
#include "write/tag/decide.h"
#include "write/tag/dedupe.h"
#include "write/tag/partial_update.h"
#include "write/tag/route.h"
#include "write/tag/v6_merge.h"

#define BYTES_PER_ROW 96        /* Of the hash table and the lists below, with room to grow. */
#define MOST_BYTES_OF_A_KEY 128 /* A guess, since the rows hold more than their keys. */
#define LEAST_SHARD_BYTES ((uint64_t)1 << 20)
#define MOST_SHARD_BYTES ((uint64_t)2 << 30)
#define MOST_SHARDS 64
#define MOST_SPLITS 4

/* Only the first row with each set of values has its path formatted. Intake has seen to it that the scope has
 * them all. */
static parka_status find_homes_of_run(const write_target *target, key_scope scope, const col_array *run,
                                      uint32_t *homes, parka_error *err) {
    const tbl_config *config = target->keys.config;
    const col_array *columns[KEYS_MAX_FIELDS];
    buf path = {.mem = target->env->mem};
    uint32_t *of_value;
    size_t distinct, known = 0;
    parka_status rc = PARKA_OK;

    for (size_t i = 0; i < config->partition_fields.count; i++)
        columns[i] = col_at_path(run, config->partition_fields.at[i]);
    TRY(intake_number_values(columns, config->partition_fields.count, homes, &distinct, err));
    TRY(MEM_NEW(path.mem, of_value, distinct, err));

    for (size_t row = 0; row < run->length; row++) {
        if (homes[row] == known) {
            TRY_DONE(partition_format(config, columns, row, &path, err));
            const char *text = buf_text(&path);
            TRY_DONE(buf_status(&path, err));
            const write_partition *home = bsearch(&text, scope.at, scope.count, sizeof *scope.at, text_order);
            if (!home) { /* A partial update took the values from a stored row whose folder has another name. */
                TRY_DONE(
                    err_set(err, PARKA_UNSUPPORTED, "a stored row's values put it in '%s', but it is not there", text));
            }
            of_value[known++] = (uint32_t)(home - scope.at);
        }
        homes[row] = of_value[homes[row]];
    }
done:
    buf_clear(&path);
    mem_free(of_value);
    return rc;
}

static parka_status find_homes(const staged_input *staged, key_scope scope, const spool *rows, uint32_t **out,
                               parka_error *err) {
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc;
    if (staged->scope != KEY_SCOPE_TABLE || staged->options.mode == PARKA_DELETE_KEYS || staged->streamed)
        return PARKA_OK;
    TRY(MEM_NEW(staged->target->env->mem, *out, rows->rows, err));
    for (uint32_t *homes = *out; !(rc = spool_next(&reader, &run, err)) && run; homes += run->length)
        TRY_DONE(find_homes_of_run(staged->target, scope, run, homes, err));
done:
    spool_reader_clear(&reader);
    return rc;
}

static parka_status place_all(const staged_input *staged, key_scope scope, const spool *rows,
                              const run_bounds *run_ends, const row_routings *placements, const uint8_t *is_new,
                              uint32_t *homes, parka_error *err) {
    size_t num_new = col_count_marked(is_new, rows->rows);

    /* If every row of the partition is new, the input itself serves as its new rows, and nothing is copied. */
    if (num_new == rows->rows && staged->scope != KEY_SCOPE_TABLE && rows == &scope.at->input->input)
        scope.at->inserts = rows;
    if ((!num_new && !placements->count) || (staged->scope != KEY_SCOPE_TABLE && scope.at->inserts == rows))
        return PARKA_OK;

    new_row_routing fresh = {is_new, homes, mem_zalloc(staged->target->env->mem, scope.count, sizeof(spool *)),
                             scope.count};
    if (!fresh.spools) return err_memory(err);
    for (size_t i = 0; i < scope.count; i++) fresh.spools[i] = &scope.at[i].new_rows;
    for (size_t row = 0; homes && row < rows->rows; row++) homes[row] = is_new[row] ? homes[row] : KEY_ABSENT;
    parka_status rc = route_rows(staged->target, rows, run_ends, placements, &fresh, err);
    mem_free(fresh.spools);
    return rc;
}

/* Tags rows whose keys fit in memory. `has_all_keys` says that they are all the rows of the scope. */
static parka_status tag_shard(const write_plan *plan, key_scope scope, const spool *rows, bool has_all_keys,
                              parka_error *err) {
    const staged_input *staged = plan->staged;
    run_bounds run_ends = {.mem = plan->target->env->mem};
    row_routings placements = {.mem = run_ends.mem};
    incoming_keys incoming;
    key_search search = {.plan = plan, .scope = scope, .incoming = &incoming, .has_all_keys = has_all_keys};
    uint32_t *homes = NULL;
    uint8_t *is_new = NULL;
    parka_status rc;

    TRY_DONE(dedupe_rows(staged, rows, &incoming, &run_ends, err));
    if (staged->options.mode != PARKA_DELETE_KEYS && !staged->options.unique_keys)
        scope.at->late += (int64_t)incoming.num_late;
    TRY_DONE(find_homes(staged, scope, rows, &homes, err));
    search.homes = homes;
    TRY_DONE(MEM_NEW(plan->target->env->mem, is_new, rows->rows + 1, err));

    TRY_DONE(key_search_run(&search, err));
    if (scope.at->absent == &scope.at->absent_keys) TRY_DONE(absent_collect(&search, err));
    rc = decide_edits(&search, &placements, is_new, err);
done:
    key_search_clear(&search);
    incoming_keys_clear(&incoming);

    /* The keys are freed first, to leave their memory for the copies of the rows. */
    if (!rc && !staged->streamed) rc = place_all(staged, scope, rows, &run_ends, &placements, is_new, homes, err);
    mem_free(homes);
    mem_free(is_new);
    VEC_CLEAR(&placements);
    VEC_CLEAR(&run_ends);
    return rc;
}

static parka_status fill_partial_and_tag(const write_plan *plan, key_scope scope, const spool *rows, bool has_all_keys,
                                         parka_error *err) {
    if (!partial_update_is_needed(plan->staged)) return tag_shard(plan, scope, rows, has_all_keys, err);
    spool combined = {.area = &plan->target->spill, .schema = rows->schema};
    parka_status rc = partial_update_rows(plan, scope, rows, &combined, err);
    if (!rc && combined.rows) rc = tag_shard(plan, scope, &combined, has_all_keys, err);
    spool_clear(&combined);
    return rc;
}

static parka_status screen_and_tag(const write_plan *plan, key_scope scope, const spool *rows, bool has_all_keys,
                                   parka_error *err) {
    spool kept = {.area = &plan->target->spill, .schema = rows->schema};
    parka_status rc = aliases_screen_rows(plan, scope, rows, &kept, &rows, err);
    if (!rc && rows->rows) rc = fill_partial_and_tag(plan, scope, rows, has_all_keys, err);
    spool_clear(&kept);
    return rc;
}

static parka_status split_run(const staged_input *staged, const col_array *run, unsigned depth, spool *shards,
                              size_t count, parka_error *err) {
    spool *spools[MOST_SHARDS];
    for (size_t i = 0; i < count; i++) spools[i] = &shards[i];

    col_array keys = {0};
    parka_status rc = dedupe_keys_of(staged, run, &keys, err);
    if (!rc) rc = key_split_scatter((key_split){SPLIT_BY_DEPTH, count, depth}, run, &keys, spools, err);
    col_clear(&keys);
    return rc;
}

static size_t count_shards(const staged_input *staged, const spool *rows) {
    const write_target *target = staged->target;
    uint64_t room = MAX(budget_tagging_keys(target->env->mem, pool_threads(target->env->pool)), LEAST_SHARD_BYTES);
    uint64_t key_bytes = target->keys.type == &keymap_strings ? MIN(rows->bytes, rows->rows * MOST_BYTES_OF_A_KEY) : 0;
    uint64_t combined_bytes = partial_update_is_needed(staged) ? 4 * rows->bytes : 0;
    return (size_t)MIN((rows->rows * BYTES_PER_ROW + key_bytes + combined_bytes) / MIN(room, MOST_SHARD_BYTES) + 1,
                       MOST_SHARDS);
}

/* Splits the rows into shards until each fits in memory, and tags each. `depth` counts the splits so far. */
static parka_status tag_rows(const write_plan *plan, key_scope scope, const spool *rows, unsigned depth,
                             parka_error *err) {
    write_target *target = plan->target;
    size_t count = depth < MOST_SPLITS ? count_shards(plan->staged, rows) : 1;
    if (count == 1) return rows->rows ? screen_and_tag(plan, scope, rows, !depth, err) : PARKA_OK;

    if (count < MOST_SHARDS) count++; /* So that an uneven shard need not be split again. */
    spool_reader reader = {.from = rows};
    const col_array *run;
    spool *shards;
    parka_status rc;

    TRY(MEM_NEW(target->env->mem, shards, count, err));
    for (size_t i = 0; i < count; i++) shards[i] = (spool){.area = &target->spill, .schema = rows->schema};
    while (!(rc = spool_next(&reader, &run, err)) && run) {
        TRY_DONE(split_run(plan->staged, run, depth, shards, count, err));
        TRY_DONE(progress_poll(&target->progress, err));
    }
    spool_reader_clear(&reader);
    for (size_t i = 0; !rc && i < count; i++) rc = spool_spill(&shards[i], err);
    for (size_t i = 0; !rc && i < count; i++) rc = tag_rows(plan, scope, &shards[i], depth + 1, err);
done:
    spool_reader_clear(&reader);
    for (size_t i = 0; i < count; i++) spool_clear(&shards[i]);
    mem_free(shards);
    return rc;
}

static parka_status seal_partition(const staged_input *staged, write_partition *partition, parka_error *err) {
    for (write_file_group *file_group = partition->file_groups;
         file_group < partition->file_groups + partition->num_file_groups; file_group++) {
        for (size_t i = 0; i < file_group->num_spools; i++) TRY(spool_seal(&file_group->edits[i], err));
    }
    TRY(spool_seal(&partition->new_rows, err));
    TRY(v6_merge_avoid_misfolds(staged, partition, err));
    return buckets_scatter(staged, partition, err);
}

/* The absent keys are kept unless nobody will ask: any other commit there conflicts with an overwrite, and a delete
 * that names no partition lacks most of its keys in each. */
static void begin_absent(const staged_input *staged, write_partition *partition, const spool *rows) {
    bool is_needed = target_is_keyed(staged->target) && (staged->scope != KEY_SCOPE_PARTITION ||
                                                         (!staged_replaces(staged) && !staged->names_no_partition));
    partition->absent_keys = (spool){.area = &staged->target->spill, .schema = &staged->key_row};
    if (is_needed) partition->absent = staged->streamed ? rows : &partition->absent_keys;
}

parka_status tag_partition(const write_plan *plan, write_partition *partition, parka_error *err) {
    const staged_input *staged = plan->staged;
    const write_input *input = partition->input;
    bool by_key = target_is_keyed(plan->target) || staged->options.mode == PARKA_DELETE_KEYS;
    partition->new_rows = (spool){.area = &plan->target->spill, .schema = &staged->row};
    partition->inserts = by_key || staged->streamed ? &partition->new_rows : &input->input;
    begin_absent(staged, partition, &input->input);

    /* The search for keys that cross partitions also finds those that a streamed partition repeats. */
    bool may_repeat_unseen = input->unsorted && staged->scope != KEY_SCOPE_HOME_FIRST;
    if (!by_key || (staged->streamed && !may_repeat_unseen && !partition->num_file_groups)) return PARKA_OK;
    TRY(tag_rows(plan, (key_scope){partition, 1}, &input->input, 0, err));
    return seal_partition(staged, partition, err);
}

parka_status tag_table(write_plan *plan, parka_error *err) {
    const staged_input *staged = plan->staged;
    key_scope scope = {plan->partitions, plan->num_partitions};
    for (write_partition *partition = scope.at; partition < scope.at + scope.count; partition++) {
        partition->new_rows = (spool){.area = &plan->target->spill, .schema = &staged->row};
        partition->inserts = &partition->new_rows;
    }
    if (scope.count) begin_absent(staged, scope.at, &staged->mixed->input);
    if (scope.count) TRY(tag_rows(plan, scope, &staged->mixed->input, 0, err));
    for (size_t i = 0; i < scope.count; i++) TRY(seal_partition(staged, &scope.at[i], err));
    return PARKA_OK;
}
