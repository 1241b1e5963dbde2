/* Hudi's simple bucket index: a partition has one file group for each bucket, whose number is the first eight
 * characters of its file id. The hash is Java's, of a list of values that are cut from the record key's text. */
#pragma once

#include "table/config/index_choice.h"
#include "table/files/view.h"

#define BUCKET_NONE UINT32_MAX
/* Under non-blocking concurrency, writers agree on a new bucket's file id by making it of the number and this. */
#define BUCKET_FIXED_ID_ENDING "-0000-0000-0000-000000000000-0"

uint32_t bucket_of_key(const tbl_index *index, span record_key);

/* Whether Hudi's releases disagree on the key's bucket. They cut a key into values differently if a value holds a comma
 * or a colon, or is null or empty. */
bool bucket_is_disputed(const tbl_config *config, span record_key);

/* BUCKET_NONE if the id is not a bucket's. */
uint32_t bucket_of_file(const char *file_id);

/* Whether there are file groups that were not replaced, and each has a bucket's id. */
bool bucket_shapes_view(const tbl_view *view);
