/* The options that users may give, under Hudi's names. docs/options.md lists them. */
#pragma once

#include "format/parquet/writer.h"
#include "table/config.h"

/* What a write goes by: the handle's options, else those stored with the table, else the defaults. */
typedef struct {
    pq_write_options parquet;
    uint64_t max_file_bytes, small_file_bytes;
    bool avro_logs;
    bool null_for_missing_columns;
    uint64_t lock_wait_ms, conflict_retries;
    const char *spill_folder; /* NULL for TMPDIR. */
} tbl_settings;

/* Checks the name and the value, and stores the option under its main name. */
parka_status options_add(properties *options, const char *key, const char *value, parka_error *err);

/* Adds the options to a new table's properties. A writer's option gets a prefix there, since Spark refuses to write
 * with a value that differs from a stored one. */
void options_store(const properties *options, properties *table);

/* PARKA_BAD_INPUT if an option that is fixed at creation differs from the table's. */
parka_status options_check(const properties *options, const tbl_config *config, parka_error *err);
parka_status options_settle(const properties *options, const tbl_config *config, tbl_settings *out, parka_error *err);
