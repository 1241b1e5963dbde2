/* Makes the plan of one attempt: lists the partitions and file groups that the write may touch, as they are in the
 * target's state, and has the job's steps tag the rows. */
#pragma once

#include "write/job.h"

/* Also begins the target's commit. `dropped` is as for attempt_until_committed. */
parka_status tag_all(write_job *job, const text_list *dropped, parka_error *err);
