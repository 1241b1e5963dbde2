/* Only keys and ordering values are held in memory. A partition with too many for that is split by the hash of the key,
 * and each shard is tagged by itself. */
#include "write/tag/tag.h"

#include "table/keygen/partition_path.h"
#include "write/stage/aliases.h"
#include "write/stage/intake.h"
#include "write/tag/absent.h"
#include "write/tag/buckets.h"
#include "write/tag/decide.h"
#include "write/tag/dedupe.h"
#include "write/tag/partial_update.h"
#include "write/tag/route.h"
#include "write/tag/v6_merge.h"

#define BYTES_PER_ROW 96 /* Of the hash table and the lists below, with room to grow. */
#define MOST_SHARDS 64
#define MOST_SPLITS 4

/* Only the first row with each set of values has its path formatted. Intake has seen to it that the scope has them all.
 */
static parka_status find_homes_of_run(const write_job *job, key_scope scope, const col_array *run, uint32_t *homes,
                                      parka_error *err) {
    const tbl_config *config = job->keys.config;
    const col_array *columns[KEYS_MAX_FIELDS];
    buf path = {.mem = job->env->mem};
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

static parka_status find_homes(const write_job *job, key_scope scope, const spool *rows, uint32_t **out,
                               parka_error *err) {
    spool_reader reader = {.from = rows};
    const col_array *run;
    parka_status rc;
    if (!job->global || job->options.mode == PARKA_DELETE_KEYS || job->streamed) return PARKA_OK;
    TRY(MEM_NEW(job->env->mem, *out, rows->rows, err));
    for (uint32_t *homes = *out; !(rc = spool_next(&reader, &run, err)) && run; homes += run->length)
        TRY_DONE(find_homes_of_run(job, scope, run, homes, err));
done:
    spool_reader_clear(&reader);
    return rc;
}

static parka_status place_all(write_job *job, key_scope scope, const spool *rows, const buf *run_ends,
                              const buf *placements, const uint8_t *is_new, uint32_t *homes, parka_error *err) {
    size_t num_new = col_count_marked(is_new, rows->rows);
    if (num_new == rows->rows && !job->global && rows == &scope.at->input->input) scope.at->inserts = rows;
    if ((!num_new && !placements->size) || (!job->global && scope.at->inserts == rows)) return PARKA_OK;
    new_row_routing fresh = {is_new, homes, mem_zalloc(job->env->mem, scope.count, sizeof(spool *)), scope.count};
    if (!fresh.spools) return err_memory(err);
    for (size_t i = 0; i < scope.count; i++) fresh.spools[i] = &scope.at[i].new_rows;
    for (size_t row = 0; homes && row < rows->rows; row++) homes[row] = is_new[row] ? homes[row] : KEY_ABSENT;
    parka_status rc = route_rows(job, rows, run_ends, placements, &fresh, err);
    mem_free(fresh.spools);
    return rc;
}

static parka_status tag_shard(write_job *job, key_scope scope, const spool *rows, bool whole, parka_error *err) {
    buf run_ends = {.mem = job->env->mem}, placements = run_ends;
    incoming_keys incoming;
    key_search search = {.job = job, .scope = scope, .incoming = &incoming, .whole = whole};
    uint32_t *homes = NULL;
    uint8_t *is_new = NULL;
    parka_status rc;
    TRY_DONE(dedupe_rows(job, rows, &incoming, &run_ends, err));
    if (job->options.mode != PARKA_DELETE_KEYS && !job->options.unique_keys)
        scope.at->late += (int64_t)incoming.num_late;
    TRY_DONE(find_homes(job, scope, rows, &homes, err));
    search.homes = homes;
    TRY_DONE(MEM_NEW(job->env->mem, is_new, rows->rows + 1, err));
    TRY_DONE(key_search_run(&search, err));
    if (scope.at->absent == &scope.at->absent_keys) TRY_DONE(absent_collect(&search, err));
    rc = decide_edits(&search, &placements, is_new, err);
done:
    key_search_clear(&search);
    incoming_keys_clear(&incoming);
    if (!rc && !job->streamed) rc = place_all(job, scope, rows, &run_ends, &placements, is_new, homes, err);
    mem_free(homes);
    mem_free(is_new);
    buf_clear(&placements);
    buf_clear(&run_ends);
    return rc;
}

static parka_status fill_partial_and_tag(write_job *job, key_scope scope, const spool *rows, bool whole,
                                         parka_error *err) {
    if (!partial_update_is_needed(job)) return tag_shard(job, scope, rows, whole, err);
    spool combined = {.area = &job->spill, .schema = rows->schema};
    parka_status rc = partial_update_rows(job, scope, rows, &combined, err);
    if (!rc && combined.rows) rc = tag_shard(job, scope, &combined, whole, err);
    spool_clear(&combined);
    return rc;
}

static parka_status screen_and_tag(write_job *job, key_scope scope, const spool *rows, bool whole, parka_error *err) {
    spool kept = {.area = &job->spill, .schema = rows->schema};
    parka_status rc = aliases_screen_rows(job, scope, rows, &kept, &rows, err);
    if (!rc && rows->rows) rc = fill_partial_and_tag(job, scope, rows, whole, err);
    spool_clear(&kept);
    return rc;
}

static parka_status split_run(const write_job *job, const col_array *run, unsigned depth, spool *shards, size_t count,
                              parka_error *err) {
    spool *spools[MOST_SHARDS];
    col_array keys = {0};
    uint32_t *numbers;
    parka_status rc;
    TRY(MEM_NEW(job->env->mem, numbers, run->length, err));
    TRY_DONE(dedupe_keys_of(job, run, &keys, err));
    for (size_t row = 0; row < run->length; row++)
        numbers[row] = (uint32_t)((keymap_spread(&keys, row) >> 16 * depth & 0xFFFF) * count >> 16);
    for (size_t i = 0; i < count; i++) spools[i] = &shards[i];
    rc = spool_scatter(run, numbers, spools, count, err);
done:
    col_clear(&keys);
    mem_free(numbers);
    return rc;
}

static size_t count_shards(const write_job *job, const spool *rows) {
    uint64_t room = MAX(mem_limit(job->env->mem) / 4 / pool_threads(job->env->pool), 1 << 20);
    uint64_t key_bytes = job->keys.type == &keymap_strings ? MIN(rows->bytes, rows->rows * 128) : 0;
    uint64_t combined_bytes = partial_update_is_needed(job) ? 4 * rows->bytes : 0;
    return (size_t)MIN((rows->rows * BYTES_PER_ROW + key_bytes + combined_bytes) / MIN(room, UINT64_C(2) << 30) + 1,
                       MOST_SHARDS);
}

static parka_status tag_rows(write_job *job, key_scope scope, const spool *rows, unsigned depth, parka_error *err) {
    size_t count = depth < MOST_SPLITS ? count_shards(job, rows) : 1;
    if (count == 1) return rows->rows ? screen_and_tag(job, scope, rows, !depth, err) : PARKA_OK;
    if (count < MOST_SHARDS) count++; /* So that an uneven shard need not be split again. */
    spool_reader reader = {.from = rows};
    const col_array *run;
    spool *shards;
    parka_status rc;
    TRY(MEM_NEW(job->env->mem, shards, count, err));
    for (size_t i = 0; i < count; i++) shards[i] = (spool){.area = &job->spill, .schema = rows->schema};
    while (!(rc = spool_next(&reader, &run, err)) && run) {
        TRY_DONE(split_run(job, run, depth, shards, count, err));
        TRY_DONE(job_poll(job, err));
    }
    spool_reader_clear(&reader);
    for (size_t i = 0; !rc && i < count; i++) rc = spool_spill(&shards[i], err);
    for (size_t i = 0; !rc && i < count; i++) rc = tag_rows(job, scope, &shards[i], depth + 1, err);
done:
    spool_reader_clear(&reader);
    for (size_t i = 0; i < count; i++) spool_clear(&shards[i]);
    mem_free(shards);
    return rc;
}

static parka_status seal_partition(write_job *job, write_partition *partition, parka_error *err) {
    for (write_group *group = partition->groups; group < partition->groups + partition->num_groups; group++) {
        for (size_t i = 0; i < group->num_spools; i++) TRY(spool_seal(&group->edits[i], err));
    }
    TRY(spool_seal(&partition->new_rows, err));
    TRY(v6_merge_avoid_misfolds(job, partition, err));
    return buckets_scatter(job, partition, err);
}

/* The absent keys are kept unless nobody will ask: any other commit there conflicts with an overwrite, and a delete
 * that names no partition lacks most of its keys in each. */
static void begin_absent(write_job *job, write_partition *partition, const spool *rows) {
    bool is_needed = job_is_keyed(job) && (job->table_wide || (!job_replaces(job) && !job->everywhere));
    partition->absent_keys = (spool){.area = &job->spill, .schema = &job->key_row};
    if (is_needed) partition->absent = job->streamed ? rows : &partition->absent_keys;
}

parka_status tag_partition(write_job *job, write_partition *partition, parka_error *err) {
    const write_input *input = partition->input;
    bool by_key = job_is_keyed(job) || job->options.mode == PARKA_DELETE_KEYS;
    partition->new_rows = (spool){.area = &job->spill, .schema = &job->staged};
    partition->inserts = by_key || job->streamed ? &partition->new_rows : &input->input;
    begin_absent(job, partition, &input->input);

    /* The search for keys that cross partitions also finds those that a streamed partition repeats. */
    bool may_repeat_unseen = input->unsorted && !job->home_first;
    if (!by_key || (job->streamed && !may_repeat_unseen && !partition->num_groups)) return PARKA_OK;
    TRY(tag_rows(job, (key_scope){partition, 1}, &input->input, 0, err));
    return seal_partition(job, partition, err);
}

parka_status tag_table(write_job *job, parka_error *err) {
    key_scope scope = {job->partitions, job->num_partitions};
    for (write_partition *partition = scope.at; partition < scope.at + scope.count; partition++) {
        partition->new_rows = (spool){.area = &job->spill, .schema = &job->staged};
        partition->inserts = &partition->new_rows;
    }
    if (scope.count) begin_absent(job, scope.at, &job->mixed->input);
    if (scope.count) TRY(tag_rows(job, scope, &job->mixed->input, 0, err));
    for (size_t i = 0; i < scope.count; i++) TRY(seal_partition(job, &scope.at[i], err));
    return PARKA_OK;
}
