/* Locks and heartbeats with no OS to tell who is alive. Each is an object that says until when it holds:
 *   {"expired": false, "validUntil": <epoch milliseconds>, "owner": "<unique text>"}
 * which is the file of Hudi's StorageBasedLockProvider. Every change names the ETag that it replaces, and a thread
 * renews the lease. Its owner stops trusting it a tenth early, by a clock that cannot step, and others take it for over
 * only once both their clock and the store's have passed its end.
 *
 * A lock is freed by writing "expired", never by deleting it, since not every store checks a DELETE's condition. A
 * heartbeat is deleted, and "expired" there means that its owner gave up. Of a heartbeat Hudi reads only the time. */
#include <errno.h>
#include <jansson.h>
#include <libdeflate.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "os/os.h"
#include "store/s3/s3.h"
#include "util/clock.h"

#define DRIFT_MS 500 /* Hudi's allowance for clocks. */
#define ABANDONED_AFTER_MS 86400000
#define RENEWALS_PER_LEASE 5
#define MOST_WRITES 3
#define OWNER_PREFIX "parka-"

typedef struct {
    bool exists, is_lease, is_over;
    int64_t valid_until_ms, age_ms;
    bool expired;
    char owner[160], etag[S3_ETAG_SIZE];
} lease_file;

typedef struct {
    store_lease base;
    s3_store *s;
    bool is_lock;
    int64_t length_ms;
    char owner[160];
    pthread_t keeper;
    pthread_mutex_t lock; /* Of what follows. */
    pthread_cond_t stop;
    bool kept, stopping, lost;
    int64_t until_ms; /* By os_uptime_ms. */
    int64_t stated_until_ms;
    char etag[S3_ETAG_SIZE]; /* "" if there is no object yet. */
    char key[];
} lease;

static int64_t wall_ms(void) { return clock_system()->now_ms(clock_system()); }

static void interpret(const http_reply *reply, lease_file *out) {
    int64_t now_ms = wall_ms(), server_ms = http_parse_time(http_header(reply, "date"));
    int64_t written_ms = http_parse_time(http_header(reply, "last-modified"));
    json_t *json = reply->body.size ? json_loadb((const char *)reply->body.data, reply->body.size, 0, NULL) : NULL;
    json_int_t valid_until = 0;
    const char *owner = "";
    int expired = 0;
    if (!server_ms) server_ms = now_ms;
    out->exists = true;
    out->is_lease =
        json && !json_unpack(json, "{sb sI ss}", "expired", &expired, "validUntil", &valid_until, "owner", &owner);
    out->expired = expired;
    out->valid_until_ms = valid_until;
    out->is_over = expired || MIN(now_ms, server_ms) - DRIFT_MS > valid_until;
    out->age_ms = written_ms ? server_ms - written_ms - 1000 : 0; /* Both are in whole seconds. */
    out->is_over |= out->age_ms > ABANDONED_AFTER_MS;             /* Its owner's clock may have been far ahead. */
    (void)snprintf(out->owner, sizeof out->owner, "%s", owner);
    json_decref(json);
}

