#include "mirror/target.h"

#include "mirror/views.h"
#include "publish/choice.h"
#include "table/checkpoint/store.h"
#include "table/create.h"
#include "table/timeline/avro_models.h"
#include "util/budget.h"
#include "util/encoding/json.h"
#include "write/write.h"

#define CHECKPOINT_NAME "mirror"
#define MOST_OPEN_HANDLES 32

/* ---- Handles ---- */

static void close_target(mirror_target *target) {
    tbl_handle_release(target->handle);
    target->handle = NULL;
}

/* An open handle keeps what it has learned of its table, which makes the next commit cheaper and takes memory. */
static void close_idle_handles(mirror *m) {
    for (;;) {
        mirror_target *oldest = NULL;
        size_t count = 0;
        uint64_t pending_bytes = (uint64_t)m->spill.resident_bytes;
        for (size_t i = 0; i < 2 * m->state.tables.count; i++) {
            mirror_table *table = m->state.tables.at[i / 2];
            mirror_target *target = i % 2 ? &table->changelog : &table->copy;
            if (!target->handle || target->last_use == m->uses) continue;
            count++;
            if (!oldest || target->last_use < oldest->last_use) oldest = target;
        }

        bool lacks_memory = mem_live_bytes(mirror_mem(m)) > pending_bytes + budget_mirror_handles(mirror_mem(m));
        if (!oldest || (count < MOST_OPEN_HANDLES && !lacks_memory)) return;
        close_target(oldest);
    }
}

static parka_status open_target(mirror *m, mirror_target *target, parka_error *err) {
    target->last_use = ++m->uses;
    close_idle_handles(m);
    if (target->handle) return PARKA_OK;

    buf uri = {.mem = mirror_mem(m)};
    buf_printf(&uri, "%s/%s", m->lake, target->folder);
    const char *text = buf_text(&uri);
    parka_status rc = buf_status(&uri, err);
    if (!rc) rc = tbl_handle_new_beside(m->home, text, &m->open_options, &target->handle, err);
    if (!rc) target->handle->is_kept_open = !m->options.once;
    buf_clear(&uri);
    return rc;
}

/* ---- Looking ---- */

void target_look_clear(target_look *look) {
    checkpoint_clear(&look->stored);
    tbl_state_release(look->state);
    arena_clear(&look->a);
    tbl_handle_release(look->handle);
    *look = (target_look){0};
}

parka_status target_look_at(mirror *m, mirror_target *target, target_look *out, parka_error *err) {
    const char *text;
    *out = (target_look){.a.mem = mirror_mem(m)};
    TRY(open_target(m, target, err));
    parka_status rc = tbl_state_load(target->handle, false, &out->state, err);
    if (rc) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;

    out->handle = tbl_handle_retain(target->handle);
    out->latest = tl_latest_write(&out->state->timeline, TL_NOW);
    TRY(checkpoint_store_find(target->handle, out->state, CHECKPOINT_NAME, &out->a, &text, err));
    if (!text) return PARKA_OK;

    TRY(checkpoint_parse(text, &out->stored, err));
    if (json_hash_at(out->stored.details, "slot") == m->state.slot_id) out->position = pg_lsn_parse(out->stored.to);
    return PARKA_OK;
}

void target_note_commit(mirror_target *target, const target_look *look) {
    if (look->latest)
        (void)snprintf(target->commit, sizeof target->commit, "%s_%s", look->latest->requested,
                       look->latest->completed);
}

/* An erasure of rows that the source has deleted already makes a commit too, and that does no harm. */
static bool changes_rows(const tl_instant *instant) {
    const tl_commit *commit = instant->commit;
    if (!commit || commit->moves_rows_only) return false;
    for (const tl_write_stat *stat = commit->stats; stat < commit->stats + commit->num_stats; stat++) {
        if (!commit->by_parka || stat->num_inserts || stat->num_updates || stat->num_deletes) return true;
    }
    return commit->replaced.count > 0;
}

/* The last commit after the completion time `since` in which somebody else changed rows, or NULL. With a NULL `since`,
 * those count that came after the mirror's last. */
static const tl_instant *find_foreign_commit(const tl_timeline *timeline, const char *since) {
    const tl_instant *own = NULL, *foreign = NULL;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        if (!instant->commit || instant->being_undone || (since && strcmp(instant->completed, since) <= 0)) continue;
        bool is_own = checkpoint_store_was_set_by(instant, CHECKPOINT_NAME);
        const tl_instant **last = is_own ? &own : &foreign;
        if ((is_own || changes_rows(instant)) && (!*last || strcmp(instant->completed, (*last)->completed) > 0))
            *last = instant;
    }
    return foreign && (since || !own || strcmp(foreign->completed, own->completed) > 0) ? foreign : NULL;
}

