#include "service/erase/erase.h"

#include <inttypes.h>

#include "commit/metadata/purge.h"
#include "commit/recover.h"
#include "metadata/layout.h"
#include "read/slice/merge.h"
#include "service/erase/plan.h"
#include "service/retain/clean.h"
#include "service/service.h"
#include "table/checkpoint/staged_files.h"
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
    buf obstacles, remains; /* Of sentences. */
    bool has_metadata;
} erasure;

/* ---- The report ---- */

static parka_status add_remains(erasure *e, const char *sentence, parka_error *err) {
    BUF_PUSH(&e->remains, sentence);
    return sentence ? buf_status(&e->remains, err) : err_memory(err);
}

/* A partition's name is made of its rows' values, and every commit that wrote to it has that name. */
static parka_status note_if_emptied(erasure *e, const view_group *first, size_t count, parka_error *err) {
    const erase_plan *plan = &e->plan;
    size_t from = (size_t)(first - plan->view.at);
    const erase_group *last = &plan->groups[from + count - 1];
    bool is_affected = false;
    for (size_t i = plan->groups[from].first_file; i < last->first_file + last->num_files; i++)
        is_affected |= plan->files[i].goes;
    if (!is_affected || !*first->partition) return PARKA_OK;

    for (size_t i = from; i < from + count; i++) {
        uint64_t rows = 0;
        if (view_slice_exists(&plan->live[i])) TRY(merge_count_rows(&plan->context, &plan->live[i], &rows, err));
        if (rows > plan->groups[i].matches) return PARKA_OK;
    }
    return add_remains(e,
                       arena_printf(&e->a,
                                    "the partition '%s' is left without rows, and its name stays in its folder "
                                    "and on the timeline",
                                    first->partition),
                       err);
}

/* Its records are raw text, of which the filter says nothing. A place that cannot be looked at has none of ours. */
static parka_status note_quarantine(erasure *e, parka_error *err) {
    const parka_table *table = e->run.table;
    const char *uri = arena_printf(&e->a, "%s_quarantine", table->env.store->uri);
    store *beside = NULL;
    io_input *in = NULL;
    if (!uri) return err_memory(err);

    parka_status rc = store_new(e->a.mem, uri, table->storage_options.at, table->storage_options.count, &beside, NULL);
    if (!rc) rc = beside->ops->open(beside, CONFIG_FILE, &in, NULL);
    io_close(in);
    store_free(beside);
    if (rc) return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
    return add_remains(e,
                       arena_printf(&e->a,
                                    "the quarantine %s was not searched: erase from it too, by a filter on its "
                                    "columns `record` and `key`",
                                    uri),
                       err);
}

static parka_status note_undelivered(erasure *e, parka_error *err) {
    store *s = e->run.env->store;
    store_listing folders, files;
    TRY(s->ops->list(s, STAGED_FILES_FOLDER, false, &e->a, &folders, err));
    for (size_t i = 0; i < folders.count; i++) {
        const char *folder = store_join(&e->a, STAGED_FILES_FOLDER, folders.at[i].name);
        if (!folders.at[i].is_folder) continue;
        TRY(folder ? s->ops->list(s, folder, false, &e->a, &files, err) : err_memory(err));

        bool has_records = false;
        for (size_t j = 0; j < files.count; j++) has_records |= text_ends(files.at[j].name, STAGED_SUFFIX);
        if (!has_records) continue;
        TRY(add_remains(e,
                        arena_printf(&e->a,
                                     "%s has bad records on their way to a quarantine: run that ingest again, and then "
                                     "erase from its quarantine",
                                     folder),
                        err));
    }
    return PARKA_OK;
}

static parka_status note_copies(erasure *e, parka_error *err) {
    for (const erase_file *own = e->plan.files; own < e->plan.files + e->plan.num_files; own++) {
        if (!own->is_spared) continue;
        const char *path = store_join(&e->a, own->file->partition, own->file->name);
        if (!path) return err_memory(err);
        TRY(add_remains(
            e, arena_printf(&e->a, "%s is a copy that no writer made, and may hold the rows: delete it yourself", path),
            err));
    }
    return PARKA_OK;
}

