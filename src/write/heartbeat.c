#include "write/heartbeat.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#define RENEW_EVERY_S 30
#define DEAD_AFTER_MS 120000 /* Hudi's. */

struct heartbeat {
    util_clock *clock;
    store_claim *claim;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t renewed_ms;
    bool started, stopping, lapsed;
};

/* With the lock held. */
static parka_status renew(heartbeat *h, parka_error *err) {
    int64_t now_ms = h->clock->now_ms(h->clock);
    h->lapsed |= now_ms - h->renewed_ms > DEAD_AFTER_MS;
    if (h->lapsed)
        return err_set(err, PARKA_CONFLICT, "the write stalled for over two minutes, so others may take it for dead");
    TRY(h->claim->renew(h->claim, err));
    h->renewed_ms = now_ms;
    return PARKA_OK;
}

static void *beat(void *self) {
    heartbeat *h = self;
    pthread_mutex_lock(&h->lock);
    while (!h->stopping) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += RENEW_EVERY_S;
        if (pthread_cond_timedwait(&h->changed, &h->lock, &until)) renew(h, NULL);
    }
    pthread_mutex_unlock(&h->lock);
    return NULL;
}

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

parka_status heartbeat_examine(const tbl_env *env, const char *instant, instant_pulse *out, parka_error *err) {
    claim_status claim;
    heartbeat_key key = key_of(instant);
    TRY(env->store->ops->examine_claim(env->store, key.text, &claim, err));
    *out = claim.owner == CLAIM_ABSENT ? PULSE_NONE : PULSE_ALIVE;
    if (claim.owner == CLAIM_DEAD) *out = PULSE_DEAD;
    if (claim.owner == CLAIM_UNKNOWN && is_overdue(env, &claim)) *out = PULSE_EXPIRED;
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
    instant_pulse pulse;
    parka_status rc = env->store->ops->claim(env->store, key.text, true, out, err);
    if (rc != PARKA_EXISTS) return rc;
    TRY(heartbeat_examine(env, instant, &pulse, err));
    if (pulse_has_stopped(pulse)) TRY(heartbeat_remove(env, instant, err));
    return env->store->ops->claim(env->store, key.text, true, out, err);
}

parka_status heartbeat_start(const tbl_env *env, const char *instant, heartbeat **out, parka_error *err) {
    heartbeat *h;
    TRY(MEM_NEW(env->mem, h, 1, err));
    h->clock = env->clock;
    h->renewed_ms = h->clock->now_ms(h->clock);
    pthread_mutex_init(&h->lock, NULL);
    pthread_cond_init(&h->changed, NULL);
    parka_status rc = claim(env, instant, &h->claim, err);
    if (!rc) {
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        h->started = !pthread_create(&h->thread, NULL, beat, h);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        if (!h->started) rc = err_set(err, PARKA_NO_MEMORY, "cannot start the heartbeat's thread");
    }
    if (rc) heartbeat_stop(h, true);
    else *out = h;
    return rc;
}

parka_status heartbeat_check(heartbeat *h, parka_error *err) {
    pthread_mutex_lock(&h->lock);
    parka_status rc = renew(h, err);
    pthread_mutex_unlock(&h->lock);
    return rc;
}

void heartbeat_stop(heartbeat *h, bool as_dead) {
    if (!h) return;
    pthread_mutex_lock(&h->lock);
    h->stopping = true;
    pthread_cond_signal(&h->changed);
    pthread_mutex_unlock(&h->lock);
    if (h->started) pthread_join(h->thread, NULL);
    if (h->claim) (as_dead ? h->claim->abandon : h->claim->release)(h->claim);
    pthread_cond_destroy(&h->changed);
    pthread_mutex_destroy(&h->lock);
    mem_free(h);
}
