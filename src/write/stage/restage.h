/* A job's spooled rows as the input of another, for when the table's schema changed under it. */
#pragma once

#include "write/staged_input.h"

/* The source borrows from `staged`. */
parka_status restage_open(const staged_input *staged, col_source **out, parka_error *err);
