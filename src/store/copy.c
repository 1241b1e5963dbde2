#include "store/copy.h"

#include <stdio.h>

#include "store/s3/folders.h"
#include "store/s3/s3.h"

#define BLOCK_BYTES ((size_t)1 << 20)
#define WINDOW_BYTES (16 * BLOCK_BYTES) /* This much is prefetched at a time, in parallel requests. */

/* Opens a store on the object's folder. `*name` points into `uri`. */
static parka_status open_folder(mem_pool *mem, const char *uri, store_options options, store **out, const char **name,
                                parka_error *err) {
    const char *slash = strrchr(uri, '/');
    if (slash[-1] == '/' || !store_key_is_safe(slash + 1))
        return err_set(err, PARKA_BAD_INPUT, "a file on S3 is s3://bucket/key");

    arena a = {.mem = mem};
    const char *folder = arena_strndup(&a, uri, (size_t)(slash - uri));
    parka_status rc = folder ? store_new_s3(mem, folder, options.at, options.count, out, err) : err_memory(err);
    arena_clear(&a);
    *name = slash + 1;
    return rc;
}

static parka_status copy_window(io_input *from, io_extent window, uint8_t *block, io_output *to, parka_error *err) {
    io_prefetched *prefetched = NULL;
    parka_status rc = from->prefetch ? from->prefetch(from, &window, 1, &prefetched, err) : PARKA_OK;
    for (uint64_t done = 0; !rc && done < window.size; done += BLOCK_BYTES) {
        size_t size = MIN(BLOCK_BYTES, window.size - done);
        rc = io_read(from, window.offset + done, block, size, err);
        if (!rc) rc = to->write(to, (span){block, size}, err);
    }
    io_release(prefetched);
    return rc;
}

static parka_status copy(mem_pool *mem, io_input *from, io_output *to, parka_error *err) {
    uint8_t *block = mem_alloc(mem, BLOCK_BYTES);
    parka_status rc = block ? PARKA_OK : err_memory(err);
    for (uint64_t offset = 0; !rc && offset < from->size; offset += WINDOW_BYTES)
        rc = copy_window(from, (io_extent){offset, MIN(WINDOW_BYTES, from->size - offset)}, block, to, err);
    mem_free(block);
    return rc;
}

typedef struct {
    io_output output;
    int fd;
} fd_output;

static parka_status write_to_fd(io_output *self, span bytes, parka_error *err) {
    return io_write_fd(((fd_output *)self)->fd, bytes, "a scratch file", err);
}

parka_status s3_copy_down(mem_pool *mem, const char *uri, store_options options, int fd, parka_error *err) {
    store *s;
    const char *name;
    io_input *in = NULL;
    fd_output to = {{write_to_fd}, fd};
    TRY(open_folder(mem, uri, options, &s, &name, err));

    parka_status rc = s->ops->open(s, name, &in, err);
    if (!rc) rc = copy(mem, in, &to.output, err);
    io_close(in);
    store_free(s);
    return rc;
}

/* A store that ignores the condition on an upload would replace an object that is there. */
static parka_status probe_folder(store *s, parka_error *err) {
    char key[64];
    (void)snprintf(key, sizeof key, ".parka-probe-%s", s3_write_id_new().text);
    parka_status rc = s3_probe_conditions((s3_store *)s, key, err);
    /* Credentials that may only add objects cannot remove the probe, and that is no failure. */
    if (!rc || rc == PARKA_UNSUPPORTED) s->ops->remove(s, key, false, NULL);
    return rc;
}

parka_status s3_copy_up(mem_pool *mem, io_input *file, const char *uri, store_options options, parka_error *err) {
    store *s;
    const char *name;
    store_upload *up = NULL;
    TRY(open_folder(mem, uri, options, &s, &name, err));

    parka_status rc = probe_folder(s, err);
    if (!rc) rc = s->ops->upload(s, name, &up, err);
    if (!rc) rc = copy(mem, file, &up->output, err);
    if (!rc) rc = up->finish(up, err);
    if (up) up->free(up);
    store_free(s);
    return rc;
}

static parka_status upload_copy(mem_pool *mem, store *s, io_input *from, const char *new_key, parka_error *err) {
    store_upload *up = NULL;
    parka_status rc = s->ops->upload(s, new_key, &up, err);
    if (!rc) rc = copy(mem, from, &up->output, err);
    if (!rc) rc = up->finish(up, err);
    if (up) up->free(up);
    return rc;
}

static parka_status link_or_upload(mem_pool *mem, store *s, const char *key, const char *new_key, bool durably,
                                   parka_error *err) {
    parka_status rc = s->ops->link ? s->ops->link(s, key, new_key, durably, err) : PARKA_UNSUPPORTED;
    if (rc != PARKA_UNSUPPORTED) return rc;

    io_input *from;
    TRY(s->ops->open(s, key, &from, err));
    rc = upload_copy(mem, s, from, new_key, err);
    io_close(from);
    return rc;
}

parka_status store_copy(mem_pool *mem, store *s, const char *key, const char *new_key, bool durably, parka_error *err) {
    if (s3_copy_on_server(s, key, new_key)) return PARKA_OK;
    parka_status rc = link_or_upload(mem, s, key, new_key, durably, err);
    if (rc != PARKA_EXISTS) return rc;

    /* An earlier copy was cut short, or is whole but was never synced. The original is opened first, so that a caller
     * who was paused until it had gone removes nothing. */
    io_input *from;
    TRY(s->ops->open(s, key, &from, err));
    io_close(from);
    TRY(s->ops->remove(s, new_key, true, err));
    return link_or_upload(mem, s, key, new_key, durably, err);
}