static bool is_of_this_copy(const mirror_table *table, const target_look *look) {
    return look->position && json_hash_at(look->stored.details, "copy") == table->copy_id;
}

bool target_check_copy(mirror *m, mirror_table *table, const target_look *look) {
    mirror_target *copy = &table->copy;
    if (!look->state) {
        table_stop(m, table, "its copy at %s/%s is gone", m->lake, copy->folder);
        return false;
    }

    bool was_just_copied = table->phase == TABLE_COPYING;
    if (!is_of_this_copy(table, look) || (!was_just_copied && look->position < copy->position)) {
        table_stop(m, table, "its copy was restored to before %s, and the slot no longer has the changes since",
                   pg_lsn_format(copy->position).text);
        return false;
    }

    const char *examined = was_just_copied ? NULL : strchr(copy->commit, '_');
    const tl_instant *foreign = find_foreign_commit(&look->state->timeline, examined ? examined + 1 : NULL);
    if (foreign) {
        table_stop(m, table, "somebody else changed its copy, in the commit %s", foreign->requested);
        return false;
    }

    copy->position = look->position;
    target_note_commit(copy, look);
    return true;
}

parka_status target_inspect(mirror *m, mirror_table *table, parka_error *err) {
    bool was_open = table->copy.handle != NULL;
    target_look look;
    parka_status rc = target_look_at(m, &table->copy, &look, err);
    if (!rc) (void)target_check_copy(m, table, &look);
    target_look_clear(&look);
    if (!was_open) close_target(&table->copy);
    return table_bear_failure(m, table, rc, err);
}

static parka_status resume_copy(mirror *m, mirror_table *table, target_look *look, parka_error *err) {
    bool is_copying = table->phase == TABLE_COPYING;
    pg_lsn recorded = table->copy.position;
    if ((is_copying && !is_of_this_copy(table, look)) || !target_check_copy(m, table, look)) return PARKA_OK;

    const json_t *details = look->stored.details;
    TRY(definition_from_json(mirror_mem(m), json_object_get(details, "definition"), &table->definition, err));
    table->has_other_columns = false;
    table->copied_at = pg_lsn_parse(json_text_at(details, "copied_at"));
    if (!is_copying && recorded == look->position) table->definition->storage = table->storage;

    if (is_copying) {
        table->was_resynced = false;
        table_enter_phase(m, table, TABLE_MIRRORED, NULL);
    }
    if (m->lock) views_choose(m, &table->copy, &table->definition->schema, look);
    return PARKA_OK;
}

parka_status target_resume(mirror *m, mirror_table *table, parka_error *err) {
    bool may_take_changes = table->phase == TABLE_COPYING || table->phase == TABLE_MIRRORED || table->dropped_at;
    if (!may_take_changes || table->is_being_removed) return PARKA_OK;

    target_look look;
    parka_status rc = target_look_at(m, &table->copy, &look, err);
    if (!rc) rc = resume_copy(m, table, &look, err);
    target_look_clear(&look);
    close_target(&table->copy);

    /* A copy that is damaged is about to be replaced. */
    return rc == PARKA_CORRUPT && table->phase == TABLE_COPYING ? PARKA_OK : table_bear_failure(m, table, rc, err);
}

/* ---- Creating and removing ---- */

parka_status target_create(mirror *m, mirror_target *target, const col_field *schema, const col_set *key,
                           target_look *look, parka_error *err) {
    buf fields = {.mem = mirror_mem(m)};
    for (size_t i = 0; i < key->count; i++)
        buf_printf(&fields, "%s%s", i ? "," : "", schema->children[key->at[i]].name);

    parka_layout layout = PARKA_LAYOUT_INIT;
    if (key->count) layout.record_key = buf_text(&fields);
    if (!props_get(&target->handle->options, PROP_TYPE)) layout.table_type = PARKA_TABLE_MOR;
    parka_status rc = buf_status(&fields, err);
    if (!rc) rc = tbl_add_layout(target->handle, &layout, err);
    if (!rc) rc = tbl_create(target->handle, schema, err);
    buf_clear(&fields);

    /* The layout must not bind the handle, in case the table is made anew with another. */
    target_look_clear(look);
    close_target(target);
    TRY(rc);

    /* Files are encoded for the views that a table has when they are written. */
    TRY(target_look_at(m, target, look, err));
    if (!look->state)
        return err_set(err, PARKA_CONFLICT, "%s/%s was removed just after it was made", m->lake, target->folder);
    views_choose(m, target, schema, look);
    target_look_clear(look);
    return target_look_at(m, target, look, err);
}

