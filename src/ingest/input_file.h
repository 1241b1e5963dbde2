/* One input file, as bytes that can be read at any offset and more than once. */
#pragma once

#include "util/io.h"

typedef struct {
    const char *path;
    const char *name; /* For messages. */
    io_input *input;  /* NULL while closed. */
    bool spooled;     /* `input` is a private copy, of a pipe for one, and must stay open. */
} input_file;

/* Opens `file->path`, unless it is open. "-" is standard input. */
parka_status input_file_open(mem_pool *mem, input_file *file, parka_error *err);
/* Gives the descriptor back if the file can be opened again, so that any number of files can be read. */
void input_file_rest(input_file *file);
void input_file_close(input_file *file);
