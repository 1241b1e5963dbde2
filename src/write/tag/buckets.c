#include "write/tag/buckets.h"

#include "column/text/parse.h"
#include "index/bucket.h"
#include "read/slice/reader.h"
#include "write/tag/route.h"

#define BUCKET_FOLDER ".hoodie/.bucket_index"
#define KEYS_PER_SAMPLE 256
#define FILE_GROUPS_SAMPLED_AT_FIRST 64
#define FILE_GROUPS_SAMPLED_LATER 4

/* ---- The check ---- */

typedef struct {
    const read_context *context;
    const tbl_index *index;
    size_t agreed; /* Keys that every release hashes alike. */
    size_t disputed, strays;
    uint32_t disputed_bucket; /* The one bucket that holds every disputed key, or BUCKET_NONE. */
    parka_error first_stray;
} key_sample;

static parka_status refuse_key(const key_sample *sample, span key, uint32_t bucket, parka_error *err) {
    char shown[PARSE_SHOWN_SIZE];
    return err_set(err, PARKA_BAD_INPUT,
                   "the table was not written with %u buckets on '%s': the key %s would be in bucket %u, and is in "
                   "bucket %u; check " OPTION_BUCKETS " and " OPTION_HASH_FIELDS,
                   sample->index->buckets, sample->index->hash_fields, parse_show(key, shown),
                   bucket_of_key(sample->index, key), bucket);
}

static parka_status sample_keys(key_sample *sample, const col_array *keys, uint32_t bucket, parka_error *err) {
    for (size_t row = 0; row < MIN(keys->length, KEYS_PER_SAMPLE); row++) {
        span key = col_bytes_at(keys, row);
        bool fits = bucket_of_key(sample->index, key) == bucket;
        if (!bucket_is_disputed(&sample->context->state->config, key)) {
            if (!fits) return refuse_key(sample, key, bucket, err);
            sample->agreed++;
            continue;
        }
        sample->disputed_bucket = !sample->disputed++ || sample->disputed_bucket == bucket ? bucket : BUCKET_NONE;
        if (!fits && !sample->strays++) (void)refuse_key(sample, key, bucket, &sample->first_stray);
    }
    return PARKA_OK;
}

static parka_status sample_slice(key_sample *sample, const view_slice *slice, parka_error *err) {
    const tbl_keys *keys = sample->context->keys;
    bool is_stored = keys->config->has_meta_columns;
    size_t column = META_RECORD_KEY, seen = 0;
    read_selection selection = {.columns = is_stored ? (col_set){1, &column} : keys->stored_columns};
    slice_reader reader;
    parka_status rc = slice_open(sample->context, slice, &selection, NULL, &reader, err);
    for (size_t part = 0; !rc && !seen && part < reader.num_parts; part++) {
        col_array rows;
        rc = slice_read_part(&reader, part, &rows, err);
        seen = rows.length;
        if (!rc && seen && !is_stored) rc = keys_format(keys, &rows, &rows.children[column], err);
        if (!rc && seen) rc = sample_keys(sample, &rows.children[column], bucket_of_file(slice->group->file_id), err);
        col_clear(&rows);
    }
    slice_close(&reader);
    return rc;
}

static parka_status check_id(const tbl_index *index, const view_file_group *file_group, parka_error *err) {
    uint32_t bucket = bucket_of_file(file_group->file_id);
    if (bucket == BUCKET_NONE)
        return err_set(err, PARKA_BAD_INPUT, "the table was not written with a bucket index: it has the file group %s",
                       file_group->file_id);
    if (bucket < index->buckets) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT,
                   "the table was not written with %u buckets: it has the bucket %u; check " OPTION_BUCKETS,
                   index->buckets, bucket);
}

/* Checks each file group's id, and samples stored keys. Once the table remembers its index, only what `latest`, another
 * engine's last commit, wrote is in doubt. */
static parka_status check_keys(key_sample *sample, const tbl_view *view, const tl_commit *latest, arena *a,
                               parka_error *err) {
    size_t left = sample->index->is_new ? FILE_GROUPS_SAMPLED_AT_FIRST : FILE_GROUPS_SAMPLED_LATER;
    for (const view_file_group *file_group = view->at; file_group < view->at + view->count; file_group++) {
        view_slice slice;
        TRY(view_slice_at(view, file_group, TL_NOW, a, &slice, err));
        if (!view_slice_exists(&slice)) continue;
        TRY(check_id(sample->index, file_group, err));
        bool doubted = sample->index->is_new || (latest && latest->num_stats &&
                                                 bsearch(file_group, latest->stats, latest->num_stats,
                                                         sizeof *latest->stats, tl_file_group_order));
        if (!doubted || !left) continue;
        left--;
        TRY(view_check_slice(view, &slice, err));
        TRY(sample_slice(sample, &slice, err));
    }

    /* Old releases put all disputed keys in one bucket, which is harmless: a lookup tries every bucket for them. */
    bool explained =
        !sample->index->is_new || sample->agreed || (sample->disputed > 1 && sample->disputed_bucket != BUCKET_NONE);
    return sample->strays && !explained ? err_set(err, PARKA_BAD_INPUT, "%s", sample->first_stray.message) : PARKA_OK;
}

static parka_status refuse_other_engines(store *s, arena *a, parka_error *err) {
    store_listing names;
    TRY(s->ops->list(s, BUCKET_FOLDER, false, a, &names, err));
    if (!names.count) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED, "writing to a table with a bucket index that has %s is not supported",
                   store_find(&names, "consistent_hashing_metadata") ? "consistent hashing"
                                                                     : "a count for each partition");
}

