#include "table/lock.h"

#define LOCK_FILE ".hoodie/lock"
#define STORAGE_LOCK_FILE ".hoodie/.locks/table_lock.json"
#define FIRST_PAUSE_US 200
#define LONGEST_PAUSE_US 20000
#define REMOTE_PAUSE_FACTOR 10
#define REPORT_EVERY_US 100000

static parka_status give_up(const store *s, uint64_t wait_ms, parka_error *err) {
    if (s->ops->lock) {
        return err_wrap(err, PARKA_CONFLICT, "%s/" STORAGE_LOCK_FILE " has been held for %llu ms", s->uri,
                        (unsigned long long)wait_ms);
    }
    return err_set(err, PARKA_CONFLICT,
                   "%s/" LOCK_FILE " has been held for %llu ms; if no writer is running, delete it", s->uri,
                   (unsigned long long)wait_ms);
}

parka_status tbl_lock(const tbl_env *env, tbl_patience patience, store_claim **out, parka_error *err) {
    store *s = env->store;
    uint64_t waited_us = 0, factor = s->ops->lock ? REMOTE_PAUSE_FACTOR : 1;
    int64_t began_ms = clock_steady_ms();
    for (uint64_t pause_us = FIRST_PAUSE_US * factor;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US * factor)) {
        parka_status rc =
            s->ops->lock ? s->ops->lock(s, STORAGE_LOCK_FILE, out, err) : s->ops->claim(s, LOCK_FILE, false, out, err);
        if (rc != PARKA_EXISTS) return rc;
        /* Asking a remote store takes time too. */
        uint64_t waited_ms = s->ops->lock ? (uint64_t)(clock_steady_ms() - began_ms) : waited_us / 1000;
        if (waited_ms >= patience.wait_ms) return give_up(s, patience.wait_ms, err);
        uint64_t jittered_us = pause_us / 2 + env->clock->random(env->clock) % pause_us;
        env->clock->sleep_us(env->clock, (int64_t)jittered_us);
        bool reports = patience.progress && (waited_us + jittered_us) / REPORT_EVERY_US > waited_us / REPORT_EVERY_US;
        if (reports && !patience.progress(patience.progress_data, &(parka_progress){"committing", 0, -1})) {
            return err_set(err, PARKA_CANCELLED, "the wait for the table's lock was cancelled");
        }
        waited_us += jittered_us;
    }
}
