/* Decides the fate of each row of a partition: an edit of the file group that has its key, an insert, or late. */
#pragma once

#include "write/job.h"

parka_status tag_partition(write_job *job, write_partition *partition, parka_error *err);
/* All partitions at once, for a global job. */
parka_status tag_table(write_job *job, parka_error *err);