/* The state says beforehand that the folder is to be emptied, since after a kill the rest would be no table. */
parka_status target_remove_copy(mirror *m, mirror_table *table, target_look *look, parka_error *err) {
    parka_table *handle = table->copy.handle;
    store *s = handle->env.store;
    table->is_being_removed = true;
    TRY(mirror_save(m, err));

    if (look->state && props_get(&look->state->config.props, PROP_PUBLISH_CATALOG))
        (void)publish_drop(handle, &(publish_request){0}, NULL);
    target_look_clear(look);
    TRY(s->ops->remove(s, CONFIG_FILE, true, err));
    TRY(store_remove_tree(s, "", mirror_mem(m), err));
    close_target(&table->copy);

    table->is_being_removed = false;
    TRY(mirror_save(m, err));
    return target_look_at(m, &table->copy, look, err);
}

/* ---- Committing ---- */

static parka_status no_rows_next(col_source *source, col_array *batch, parka_error *err) {
    (void)source;
    (void)batch;
    (void)err;
    return PARKA_OK;
}

col_source target_no_rows(const col_field *schema) { return (col_source){.schema = schema, .next = no_rows_next}; }

static parka_status format_checkpoint(const mirror *m, const mirror_table *table, bool is_changelog, const char *from,
                                      pg_lsn position, buf *out, parka_error *err) {
    json_t *details = json_pack("{so}", "slot", json_of_hash(m->state.slot_id));
    if (!is_changelog) {
        details = json_with_member(details, "copy", json_of_hash(table->copy_id));
        details = json_with_member(details, "copied_at", json_string(pg_lsn_format(table->copied_at).text));
        details = json_with_member(details, "definition", definition_to_json(table->definition));
    }

    pg_lsn_text to = pg_lsn_format(position);
    checkpoint range = {.source = "postgres", .from = from, .to = to.text, .details = details};
    if (!is_changelog) range.source = m->state.source;
    parka_status rc = details ? checkpoint_format(&range, out, err) : err_memory(err);
    json_decref(details);
    return rc;
}

static void pass_notice_on(void *m, const char *message) { mirror_notice(m, "%s", message); }

static void report(mirror *m, mirror_table *table, const mirror_target *target, const target_write *write,
                   const parka_commit *commit, int64_t began_ms) {
    pg_lsn_text lsn = pg_lsn_format(write->position);
    parka_mirror_commit made = {.commit = *commit,
                                .table = table->label,
                                .folder = target->folder,
                                .lsn = lsn.text,
                                .num_records = write->num_records ? *write->num_records : 0,
                                .is_copy = write->is_copy,
                                .is_changelog = target == &table->changelog};
    if (write->is_copy) made.num_records = (uint64_t)commit->num_inserts;
    m->num_commits++;
    if (!made.is_changelog) {
        m->num_records += made.num_records;
        parka_job_committed(table_job(m, table), commit, made.num_records, 0,
                            (double)(clock_steady_ms() - began_ms) / 1000);
    }
    if (m->options.on_commit) m->options.on_commit(m->options.user_data, &made);
}

parka_status target_commit(mirror *m, mirror_table *table, mirror_target *target, target_look *look,
                           const target_write *write, parka_error *err) {
    int64_t began_ms = clock_steady_ms();
    buf text = {.mem = mirror_mem(m)};
    parka_commit commit;
    parka_status rc = format_checkpoint(m, table, target == &table->changelog, write->is_copy ? NULL : look->stored.to,
                                        write->position, &text, err);

    /* Saying that a copy's keys are unique lets its rows stream straight to files. */
    parka_write_options options = PARKA_WRITE_OPTIONS_INIT;
    options.mode = write->mode;
    options.replace_schema = write->is_copy;
    options.unique_keys = write->is_copy && table->definition->is_keyed;
    options.checkpoints = &(parka_option){CHECKPOINT_NAME, buf_text(&text)};
    options.num_checkpoints = 1;
    const write_steps *steps = write->steps ? write->steps : &write_local_steps;
    if (!rc) rc = config_check_writable(&look->state->config, err);
    columns_request altering = {write->edit, write->edit_context, .checkpoints = {options.checkpoints, 1}};
    if (!rc)
        rc = write->edit ? columns_alter(look->handle, &altering, &commit, err)
                         : write_rows(look->handle, look->state, steps, write->rows, NULL, &options, &commit, err);
    buf_clear(&text);
    TRY(rc);

    target->position = write->position;
    target->services.job = table_job(m, table);
    target->services.on_notice = pass_notice_on;
    target->services.user_data = m;
    commit.service_status = follow_up_commit(&target->services, look->handle, commit.requested_time);
    report(m, table, target, write, &commit, began_ms);

    target_look_clear(look);
    return target_look_at(m, target, look, err);
}

void target_retry_services(mirror *m) {
    for (size_t i = 0; i < 2 * m->state.tables.count; i++) {
        mirror_table *table = m->state.tables.at[i / 2];
        mirror_target *target = i % 2 ? &table->changelog : &table->copy;
        if (target->services.pauses.failures && !open_target(m, target, NULL))
            follow_up_retry(&target->services, target->handle);
    }
}