/* A commit that names another kind of file id spares the look at the view. */
static bool may_have_buckets(const tl_timeline *timeline) {
    for (size_t i = timeline->count; i-- > 0;) {
        const tl_commit *commit = timeline->at[i].commit;
        if (commit && commit->num_stats) return bucket_of_file(commit->stats->file_id) != BUCKET_NONE;
    }
    return true;
}

static parka_status check_table(const write_target *target, const tl_commit *latest, arena *a, parka_error *err) {
    const tbl_state *state = target->first_state;
    const tbl_index *index = &target->settings.index;
    bool declared = text_equal(props_get(&state->config.props, OPTION_INDEX_TYPE), "BUCKET");
    tbl_view view;
    TRY(refuse_other_engines(target->env->store, a, err));
    if (index->kind != INDEX_BUCKET && !declared && !may_have_buckets(&state->timeline)) return PARKA_OK;

    TRY(view_load(state, NULL, a, &view, err));
    bool known = index->kind == INDEX_BUCKET && (index->buckets_given || !index->is_new);
    if (!known && (declared || bucket_shapes_view(&view))) {
        return err_set(
            err, PARKA_UNSUPPORTED,
            "the table has a bucket index, whose count Hudi stores nowhere; to write it, give " OPTION_BUCKETS
            ", and " OPTION_HASH_FIELDS " unless that is the whole key");
    }
    read_context context = {target->env, state, &target->table_schema, &target->keys, .counts = NULL};
    return index->kind == INDEX_BUCKET ? check_keys(&(key_sample){&context, .index = index}, &view, latest, a, err)
                                       : PARKA_OK;
}

parka_status buckets_check(staged_input *staged, parka_error *err) {
    const write_target *target = staged->target;
    const tbl_state *state = target->first_state;
    const tbl_index *index = &target->settings.index;
    const tl_commit *latest = NULL;
    for (const tl_instant *instant = state->timeline.at; instant < state->timeline.at + state->timeline.count;
         instant++) {
        if (instant->commit && !instant->commit->by_parka) latest = instant->commit;
    }

    bool settled = index->kind == INDEX_BUCKET ? !index->is_new : options_were_stored(&state->config);
    if (staged->buckets_checked || state->is_task_state || (settled && !latest)) return PARKA_OK;
    arena a = {.mem = target->env->mem};
    parka_status rc = check_table(target, latest, &a, err);
    arena_clear(&a);
    staged->buckets_checked = !rc;
    return rc;
}

/* ---- Routing ---- */

parka_status buckets_open(const staged_input *staged, write_partition *partition, uint32_t number, spool **out,
                          parka_error *err) {
    write_bucket *bucket;
    TRY(MEM_NEW(staged->target->env->mem, bucket, 1, err));
    *bucket = (write_bucket){number, .rows = {.area = &staged->target->spill, .schema = &staged->row},
                             .next = partition->buckets};
    partition->buckets = bucket;
    *out = &bucket->rows;
    return PARKA_OK;
}

static parka_status scatter_run(const staged_input *staged, write_partition *partition, const col_array *run,
                                spool **spools, parka_error *err) {
    write_target *target = staged->target;
    const tbl_index *index = &target->settings.index;
    col_array keys = {0};
    uint32_t *numbers;
    parka_status rc;

    TRY(MEM_NEW(target->env->mem, numbers, run->length, err));
    TRY_DONE(keys_format(&target->keys, run, &keys, err));
    for (size_t row = 0; row < run->length; row++) {
        uint32_t number = numbers[row] = bucket_of_key(index, col_bytes_at(&keys, row));
        if (!spools[number]) TRY_DONE(buckets_open(staged, partition, number, &spools[number], err));
    }
    TRY_DONE(spool_scatter(run, numbers, spools, index->buckets, err));
    rc = progress_poll(&target->progress, err);
done:
    col_clear(&keys);
    mem_free(numbers);
    return rc;
}

/* A new key may have been deleted in the logs, and Hudi 1.0 throws if that delete has no ordering value. */
static bool may_trip_old_readers(const write_target *target, const view_slice *slice) {
    if (!tbl_readers_may_misorder_deletes(target->keys.config) || !target->keys.order_type) return false;
    for (size_t i = 0; i < slice->num_originals; i++) {
        if (!slice->originals[i]->stat || slice->originals[i]->stat->num_deletes) return true;
    }
    return false;
}

void buckets_give(const write_target *target, write_file_group *file_group, const spool *rows) {
    file_group->inserts = rows;
    file_group->rewrites |= !target->keys.config->mor || may_trip_old_readers(target, &file_group->slice);
}

parka_status buckets_scatter(const staged_input *staged, write_partition *partition, parka_error *err) {
    const write_target *target = staged->target;
    uint32_t count = target->settings.index.buckets;
    spool_reader reader = {.from = partition->inserts};
    const col_array *run;
    spool **spools;
    parka_status rc;
    if (!count || !partition->inserts->rows) return PARKA_OK;
    if (!(spools = mem_zalloc(target->env->mem, count, sizeof(spool *)))) return err_memory(err);

    while (!(rc = spool_next(&reader, &run, err)) && run) TRY_DONE(scatter_run(staged, partition, run, spools, err));
    for (write_file_group *file_group = partition->file_groups;
         file_group < partition->file_groups + partition->num_file_groups; file_group++) {
        uint32_t number = bucket_of_file(file_group->slice.group->file_id);
        if (number >= count || !spools[number]) continue;
        buckets_give(target, file_group, spools[number]);
        spools[number] = NULL;
    }

    for (write_bucket *bucket = partition->buckets; !rc && bucket; bucket = bucket->next) {
        bucket->is_new = spools[bucket->number];
        rc = spool_seal(&bucket->rows, err);
    }
done:
    spool_reader_clear(&reader);
    mem_free(spools);
    return rc;
}
