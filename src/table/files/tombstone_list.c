#include "table/files/tombstone_list.h"

#include <inttypes.h>
#include <stdio.h>

#include "util/digest/checksum.h"

#define EXPIRY_FILE TOMBSTONE_FOLDER "/expiry"
#define TIME_DIGITS 17
#define MOST_DIGITS 18

uint64_t tombstone_time(const char *instant) {
    size_t digits = text_digits(instant);
    uint64_t time = 0;
    for (size_t i = 0; i < TIME_DIGITS; i++) time = time * 10 + (i < digits ? (uint64_t)(instant[i] - '0') : 0);
    return time;
}

tombstone_path tombstone_path_of(const char *instant) {
    tombstone_path path;
    (void)snprintf(path.text, sizeof path.text, TOMBSTONE_FOLDER "/%s", instant);
    return path;
}

parka_status tombstone_run_remove(const tbl_env *env, const char *instant, parka_error *err) {
    store *s = env->store;
    tombstone_path path = tombstone_path_of(instant);
    if (s->ops->abort_uploads) s->ops->abort_uploads(s, path.text);
    return s->ops->remove(s, path.text, true, err);
}

/* ---- The note ---- */

static bool take_number(const char **text, char before, uint64_t *out) {
    if (before && *(*text)++ != before) return false;

    size_t digits = text_digits(*text);
    *out = strtoull(*text, NULL, 10);
    *text += digits;
    return digits > 0 && digits <= MOST_DIGITS;
}

static bool take_run(const char **text, tombstone_run *out) {
    const char *instant = *text + 1;
    uint64_t unused;
    if (!take_number(text, ' ', &unused)) return false;

    memcpy(out->instant.text, instant, (size_t)(*text - instant));
    return take_number(text, ':', &out->entries) && take_number(text, ':', &out->newest);
}

parka_status tombstone_list_parse(const char *note, arena *a, tombstone_list *out, parka_error *err) {
    size_t spaces = 0;
    for (const char *at = note; *at; at++) spaces += *at == ' ';
    *out = (tombstone_list){0};
    TRY(ARENA_NEW(a, out->at, spaces + 1, err));

    bool sound = take_number(&note, 0, &out->serial) && take_number(&note, ' ', &out->since);
    while (sound && *note) sound = take_run(&note, &out->at[out->count++]);
    return sound ? PARKA_OK : err_set(err, PARKA_CORRUPT, "its list of tombstones is damaged");
}

const char *tombstone_list_print(const tombstone_list *list, arena *a) {
    buf text = {.mem = a->mem};
    buf_printf(&text, "%" PRIu64 " %" PRIu64, list->serial, list->since);
    for (size_t i = 0; i < list->count; i++) {
        const tombstone_run *run = &list->at[i];
        buf_printf(&text, " %s:%" PRIu64 ":%" PRIu64, run->instant.text, run->entries, run->newest);
    }
    buf_put_byte(&text, 0);
    return arena_adopt(a, &text);
}

const tombstone_run *tombstone_list_find(const tombstone_list *list, const char *instant) {
    for (size_t i = 0; i < list->count; i++) {
        if (!strcmp(list->at[i].instant.text, instant)) return &list->at[i];
    }
    return NULL;
}

void tombstone_list_expire(tombstone_list *list, uint64_t since) {
    size_t kept = 0;
    list->since = MAX(list->since, since);
    for (size_t i = 0; i < list->count; i++) {
        if (list->at[i].newest >= list->since) list->at[kept++] = list->at[i];
    }
    list->count = kept;
}

/* ---- Finding the latest list ---- */

static uint64_t serial_of(const tl_instant *instant) {
    return instant->commit && instant->commit->tombstones ? strtoull(instant->commit->tombstones, NULL, 10) : 0;
}

/* Serials give the order in which the lists were made, which version 6 does not record otherwise. */
static const tl_instant *find_latest_below(const tl_timeline *timeline, uint64_t limit) {
    const tl_instant *latest = NULL;
    uint64_t greatest = 0;
    for (const tl_instant *instant = timeline->at; instant < timeline->at + timeline->count; instant++) {
        uint64_t serial = serial_of(instant);
        if (serial <= greatest || serial >= limit) continue;
        latest = instant;
        greatest = serial;
    }
    return latest;
}

