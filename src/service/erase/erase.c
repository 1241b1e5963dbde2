#include "service/erase/erase.h"

#include <inttypes.h>

#include "commit/metadata/purge.h"
#include "commit/recover.h"
#include "index/key_cache.h"
#include "metadata/layout.h"
#include "publish/publish.h"
#include "read/slice/merge.h"
#include "service/erase/plan.h"
#include "service/retain/clean.h"
#include "service/service.h"
#include "table/checkpoint/staged_files.h"
#include "table/file_cache.h"
#include "table/nesting.h"
#include "table/timeline/pending_undo.h"
#include "util/encoding/json.h"
#include "write/write.h"

#define MOST_ROUNDS 20 /* Each beyond the second means that another process got in between. */
#define WAIT_STEP_MS 50

typedef struct {
    service_run run;
    const char *filter;
    erase_subjects subjects;
    erase_plan plan;
    tl_time waits_until; /* Writes that were requested by then may have read the rows. */

    /* The report. */
    arena a;
    tl_time instant;
    uint64_t rows, kept_rows, tombstones;
    size_t file_groups, files;
    uint64_t bytes;
    text_list ended;
    erase_sentences obstacles; /* What stops the erasure. */
    erase_sentences remains;   /* Where traces of the rows may stay although it succeeds. */
    bool has_metadata;
} erasure;

/* ---- The report ---- */

static parka_status add_remains(erasure *job, const char *sentence, parka_error *err) {
    VEC_PUSH(&job->remains, sentence);
    return sentence ? VEC_STATUS(&job->remains, err) : err_memory(err);
}

/* Reports a partition that loses all its rows. Its name is made of their values, and stays in every commit that
 * wrote to it. */
static parka_status note_if_emptied(erasure *job, const view_file_group *first, size_t count, parka_error *err) {
    const erase_plan *plan = &job->plan;
    size_t from = (size_t)(first - plan->view.at);
    const erase_file_group *last = &plan->file_groups[from + count - 1];
    bool is_affected = false;
    for (size_t i = plan->file_groups[from].first_file; i < last->first_file + last->num_files; i++)
        is_affected |= plan->files[i].goes;
    if (!is_affected || !*first->partition) return PARKA_OK;

    for (size_t i = from; i < from + count; i++) {
        uint64_t rows = 0;
        if (view_slice_exists(&plan->live[i])) TRY(merge_count_rows(&plan->context, &plan->live[i], &rows, err));
        if (rows > plan->file_groups[i].matches) return PARKA_OK;
    }
    return add_remains(job,
                       arena_printf(&job->a,
                                    "the partition '%s' is left without rows, and its name stays in its folder "
                                    "and on the timeline",
                                    first->partition),
                       err);
}

/* Reports a quarantine beside the table. Its records are raw text, to which the filter cannot be applied. If we may
 * not look there, no ingest of ours can have written there either. */
static parka_status note_quarantine(erasure *job, parka_error *err) {
    const parka_table *table = job->run.table;
    const char *uri = arena_printf(&job->a, "%s_quarantine", table->env.store->uri);
    store *beside = NULL;
    io_input *in = NULL;
    if (!uri) return err_memory(err);

    parka_status rc =
        store_new(job->a.mem, uri, table->storage_options.at, table->storage_options.count, &beside, NULL);
    if (!rc) rc = beside->ops->open(beside, CONFIG_FILE, &in, NULL);
    io_close(in);
    store_free(beside);
    if (rc) return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
    return add_remains(job,
                       arena_printf(&job->a,
                                    "the quarantine %s was not searched: erase from it too, by a filter on its "
                                    "columns `record` and `key`",
                                    uri),
                       err);
}

static parka_status note_undelivered(erasure *job, parka_error *err) {
    store *s = job->run.env->store;
    store_listing folders, files;
    TRY(s->ops->list(s, STAGED_FILES_FOLDER, false, &job->a, &folders, err));
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = store_join(&job->a, STAGED_FILES_FOLDER, folders.at[i].name);
        if (!folders.at[i].is_folder) continue;
        TRY(folder ? s->ops->list(s, folder, false, &job->a, &files, err) : err_memory(err));

        bool has_records = false;
        for (size_t j = 0; j < files.count; j++) has_records |= text_ends(files.at[j].name, STAGED_SUFFIX);
        if (!has_records) continue;
        TRY(add_remains(job,
                        arena_printf(&job->a,
                                     "%s has bad records on their way to a quarantine: run that ingest again, and then "
                                     "erase from its quarantine",
                                     folder),
                        err));
    }
    return PARKA_OK;
}

