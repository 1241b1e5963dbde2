/* Decompresses gzip and zstd input files. Both are streamed, since a file may be larger than memory. libdeflate cannot
 * stream, so gzip uses zlib. */
#pragma once

#include "util/io.h"

/* Makes a decompressed copy of `input` in a scratch file, or leaves `out` NULL if the input is in neither format.
 * `name` is for messages. */
parka_status input_decompress(mem_pool *mem, io_input *input, const char *name, io_input **out, parka_error *err);
