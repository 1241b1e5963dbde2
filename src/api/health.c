/* The doctor, verification and the report. */
#include "api/arguments.h"
#include "api/json.h"
#include "health/report.h"
#include "health/verify.h"

/* Ends the object that `out` has begun. */
static parka_status finish_with_findings(const findings *found, buf *out, char **out_json, parka_error *err) {
    open_nested(out, "findings", '[');
    for (size_t i = 0; i < findings_count(found); i++) {
        const finding *f = findings_at(found, i);
        open_nested(out, NULL, '{');
        put_text_at(out, "kind", f->kind);
        put_text_at(out, "message", f->message);
        put_text_at(out, "fix", f->fix);
        put_count_at(out, "count", (int64_t)f->count);
        put_count_at(out, "bytes", (int64_t)f->bytes);
        put_list_at(out, "items", f->items);
        buf_put_byte(out, '}');
    }
    buf_put_text(out, "]}");
    return api_text_out(out, out_json, err);
}

static parka_status examine(parka_table *table, bool as_page, char **out, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(out, err);
    buf text = {.mem = table->env.mem};
    checkup c;
    parka_status rc;
    *out = NULL;
    TRY_DONE(doctor_examine(table, &c, err));
    if (as_page) report_print(&c, &text);
    else buf_put_byte(&text, '{');
    rc = as_page ? api_text_out(&text, out, err) : finish_with_findings(&c.found, &text, out, err);
done:
    checkup_clear(&c);
    return rc;
}

parka_status parka_table_doctor(parka_table *table, char **out_json, parka_error *err) {
    return examine(table, false, out_json, err);
}

parka_status parka_table_report(parka_table *table, char **out_html, parka_error *err) {
    return examine(table, true, out_html, err);
}

parka_status parka_table_verify(parka_table *table, const parka_verify_options *options, char **out_json,
                                parka_error *err) {
    const parka_verify_options defaults = PARKA_VERIFY_OPTIONS_INIT;
    API_REQUIRE(table, err);
    API_REQUIRE(out_json, err);
    *out_json = NULL;
    if (options) TRY(api_check_version(options->version, "parka_verify_options", err));
    arena a = {.mem = table->env.mem};
    findings found = {&a, {.mem = a.mem}};
    verify_totals totals;
    parka_status rc = verify_table(table, options ? options : &defaults, &found, &totals, err);
    if (!rc) {
        buf text = {.mem = a.mem};
        buf_put_byte(&text, '{');
        put_count_at(&text, "files", (int64_t)totals.files);
        put_count_at(&text, "bytes", (int64_t)totals.bytes);
        put_count_at(&text, "rows", (int64_t)totals.rows);
        rc = finish_with_findings(&found, &text, out_json, err);
    }
    buf_clear(&found.found);
    arena_clear(&a);
    return rc;
}
