/* Reads a simulated table through its published version. Outside readers judge the formats' own bytes elsewhere. */
#pragma once

#include "sim/process.h"

/* The digest of the rows of the latest version. It fails if a file that the version names is gone. */
parka_status views_digest(const process *p, uint64_t *out, parka_error *err);

/* PARKA_CORRUPT unless the views of a table at rest show its rows, and have all their commit files. A table that is not
 * published passes. */
parka_status views_audit(const process *p, parka_error *err);
