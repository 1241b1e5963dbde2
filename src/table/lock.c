#include "table/lock.h"

#include "table/lease.h"

#define STORAGE_LOCK_FILE ".hoodie/.locks/table_lock.json"
#define FIRST_PAUSE_US 200
#define LONGEST_PAUSE_US 20000
#define REMOTE_PAUSE_FACTOR 10

static parka_status give_up(const store *s, uint64_t wait_ms, parka_error *err) {
    if (store_is_remote(s)) {
        return err_wrap(err, PARKA_CONFLICT, "%s/" STORAGE_LOCK_FILE " has been held for %llu ms", s->uri,
                        (unsigned long long)wait_ms);
    }
    return err_set(err, PARKA_CONFLICT,
                   "%s/" LOCK_FILE " has been held for %llu ms; if no writer is running, `parka doctor` says how to "
                   "remove it",
                   s->uri, (unsigned long long)wait_ms);
}

/* A lock on a remote store renews itself. */
static parka_status try_lock(const tbl_env *env, store_lease **out, parka_error *err) {
    store *s = env->store;
    store_lease *lease;
    if (store_is_remote(s)) return s->ops->lock(s, STORAGE_LOCK_FILE, out, err);
    TRY(s->ops->lock ? s->ops->lock(s, LOCK_FILE, &lease, err)
                     : s->ops->acquire_lease(s, LOCK_FILE, false, &lease, err));

    parka_status rc = lease_keep(env, lease, 0, (lease_terms){.renew_every_ms = LEASE_RENEW_EVERY_MS}, out, err);
    if (rc) lease->release(lease);
    return rc;
}

/* The holder's last renewal that a waiter has seen, and how long it had waited by then. */
typedef struct {
    int64_t renewed_ms;
    uint64_t seen_after_ms;
} lease_watch;

/* Removes the lock if its lease has run out, and otherwise returns PARKA_EXISTS. Only parka's locks can run out:
 * Spark never renews its lock, and nothing could stop a Spark that was merely slow from committing afterwards. */
static parka_status evict_if_expired(const tbl_env *env, lease_watch *watch, uint64_t waited_ms, parka_error *err) {
    store *s = env->store;
    lease_status lock;
    TRY(s->ops->examine_lease(s, LOCK_FILE, &lock, err));
    if (lock.owner != LEASE_TIMED) return PARKA_EXISTS;
    if (lock.renewed_ms != watch->renewed_ms) *watch = (lease_watch){lock.renewed_ms, waited_ms};

    /* This needs no two clocks to agree, so it also ends a lease that is dated in the future. */
    if (waited_ms - watch->seen_after_ms > LOCK_LEASE_MS) return s->ops->evict(s, LOCK_FILE, lock.renewed_ms, 0, err);

    bool is_overdue = env->clock->now_ms(env->clock) - lock.renewed_ms > LOCK_LEASE_MS;
    return is_overdue ? s->ops->evict(s, LOCK_FILE, lock.renewed_ms, LOCK_LEASE_MS, err) : PARKA_EXISTS;
}

parka_status tbl_lock(const tbl_env *env, wait_policy policy, store_lease **out, parka_error *err) {
    store *s = env->store;
    uint64_t waited_us = 0, factor = store_is_remote(s) ? REMOTE_PAUSE_FACTOR : 1;
    int64_t began_ms = clock_steady_ms();
    lease_watch watch = {0};
    progress_meter progress = wait_policy_progress(&policy, "the wait for the table's lock was cancelled");
    for (uint64_t pause_us = FIRST_PAUSE_US * factor;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US * factor)) {
        parka_status rc = try_lock(env, out, err);
        if (rc == PARKA_EXISTS && s->ops->evict) {
            rc = evict_if_expired(env, &watch, waited_us / 1000, err);
            if (!rc) rc = try_lock(env, out, err);
        }
        if (rc != PARKA_EXISTS) return rc;

        /* Asking a remote store takes time too. */
        uint64_t waited_ms = store_is_remote(s) ? (uint64_t)(clock_steady_ms() - began_ms) : waited_us / 1000;
        if (waited_ms >= policy.wait_ms) return give_up(s, policy.wait_ms, err);
        uint64_t jittered_us = pause_us / 2 + env->clock->random(env->clock) % pause_us;
        env->clock->sleep_us(env->clock, (int64_t)jittered_us);
        waited_us += jittered_us;
        TRY(progress_poll_at(&progress, (int64_t)(waited_us / 1000), err));
    }
}
