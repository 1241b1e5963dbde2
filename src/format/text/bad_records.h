/* Takes the bad records out of a block of text, so that the others can be read. A block that fails is halved at record
 * boundaries until each fault is down to one record. Those records are overwritten with spaces, which keeps the line
 * numbers. */
#pragma once

#include "format/text/blocks.h"

struct text_bad_records {
    /* Is called once for each bad record: in the second pass, on the caller's thread, before the rows of its block are
     * given. */
    parka_status (*reject)(text_bad_records *self, const char *name, uint64_t line, span record, const char *reason,
                           parka_error *err);
    span header; /* Set for `reject`: that of the record's file, if it is CSV. */
};

/* text_block_work on what is left after the bad records have gone to `block->rejects`. */
parka_status bad_records_work(const text_file *file, const col_field *schema, text_block *block, parka_error *err);
parka_status bad_records_report(const text_file *file, const text_block *block, parka_error *err);
