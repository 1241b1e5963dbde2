/* Parses and makes the names of data files.
 *
 *    <file id>_<token>_<instant>.parquet               a base file
 *    .<file id>_<instant>.log.<number>_<token>[.cdc]   a log, or a change file
 *
 * The write token is three numbers that keep apart two tries at writing one file. One token marks a base file as a
 * closing file (table/files/closed.h). */
#pragma once

#include "table/timeline/time/instant_time.h"
#include "util/text.h"

#define PARTITION_METADATA ".hoodie_partition_metadata"
#define CLOSING_TOKEN "999999999-0-0" /* No job of Spark's or parka's has so many tasks. */

typedef enum { FILE_OTHER, FILE_BASE, FILE_LOG, FILE_CHANGES } file_kind;

typedef struct {
    file_kind kind;
    span file_id, instant;
    uint32_t number;
} file_name_parts;

/* FILE_OTHER for a name that no writer of Hudi's would make. Such a file is never read as data, and never deleted. A
 * base file may be in any of Hudi's formats. */
file_name_parts file_name_parse(const char *name);
/* Whether the id has a UUID with text before it, or other than numbers after it. Hudi's writers make no such id, but
 * somebody who names a copy does. */
bool file_id_is_altered(span id);
/* Whether the name is not hidden, and has the extension of one of Hudi's base file formats. */
bool file_name_has_base_format(const char *name);
static inline bool file_name_is_closing(const char *name) {
    return *name != '.' && strstr(name, "_" CLOSING_TOKEN "_");
}
const char *file_name_make(arena *a, file_kind kind, const char *file_id, const char *instant, const char *token);

/* Before version 8 a log bears the instant of its slice. Ours have the instant of their `writer` as the token, cut into
 * three numbers, so that two writers never choose one name. A task adds six digits to the last. */
const char *file_name_of_v6_log(arena *a, const char *file_id, const char *slice, uint32_t number, const char *writer);
/* The writer's instant from the name of such a log, or "" for any other name. */
tl_time file_name_writer(const char *name);
