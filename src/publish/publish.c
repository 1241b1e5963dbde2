#include "publish/publish.h"

#include <stdio.h>

#include "publish/catalog_sync.h"
#include "publish/columns.h"
#include "publish/commit_files.h"
#include "publish/formats.h"
#include "publish/history.h"
#include "publish/lag.h"

#define MOST_ATTEMPTS 20

/* What lasts through all attempts. */
typedef struct {
    parka_table *table;
    const tbl_env *env;
    const publish_request *request;
    wait_policy lock_policy;
    store_lease *lock;       /* NULL unless it is held. */
    uint64_t inexact_fields; /* That an attempt found. */
    pub_formats displaced;   /* Another file stands where their last commit file belongs. */
    char warning[sizeof((parka_error *)NULL)->message];
} publisher;

typedef struct {
    publisher *publisher;
    arena a;
    pub_head head, next;
    tbl_state *state;
    pub_lag lag;
    pub_formats starting; /* Those that begin with this version. */
    parka_error refusal;  /* Why a chosen format is left out, if one is. */
    pub_formats damaged;  /* Those whose files another engine has deleted. */

    tbl_schema table_schema;
    tbl_keys keys;
    read_context reading;
    side_layout layout;
    pub_contents contents;
    pub_version version;
    text_list listed;  /* The side files on storage, if the version ends earlier ones. */
    text_list written; /* The side files that only this version names. */
    bool is_published, must_repeat, catalog_lags;
} attempt;

static parka_status take_lock(publisher *p, parka_error *err) {
    return p->lock ? PARKA_OK : tbl_lock(p->env, p->lock_policy, &p->lock, err);
}

static void release_lock(publisher *p) {
    if (p->lock) p->lock->release(p->lock);
    p->lock = NULL;
}

/* ---- Reading ---- */

/* Without a head that can be read, the views start anew. They lose only their history. */
static parka_status load_sound_head(const tbl_env *env, arena *a, pub_head *out, parka_error *err) {
    parka_status rc = pub_head_load(env, a, out, err);
    return rc == PARKA_CORRUPT ? PARKA_OK : rc;
}

static parka_status read_head(attempt *t, parka_error *err) {
    publisher *p = t->publisher;
    pub_formats unfinished;
    TRY(load_sound_head(p->env, &t->a, &t->head, err));
    TRY(pub_find_unfinished(p->env, &t->head, &unfinished, err));
    if (!unfinished) return PARKA_OK;
    if (p->lock) return pub_write_commit_files(p->env, &t->head, unfinished, &p->displaced, err);

    TRY(take_lock(p, err)); /* Another publisher may be about to write them. */
    return read_head(t, err);
}

/* The table may have been moved to where a view would be misread. The choice stays, so the view returns with it. */
static void leave_out_refused_formats(attempt *t) {
    t->next.formats &= ~pub_refused_at(t->next.formats, &t->state->config, t->next.uri, &t->refusal);
    if (t->refusal.code) (void)err_wrap(&t->refusal, t->refusal.code, "a view is withdrawn");
}

static parka_status read_table(attempt *t, parka_error *err) {
    TRY(read_head(t, err));
    TRY(tbl_state_load(t->publisher->table, false, &t->state, err));
    t->lag = pub_lag_of(&t->head, &t->state->timeline);
    t->next = t->head;
    t->next.number++;
    t->next.inexact_fields |= t->publisher->inexact_fields;
    TRY(pub_formats_stored(&t->state->config, &t->next.formats, err));
    TRY(pub_table_uri(t->publisher->env, &t->a, &t->next.uri, err));
    leave_out_refused_formats(t);
    return PARKA_OK;
}

/* A format that no other engine commits to was displaced only if its files are not what the head says. */
static void find_starting_formats(attempt *t) {
    t->starting = t->next.formats & ~t->head.formats;
    PUB_FOR_EACH(id, t->publisher->displaced & t->next.formats) {
        if (!pub_format_of(id)->find_foreign_commit) t->starting |= PUB_BIT(id);
    }
}

