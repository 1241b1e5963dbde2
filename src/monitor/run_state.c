#include "monitor/run_state.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "table/config/config.h"
#include "table/lease.h"
#include "util/encoding/json.h"

#define RUNNING ".running"
#define STOPPED ".stopped"

/* After this long, a lease that only its age can judge counts as dead. */
enum { LAPSED_AFTER_MS = 12 * LEASE_RENEW_EVERY_MS };

typedef struct {
    char text[sizeof RUN_STATE_FOLDER + 32];
} run_key;

static run_key key_of(const char *name, const char *suffix) {
    run_key key;
    (void)snprintf(key.text, sizeof key.text, RUN_STATE_FOLDER "/%016" PRIx64 "%s",
                   (uint64_t)XXH3_64bits(name, strlen(name)), suffix);
    return key;
}

/* A file of ours must not make a .hoodie folder where there is no table. */
static bool table_exists(store *s) {
    io_input *file = NULL;
    parka_status rc = s->ops->open(s, CONFIG_FILE, &file, NULL);
    io_close(file);
    return !rc;
}

/* Gives LEASE_ABSENT, LEASE_LIVE or LEASE_DEAD. */
static parka_status find_owner(const tbl_env *env, const char *name, lease_owner *out, parka_error *err) {
    lease_status lease;
    TRY(env->store->ops->examine_lease(env->store, key_of(name, RUNNING).text, &lease, err));
    *out = lease.owner;
    if (lease.owner == LEASE_TIMED || lease.owner == LEASE_UNKNOWN)
        *out = env->clock->now_ms(env->clock) - lease.renewed_ms > LAPSED_AFTER_MS ? LEASE_DEAD : LEASE_LIVE;
    return PARKA_OK;
}

/* Removes what a killed run left. False if another process is running, or if there is no telling. */
static bool take_place(const tbl_env *env, const char *name) {
    store *s = env->store;
    lease_owner owner;
    if (find_owner(env, name, &owner, NULL) || owner == LEASE_LIVE) return false;
    return owner == LEASE_ABSENT || !s->ops->remove(s, key_of(name, RUNNING).text, false, NULL);
}

static void acquire(run_marker *marker, const tbl_env *env, const char *name) {
    store *s = env->store;
    store_lease *lease;
    if (!table_exists(s) || !take_place(env, name)) return;
    if (s->ops->acquire_lease(s, key_of(name, RUNNING).text, false, &lease, NULL)) return;

    lease_terms terms = {.renew_every_ms = LEASE_RENEW_EVERY_MS};
    if (lease_keep(env, lease, env->clock->now_ms(env->clock), terms, &marker->lease, NULL)) lease->release(lease);
    else (void)s->ops->remove(s, key_of(name, STOPPED).text, false, NULL);
}

void run_marker_keep(run_marker *marker, const tbl_env *env, const char *name) {
    if (clock_steady_ms() < marker->due_ms) return;
    if (marker->lease && lease_confirm(marker->lease, NULL) == PARKA_CONFLICT) run_marker_release(marker);
    if (!marker->lease) acquire(marker, env, name);
    marker->due_ms = clock_steady_ms() + LEASE_RENEW_EVERY_MS;
}

void run_marker_release(run_marker *marker) {
    if (marker->lease) marker->lease->release(marker->lease);
    *marker = (run_marker){0};
}

static void store_cause(const tbl_env *env, const char *name, const char *cause) {
    store *s = env->store;
    buf text = {.mem = env->mem};
    json_t *note =
        json_pack("{sI so}", "time", (json_int_t)env->clock->now_ms(env->clock), "cause", json_of_text(cause));
    if (!json_print_new(note, &text, NULL) && table_exists(s))
        (void)s->ops->replace(s, key_of(name, STOPPED).text, buf_span(&text), NULL);
    buf_clear(&text);
}

void run_marker_end(run_marker *marker, const tbl_env *env, const char *name, const char *cause) {
    store *s = env->store;
    if (!marker->lease && !take_place(env, name)) return;
    if (cause) store_cause(env, name, cause);
    else (void)s->ops->remove(s, key_of(name, STOPPED).text, false, NULL);
    run_marker_release(marker);
}

static parka_status read_cause(const tbl_env *env, const char *name, arena *a, run_state *out, parka_error *err) {
    buf text = {.mem = env->mem};
    parka_status rc = store_read(env->store, key_of(name, STOPPED).text, &text, err);
    if (!rc) {
        json_t *note = json_loadb(buf_text(&text), text.size, 0, NULL);
        out->kind = RUN_STOPPED;
        out->stopped_ms = json_integer_value(json_object_get(note, "time"));
        out->cause = arena_strdup(a, text_or(json_string_value(json_object_get(note, "cause")), "an error"));
        if (!out->cause) rc = err_memory(err);
        json_decref(note);
    }
    buf_clear(&text);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

parka_status run_state_read(const tbl_env *env, const char *name, arena *a, run_state *out, parka_error *err) {
    lease_owner owner;
    TRY(find_owner(env, name, &owner, err));
    *out = (run_state){.kind = owner == LEASE_LIVE ? RUN_RUNNING : owner == LEASE_DEAD ? RUN_KILLED : RUN_IDLE};
    return owner == LEASE_LIVE ? PARKA_OK : read_cause(env, name, a, out, err);
}