/* What only the first plan can say, since later ones come after the delete. */
static parka_status note_rows(erasure *e, parka_error *err) {
    const erase_plan *plan = &e->plan;
    e->kept_rows = 0;
    for (size_t i = 0; i < plan->survivors.num_settled; i++)
        e->kept_rows += erase_key_set_has(&e->subjects.places, BUF_ITEMS(&plan->survivors.items, erase_key)[i]);

    e->remains.size = 0;
    TRY(note_copies(e, err));
    for (size_t i = 0, count; i < plan->view.count; i += count) {
        const view_group *first;
        count = view_partition(&plan->view, plan->view.at[i].partition, &first);
        TRY(note_if_emptied(e, first, count, err));
    }
    TRY(note_undelivered(e, err));
    return note_quarantine(e, err);
}

static parka_status list_going(const erase_plan *plan, arena *a, file_listing *out, parka_error *err) {
    listed_files files = {.mem = a->mem};
    for (const erase_file *own = plan->files; own < plan->files + plan->num_files; own++) {
        const view_file *file = own->file;
        listed_file listed = {file->partition, file->name, file->size, file_name_parse(file->name)};
        if (own->goes) VEC_PUSH(&files, listed);
    }
    return tbl_adopt_files(a, &files, PARKA_OK, out, err);
}

static parka_status note_files(erasure *e, file_listing *out, parka_error *err) {
    TRY(list_going(&e->plan, &e->plan.a, out, err));
    e->file_groups = tbl_files_groups(out);
    e->files = out->count;
    e->bytes = tbl_files_bytes(out);
    return erase_ended_commits(&e->plan, &e->a, &e->ended, err);
}

static text_list list_of(const buf *sentences) {
    return (text_list){BUF_COUNT(sentences, const char *), BUF_ITEMS(sentences, const char *)};
}

static parka_status print_report(const erasure *e, buf *out, parka_error *err) {
    json_t *json = json_object();
    json = json_with_member(json, "instant", json_of_text(*e->instant.text ? e->instant.text : NULL));
    json = json_with_member(json, "rows", json_of_count((int64_t)e->rows));
    json = json_with_member(json, "kept_rows", json_of_count((int64_t)e->kept_rows));
    json = json_with_member(json, "tombstones", json_of_count((int64_t)e->tombstones));
    json = json_with_member(json, "file_groups", json_of_count((int64_t)e->file_groups));
    json = json_with_member(json, "files", json_of_count((int64_t)e->files));
    json = json_with_member(json, "bytes", json_of_count((int64_t)e->bytes));
    json = json_with_member(json, "metadata_table", json_boolean(e->has_metadata));
    json = json_with_member(json, "ended_commits", json_of_texts(e->ended));
    json = json_with_member(json, "obstacles", json_of_texts(list_of(&e->obstacles)));
    json = json_with_member(json, "remains", json_of_texts(list_of(&e->remains)));
    return json_print_new(json, out, err);
}

static parka_status refuse_obstacles(const erasure *e, parka_error *err) {
    text_list sentences = list_of(&e->obstacles);
    if (!sentences.count) return PARKA_OK;

    buf joined = {.mem = e->a.mem};
    for (size_t i = 0; i < sentences.count; i++) buf_printf(&joined, "%s%s", i ? "; " : "", sentences.at[i]);
    const char *text = buf_text(&joined);
    parka_status rc = joined.failed ? err_memory(err) : err_set(err, PARKA_BAD_INPUT, "cannot erase: %s", text);
    buf_clear(&joined);
    return rc;
}

/* ---- The steps ---- */

static parka_status plan_again(erasure *e, parka_error *err) {
    erase_plan_clear(&e->plan);
    e->obstacles.size = 0;
    TRY(erase_plan_make(&e->run, e->filter, &e->subjects, &e->plan, err));
    e->has_metadata = mdt_listed(&e->plan.state->config);
    if (!*e->instant.text) TRY(note_rows(e, err));
    TRY(erase_find_keepers(&e->plan, e->plan.state, &e->a, &e->obstacles, err));
    return erase_find_stalled(&e->plan, &e->a, &e->obstacles, err);
}

