/* parka publish. */
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "report.h"

#define PUBLISH_CANCELLED "parka: cancelled; run it again to finish\n"

static const char *stored(const json_t *outline, const char *name) {
    return json_string_value(json_object_get(json_object_get(outline, "properties"), name));
}

/* An object of the places where readers find the views. */
static parka_status find_places(parka_table *table, json_t **out, parka_error *err) {
    char *text, *iceberg = NULL;
    parka_status rc = parka_table_outline(table, &text, err);
    if (rc) return rc;

    json_t *outline = parse_report(text);
    const char *formats = stored(outline, "parka.publish");
    if (formats && strstr(formats, "iceberg")) rc = parka_table_iceberg_metadata(table, &iceberg, err);
    json_t *delta = formats && strstr(formats, "delta") ? json_object_get(outline, "uri") : NULL;
    *out = json_pack("{ss? sO? ss? ss?}", "iceberg", iceberg, "delta", delta, "catalog",
                     stored(outline, "parka.publish.catalog"), "name", stored(outline, "parka.publish.name"));
    parka_text_free(iceberg);
    json_decref(outline);
    return rc;
}

static void print_places(const json_t *places) {
    static const struct {
        const char *member, *label;
    } lines[] = {{"iceberg", "Iceberg: "}, {"delta", "Delta:   "}, {"catalog", "Catalog: "}, {"name", "Name:    "}};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const char *place = json_string_value(json_object_get(places, lines[i].member));
        if (!place) continue;
        fputs(lines[i].label, stdout);
        print_escaped(stdout, place, false);
        putchar('\n');
    }
}

int run_publish(const invocation *call) {
    progress_bar bar = {0};
    parka_publish_options options = PARKA_PUBLISH_OPTIONS_INIT;
    options.formats = call->values[FLAG_AS];
    options.catalog = call->values[FLAG_CATALOG];
    options.name = call->values[FLAG_CATALOG_NAME];
    options.drop = call->values[FLAG_UNPUBLISH];
    options.progress = progress_report;
    options.on_notice = progress_warn;
    options.progress_data = options.notice_data = &bar;
    if (options.drop && (options.formats || options.catalog || options.name))
        return wrong_call(call->command, "--drop ends all publishing; to keep one view, name it with --as");
    parka_table *table = invocation_open(call);
    if (!table) return EXIT_FAILURE;

    json_t *places = NULL;
    parka_error err;
    progress_begin(&bar, false);
    parka_status rc = parka_table_publish(table, &options, &err);
    progress_end(&bar);
    if (!rc) rc = find_places(table, &places, &err);
    parka_table_free(table);

    if (!rc && call->values[FLAG_JSON]) print_report(places);
    else if (!rc && options.drop) fputs("The table is no longer published\n", stderr);
    else if (!rc) print_places(places);
    json_decref(places);
    if (rc == PARKA_CANCELLED) progress_exit_if_signalled(PUBLISH_CANCELLED);
    return rc ? failure(err.message) : EXIT_SUCCESS;
}