static parka_status note_copies(erasure *job, parka_error *err) {
    for (const erase_file *entry = job->plan.files; entry < job->plan.files + job->plan.num_files; entry++) {
        if (!entry->is_spared) continue;
        const char *path = store_join(&job->a, entry->file->partition, entry->file->name);
        if (!path) return err_memory(err);
        TRY(add_remains(
            job,
            arena_printf(&job->a, "%s is a copy that no writer made, and may hold the rows: delete it yourself", path),
            err));
    }
    return PARKA_OK;
}

/* Fills in the parts of the report that only a plan from before the delete can give. */
static parka_status note_rows(erasure *job, parka_error *err) {
    const erase_plan *plan = &job->plan;
    job->kept_rows = 0;
    for (size_t i = 0; i < plan->survivors.num_settled; i++)
        job->kept_rows += erase_key_set_has(&job->subjects.places, plan->survivors.items.at[i]);

    VEC_RESET(&job->remains);
    TRY(note_copies(job, err));
    for (size_t i = 0, count; i < plan->view.count; i += count) {
        const view_file_group *first;
        count = view_partition(&plan->view, plan->view.at[i].partition, &first);
        TRY(note_if_emptied(job, first, count, err));
    }
    TRY(note_undelivered(job, err));
    return note_quarantine(job, err);
}

static parka_status list_files_to_remove(const erase_plan *plan, arena *a, file_listing *out, parka_error *err) {
    listed_files files = {.mem = a->mem};
    for (const erase_file *entry = plan->files; entry < plan->files + plan->num_files; entry++) {
        const view_file *file = entry->file;
        listed_file listed = {file->partition, file->name, file->size, file_name_parse(file->name)};
        if (entry->goes) VEC_PUSH(&files, listed);
    }
    return tbl_adopt_files(a, &files, PARKA_OK, out, err);
}

static parka_status note_files(erasure *job, file_listing *out, parka_error *err) {
    TRY(list_files_to_remove(&job->plan, &job->plan.a, out, err));
    job->file_groups = tbl_files_groups(out);
    job->files = out->count;
    job->bytes = tbl_files_bytes(out);
    return erase_ended_commits(&job->plan, &job->a, &job->ended, err);
}

static text_list list_of(const erase_sentences *sentences) { return (text_list){sentences->count, sentences->at}; }

static parka_status print_report(const erasure *job, buf *out, parka_error *err) {
    json_t *json = json_object();
    json = json_with_member(json, "instant", json_of_text(*job->instant.text ? job->instant.text : NULL));
    json = json_with_member(json, "rows", json_of_count((int64_t)job->rows));
    json = json_with_member(json, "kept_rows", json_of_count((int64_t)job->kept_rows));
    json = json_with_member(json, "tombstones", json_of_count((int64_t)job->tombstones));
    json = json_with_member(json, "file_groups", json_of_count((int64_t)job->file_groups));
    json = json_with_member(json, "files", json_of_count((int64_t)job->files));
    json = json_with_member(json, "bytes", json_of_count((int64_t)job->bytes));
    json = json_with_member(json, "metadata_table", json_boolean(job->has_metadata));
    json = json_with_member(json, "ended_commits", json_of_texts(job->ended));
    json = json_with_member(json, "obstacles", json_of_texts(list_of(&job->obstacles)));
    json = json_with_member(json, "remains", json_of_texts(list_of(&job->remains)));
    return json_print_new(json, out, err);
}

static parka_status refuse_obstacles(const erasure *job, parka_error *err) {
    text_list sentences = list_of(&job->obstacles);
    if (!sentences.count) return PARKA_OK;

    buf joined = {.mem = job->a.mem};
    for (size_t i = 0; i < sentences.count; i++) buf_printf(&joined, "%s%s", i ? "; " : "", sentences.at[i]);
    const char *text = buf_text(&joined);
    parka_status rc = joined.failed ? err_memory(err) : err_set(err, PARKA_BAD_INPUT, "cannot erase: %s", text);
    buf_clear(&joined);
    return rc;
}

/* ---- The steps ---- */

static parka_status plan_again(erasure *job, parka_error *err) {
    erase_plan_clear(&job->plan);
    VEC_RESET(&job->obstacles);
    TRY(erase_plan_make(&job->run, job->filter, &job->subjects, &job->plan, err));
    job->has_metadata = mdt_listed(&job->plan.state->config);
    if (!*job->instant.text) TRY(note_rows(job, err));
    TRY(erase_find_keepers(&job->plan, job->plan.state, &job->a, &job->obstacles, err));
    return erase_find_stalled(&job->plan, &job->a, &job->obstacles, err);
}