static parka_status list_renewed(erase_plan *plan, tl_group_ids *out, parka_error *err) {
    *out = (tl_group_ids){0};
    TRY(ARENA_NEW(&plan->a, out->at, plan->view.count + 1, err));
    for (size_t i = 0; i < plan->view.count; i++) {
        const view_group *group = &plan->view.at[i];
        if (plan->groups[i].is_renewed) out->at[out->count++] = (tl_group_id){group->partition, group->file_id};
    }
    return PARKA_OK;
}

static parka_status delete_and_renew(erasure *e, const tl_group_ids *renewed, parka_error *err) {
    parka_write_options options = {.progress = e->run.options.progress, .progress_data = e->run.options.progress_data};
    parka_commit commit;
    TRY(write_delete_renewing(e->run.table, e->filter, renewed, &options, &commit, err));
    e->rows += (uint64_t)commit.num_deletes;
    memcpy(e->instant.text, commit.requested_time, sizeof e->instant.text);
    memcpy(e->waits_until.text, commit.completion_time, sizeof e->waits_until.text);
    return PARKA_OK;
}

static parka_status wait_for(erasure *e, const tl_instant *pending, parka_error *err) {
    const tbl_env *env = e->run.env;
    const parka_service_options *options = &e->run.options;
    progress_meter progress = progress_start(options->progress, options->progress_data, "committing", ERASE_CANCELLED);
    for (uint64_t waited_ms = 0;; waited_ms += WAIT_STEP_MS) {
        bool is_pending;
        TRY(service_finish_pending(&e->run, pending->action, err));
        TRY(erase_is_still_pending(&e->plan, pending, &is_pending, err));
        if (!is_pending) return PARKA_OK;

        if (waited_ms >= e->run.settings.lock.wait_ms) {
            return err_set(err, PARKA_CONFLICT, "the %s %s, which may have read the rows, has not finished in time",
                           tl_instant_action_name(pending), pending->requested);
        }
        TRY(progress_poll_now(&progress, err));
        env->clock->sleep_us(env->clock, (int64_t)WAIT_STEP_MS * 1000);
    }
}

/* A write that began before the delete may hold a copy of the rows until it loses its conflict with that commit. With
 * `all` false this waits only for what would make the delete fail, or the plan untrue. */
static parka_status wait_for_others(erasure *e, bool all, bool *out_waited, parka_error *err) {
    const tl_timeline *timeline = &e->plan.state->timeline;
    *out_waited = false;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        bool waits = instant->action == ACTION_CLEAN || tl_action_undoes(instant->action);
        if (instant->completed) continue;
        if (!waits && all && strcmp(instant->requested, e->waits_until.text) <= 0)
            TRY(erase_meets_pending(&e->plan, instant, &e->plan.a, &waits, err));
        if (waits) TRY(wait_for(e, instant, err));
        *out_waited |= waits;
    }
    return PARKA_OK;
}

/* Later commits do not matter, since they were made from slices that are free of the rows. */
static bool plan_still_holds(const erase_plan *plan, const tl_timeline *now) {
    const tl_timeline *seen = &plan->state->timeline;
    for (const tl_instant *instant = seen->at; instant < seen->at + seen->count; instant++) {
        const tl_instant *still = instant->commit ? tl_find_write(now, instant->requested) : NULL;
        if (instant->commit && (still ? !still->completed : instant->file_name != NULL)) return false;
    }
    for (const erase_file *file = plan->files; file < plan->files + plan->num_files; file++) {
        const char *time = file->file->instant;
        if (file->goes && !file->group && !tl_find_write(seen, time) && tl_find_write(now, time)) return false;
    }
    return !tl_has_pending(now, ACTION_CLEAN) && !tl_is_restoring(now);
}

