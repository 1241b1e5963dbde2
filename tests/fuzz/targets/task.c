/* What parka's processes leave for each other: a scan's task, and an ingest's record of files. The first byte of an
 * input is the number of the task's table, or SEEN_FILES.
 * A task's head is not part of the input, so that no mutation names another table or a folder to spill to. */
#include "ingest/folder/seen_files.h"
#include "read/stream.h"
#include "tables.h"
#include "task/scan.h"
#include "util/digest/checksum.h"

#define SEEN_FILES 255
#define SEEN_FOLDER "seen"
#define SEEN_KEY SEEN_FOLDER "/000000000002-0000000000000007.1.files"

/* Leaves `task` at the table state, and gives what comes before the options. */
static span take_head(span *task) {
    wire_reader r = {.in = *task};
    wire_text(&r);
    wire_number(&r);
    wire_text(&r);
    span head = {task->at, task->size - r.in.size};
    while (wire_text_or_null(&r)) wire_text(&r);
    *task = r.in;
    return head;
}

static void split_scan(size_t table, parka_scan_options options, buf *head, buf *rest) {
    disk d = disk_copy(fuzz_disk(table));
    process p;
    parka_scan *scan;
    parka_tasks *tasks = NULL;
    options.version = 1;
    process_start(&p, &d, &(parka_open_options){.version = 1});
    if (!parka_scan_new(p.table, &options, &scan, NULL)) {
        CHECK_OK(parka_scan_split(scan, 2, &tasks, &test_error));
        parka_scan_free(scan);
    }
    if (parka_tasks_count(tasks)) {
        span task = {parka_tasks_at(tasks, 0)->data, parka_tasks_at(tasks, 0)->size};
        assert_true(wire_unseal(&task));
        buf_put_span(head, take_head(&task));
        wire_put_text(head, NULL);
        buf_put_span(rest, task);
    }
    parka_tasks_free(tasks);
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&d);
}

static span fixed_head(void) {
    static buf head;
    if (!head.mem) {
        buf rest = {.mem = test_mem};
        head.mem = mem_pool_new(0);
        split_scan(FUZZ_OWN_MOR, (parka_scan_options){0}, &head, &rest);
        buf_clear(&rest);
    }
    return buf_span(&head);
}

static bool read_task_rows(opened_task *task, process *p) {
    read_plan plan = {0};
    buf report = {.mem = test_mem};
    store *own = task->table->env.store;
    task->table->env.store = &p->store;
    bool read = fuzz_ok(plan_of_task(task, &plan, &test_error)) && fuzz_ok(read_explain(&plan, &report, &test_error));
    plan_clear(&plan);
    buf_clear(&report);
    task->table->env.store = own;
    return read;
}

static bool run_task(span input, process *p) {
    buf bytes = {.mem = test_mem};
    opened_task task;
    buf_put_span(&bytes, fixed_head());
    buf_put_span(&bytes, input);
    wire_seal(&bytes);
    parka_open_options options = {.version = 1, .threads = 1, .memory_limit_bytes = 256 << 20};
    bool read = fuzz_ok(task_unpack(buf_span(&bytes), &options, &task, &test_error)) && read_task_rows(&task, p);
    opened_task_close(&task);
    buf_clear(&bytes);
    return read;
}

static bool load_seen(span input, process *p) {
    seen_files seen;
    checksum_put(&disk_put(p->disk, SEEN_KEY, input)->bytes, 0);
    bool loaded = fuzz_ok(seen_files_load(&p->table->env, SEEN_FOLDER, (staged_file_id){2, 7}, &seen, &test_error));
    for (seen_file *twin = loaded ? seen_files_named(&seen, "a.csv") : NULL; twin;)
        twin = seen_files_older_twin(&seen, twin);
    seen.listing++;
    loaded = loaded && fuzz_ok(seen_files_observe_gone(&seen, &test_error));
    seen_files_clear(&seen);
    return loaded;
}

static bool run(span input) {
    uint8_t choice = fuzz_take_byte(&input);
    disk d = choice == SEEN_FILES ? disk_new(1) : disk_copy(fuzz_disk(choice % FUZZ_TABLES));
    process p;
    process_start(&p, &d, &(parka_open_options){.version = 1});
    bool read = (choice == SEEN_FILES ? load_seen : run_task)(input, &p);
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&d);
    return read;
}

static void add_seen(fuzz_seeds *seeds) {
    disk d = disk_new(1);
    process p;
    seen_files seen;
    buf entries = {.mem = test_mem}, segment = entries;
    process_start(&p, &d, &(parka_open_options){.version = 1});
    CHECK_OK(seen_files_load(&p.table->env, SEEN_FOLDER, (staged_file_id){0}, &seen, &test_error));
    CHECK_OK(seen_files_observe_path(&seen, "/in", "1/in", &test_error));
    seen_files_put_observed(&seen, &entries);
    seen_files_put_entry(&entries, &(seen_file){"a.csv", 10, 20, 30, 40, .identity = 50});
    for (uint64_t number = 1; number <= 2; number++)
        CHECK_OK(seen_files_stage(&seen, (staged_file_id){number, 5 + number}, (staged_file_id){number - 1, 4 + number},
                                  buf_span(&entries), &test_error));
    for (const disk_file *file = disk_begin(&d); file < disk_end(&d); file++)
        buf_put(&segment, file->content->bytes.data, file->content->bytes.size - CHECKSUM_BYTES);
    fuzz_add(seeds, FUZZ_HEAD(SEEN_FILES), buf_span(&segment));
    seen_files_clear(&seen);
    buf_clear(&entries);
    buf_clear(&segment);
    assert_int_equal(process_stop(&p), 0);
    disk_clear(&d);
}

static void seed(fuzz_seeds *out) {
    const parka_scan_options queries[] = {
        {.filter = "ts > 0"},
        {.query = PARKA_CDC},
        {.query = PARKA_INCREMENTAL, .start = "2025-02-14T10:00:00.002", .deletes = true}};
    buf head = {.mem = test_mem}, rest = head;
    for (size_t i = 0; i < FUZZ_TABLES * COUNT_OF(queries); i++, rest.size = 0) {
        split_scan(i / COUNT_OF(queries), queries[i % COUNT_OF(queries)], &head, &rest);
        if (rest.size) fuzz_add(out, FUZZ_HEAD((uint8_t)(i / COUNT_OF(queries))), buf_span(&rest));
    }
    add_seen(out);
    buf_clear(&head);
    buf_clear(&rest);
}

const fuzz_target fuzz_task = {"task", run, seed, 500};
