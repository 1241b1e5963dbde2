/* A table handle with one thread, whose store and clock are a disk's. Its calls can be made to fail, and it can die:
 * from then on no call has any effect, so the engine unwinds and leaves the disk as a killed process would. */
#pragma once

#include "sim/disk.h"
#include "table/trips.h"

typedef enum {
    FAULT_ALLOCATION,
    FAULT_CALL,          /* One call fails, and has no effect. */
    FAULT_CALL_LANDS,    /* One call fails, but has its effect all the same. */
    FAULT_CALL_FOR_GOOD, /* Every call fails from then on. */
    FAULT_KILL,          /* The process dies in place of the call. */
    FAULT_KINDS,
} fault_kind;

typedef struct process process;

/* Each may be NULL. */
typedef struct {
    void (*before_call)(process *self, const char *key); /* Not for reads and writes of an open file. */
    void (*created)(process *self, const char *key, span bytes);
    void (*sleep)(process *self, int64_t duration_us);
    void (*read)(process *self, const char *key, size_t bytes);
    void (*listed)(process *self, const char *folder, size_t entries);
} process_hooks;

struct process {
    store store;
    util_clock clock;
    store_ops dating_ops;
    disk *disk;
    parka_table *table;
    process_hooks hooks;
    fault_kind fault;
    unsigned long calls, fault_at;
    unsigned power_cuts; /* The disk's, when the process started. */
    bool killed;
    bool evicted;             /* Another process has taken the lock from it. */
    const disk_content *lock; /* The table's lock, from when the process takes it until it lets go. */
};

/* Touches no file. `p` must not move. */
void process_start(process *p, disk *d, const parka_open_options *options);
/* Lets the store take a file's time, as a local one does. No test reads those times. */
void process_date_files(process *p);
/* Gives how many bytes the engine leaked. */
uint64_t process_stop(process *p);

/* Plants a fault at the nth call or allocation from now, counting from 1. */
void process_arm(process *p, fault_kind fault, unsigned long nth);
bool process_disarm(process *p); /* Gives whether the fault fired. */
static inline bool process_is_dead(const process *p) { return p->killed || p->power_cuts != p->disk->power_cuts; }

/* For memory_store.c: counts a call. Unless this gives PARKA_OK, the call must have no effect. */
parka_status process_enter_call(process *p, const char *key, parka_error *err);
/* The status of a call that has had its effect. */
parka_status process_leave_call(const process *p, parka_error *err);
extern const store_ops memory_store_ops;
