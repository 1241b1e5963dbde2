/* Surveys plain JSON messages as they arrive. The survey checks a message's syntax too, so one scan does the work of
 * two, while the message is still in the cache.
 *
 * It only saves time. After a bad or deferred message, or a change of the table's columns, it is dropped, and the
 * commit surveys the lines as it would a file. */
#pragma once

#include "format/text/reader.h"

/* Zeroed, there is none. */
typedef struct {
    arena a;
    col_field known;
    text_reader *reader;
} early_survey;

/* `known` is copied. `options` and `name` must outlive the survey, which must not move. */
parka_status early_survey_start(early_survey *survey, mem_pool *mem, thread_pool *pool, const text_options *options,
                                const col_field *known, const char *name, parka_error *err);
void early_survey_drop(early_survey *survey);

/* If the message is a JSON object on one line, appends it to `lines` and sets `*out_taken`. Any other message is left
 * to message_read. */
parka_status early_survey_take_message(early_survey *survey, span message, buf *lines, bool *out_taken,
                                       parka_error *err);
/* For the line that message_read has made. */
parka_status early_survey_add_line(early_survey *survey, span line, parka_error *err);

/* Hands over the reader, as text_survey would leave it after `size_bytes` of lines with these `known` columns. Gives
 * NULL if there is no such survey. The caller frees the reader before the survey is dropped. */
parka_status early_survey_finish(early_survey *survey, const col_field *known, size_t size_bytes,
                                 text_reader **out_reader, const text_file **out_file, parka_error *err);
