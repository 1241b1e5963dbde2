/* Reads an S3 object at any offset. An open object keeps a list of segments: ranges of its bytes that are in memory or
 * on their way.
 *
 * A reader pins the segments that cover its range, so that they are not dropped. It adds a segment for each gap,
 * fetches those in parallel, and waits for the ones that other threads are fetching. So threads that want the same
 * bytes share one request. Every request after the first names the ETag, so all bytes are of one version of the
 * object. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "store/s3/s3.h"
#include "util/vec.h"

#define KIB ((uint64_t)1 << 10)
#define TAIL_BYTES (512 * KIB)     /* Opening fetches this: a small file whole, or a footer. */
#define REQUEST_BYTES (4096 * KIB) /* The most in one request. */
#define BRIDGED_BYTES (256 * KIB)  /* A gap that costs less to read than to skip. */
/* A read that was not prefetched also fetches this much before and after it. Page indexes lie just before a footer. */
#define BEHIND_BYTES (256 * KIB)
#define AHEAD_BYTES (512 * KIB)
#define IDLE_BYTES (3072 * KIB) /* The most that is kept in segments which nobody has pinned. */

typedef struct segment {
    struct segment *next; /* Segments are sorted by offset, and do not overlap. */
    uint64_t offset, size;
    buf bytes;
    enum { FETCHING, READY, FAILED } state;
    size_t pins;
    uint64_t last_use; /* The input's `uses` when this was last pinned. */
} segment;

typedef struct {
    io_input input;
    s3_store *s;
    char etag[S3_ETAG_SIZE];
    pthread_mutex_t lock; /* Guards the fields below, and each segment's state and pins. */
    pthread_cond_t arrived;
    segment *segments;
    uint64_t uses;
    parka_error failure; /* Why a segment last failed. */
    char key[];
} s3_input;

typedef struct {
    io_prefetched base;
    s3_input *in;
    VEC(segment *) pinned; /* Sorted by offset. */
    VEC(segment *) own;    /* Those of them that this reader added, and must fetch. */
} pinned_segments;

static uint64_t end_of(const segment *part) { return part->offset + part->size; }

static void drop(segment **link) {
    segment *part = *link;
    *link = part->next;
    buf_clear(&part->bytes);
    mem_free(part);
}

/* Drops unpinned segments, the least recently used first, down to IDLE_BYTES. A large one goes at once, since it is
 * column data, which is read only once. Small ones are footers, indexes and dictionaries. */
static void drop_idle(s3_input *in) {
    for (;;) {
        segment **oldest = NULL;
        uint64_t idle_bytes = 0;
        for (segment **link = &in->segments; *link;) {
            const segment *part = *link;
            if (!part->pins && (part->state == FAILED || part->size > BEHIND_BYTES + AHEAD_BYTES)) {
                drop(link);
                continue;
            }
            if (!part->pins) idle_bytes += part->size;
            if (!part->pins && (!oldest || part->last_use < (*oldest)->last_use)) oldest = link;
            link = &(*link)->next;
        }
        if (!oldest || idle_bytes <= IDLE_BYTES) return;
        drop(oldest);
    }
}

static void unpin(pinned_segments *prefetched) {
    s3_input *in = prefetched->in;
    pthread_mutex_lock(&in->lock);
    for (size_t i = 0; i < prefetched->pinned.count; i++) {
        assert(prefetched->pinned.at[i]->pins > 0);
        prefetched->pinned.at[i]->pins--;
    }
    drop_idle(in);
    pthread_mutex_unlock(&in->lock);
    VEC_CLEAR(&prefetched->pinned);
    VEC_CLEAR(&prefetched->own);
}

/* Pins the segments that cover `extent`, and adds one for each gap. The caller has the input's lock. */
static parka_status pin(pinned_segments *prefetched, io_extent extent, parka_error *err) {
    s3_input *in = prefetched->in;
    segment **link = &in->segments;
    for (uint64_t at = extent.offset, end = at + extent.size; at < end; at = end_of(*link)) {
        while (*link && end_of(*link) <= at) link = &(*link)->next;
        if (!VEC_RESERVE(&prefetched->pinned, 1) || !VEC_RESERVE(&prefetched->own, 1)) return err_memory(err);

        if (!*link || (*link)->offset > at) {
            /* A large gap is split into requests of equal size. This turn of the loop adds the first. */
            uint64_t gap = (*link ? MIN(end, (*link)->offset) : end) - at, requests = (gap - 1) / REQUEST_BYTES + 1;
            segment *part;
            TRY(MEM_NEW(in->s->mem, part, 1, err));
            *part = (segment){.next = *link, .offset = at, .size = (gap - 1) / requests + 1};
            *link = part;
            VEC_PUSH(&prefetched->own, *link);
        }

        (*link)->pins++;
        (*link)->last_use = ++in->uses;
        VEC_PUSH(&prefetched->pinned, *link);
    }
    return PARKA_OK;
}

