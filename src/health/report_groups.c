/* The report's section on partitions. It has a bar for each file group, in which the older slices come before the
 * live one. */
#include "health/report.h"

/* With more than MOST_SEGMENTS old slices, or logs, a file group draws them as one segment. With more than
 * MOST_FILE_GROUPS_OPEN file groups, the partitions start folded. */
enum { MOST_SEGMENTS = 16, MOST_FILE_GROUPS_OPEN = 60 };
/* The classes of the histogram grow fourfold from here. */
enum { FIRST_CLASS_BYTES = 4 << 10, SIZE_CLASSES = 11, HISTOGRAM_PIXELS = 60 };

static uint64_t total_of(view_totals size) { return size.history_bytes + size.base_bytes + size.log_bytes; }

/* `instant` may be NULL. */
static void print_segment(buf *out, const char *colour, const char *what, const char *instant, uint64_t bytes,
                          uint64_t scale) {
    buf_printf(out, "<i class=%s style='width:%.2f%%' title='%s", colour, report_percent(bytes, scale), what);
    if (instant) report_element(out, " ", instant, "");
    buf_printf(out, ", %s'></i>", figure_of_size(bytes).text);
}

static void print_file(buf *out, const char *colour, const char *what, const view_file *file, uint64_t scale) {
    print_segment(out, file->missing ? "bad" : colour, file->missing ? "missing file" : what, file->instant, file->size,
                  scale);
}

/* A slice is a base file and the logs that completed before the next. Logs may also come before any base file. */
static void print_old_slices(buf *out, const view_slice *live, uint64_t scale) {
    const view_file_group *file_group = live->group;
    size_t count = live->base                ? (size_t)(live->base - file_group->bases)
                   : view_slice_exists(live) ? 0
                                             : file_group->num_bases;
    uint64_t rest = view_add_up(live, 1).history_bytes;
    for (size_t i = 0; count <= MOST_SEGMENTS && i < count; i++) {
        const view_file *base = &file_group->bases[i], *next = i + 1 < file_group->num_bases ? base + 1 : NULL;
        uint64_t bytes = base->size;
        for (const view_file *log = file_group->logs; log < file_group->logs + file_group->num_logs; log++) {
            if (strcmp(log->completed, base->instant) >= 0 && (!next || strcmp(log->completed, next->instant) < 0))
                bytes += log->size;
        }
        if (bytes) print_segment(out, "old", "old slice", base->instant, bytes, scale);
        rest -= MIN(rest, bytes);
    }
    if (rest) print_segment(out, "old", "old slices", NULL, rest, scale);
}

static void print_file_group(buf *out, const view_slice *live, uint64_t scale) {
    view_totals size = view_add_up(live, 1);
    if (!size.groups && !size.history_bytes) return;
    report_element(out, "<div class=row><code>", live->group->file_id, "</code><span class=bar>");
    print_old_slices(out, live, scale);
    if (live->base) print_file(out, "base", "base file", live->base, scale);
    if (live->num_logs > MOST_SEGMENTS) print_segment(out, "log", "logs", NULL, size.log_bytes, scale);
    else
        for (size_t i = 0; i < live->num_logs; i++) print_file(out, "log", "log", live->logs[i], scale);
    buf_printf(out, "</span><small>%s",
               size.groups ? figure_of_size(size.base_bytes + size.log_bytes).text : "replaced");
    if (live->num_logs) buf_printf(out, ", %s", figure_of_count(live->num_logs, "log").text);
    buf_put_text(out, "</small></div>\n");
}

typedef struct {
    uint64_t partition_bytes, file_group_bytes; /* The greatest, which fill a bar. */
    bool open;
} page_scale;

static void print_partition(buf *out, const view_slice *slices, size_t count, page_scale scale) {
    const char *name = slices->group->partition;
    view_totals size = view_add_up(slices, count);
    if (!size.groups && !size.history_bytes) return;
    buf_printf(out, "<details class=partition%s><summary class=row>", scale.open ? " open" : "");
    report_element(out, "<b>", *name ? name : "(no partition)", "</b><span class=bar>");
    if (size.history_bytes) print_segment(out, "old", "old slices", NULL, size.history_bytes, scale.partition_bytes);
    if (size.base_bytes) print_segment(out, "base", "base files", NULL, size.base_bytes, scale.partition_bytes);
    if (size.log_bytes) print_segment(out, "log", "logs", NULL, size.log_bytes, scale.partition_bytes);
    buf_printf(out, "</span><span>%s, %s</span></summary>\n", figure_of_size(size.base_bytes + size.log_bytes).text,
               figure_of_count(size.groups, "group").text);
    for (size_t i = 0; i < count; i++) print_file_group(out, &slices[i], scale.file_group_bytes);
    buf_put_text(out, "</details>\n");
}

static void print_histogram(const checkup *c, buf *out) {
    uint64_t counts[SIZE_CLASSES] = {0}, most = 1;
    for (const view_slice *slice = c->live; slice < c->live + c->view.count; slice++) {
        size_t class = 0;
        while (class + 1 < SIZE_CLASSES && view_slice_bytes(slice) >= (uint64_t)FIRST_CLASS_BYTES << 2 * class) class++;
        counts[class] += view_slice_exists(slice);
        most = MAX(most, counts[class]);
    }

    buf_put_text(out, "<p class=dim>Live file groups by size\n<div class=sizes>");
    for (size_t class = 0; class < SIZE_CLASSES; class++) {
        bool last = class + 1 == SIZE_CLASSES;
        buf_printf(out, "<div>%s<i class=base style='height:%.0fpx'></i><small>%s %s</small></div>",
                   counts[class] ? figure_of_count(counts[class], NULL).text : "",
                   1 + report_percent(counts[class], most) * HISTOGRAM_PIXELS / 100, last ? "&ge;" : "&lt;",
                   figure_of_size((uint64_t)FIRST_CLASS_BYTES << 2 * (class - last)).text);
    }
    buf_put_text(out, "</div>\n");
}

void report_groups(const checkup *c, buf *out) {
    const tbl_view *view = &c->view;
    const view_file_group *first;
    page_scale scale = {0};
    size_t drawn = 0;
    for (size_t i = 0; i < view->count; i++) {
        view_totals size = view_add_up(&c->live[i], 1);
        scale.file_group_bytes = MAX(scale.file_group_bytes, total_of(size));
        drawn += size.groups || size.history_bytes;
    }

    buf_put_text(out,
                 drawn ? "<h2>Partitions and file groups</h2>\n" : "<h2>Partitions and file groups</h2>\n<p>None.\n");
    if (!drawn) return;
    scale.open = drawn <= MOST_FILE_GROUPS_OPEN;
    for (size_t i = 0, count; i < view->count; i += count) {
        count = view_partition(view, view->at[i].partition, &first);
        scale.partition_bytes = MAX(scale.partition_bytes, total_of(view_add_up(c->live + i, count)));
    }

    if (!scale.open) print_histogram(c, out);
    buf_printf(out,
               "<p class=legend><i class=old></i>old slice<i class=base></i>live base file<i class=log></i>live log"
               "<i class=bad></i>missing file &middot; a full bar is %s for a partition and %s for a group\n",
               figure_of_size(scale.partition_bytes).text, figure_of_size(scale.file_group_bytes).text);
    for (size_t i = 0, count; i < view->count; i += count) {
        count = view_partition(view, view->at[i].partition, &first);
        print_partition(out, c->live + i, count, scale);
    }
}
