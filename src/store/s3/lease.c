/* Locks and heartbeats on S3, where no operating system can tell whether an owner is alive. Each is an object that says
 * until when it is valid, in the format of Hudi's StorageBasedLockProvider:
 *
 *   {"expired": false, "validUntil": <epoch milliseconds>, "owner": "<unique text>"}
 *
 * Every write is conditional on the ETag that it replaces, and a thread of the owner renews the lease. There is a
 * margin on both sides. The owner stops trusting the lease a tenth of its length early, by a clock that cannot step.
 * Others treat it as ended only once both their own clock and the store's have passed `validUntil`.
 *
 * A lock is released by writing "expired": true, never by deleting it, since not every store checks a DELETE's
 * condition. A heartbeat is released by deleting it, and "expired" there means that its owner gave up. Hudi reads only
 * a heartbeat's modification time. */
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
#define LONG_AGO_MS 1 /* By os_uptime_ms. Not 0, which stands for no lease at all. */
#define OWNER_PREFIX "parka-"

/* A lease's object as we read it. */
typedef struct {
    bool exists;
    bool is_lease; /* It has the JSON above. A heartbeat of Hudi's is empty. */
    bool is_over;  /* It is expired, or its time has passed. */
    int64_t valid_until_ms, age_ms;
    bool expired;
    char owner[160], etag[S3_ETAG_SIZE];
} lease_file;

/* A lease that this process owns, or is acquiring. */
typedef struct {
    store_lease base;
    s3_store *s;
    bool is_lock;
    int64_t length_ms;
    char owner[160];
    pthread_t renewer;
    pthread_mutex_t lock; /* Guards the fields below. */
    pthread_cond_t stop;
    bool has_renewer, stopping;
    bool lost;               /* Another process has written the object. */
    int64_t until_ms;        /* How long we trust the lease, by os_uptime_ms. 0 until it is acquired. */
    int64_t stated_until_ms; /* The object's `validUntil`. */
    char etag[S3_ETAG_SIZE]; /* "" if there is no object yet. */
    char key[];
} s3_lease;

static int64_t wall_ms(void) { return clock_system()->now_ms(clock_system()); }

static void parse_lease(const http_reply *reply, lease_file *out) {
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
    if (!rc) parse_lease(&reply.http, out);
    if (!rc) rc = s3_take_etag(&reply, out->etag, err);
    s3_reply_clear(&reply);
    return rc == PARKA_NOT_FOUND ? PARKA_OK : rc;
}

static parka_status put_lease(s3_lease *lease, bool expired, int64_t max_wait_ms, parka_error *err) {
    char text[256];
    (void)snprintf(text, sizeof text, "{\"expired\":%s,\"validUntil\":%lld,\"owner\":\"%s\"}",
                   expired ? "true" : "false", (long long)lease->stated_until_ms, lease->owner);

    s3_checksum sum = s3_checksum_of(libdeflate_crc32(0, text, strlen(text)));
    s3_call call = {.method = "PUT",
                    .key = lease->key,
                    .headers = {1, {{S3_CHECKSUM_HEADER, sum.text}}},
                    .max_wait_ms = max_wait_ms};
    s3_reply reply = s3_reply_new(lease->s);
    http_add(&call.headers, *lease->etag ? "if-match" : "if-none-match", *lease->etag ? lease->etag : "*");
    s3_add_object_headers(lease->s, &call);

    parka_status rc = s3_send_bytes(lease->s, call, span_of_text(text), &reply, err);
    if (!rc) rc = s3_take_etag(&reply, lease->etag, err);
    s3_reply_clear(&reply);
    return rc;
}

/* Gives PARKA_EXISTS if the object is another process's, and then `found` describes it. The condition may also fail
 * because of a write of our own whose answer was lost: this very one, or an earlier renewal. So the object is read back
 * to see whose it is. */
static parka_status write_lease(s3_lease *lease, bool expired, int64_t max_wait_ms, lease_file *found,
                                parka_error *err) {
    for (int writes = 0; writes < MOST_WRITES; writes++) {
        parka_status rc = put_lease(lease, expired, max_wait_ms, err);
        if (rc != PARKA_EXISTS && rc != PARKA_NOT_FOUND) return rc;

        TRY(read_lease(lease->s, lease->key, max_wait_ms, found, err));
        if (strcmp(found->owner, lease->owner) != 0) break;
        memcpy(lease->etag, found->etag, sizeof lease->etag);
        if (found->expired == expired && found->valid_until_ms == lease->stated_until_ms) return PARKA_OK;
    }
    return err_set(err, PARKA_EXISTS, "another process holds %s/%s", lease->s->base.uri, lease->key);
}

