/* Writes the commit files that the head has for each format, and notices those that a crash left unwritten. */
#pragma once

#include "publish/head.h"

/* Gives the formats whose last commit file is not on storage as the head has it. */
parka_status pub_find_unfinished(const tbl_env *env, const pub_head *head, pub_formats *out, parka_error *err);

/* Under the lock, while `head` is the stored one. It can be repeated. Adds to `*displaced` each format that has another
 * file under the name of one of these. */
parka_status pub_write_commit_files(const tbl_env *env, const pub_head *head, pub_formats formats,
                                    pub_formats *displaced, parka_error *err);

/* Sets `*out` to a sentence if another engine has committed to a view since `head`, and else to NULL. */
parka_status pub_find_foreign_commit(const tbl_env *env, const pub_head *head, arena *a, const char **out,
                                     parka_error *err);
