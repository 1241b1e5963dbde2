/* Brings a copy's columns up to its table's definition. That is a commit of its own, which changes no row and stores
 * the definition. The changes can then be matched with stored rows by any column. */
#pragma once

#include "mirror/target.h"

/* PARKA_CANCELLED if the copy cannot follow, and so is to be made again. */
parka_status mirror_columns_follow(mirror *m, mirror_table *table, target_look *look, parka_error *err);
