#pragma once

#include "sim/process.h"

/* PARKA_CORRUPT, naming the file, if the disk holds anything that a table at rest should not: a pending instant, a
 * marker, a lease, or a data file that no commit names. Also if its views are behind. */
parka_status audit_files(const process *p, parka_error *err);
