/* parka drop. */
#include <stdlib.h>

#include "progress.h"

int run_drop(const invocation *call) {
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;

    progress_bar bar = {0};
    parka_drop_options options = PARKA_DROP_OPTIONS_INIT;
    options.purge = call->values[FLAG_PURGE];
    options.progress = progress_report;
    options.on_notice = progress_warn;
    options.progress_data = options.notice_data = &bar;

    char *kept_uri;
    parka_error err;
    progress_begin(&bar, false);
    parka_status rc = parka_table_drop(table, &options, &kept_uri, &err);
    progress_end(&bar);
    parka_table_free(table);
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled("parka: cancelled; nothing was dropped\n");
    if (rc) return commit_failure(rc, &err);

    fputs(kept_uri ? "Dropped the table, which is kept at " : "Dropped the table, and deleted its files", stderr);
    if (kept_uri) print_escaped(stderr, kept_uri, false);
    fputc('\n', stderr);
    parka_text_free(kept_uri);
    return EXIT_SUCCESS;
}
