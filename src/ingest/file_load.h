/* Input files as the records of one commit of an ingest. */
#pragma once

#include "format/text/bad_records.h"
#include "ingest/sink.h"
#include "input/file.h"

/* A file that is quarantined whole has this and its hash as its key. */
#define WHOLE_FILE_KEY "xxh3:"
/* In the reason for quarantining a file whose first part is in the table. */
#define GROWN_FILE_WORDS "has grown since it was ingested"

typedef struct {
    ingest_load load; /* Its `seal` is left to the owner. */
    text_bad_records bad_lines;
    ingest_sink *sink;
    parka_input input; /* Has only the options. */
    const input_file *files;
    size_t num_files;
    col_source *rows;
} file_load;

/* Checks the options, so that a wrong one is not reported as a fault of the files. */
parka_status file_load_init(ingest_sink *sink, file_load *out, parka_error *err);
/* What `load.open` is at first. */
parka_status file_load_open(ingest_load *load, const col_field *known, col_source **out, parka_error *err);
