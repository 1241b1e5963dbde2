#include "util/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/os.h"

parka_status io_read(io_input *in, uint64_t offset, void *into, size_t size, parka_error *err) {
    if (offset > in->size || size > in->size - offset) {
        return err_set(err, PARKA_CORRUPT, "%zu bytes at byte %" PRIu64 " lie past the end, at %" PRIu64, size, offset,
                       in->size);
    }
    return size ? in->read(in, offset, into, size, err) : PARKA_OK;
}

parka_status io_read_all(io_input *in, buf *out, parka_error *err) {
    void *into = buf_extend(out, in->size);
    return into ? io_read(in, 0, into, in->size, err) : err_memory(err);
}

typedef struct {
    io_input input;
    const uint8_t *bytes;
} span_input;

static parka_status span_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    if (offset > self->size || size > self->size - offset) return err_set(err, PARKA_CORRUPT, "read past the end");
    if (size) memcpy(into, ((span_input *)self)->bytes + offset, size);
    return PARKA_OK;
}

static void span_close(io_input *self) { mem_free(self); }

parka_status io_open_span(mem_pool *mem, span bytes, io_input **out, parka_error *err) {
    span_input *in;
    TRY(MEM_NEW(mem, in, 1, err));
    *in = (span_input){{.size = bytes.size, .read = span_read, .close = span_close}, bytes.at};
    *out = &in->input;
    return PARKA_OK;
}

typedef struct {
    io_input input;
    io_input *whole;
    uint64_t offset;
} part_input;

static parka_status part_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const part_input *in = (part_input *)self;
    if (offset > self->size || size > self->size - offset) return err_set(err, PARKA_CORRUPT, "read past the end");
    return io_read(in->whole, in->offset + offset, into, size, err);
}

parka_status io_open_part(mem_pool *mem, io_input *whole, uint64_t offset, uint64_t size, io_input **out,
                          parka_error *err) {
    part_input *in;
    TRY(MEM_NEW(mem, in, 1, err));
    *in = (part_input){{.size = size, .read = part_read, .close = span_close}, whole, offset};
    *out = &in->input;
    return PARKA_OK;
}

typedef struct {
    io_input input;
    int fd;
    char path[];
} file_input;

parka_status io_read_fd(int fd, uint64_t offset, void *into, size_t size, const char *path, parka_error *err) {
    for (size_t got = 0; got < size;) {
        ssize_t more = pread(fd, (uint8_t *)into + got, size - got, (off_t)(offset + got));
        if (more < 0 && errno == EINTR) continue;
        if (more < 0) return err_system(err, "read", path);
        if (more == 0) return err_set(err, PARKA_IO, "%s became shorter while it was read", path);
        got += (size_t)more;
    }
    return PARKA_OK;
}

static parka_status file_read(io_input *self, uint64_t offset, void *into, size_t size, parka_error *err) {
    const file_input *in = (file_input *)self;
    return io_read_fd(in->fd, offset, into, size, in->path, err);
}

static void file_close(io_input *self) {
    close(((file_input *)self)->fd);
    mem_free(self);
}

parka_status io_open_fd(mem_pool *mem, int fd, const char *path, io_input **out, parka_error *err) {
    struct stat status;
    parka_status rc = PARKA_OK;
    if (fstat(fd, &status)) TRY_DONE(err_system(err, "examine", path));
    if (!S_ISREG(status.st_mode)) {
        TRY_DONE(err_set(err, PARKA_IO, "%s is %s", path, S_ISDIR(status.st_mode) ? "a folder" : "not a regular file"));
    }
    size_t path_size = strlen(path) + 1;
    file_input *in = mem_alloc(mem, sizeof *in + path_size);
    if (!in) TRY_DONE(err_memory(err));
    *in = (file_input){{.size = (uint64_t)status.st_size, .read = file_read, .close = file_close}, fd};
    memcpy(in->path, path, path_size);
    *out = &in->input;
done:
    if (rc) close(fd);
    return rc;
}

parka_status io_open_path(mem_pool *mem, const char *path, io_input **out, parka_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* Opening a named pipe must not hang. */
    return fd < 0 ? err_system(err, "open", path) : io_open_fd(mem, fd, path, out, err);
}

parka_status io_write_fd(int fd, span bytes, const char *path, parka_error *err) {
    for (size_t sent = 0; sent < bytes.size;) {
        ssize_t more = write(fd, bytes.at + sent, bytes.size - sent);
        if (more < 0 && errno == EINTR) continue;
        if (more < 0) return err_system(err, "write", path);
        sent += (size_t)more;
    }
    return PARKA_OK;
}

parka_status io_scratch_file(const char *directory, int *out_fd, parka_error *err) {
    if (!directory) directory = getenv("TMPDIR");
    if (!directory || !*directory) directory = "/tmp";
    *out_fd = os_open_unnamed(directory, O_RDWR | O_CLOEXEC, 0600);
    if (*out_fd >= 0) return PARKA_OK;
    char path[PATH_MAX]; /* Not every file system has unnamed files. */
    (void)snprintf(path, sizeof path, "%s/parka-XXXXXX", directory);
    *out_fd = mkostemp(path, O_CLOEXEC);
    if (*out_fd < 0) {
        err_system(err, "make a scratch file in", directory);
        return err_wrap(err, PARKA_IO, "spilling");
    }
    unlink(path);
    return PARKA_OK;
}

static parka_status buf_write(io_output *self, span bytes, parka_error *err) {
    buf *into = ((io_buf_output *)self)->into;
    buf_put_span(into, bytes);
    return buf_status(into, err);
}

io_buf_output io_output_to_buf(buf *into) { return (io_buf_output){{buf_write}, into}; }