static parka_status remove_files(erasure *e, bool *out_removed, parka_error *err) {
    file_listing files;
    locked_table locked;
    parka_status rc;
    TRY(note_files(e, &files, err));
    TRY_DONE(locked_table_enter(e->run.table, &e->run.settings, NULL, &locked, err));
    TRY_DONE(locked_table_refresh(&locked, true, err));
    if (!(*out_removed = plan_still_holds(&e->plan, &locked.state->timeline))) goto done;

    TRY_DONE(erase_find_keepers(&e->plan, locked.state, &e->a, &e->obstacles, err));
    TRY_DONE(refuse_obstacles(e, err));
    TRY_DONE(recover_dead(&locked, false, NULL, err)); /* For the scratch files of dead drivers. */
    TRY_DONE(erase_tombstones(locked.state, &e->subjects, true, &e->tombstones, err));
    if (files.count) rc = clean_listed(&e->run, &locked, &files, erase_whole_from(&e->plan), err);
done:
    locked_table_leave(&locked);
    return rc;
}

/* Its old files may hold keys and bounds of rows that no data file has any more, so no search could spare this. */
static parka_status renew_metadata(erasure *e, parka_error *err) {
    locked_table locked;
    parka_status rc = locked_table_enter(e->run.table, &e->run.settings, NULL, &locked, err);
    if (!rc) rc = mdt_purge(&locked, err);
    locked_table_leave(&locked);
    return rc;
}

static parka_status take_round(erasure *e, bool *out_done, parka_error *err) {
    const tl_timeline *timeline = &e->plan.state->timeline;
    tl_group_ids renewed;
    bool waited;
    TRY(refuse_obstacles(e, err));
    if (!*e->waits_until.text && timeline->count)
        *stpncpy(e->waits_until.text, timeline->at[timeline->count - 1].requested, sizeof e->waits_until.text - 1) = 0;

    TRY(list_renewed(&e->plan, &renewed, err));
    TRY(wait_for_others(e, !renewed.count, &waited, err));
    if (waited) return PARKA_OK;
    return renewed.count ? delete_and_renew(e, &renewed, err) : remove_files(e, out_done, err);
}

static parka_status foresee(erasure *e, parka_error *err) {
    file_listing files;
    for (size_t i = 0; i < e->plan.view.count; i++) e->rows += e->plan.groups[i].matches;
    TRY(note_files(e, &files, err));
    return erase_tombstones(e->plan.state, &e->subjects, false, &e->tombstones, err);
}

static parka_status erase(erasure *e, parka_error *err) {
    bool done = false;
    for (int round = 0; !done; round++) {
        if (round == MOST_ROUNDS)
            return err_set(err, PARKA_CONFLICT, "other processes kept changing the files, or writing rows that match");

        parka_status rc = plan_again(e, err);
        bool lost_a_race = rc == PARKA_CONFLICT || rc == PARKA_HISTORY_CLEANED;
        if (lost_a_race && round + 1 < MOST_ROUNDS)
            continue; /* What fails every time is no race, and names its cause. */
        if (rc) return rc;
        if (e->run.options.dry_run) return foresee(e, err);
        TRY(take_round(e, &done, err));
    }
    return renew_metadata(e, err);
}

parka_status erase_rows(parka_table *table, const char *filter, const parka_erase_options *options, buf *report,
                        parka_error *err) {
    mem_pool *mem = table->env.mem;
    erasure e = {.filter = filter,
                 .subjects = {.keys.mem = mem, .places.items.mem = mem},
                 .a.mem = mem,
                 .obstacles.mem = mem,
                 .remains.mem = mem};
    tbl_state *state = NULL;
    e.run.steps = &service_local_steps;
    e.run.is_erasure = true;
    e.run.options = (parka_service_options){
        .dry_run = options->dry_run, .progress = options->progress, .progress_data = options->progress_data};

    parka_status rc = service_open_run(table, &e.run, &state, err);
    if (!rc) rc = erase(&e, err);
    if (!rc) rc = service_end_run(&e.run, err);
    if (!rc) rc = print_report(&e, report, err);
    else if (*e.instant.text)
        err_prefix(err, rc, "the commit %s deleted the rows, but not all their bytes are gone, so erase again",
                   e.instant.text);

    erase_plan_clear(&e.plan);
    tbl_state_release(state);
    erase_subjects_clear(&e.subjects);
    buf_clear(&e.run.report);
    buf_clear(&e.obstacles);
    buf_clear(&e.remains);
    arena_clear(&e.a);
    return rc;
}