static parka_status find_oldest_number(attempt *t, parka_error *err) {
    const publish_request *request = t->publisher->request;
    const pub_head *head = &t->head;
    uint64_t *oldest = &t->next.oldest_number;
    if (!head->number || request->forgets_history) *oldest = t->next.number;
    if (*oldest == t->next.number || !request->horizon) return PARKA_OK;

    pub_catalog_position catalog = {0};
    TRY(pub_history_find_oldest(t->state->env, &head->history, head->oldest_number, head->number, request->horizon,
                                &t->a, oldest, err));
    if (head->formats & PUB_BIT(PUB_ICEBERG) && props_get(&t->state->config.props, PROP_PUBLISH_CATALOG))
        TRY(pub_catalog_position_load(t->state, head, &t->a, &catalog, err));
    if (catalog.number) *oldest = MAX(MIN(*oldest, catalog.number), head->oldest_number);
    return PARKA_OK;
}

/* Whether a version is due even if no file group turns out to have changed. */
static parka_status is_version_due(attempt *t, bool *out, parka_error *err) {
    const pub_head *head = &t->head, *next = &t->next;
    *out = !head->number || !pub_lag_is_none(t->lag) || next->formats != head->formats || t->publisher->displaced ||
           next->oldest_number != head->oldest_number || strcmp(next->uri, head->uri) != 0;
    *out |= t->damaged || (head->untold_warning && t->publisher->request->warning);

    const char *foreign = NULL;
    if (!*out) TRY(pub_find_foreign_commit(t->state->env, head, &t->a, &foreign, err));
    *out |= foreign != NULL;
    return PARKA_OK;
}

/* ---- Preparing a version ---- */

static parka_status begin_version(attempt *t, parka_error *err) {
    const tbl_env *env = t->publisher->env;
    const tbl_config *config = &t->state->config;
    pub_head *next = &t->next;
    tbl_settings settings;
    TRY(options_settle(&t->publisher->table->options, config, &settings, err));
    TRY(schema_load(t->state, TL_NOW, &t->a, &t->table_schema, err));
    TRY(keys_bind(config, &t->table_schema, &t->a, &t->keys, err));
    t->reading = (read_context){.env = env, .state = t->state, .schema = &t->table_schema, .keys = &t->keys};
    TRY(pub_schema_make(config, &t->table_schema, next->formats, next->inexact_fields, &t->a, &next->schema, err));
    TRY(side_layout_init(&t->reading, &next->schema, &settings.parquet, &t->a, &t->layout, err));

    TRY(pub_lag_reset(next, &t->state->timeline, &t->a, err));
    if (!next->lineage && !(next->lineage = pub_new_uuid(env, &t->a))) return err_memory(err);
    int64_t now_ms = env->clock->now_ms(env->clock);
    next->published_ms = MAX(now_ms, t->head.published_ms + 1);
    t->version = (pub_version){
        .env = env,
        .state = t->state,
        .options = &t->publisher->table->options,
        .a = &t->a,
        .number = next->number,
        .published_ms = next->published_ms,
        .requested = next->requested,
        .completed = next->completed,
        .schema = next->schema,
        .schema_before = t->head.number ? &t->head.schema : NULL,
        .damaged = t->damaged,
        .oldest_number = next->oldest_number,
        .forgets_history = t->publisher->request->forgets_history,
    };
    return PARKA_OK;
}

/* The last of the commits that the head shows which are still there. */
static const char *last_kept_completion(const attempt *t) {
    const char *last = "";
    for (size_t i = 0; i < t->head.commits.count; i++) {
        const tl_instant *instant = tl_find_write(&t->state->timeline, t->head.commits.at[i]);
        if (instant && instant->commit && strcmp(instant->completed, last) > 0) last = instant->completed;
    }
    return last;
}