/* Changes the time after which the store refuses writes, unless a later lock of the same store has set it since. */
static void move_fence(const s3_lease *lease, int64_t until_ms) {
    int_least64_t own = lease->until_ms;
    if (lease->is_lock && own) atomic_compare_exchange_strong(&lease->s->locked_until_ms, &own, until_ms);
}

static parka_status extend(s3_lease *lease, int64_t max_wait_ms, lease_file *found, parka_error *err) {
    int64_t until_ms = os_uptime_ms() + lease->length_ms - lease->length_ms / 10, ahead_ms = lease->s->server_ahead_ms;
    lease->stated_until_ms = wall_ms() + MAX(ahead_ms, 0) + lease->length_ms;
    TRY(write_lease(lease, false, max_wait_ms, found, err));
    if (lease->until_ms && os_uptime_ms() >= lease->until_ms)
        return PARKA_OK; /* Too late: others may have seen it lapse. */
    move_fence(lease, until_ms);
    lease->until_ms = until_ms;
    return PARKA_OK;
}

static bool is_held(const s3_lease *lease) { return !lease->lost && os_uptime_ms() < lease->until_ms; }

/* The caller has the lease's mutex. */
static parka_status renew(s3_lease *lease, parka_error *err) {
    lease_file found;
    int64_t left_ms = lease->until_ms - os_uptime_ms();
    parka_status rc = !lease->lost && left_ms > 0 ? extend(lease, left_ms, &found, err) : PARKA_OK;

    if (rc == PARKA_EXISTS) {
        lease->lost = true;
        move_fence(lease, LONG_AGO_MS);
        lease->until_ms = LONG_AGO_MS;
    }

    if (is_held(lease)) return rc;
    err_describe(err, PARKA_CONFLICT,
                 lease->lost ? "another process took %s/%s"
                             : "%s/%s was not renewed in time, so others may take this writer for dead",
                 lease->s->base.uri, lease->key);
    err_mark_temporary(err);
    return PARKA_CONFLICT;
}

