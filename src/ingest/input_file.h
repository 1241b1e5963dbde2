/* One input file, as bytes that can be read at any offset and more than once. */
#pragma once

#include "format/text/options.h"
#include "ingest/watch.h"
#include "store/store.h"

typedef struct {
    const char *path;
    const char *name; /* For messages. */
    io_input *input;  /* NULL while closed. */
    bool spooled;     /* `input` is a private copy, of a pipe for one, and must stay open. */
    store_options storage_options;
} input_file;

/* Opens `file->path`, unless it is open. "-" is standard input, and a file on S3 is copied. */
parka_status input_file_open(mem_pool *mem, input_file *file, parka_error *err);
/* Gives the descriptor back if the file can be opened again, so that any number of files can be read. */
void input_file_rest(input_file *file);
void input_file_close(input_file *file);

/* Unpacks the file, tells Parquet from text by content and name, and makes text UTF-8. Other formats are refused by
 * name. For text, `format` is what the name suggests, if anything. */
parka_status input_file_identify(mem_pool *mem, input_file *file, const text_options *options, input_watch *watch,
                                 text_format *format, parka_error *err);
/* Makes the text UTF-8 if it is Windows-1252. Telling that takes a pass, so it is for a file that failed as UTF-8. */
parka_status input_file_mend(mem_pool *mem, input_file *file, input_watch *watch, bool *out_mended, parka_error *err);
