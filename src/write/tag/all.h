/* Tagging finds, for each incoming row, the file group that has its key. This is its top: it lists the partitions and
 * file groups that the write may touch, as they are in the target's state, and has the job's steps tag the rows. The
 * result is the attempt's plan. */
#pragma once

#include "write/job.h"

/* Also begins the target's commit. `dropped` is as for attempt_until_committed. */
parka_status tag_all(write_job *job, const text_list *dropped, parka_error *err);
