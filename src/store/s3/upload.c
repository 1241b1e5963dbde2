/* A file being written. One that fits a part is a single PUT. A larger one goes up in parts while the next are filled.
 * Parts wait in memory up to an eighth of the limit, over all uploads, and beyond that in scratch files. */
#include <libdeflate.h>
#include <stdio.h>
#include <unistd.h>

#include "store/s3/s3.h"
#include "util/budget.h"

#define PART_BYTES ((uint64_t)8 << 20) /* S3 takes none under 5 MiB but the last. */
#define MOST_PARTS 10000
#define PARTS_OF_ONE_SIZE 1000 /* Then they double, so that the most parts hold more than S3's largest object. */
#define RING_PARTS 4
#define NEVER_SPILLED_BYTES ((size_t)16 << 10)
#define SCRATCH_NAME "a scratch file"

typedef struct {
    struct s3_file *file;
    size_t number; /* From 1; 0 while it is filled. */
    uint64_t size;
    uint32_t crc;
    buf bytes;
    int fd; /* -1 unless it was spilled. */
    pool_job job;
    char etag[S3_ETAG_SIZE];
} part;

typedef struct s3_file {
    store_upload base;
    s3_store *s;
    arena a;
    const char *key;
    const char *upload_id; /* While S3 has an upload open for us. */
    bool may_have_strays;  /* Uploads whose ids we never heard. */
    s3_mark mark;
    size_t parts_sent;
    part ring[RING_PARTS];
    buf manifest; /* The body that completes the upload. */
} s3_file;

static void drop_bytes(part *p) {
    p->file->s->buffered_bytes -= p->bytes.size;
    buf_clear(&p->bytes);
}

static parka_status part_append(part *p, span bytes, parka_error *err) {
    s3_store *s = p->file->s;
    p->crc = libdeflate_crc32(p->crc, bytes.at, bytes.size);
    p->size += bytes.size;
    if (p->fd < 0 && p->size > NEVER_SPILLED_BYTES && s->buffered_bytes + bytes.size > budget_upload_parts(s->mem)) {
        TRY(io_scratch_file(NULL, &p->fd, err));
        TRY(io_write_fd(p->fd, buf_span(&p->bytes), SCRATCH_NAME, err));
        drop_bytes(p);
    }
    if (p->fd >= 0) return io_write_fd(p->fd, bytes, SCRATCH_NAME, err);
    buf_put_span(&p->bytes, bytes);
    TRY(buf_status(&p->bytes, err));
    s->buffered_bytes += bytes.size;
    return PARKA_OK;
}

static parka_status part_open(part *p, io_input **out, parka_error *err) {
    int fd = p->fd;
    p->fd = -1;
    return fd < 0 ? io_open_span(p->file->s->mem, buf_span(&p->bytes), out, err)
                  : io_open_fd(p->file->s->mem, fd, SCRATCH_NAME, out, err);
}

static parka_status send_part(void *self, size_t index, parka_error *err) {
    (void)index;
    part *p = self;
    const s3_file *f = p->file;
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", p->number);
    s3_checksum sum = s3_checksum_of(p->crc);
    s3_call call = {.method = "PUT",
                    .key = f->key,
                    .query = {2, {{"partNumber", number}, {"uploadId", f->upload_id}}},
                    .headers = {1, {{S3_CHECKSUM_HEADER, sum.text}}}};
    s3_reply reply = s3_reply_new(f->s);
    TRY(part_open(p, &call.body, err));
    parka_status rc = s3_send(f->s, &call, &reply, err);
    if (rc == PARKA_NOT_FOUND) rc = err_wrap(err, PARKA_IO, "another process aborted the upload");
    if (!rc) rc = s3_take_etag(&reply, p->etag, err);
    io_close(call.body);
    drop_bytes(p);
    s3_reply_clear(&reply);
    return rc;
}

/* Waits until the slot's part is up, and makes the slot free. */
static parka_status collect(s3_file *f, part *p, parka_error *err) {
    if (!p->number) return PARKA_OK;
    TRY(pool_finish(f->s->waiters, &p->job, err));
    s3_checksum sum = s3_checksum_of(p->crc);
    buf_printf(&f->manifest,
               "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag><ChecksumCRC32>%s</ChecksumCRC32></Part>", p->number,
               p->etag, sum.text);
    p->number = p->size = p->crc = 0;
    return PARKA_OK;
}

