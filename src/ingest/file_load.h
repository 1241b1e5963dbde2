/* Presents input files as the load of one commit (see sink.h), and passes their bad lines and rows to the sink. The
 * folder source and the retry of quarantined records both use it. */
#pragma once

#include "format/text/bad_records.h"
#include "ingest/sink.h"
#include "input/file.h"

/* A file that is quarantined whole has this and its hash as its key. */
#define WHOLE_FILE_KEY "xxh3:"
/* These words are in the reason for quarantining a file whose first part is already in the table. A retry looks for
 * them. */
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
/* The default for `load.open`. An owner that replaces that slot calls this itself. */
parka_status file_load_open(ingest_load *load, const col_field *known, col_source **out, parka_error *err);
