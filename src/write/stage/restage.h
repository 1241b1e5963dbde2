/* Gives a job's staged rows back as an input stream. When another writer has changed the table's schema, a new job
 * stages them again from there. */
#pragma once

#include "write/staged_input.h"

/* The source borrows from `staged`. */
parka_status restage_open(const staged_input *staged, col_source **out, parka_error *err);