static parka_status read_lease(s3_store *s, const char *key, int64_t max_wait_ms, lease_file *out, parka_error *err) {
    s3_reply reply = s3_reply_new(s);
    *out = (lease_file){0};
    parka_status rc = s3_send(s, &(s3_call){.method = "GET", .key = key, .max_wait_ms = max_wait_ms}, &reply, err);
    if (!rc) interpret(&reply.http, out);
    if (!rc) rc = s3_take_etag(&reply, out->etag, err);
    s3_reply_clear(&reply);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static parka_status put_lease(lease *l, bool expired, int64_t max_wait_ms, parka_error *err) {
    char text[256];
    (void)snprintf(text, sizeof text, "{\"expired\":%s,\"validUntil\":%lld,\"owner\":\"%s\"}",
                   expired ? "true" : "false", (long long)l->stated_until_ms, l->owner);
    s3_checksum sum = s3_checksum_of(libdeflate_crc32(0, text, strlen(text)));
    s3_call call = {
        .method = "PUT", .key = l->key, .headers = {1, {{S3_CHECKSUM_HEADER, sum.text}}}, .max_wait_ms = max_wait_ms};
    s3_reply reply = s3_reply_new(l->s);
    http_add(&call.headers, *l->etag ? "if-match" : "if-none-match", *l->etag ? l->etag : "*");
    s3_add_object_headers(l->s, &call);
    parka_status rc = s3_send_bytes(l->s, call, span_of_text(text), &reply, err);
    if (!rc) rc = s3_take_etag(&reply, l->etag, err);
    s3_reply_clear(&reply);
    return rc;
}

/* PARKA_EXISTS if the object is another's, and then `found` has it. A refusal may be due to a write of our own whose
 * answer was lost: this very one, or an earlier renewal. */
static parka_status write_lease(lease *l, bool expired, int64_t max_wait_ms, lease_file *found, parka_error *err) {
    for (int writes = 0; writes < MOST_WRITES; writes++) {
        parka_status rc = put_lease(l, expired, max_wait_ms, err);
        if (rc != PARKA_EXISTS && rc != PARKA_NOT_FOUND) return rc;
        TRY(read_lease(l->s, l->key, max_wait_ms, found, err));
        if (strcmp(found->owner, l->owner) != 0) break;
        memcpy(l->etag, found->etag, sizeof l->etag);
        if (found->expired == expired && found->valid_until_ms == l->stated_until_ms) return PARKA_OK;
    }
    return err_set(err, PARKA_EXISTS, "another process holds %s/%s", l->s->base.uri, l->key);
}

/* The store's fence follows this lease for as long as no later one of the same store has taken over. */
static void move_fence(const lease *l, int64_t until_ms) {
    int_least64_t own = l->until_ms;
    if (l->is_lock && own) atomic_compare_exchange_strong(&l->s->locked_until_ms, &own, until_ms);
}

static parka_status extend(lease *l, int64_t max_wait_ms, lease_file *found, parka_error *err) {
    int64_t until_ms = os_uptime_ms() + l->length_ms - l->length_ms / 10, ahead_ms = l->s->server_ahead_ms;
    l->stated_until_ms = wall_ms() + MAX(ahead_ms, 0) + l->length_ms;
    TRY(write_lease(l, false, max_wait_ms, found, err));
    if (l->until_ms && os_uptime_ms() >= l->until_ms) return PARKA_OK; /* Too late: others may have seen it lapse. */
    move_fence(l, until_ms);
    l->until_ms = until_ms;
    return PARKA_OK;
}

static bool is_held(const lease *l) { return !l->lost && os_uptime_ms() < l->until_ms; }

/* With the lock held. */
static parka_status renew(lease *l, parka_error *err) {
    lease_file found;
    int64_t left_ms = l->until_ms - os_uptime_ms();
    parka_status rc = !l->lost && left_ms > 0 ? extend(l, left_ms, &found, err) : PARKA_OK;
    if (rc == PARKA_EXISTS) {
        l->lost = true;
        move_fence(l, 1);
        l->until_ms = 1;
    }
    if (is_held(l)) return rc;
    return err_set(err, PARKA_CONFLICT,
                   l->lost ? "another process took %s/%s"
                           : "%s/%s was not renewed in time, so others may take this writer for dead",
                   l->s->base.uri, l->key);
}

static void *keep(void *self) {
    lease *l = self;
    pthread_mutex_lock(&l->lock);
    while (!l->stopping) {
        int64_t wake_ms = clock_steady_ms() + l->length_ms / RENEWALS_PER_LEASE;
        struct timespec wake = {wake_ms / 1000, wake_ms % 1000 * 1000000};
        if (pthread_cond_timedwait(&l->stop, &l->lock, &wake) == ETIMEDOUT && !l->stopping) renew(l, NULL);
    }
    pthread_mutex_unlock(&l->lock);
    return NULL;
}

/* While half the lease is left nobody may take it, so no request is needed. */
static parka_status lease_renew(store_lease *self, parka_error *err) {
    lease *l = (lease *)self;
    pthread_mutex_lock(&l->lock);
    parka_status rc = l->until_ms - os_uptime_ms() > l->length_ms / 2 ? PARKA_OK : renew(l, err);
    pthread_mutex_unlock(&l->lock);
    return rc;
}

static void stop_keeping(lease *l) {
    pthread_mutex_lock(&l->lock);
    l->stopping = true;
    pthread_cond_signal(&l->stop);
    pthread_mutex_unlock(&l->lock);
    if (l->kept) pthread_join(l->keeper, NULL);
    move_fence(l, 0);
}

static void lease_free(lease *l) {
    pthread_cond_destroy(&l->stop);
    pthread_mutex_destroy(&l->lock);
    mem_free(l);
}

static bool expire(lease *l) {
    lease_file found;
    return !l->lost && !write_lease(l, true, l->length_ms, &found, NULL);
}

static void lease_abandon(store_lease *self) {
    lease *l = (lease *)self;
    stop_keeping(l);
    if (is_held(l)) expire(l);
    lease_free(l);
}

/* While a write may yet land, nobody else may check for conflicts: so then the lock is left to run out. */
static void lock_release(store_lease *self) {
    lease *l = (lease *)self;
    s3_store *s = l->s;
    stop_keeping(l);
    if (!s->write_in_doubt && expire(l)) {
        pthread_mutex_lock(&s->lock);
        memcpy(s->freed_lock_etag, l->etag, sizeof l->etag);
        pthread_mutex_unlock(&s->lock);
    }
    lease_free(l);
}

/* One that has lapsed may be another's by now. */
static void heartbeat_release(store_lease *self) {
    lease *l = (lease *)self;
    stop_keeping(l);
    if (is_held(l)) l->s->base.ops->remove(&l->s->base, l->key, false, NULL);
    lease_free(l);
}

static parka_status lease_new(s3_store *s, const char *key, bool is_lock, lease **out, parka_error *err) {
    size_t key_size = strlen(key) + 1;
    char host[64] = "";
    TRY(s3_check_conditions(s, err));
    lease *l = mem_zalloc(s->mem, 1, sizeof *l + key_size);
    if (!l) return err_memory(err);
    l->base =
        (store_lease){lease_renew, is_lock ? lock_release : heartbeat_release, is_lock ? lock_release : lease_abandon};
    l->s = s;
    l->is_lock = is_lock;
    l->length_ms = s->settings.number[is_lock ? S3_LOCK_LEASE : S3_HEARTBEAT_LEASE];
    memcpy(l->key, key, key_size);
    gethostname(host, sizeof host - 1);
    s3_mark mark = s3_mark_new();
    (void)snprintf(l->owner, sizeof l->owner, OWNER_PREFIX "%.*s-%d-%s", (int)strcspn(host, "\"\\"), host,
                   (int)getpid(), mark.text);
    pthread_mutex_init(&l->lock, NULL);
    os_cond_init_steady(&l->stop);
    *out = l;
    return PARKA_OK;
}

/* Takes the outcome of acquiring the lease. */
static parka_status hand_over(lease *l, parka_status rc, store_lease **out, parka_error *err) {
    sigset_t all, before;
    if (rc) {
        lease_free(l);
        return rc;
    }
    if (l->is_lock) {
        l->s->write_in_doubt = false;
        l->s->locked_until_ms = l->until_ms;
    }
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    l->kept = !pthread_create(&l->keeper, NULL, keep, l);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    rc = l->kept ? lease_renew(&l->base, err) : err_set(err, PARKA_NO_MEMORY, "cannot start a lease's thread");
    if (rc) l->base.release(&l->base);
    else *out = &l->base;
    return rc;
}

static parka_status acquire_lock(lease *l, parka_error *err) {
    s3_store *s = l->s;
    lease_file found = {0};
    pthread_mutex_lock(&s->lock);
    memcpy(l->etag, s->freed_lock_etag, sizeof l->etag);
    s->freed_lock_etag[0] = 0;
    pthread_mutex_unlock(&s->lock);
    if (*l->etag) {
        parka_status rc = extend(l, l->length_ms / 2, &found, err);
        if (rc != PARKA_EXISTS) return rc;
    } else {
        TRY(read_lease(s, l->key, 0, &found, err));
    }
    if (found.exists && !found.is_lease)
        return err_set(err, PARKA_CORRUPT, "%s/%s is not a lock's file; if no writer is running, delete it",
                       s->base.uri, l->key);
    if (found.exists && !found.is_over) return err_set(err, PARKA_EXISTS, "its owner is %s", found.owner);
    memcpy(l->etag, found.etag, sizeof l->etag);
    return extend(l, l->length_ms / 2, &found, err);
}

parka_status s3_lock(store *self, const char *key, store_lease **out, parka_error *err) {
    lease *l;
    TRY(lease_new((s3_store *)self, key, true, &l, err));
    return hand_over(l, acquire_lock(l, err), out, err);
}

static bool is_dead_parka(const lease_file *file) {
    return file->is_lease && file->is_over && text_starts(file->owner, OWNER_PREFIX);
}

parka_status s3_acquire_lease(store *self, const char *key, bool durably, store_lease **out, parka_error *err) {
    (void)durably;
    lease *l;
    lease_file found = {0};
    TRY(lease_new((s3_store *)self, key, false, &l, err));
    parka_status rc = extend(l, l->length_ms / 2, &found, err);
    if (rc == PARKA_EXISTS && is_dead_parka(&found)) {
        memcpy(l->etag, found.etag, sizeof l->etag);
        rc = extend(l, l->length_ms / 2, &found, err);
    }
    return hand_over(l, rc, out, err);
}

parka_status s3_examine_lease(store *self, const char *key, lease_status *out, parka_error *err) {
    lease_file found;
    TRY(read_lease((s3_store *)self, key, 0, &found, err));
    *out = (lease_status){found.exists ? LEASE_UNKNOWN : LEASE_ABSENT, wall_ms() - found.age_ms};
    if (found.is_lease && text_starts(found.owner, OWNER_PREFIX)) out->owner = found.is_over ? LEASE_DEAD : LEASE_LIVE;
    return PARKA_OK;
}
