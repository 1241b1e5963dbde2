/* What lies behind the public handle parka_scan: a planned query, and the table that it must keep alive. */
#pragma once

#include "read/plan/plan.h"
#include "table/checkpoint/checkpoint.h"

struct parka_scan {
    atomic_size_t references; /* The caller's, each stream's, and each narrower scan's. */
    parka_table *table;
    read_plan plan;
    checkpoint start;   /* The checkpoint that the query starts from, if it was given one. */
    parka_scan *whole;  /* The scan that this one narrows, whose plan it borrows from; or NULL. */
    const char *filter; /* As text, in the plan's arena; or NULL. */
};
