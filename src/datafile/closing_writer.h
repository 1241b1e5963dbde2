/* Writes the closing files of an overwrite or a clustering. table/files/closed.h says what they are for. */
#pragma once

#include "datafile/target.h"

/* Gives a closing file to each file group that the target's commit replaces, and adds them to its transaction. */
parka_status closing_files_write(write_target *target, parka_error *err);