/* Reads a Content-Range such as "bytes 0-9/443". A server may ignore the range that we asked for, and send the whole
 * object. */
static bool find_range(const http_reply *reply, uint64_t *offset, uint64_t *object_bytes) {
    const char *range = http_header(reply, "content-range"), *total = range ? strchr(range, '/') : NULL;
    *offset = 0;
    *object_bytes = reply->body.size;
    if (reply->status != 206) return true;
    if (!total || !text_starts(range, "bytes ") || !text_digits(total + 1)) return false;
    *offset = strtoull(range + strlen("bytes "), NULL, 10);
    *object_bytes = strtoull(total + 1, NULL, 10);
    return true;
}

static parka_status wrong_range(const s3_input *in, parka_error *err) {
    return err_set(err, PARKA_IO, "the store sent other bytes of %s/%s than were asked for", in->s->base.uri, in->key);
}

static parka_status fetch_segment(s3_input *in, segment *part, parka_error *err) {
    char range[64];
    uint64_t offset, object_bytes;
    (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, part->offset, end_of(part) - 1);
    s3_call call = {.method = "GET", .key = in->key, .headers = {2, {{"range", range}, {"if-match", in->etag}}}};
    s3_reply reply = s3_reply_new(in->s);

    parka_status rc = s3_send(in->s, &call, &reply, err);
    if (rc == PARKA_EXISTS)
        rc = err_set(err, PARKA_IO, "%s/%s was replaced while it was read", in->s->base.uri, in->key);
    if (rc == PARKA_NOT_FOUND)
        rc = err_set(err, PARKA_HISTORY_CLEANED, "%s/%s was cleaned while it was read", in->s->base.uri, in->key);

    if (!rc && !(find_range(&reply.http, &offset, &object_bytes) && offset == part->offset &&
                 object_bytes == in->input.size && reply.http.body.size == part->size))
        rc = wrong_range(in, err);
    part->bytes = reply.http.body;
    buf_clear(&reply.http.headers);
    return rc;
}

static parka_status fetch_own(void *self, size_t index, parka_error *err) {
    const pinned_segments *prefetched = self;
    segment *part = prefetched->own.at[index];
    TRY(fetch_segment(prefetched->in, part, err));
    pthread_mutex_lock(&prefetched->in->lock);
    part->state = READY;
    pthread_cond_broadcast(&prefetched->in->arrived);
    pthread_mutex_unlock(&prefetched->in->lock);
    return PARKA_OK;
}

/* Fetches the reader's own segments, and waits for the rest. `rc` is the outcome of pinning them. The caller has the
 * input's lock, and this function releases it. */
static parka_status fetch_and_wait(pinned_segments *prefetched, parka_status rc, parka_error *failure) {
    s3_input *in = prefetched->in;
    size_t count = prefetched->own.count;
    if (!rc && count) {
        pthread_mutex_unlock(&in->lock);
        rc = pool_for(in->s->waiters, count, fetch_own, prefetched, failure);
        pthread_mutex_lock(&in->lock);
    }

    /* Other threads may be waiting for segments that we will now never fetch. */
    for (size_t i = 0; rc && i < count; i++) {
        segment *part = prefetched->own.at[i];
        if (part->state == FETCHING) part->state = FAILED;
        in->failure = *failure;
        pthread_cond_broadcast(&in->arrived);
    }

    for (size_t i = 0; !rc && i < prefetched->pinned.count; i++) {
        const segment *part = prefetched->pinned.at[i];
        while (part->state == FETCHING) pthread_cond_wait(&in->arrived, &in->lock);
        if (part->state == READY) continue;
        *failure = in->failure;
        rc = failure->code;
    }
    pthread_mutex_unlock(&in->lock);
    return rc;
}

static pinned_segments pinned_new(s3_input *in) {
    return (pinned_segments){.in = in, .pinned.mem = in->s->mem, .own.mem = in->s->mem};
}

static bool is_covered(const s3_input *in, uint64_t at, uint64_t end) {
    for (const segment *part = in->segments; part && part->offset <= at && at < end; part = part->next)
        at = MAX(at, end_of(part));
    return at >= end;
}

