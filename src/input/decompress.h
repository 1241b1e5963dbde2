/* gzip and zstd input. Both are streamed, since a file may be larger than memory; libdeflate cannot, so zlib does. */
#pragma once

#include "util/io.h"

/* Makes an unpacked copy of `input` in a scratch file, or leaves `out` NULL if it is neither. `name` is for messages.
 */
parka_status input_decompress(mem_pool *mem, io_input *input, const char *name, io_input **out, parka_error *err);
