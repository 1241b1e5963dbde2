/* Uploads a file while it is being written. A file that fits in one part is sent with a single PUT. A larger one
 * becomes a multipart upload, whose full parts are sent in the background while the next is filled.
 *
 * The parts of all uploads may together take an eighth of the memory limit. Beyond that they wait in scratch files. */
#include <libdeflate.h>
#include <stdio.h>
#include <unistd.h>

#include "store/s3/s3.h"
#include "util/budget.h"

#define PART_BYTES ((uint64_t)8 << 20) /* S3 takes none under 5 MiB but the last. */
#define MOST_PARTS 10000
#define PARTS_OF_ONE_SIZE 1000 /* Then the size doubles, so that MOST_PARTS hold more than S3's largest object. */
#define RING_PARTS 4           /* The part that is being filled, and those on their way. */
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
} upload_part;

typedef struct s3_file {
    store_upload base;
    s3_store *s;
    arena a;
    const char *key;
    const char *upload_id; /* While S3 has an upload open for us. */
    bool may_have_strays;  /* S3 may have begun an upload whose id never reached us. */
    s3_write_id write_id;
    size_t parts_sent;
    upload_part ring[RING_PARTS];
    buf manifest; /* The body that completes the upload. */
} s3_file;

static void drop_bytes(upload_part *part) {
    part->file->s->buffered_bytes -= part->bytes.size;
    buf_clear(&part->bytes);
}

static parka_status part_append(upload_part *part, span bytes, parka_error *err) {
    s3_store *s = part->file->s;
    part->crc = libdeflate_crc32(part->crc, bytes.at, bytes.size);
    part->size += bytes.size;

    if (part->fd < 0 && part->size > NEVER_SPILLED_BYTES &&
        s->buffered_bytes + bytes.size > budget_upload_parts(s->mem)) {
        TRY(io_scratch_file(NULL, &part->fd, err));
        TRY(io_write_fd(part->fd, buf_span(&part->bytes), SCRATCH_NAME, err));
        drop_bytes(part);
    }

    if (part->fd >= 0) return io_write_fd(part->fd, bytes, SCRATCH_NAME, err);
    buf_put_span(&part->bytes, bytes);
    TRY(buf_status(&part->bytes, err));
    s->buffered_bytes += bytes.size;
    return PARKA_OK;
}

static parka_status part_open(upload_part *part, io_input **out, parka_error *err) {
    int fd = part->fd;
    part->fd = -1;
    return fd < 0 ? io_open_span(part->file->s->mem, buf_span(&part->bytes), out, err)
                  : io_open_fd(part->file->s->mem, fd, SCRATCH_NAME, out, err);
}

static parka_status send_part(void *self, size_t index, parka_error *err) {
    (void)index;
    upload_part *part = self;
    const s3_file *upload = part->file;
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", part->number);
    s3_checksum sum = s3_checksum_of(part->crc);
    s3_call call = {.method = "PUT",
                    .key = upload->key,
                    .query = {2, {{"partNumber", number}, {"uploadId", upload->upload_id}}},
                    .headers = {1, {{S3_CHECKSUM_HEADER, sum.text}}}};

    s3_reply reply = s3_reply_new(upload->s);
    TRY(part_open(part, &call.body, err));
    parka_status rc = s3_send(upload->s, &call, &reply, err);
    if (rc == PARKA_NOT_FOUND) rc = err_wrap(err, PARKA_IO, "another process aborted the upload");
    if (!rc) rc = s3_take_etag(&reply, part->etag, err);
    io_close(call.body);
    drop_bytes(part);
    s3_reply_clear(&reply);
    return rc;
}

/* Waits until the part has been sent, adds it to the manifest, and frees its place in the ring. */
static parka_status finish_part(s3_file *upload, upload_part *part, parka_error *err) {
    if (!part->number) return PARKA_OK;
    TRY(pool_finish(upload->s->waiters, &part->job, err));

    s3_checksum sum = s3_checksum_of(part->crc);
    buf_printf(&upload->manifest,
               "<Part><PartNumber>%zu</PartNumber><ETag>%s</ETag><ChecksumCRC32>%s</ChecksumCRC32></Part>",
               part->number, part->etag, sum.text);
    part->number = part->size = part->crc = 0;
    return PARKA_OK;
}

