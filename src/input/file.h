/* One input file, as bytes that can be read at any offset and more than once. */
#pragma once

#include "format/text/options.h"
#include "input/watch.h"
#include "store/store.h"

typedef struct {
    const char *path;
    const char *name; /* For messages. */
    io_input *input;  /* NULL while closed. */
    bool spooled;     /* `input` is a private copy, of a pipe for one, and must stay open. */
    bool is_missing;  /* Why it could not be opened. */
    store_options storage_options;
    io_input *lent;      /* Unless NULL, the bytes, which the caller has at hand and keeps open. */
    size_t folder_bytes; /* Of `path`: the folder that it was found in, with the slash. 0 if it was named itself. */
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

/* What the suffix suggests, if anything. */
text_format input_format_of_name(const char *path);
/* The length without a suffix of compression. */
size_t input_decompressed_name_length(const char *path);
/* Whether there is nothing but white space and byte-order marks. */
parka_status input_is_blank(io_input *input, bool *out, parka_error *err);

/* One scratch file for the private copies of many files, each of which would otherwise hold a descriptor. It starts
 * zeroed, must not move, and outlives the files. */
typedef struct {
    bool is_open;
    int fd;
    uint64_t size;
    size_t loose_copies;
} input_shelf;

/* Moves the file's copy there, if it has one and many others have too. */
parka_status input_file_shelve(mem_pool *mem, input_file *file, input_shelf *shelf, parka_error *err);
void input_shelf_clear(input_shelf *shelf);
