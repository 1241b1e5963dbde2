/* Whole tables in memory, whose files seed the targets: some of tests/golden, and three that parka writes here. */
#pragma once

#include "fuzz.h"
#include "sim/process.h"

/* Inputs name a table by its number, so new ones go at the end. */
enum { FUZZ_OWN_MOR, FUZZ_OWN_INDEXED, FUZZ_OWN_TABLES };
enum { FUZZ_OWN_VERSION_6 = FUZZ_OWN_TABLES + 7, FUZZ_TABLES };

/* The tables live in test_mem. */
void fuzz_tables_load(void);
void fuzz_tables_clear(void);
const disk *fuzz_disk(size_t table);

typedef void fuzz_file_fn(fuzz_seeds *seeds, const char *key, span bytes);
/* For the files that are not empty and have `part` in their key: of each table, the last `most`. */
void fuzz_each_file(const char *part, size_t most, fuzz_file_fn *visit, fuzz_seeds *seeds);
