/* The interfaces through which the file formats read and write bytes, whichever store or buffer holds them. An io_input
 * is read at any offset, and an io_output is appended to. */
#pragma once

#include "util/buf.h"

typedef struct {
    uint64_t offset, size;
} io_extent;

/* Keeps fetched bytes in memory until it is released. */
typedef struct io_prefetched {
    void (*release)(struct io_prefetched *self);
} io_prefetched;

typedef struct io_input {
    uint64_t size;
    /* Fills all of `into`; a short read is an error. Safe to call from several threads. */
    parka_status (*read)(struct io_input *self, uint64_t offset, void *into, size_t size, parka_error *err);
    void (*close)(struct io_input *self);
    /* NULL where a read costs little. Fetches the extents side by side, so that reads within them do not wait. It may
     * reorder them. The caller releases `*out` before the input closes. */
    parka_status (*prefetch)(struct io_input *self, io_extent *extents, size_t count, io_prefetched **out,
                             parka_error *err);
} io_input;

typedef struct io_output {
    parka_status (*write)(struct io_output *self, span bytes, parka_error *err);
} io_output;

static inline void io_close(io_input *in) {
    if (in) in->close(in);
}

static inline void io_release(io_prefetched *prefetched) {
    if (prefetched) prefetched->release(prefetched);
}

/* A range outside the input is PARKA_CORRUPT. */
parka_status io_read(io_input *in, uint64_t offset, void *into, size_t size, parka_error *err);
parka_status io_read_all(io_input *in, buf *out, parka_error *err);

/* `bytes` must outlive the input. */
parka_status io_open_span(mem_pool *mem, span bytes, io_input **out, parka_error *err);
/* `size` bytes of `whole` from `offset`, which must lie inside it. `whole` must outlive the input. */
parka_status io_open_part(mem_pool *mem, io_input *whole, uint64_t offset, uint64_t size, io_input **out,
                          parka_error *err);
/* A regular file on this machine. */
parka_status io_open_path(mem_pool *mem, const char *path, io_input **out, parka_error *err);

/* Writes everything, whatever signals arrive. `path` is for the message. */
parka_status io_write_fd(int fd, span bytes, const char *path, parka_error *err);
parka_status io_read_fd(int fd, uint64_t offset, void *into, size_t size, const char *path, parka_error *err);

/* A file with no name in `directory` (NULL for TMPDIR), which vanishes when closed, even after a kill. */
parka_status io_scratch_file(const char *directory, int *out_fd, parka_error *err);
/* Takes over `fd`, also on failure. */
parka_status io_open_fd(mem_pool *mem, int fd, const char *path, io_input **out, parka_error *err);

typedef struct {
    io_output output;
    buf *into;
} io_buf_output;
io_buf_output io_output_to_buf(buf *into);
