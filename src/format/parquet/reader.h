/* Reads Parquet into columns. A "column" here is a top-level field, with all the leaves under it.
 * An open file is immutable and may be shared by threads; a column reader belongs to one.
 * Damage is PARKA_CORRUPT, and the caller adds the file's name. */
#pragma once

#include "column/array.h"
#include "column/batch_cursor.h"
#include "util/io.h"
#include "util/vec.h"

/* Parquet has no durations. This footer key has a letter for each leaf: u or n for a duration's unit, and else -. */
#define PQ_DURATIONS_KEY "parka.durations"

typedef struct pq_file pq_file;
typedef struct pq_column pq_column;

/* Parses the footer. `input` must outlive the file. Large key-value entries are neither copied nor scanned. */
parka_status pq_file_open(mem_pool *mem, io_input *input, pq_file **out, parka_error *err);
/* The same for a file that is no table's. Its schema also has the durations that the footer notes beside it, and
 * nanoseconds for INT96 columns that need them, which takes a pass over those columns. */
parka_status pq_file_open_input(mem_pool *mem, io_input *input, pq_file **out, parka_error *err);
/* Opens the same file again on `input`, without parsing. The two may be freed in either order. With a NULL input the
 * result is good only for being shared in turn. */
parka_status pq_file_share(const pq_file *file, io_input *input, pq_file **out, parka_error *err);
void pq_file_free(pq_file *file);
uint64_t pq_file_memory_bytes(const pq_file *file); /* About what the parsed footer takes. */

const col_field *pq_file_schema(const pq_file *file);
uint64_t pq_file_rows(const pq_file *file);
size_t pq_file_groups(const pq_file *file);
uint64_t pq_row_group_rows(const pq_file *file, size_t row_group);
/* Whether parka wrote the file, and whether it did so in a release that left deleted values behind. */
bool pq_file_is_ours(const pq_file *file);
bool pq_file_may_hold_residue(const pq_file *file);
/* About what the column takes once decoded, for sizing batches. */
uint64_t pq_column_decoded_bytes(const pq_file *file, size_t row_group, size_t column);
/* The same for all columns, and what they take in the file. */
uint64_t pq_row_group_decoded_bytes(const pq_file *file, size_t row_group);
uint64_t pq_row_group_stored_bytes(const pq_file *file, size_t row_group);

/* What other readers go by, and ours does not. Leaves are numbered depth first. */
typedef struct {
    int32_t field_id;      /* 0 if it has none. */
    bool is_reinterpreted; /* We change its values as we read them, as from Spark's legacy calendar. */
} pq_leaf_facts;
pq_leaf_facts pq_file_leaf_facts(const pq_file *file, size_t index);

size_t pq_file_count_metadata(const pq_file *file);
const char *pq_file_metadata_key(const pq_file *file, size_t index); /* Borrowed from the file. */
/* Appends the footer's value for `key` to `out`. */
parka_status pq_file_metadata(const pq_file *file, const char *key, buf *out, bool *found, parka_error *err);

/* Where that value lies in the file, for reading a part of a large one. */
bool pq_file_metadata_extent(const pq_file *file, const char *key, io_extent *out);
parka_status pq_file_footer_bytes(const pq_file *file, uint64_t offset, void *into, size_t size, parka_error *err);

/* Has a remote input fetch, side by side, the pages in which `columns` (NULL for the first `num_columns`) hold `rows`
 * rows from `first`, or those of them that `keep` marks. `*out` is NULL for any other input. */
parka_status pq_file_prefetch(const pq_file *file, size_t row_group, const size_t *columns, size_t num_columns,
                              uint64_t first, size_t rows, const uint8_t *keep, io_prefetched **out, parka_error *err);

/* Opens a reader at the row group's first row. It keeps a bounded window of the chunk in memory, and reads nothing
 * until asked. */
parka_status pq_column_open(const pq_file *file, size_t row_group, size_t column, pq_column **out, parka_error *err);
void pq_column_free(pq_column *column);

/* Passes `rows` rows, without decompressing the pages that lie wholly within them. */
parka_status pq_column_skip(pq_column *column, uint64_t rows, parka_error *err);

/* Consumes `rows` rows and appends them to `out`, an array of the column's own type. With `keep` (a byte, 0 or 1, for
 * each of those rows) only the marked ones are appended, and pages with none are skipped. */
parka_status pq_column_read(pq_column *column, size_t rows, const uint8_t *keep, col_array *out, parka_error *err);

/* The same into an empty `out`, unless several rows would take well over `most_bytes`. Then `*fits` is false, and the
 * reader and `out` can only be freed. */
parka_status pq_column_read_within(pq_column *column, size_t rows, const uint8_t *keep, size_t most_bytes,
                                   col_array *out, bool *fits, parka_error *err);
/* What `rows` rows of the column may take in a batch of `budget_bytes` before they count as unusually large. */
size_t pq_batch_allowance(const pq_file *file, size_t row_group, size_t column, size_t rows, size_t budget_bytes);

/* Reads a column's next batch, of about `budget_bytes`. The row group is the cursor's part. The caller clears `out`
 * even after a failure. */
parka_status pq_column_read_batch(const pq_file *file, size_t row_group, size_t column, batch_cursor *cursor,
                                  size_t budget_bytes, col_array *out, parka_error *err);

/* What statistics promise about consecutive runs of rows, called zones. */
typedef struct {
    size_t count;
    VEC(uint64_t) first_rows; /* `count` + 1 of them, from 0 to the row group's number of rows. */
    VEC(int64_t) null_counts; /* For each zone; -1 if unknown. */
    /* A row for each zone, of the column's type; null if unknown or not to be trusted. They bound the values and need
     * not be among them. Floating-point bounds say nothing of NaN. */
    col_array min, max;
} pq_zones;

/* Gives one zone for the row group, or with `pages` one for each page, where the file has a page index. A nested column
 * gives one zone of which nothing is known. */
parka_status pq_column_zones(const pq_file *file, size_t row_group, size_t column, bool pages, pq_zones *out,
                             parka_error *err);
void pq_zones_clear(pq_zones *zones);
