#include "table/checkpoint/store.h"

#include "table/checkpoint/checkpoint.h"
#include "table/timeline/avro_models.h"
#include "table/timeline/time/future.h"
#include "util/encoding/utf8.h"

/* Says that the archive is worth reading when other engines' commits have pushed ours out of the active timeline. */
#define CHECKPOINTS_MARKER ".hoodie/parka.checkpoints"
#define OURS "parka/"
#define SINK "sink/"
#define STREAMER "streamer"

/* Whether the entry that we have for `key` beats one that the commit `setter` set. With `latest_first`, commits are
 * being read from the last completion backwards, so the first entry found wins. */
static bool keeps_entry(json_t *checkpoints, const char *key, const char *setter, bool latest_first) {
    const char *kept = json_text_at(json_object_get(checkpoints, key), "commit");
    return kept && (latest_first || strcmp(kept, setter) >= 0);
}

/* Takes over `value`. */
static bool put_entry(json_t *checkpoints, const char *prefix, const char *name, const char *instant, json_t *value,
                      bool replace) {
    json_t *key = json_sprintf("%s%s", prefix, name), *entry = json_pack("{ss so}", "commit", instant, "value", value);
    const char *text = json_string_value(key);
    bool ok =
        key && entry &&
        ((!replace && keeps_entry(checkpoints, text, instant, false)) || !json_object_set(checkpoints, text, entry));
    json_decref(key);
    json_decref(entry);
    return ok;
}

/* Adds the checkpoints of Streamer and of Spark's sink from the notes of a commit that is not ours. */
static bool take_foreign(json_t *checkpoints, const char *instant, json_t *notes) {
    json_t *writers = json_loads(text_or(json_text_at(notes, COMMIT_NOTE_SINK), "{}"), 0, NULL), *batch;
    const char *writer;
    bool ok = true;
    json_object_foreach(writers, writer, batch) ok &=
        put_entry(checkpoints, SINK, writer, instant, json_incref(batch), false);
    json_decref(writers);
    json_object_del(notes, COMMIT_NOTE_SINK);
    return ok && (!json_object_size(notes) || put_entry(checkpoints, STREAMER, "", instant, json_incref(notes), false));
}

/* Adds the commit's entries that `checkpoints` lacks. Sets `*whole` if older commits can have nothing to add. */
static parka_status take_commit(const tbl_state *state, const tl_instant *instant, json_t *checkpoints,
                                bool *is_complete, parka_error *err) {
    *is_complete = instant->commit->by_parka;
    if (!instant->commit->checkpoint_notes) return PARKA_OK;
    json_t *notes = json_loads(instant->commit->checkpoint_notes, 0, NULL), *carried = NULL, *entry;
    const char *key, *text = json_text_at(notes, COMMIT_NOTE_CHECKPOINTS);
    parka_status rc =
        notes && (text || take_foreign(checkpoints, instant->requested, notes)) ? PARKA_OK : err_memory(err);

    if (text) carried = json_loads(text, 0, NULL);
    bool damaged = text && !json_is_object(carried);
    json_object_foreach(carried, key, entry) {
        const char *setter = json_text_at(entry, "commit");
        const json_t *value = json_object_get(entry, "value");
        damaged |= !setter || !value || (text_starts(key, OURS) && !json_is_string(value)) ||
                   (!strcmp(key, STREAMER) && !json_is_object(value));
        if (damaged || keeps_entry(checkpoints, key, setter, tbl_has_completion_times(&state->config))) continue;
        if (!tl_sees_time(&state->timeline, TL_NOW, setter)) *is_complete = false;
        else if (json_object_set(checkpoints, key, entry)) rc = err_memory(err);
    }

    json_decref(carried);
    json_decref(notes);
    return damaged ? err_set(err, PARKA_CORRUPT, "the checkpoints in the commit %s are damaged", instant->requested)
                   : rc;
}

json_t *checkpoint_store_text_set_by(const tl_instant *instant, const char *name) {
    json_t *notes = json_loads(text_or(instant->commit->checkpoint_notes, "{}"), 0, NULL);
    json_t *carried = json_loads(text_or(json_text_at(notes, COMMIT_NOTE_CHECKPOINTS), "{}"), 0, NULL), *entry;
    const char *key;
    json_t *text = NULL;
    json_object_foreach(carried, key, entry) {
        if (text_starts(key, OURS) && !strcmp(key + strlen(OURS), name) &&
            text_equal(json_text_at(entry, "commit"), instant->requested))
            text = json_incref(json_object_get(entry, "value"));
    }
    json_decref(carried);
    json_decref(notes);
    return text;
}

