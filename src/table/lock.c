#include "table/lock.h"

#define LOCK_FILE ".hoodie/lock"
#define LONGEST_PAUSE_US 20000
#define REPORT_EVERY_US 100000

parka_status tbl_lock(const tbl_env *env, tbl_patience patience, store_claim **out, parka_error *err) {
    uint64_t waited_us = 0;
    for (uint64_t pause_us = 200;; pause_us = MIN(2 * pause_us, LONGEST_PAUSE_US)) {
        parka_status rc = env->store->ops->claim(env->store, LOCK_FILE, false, out, err);
        if (rc != PARKA_EXISTS) return rc;
        if (waited_us / 1000 >= patience.wait_ms) {
            return err_set(err, PARKA_CONFLICT,
                           "%s/" LOCK_FILE " has been held for %llu ms; if no writer is running, delete it",
                           env->store->uri, (unsigned long long)patience.wait_ms);
        }
        uint64_t jittered_us = pause_us / 2 + env->clock->random(env->clock) % pause_us;
        env->clock->sleep_us(env->clock, (int64_t)jittered_us);
        bool reports = patience.progress && (waited_us + jittered_us) / REPORT_EVERY_US > waited_us / REPORT_EVERY_US;
        if (reports && !patience.progress(patience.progress_data, &(parka_progress){"committing", 0, -1})) {
            return err_set(err, PARKA_CANCELLED, "the wait for the table's lock was cancelled");
        }
        waited_us += jittered_us;
    }
}
