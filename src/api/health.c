/* The public functions that examine a table: the doctor, verification and the report. */
#include "api/arguments.h"
#include "health/report.h"
#include "health/verify.h"
#include "util/encoding/json.h"

static json_t *describe_finding(const finding *item) {
    json_t *json = json_object();
    json = json_with_member(json, "kind", json_of_text(item->kind));
    json = json_with_member(json, "message", json_of_text(item->message));
    json = json_with_member(json, "fix", json_of_text(item->fix));
    json = json_with_member(json, "count", json_of_count((int64_t)item->count));
    json = json_with_member(json, "bytes", json_of_count((int64_t)item->bytes));
    return json_with_member(json, "items", json_of_texts(item->items));
}

/* Takes over `report`, and prints it with the findings as its last member. */
static parka_status print_with_findings(json_t *report, const findings *found, buf *out, parka_error *err) {
    json_t *list = json_array();
    for (size_t i = 0; i < findings_count(found); i++)
        list = json_with_item(list, describe_finding(findings_at(found, i)));
    return json_print_new(json_with_member(report, "findings", list), out, err);
}

static parka_status examine(parka_table *table, bool as_page, char **out, parka_error *err) {
    API_REQUIRE(table, err);
    API_REQUIRE(out, err);
    buf text = {.mem = table->env.mem};
    checkup checked;
    parka_status rc;
    *out = NULL;
    TRY_DONE(doctor_examine(table, &checked, err));
    if (as_page) report_print(&checked, &text);
    else TRY_DONE(print_with_findings(json_object(), &checked.found, &text, err));
    rc = api_text_out(&text, out, err);
done:
    buf_clear(&text);
    checkup_clear(&checked);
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
    parka_verify_options taken;
    API_REQUIRE(table, err);
    API_REQUIRE(out_json, err);
    *out_json = NULL;
    TRY(api_read_options(options, &taken, err));

    arena a = {.mem = table->env.mem};
    findings found = {&a, {.mem = a.mem}};
    verify_totals totals;
    parka_status rc = verify_table(table, &taken, &found, &totals, err);
    if (!rc) {
        buf text = {.mem = a.mem};
        json_t *report = json_pack("{sI sI sI}", "files", (json_int_t)totals.files, "bytes", (json_int_t)totals.bytes,
                                   "rows", (json_int_t)totals.rows);
        rc = print_with_findings(report, &found, &text, err);
        if (!rc) rc = api_text_out(&text, out_json, err);
        buf_clear(&text);
    }
    VEC_CLEAR(&found.found);
    arena_clear(&a);
    return rc;
}
