#include "input/file.h"

#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/text/encoding.h"
#include "input/decompress.h"
#include "store/copy.h"

#define COPY_BYTES ((size_t)256 << 10)
#define PAGE_HEADER_FIRST_BYTE 0x15 /* In Thrift's compact protocol, field 1 as an i32. */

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

static parka_status download(mem_pool *mem, input_file *file, parka_error *err) {
    int scratch;
    TRY(io_scratch_file(NULL, &scratch, err));
    file->name = file->path;
    file->spooled = true;
    parka_status rc = s3_copy_down(mem, file->path, file->storage_options, scratch, err);
    if (!rc) return io_open_fd(mem, scratch, file->name, &file->input, err);
    close(scratch);
    file->is_missing = rc == PARKA_NOT_FOUND;
    return file->is_missing ? err_wrap(err, PARKA_BAD_INPUT, "cannot open the input") : rc;
}

parka_status input_file_open(mem_pool *mem, input_file *file, parka_error *err) {
    if (file->input) return PARKA_OK;
    if (file->lent) {
        file->name = file->path;
        file->spooled = true;
        return io_open_part(mem, file->lent, 0, file->lent->size, &file->input, err);
    }
    if (store_names_s3(file->path)) return download(mem, file, err);

    bool standard = !strcmp(file->path, "-");
    file->name = standard ? "standard input" : file->path;
    int fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        file->is_missing = errno == ENOENT;
        err_system(err, "open", file->name);
        if (err) err->code = PARKA_BAD_INPUT;
        return PARKA_BAD_INPUT;
    }

    /* A pipe, or a standard input that someone has read part of, cannot be read from its start again. */
    struct stat status;
    parka_status rc;
    if (fstat(fd, &status)) rc = err_system(err, "examine", file->name);
    else if (S_ISDIR(status.st_mode)) rc = err_set(err, PARKA_BAD_INPUT, "%s is a folder", file->name);
    else if (!S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR)) rc = spool(mem, fd, file, err);
    else return io_open_fd(mem, fd, file->name, &file->input, err);
    close(fd);
    return rc;
}

void input_file_suspend(input_file *file) {
    if (!file->spooled) input_file_close(file);
}

void input_file_close(input_file *file) {
    io_close(file->input);
    file->input = NULL;
}

static bool drop_ending(const char *path, size_t *size, const char *ending) {
    size_t length = strlen(ending);
    bool found = *size >= length && !strncasecmp(path + *size - length, ending, length);
    if (found) *size -= length;
    return found;
}

size_t input_decompressed_name_length(const char *path) {
    size_t size = strlen(path);
    (void)(drop_ending(path, &size, ".gz") || drop_ending(path, &size, ".zst"));
    return size;
}

text_format input_format_of_name(const char *path) {
    static const struct {
        const char *ending;
        text_format format;
    } endings[] = {{".csv", TEXT_CSV},     {".tsv", TEXT_TSV},   {".tab", TEXT_TSV},         {".jsonl", TEXT_JSON},
                   {".ndjson", TEXT_JSON}, {".json", TEXT_JSON}, {".parquet", TEXT_PARQUET}, {".pq", TEXT_PARQUET}};
    size_t size = input_decompressed_name_length(path);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (drop_ending(path, &size, endings[i].ending)) return endings[i].format;
    return TEXT_ANY_FORMAT;
}

static parka_status refuse_other_formats(const input_file *file, const char *head, parka_error *err) {
    static const char *const formats[][2] = {
        {"\x1F\x8B", "is compressed twice; pipe it in through gzip -dc, and give - as the file"},
        {"\x28\xB5\x2F\xFD", "is compressed twice; pipe it in through zstd -dc, and give - as the file"},
        {"\xFD\x37zXZ", "is compressed; pipe it in through xz -dc, and give - as the file"},
        {"BZh91AY", "is compressed; pipe it in through bzip2 -dc, and give - as the file"},
        {"PK\x03\x04", "is a zip archive or a workbook; unpack it, or save it as CSV"},
        {"\xD0\xCF\x11\xE0", "is an Excel workbook; save it as CSV"},
        {"Obj\x01", "is an Avro file; convert it to Parquet, CSV or JSON Lines"},
        {"ARROW1", "is an Arrow file; convert it to Parquet, CSV or JSON Lines"},
        {"<?xml", "is XML; convert it to Parquet, CSV or JSON Lines"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!strncmp(head, formats[i][0], strlen(formats[i][0])))
            return err_set(err, PARKA_BAD_INPUT, "%s %s", file->name, formats[i][1]);
    }
    return PARKA_OK;
}

