/* Only keys and ordering values are held in memory. A partition with too many for that is split by the hash of the key,
 * and each shard is tagged by itself. How much a shard needs is first estimated from its size. Only reading it shows
 * whether its keys are long, or the stored rows of a partial update large, so a step may still give up and have it
 * split. A shard that is large because a few keys repeat is thinned out instead (write/tag/repeats.h). */
#include "write/tag/tag.h"

#include "column/shard.h"
#include "table/keygen/partition_path.h"
#include "util/budget.h"
#include "write/stage/aliases.h"
#include "write/stage/convert.h"
#include "write/stage/intake.h"
#include "write/tag/absent.h"
#include "write/tag/buckets.h"
#include "write/tag/decide.h"
#include "write/tag/dedupe.h"
#include "write/tag/distinct.h"
#include "write/tag/partial_update.h"
#include "write/tag/repeats.h"
#include "write/tag/route.h"
#include "write/tag/v6_merge.h"

#define BYTES_PER_ROW 96        /* Of the hash table and the lists below, with room to grow. */
#define MOST_BYTES_OF_A_KEY 128 /* A guess, since the rows hold more than their keys. */
#define LEAST_SHARD_BYTES ((uint64_t)1 << 20)
#define MOST_SHARD_BYTES ((uint64_t)2 << 30)
#define MOST_SHARDS 64
#define MOST_SPLITS 4

/* One try at tagging some rows together. */
typedef struct {
    const write_plan *plan;
    key_scope scope;
    bool has_all_keys; /* They are all the rows of the scope. */
    bool has_few_keys; /* They are too many for memory, but their keys are not. */
    /* What a step may hold before it gives up. UINT64_MAX once the rows cannot be split, or the plan has changed. */
    uint64_t room_bytes;
    size_t num_shards; /* 1, unless a step gave up: then how many shards the rows need. */
} tag_try;

static void give_up(tag_try *self, uint64_t fitting, uint64_t all) {
    self->num_shards = (size_t)MIN(all / MAX(fitting, 1) + 2, MOST_SHARDS);
}

static void count_late(const tag_try *self, size_t late) {
    const parka_write_options *options = &self->plan->staged->options;
    if (options->mode != PARKA_DELETE_KEYS && !options->unique_keys) self->scope.at->late += (int64_t)late;
}

/* Only the first row with each set of values has its path formatted. Intake has seen to it that the scope has
 * them all. */
