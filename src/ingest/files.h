/* Input files as one stream of batches. */
#pragma once

#include "column/source.h"
#include "format/text/options.h"
#include "store/store.h"

/* Reads `input->paths` in order, decoding ahead on `pool` with at most about an eighth of the memory limit.
 *
 * With `table_schema` (which must outlive the source), text takes the types and spelling of the columns that it
 * matches, and a JSON record may leave any of them out unless `only_named` is set, when the schema has just the columns
 * that the files name. Other text columns are inferred from the whole input. Every text column is nullable. Several
 * files must have the same columns, in any order. A missing, damaged or malformed file is PARKA_BAD_INPUT, with its
 * name and the line or column. `write`, unless NULL, has the progress callback for the first pass over text. */
parka_status files_open(mem_pool *mem, thread_pool *pool, const parka_input *input, store_options storage,
                        const col_field *table_schema, bool only_named, const parka_write_options *write,
                        col_source **out, parka_error *err);

/* The same for whole rows, but a bad record of text goes to `sieve`, unless that is NULL, and fails no file. */
parka_status files_open_sifted(mem_pool *mem, thread_pool *pool, const parka_input *input,
                               const col_field *table_schema, text_sieve *sieve, col_source **out, parka_error *err);
