/* What the public functions share: the checks of their arguments, and the making of handles, scans and returned
 * text. */
#pragma once

#include "api/options.h"
#include "column/array.h"
#include "task/list.h"

#define API_REQUIRE(argument, err)                                                                                     \
    TRY((argument) ? PARKA_OK : err_set((err), PARKA_BAD_INPUT, "the argument '" #argument "' is NULL"))

/* A handle with the options and the layout, either of which may be NULL. Touches no file. */
parka_status api_new_handle(const char *uri, const parka_open_options *options, const parka_layout *layout,
                            parka_table **out, parka_error *err);

/* The steps that services use in a call: as tasks if there is an executor, and otherwise in this process. */
const struct service_steps *api_service_steps(const parka_executor *executor);
/* `out` starts zeroed, and the caller closes it even after a failure. */
parka_status api_open_task(const void *task, size_t size, const parka_open_options *options, opened_task *out,
                           parka_error *err);

/* As parka_scan_new. If `key_rows` is not NULL, the scan is a lookup of those keys. If `just_read` is not NULL, it is a
 * state that the caller has just loaded, which saves reading the table again. */
parka_status api_scan_new(parka_table *table, const parka_scan_options *options, const col_array *key_rows,
                          tbl_state *just_read, parka_scan **out, parka_error *err);

/* Hands the text to the caller, for parka_text_free. Clears `text`. */
parka_status api_text_out(buf *text, char **out, parka_error *err);
