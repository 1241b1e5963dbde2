#include "commit/heartbeat.h"

#include <stdio.h>

#include "table/lease.h"

#define DEAD_AFTER_MS 120000 /* Hudi's. */

typedef struct {
    char text[64];
} heartbeat_key;

static heartbeat_key key_of(const char *instant) {
    heartbeat_key key;
    (void)snprintf(key.text, sizeof key.text, HEARTBEAT_FOLDER "/%s", instant);
    return key;
}

static bool is_overdue(const tbl_env *env, const claim_status *claim) {
    return env->clock->now_ms(env->clock) - claim->renewed_ms > DEAD_AFTER_MS;
}

parka_status heartbeat_examine(const tbl_env *env, const char *instant, heartbeat_state *out, parka_error *err) {
    claim_status claim;
    heartbeat_key key = key_of(instant);
    TRY(env->store->ops->examine_claim(env->store, key.text, &claim, err));
    *out = claim.owner == CLAIM_ABSENT ? HEARTBEAT_NONE : HEARTBEAT_ALIVE;
    if (claim.owner == CLAIM_DEAD || (claim.owner == CLAIM_LEASED && is_overdue(env, &claim))) *out = HEARTBEAT_DEAD;
    if (claim.owner == CLAIM_UNKNOWN && is_overdue(env, &claim)) *out = HEARTBEAT_EXPIRED;
    return PARKA_OK;
}

parka_status heartbeat_beats_elsewhere(const tbl_env *env, const char *instant, bool *out, parka_error *err) {
    claim_status claim;
    heartbeat_key key = key_of(instant);
    TRY(env->store->ops->examine_claim(env->store, key.text, &claim, err));
    *out = claim.owner == CLAIM_UNKNOWN && !is_overdue(env, &claim);
    return PARKA_OK;
}

parka_status heartbeat_remove(const tbl_env *env, const char *instant, parka_error *err) {
    heartbeat_key key = key_of(instant);
    return env->store->ops->remove(env->store, key.text, false, err);
}

static parka_status claim(const tbl_env *env, const char *instant, store_claim **out, parka_error *err) {
    heartbeat_key key = key_of(instant);
    heartbeat_state liveness;
    parka_status rc = env->store->ops->claim(env->store, key.text, true, out, err);
    if (rc != PARKA_EXISTS) return rc;
    TRY(heartbeat_examine(env, instant, &liveness, err));
    if (heartbeat_has_stopped(liveness)) TRY(heartbeat_remove(env, instant, err));
    return env->store->ops->claim(env->store, key.text, true, out, err);
}

parka_status heartbeat_start(const tbl_env *env, const char *instant, heartbeat **out, parka_error *err) {
    int64_t claimed_ms = env->clock->now_ms(env->clock);
    store_claim *file;
    TRY(claim(env, instant, &file, err));

    parka_status rc = lease_keep(env, file, claimed_ms, (lease_terms){LEASE_RENEW_EVERY_MS, DEAD_AFTER_MS}, out, err);
    if (rc) file->abandon(file); /* It may stand for a dead one, whose instant is still to be recovered. */
    return rc;
}

parka_status heartbeat_check(heartbeat *h, parka_error *err) { return h->renew(h, err); }

void heartbeat_stop(heartbeat *h, bool as_dead) {
    if (h) (as_dead ? h->abandon : h->release)(h);
}
