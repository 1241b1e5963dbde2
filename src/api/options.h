/* The public structs that start with a version. A program that was compiled against an older parka.h passes a shorter
 * struct, so a public function never reads the caller's. It takes a copy first, and reads that.
 *
 * To add fields, put them at the struct's end, raise the version in its _INIT macro, and name the first of them in
 * the struct's line of options.c. */
#pragma once

#include "util/error.h"

enum { API_MOST_VERSIONS = 4 };

typedef struct {
    const char *name;
    const void *defaults; /* From the _INIT macro, so its version is the newest. */
    size_t size;
    size_t older_sizes[API_MOST_VERSIONS - 1]; /* Of version 1, version 2 and so on, without the newest. */
} api_struct;

extern const api_struct api_open_options, api_layout, api_input, api_write_options, api_ingest_options,
    api_service_options, api_erase_options, api_verify_options, api_scan_options, api_executor, api_export_options,
    api_publish_options, api_mirror_options;
extern const api_struct api_property_options;

extern const api_struct api_constraint_options, api_clone_options, api_drop_options;

parka_status api_read_struct(const api_struct *type, const void *given, void *out, parka_error *err);

/* Fills `*out` with the defaults, and copies over them the fields that the version of `given` has. `given` may be
 * NULL. A struct that was not started from its _INIT macro, or is from a newer parka, is refused. */
/* clang-format off */
#define api_read_options(given, out, err) \
    api_read_struct(_Generic(*(out), \
        parka_open_options: &api_open_options, \
        parka_layout: &api_layout, \
        parka_input: &api_input, \
        parka_write_options: &api_write_options, \
        parka_ingest_options: &api_ingest_options, \
        parka_mirror_options: &api_mirror_options, \
        parka_service_options: &api_service_options, \
        parka_erase_options: &api_erase_options, \
        parka_publish_options: &api_publish_options, \
        parka_property_options: &api_property_options, \
        parka_constraint_options: &api_constraint_options, \
        parka_clone_options: &api_clone_options, \
        parka_drop_options: &api_drop_options, \
        parka_verify_options: &api_verify_options, \
        parka_scan_options: &api_scan_options, \
        parka_executor: &api_executor, \
        parka_export_options: &api_export_options), (given), (out), (err))
/* clang-format on */

/* Points `*executor`, unless it is NULL, at `copy`. */
parka_status api_read_executor(const parka_executor **executor, parka_executor *copy, parka_error *err);