static parka_status find_contents(attempt *t, parka_error *err) {
    const pub_head *head = &t->head;
    pub_head *next = &t->next;
    pub_schema_change change = head->number ? pub_schema_compare(&head->schema, &next->schema) : PUB_SCHEMA_ALTERED;
    /* A new column may have the name of a dropped one, which published files still hold. */
    if (change == PUB_SCHEMA_GREW && t->table_schema.history && next->schema.reuses_names) change = PUB_SCHEMA_ALTERED;
    t->version.schema_has_changed = change != PUB_SCHEMA_SAME;
    if (t->lag.has_discarded_commits) t->version.discarded_after = last_kept_completion(t);

    bool describes_anew = change == PUB_SCHEMA_ALTERED || t->starting || t->damaged || next->formats != head->formats ||
                          strcmp(next->uri, head->uri) != 0;
    t->contents = (pub_contents){
        .head = head, .files = {&t->layout, &next->schema, next->formats, NULL}, .describes_anew = describes_anew};
    t->contents.logs_may_have_changed =
        tbl_logs_name_slices(&t->state->config) &&
        (t->lag.has_foreign_commits || t->lag.has_discarded_commits || t->lag.is_unaccounted);
    if (!describes_anew && !t->lag.has_discarded_commits && !t->lag.is_unaccounted &&
        !t->publisher->request->is_thorough) {
        tl_file_group_ids *touched;
        TRY(ARENA_NEW(&t->a, touched, 1, err));
        TRY(pub_lag_file_groups(head, &t->state->timeline, &t->a, touched, err));
        t->contents.touched = touched;
    }
    TRY(pub_contents_find(&t->contents, &t->version, err));

    next->num_segments = t->version.num_segments;
    next->segments = t->version.segments;
    if (t->version.schema_has_changed) next->schema_number = next->number;
    if (describes_anew || t->contents.partitions_may_differ) next->partitions_number = next->number;
    if (!head->number || next->formats != head->formats) next->formats_number = next->number;
    return PARKA_OK;
}

static parka_status prepare_formats(attempt *t, parka_error *err) {
    pub_head *next = &t->next;
    for (pub_format_id id = 0; id < PUB_FORMATS; id++) {
        bool goes_on = next->formats & ~t->starting & PUB_BIT(id);
        next->commits_of[id] = (pub_commit){.num_files = 0};
        if (goes_on) next->commits_of[id].memo = t->head.commits_of[id].memo;
    }
    PUB_FOR_EACH(id, next->formats) {
        TRY(pub_format_of(id)->prepare(&t->version, &next->commits_of[id], err));
        next->untold_warning = text_or(next->commits_of[id].warning, next->untold_warning);
    }
    return PARKA_OK;
}

static parka_status store_segment(void *self, size_t index, parka_error *err) {
    const attempt *t = self;
    const pub_segment *segment = &t->next.segments[index];
    if (!segment->has_changed || !segment->key) return PARKA_OK;
    return pub_segment_store(t->publisher->env, t->next.schema.num_partition_columns, segment, err);
}

/* The head holds a segment that is the only one, or empty. */
static parka_status store_segments(attempt *t, parka_error *err) {
    const tbl_env *env = t->publisher->env;
    for (pub_segment *segment = t->next.segments; segment < t->next.segments + t->next.num_segments; segment++) {
        if (!segment->has_changed || !segment->num_groups || t->next.num_segments == 1) continue;
        if (!(segment->key = pub_new_key(env, &t->a, PUBLISH_FOLDER, PUB_SEGMENT_SUFFIX))) return err_memory(err);
    }
    return store_for(env->store, t->next.num_segments, store_segment, t, err);
}

