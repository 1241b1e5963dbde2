/* Reduces spooled rows to one for each key. */
#pragma once

#include "column/text/parse.h"
#include "util/vec.h"
#include "write/staged_input.h"
#include "write/tag/probe_slice.h"

/* For each batch that spool_next gives, the number of the row just past its last. */
typedef VEC(uint32_t) run_bounds;

/* The keys of staged rows, or of the key rows that streaming left. */
parka_status dedupe_keys_of(const staged_input *staged, const col_array *rows, col_array *out, parka_error *err);

/* Numbers the rows from 0, in the order of spool_next, picks the winner of each key, and fills `run_ends`. In an append
 * a repeated key is PARKA_BAD_INPUT. If the keys and ordering values are so long that they outgrow `room_bytes`, it
 * stops early, and `out` has fewer flags than there are rows. The caller clears `out` even after a failure. */
parka_status dedupe_rows(const staged_input *staged, const spool *rows, uint64_t room_bytes, incoming_keys *out,
                         run_bounds *run_ends, parka_error *err);

/* The steps of dedupe_rows. `numbers` gets the number of each row's key. */
parka_status incoming_keys_init(const staged_input *staged, incoming_keys *out, parka_error *err);
parka_status dedupe_add_rows(const staged_input *staged, const col_array *rows, incoming_keys *out, uint32_t *numbers,
                             parka_error *err);
void incoming_keys_clear(incoming_keys *incoming);

/* For a message. Returns `shown`. */
const char *dedupe_show_key(const keymap *keys, uint32_t key, char shown[PARSE_SHOWN_SIZE]);
/* Says which key an append is refused for: "the key 7 <why>". */
parka_status dedupe_refuse_key(const staged_input *staged, const keymap *keys, uint32_t key, const char *why,
                               parka_error *err);
