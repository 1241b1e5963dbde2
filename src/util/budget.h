/* The share of the memory limit that each step plans by, in bytes. The shares add up to more than the whole, since no
 * operation runs all of the steps at once. A function that takes `threads` gives one thread's part of its share.
 * Callers add their own floors and ceilings. docs/internals/architecture.md lists the same shares. */
#pragma once

#include "util/mem.h"

/* ---- Writing ---- */

/* Spooled rows, and the hashes for filters of open files. The rest go to a scratch file that has no name. */
static inline uint64_t budget_spooled_rows(const mem_pool *mem) { return mem_limit(mem) / 4; }

/* Keys being tagged. A partition with more is split by the hash of the key. */
static inline uint64_t budget_tagging_keys(const mem_pool *mem, unsigned threads) {
    return mem_limit(mem) / 4 / threads;
}

/* Keys that a write checks for being absent from other files. More are split by hash too. */
static inline uint64_t budget_absent_keys(const mem_pool *mem) { return mem_limit(mem) / 4; }

/* Rows that are held while the stored ones are compared with them. More are split by hash too. */
static inline uint64_t budget_compared_rows(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* One column of a row group that is being patched, for each thread. */
static inline uint64_t budget_patched_column(const mem_pool *mem) { return mem_limit(mem) / 32; }

/* Rows on their way into one index of the metadata table. The rest are spilled. */
static inline uint64_t budget_index_rows(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* Parts that wait to be sent to S3. The rest wait in scratch files. */
static inline uint64_t budget_upload_parts(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* Rows that clustering sorts at once. */
static inline uint64_t budget_sorted_rows(const mem_pool *mem, unsigned threads) {
    return mem_limit(mem) / 8 / threads;
}

/* ---- Reading ---- */

/* One batch or row group. */
static inline uint64_t budget_batch(const mem_pool *mem, unsigned threads) { return mem_limit(mem) / 16 / threads; }

/* The state of a merge, or the rows of a comparison. */
static inline uint64_t budget_merge(const mem_pool *mem, unsigned threads) { return mem_limit(mem) / 4 / threads; }

/* Batches that a scan has read ahead. */
static inline uint64_t budget_scan_read_ahead(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* Keys and footers that a handle keeps from one operation to the next. */
static inline uint64_t budget_file_cache(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* Keys that verification checks for duplicates. */
static inline uint64_t budget_verified_keys(const mem_pool *mem) { return mem_limit(mem) / 2; }

/* The row group that an export is filling, out of the export's own limit. */
static inline uint64_t budget_export_row_group(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* ---- Input and ingest ---- */

/* Input files that are read ahead. */
static inline uint64_t budget_input_read_ahead(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* The longest record of CSV or JSON. */
static inline uint64_t budget_text_record(const mem_pool *mem) { return mem_limit(mem) / 4; }

/* A file's bad records, which wait for the commit. */
static inline uint64_t budget_bad_records(const mem_pool *mem) { return mem_limit(mem) / 4; }

/* Messages that wait for a commit; and the same again for their rows, and for the stored values that they keep. */
static inline uint64_t budget_kafka_messages(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* Messages that librdkafka has fetched ahead. */
static inline uint64_t budget_kafka_queue(const mem_pool *mem) { return mem_limit(mem) / 16; }

/* The limit of the quarantine's own table. */
static inline uint64_t budget_quarantine(const mem_pool *mem) { return mem_limit(mem) / 2; }

/* One batch of quarantined records that is read back. */
static inline uint64_t budget_quarantine_batch(const mem_pool *mem) { return mem_limit(mem) / 16; }

/* ---- Mirroring ---- */

/* A mirror's changes that wait for a commit. The rest go to a scratch file that has no name. */
static inline uint64_t budget_mirror_changes(const mem_pool *mem) { return mem_limit(mem) / 8; }

/* The keys of the rows that one table's changes have to look up. With more, the table is copied again. */
static inline uint64_t budget_mirror_keys(const mem_pool *mem) { return mem_limit(mem) / 4; }

/* What the handles of a mirror's tables keep between commits. Past it, the longest unused are closed. */
static inline uint64_t budget_mirror_handles(const mem_pool *mem) { return mem_limit(mem) / 4; }

/* ---- Limits themselves ---- */

/* The limit of a user who sets none. */
static inline uint64_t budget_default_limit(uint64_t machine_bytes) { return machine_bytes / 4; }

/* The limit of an export, which runs beside the scan that feeds it. */
static inline uint64_t budget_export_limit(uint64_t scan_limit_bytes) { return scan_limit_bytes / 4; }

/* Freed blocks that the allocator keeps to use again. */
static inline uint64_t budget_kept_pages(const mem_pool *mem) { return mem_limit(mem) / 16; }

/* Freed pages that the process keeps for any table, where the limit is the default. The kernel may take them. */
static inline uint64_t budget_spare_pages(const mem_pool *mem) { return mem_limit(mem) / 2; }

/* How many files a bulk insert may have open. Each keeps its footer and a row group in memory. */
static inline uint64_t budget_open_files(const mem_pool *mem) { return mem_limit(mem) / (32 << 20); }
