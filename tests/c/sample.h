/* Types, columns and bytes written as short texts, and the two sweeps that every parser goes through.
 * In JSON here, ' stands for ". What these return lives until the program ends, unless a comment says otherwise. */
#pragma once

#include "check.h"
#include "column/array.h"

/* As col_type_text formats it. Every field is nullable unless ! follows its type, and the outermost is named "c". */
col_field *sample_type(const char *text);
const char *sample_json(const char *text);
/* %ff is a byte; any other character is itself. */
span sample_bytes(const char *text);
span sample_file(const char *path_under_tests);

/* From a JSON list of rows, in test_mem, for the caller to clear. A string is read as col_parse_value reads it. */
col_array sample_column(const char *type, const char *rows);

/* Compares with the rows as format_json formats them, in a list, and checks the layout that array.h promises. */
void check_rows(const col_array *array, const char *rows, const char *file, int line);
#define CHECK_ROWS(array, rows) check_rows((array), (rows), __FILE__, __LINE__)
void check_layout(const col_array *array);
void check_bytes(span got, span wanted);

/* Works in test_mem, reports to test_error, and frees all that it allocated. */
typedef parka_status sample_fn(span input);
/* Fails each allocation in turn; each must come back as PARKA_NO_MEMORY, with nothing leaked. */
void sweep_allocations(sample_fn *fn, span input);
/* Cuts and changes `input` at random. Each try must succeed or blame the bytes, and some must fail. */
void sweep_damage(sample_fn *fn, span input);
