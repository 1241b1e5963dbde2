#include "ingest/input_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_BYTES ((size_t)256 << 10)

static parka_status copy_bytes(int from, int to, uint8_t *block, const char *name, parka_error *err) {
    for (;;) {
        ssize_t got = read(from, block, COPY_BYTES);
        if (got < 0 && errno == EINTR) return err_set(err, PARKA_CANCELLED, "reading %s was interrupted", name);
        if (got < 0) return err_system(err, "read", name);
        if (!got) return PARKA_OK;
        TRY(io_write_fd(to, (span){block, (size_t)got}, "a scratch file", err));
    }
}

static parka_status spool(mem_pool *mem, int fd, input_file *file, parka_error *err) {
    int scratch;
    TRY(io_scratch_file(NULL, &scratch, err));
    uint8_t *block = mem_alloc(mem, COPY_BYTES);
    parka_status rc = block ? copy_bytes(fd, scratch, block, file->name, err) : err_memory(err);
    mem_free(block);
    file->spooled = true;
    if (!rc) return io_open_fd(mem, scratch, file->name, &file->input, err);
    close(scratch);
    return rc;
}

parka_status input_file_open(mem_pool *mem, input_file *file, parka_error *err) {
    if (file->input) return PARKA_OK;
    bool standard = !strcmp(file->path, "-");
    file->name = standard ? "standard input" : file->path;
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        err_system(err, "open", file->name);
        if (err) err->code = PARKA_BAD_INPUT;
        return PARKA_BAD_INPUT;
    }
    struct stat status;
    parka_status rc;
    if (fstat(fd, &status)) rc = err_system(err, "examine", file->name);
    else if (S_ISDIR(status.st_mode)) rc = err_set(err, PARKA_BAD_INPUT, "%s is a folder; name its files", file->name);
    else if (!S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR)) rc = spool(mem, fd, file, err);
    else return io_open_fd(mem, fd, file->name, &file->input, err);
    close(fd);
    return rc;
}

void input_file_rest(input_file *file) {
    if (!file->spooled) input_file_close(file);
}

void input_file_close(input_file *file) {
    io_close(file->input);
    file->input = NULL;
}
