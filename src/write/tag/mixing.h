/* Joins the inputs of a job's partitions into one, for keys that have to be tagged across the whole table. */
#pragma once

#include "write/job.h"

/* Notes the number of the input that each of `count` rows went to, if their order may come to matter. */
parka_status mixing_note_rows(write_job *job, const uint32_t *inputs, size_t count, parka_error *err);

/* Moves every row to the input of the path "", in the order in which they came, and makes the job global. */
parka_status mixing_join_inputs(write_job *job, parka_error *err);