static parka_status begin_parts(s3_file *upload, parka_error *err) {
    s3_call call = {
        .method = "POST",
        .key = upload->key,
        .query = {1, {{"uploads", ""}}},
        .headers = {2, {{S3_WRITE_ID_HEADER, upload->write_id.text}, {"x-amz-checksum-algorithm", "CRC32"}}},
        .at_most_once = true};
    s3_reply reply = s3_reply_new(upload->s);
    s3_add_object_headers(upload->s, &call);

    parka_status rc = s3_send(upload->s, &call, &reply, err);
    xml_document answer;
    bool has_begun = !rc;
    if (!rc) rc = xml_parse(&upload->a, buf_span(&reply.http.body), &answer, err);
    upload->may_have_strays = reply.in_doubt || (has_begun && rc);
    s3_reply_clear(&reply);
    if (rc) return rc;

    const char *id = xml_text(answer.top, "UploadId");
    if (!*id)
        return err_set(err, PARKA_IO, "the store gave no id to the upload of %s/%s", upload->s->base.uri, upload->key);
    upload->upload_id = id;
    buf_put_text(&upload->manifest, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    return PARKA_OK;
}

static upload_part *part_being_filled(s3_file *upload) { return &upload->ring[upload->parts_sent % RING_PARTS]; }

/* Starts sending the part that was being filled, and waits until the ring has room for the next. */
static parka_status start_part(s3_file *upload, parka_error *err) {
    if (upload->parts_sent == MOST_PARTS)
        return err_set(err, PARKA_IO, "%s/%s is too large for S3", upload->s->base.uri, upload->key);
    if (!upload->upload_id) TRY(begin_parts(upload, err));
    upload_part *part = part_being_filled(upload);
    part->number = ++upload->parts_sent;
    pool_start(upload->s->waiters, &part->job, 1, send_part, part);
    return finish_part(upload, part_being_filled(upload), err);
}

static parka_status upload_write(io_output *self, span bytes, parka_error *err) {
    s3_file *upload = (s3_file *)self;
    while (bytes.size) {
        upload_part *part = part_being_filled(upload);
        TRY(finish_part(upload, part, err)); /* It is free, unless an earlier write failed. */
        uint64_t room = (PART_BYTES << upload->parts_sent / PARTS_OF_ONE_SIZE) - part->size;
        span taken = {0};
        cur_take(&bytes, MIN(room, bytes.size), &taken);
        TRY(room ? part_append(part, taken, err) : start_part(upload, err));
    }
    return PARKA_OK;
}

static parka_status complete(s3_file *upload, parka_error *err) {
    static const char done[] = "</CompleteMultipartUploadResult>";
    TRY(start_part(upload, err));
    for (size_t i = 0; i < RING_PARTS; i++)
        TRY(finish_part(upload, &upload->ring[(upload->parts_sent + i) % RING_PARTS], err));
    buf_put_text(&upload->manifest, "</CompleteMultipartUpload>");
    TRY(buf_status(&upload->manifest, err));

    s3_call call = {.method = "POST",
                    .key = upload->key,
                    .query = {1, {{"uploadId", upload->upload_id}}},
                    .headers = {1, {{"if-none-match", "*"}}}};
    s3_reply reply = s3_reply_new(upload->s);
    parka_status rc = s3_send_bytes(upload->s, call, buf_span(&upload->manifest), &reply, err);
    if (!rc && !strstr(buf_text(&reply.http.body), done)) {
        reply.in_doubt = true;
        rc = err_set(err, PARKA_IO, "the store did not say that %s/%s is complete", upload->s->base.uri, upload->key);
    }

    rc = s3_confirm_create(upload->s, upload->key, &upload->write_id, &reply, rc, err);
    if (!rc) upload->upload_id = NULL;
    s3_reply_clear(&reply);
    return rc;
}

static parka_status upload_finish(store_upload *self, parka_error *err) {
    s3_file *upload = (s3_file *)self;
    io_input *body;
    if (upload->upload_id) return complete(upload, err);

    TRY(part_open(upload->ring, &body, err));
    parka_status rc = s3_put(upload->s, upload->key, body, upload->ring->crc, true, err);
    io_close(body);
    drop_bytes(upload->ring);
    return rc;
}

static void abort_upload(s3_store *s, const char *key, const char *id) {
    s3_reply reply = s3_reply_new(s);
    s3_send(s, &(s3_call){.method = "DELETE", .key = key, .query = {1, {{"uploadId", id}}}}, &reply, NULL);
    s3_reply_clear(&reply);
}

/* MinIO lists uploads only by their whole key. One key has far too few uploads to fill a page, so we read only the
 * first. */
void s3_abort_uploads(store *self, const char *key) {
    s3_store *s = (s3_store *)self;
    arena a = {.mem = s->mem};
    s3_reply reply = s3_reply_new(s);
    const char *whole = arena_printf(&a, "%s%s", s->settings.root, key);
    bool listed = whole && !s3_send(s, &(s3_call){.method = "GET", .query = {2, {{"uploads", ""}, {"prefix", whole}}}},
                                    &reply, NULL);

    xml_document answer;
    listed = listed && !xml_parse(&a, buf_span(&reply.http.body), &answer, NULL);
    for (const xml_element *open = NULL; listed && (open = xml_find(answer.top, open, "Upload"));) {
        const char *id = xml_text(open, "UploadId");
        if (*id && text_equal(xml_text(open, "Key"), whole)) abort_upload(s, key, id);
    }
    s3_reply_clear(&reply);
    arena_clear(&a);
}

static void upload_free(store_upload *self) {
    s3_file *upload = (s3_file *)self;
    for (upload_part *part = upload->ring; part < upload->ring + RING_PARTS; part++) {
        pool_cancel(upload->s->waiters, &part->job);
        drop_bytes(part);
        if (part->fd >= 0) close(part->fd);
    }

    if (upload->upload_id) abort_upload(upload->s, upload->key, upload->upload_id);
    if (upload->may_have_strays) s3_abort_uploads(&upload->s->base, upload->key);
    buf_clear(&upload->manifest);
    arena_clear(&upload->a);
    mem_free(upload);
}

parka_status s3_upload(store *self, const char *key, store_upload **out, parka_error *err) {
    s3_store *s = (s3_store *)self;
    s3_file *upload;
    TRY(MEM_NEW(s->mem, upload, 1, err));
    upload->base = (store_upload){{upload_write}, upload_finish, upload_free};
    upload->s = s;
    upload->a.mem = upload->manifest.mem = s->mem;
    upload->write_id = s3_write_id_new();
    for (upload_part *part = upload->ring; part < upload->ring + RING_PARTS; part++)
        *part = (upload_part){.file = upload, .bytes.mem = s->mem, .fd = -1};

    if (!(upload->key = arena_strdup(&upload->a, key))) {
        upload_free(&upload->base);
        return err_memory(err);
    }
    *out = &upload->base;
    return PARKA_OK;
}
