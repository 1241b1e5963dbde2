/* The past versions that can still be read, and the cleaning of all others.
 *
 * A version stays for as long as the table keeps the snapshot that it shows. To clean, we list the side files, then
 * publish a version, and then remove the listed files that no retained version names. That cannot hurt another
 * publisher: one that wrote a file before our listing started from an earlier version than ours, and has to start
 * again.
 */
#pragma once

#include "publish/contents.h"

/* The oldest version that is still needed when the table keeps its snapshots from `horizon` on. `history` ends just
 * before the version `latest`. */
parka_status pub_history_find_oldest(const tbl_env *env, const pub_history *history, uint64_t oldest, uint64_t latest,
                                     const char *horizon, arena *a, uint64_t *out, parka_error *err);

/* Adds the version that `next` follows to its history, and leaves out those before its oldest. */
parka_status pub_history_add(const tbl_env *env, pub_head *next, pub_past_version past, arena *a, parka_error *err);

/* Lists the side files on storage. */
parka_status pub_list_side_files(const tbl_env *env, pub_formats formats, arena *a, text_list *out, parka_error *err);
/* Removes those of `listed` that neither the version, which has been published as `head`, nor its history names. */
parka_status pub_sweep(pub_version *version, const pub_head *head, text_list listed, parka_error *err);

/* Removes the format's files of the past versions that it no longer lists, once `head` has been published. */
parka_status pub_remove_unlisted(const tbl_env *env, const pub_head *head, pub_format_id id, arena *a,
                                 parka_error *err);

/* Sorts both, and gives those of `keys` that `others` lacks, each once. */
parka_status pub_keys_without(text_list keys, text_list others, arena *a, text_list *out, parka_error *err);
/* Durably. */
parka_status pub_remove_keys(const tbl_env *env, text_list keys, parka_error *err);

/* The formats whose files another engine has deleted. If there are any, `*out_key` is one such file; it may be NULL. */
parka_status pub_find_damaged_formats(const tbl_env *env, const pub_head *head, bool is_thorough, arena *a,
                                      pub_formats *out, const char **out_key, parka_error *err);
/* The side files that `head` names and storage lacks. It loads the segments. */
parka_status pub_find_lost_files(const tbl_env *env, const pub_head *head, arena *a, text_list *out, parka_error *err);