/* Fills `written`, and gives the side files that the last version was the last to name. */
static parka_status compare_side_files(attempt *t, text_list *out_ended, parka_error *err) {
    key_list *former = &t->contents.former_side_files, present = {.mem = t->a.mem};
    for (size_t i = 0; i < t->next.num_segments; i++) {
        if (t->next.segments[i].has_changed) pub_segment_list_side_files(&t->next.segments[i], &present);
    }
    for (size_t i = 0; i < PUB_FORMATS; i++) {
        pub_memo_list_side_files(&t->head.commits_of[i].memo, former);
        pub_memo_list_side_files(&t->next.commits_of[i].memo, &present);
    }

    PUB_FOR_EACH(id, t->head.formats) {
        if (t->next.commits_of[id].oldest_listed) VEC_PUSH(former, t->head.commits_of[id].files[0].key);
    }

    text_list before = {former->count, former->at}, after = {present.count, present.at};
    parka_status rc = former->failed || present.failed ? err_memory(err) : PARKA_OK;
    if (!rc) rc = pub_keys_without(before, after, &t->a, out_ended, err);
    if (!rc) rc = pub_keys_without(after, before, &t->a, &t->written, err);
    VEC_CLEAR(&present);
    return rc;
}

/* ---- Publishing it ---- */

static parka_status is_head_unchanged(attempt *t, bool *out, parka_error *err) {
    const tbl_env *env = t->publisher->env;
    pub_head stored;
    TRY(load_sound_head(env, &t->a, &stored, err));
    *out = stored.number == t->head.number && (!stored.number || !strcmp(stored.lineage, t->head.lineage));
    if (!*out || stored.number) return PARKA_OK;

    /* There is also no head once the user has ended the publishing. */
    tbl_config config;
    TRY(config_load(env, &t->a, &config, err));
    *out = pub_is_wanted(&config);
    return PARKA_OK;
}

static parka_status drop_formats(const tbl_env *env, pub_formats formats, parka_error *err) {
    PUB_FOR_EACH(id, formats) TRY(pub_format_of(id)->drop(env, err));
    return PARKA_OK;
}

static parka_status commit_version(attempt *t, parka_error *err) {
    publisher *p = t->publisher;
    store *s = p->env->store;
    const char *warning = t->next.untold_warning;
    bool is_unchanged;
    TRY(take_lock(p, err));
    TRY(is_head_unchanged(t, &is_unchanged, err));
    if (!is_unchanged) {
        t->must_repeat = true;
        return pub_remove_keys(p->env, t->written, err);
    }

    buf bytes = {.mem = t->a.mem};
    if (p->request->warning) t->next.untold_warning = NULL;
    pub_head_print(&t->next, &bytes);
    parka_status rc = buf_status(&bytes, err);
    /* A view that is no longer kept goes first, since nothing would tell its readers that it is stale. */
    if (!rc) rc = drop_formats(p->env, t->head.formats & ~t->next.formats, err);
    if (!rc) rc = p->lock->renew(p->lock, err);
    if (!rc) rc = s->ops->replace(s, PUB_HEAD_KEY, buf_span(&bytes), err);
    buf_clear(&bytes);
    if (rc) return rc;

    t->is_published = true;
    if (warning) (void)snprintf(p->warning, sizeof p->warning, "%s", warning);
    p->displaced = 0;
    TRY(pub_write_commit_files(p->env, &t->next, t->next.formats, &p->displaced, err));
    t->must_repeat = p->displaced;
    return PARKA_OK;
}

static parka_status end_old_versions(attempt *t, parka_error *err) {
    PUB_FOR_EACH(id, t->next.formats)
    TRY(pub_format_of(id)->expire(&t->version, t->next.commits_of[id].memo.bytes, err));
    return pub_sweep(&t->version, &t->next, t->listed, err);
}

/* Before the formats have written anything. */
static parka_status give_up(attempt *t, parka_error *err) {
    text_list ended;
    t->must_repeat = true;
    TRY(compare_side_files(t, &ended, err));
    return pub_remove_keys(t->publisher->env, t->written, err);
}

/* What is in their folders must not be another publisher's work, so the lock is held from here on. */
static parka_status clear_starting_formats(attempt *t, parka_error *err) {
    bool is_unchanged;
    TRY(take_lock(t->publisher, err));
    TRY(is_head_unchanged(t, &is_unchanged, err));
    return is_unchanged ? drop_formats(t->publisher->env, t->starting, err) : give_up(t, err);
}

