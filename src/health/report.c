#include "health/report.h"

static const char head[] =
    "<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
    "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--ink:#1c2430;--dim:#5d6878;--page:#fff;--card:#f4f6f9;--line:#dde2ea}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--dim:#9aa5b5;--page:#14181e;--card:#1e242d;--line:#303946}}"
    "\n"
    "body{font:14px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--page);max-width:1120px;margin:0 auto;"
    "padding:24px;overflow-wrap:anywhere}\n"
    "h1{margin:0;font-size:26px}h2{font-size:18px;margin:32px 0 8px}p{margin:4px 0}\n"
    "code{font:12px ui-monospace,monospace}small,.dim{color:var(--dim)}summary{cursor:pointer}\n"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(130px,1fr));gap:8px;margin-top:16px}\n"
    ".tiles div,.finding{background:var(--card);border-radius:6px;padding:10px 14px}\n"
    ".tiles b{display:block;font-size:20px}\n"
    ".finding{border-left:4px solid #d1495b;margin:8px 0}.fix{user-select:all}\n"
    "i{display:block}.base{background:#2f6fd0}.log{background:#e8912d}.old{background:#aab3c0}\n"
    ".rewrite{background:#2a9d8f}.other{background:#8d6bc8}.bad{background:#d1495b}\n"
    ".legend{color:var(--dim);font-size:12px}\n"
    ".legend i{display:inline-block;width:10px;height:10px;margin:0 4px 0 12px}.legend i:first-child{margin-left:0}\n"
    ".chart{display:flex;align-items:end;gap:1px;height:110px;border-bottom:1px solid var(--dim);margin-top:8px}\n"
    ".chart i{flex:1;min-height:6px}.ends{display:flex;justify-content:space-between}\n"
    ".sizes{display:flex;gap:4px;align-items:end;margin:8px 0 16px;text-align:center;font-size:12px}\n"
    ".sizes div{flex:1}\n"
    ".scroll{overflow-x:auto}table{border-collapse:collapse;width:100%;white-space:nowrap}\n"
    "th,td{text-align:left;padding:2px 8px;border-bottom:1px solid var(--line)}\n"
    "th:nth-child(n+5),td:nth-child(n+5){text-align:right}\n"
    ".partition{border-top:1px solid var(--line);padding:4px 0}\n"
    ".row{display:grid;grid-template-columns:minmax(0,5fr) minmax(0,7fr) minmax(0,3fr);gap:12px;align-items:center}\n"
    ".row>:last-child{text-align:right}div.row{content-visibility:auto;contain-intrinsic-size:auto 20px}\n"
    "div.row code{padding-left:14px}\n"
    "summary b:before{content:'\\25B8  '}[open]>summary b:before{content:'\\25BE  '}\n"
    ".bar{display:flex;gap:1px;height:12px}.bar i{min-width:2px}\n"
    "</style>\n";

void report_text(buf *out, const char *text) {
    for (; *text; text++) {
        if (strchr("&<>\"'", *text)) buf_printf(out, "&#%d;", *text);
        else buf_put_byte(out, (uint8_t)*text);
    }
}

void report_element(buf *out, const char *markup, const char *text, const char *closing) {
    buf_put_text(out, markup);
    report_text(out, text);
    buf_put_text(out, closing);
}

static void print_fields(buf *out, const char *label, text_list names) {
    if (names.count) buf_printf(out, " &middot; %s ", label);
    for (size_t i = 0; i < names.count; i++) report_element(out, i ? ", <code>" : "<code>", names.at[i], "</code>");
}

static void print_heading(const tbl_state *state, buf *out) {
    const tbl_config *config = &state->config;
    report_element(out, "<title>", text_or(config->name, "table"), " &middot; parka report</title>\n");
    report_element(out, "<h1>", text_or(config->name, "table"), "</h1>\n");
    report_element(out, "<p class=dim><code>", state->env->store->uri, "</code>\n<p class=dim>");
    buf_printf(out, "%s &middot; table version %d", config->mor ? "Merge on read" : "Copy on write", config->version);
    print_fields(out, "key", config->key_fields);
    print_fields(out, "ordered by", config->ordering_fields);
    print_fields(out, "partitioned by", config->partition_fields);
}

static void print_tile(buf *out, figure value, const char *label) {
    buf_printf(out, "<div><b>%s</b><small>%s</small></div>", value.text, label);
}

static void print_totals(const checkup *c, buf *out) {
    view_totals totals = view_add_up(c->live, c->view.count);
    buf_put_text(out, "\n<div class=tiles>");
    print_tile(out, figure_of_size(totals.base_bytes + totals.log_bytes), "live data");
    print_tile(out, figure_of_size(totals.history_bytes), "history");
    print_tile(out, figure_of_count(totals.partitions, NULL), "partitions");
    print_tile(out, figure_of_count(totals.groups, NULL), "file groups");
    print_tile(out, figure_of_count(totals.logs, NULL), "log files");
    print_tile(out, figure_of_count(c->state->timeline.count, NULL), "instants");
    buf_put_text(out, "</div>\n");
}

static void print_findings(const findings *found, buf *out) {
    buf_put_text(out, findings_count(found) ? "<h2>Findings</h2>\n" : "<h2>Findings</h2>\n<p>None.\n");
    for (size_t n = 0; n < findings_count(found); n++) {
        const finding *f = findings_at(found, n);
        report_element(out, "<div class=finding><b>", f->kind, "</b>");
        report_element(out, "<p>", f->message, "\n");
        if (f->fix) report_element(out, "<p>Fix: <code class=fix>", f->fix, "</code>\n");
        if (f->items.count) {
            buf_printf(out, "<details><summary class=dim>%s</summary>",
                       f->items.count < f->count ? "The first of them" : "Which");
            for (size_t i = 0; i < f->items.count; i++) report_element(out, "<code>", f->items.at[i], "</code><br>");
            buf_put_text(out, "</details>");
        }
        buf_put_text(out, "</div>\n");
    }
}

void report_print(const checkup *c, buf *out) {
    buf_put_text(out, head);
    print_heading(c->state, out);
    print_totals(c, out);
    print_findings(&c->found, out);
    report_timeline(&c->state->timeline, out);
    report_groups(c, out);
    buf_put_text(out, "</html>\n");
}
