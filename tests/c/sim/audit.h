#pragma once

#include "sim/process.h"

/* PARKA_CORRUPT, naming the file, if the disk holds anything that a table at rest should not: a pending instant, a
 * marker, a lease, or a data file that no commit names. Also if its views are behind. */
parka_status audit_files(const process *p, parka_error *err);

/* Checks that a reader who knows only the active timeline finds no row in a file group whose replacing commit is
 * archived. Sets `*out_found` if such a file group has files. It holds at any moment. */
parka_status audit_closed_file_groups(const process *p, bool *out_found, parka_error *err);
