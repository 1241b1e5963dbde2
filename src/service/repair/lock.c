#include "table/lock.h"
#include "commit/heartbeat.h"
#include "service/repair/repair.h"

/* Spark never renews its lock, but holds it for only seconds. After this long it would take its own writers for
 * dead. */
#define FOREIGN_LOCK_MAX_WAIT_MS 120000

static parka_status find_foreign_writer(const tbl_env *env, arena *a, bool *out, parka_error *err) {
    store_listing names;
    *out = false;
    TRY(env->store->ops->list(env->store, HEARTBEAT_FOLDER, false, a, &names, err));
    for (size_t i = 0; !*out && i < names.count; i++) TRY(heartbeat_beats_elsewhere(env, names.at[i].name, out, err));
    return PARKA_OK;
}

parka_status repair_judge_lock(const tbl_env *env, arena *a, lock_decision *out, parka_error *err) {
    store *s = env->store;
    *out = (lock_decision){.lock.owner = LEASE_ABSENT};
    if (!s->ops->evict) return PARKA_OK; /* Such a lock ends by itself. */
    TRY(s->ops->examine_lease(s, LOCK_FILE, &out->lock, err));

    /* One that is dated in the future would otherwise never grow old. */
    int64_t idle_ms = llabs(env->clock->now_ms(env->clock) - out->lock.renewed_ms);
    lease_owner owner = out->lock.owner;
    if (owner == LEASE_DEAD) out->why = "its process has died";
    if (owner == LEASE_TIMED && idle_ms > LOCK_LEASE_MS) out->why = "its lease has ended";
    if (owner == LEASE_LIVE && idle_ms > LOCK_LEASE_MS) out->why = "its process is paused or hangs";
    if (owner != LEASE_UNKNOWN || idle_ms <= FOREIGN_LOCK_MAX_WAIT_MS) return PARKA_OK;

    bool has_writer;
    TRY(find_foreign_writer(env, a, &has_writer, err));
    if (!has_writer) out->why = "it is another engine's, and over two minutes old; make sure that engine has stopped";
    return PARKA_OK;
}

parka_status repair_lock(service_run *run, parka_error *err) {
    store *s = run->env->store;
    arena a = {.mem = run->env->mem};
    lock_decision found;
    parka_status rc = repair_judge_lock(run->env, &a, &found, err);
    arena_clear(&a);
    if (rc || !found.why) return rc;

    if (!run->options.dry_run) rc = s->ops->evict(s, LOCK_FILE, found.lock.renewed_ms, 0, err);
    if (rc) return rc == PARKA_EXISTS ? PARKA_OK : rc; /* It was renewed or replaced just now. */
    return service_report(run, &(service_step){.service = "unlock"}, err);
}