static parka_status input_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    s3_input *in = (s3_input *)self;
    pinned_segments prefetched = pinned_new(in);
    parka_error failure;
    uint64_t first = offset, end = offset + size;
    pthread_mutex_lock(&in->lock);

    if (!is_covered(in, first, end)) {
        first -= size < AHEAD_BYTES ? MIN(first, BEHIND_BYTES) : 0;
        end = MAX(end, MIN(offset + AHEAD_BYTES, self->size));
    }

    parka_status rc =
        fetch_and_wait(&prefetched, pin(&prefetched, (io_extent){first, end - first}, &failure), &failure);
    for (size_t i = 0; !rc && i < prefetched.pinned.count; i++) {
        const segment *part = prefetched.pinned.at[i];
        uint64_t from = MAX(offset, part->offset), to = MIN(offset + size, end_of(part));
        if (from < to) memcpy((uint8_t *)into + (from - offset), part->bytes.data + (from - part->offset), to - from);
    }

    unpin(&prefetched);
    if (rc && err) *err = failure;
    return rc;
}

static int order_extents(const void *left, const void *right) {
    const io_extent *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void pinned_release(io_prefetched *self) {
    unpin((pinned_segments *)self);
    mem_free(self);
}

static parka_status input_prefetch(io_input *self, io_extent *extents, size_t count, io_prefetched **out,
                                   parka_error *err) {
    s3_input *in = (s3_input *)self;
    pinned_segments *prefetched;
    parka_error failure;
    parka_status rc = PARKA_OK;
    TRY(MEM_NEW(in->s->mem, prefetched, 1, err));
    *prefetched = pinned_new(in);
    prefetched->base.release = pinned_release;

    sort_items(extents, count, sizeof *extents, order_extents);
    pthread_mutex_lock(&in->lock);
    for (size_t i = 0; !rc && i < count && extents[i].offset < self->size;) {
        uint64_t first = extents[i].offset, end = first;
        for (; i < count && extents[i].offset <= end + BRIDGED_BYTES; i++)
            end = MAX(end, extents[i].offset + extents[i].size);
        rc = pin(prefetched, (io_extent){first, MIN(end, self->size) - first}, &failure);
    }

    rc = fetch_and_wait(prefetched, rc, &failure);
    if (rc) pinned_release(&prefetched->base);
    else *out = &prefetched->base;
    if (rc && err) *err = failure;
    return rc;
}

static void input_close(io_input *self) {
    s3_input *in = (s3_input *)self;
    while (in->segments) drop(&in->segments);
    pthread_cond_destroy(&in->arrived);
    pthread_mutex_destroy(&in->lock);
    mem_free(in);
}

static parka_status fetch_tail(s3_input *in, s3_reply *reply, parka_error *err) {
    char range[32];
    uint64_t offset;
    (void)snprintf(range, sizeof range, "bytes=-%" PRIu64, TAIL_BYTES);
    parka_status rc =
        s3_send(in->s, &(s3_call){.method = "GET", .key = in->key, .headers = {1, {{"range", range}}}}, reply, err);
    if (reply->http.status == 416) return PARKA_OK; /* An empty object has no last bytes. */
    if (rc || !reply->http.body.size) return rc;

    TRY(s3_take_etag(reply, in->etag, err));
    if (!find_range(&reply->http, &offset, &in->input.size) || offset + reply->http.body.size != in->input.size)
        return wrong_range(in, err);

    TRY(MEM_NEW(in->s->mem, in->segments, 1, err));
    /* The tail is pinned until the input is closed. */
    *in->segments = (segment){
        .offset = offset, .size = reply->http.body.size, .bytes = reply->http.body, .state = READY, .pins = 1};
    reply->http.body = (buf){0};
    return PARKA_OK;
}

parka_status s3_open(store *self, const char *key, io_input **out, parka_error *err) {
    s3_store *s = (s3_store *)self;
    size_t key_size = strlen(key) + 1;
    if (!*key) return err_set(err, PARKA_NOT_FOUND, "%s is no file", self->uri);

    s3_input *in = mem_zalloc(s->mem, 1, sizeof *in + key_size);
    if (!in) return err_memory(err);
    in->input = (io_input){.read = input_read, .close = input_close, .prefetch = input_prefetch};
    in->s = s;
    memcpy(in->key, key, key_size);
    pthread_mutex_init(&in->lock, NULL);
    pthread_cond_init(&in->arrived, NULL);

    s3_reply reply = s3_reply_new(s);
    parka_status rc = fetch_tail(in, &reply, err);
    s3_reply_clear(&reply);
    if (rc) input_close(&in->input);
    else *out = &in->input;
    return rc;
}