static parka_status find_homes_of_run(const staged_input *staged, key_scope scope, const col_array *run,
                                      uint32_t *homes, parka_error *err) {
    const write_target *target = staged->target;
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
            if (!home && staged->partial.lacks_partition && staged->has_flag && staged_flags(staged, run)[row])
                home = scope.at; /* A delete takes no values from the stored row, and needs no home. */
            if (!home) {         /* A partial update took the values from a stored row whose folder has another name. */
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
        TRY_DONE(find_homes_of_run(staged, scope, run, homes, err));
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

static parka_status tag_shard(tag_try *self, const spool *rows, parka_error *err) {
    const write_plan *plan = self->plan;
    const staged_input *staged = plan->staged;
    key_scope scope = self->scope;
    run_bounds run_ends = {.mem = plan->target->env->mem};
    row_routings placements = {.mem = run_ends.mem};
    incoming_keys incoming;
    key_search search = {.plan = plan, .scope = scope, .incoming = &incoming, .has_all_keys = self->has_all_keys};
    uint32_t *homes = NULL;
    uint8_t *is_new = NULL;
    parka_status rc;

    TRY_DONE(dedupe_rows(staged, rows, self->room_bytes, &incoming, &run_ends, err));
    if (incoming.flags.size < rows->rows) {
        give_up(self, incoming.flags.size, rows->rows);
        goto done;
    }

    count_late(self, incoming.num_late);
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
    if (!rc && is_new && !staged->streamed)
        rc = place_all(staged, scope, rows, &run_ends, &placements, is_new, homes, err);
    mem_free(homes);
    mem_free(is_new);
    VEC_CLEAR(&placements);
    VEC_CLEAR(&run_ends);
    return rc;
}

static parka_status thin_and_tag(tag_try *self, const spool *rows, parka_error *err) {
    if (!self->has_few_keys) return tag_shard(self, rows, err);
    spool thinned = {.area = &self->plan->target->spill, .schema = rows->schema};
    size_t late = 0;
    parka_status rc = repeats_thin_out(self->plan->staged, rows, &thinned, &late, err);
    count_late(self, late);

    self->room_bytes = UINT64_MAX;
    if (!rc) rc = tag_shard(self, &thinned, err);
    spool_clear(&thinned);
    return rc;
}

static parka_status fill_partial_and_tag(tag_try *self, const spool *rows, parka_error *err) {
    if (!partial_update_is_needed(self->plan->staged)) return thin_and_tag(self, rows, err);
    spool combined = {.area = &self->plan->target->spill, .schema = rows->schema};
    partial_update update = {self->plan, self->scope, self->room_bytes, .in_chunks = self->has_few_keys};
    parka_status rc = partial_update_rows(&update, rows, &combined, err);
    if (update.fitting_keys < update.num_keys) give_up(self, update.fitting_keys, update.num_keys);

    self->room_bytes = UINT64_MAX;
    if (!rc && combined.rows) rc = thin_and_tag(self, &combined, err);
    spool_clear(&combined);
    return rc;
}

static parka_status screen_and_tag(tag_try *self, const spool *rows, parka_error *err) {
    spool kept = {.area = &self->plan->target->spill, .schema = rows->schema};
    parka_status rc = aliases_screen_rows(self->plan, self->scope, rows, &kept, &rows, err);
    if (!rc && rows->rows) rc = fill_partial_and_tag(self, rows, err);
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

static uint64_t room_bytes(const write_target *target) {
    uint64_t share = budget_tagging_keys(target->env->mem, pool_threads(target->env->pool));
    return MIN(MAX(share, LEAST_SHARD_BYTES), MOST_SHARD_BYTES);
}

static size_t count_shards(const staged_input *staged, const spool *rows) {
    const write_target *target = staged->target;
    uint64_t key_bytes = target->keys.type == &keymap_strings ? MIN(rows->bytes, rows->rows * MOST_BYTES_OF_A_KEY) : 0;
    uint64_t combined_bytes = partial_update_is_needed(staged) ? 4 * rows->bytes : 0;
    return (size_t)MIN((rows->rows * BYTES_PER_ROW + key_bytes + combined_bytes) / room_bytes(target) + 1, MOST_SHARDS);
}

/* Whether keys repeat, and a whole row for each would fit. */
static parka_status has_few_keys(const staged_input *staged, const spool *rows, bool *out, parka_error *err) {
    uint64_t most_keys = room_bytes(staged->target) / (BYTES_PER_ROW + 4 * rows->bytes / rows->rows);
    return repeats_have_few_keys(staged, rows, (size_t)MIN(MAX(most_keys, 1), rows->rows / 2), out, err);
}

/* Tags the rows together and gives 1, or else gives how many shards they need. `depth` counts the splits so far. */
static parka_status try_together(const write_plan *plan, key_scope scope, const spool *rows, unsigned depth,
                                 size_t *out_shards, parka_error *err) {
    bool may_split = depth < MOST_SPLITS;
    const tag_try fresh = {plan, scope, .has_all_keys = !depth,
                           .room_bytes = may_split ? room_bytes(plan->target) : UINT64_MAX, .num_shards = 1};
    tag_try self = fresh;
    *out_shards = count_shards(plan->staged, rows);
    if (*out_shards == 1) {
        TRY(screen_and_tag(&self, rows, err));
        if ((*out_shards = self.num_shards) == 1) return PARKA_OK;
    }

    /* Most shards fit after one split, so hot keys are looked for only in those that do not. */
    self = fresh;
    if (depth) TRY(has_few_keys(plan->staged, rows, &self.has_few_keys, err));
    if (may_split && !self.has_few_keys) return PARKA_OK;
    TRY(screen_and_tag(&self, rows, err));
    *out_shards = self.num_shards;
    return PARKA_OK;
}

/* Splits the rows into shards until each fits in memory, and tags each. */
static parka_status tag_rows(const write_plan *plan, key_scope scope, const spool *rows, unsigned depth,
                             parka_error *err) {
    write_target *target = plan->target;
    size_t count = 1;
    if (rows->rows) TRY(try_together(plan, scope, rows, depth, &count, err));
    if (count == 1) return PARKA_OK;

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

/* Streamed rows that meet no stored ones need no tagging, unless they may repeat a key. The search for keys that cross
 * partitions also finds those that one partition repeats. */
static parka_status rule_out_repeats(const staged_input *staged, const write_input *input, bool *out,
                                     parka_error *err) {
    const tbl_env *env = staged->target->env;
    *out = !input->unsorted || staged->scope == KEY_SCOPE_HOME_FIRST;
    if (*out) return PARKA_OK;
    return distinct_prove(staged, &(absent_set){input->path, &input->input}, 1,
                          budget_tagging_keys(env->mem, pool_threads(env->pool)), out, err);
}

parka_status tag_partition(const write_plan *plan, write_partition *partition, parka_error *err) {
    const staged_input *staged = plan->staged;
    const write_input *input = partition->input;
    bool by_key = target_is_keyed(plan->target) || staged->options.mode == PARKA_DELETE_KEYS;
    partition->new_rows = (spool){.area = &plan->target->spill, .schema = &staged->row};
    partition->inserts = by_key || staged->streamed ? &partition->new_rows : &input->input;
    begin_absent(staged, partition, &input->input);

    bool is_settled = !by_key;
    if (by_key && staged->streamed && !partition->num_file_groups)
        TRY(rule_out_repeats(staged, input, &is_settled, err));
    if (is_settled) return PARKA_OK;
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
