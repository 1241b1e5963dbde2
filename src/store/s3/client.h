/* The S3 client: it signs a request to one bucket, sends it, and retries it if the failure may pass. The operations of
 * the store (s3.h) are built on it. Thread-safe. */
#pragma once

#include <stdatomic.h>

#include "store/s3/credentials.h"
#include "store/store.h"

#define S3_ETAG_SIZE 128
#define S3_REGION_SIZE 64

typedef struct {
    store base;
    mem_pool *mem;
    arena a;
    s3_settings settings;
    credential_cache credentials;
    thread_pool *waiters;

    atomic_int_least64_t
        server_ahead_ms;              /* How far S3's clock is ahead of ours. The truth may be up to a second more. */
    atomic_bool signs_by_server_time; /* S3 has refused a signature because of our clock. */
    atomic_bool honours_conditions;   /* s3_probe_conditions has succeeded. */
    atomic_size_t buffered_bytes;     /* What all uploads together have in memory. */

    /* While the table's lock is held through this store, the time by os_uptime_ms at which its lease ends; otherwise 0.
     * After that time s3_send refuses to change anything. */
    atomic_int_least64_t locked_until_ms;
    atomic_bool write_in_doubt; /* A write that was sent under the lock got no clear answer, and may yet land. */

    pthread_mutex_t lock; /* Guards the fields below. */
    char region[S3_REGION_SIZE];
    char freed_lock_etag[S3_ETAG_SIZE]; /* The ETag of the table's lock as we released it, which saves a GET. */
} s3_store;

typedef struct {
    const char *method;
    const char *key; /* From the table's root; NULL for the bucket. */
    bool is_folder;  /* The key gets a slash at its end. */
    http_pairs query, headers;
    io_input *body;
    const char *body_hash; /* NULL leaves a body unsigned, and then a header should have its checksum. */
    bool at_most_once;     /* As in http_request. */
    /* Unless 0, the time for all tries together. Only a lease's own requests set it, and they are sent even if the
     * table's lock has lapsed. */
    int64_t max_wait_ms;
} s3_call;

typedef struct {
    http_reply http;
    bool in_doubt; /* A try that got no clear answer may have taken effect, or may yet. */
} s3_reply;

static inline s3_reply s3_reply_new(const s3_store *s) { return (s3_reply){http_reply_new(s->mem), false}; }
static inline void s3_reply_clear(s3_reply *reply) { http_reply_clear(&reply->http); }

/* PARKA_NOT_FOUND for a missing key or upload, PARKA_EXISTS for a failed condition, and PARKA_CONFLICT for a change
 * that was not sent because the lock had lapsed. */
parka_status s3_send(s3_store *s, const s3_call *call, s3_reply *reply, parka_error *err);
/* The same with a body in memory, which is signed. */
parka_status s3_send_bytes(s3_store *s, s3_call call, span body, s3_reply *reply, parka_error *err);

/* Adds the headers that the settings ask for on every new object, such as those for encryption. */
void s3_add_object_headers(const s3_store *s, s3_call *call);
/* Copies the reply's ETag. PARKA_IO if it has none. */
parka_status s3_take_etag(const s3_reply *reply, char etag[S3_ETAG_SIZE], parka_error *err);
