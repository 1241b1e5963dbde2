/* Writes a file group's edits as a log file: data blocks, and delete blocks. It holds each key once, and no positions.
 */
#pragma once

#include "write/job.h"

parka_status apply_to_log(write_job *job, const write_group *group, parka_error *err);