bool checkpoint_store_was_set_by(const tl_instant *instant, const char *name) {
    json_t *text = checkpoint_store_text_set_by(instant, name);
    bool was_set = text;
    json_decref(text);
    return was_set;
}

static int order_latest_first(const void *left, const void *right) {
    return strcmp((*(const tl_instant *const *)right)->completed, (*(const tl_instant *const *)left)->completed);
}

static parka_status take_commits(const tbl_state *state, json_t *checkpoints, bool *is_complete, parka_error *err) {
    const tl_timeline *timeline = &state->timeline;
    const tl_instant **commits;
    size_t count = 0;

    TRY(MEM_NEW(state->env->mem, commits, timeline->count + 1, err));
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->at[i].commit) commits[count++] = &timeline->at[i];
    }
    sort_items(commits, count, sizeof *commits, order_latest_first);

    parka_status rc = PARKA_OK;
    *is_complete = !count;
    for (size_t i = 0; !rc && !*is_complete && i < count; i++) {
        rc = take_commit(state, commits[i], checkpoints, is_complete, err);
        /* Without completion times any of them may have completed last, so all are read. */
        if (!tbl_has_completion_times(&state->config)) *is_complete = i + 1 == count && commits[0]->commit->by_parka;
    }
    mem_free(commits);
    return rc;
}

/* The caller frees `*out` even after a failure. */
static parka_status read_checkpoints(parka_table *table, const tbl_state *state, json_t **out, parka_error *err) {
    store *s = state->env->store;
    io_input *marker = NULL;
    tbl_state *with_archive;
    bool is_complete;
    if (!(*out = json_object())) return err_memory(err);

    TRY(take_commits(state, *out, &is_complete, err));
    if (is_complete || state->timeline.has_archive) return PARKA_OK;

    parka_status rc = s->ops->open(s, CHECKPOINTS_MARKER, &marker, err);
    io_close(marker);
    if (rc) return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
    json_object_clear(*out);
    TRY(tbl_state_load(table, true, &with_archive, err));
    rc = take_commits(with_archive, *out, &is_complete, err);
    tbl_state_release(with_archive);
    return rc;
}

/* Gives the text of our checkpoint `name`, or of any of ours if `name` is NULL. */
static const char *stored_text(json_t *checkpoints, const char *name) {
    const char *key;
    json_t *entry;
    json_object_foreach(checkpoints, key, entry) {
        if (text_starts(key, OURS) && (!name || !strcmp(key + strlen(OURS), name))) return json_text_at(entry, "value");
    }
    return NULL;
}

parka_status checkpoint_store_list(parka_table *table, const tbl_state *state, arena *a, properties *out,
                                   parka_error *err) {
    json_t *checkpoints, *entry;
    const char *key;
    *out = (properties){.a = a};
    parka_status rc = read_checkpoints(table, state, &checkpoints, err);
    json_object_foreach(checkpoints, key, entry) {
        if (text_starts(key, OURS)) props_set(out, key + strlen(OURS), json_text_at(entry, "value"));
    }
    json_decref(checkpoints);
    return rc ? rc : props_status(out, err);
}

parka_status checkpoint_store_find(parka_table *table, const tbl_state *state, const char *name, arena *a,
                                   const char **out, parka_error *err) {
    properties all;
    TRY(checkpoint_store_list(table, state, a, &all, err));
    *out = props_get(&all, name);
    return PARKA_OK;
}

static const char *streamer_position(const json_t *entry) {
    const json_t *notes = json_object_get(entry, "value");
    return text_or(json_text_at(notes, COMMIT_NOTE_STREAMER_V2), json_text_at(notes, COMMIT_NOTE_STREAMER));
}

/* Whether the commit that set the entry also stored a checkpoint of ours. */
static bool was_set_by_us(json_t *checkpoints, const json_t *entry) {
    const char *key;
    json_t *other;
    json_object_foreach(checkpoints, key, other) {
        if (text_starts(key, OURS) && text_equal(json_text_at(other, "commit"), json_text_at(entry, "commit")))
            return true;
    }
    return false;
}

