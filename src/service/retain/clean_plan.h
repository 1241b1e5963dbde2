/* Decides what a clean by the table's policy removes, and lists no more of the table than it must for that. */
#pragma once

#include "service/retain/clean.h"

typedef struct {
    file_listing files;
    clean_policy policy; /* As the plan is to state it. */
    tl_time horizon;
} clean_choice;

/* Also notes in `run->cleaning` what will be true once the files are gone. */
parka_status clean_choose_files(service_run *run, const tbl_state *state, arena *a, clean_choice *out,
                                parka_error *err);
