/* Writes a file group's edits as a log file: data blocks, and delete blocks. It holds each key once, and no positions.
 */
#pragma once

#include "write/write_plan.h"

parka_status apply_to_log(const staged_input *staged, const write_group *group, parka_error *err);
