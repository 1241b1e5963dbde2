/* What the public functions check before they begin. */
#pragma once

#include "column/array.h"
#include "task/list.h"

#define API_REQUIRE(argument, err)                                                                                     \
    TRY((argument) ? PARKA_OK : err_set((err), PARKA_BAD_INPUT, "the argument '" #argument "' is NULL"))

/* An options struct that was not started from its _INIT macro, or is from a newer parka, is refused. */
static inline parka_status api_check_versions(uint32_t version, uint32_t newest, const char *type, parka_error *err) {
    return version >= 1 && version <= newest
               ? PARKA_OK
               : err_set(err, PARKA_BAD_INPUT,
                         "%s has the unknown version %u; start it from its _INIT macro, and use a library no "
                         "older than parka.h",
                         type, version);
}

static inline parka_status api_check_version(uint32_t version, const char *type, parka_error *err) {
    return api_check_versions(version, 1, type, err);
}

/* Checks the version, and gives the fields of later ones their defaults. */
static inline parka_status api_take_input(const parka_input *input, parka_input *out, parka_error *err) {
    API_REQUIRE(input, err);
    if (input->version != 2) TRY(api_check_version(input->version, "parka_input", err));
    *out = (parka_input){0};
    memcpy(out, input, input->version == 1 ? offsetof(parka_input, on_notice) : sizeof *out);
    return PARKA_OK;
}

/* A handle with the options and the layout, either of which may be NULL. Touches no file. */
parka_status api_new_handle(const char *uri, const parka_open_options *options, const parka_layout *layout,
                            parka_table **out, parka_error *err);

parka_status api_check_executor(const parka_executor *executor, parka_error *err); /* Accepts NULL. */
/* `out` starts zeroed, and the caller closes it even after a failure. */
parka_status api_open_task(const void *task, size_t size, const parka_open_options *options, opened_task *out,
                           parka_error *err);

/* parka_scan_new, of the keys in `key_rows` unless that is NULL. */
parka_status api_scan_new(parka_table *table, const parka_scan_options *options, const col_array *key_rows,
                          tbl_state *just_read, parka_scan **out, parka_error *err);

/* Hands the text to the caller, for parka_text_free. Clears `text`. */
parka_status api_text_out(buf *text, char **out, parka_error *err);