static parka_status begin_parts(s3_file *f, parka_error *err) {
    s3_call call = {.method = "POST",
                    .key = f->key,
                    .query = {1, {{"uploads", ""}}},
                    .headers = {2, {{S3_MARK_HEADER, f->mark.text}, {"x-amz-checksum-algorithm", "CRC32"}}},
                    .at_most_once = true};
    s3_reply reply = s3_reply_new(f->s);
    s3_add_object_headers(f->s, &call);
    parka_status rc = s3_send(f->s, &call, &reply, err);
    xml_document answer;
    bool has_begun = !rc;
    if (!rc) rc = xml_parse(&f->a, buf_span(&reply.http.body), &answer, err);
    f->may_have_strays = reply.in_doubt || (has_begun && rc);
    s3_reply_clear(&reply);
    if (rc) return rc;

    const char *id = xml_text(answer.top, "UploadId");
    if (!*id) return err_set(err, PARKA_IO, "the store gave no id to the upload of %s/%s", f->s->base.uri, f->key);
    f->upload_id = id;
    buf_put_text(&f->manifest, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    return PARKA_OK;
}

static part *filling(s3_file *f) { return &f->ring[f->parts_sent % RING_PARTS]; }

static parka_status start_part(s3_file *f, parka_error *err) {
    if (f->parts_sent == MOST_PARTS) return err_set(err, PARKA_IO, "%s/%s is too large for S3", f->s->base.uri, f->key);
    if (!f->upload_id) TRY(begin_parts(f, err));
    part *p = filling(f);
    p->number = ++f->parts_sent;
    pool_start(f->s->waiters, &p->job, 1, send_part, p);
    return collect(f, filling(f), err);
}

static parka_status upload_write(io_output *self, span bytes, parka_error *err) {
    s3_file *f = (s3_file *)self;
    while (bytes.size) {
        part *p = filling(f);
        TRY(collect(f, p, err)); /* It is free, unless an earlier write failed. */
        uint64_t room = (PART_BYTES << f->parts_sent / PARTS_OF_ONE_SIZE) - p->size;
        span taken = {0};
        cur_take(&bytes, MIN(room, bytes.size), &taken);
        TRY(room ? part_append(p, taken, err) : start_part(f, err));
    }
    return PARKA_OK;
}

static parka_status complete(s3_file *f, parka_error *err) {
    static const char done[] = "</CompleteMultipartUploadResult>";
    TRY(start_part(f, err));
    for (size_t i = 0; i < RING_PARTS; i++) TRY(collect(f, &f->ring[(f->parts_sent + i) % RING_PARTS], err));
    buf_put_text(&f->manifest, "</CompleteMultipartUpload>");
    TRY(buf_status(&f->manifest, err));
    s3_call call = {.method = "POST",
                    .key = f->key,
                    .query = {1, {{"uploadId", f->upload_id}}},
                    .headers = {1, {{"if-none-match", "*"}}}};
    s3_reply reply = s3_reply_new(f->s);
    parka_status rc = s3_send_bytes(f->s, call, buf_span(&f->manifest), &reply, err);
    if (!rc && !strstr(buf_text(&reply.http.body), done)) {
        reply.in_doubt = true;
        rc = err_set(err, PARKA_IO, "the store did not say that %s/%s is complete", f->s->base.uri, f->key);
    }
    rc = s3_settle(f->s, f->key, &f->mark, &reply, rc, err);
    if (!rc) f->upload_id = NULL;
    s3_reply_clear(&reply);
    return rc;
}

static parka_status upload_finish(store_upload *self, parka_error *err) {
    s3_file *f = (s3_file *)self;
    io_input *body;
    if (f->upload_id) return complete(f, err);
    TRY(part_open(f->ring, &body, err));
    parka_status rc = s3_put(f->s, f->key, body, f->ring->crc, true, err);
    io_close(body);
    drop_bytes(f->ring);
    return rc;
}

static void abort_upload(s3_store *s, const char *key, const char *id) {
    s3_reply reply = s3_reply_new(s);
    s3_send(s, &(s3_call){.method = "DELETE", .key = key, .query = {1, {{"uploadId", id}}}}, &reply, NULL);
    s3_reply_clear(&reply);
}

/* MinIO lists uploads only by their whole key. One key has far fewer than fill a page. */
void s3_abort_uploads(store *self, const char *key) {
    s3_store *s = (s3_store *)self;
    arena a = {.mem = s->mem};
    s3_reply reply = s3_reply_new(s);
    const char *whole = arena_printf(&a, "%s%s", s->settings.root, key);
    bool listed = whole && !s3_send(s, &(s3_call){.method = "GET", .query = {2, {{"uploads", ""}, {"prefix", whole}}}},
                                    &reply, NULL);
    xml_document answer;
    listed = listed && !xml_parse(&a, buf_span(&reply.http.body), &answer, NULL);
    for (const xml_element *upload = NULL; listed && (upload = xml_find(answer.top, upload, "Upload"));) {
        const char *id = xml_text(upload, "UploadId");
        if (*id && text_equal(xml_text(upload, "Key"), whole)) abort_upload(s, key, id);
    }
    s3_reply_clear(&reply);
    arena_clear(&a);
}

static void upload_free(store_upload *self) {
    s3_file *f = (s3_file *)self;
    for (part *p = f->ring; p < f->ring + RING_PARTS; p++) {
        pool_cancel(f->s->waiters, &p->job);
        drop_bytes(p);
        if (p->fd >= 0) close(p->fd);
    }
    if (f->upload_id) abort_upload(f->s, f->key, f->upload_id);
    if (f->may_have_strays) s3_abort_uploads(&f->s->base, f->key);
    buf_clear(&f->manifest);
    arena_clear(&f->a);
    mem_free(f);
}

parka_status s3_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    s3_store *s = (s3_store *)self;
    s3_file *f;
    TRY(MEM_NEW(s->mem, f, 1, err));
    f->base = (store_upload){{upload_write}, upload_finish, upload_free};
    f->s = s;
    f->a.mem = f->manifest.mem = s->mem;
    f->mark = s3_mark_new();
    for (part *p = f->ring; p < f->ring + RING_PARTS; p++) *p = (part){.file = f, .bytes.mem = s->mem, .fd = -1};
    if (!(f->key = arena_strdup(&f->a, key))) {
        upload_free(&f->base);
        return err_memory(err);
    }
    *out = &f->base;
    return PARKA_OK;
}
