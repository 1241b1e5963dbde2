#include "commit/heartbeat.h"

#include <stdio.h>

#include "table/lease.h"

#define DEAD_AFTER_MS 120000 /* The same as Hudi's default. */

typedef struct {
    char text[64];
} heartbeat_key;

static heartbeat_key key_of(const char *instant) {
    heartbeat_key key;
    (void)snprintf(key.text, sizeof key.text, HEARTBEAT_FOLDER "/%s", instant);
    return key;
}

static bool is_overdue(const tbl_env *env, const lease_status *lease) {
    return env->clock->now_ms(env->clock) - lease->renewed_ms > DEAD_AFTER_MS;
}

parka_status heartbeat_examine(const tbl_env *env, const char *instant, heartbeat_state *out, parka_error *err) {
    lease_status lease;
    heartbeat_key key = key_of(instant);
    TRY(env->store->ops->examine_lease(env->store, key.text, &lease, err));
    *out = lease.owner == LEASE_ABSENT ? HEARTBEAT_NONE : HEARTBEAT_ALIVE;
    if (lease.owner == LEASE_DEAD || (lease.owner == LEASE_TIMED && is_overdue(env, &lease))) *out = HEARTBEAT_DEAD;
    if (lease.owner == LEASE_UNKNOWN && is_overdue(env, &lease)) *out = HEARTBEAT_EXPIRED;
    return PARKA_OK;
}

parka_status heartbeat_beats_elsewhere(const tbl_env *env, const char *instant, bool *out, parka_error *err) {
    lease_status lease;
    heartbeat_key key = key_of(instant);
    TRY(env->store->ops->examine_lease(env->store, key.text, &lease, err));
    *out = lease.owner == LEASE_UNKNOWN && !is_overdue(env, &lease);
    return PARKA_OK;
}

parka_status heartbeat_remove(const tbl_env *env, const char *instant, parka_error *err) {
    heartbeat_key key = key_of(instant);
    return env->store->ops->remove(env->store, key.text, false, err);
}

/* Takes the heartbeat's file, and replaces one that has stopped. */
static parka_status acquire(const tbl_env *env, const char *instant, store_lease **out, bool *out_had_one,
                            parka_error *err) {
    heartbeat_key key = key_of(instant);
    heartbeat_state liveness;
    parka_status rc = env->store->ops->acquire_lease(env->store, key.text, true, out, err);
    *out_had_one = rc == PARKA_EXISTS;
    if (!*out_had_one) return rc;
    TRY(heartbeat_examine(env, instant, &liveness, err));
    if (heartbeat_has_stopped(liveness)) TRY(heartbeat_remove(env, instant, err));
    return env->store->ops->acquire_lease(env->store, key.text, true, out, err);
}

parka_status heartbeat_start(const tbl_env *env, const char *instant, heartbeat **out, parka_error *err) {
    int64_t acquired_ms = env->clock->now_ms(env->clock);
    store_lease *file;
    bool had_one;
    TRY(acquire(env, instant, &file, &had_one, err));

    parka_status rc = lease_keep(env, file, acquired_ms, (lease_terms){LEASE_RENEW_EVERY_MS, DEAD_AFTER_MS}, out, err);
    /* A file that replaced a dead one stays, since recovery finds the instant by it. */
    if (rc) (had_one ? file->abandon : file->release)(file);
    return rc;
}

parka_status heartbeat_check(heartbeat *h, parka_error *err) { return h->renew(h, err); }

void heartbeat_stop(heartbeat *h, bool as_dead) {
    if (h) (as_dead ? h->abandon : h->release)(h);
}
