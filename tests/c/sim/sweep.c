#include "sim/sweep.h"

#include "soak.h"

#include <stdio.h>
#include <xxhash.h>

#include "index/key_cache.h"
#include "sim/audit.h"
#include "sim/views.h"

/* Outside soak, one point in so many is tried. */
#define ALLOCATION_STRIDE 89
#define CALL_STRIDE 19
#define CRASH_STRIDE 4
#define RECOVERY_STRIDE 67

typedef enum { KILL, POWER_CUT, PARTIAL_POWER_CUT, CRASH_KINDS } crash_kind;

typedef struct {
    const sweep_subject *subject;
    uint64_t kept_digest;
    size_t evidence_count;
    char where[160];
} sweeper;

static void require(const sweeper *s, bool holds, const char *what) {
    if (!holds) fail_msg("%s, %s: %s (last error: %s)", s->subject->name, s->where, what, test_error.message);
}

static unsigned long stride(const sweeper *s, unsigned quick) {
    return soak_count(quick * SLOWDOWN * MAX(s->subject->thinning, 1), 1);
}

static void stop(const sweeper *s, process *p) { require(s, !process_stop(p), "memory leaked"); }

static parka_status digest_kept(const sweep_subject *subject, parka_table *table, uint64_t *out) {
    return trips_digest(table, &(parka_scan_options){.version = 1, .end = subject->kept.requested_time}, out,
                        &test_error);
}

static uint64_t check_whole(const sweeper *s, const process *p) {
    uint64_t found, kept;
    require(s, !trips_digest(p->table, NULL, &found, &test_error), "the table cannot be read");
    require(s, found == s->subject->before || found == s->subject->after, "the table is neither old nor new");
    require(s, !digest_kept(s->subject, p->table, &kept) && kept == s->kept_digest, "retained history changed");
    if (!s->subject->reads_views) return found;

    uint64_t shown;
    require(s, !views_digest(p, &shown, &test_error), "the views cannot be read");
    require(s, shown == s->subject->before || shown == found, "the views are neither old nor current");
    return found;
}

static parka_status recover(const process *p) {
    return parka_table_service(p->table, &(parka_service_options){.version = 1, .service = PARKA_MAINTAIN}, NULL,
                               &test_error);
}

/* Recovery must not change what a write's reader saw. Alternate trials leave it to the retry. */
static void recover_and_retry(const sweeper *s, const process *p, uint64_t found, bool recovers_first) {
    const sweep_subject *subject = s->subject;
    parka_commit commit = {0};
    if (recovers_first) {
        require(s, !recover(p), "recovery failed");
        uint64_t recovered = check_whole(s, p);
        require(s, recovered == found || (subject->is_service && recovered == subject->after), "recovery changed rows");
        found = recovered;
    }
    bool is_done = found == subject->after && (!subject->is_service || subject->before != subject->after);
    if (!is_done || subject->goes_on_after_its_commit)
        require(s, !subject->run(subject, p->table, &commit) && !commit.service_status, "the retry failed");
    require(s, !recover(p), "the last recovery failed");
    require(s, check_whole(s, p) == subject->after, "the retry gave the wrong rows");
    require(s, !audit_files(p, &test_error), "files leaked");
    require(s, !subject->evidence || disk_count(p->disk, subject->evidence) == s->evidence_count,
            "the work was left undone, or done twice");
}

/* A cache of keys is of a committed file, and so outlasts the write that made it. */
static size_t count_files(const disk *d) { return disk_count(d, "") - disk_count(d, KEY_CACHE_FOLDER); }

/* Gives false once the operation ends before the fault is due. */
static bool try_fault(sweeper *s, fault_kind fault, unsigned long nth) {
    const sweep_subject *subject = s->subject;
    disk d = disk_copy(&subject->disk);
    process p;
    parka_commit commit = {0};
    (void)snprintf(s->where, sizeof s->where, "fault of kind %d at %lu", fault, nth);
    process_start(&p, &d, &subject->options);
    process_arm(&p, fault, nth);
    parka_status rc = subject->run(subject, p.table, &commit);
    bool fired = process_disarm(&p);
    bool in_doubt = rc && (subject->is_service || rc == PARKA_COMMIT_UNKNOWN);
    parka_status first_failure = rc ? rc : (parka_status)commit.service_status;
    if (first_failure == PARKA_COMMIT_UNKNOWN) first_failure = PARKA_IO;
    require(s, !first_failure || (fired && first_failure == (fault == FAULT_ALLOCATION ? PARKA_NO_MEMORY : PARKA_IO)),
            "the error is not the planted one");
    uint64_t found = check_whole(s, &p);
    require(s, in_doubt || found == (rc ? subject->before : subject->after), "the status misleads");
    if (rc && !in_doubt && (fault == FAULT_ALLOCATION || fault == FAULT_CALL))
        require(s, count_files(&d) == count_files(&subject->disk), "a failed write left files");
    recover_and_retry(s, &p, found, nth % 2);
    stop(s, &p);
    disk_clear(&d);
    return fired;
}

static void crash(disk *d, crash_kind kind) {
    if (kind != KILL) disk_cut_power(d, kind == POWER_CUT ? LOSE_ALL : LOSE_SOME);
}

