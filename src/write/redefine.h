/* The commit of a CREATE OR REPLACE also gives the table the constraints and the options that its handle has. */
#pragma once

#include "datafile/target.h"

/* Call this under the commit's lock, once the commit is sure to be made. */
parka_status redefine_announce(const write_target *target, parka_error *err);
