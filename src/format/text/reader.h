/* Reads CSV, TSV and JSON files as columns, in two passes. The first, the survey, looks at every value of every file,
 * so that a type never has to change midway and a malformed file is refused before any row is used. The second fills
 * the columns.
 *
 * Call text_survey for each file, then text_settle once, and then text_source_open for each file. Error messages name
 * the file and line. The options, the known schema and the files' names must outlive the reader. */
#pragma once

#include "column/source.h"
#include "format/text/options.h"
#include "util/io.h"
#include "util/pool.h"

typedef struct text_reader text_reader;
typedef struct text_file text_file;

/* Columns that `known` has take their name and type from it. It may be NULL. */
parka_status text_reader_new(mem_pool *mem, thread_pool *pool, const text_options *options, const col_field *known,
                             text_reader **out, parka_error *err);
void text_reader_free(text_reader *reader);

/* `input` is UTF-8. `format` is what its name suggests, if anything; the options and clear content count for more. */
parka_status text_survey(text_reader *reader, io_input *input, const char *name, text_format format,
                         size_t budget_bytes, const text_file **out, parka_error *err);

/* In place of text_survey, for JSON Lines that come one at a time. The options must state the order of dates and the
 * decimal mark, since no line is kept to show a doubt by. A line is one object in UTF-8, with MEM_SLACK after it. After
 * a failure the reader can only be freed. `size_bytes` is that of the input which is then read. */
parka_status text_lines_begin(text_reader *reader, const char *name, parka_error *err);
parka_status text_lines_add(text_reader *reader, span line, parka_error *err);
parka_status text_lines_end(text_reader *reader, size_t size_bytes, const text_file **out, parka_error *err);

/* Fixes the schema, in which every column is nullable. With `all_known` it has each known column, and CSV must name
 * them. The schema's parts live as long as the reader. */
parka_status text_settle(text_reader *reader, bool all_known, col_field *schema, parka_error *err);
bool text_has_header(const text_file *file);
bool text_has_records(const text_file *file);
/* Whether the file has rows, and none of the known columns. */
bool text_is_stray(const text_file *file);

/* Starts reading a surveyed file. `locate` leaves its name to the caller. */
parka_status text_source_open(text_reader *reader, const text_file *file, io_input *input, const col_field *schema,
                              size_t budget_bytes, col_source **out, parka_error *err);
