/* Reads the whole input, and spools its rows by partition. */
#pragma once

#include "write/job.h"

/* `by_meta` is as for staging_bind. */
parka_status intake_run(write_job *job, col_source *source, bool by_meta, parka_error *err);