static void *renew_until_stopped(void *self) {
    s3_lease *lease = self;
    pthread_mutex_lock(&lease->lock);
    while (!lease->stopping) {
        int64_t wake_ms = clock_steady_ms() + lease->length_ms / RENEWALS_PER_LEASE;
        struct timespec wake = {wake_ms / 1000, wake_ms % 1000 * 1000000};
        if (pthread_cond_timedwait(&lease->stop, &lease->lock, &wake) == ETIMEDOUT && !lease->stopping)
            renew(lease, NULL);
    }
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

/* While half the lease is left nobody may take it, so no request is needed. */
static parka_status lease_renew(store_lease *self, parka_error *err) {
    s3_lease *lease = (s3_lease *)self;
    pthread_mutex_lock(&lease->lock);
    parka_status rc = lease->until_ms - os_uptime_ms() > lease->length_ms / 2 ? PARKA_OK : renew(lease, err);
    pthread_mutex_unlock(&lease->lock);
    return rc;
}

static void stop_renewing(s3_lease *lease) {
    pthread_mutex_lock(&lease->lock);
    lease->stopping = true;
    pthread_cond_signal(&lease->stop);
    pthread_mutex_unlock(&lease->lock);
    if (lease->has_renewer) pthread_join(lease->renewer, NULL);
    move_fence(lease, 0);
}

static void lease_free(s3_lease *lease) {
    pthread_cond_destroy(&lease->stop);
    pthread_mutex_destroy(&lease->lock);
    mem_free(lease);
}

static bool expire(s3_lease *lease) {
    lease_file found;
    return !lease->lost && !write_lease(lease, true, lease->length_ms, &found, NULL);
}

static void lease_abandon(store_lease *self) {
    s3_lease *lease = (s3_lease *)self;
    stop_renewing(lease);
    if (is_held(lease)) expire(lease);
    lease_free(lease);
}

/* While a write of ours may yet land, nobody else may check for conflicts. So in that case the lock is left to run
 * out. */
static void lock_release(store_lease *self) {
    s3_lease *lease = (s3_lease *)self;
    s3_store *s = lease->s;
    stop_renewing(lease);
    if (!s->write_in_doubt && expire(lease)) {
        pthread_mutex_lock(&s->lock);
        memcpy(s->freed_lock_etag, lease->etag, sizeof lease->etag);
        pthread_mutex_unlock(&s->lock);
    }
    lease_free(lease);
}

/* A heartbeat that has lapsed may be another writer's by now, so it is left alone. */
void s3_remove_lease(store_lease *self) {
    s3_lease *lease = (s3_lease *)self;
    stop_renewing(lease);
    if (is_held(lease)) lease->s->base.ops->remove(&lease->s->base, lease->key, false, NULL);
    lease_free(lease);
}

static parka_status lease_new(s3_store *s, const char *key, bool is_lock, s3_lease **out, parka_error *err) {
    size_t key_size = strlen(key) + 1;
    char host[64] = "";
    TRY(s3_check_conditions(s, err));

    s3_lease *lease = mem_zalloc(s->mem, 1, sizeof *lease + key_size);
    if (!lease) return err_memory(err);

    lease->base =
        (store_lease){lease_renew, is_lock ? lock_release : s3_remove_lease, is_lock ? lock_release : lease_abandon};
    lease->s = s;
    lease->is_lock = is_lock;
    lease->length_ms = s->settings.number[is_lock ? S3_LOCK_LEASE : S3_HEARTBEAT_LEASE];
    memcpy(lease->key, key, key_size);

    gethostname(host, sizeof host - 1);
    s3_write_id write_id = s3_write_id_new();
    (void)snprintf(lease->owner, sizeof lease->owner, OWNER_PREFIX "%.*s-%d-%s", (int)strcspn(host, "\"\\"), host,
                   (int)getpid(), write_id.text);

    pthread_mutex_init(&lease->lock, NULL);
    os_cond_init_steady(&lease->stop);
    *out = lease;
    return PARKA_OK;
}

/* Starts the thread that renews the lease, and gives the lease to the caller. `rc` is the outcome of acquiring it;
 * after a failure the lease is freed. */
static parka_status start_renewing(s3_lease *lease, parka_status rc, store_lease **out, parka_error *err) {
    sigset_t all, before;
    if (rc) {
        lease_free(lease);
        return rc;
    }

    if (lease->is_lock) {
        lease->s->write_in_doubt = false;
        lease->s->locked_until_ms = lease->until_ms;
    }

    /* The thread starts with every signal blocked, so that signals go to the program's own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    lease->has_renewer = !pthread_create(&lease->renewer, NULL, renew_until_stopped, lease);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    rc = lease->has_renewer ? lease_renew(&lease->base, err)
                            : err_set(err, PARKA_NO_MEMORY, "cannot start a lease's thread");
    if (rc) lease->base.release(&lease->base);
    else *out = &lease->base;
    return rc;
}

static parka_status acquire_lock(s3_lease *lease, parka_error *err) {
    s3_store *s = lease->s;
    lease_file found = {0};

    /* If we had the lock last, try to take it without reading it first. */
    pthread_mutex_lock(&s->lock);
    memcpy(lease->etag, s->freed_lock_etag, sizeof lease->etag);
    s->freed_lock_etag[0] = 0;
    pthread_mutex_unlock(&s->lock);
    if (*lease->etag) {
        parka_status rc = extend(lease, lease->length_ms / 2, &found, err);
        if (rc != PARKA_EXISTS) return rc;
    } else {
        TRY(read_lease(s, lease->key, 0, &found, err));
    }

    if (found.exists && !found.is_lease)
        return err_set(err, PARKA_CORRUPT, "%s/%s is not a lock's file; if no writer is running, delete it",
                       s->base.uri, lease->key);
    if (found.exists && !found.is_over) return err_set(err, PARKA_EXISTS, "its owner is %s", found.owner);
    memcpy(lease->etag, found.etag, sizeof lease->etag);
    return extend(lease, lease->length_ms / 2, &found, err);
}

parka_status s3_lock(store *self, const char *key, store_lease **out, parka_error *err) {
    s3_lease *lease;
    TRY(lease_new((s3_store *)self, key, true, &lease, err));
    return start_renewing(lease, acquire_lock(lease, err), out, err);
}

static bool is_dead_parka(const lease_file *file) {
    return file->is_lease && file->is_over && text_starts(file->owner, OWNER_PREFIX);
}

parka_status s3_acquire_lease(store *self, const char *key, bool durably, store_lease **out, parka_error *err) {
    (void)durably;
    s3_lease *lease;
    lease_file found = {0};
    TRY(lease_new((s3_store *)self, key, false, &lease, err));
    parka_status rc = extend(lease, lease->length_ms / 2, &found, err);
    if (rc == PARKA_EXISTS && is_dead_parka(&found)) {
        memcpy(lease->etag, found.etag, sizeof lease->etag);
        rc = extend(lease, lease->length_ms / 2, &found, err);
    }
    return start_renewing(lease, rc, out, err);
}

parka_status s3_examine_lease(store *self, const char *key, lease_status *out, parka_error *err) {
    lease_file found;
    TRY(read_lease((s3_store *)self, key, 0, &found, err));
    *out = (lease_status){found.exists ? LEASE_UNKNOWN : LEASE_ABSENT, wall_ms() - found.age_ms};
    if (found.is_lease && text_starts(found.owner, OWNER_PREFIX)) out->owner = found.is_over ? LEASE_DEAD : LEASE_LIVE;
    return PARKA_OK;
}
