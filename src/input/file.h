/* Opens one input file so that its bytes can be read at any offset and more than once. What cannot be read in that way,
 * such as a pipe, an object on S3 or a compressed file, is first copied into a scratch file. */
#pragma once

#include "format/text/options.h"
#include "input/watch.h"
#include "store/store.h"

typedef struct {
    const char *path;
    const char *name; /* For messages. */
    io_input *input;  /* NULL while closed. */
    bool spooled;     /* `input` is a private copy, such as that of a pipe, and must stay open. */
    bool is_missing;  /* It could not be opened because it does not exist. */
    store_options storage_options;
    io_input *lent;      /* Unless NULL, is read in place of `path`. The caller keeps it open. */
    size_t folder_bytes; /* The length of the start of `path`, with its slash, that is the folder which the user named.
                            0 if the user named the file itself. */
} input_file;

/* Opens `file->path`, unless it is open. "-" is standard input, and a file on S3 is copied. */
parka_status input_file_open(mem_pool *mem, input_file *file, parka_error *err);
/* Closes the file if it can be opened again later, so that a write of many files does not run out of descriptors. */
void input_file_suspend(input_file *file);
void input_file_close(input_file *file);

/* Decompresses the file, tells Parquet from text by content and name, and converts text to UTF-8. Any other format is
 * refused with a message that names it. For text, `format` is what the file's name suggests, if anything. */
parka_status input_file_identify(mem_pool *mem, input_file *file, const text_options *options, input_watch *watch,
                                 text_format *format, parka_error *err);

/* What the suffix suggests, if anything. */
text_format input_format_of_name(const char *path);
/* The length of `path` without a suffix such as ".gz". */
size_t input_decompressed_name_length(const char *path);
/* Whether there is nothing but white space and byte-order marks. */
parka_status input_is_blank(io_input *input, bool *out, parka_error *err);

/* One scratch file that holds the private copies of many input files, each of which would otherwise take a descriptor.
 * Start it zeroed. It must not move, and must outlive the files. */
typedef struct {
    bool is_open;
    int fd;
    uint64_t size;
    size_t num_copies; /* The copies that were offered so far. The first few keep their own scratch files. */
} input_shared_scratch;

/* If the file has a private copy, and many other files have one too, moves the copy into `scratch`. */
parka_status input_file_share_scratch(mem_pool *mem, input_file *file, input_shared_scratch *scratch, parka_error *err);
void input_shared_scratch_clear(input_shared_scratch *scratch);
