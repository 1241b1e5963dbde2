/* The report's timeline: a bar for each instant, as high as what it wrote, and a table of the same. */
#include "health/report.h"

enum { MOST_BARS = 200, MOST_ROWS = 1000, MOST_ROWS_OPEN = 15 };

typedef struct {
    uint64_t inserts, updates, deletes, bytes;
} commit_sums;

static commit_sums sum_commit(const tl_commit *commit) {
    commit_sums sums = {.deletes = commit ? (uint64_t)commit->num_replaced : 0};
    for (size_t i = 0; commit && i < commit->num_stats; i++) {
        const tl_write_stat *stat = &commit->stats[i];
        sums = (commit_sums){sums.inserts + (uint64_t)stat->num_inserts, sums.updates + (uint64_t)stat->num_updates,
                             sums.deletes + (uint64_t)stat->num_deletes, sums.bytes + stat->size};
    }
    return sums;
}

static const char *colour_of(const tl_instant *instant) {
    if (!instant->completed) return "bad";
    if (!instant->commit) return "other";
    if (instant->commit->moves_rows_only) return "rewrite";
    return instant->action == ACTION_DELTA_COMMIT ? "log" : "base";
}

static void print_time(buf *out, const char *time) {
    if (text_digits(time) < 14) report_text(out, time);
    else buf_printf(out, "%.4s-%.2s-%.2s %.2s:%.2s:%.2s", time, time + 4, time + 6, time + 8, time + 10, time + 12);
}

static void print_chart(const tl_instant *first, size_t count, buf *out) {
    uint64_t most_bytes = 0;
    for (size_t i = 0; i < count; i++) most_bytes = MAX(most_bytes, sum_commit(first[i].commit).bytes);
    buf_printf(
        out,
        "<p class=legend><i class=base></i>commit<i class=log></i>delta commit<i class=rewrite></i>compaction or "
        "clustering<i class=other></i>other service<i class=bad></i>pending &middot; the highest bar wrote %s\n"
        "<div class=chart>",
        figure_of_size(most_bytes).text);
    for (const tl_instant *instant = first; instant < first + count; instant++) {
        uint64_t bytes = sum_commit(instant->commit).bytes;
        buf_printf(out, "<i class=%s style='height:%.1f%%' ", colour_of(instant), report_percent(bytes, most_bytes));
        report_element(out, "title='", instant->requested, " ");
        report_text(out, tl_instant_action_name(instant));
        buf_printf(out, ", %s'></i>\n", figure_of_size(bytes).text);
    }

    buf_put_text(out, "</div><div class=ends><small>");
    print_time(out, first->requested);
    buf_put_text(out, "</small><small>");
    print_time(out, first[count - 1].requested);
    buf_put_text(out, "</small></div>\n");
}

static void print_row(const tl_instant *instant, buf *out) {
    const char *pending = instant->state == TL_INFLIGHT ? "inflight" : "requested";
    commit_sums sums = sum_commit(instant->commit);
    report_element(out, "<tr><td><code>", instant->requested, "</code>");
    report_element(out, "<td><code>", text_or(instant->completed, pending), "</code>");
    report_element(out, "<td>", tl_instant_action_name(instant), "");
    if (!instant->commit) {
        buf_put_text(out, "<td colspan=6>\n");
        return;
    }

    report_element(out, "<td>", tl_commit_operation_name(instant->commit), "");
    const uint64_t counts[] = {sums.inserts, sums.updates, sums.deletes, instant->commit->num_stats};
    for (size_t i = 0; i < COUNT_OF(counts); i++) buf_printf(out, "<td>%s", figure_of_count(counts[i], NULL).text);
    buf_printf(out, "<td>%s\n", figure_of_size(sums.bytes).text);
}

void report_timeline(const tl_timeline *timeline, buf *out) {
    size_t count = timeline->count, bars = MIN(count, MOST_BARS), rows = MIN(count, MOST_ROWS);
    buf_put_text(out, count ? "<h2>Timeline</h2>\n" : "<h2>Timeline</h2>\n<p>Empty.\n");
    if (!count) return;
    if (bars < count)
        buf_printf(out, "<p class=dim>The last %zu of %s.\n", bars, figure_of_count(count, "instant").text);
    print_chart(timeline->at + count - bars, bars, out);
    buf_printf(
        out,
        "<details%s><summary class=dim>%s%s, newest first</summary><div class=scroll><table>\n"
        "<tr><th>Requested<th>Completed<th>Action<th>Operation<th>Inserted<th>Updated<th>Deleted<th>Files<th>Written\n",
        rows <= MOST_ROWS_OPEN ? " open" : "", rows < count ? "The last " : "", figure_of_count(rows, "instant").text);
    for (size_t i = 1; i <= rows; i++) print_row(&timeline->at[count - i], out);
    buf_put_text(out, "</table></div></details>\n");
}