static parka_status give_up_partition_columns(attempt *t, parka_error *err) {
    for (size_t i = 0; i < t->next.schema.num_partition_columns; i++) {
        if (t->contents.inexact_columns >> i & 1)
            t->publisher->inexact_fields |= UINT64_C(1)
                                            << pub_partition_field_of(&t->state->config, &t->next.schema, i);
    }
    return give_up(t, err);
}

/* Views that lack a file start anew, and lose only their history. A version for a damaged format spares the others
 * that, since it needs no side file of the last but the segments. */
static parka_status restart_if_damaged(attempt *t, parka_error *err) {
    publisher *p = t->publisher;
    text_list lost;
    bool is_unchanged;
    TRY(pub_find_lost_files(p->env, &t->head, &t->a, &lost, err));
    t->must_repeat = lost.count && (!t->damaged || text_ends(lost.at[0], PUB_SEGMENT_SUFFIX));
    if (!t->must_repeat) return PARKA_OK;
    TRY(take_lock(p, err));
    TRY(is_head_unchanged(t, &is_unchanged, err));
    return is_unchanged ? p->env->store->ops->remove(p->env->store, PUB_HEAD_KEY, true, err) : PARKA_OK;
}

static bool has_changed_segment(const pub_head *head) {
    for (size_t i = 0; i < head->num_segments; i++) {
        if (head->segments[i].has_changed) return true;
    }
    return false;
}

static parka_status make_attempt(attempt *t, parka_error *err) {
    publisher *p = t->publisher;
    bool is_due;
    TRY(read_table(t, err));
    if (!pub_is_wanted(&t->state->config)) return PARKA_OK;
    TRY(pub_find_damaged_formats(p->env, &t->head, p->request->is_thorough, &t->a, &t->damaged, NULL, err));
    if (p->request->is_thorough && t->head.number) TRY(restart_if_damaged(t, err));
    if (t->must_repeat) return PARKA_OK;

    find_starting_formats(t);
    TRY(find_oldest_number(t, err));
    TRY(is_version_due(t, &is_due, err));
    if (!is_due && !p->request->is_thorough) return PARKA_OK;
    TRY(begin_version(t, err));
    TRY(find_contents(t, err));
    if (t->contents.inexact_columns) return give_up_partition_columns(t, err);
    if (!is_due && !has_changed_segment(&t->next)) return PARKA_OK;

    pub_past_version past = {t->head.number, t->lag.since, {0}};
    bool ends_versions = t->next.oldest_number != t->head.oldest_number;
    if (t->starting) TRY(clear_starting_formats(t, err));
    if (t->must_repeat) return PARKA_OK;
    TRY(prepare_formats(t, err));
    TRY(store_segments(t, err));
    TRY(compare_side_files(t, &past.side_files, err));
    TRY(pub_history_add(p->env, &t->next, past, &t->a, err));
    if (ends_versions) TRY(pub_list_side_files(p->env, t->next.formats, &t->a, &t->listed, err));
    TRY(commit_version(t, err));
    if (!t->is_published) return PARKA_OK;

    release_lock(p);
    return ends_versions ? end_old_versions(t, err) : PARKA_OK;
}

/* A failure is no news if a service or another publisher took the files that the attempt was reading. */
static bool was_overtaken(attempt *t, parka_status rc) {
    bool is_unchanged = true;
    if (t->is_published || !t->state) return false;
    if (rc == PARKA_HISTORY_CLEANED || (rc == PARKA_CONFLICT && !t->version.segments)) return true;
    if (rc == PARKA_CORRUPT || rc == PARKA_NOT_FOUND) (void)is_head_unchanged(t, &is_unchanged, NULL);
    return !is_unchanged;
}

