/* Converts text files to UTF-8, and counts their lines. */
#pragma once

#include "util/io.h"

#define TEXT_BOM "\xEF\xBB\xBF"

/* Makes a UTF-8 copy of `input` in a scratch file, or leaves `out` NULL if it needs none. A byte-order mark decides the
 * encoding; without one, `stated` does, which may be NULL. `name` is for messages. */
parka_status text_to_utf8(mem_pool *mem, io_input *input, const char *name, const char *stated, io_input **out,
                          parka_error *err);

/* A line ends with LF, CR LF or CR. Reads the byte after `text`. */
size_t text_count_lines(span text);
