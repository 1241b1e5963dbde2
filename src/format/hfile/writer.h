/* Writes an HFile as a stream. It holds one block and the index, however many rows pass. */
#pragma once

#include "util/io.h"

#define HFILE_MAX_KEY_BYTES 32767

typedef struct hfile_writer hfile_writer;

typedef struct {
    bool gzip;
    size_t block_bytes; /* A point lookup reads one block. 0 takes 16 KB. */
    int64_t created_ms;
} hfile_options;

/* `to` must outlive the writer. */
parka_status hfile_writer_new(mem_pool *mem, io_output *to, hfile_options options, hfile_writer **out,
                              parka_error *err);
void hfile_writer_free(hfile_writer *writer);

/* Keys rise strictly, by unsigned bytes. One that does not, or is too long, is PARKA_BAD_INPUT. */
parka_status hfile_write_row(hfile_writer *writer, span key, span value, parka_error *err);
/* Adds to the file info, at any time before finishing. Hudi needs "schema"; the writer adds the format's own. */
parka_status hfile_write_info(hfile_writer *writer, const char *name, span value, parka_error *err);
/* `out_bytes`, the file's size, may be NULL. */
parka_status hfile_writer_finish(hfile_writer *writer, uint64_t *out_bytes, parka_error *err);