static parka_status follow_with_catalog(attempt *t, parka_error *err) {
    publisher *p = t->publisher;
    const char *warning = NULL;
    parka_error failure = {0}, *told = p->request->warning;
    if (props_get(&t->state->config.props, PROP_PUBLISH_CATALOG)) {
        failure.code = pub_catalog_follow(p->table, t->state, t->is_published ? &t->next : &t->head,
                                          p->request->is_thorough, &t->a, &warning, &failure);
    }
    if (failure.code == PARKA_NO_MEMORY) return err_memory(err);
    t->catalog_lags = failure.code;
    if (!told) return PARKA_OK;

    if (*p->warning) warning = p->warning;
    if (t->refusal.code) warning = t->refusal.message;
    if (failure.code) {
        err_describe(told, failure.code, "%s%sthe catalog is behind until the next write or `parka publish`: %s",
                     text_or(warning, ""), warning ? "; " : "", failure.message);
    } else if (warning) {
        err_describe(told, PARKA_CONFLICT, "%s", warning);
    }
    return PARKA_OK;
}

/* A catalog that lags lists earlier snapshots, so nothing goes until it has caught up. */
static parka_status remove_unlisted_versions(attempt *t, parka_error *err) {
    if (!t->is_published || t->catalog_lags) return PARKA_OK;
    PUB_FOR_EACH(id, t->next.formats) TRY(pub_remove_unlisted(t->publisher->env, &t->next, id, &t->a, err));
    return PARKA_OK;
}

static parka_status publish(publisher *p, parka_error *err) {
    for (int round = 1;; round++) {
        attempt t = {.publisher = p, .a.mem = p->env->mem};
        parka_status rc = make_attempt(&t, err);
        bool repeats = rc ? was_overtaken(&t, rc) : t.must_repeat;
        if (!repeats) release_lock(p);
        if (!repeats && !rc) rc = follow_with_catalog(&t, err);
        if (!repeats && !rc) rc = remove_unlisted_versions(&t, err);
        pub_contents_clear(&t.contents);
        tbl_state_release(t.state);
        arena_clear(&t.a);

        if (!repeats) return rc;
        if (round == MOST_ATTEMPTS) return rc ? rc : err_set(err, PARKA_CONFLICT, "others kept changing the views");
        if (rc) TRY(take_lock(p, err));
    }
}

parka_status publish_catch_up(parka_table *table, const publish_request *request, parka_error *err) {
    publisher p = {.table = table, .env = &table->env, .request = request, .lock_policy = request->lock};
    tbl_state *known = tbl_state_latest(table);
    tbl_settings settings;
    parka_status rc = PARKA_OK;
    if (!known || !pub_is_wanted(&known->config)) goto done;

    TRY_DONE(options_settle(&table->options, &known->config, &settings, err));
    p.lock_policy.wait_ms = settings.lock.wait_ms;
    rc = publish(&p, err);
done:
    release_lock(&p);
    tbl_state_release(known);
    return rc;
}

static void lower(tl_time *time, const char *other) {
    if (strcmp(other, time->text) < 0) (void)snprintf(time->text, sizeof time->text, "%s", other);
}

parka_status publish_lower_horizon(const tbl_state *state, arena *a, tl_time *horizon, parka_error *err) {
    pub_head head;
    pub_formats unfinished;
    pub_catalog_position catalog = {0};
    if (!state->config.is_published) return PARKA_OK;
    TRY(load_sound_head(state->env, a, &head, err));
    if (!head.number) return PARKA_OK;
    lower(horizon, pub_lag_of(&head, &state->timeline).since);

    /* After a crash, readers may still see the version before. */
    TRY(pub_find_unfinished(state->env, &head, &unfinished, err));
    if (unfinished) lower(horizon, head.history.count ? head.history.at[head.history.count - 1].superseded_at : "0");

    if (head.formats & PUB_BIT(PUB_ICEBERG) && props_get(&state->config.props, PROP_PUBLISH_CATALOG))
        TRY(pub_catalog_position_load(state, &head, a, &catalog, err));
    if (catalog.number && catalog.number != head.number) lower(horizon, catalog.completed);
    return PARKA_OK;
}
