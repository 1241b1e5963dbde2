#include "commit/v6_logs.h"

#include "format/log/block.h"
#include "table/timeline/pending_services.h"

#define RUN_NUMBERS 1000000 /* Six digits. */

/* A plan that has gone since the state was read lists no file groups. But its compaction may have completed and been
 * archived, and a log that then joined the old slice would never be read. */
static parka_status check_plan_is_there(const tbl_state *state, const tl_instant *compaction, parka_error *err) {
    json_t *plan = NULL;
    parka_status rc = tl_read_body(state->env, &state->config, compaction, ".requested", &plan, err);
    json_decref(plan);
    if (rc != PARKA_NOT_FOUND) return rc;
    return err_set(err, PARKA_CONFLICT, "the compaction %s ended during the write", compaction->requested);
}

/* Gives the instant that the slice's next log has to bear. That is a pending compaction's, if there is one, since its
 * plan has begun a new slice. */
static parka_status find_open_slice(const tbl_state *state, const view_slice *slice, arena *a, const char **out,
                                    parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    *out = view_slice_instant(slice);
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        tl_file_group_ids file_groups;
        if (instant->completed || instant->action != ACTION_COMPACTION || strcmp(instant->requested, *out) <= 0)
            continue;
        TRY(pending_groups(state, ACTION_COMPACTION, instant->requested, a, &file_groups, err));
        if (!file_groups.count) TRY(check_plan_is_there(state, instant, err));
        if (tl_file_groups_have(&file_groups, slice->group->partition, slice->group->file_id))
            *out = instant->requested;
    }
    return PARKA_OK;
}

/* Two runs of one task need two names, so the token's last number gets six more digits. */
static parka_status name_for_run(const tbl_state *state, const view_slice *slice, arena *a, const char **out_name,
                                 const char **out_slice_instant, parka_error *err) {
    util_clock *clock = state->env->clock;
    if (!slice->next_log)
        return err_set(err, PARKA_UNSUPPORTED, "before table version 8, only a write's logs can be a task's");
    *out_slice_instant = slice->next_log_slice;
    *out_name = arena_printf(a, "%s%06u", slice->next_log, (unsigned)(clock->random(clock) % RUN_NUMBERS));
    return *out_name ? PARKA_OK : err_memory(err);
}

parka_status v6_log_name(const tbl_state *state, const view_slice *slice, const char *instant, arena *a,
                         const char **out_name, const char **out_slice_instant, parka_error *err) {
    const view_file_group *file_group = slice->group;
    uint32_t last = 0;
    if (state->is_task_state) return name_for_run(state, slice, a, out_name, out_slice_instant, err);
    TRY(find_open_slice(state, slice, a, out_slice_instant, err));
    for (const view_file *log = file_group->logs; log < file_group->changes + file_group->num_changes; log++) {
        if (!strcmp(log->instant, *out_slice_instant)) last = MAX(last, log->number);
    }
    *out_name = file_name_of_v6_log(a, file_group->file_id, *out_slice_instant, last + 1, instant);
    return *out_name ? PARKA_OK : err_memory(err);
}

static const char *find_among(text_list instants, span time) {
    for (size_t i = 0; i < instants.count; i++) {
        if (span_is(time, instants.at[i])) return instants.at[i];
    }
    return NULL;
}

static parka_status find_in_blocks(span bytes, const char *key, text_list instants, const char **out,
                                   parka_error *err) {
    bool has_others = false;
    for (uint64_t offset = 0; offset < bytes.size;) {
        log_block block;
        TRY(log_block_next(bytes, &offset, &block, err));
        span time = block.header[LOG_KEY_INSTANT];
        if (!time.size) continue;
        *out = text_or(find_among(instants, time), *out);
        has_others |= !find_among(instants, time);
    }
    if (!*out || !has_others) return PARKA_OK;
    return err_set(err, PARKA_UNSUPPORTED,
                   "undoing %s is not supported, since other commits have appended to its log %s; let Spark undo it",
                   *out, key);
}

parka_status v6_log_owner(const tbl_env *env, const listed_file *log, text_list instants, const char **out,
                          parka_error *err) {
    arena a = {.mem = env->mem};
    buf bytes = {.mem = env->mem};
    const char *key = store_join(&a, log->partition, log->name);
    *out = find_among(instants, span_of_text(file_name_writer(log->name).text));
    parka_status rc = key ? store_read(env->store, key, &bytes, err) : err_memory(err);
    if (!rc) rc = find_in_blocks(buf_span(&bytes), key, instants, out, err);
    buf_clear(&bytes);
    arena_clear(&a);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc; /* A marked file need not exist. */
}

static bool names_a_file_for(const tl_commit *commit, const char *instant) {
    for (size_t i = 0; i < commit->num_stats; i++) {
        if (span_is(file_name_parse(text_or(commit->stats[i].name, "")).instant, instant)) return true;
    }
    return false;
}

parka_status v6_logs_check_plan_unused(const tbl_state *state, const tl_instant *compaction, parka_error *err) {
    for (const tl_instant *later = compaction + 1; later < state->timeline.at + state->timeline.count; later++) {
        if (later->action != ACTION_DELTA_COMMIT ||
            (later->commit && !names_a_file_for(later->commit, compaction->requested)))
            continue;
        return err_set(err, PARKA_BAD_INPUT,
                       "the deltacommit %s rests on the compaction %s, as it does in table version %d; run the "
                       "compaction instead",
                       later->requested, compaction->requested, state->config.version);
    }
    return PARKA_OK;
}