/* Lists the file groups that need a new base file. */
static parka_status list_renewed(erase_plan *plan, tl_file_group_ids *out, parka_error *err) {
    *out = (tl_file_group_ids){0};
    TRY(ARENA_NEW(&plan->a, out->at, plan->view.count + 1, err));
    for (size_t i = 0; i < plan->view.count; i++) {
        const view_file_group *file_group = &plan->view.at[i];
        if (plan->file_groups[i].is_renewed)
            out->at[out->count++] = (tl_file_group_id){file_group->partition, file_group->file_id};
    }
    return PARKA_OK;
}

static parka_status delete_and_renew(erasure *job, const tl_file_group_ids *renewed, parka_error *err) {
    parka_write_options options = {.progress = job->run.options.progress,
                                   .progress_data = job->run.options.progress_data};
    parka_commit commit;
    TRY(write_delete_renewing(job->run.table, job->filter, renewed, &options, &commit, err));
    job->rows += (uint64_t)commit.num_deletes;
    memcpy(job->instant.text, commit.requested_time, sizeof job->instant.text);
    memcpy(job->waits_until.text, commit.completion_time, sizeof job->waits_until.text);

    /* The views still name the files that are about to go. */
    return publish_catch_up(job->run.table, &(publish_request){.lock = job->run.settings.lock}, err);
}

static parka_status wait_for(erasure *job, const tl_instant *pending, parka_error *err) {
    const tbl_env *env = job->run.env;
    const parka_service_options *options = &job->run.options;
    progress_meter progress = progress_start(options->progress, options->progress_data, "committing", ERASE_CANCELLED);
    for (uint64_t waited_ms = 0;; waited_ms += WAIT_STEP_MS) {
        bool is_pending;
        TRY(service_finish_pending(&job->run, pending->action, err));
        TRY(erase_is_still_pending(&job->plan, pending, &is_pending, err));
        if (!is_pending) return PARKA_OK;

        if (waited_ms >= job->run.settings.lock.wait_ms) {
            return err_set(err, PARKA_CONFLICT, "the %s %s, which may have read the rows, has not finished in time",
                           tl_instant_action_name(pending), pending->requested);
        }
        TRY(progress_poll_now(&progress, err));
        env->clock->sleep_us(env->clock, (int64_t)WAIT_STEP_MS * 1000);
    }
}

/* A write that began before the delete may have a copy of the rows, until it loses its conflict with that commit.
 * Without `all`, this waits only for what would make the delete fail or the plan wrong. */
static parka_status wait_for_others(erasure *job, bool all, bool *out_waited, parka_error *err) {
    const tl_timeline *timeline = &job->plan.state->timeline;
    *out_waited = false;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool waits = instant->action == ACTION_CLEAN || tl_action_undoes(instant->action);
        if (instant->completed) continue;
        if (!waits && all && strcmp(instant->requested, job->waits_until.text) <= 0)
            TRY(erase_meets_pending(&job->plan, instant, &job->plan.a, &waits, err));
        if (waits) TRY(wait_for(job, instant, err));
        *out_waited |= waits;
    }
    return PARKA_OK;
}

/* Whether the plan is still right: no commit that it saw was undone, and none of its strays has found an owner.
 * Later commits do not matter, since they were made from slices that are free of the rows. */
static bool plan_is_still_valid(const erase_plan *plan, const tl_timeline *now) {
    const tl_timeline *seen = &plan->state->timeline;
    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        const tl_instant *still = instant->commit ? tl_find_write(now, instant->requested) : NULL;
        if (instant->commit && (still ? !still->completed : instant->file_name != NULL)) return false;
    }
    for (const erase_file *file = plan->files; file < plan->files + plan->num_files; file++) {
        const char *time = file->file->instant;
        if (file->goes && !file->file_group && !tl_find_write(seen, time) && tl_find_write(now, time)) return false;
    }
    return !tl_has_pending(now, ACTION_CLEAN) && !tl_is_restoring(now);
}

