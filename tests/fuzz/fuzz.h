/* A target gives any bytes to a parser and uses what comes out. It may be refused, but it must not crash, hang, leak or
 * run out of memory. libfuzzer.c and test_fuzz.c both drive the targets. */
#pragma once

#include "sample.h"
#include "util/text.h"
#include "util/vec.h"

#define FUZZ_MOST_BYTES ((size_t)48 << 10) /* Of an input. */

typedef struct {
    arena a;
    VEC(span) spans;
} fuzz_seeds;

typedef struct {
    const char *name;
    bool (*run)(span input); /* Gives whether the input was accepted. */
    void (*seed)(fuzz_seeds *out);
    unsigned quick_rounds; /* Of test_fuzz.c, for about half a second under sanitizers. */
} fuzz_target;

extern const fuzz_target fuzz_parquet, fuzz_rewrite, fuzz_snappy, fuzz_avro, fuzz_log, fuzz_hfile, fuzz_properties,
    fuzz_timeline, fuzz_csv, fuzz_json, fuzz_filter, fuzz_time, fuzz_s3, fuzz_table, fuzz_task, fuzz_tombstones,
    fuzz_key_zones, fuzz_publish, fuzz_registry, fuzz_catalog, fuzz_postgres, fuzz_condition;
extern const fuzz_target *const fuzz_targets[]; /* Ends with NULL. */

/* Runs the target on a copy that has no slack, so that a sanitizer sees a read one byte too far. */
bool fuzz_run(const fuzz_target *target, span input);

/* Whether a call, which was given &test_error, succeeded. A failure must have a message, and not be for memory. */
bool fuzz_ok(parka_status rc);
/* Checks the layout, and formats the first values. */
void fuzz_use_array(const col_array *array);

/* Parts of an input. A byte that is missing is 0, and a text ends at `stop` or with the input. */
uint8_t fuzz_take_byte(span *in);
span fuzz_take_until(span *in, uint8_t stop);
const char *fuzz_take_text(arena *a, span *in, uint8_t stop);

/* A seed is `head` and then `body`. One that is too long is left out, and few keep their checksums. */
void fuzz_add(fuzz_seeds *seeds, span head, span body);
void fuzz_add_texts(fuzz_seeds *seeds, const char *const *texts, size_t count); /* As sample_bytes reads them. */
#define FUZZ_HEAD(...) ((span){(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})})
fuzz_seeds fuzz_seeds_of(const fuzz_target *target);
void fuzz_seeds_clear(fuzz_seeds *seeds);

/* Reads a key, a line end and a value as a Kafka message. `answer`, unless it is empty, is what a registry says to all.
 */
bool fuzz_read_message(const char *format, span answer, span input);

/* Has the next requests to FUZZ_ENDPOINT answered from `script`, in the form that targets/s3.c describes. */
#define FUZZ_ENDPOINT "https://parka.invalid"
void fuzz_script_http(span script);

/* A struct with a member of every kind, and a few rows. It lives until the program ends. */
const col_array *fuzz_rows(void);
