#include "sim/process.h"

static process *of_clock(util_clock *clock) { return (process *)(void *)((char *)clock - offsetof(process, clock)); }
static int64_t virtual_now_ms(util_clock *self) { return of_clock(self)->disk->now_us / 1000; }
static uint64_t seeded_random(util_clock *self) { return test_random(&of_clock(self)->disk->seed); }

static void virtual_sleep_us(util_clock *self, int64_t duration_us) {
    process *p = of_clock(self);
    if (p->hooks.sleep) p->hooks.sleep(p, duration_us);
    else p->disk->now_us += duration_us;
}

void process_start(process *p, disk *d, const parka_open_options *options) {
    parka_open_options own = *options;
    own.threads = 1;
    if (!own.memory_limit_bytes) own.memory_limit_bytes = 256 << 20;
    *p = (process){.store = {&memory_store_ops, "/memory/trips"},
                   .clock = {virtual_now_ms, virtual_sleep_us, seeded_random},
                   .disk = d,
                   .power_cuts = d->power_cuts};
    CHECK_OK(tbl_handle_new(p->store.uri, &own, &p->table, &test_error));
    store_free(p->table->env.store);
    p->table->env.store = &p->store;
    p->table->env.clock = &p->clock;
}

uint64_t process_stop(process *p) { return trips_free_handle(p->table); }

void process_arm(process *p, fault_kind fault, unsigned long nth) {
    mem_fail_nth(p->table->env.mem, fault == FAULT_ALLOCATION ? nth : 0);
    p->fault = fault;
    p->calls = 0;
    p->fault_at = fault == FAULT_ALLOCATION ? 0 : nth;
}

static bool fault_is_reached(const process *p) { return p->fault_at && p->calls >= p->fault_at; }

bool process_disarm(process *p) {
    bool fired = mem_fault_fired(p->table->env.mem) || fault_is_reached(p);
    process_arm(p, FAULT_CALL, 0);
    return fired;
}

static void die(process *p) {
    p->killed = true;
    for (const disk_file *file = disk_begin(p->disk); file < disk_end(p->disk); file++) {
        if (file->content->holder == p) file->content->holder = NULL;
    }
}

parka_status process_enter_call(process *p, const char *key, parka_error *err) {
    if (key && p->hooks.before_call && !process_is_dead(p)) p->hooks.before_call(p, key);
    bool due = ++p->calls == p->fault_at;
    if (due && p->fault == FAULT_KILL) die(p);
    bool fails = p->fault == FAULT_CALL_FOR_GOOD ? fault_is_reached(p) : due && p->fault == FAULT_CALL;
    return fails || process_is_dead(p) ? err_set(err, PARKA_IO, "planted fault") : PARKA_OK;
}

parka_status process_leave_call(const process *p, parka_error *err) {
    return p->calls == p->fault_at ? err_set(err, PARKA_IO, "planted fault") : PARKA_OK;
}

static parka_status take_time(store *self, const char *key, int64_t epoch_ms, parka_error *err) {
    (void)epoch_ms;
    TRY(process_enter_call((process *)self, key, err));
    return process_leave_call((process *)self, err);
}

void process_date_files(process *p) {
    p->dating_ops = *p->store.ops;
    p->dating_ops.set_time = take_time;
    p->store.ops = &p->dating_ops;
}