static parka_status remove_files(erasure *job, bool *out_removed, parka_error *err) {
    file_listing files;
    locked_table locked;
    parka_status rc;

    TRY(note_files(job, &files, err));
    TRY_DONE(locked_table_enter(job->run.table, &job->run.settings, NULL, &locked, err));
    TRY_DONE(locked_table_refresh(&locked, true, err));
    if (!(*out_removed = plan_is_still_valid(&job->plan, &locked.state->timeline))) goto done;

    TRY_DONE(erase_find_keepers(&job->plan, locked.state, &job->a, &job->obstacles, err));
    TRY_DONE(refuse_obstacles(job, err));
    TRY_DONE(recover_dead(&locked, false, NULL, err)); /* For the scratch files of dead drivers. */
    TRY_DONE(erase_tombstones(locked.state, &job->subjects, true, &job->tombstones, err));
    if (files.count) rc = clean_listed(&job->run, &locked, &files, erase_whole_from(&job->plan), err);

done:
    locked_table_leave(&locked);
    return rc;
}

/* The metadata table's old files may have keys and bounds of rows that no data file has any more. No search could
 * rule that out, so it is always rebuilt. */
static parka_status renew_metadata(erasure *job, parka_error *err) {
    locked_table locked;
    parka_status rc = locked_table_enter(job->run.table, &job->run.settings, NULL, &locked, err);
    if (!rc) rc = mdt_purge(&locked, err);
    locked_table_leave(&locked);
    return rc;
}

/* Takes the next step that the plan calls for: waiting, the delete, or removing the files. */
static parka_status take_round(erasure *job, bool *out_done, parka_error *err) {
    const tl_timeline *timeline = &job->plan.state->timeline;
    tl_file_group_ids renewed;
    bool waited;
    TRY(refuse_obstacles(job, err));
    if (!*job->waits_until.text && timeline->count)
        *stpncpy(job->waits_until.text, timeline->at[timeline->count - 1].requested, sizeof job->waits_until.text - 1) =
            0;

    TRY(list_renewed(&job->plan, &renewed, err));
    TRY(wait_for_others(job, !renewed.count, &waited, err));
    if (waited) return PARKA_OK;
    return renewed.count ? delete_and_renew(job, &renewed, err) : remove_files(job, out_done, err);
}

static parka_status report_dry_run(erasure *job, parka_error *err) {
    file_listing files;
    for (size_t i = 0; i < job->plan.view.count; i++) job->rows += job->plan.file_groups[i].matches;
    TRY(note_files(job, &files, err));
    return erase_tombstones(job->plan.state, &job->subjects, false, &job->tombstones, err);
}

static parka_status erase(erasure *job, parka_error *err) {
    bool done = false;
    for (int round = 0; !done; round++) {
        if (round == MOST_ROUNDS)
            return err_set(err, PARKA_CONFLICT, "other processes kept changing the files, or writing rows that match");

        parka_status rc = plan_again(job, err);
        bool lost_a_race = rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED;

        /* What fails in every round is no race, so the last round reports its own cause. */
        if (lost_a_race && round + 1 < MOST_ROUNDS) continue;
        if (rc) return rc;
        if (job->run.options.dry_run) return report_dry_run(job, err);
        TRY(take_round(job, &done, err));
    }

    file_cache_drop_all(job->run.env->files);
    TRY(key_cache_remove_all(job->run.env, err));
    TRY(store_remove_tree(job->run.env->store, HOP_GROUPS_FOLDER, job->run.env->mem, err));
    return renew_metadata(job, err);
}

parka_status erase_rows(parka_table *table, const char *filter, const parka_erase_options *options, buf *report,
                        parka_error *err) {
    mem_pool *mem = table->env.mem;
    erasure job = {.filter = filter,
                   .subjects = {.keys.mem = mem, .places.items.mem = mem},
                   .a.mem = mem,
                   .obstacles.mem = mem,
                   .remains.mem = mem};
    tbl_state *state = NULL;

    job.run.steps = &service_local_steps;
    job.run.is_erasure = true;
    job.run.options = (parka_service_options){
        .dry_run = options->dry_run, .progress = options->progress, .progress_data = options->progress_data};

    parka_status rc = service_open_run(table, &job.run, &state, err);
    if (!rc) rc = erase(&job, err);
    if (!rc) rc = service_end_run(&job.run, err);
    if (!rc) rc = print_report(&job, report, err);
    else if (*job.instant.text)
        err_prefix(err, rc, "the commit %s deleted the rows, but not all their bytes are gone, so erase again",
                   job.instant.text);

    erase_plan_clear(&job.plan);
    tbl_state_release(state);
    erase_subjects_clear(&job.subjects);
    buf_clear(&job.run.report);
    VEC_CLEAR(&job.obstacles);
    VEC_CLEAR(&job.remains);
    arena_clear(&job.a);
    return rc;
}