parka_status checkpoint_store_find_streamer(parka_table *table, const tbl_state *state, arena *a, const char **out,
                                            parka_error *err) {
    json_t *checkpoints;
    parka_status rc = read_checkpoints(table, state, &checkpoints, err);
    const json_t *entry = json_object_get(checkpoints, STREAMER);
    const char *text = was_set_by_us(checkpoints, entry) ? NULL : streamer_position(entry);
    *out = text ? arena_strdup(a, text) : NULL;
    json_decref(checkpoints);
    return !rc && text && !*out ? err_memory(err) : rc;
}

/* A position in Kafka begins with its topic, which a comma ends. */
static bool is_same_topic(const char *a, const char *b) {
    size_t size = strcspn(a, ",");
    return size == strcspn(b, ",") && !memcmp(a, b, size);
}

/* Stores our position in a topic where Hudi's Streamer would go on from it. Streamer has one position for a table, so
 * if it has ever stored one, only the same topic may move it. Its other keys, such as reset_key, stay: without them it
 * would apply an old --checkpoint again. Call this before our own entry changes. */
static bool offer_to_streamer(json_t *checkpoints, const char *instant, const char *position) {
    json_t *entry = json_object_get(checkpoints, STREAMER);
    const char *stored = streamer_position(entry);
    bool is_shared = stored && (json_is_true(json_object_get(entry, "shared")) || !was_set_by_us(checkpoints, entry));
    if (is_shared && !is_same_topic(stored, position)) return true;

    json_t *notes = entry ? json_deep_copy(json_object_get(entry, "value")) : json_object();
    notes = json_if_whole(notes, json_put(notes, COMMIT_NOTE_STREAMER, json_string(position)) &&
                                     json_put(notes, COMMIT_NOTE_STREAMER_V2, json_string(position)));
    return put_entry(checkpoints, STREAMER, "", instant, notes, true) &&
           (!is_shared || json_put(json_object_get(checkpoints, STREAMER), "shared", json_true()));
}

static parka_status check_follows(const char *name, const checkpoint *range, const char *stored, parka_error *err) {
    checkpoint last = {0};
    parka_status rc = stored ? checkpoint_parse(stored, &last, err) : PARKA_OK;
    const char *start = text_or(range->from, "the beginning");

    if (!rc && stored && strcmp(last.source, range->source) != 0)
        rc = err_set(err, PARKA_CONFLICT, "the checkpoint '%s' is of the source %s, not of %s", name, last.source,
                     range->source);
    else if (!rc && !stored && range->from)
        rc = err_set(err, PARKA_CONFLICT, "the table has no checkpoint '%s', but these rows start at %.300s", name,
                     start);
    else if (!rc && stored && !text_equal(range->from, last.to))
        rc = err_set(err, PARKA_CONFLICT, "the checkpoint '%s' stands at %.300s, but these rows start at %.300s", name,
                     last.to, start);
    checkpoint_clear(&last);
    return rc;
}

/* Checks that a given checkpoint follows the stored one, and replaces that. */
static parka_status advance_checkpoint(json_t *checkpoints, const char *instant, const parka_option *given,
                                       bool may_restart, parka_error *err) {
    checkpoint range;
    if (!given->key || !*given->key || !given->value ||
        utf8_valid_bytes(span_of_text(given->key)) != strlen(given->key))
        return err_set(err, PARKA_BAD_INPUT, "a checkpoint needs a name in UTF-8, and its text");
    parka_status rc = checkpoint_parse(given->value, &range, err);
    if (!rc && (range.from || !may_restart))
        rc = check_follows(given->key, &range, stored_text(checkpoints, given->key), err);
    if (!rc && text_starts(range.source, CHECKPOINT_KAFKA) && !offer_to_streamer(checkpoints, instant, range.to))
        rc = err_memory(err);
    if (!rc && !put_entry(checkpoints, OURS, given->key, instant, json_string(given->value), true))
        rc = err_memory(err);
    checkpoint_clear(&range);
    return rc;
}

