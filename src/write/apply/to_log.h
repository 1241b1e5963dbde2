/* Writes a file group's edits as a log file of data blocks and delete blocks. The log holds each key once. A data block
 * notes which base rows it replaces in parka's own way (format/log/targets.h), and has none of Hudi's record
 * positions. */
#pragma once

#include "write/write_plan.h"

parka_status apply_to_log(const staged_input *staged, const write_file_group *file_group, parka_error *err);