/* Takes over the disk. `expected` is NULL if the table may be either old or new. */
static uint64_t restart(const sweeper *s, disk *d, const uint64_t *expected, bool recovers_first) {
    process p;
    process_start(&p, d, &s->subject->options);
    uint64_t found = check_whole(s, &p);
    require(s, !expected || found == *expected, "a commit came or went in the crash");
    recover_and_retry(s, &p, found, recovers_first);
    stop(s, &p);
    disk_clear(d);
    return found;
}

static void sweep_recovery(sweeper *s, disk *crashed, crash_kind kind, uint64_t found) {
    size_t place = strlen(s->where);
    unsigned long step = MAX(stride(s, RECOVERY_STRIDE), s->subject->thinning), changes = crashed->changes;
    bool may_finish = s->subject->is_service && found != s->subject->after;
    for (unsigned long nth = 1 + disk_random(crashed, step), fired = true; fired; nth += step) {
        disk d = disk_copy(crashed);
        process p;
        (void)snprintf(s->where + place, sizeof s->where - place, " and at %lu of recovery", nth);
        process_start(&p, &d, &s->subject->options);
        process_arm(&p, FAULT_KILL, nth);
        recover(&p);
        fired = process_disarm(&p);
        stop(s, &p);
        bool is_new = d.changes != changes;
        changes = d.changes;
        d.seed += nth;
        crash(&d, kind);
        if (is_new) restart(s, &d, may_finish ? NULL : &found, nth % 2);
        else disk_clear(&d);
    }
}

/* A crash at a call that follows no change is the same as the one before it, and is not tried again. */
static void sweep_crashes(sweeper *s) {
    const sweep_subject *subject = s->subject;
    unsigned long changes = subject->disk.changes, points = 0;
    for (unsigned long nth = 1, fired = true; fired; nth++) {
        disk killed = disk_copy(&subject->disk);
        process p;
        parka_commit commit;
        process_start(&p, &killed, &subject->options);
        process_arm(&p, FAULT_KILL, nth);
        bool acknowledged = !subject->run(subject, p.table, &commit);
        fired = process_disarm(&p);
        stop(s, &p);
        for (crash_kind kind = 0; kind < CRASH_KINDS && (killed.changes != changes || !fired); kind++) {
            if (points++ % stride(s, CRASH_STRIDE) && fired) continue;
            (void)snprintf(s->where, sizeof s->where, "crash of kind %d at %lu", kind, nth);
            disk crashed = disk_copy(&killed);
            crashed.seed += nth;
            crash(&crashed, kind);
            disk first = disk_copy(&crashed);
            sweep_recovery(s, &crashed, kind, restart(s, &first, acknowledged ? &subject->after : NULL, nth % 2));
            disk_clear(&crashed);
        }
        changes = killed.changes;
        disk_clear(&killed);
    }
    require(s, points > CRASH_KINDS, "the operation changed no file");
}

static void run_undisturbed(sweeper *s) {
    const sweep_subject *subject = s->subject;
    disk d = disk_copy(&subject->disk);
    process p;
    parka_commit commit;
    process_start(&p, &d, &subject->options);
    CHECK_OK(digest_kept(subject, p.table, &s->kept_digest));
    require(s, s->kept_digest && check_whole(s, &p) == subject->before, "the table starts wrong");
    require(s, !subject->run(subject, p.table, &commit) && !recover(&p), "it fails");
    if (subject->evidence) {
        s->evidence_count = disk_count(&d, subject->evidence);
        require(s, s->evidence_count != disk_count(&subject->disk, subject->evidence), "there is nothing to do");
    }
    stop(s, &p);
    disk_clear(&d);
}

void sweep(sweep_subject *subject) {
    sweeper s = {.subject = subject, .where = "with no fault"};
    run_undisturbed(&s);
    for (fault_kind fault = 0; fault < FAULT_KILL; fault++) {
        unsigned long step = stride(&s, fault == FAULT_ALLOCATION ? ALLOCATION_STRIDE : CALL_STRIDE);
        for (unsigned long nth = 1 + disk_random(&subject->disk, step); try_fault(&s, fault, nth);) nth += step;
    }
    sweep_crashes(&s);
    disk_clear(&subject->disk);
}

void sweep_load(sweep_subject *subject, parka_table_type type, unsigned rounds) {
    process p;
    subject->disk = disk_new(XXH64(subject->name, strlen(subject->name), type));
    subject->before = subject->after = trips_expected(TRIPS(SWEEP_ROWS));
    process_start(&p, &subject->disk, &subject->options);
    CHECK_OK(trips_define(p.table, type, !subject->without_cdc, &test_error));
    CHECK_OK(trips_write(p.table, PARKA_APPEND,
                         TRIPS({1, 5, "oslo", 10, false}, {3, 5, "rome", 30, false}, SWEEP_ROME_ROWS), NULL,
                         &test_error));
    for (int64_t left = rounds; left--;) {
        CHECK_OK(
            trips_write(p.table, PARKA_UPSERT,
                        TRIPS({1, 6, "oslo", 11 + left, false}, {2, 5, "oslo", 20, false}, {3, 6, "rome", 0, true}),
                        &subject->kept, &test_error));
    }
    assert_int_equal(process_stop(&p), 0);
}
