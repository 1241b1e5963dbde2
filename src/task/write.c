#include "task/write.h"

/* The executor still has the parts, so they are staged again from there. */
static parka_status reopen_input(write_job *job, col_source **out, parka_error *err) {
    (void)job;
    (void)err;
    *out = NULL;
    return PARKA_OK;
}

const write_steps dist_write_steps = {
    .stage = dist_intake,
    .reopen_input = reopen_input,
    .mix_inputs = dist_mix_inputs,
    .count_replaced = dist_count_replaced,
    .tag = dist_tag,
    .find_absent = dist_absent_find,
    .apply = dist_apply,
    .close_driver = driver_close,
};
