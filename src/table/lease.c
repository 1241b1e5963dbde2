#include "table/lease.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "os/os.h"

typedef struct {
    store_lease base;
    store_lease *inner;
    util_clock *clock;
    lease_terms terms;
    pthread_t thread;
    pthread_mutex_t lock; /* Guards the members below. */
    pthread_cond_t stop;
    int64_t renewed_ms;
    bool stopping, lapsed;
} kept_lease;

/* The caller has the lease's mutex. */
static parka_status renew(kept_lease *lease, parka_error *err) {
    int64_t now_ms = lease->clock->now_ms(lease->clock), longest_ms = lease->terms.lapses_after_ms;
    lease->lapsed |= longest_ms && now_ms - lease->renewed_ms > longest_ms;
    if (lease->lapsed) {
        return err_set(err, PARKA_CONFLICT, "the write stalled for over %d seconds, so others may take it for dead",
                       (int)(longest_ms / 1000));
    }

    TRY(lease->inner->renew(lease->inner, err));
    lease->renewed_ms = now_ms;
    return PARKA_OK;
}

static void *keep_renewing(void *self) {
    kept_lease *lease = self;
    pthread_mutex_lock(&lease->lock);
    while (!lease->stopping) {
        int64_t wake_ms = clock_steady_ms() + lease->terms.renew_every_ms;
        struct timespec wake = {wake_ms / 1000, wake_ms % 1000 * 1000000};
        if (pthread_cond_timedwait(&lease->stop, &lease->lock, &wake)) renew(lease, NULL);
    }
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

static parka_status renew_now(store_lease *self, parka_error *err) {
    kept_lease *lease = (kept_lease *)self;
    pthread_mutex_lock(&lease->lock);
    parka_status rc = renew(lease, err);
    pthread_mutex_unlock(&lease->lock);
    return rc;
}

parka_status lease_confirm(store_lease *self, parka_error *err) {
    kept_lease *lease = (kept_lease *)self;
    pthread_mutex_lock(&lease->lock);
    int64_t age_ms = lease->clock->now_ms(lease->clock) - lease->renewed_ms;
    bool is_recent = !lease->lapsed && age_ms >= 0 && age_ms <= 2 * lease->terms.renew_every_ms;
    parka_status rc = is_recent ? PARKA_OK : renew(lease, err);
    pthread_mutex_unlock(&lease->lock);
    return rc;
}

static void free_lease(kept_lease *lease) {
    pthread_cond_destroy(&lease->stop);
    pthread_mutex_destroy(&lease->lock);
    mem_free(lease);
}

/* Frees the wrapper, and gives the lease that it kept. */
static store_lease *stop_keeping(store_lease *self) {
    kept_lease *lease = (kept_lease *)self;
    store_lease *inner = lease->inner;
    pthread_mutex_lock(&lease->lock);
    lease->stopping = true;
    pthread_cond_signal(&lease->stop);
    pthread_mutex_unlock(&lease->lock);

    pthread_join(lease->thread, NULL);
    free_lease(lease);
    return inner;
}

static void release(store_lease *self) {
    store_lease *inner = stop_keeping(self);
    inner->release(inner);
}

static void abandon(store_lease *self) {
    store_lease *inner = stop_keeping(self);
    inner->abandon(inner);
}

parka_status lease_keep(const tbl_env *env, store_lease *inner, int64_t acquired_ms, lease_terms terms,
                        store_lease **out, parka_error *err) {
    kept_lease *lease;
    TRY(MEM_NEW(env->mem, lease, 1, err));
    *lease = (kept_lease){{renew_now, release, abandon}, inner, env->clock, terms, .renewed_ms = acquired_ms};
    pthread_mutex_init(&lease->lock, NULL);
    os_cond_init_steady(&lease->stop);

    sigset_t all, before; /* Signals are for the program's own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = !pthread_create(&lease->thread, NULL, keep_renewing, lease);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started) {
        free_lease(lease);
        return err_set(err, PARKA_NO_MEMORY, "cannot start a lease's thread");
    }
    *out = &lease->base;
    return PARKA_OK;
}