/* Reads `copy` from now on. Does nothing if it is NULL. */
static void use_copy(input_file *file, io_input *copy) {
    if (!copy) return;
    io_close(file->input);
    file->input = copy;
    file->spooled = true;
}

parka_status input_file_identify(mem_pool *mem, input_file *file, const text_options *options, input_watch *watch,
                                 text_format *format, parka_error *err) {
    char head[16] = "";
    io_input *unpacked;
    TRY(input_decompress(mem, input_watch_lend(watch, file->input), file->name, &unpacked, err));
    use_copy(file, unpacked);

    TRY(io_read(file->input, 0, head, MIN(file->input->size, sizeof head - 1), err));
    TRY(refuse_other_formats(file, head, err));

    *format = options->format ? options->format : input_format_of_name(file->path);
    /* A CSV header may begin with "PAR1" too, but in Parquet a page header follows. */
    if (!strncmp(head, "PAR1", 4) && (!*format || head[4] == PAGE_HEADER_FIRST_BYTE)) *format = TEXT_PARQUET;
    if (*format == TEXT_PARQUET) return PARKA_OK;

    io_input *utf8;
    TRY(text_to_utf8(mem, input_watch_lend(watch, file->input), file->name, options->encoding, &utf8, err));
    use_copy(file, utf8);
    return PARKA_OK;
}

parka_status input_is_blank(io_input *input, bool *out, parka_error *err) {
    /* With the bytes of every byte-order mark, the zeros of UTF-16, and the end mark of DOS. */
    static const char blanks[] = " \t\r\n\x1A" TEXT_BOM "\xFE\xFF";
    uint8_t block[4096];
    size_t zeros = 0;
    *out = false;
    for (uint64_t offset = 0; offset < input->size; offset += sizeof block) {
        size_t size = MIN(input->size - offset, sizeof block);
        TRY(io_read(input, offset, block, size, err));
        for (size_t i = 0; i < size; i++) {
            if (!memchr(blanks, block[i], sizeof blanks)) return PARKA_OK;
            zeros += !block[i];
        }
    }
    *out = !input->size || zeros < input->size; /* Nothing but zeros is damage. */
    return PARKA_OK;
}

typedef struct {
    io_input input;
    const input_shared_scratch *shared;
    uint64_t start;
} shared_copy;

static parka_status read_shared_copy(io_input *input, uint64_t offset, void *into, size_t size, parka_error *err) {
    const shared_copy *self = (shared_copy *)input;
    return io_read_fd(self->shared->fd, self->start + offset, into, size, "a scratch file", err);
}

static void close_shared_copy(io_input *input) { mem_free(input); }

parka_status input_file_share_scratch(mem_pool *mem, input_file *file, input_shared_scratch *shared, parka_error *err) {
    enum { MOST_SEPARATE_COPIES = 64 };
    if (!file->spooled || file->lent || shared->num_copies++ < MOST_SEPARATE_COPIES) return PARKA_OK;
    if (!shared->is_open) TRY(io_scratch_file(NULL, &shared->fd, err));
    shared->is_open = true;

    uint64_t size = file->input->size;
    uint8_t *block = mem_alloc(mem, COPY_BYTES);
    parka_status rc = block ? PARKA_OK : err_memory(err);
    for (uint64_t offset = 0; !rc && offset < size; offset += COPY_BYTES) {
        span part = {block, MIN(size - offset, COPY_BYTES)};
        rc = io_read(file->input, offset, block, part.size, err);
        if (!rc) rc = io_write_fd(shared->fd, part, "a scratch file", err);
    }
    mem_free(block);
    TRY(rc);

    shared_copy *copy;
    TRY(MEM_NEW(mem, copy, 1, err));
    *copy = (shared_copy){{.size = size, .read = read_shared_copy, .close = close_shared_copy}, shared, shared->size};
    shared->size += size;
    use_copy(file, &copy->input);
    return PARKA_OK;
}

void input_shared_scratch_clear(input_shared_scratch *shared) {
    if (shared->is_open) close(shared->fd);
    *shared = (input_shared_scratch){0};
}