/* A restore that goes by requested times can undo a commit, and keep a slower one that carries its file. */
static bool was_undone(const tl_timeline *timeline, const tl_instant *carrier, const tombstone_run *run) {
    const tl_instant *writer = tl_find_write(timeline, run->instant.text);
    return writer ? !writer->completed : strcmp(run->instant.text, carrier->requested) > 0;
}

/* What an undone commit had merged into its file is still in the files that earlier lists name. */
static parka_status read_lists(const tl_timeline *timeline, arena *a, tombstone_list *out, parka_error *err) {
    bool whole = false;
    for (const tl_instant *carrier = find_latest_below(timeline, UINT64_MAX); carrier && !whole;
         carrier = find_latest_below(timeline, serial_of(carrier))) {
        tombstone_list noted, joined = *out;
        parka_status rc = tombstone_list_parse(carrier->commit->tombstones, a, &noted, err);
        if (rc) return err_wrap(err, rc, "the commit %s", carrier->requested);

        TRY(ARENA_NEW(a, joined.at, out->count + noted.count + 1, err));
        if (out->count) memcpy(joined.at, out->at, out->count * sizeof *out->at);
        whole = true;
        for (const tombstone_run *run = noted.at; run < noted.at + noted.count; run++) {
            if (was_undone(timeline, carrier, run)) whole = false;
            else if (!tombstone_list_find(&joined, run->instant.text)) joined.at[joined.count++] = *run;
        }

        joined.serial = MAX(joined.serial, noted.serial + !whole);
        tombstone_list_expire(&joined, noted.since);
        *out = joined;
    }
    return PARKA_OK;
}

/* Other engines and release 0.1.0 carry no list on, so their commits can push the last one into the archive. */
static bool list_may_be_archived(const tl_timeline *timeline) {
    for (size_t i = 0; i < timeline->count; i++) {
        if (timeline->at[i].commit && timeline->at[i].commit->tombstones) return false;
    }
    return timeline->first_active && !timeline->has_archive;
}

parka_status tombstone_list_load(parka_table *table, const tbl_state *state, arena *a, tombstone_list *out,
                                 parka_error *err) {
    store *s = state->env->store;
    store_listing files;
    tbl_state *with_archive;
    *out = (tombstone_list){0};
    if (!tombstones_are_possible(&state->config)) return PARKA_OK;
    if (!list_may_be_archived(&state->timeline)) return read_lists(&state->timeline, a, out, err);

    TRY(s->ops->list(s, TOMBSTONE_FOLDER, false, a, &files, err));
    if (!files.count) return PARKA_OK;

    TRY(tbl_state_load(table, true, &with_archive, err));
    parka_status rc = read_lists(&with_archive->timeline, a, out, err);
    tbl_state_release(with_archive);
    return rc;
}

parka_status tombstone_list_carry(parka_table *table, const tbl_state *state, arena *a, const char **out,
                                  parka_error *err) {
    tombstone_list list;
    *out = NULL;
    if (!tombstones_are_possible(&state->config)) return PARKA_OK;
    TRY(tombstone_list_load(table, state, a, &list, err));
    return (*out = tombstone_list_print(&list, a)) ? PARKA_OK : err_memory(err);
}

/* ---- Expiry ---- */

parka_status tombstone_marks_load(const tbl_env *env, tombstone_marks *out, parka_error *err) {
    buf bytes = {.mem = env->mem};
    parka_status rc = store_read(env->store, EXPIRY_FILE, &bytes, err);
    span in = buf_span(&bytes);
    *out = (tombstone_marks){0};
    if (rc == PARKA_NOT_FOUND) rc = PARKA_OK;
    else if (!rc && (!checksum_is_there(in) || checksum_fails(in) || !cur_read(&in, out, sizeof *out)))
        rc = err_set(err, PARKA_CORRUPT, "%s/" EXPIRY_FILE " is damaged; delete it, and run `parka clean`",
                     env->store->uri);
    buf_clear(&bytes);
    return rc;
}

parka_status tombstone_marks_store(const tbl_env *env, const tombstone_marks *marks, parka_error *err) {
    buf bytes = {.mem = env->mem};
    buf_put(&bytes, marks, sizeof *marks);
    checksum_put(&bytes, 0);
    parka_status rc = buf_status(&bytes, err);
    if (!rc) rc = env->store->ops->replace(env->store, EXPIRY_FILE, buf_span(&bytes), err);
    buf_clear(&bytes);
    return rc;
}
