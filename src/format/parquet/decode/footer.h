/* Parses a Parquet file's footer into the structures of metadata.h. */
#pragma once

#include "format/parquet/decode/metadata.h"

/* Fills a file that has its pool, input and arena, and checks that what the footer says is consistent. */
parka_status pq_footer_read(pq_file *file, parka_error *err);
