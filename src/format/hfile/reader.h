/* Reads an HFile: rows of bytes in key order, as Hudi's metadata table stores them.
 * Opening reads only the file's tail. An open file never changes, so threads may share it, each with its own cursor. */
#pragma once

#include "util/io.h"

typedef struct hfile hfile;

/* `in` must outlive the file. */
parka_status hfile_open(mem_pool *mem, io_input *in, hfile **out, parka_error *err);
/* The same for the content of a log block. `bytes` must outlive the file. */
parka_status hfile_open_span(mem_pool *mem, span bytes, hfile **out, parka_error *err);
void hfile_free(hfile *file);

uint64_t hfile_num_rows(const hfile *file);
/* An entry of the file info, such as "schema". Borrowed until hfile_free. */
bool hfile_info(const hfile *file, const char *name, span *value);

/* A place among the rows. It keeps one block, so seeks in rising order read each block at most once. */
typedef struct {
    bool valid;      /* False past the last row, and before the first seek. */
    span key, value; /* Borrowed until the cursor moves. */
    /* Private. */
    const hfile *file;
    size_t block; /* One more than the index of the loaded block. */
    span cells, rest;
    buf stored, expanded;
    void *inflater;
} hfile_cursor;

hfile_cursor hfile_cursor_of(const hfile *file);
void hfile_cursor_clear(hfile_cursor *cursor);

/* Moves to the first row whose key is not below `key`, in either direction. An empty key gives the first row, and a
 * prefix the first row that starts with it.
 *     for (rc = hfile_seek(&c, (span){0}, err); !rc && c.valid; rc = hfile_next(&c, err)) use(c.key, c.value); */
parka_status hfile_seek(hfile_cursor *cursor, span key, parka_error *err);
parka_status hfile_next(hfile_cursor *cursor, parka_error *err);

/* Moves to the first row of exactly this key, if there is one. Unlike a seek it also finds the keys that Spark, which
 * sorts by UTF-16, puts out of byte order. For a batch, call it with one cursor and the keys in rising order. */
parka_status hfile_find(hfile_cursor *cursor, span key, bool *found, parka_error *err);