parka_status checkpoint_store_check(parka_table *table, const tbl_state *state, const checkpoint_store_update *update,
                                    parka_error *err) {
    json_t *checkpoints = NULL;
    parka_status rc = update->count ? read_checkpoints(table, state, &checkpoints, err) : PARKA_OK;
    for (size_t i = 0; !rc && i < update->count; i++)
        rc = advance_checkpoint(checkpoints, "", &update->at[i], update->may_restart, err);
    json_decref(checkpoints);
    return rc;
}

/* Spark takes its checkpoint from the commit that was requested last. A copy in ours would outrank the newer one of a
 * write that began earlier and is still running. */
static bool follows_a_pending_write(const tl_timeline *timeline, const char *instant) {
    for (const tl_instant *other = timeline->at; other < timeline->at + timeline->count; other++) {
        if (tl_changes_rows(other) && !other->completed && strcmp(other->requested, instant) < 0) return true;
    }
    return false;
}

/* Takes over `json`. */
static bool put_as_text(mem_pool *mem, json_t *notes, const char *key, json_t *json) {
    buf text = {.mem = mem};
    bool ok = !json_print(json, &text, NULL) && json_put(notes, key, json_stringn((const char *)text.data, text.size));
    buf_clear(&text);
    json_decref(json);
    return ok;
}

/* Makes a commit's notes: all the entries under our own key, and the other engines' again under the keys that they
 * read. */
static json_t *notes_of(const tbl_state *state, const char *instant, json_t *checkpoints) {
    json_t *notes = json_object(), *writers = json_object(), *entry;
    const char *key;
    bool ok = writers && put_as_text(state->env->mem, notes, COMMIT_NOTE_CHECKPOINTS, json_incref(checkpoints));
    bool copies = !follows_a_pending_write(&state->timeline, instant);

    json_object_foreach(checkpoints, key, entry) {
        json_t *value = json_object_get(entry, "value");
        if (!copies && !text_equal(json_text_at(entry, "commit"), instant)) continue;
        if (text_starts(key, SINK)) ok &= !json_object_set(writers, key + strlen(SINK), value);
        else if (!strcmp(key, STREAMER)) ok &= !json_object_update(notes, value);
    }
    if (json_object_size(writers)) ok &= put_as_text(state->env->mem, notes, COMMIT_NOTE_SINK, json_incref(writers));
    json_decref(writers);
    return json_if_whole(notes, ok);
}

/* Only a repair commits while there are instants from the future. It discards those next, so it takes over the
 * entries that they set. */
static parka_status adopt_from_future(const tbl_state *state, const char *instant, json_t *checkpoints,
                                      parka_error *err) {
    tl_time horizon = future_horizon(state);
    const char *key;
    json_t *entry;
    json_object_foreach(checkpoints, key, entry) {
        const tl_instant *setter = tl_find_write(&state->timeline, json_text_at(entry, "commit"));
        bool is_future =
            strcmp(json_text_at(entry, "commit"), horizon.text) > 0 || (setter && future_has(&horizon, setter));
        if (is_future && !json_put(entry, "commit", json_string(instant))) return err_memory(err);
    }
    return PARKA_OK;
}

parka_status checkpoint_store_notes(parka_table *table, const tbl_state *state, const char *instant,
                                    const checkpoint_store_update *update, arena *a, const char **out,
                                    parka_error *err) {
    store *s = state->env->store;
    json_t *checkpoints, *notes = NULL;
    buf text = {.mem = a->mem};
    parka_status rc;
    *out = NULL;

    TRY_DONE(read_checkpoints(table, state, &checkpoints, err));
    TRY_DONE(adopt_from_future(state, instant, checkpoints, err));

    bool is_first = update->count && !stored_text(checkpoints, NULL);
    for (size_t i = 0; i < update->count; i++)
        TRY_DONE(advance_checkpoint(checkpoints, instant, &update->at[i], update->may_restart, err));
    if (!json_object_size(checkpoints)) goto done;

    notes = notes_of(state, instant, checkpoints);
    TRY_DONE(json_print(notes, &text, err));
    if (!(*out = arena_adopt(a, &text))) rc = err_memory(err);
    if (!rc && is_first && (rc = s->ops->create(s, CHECKPOINTS_MARKER, (span){0}, err)) == PARKA_EXISTS) rc = PARKA_OK;

done:
    buf_clear(&text);
    json_decref(notes);
    json_decref(checkpoints);
    return rc;
}
