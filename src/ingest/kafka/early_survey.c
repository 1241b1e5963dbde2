#include "ingest/kafka/early_survey.h"

#include "column/field_equality.h"
#include "util/encoding/utf8.h"

parka_status early_survey_start(early_survey *survey, mem_pool *mem, thread_pool *pool, const text_options *options,
                                const col_field *known, const char *name, parka_error *err) {
    early_survey_drop(survey);
    survey->a.mem = mem;

    parka_status rc = col_field_copy(&survey->a, known, &survey->known, err);
    if (!rc) rc = text_reader_new(mem, pool, options, &survey->known, &survey->reader, err);
    if (!rc) rc = text_lines_begin(survey->reader, name, err);
    if (rc) early_survey_drop(survey);
    return rc;
}

void early_survey_drop(early_survey *survey) {
    text_reader_free(survey->reader);
    arena_clear(&survey->a);
    *survey = (early_survey){0};
}

/* A line that fails may have left facts, and a bad record must have no say in a column's type. */
parka_status early_survey_add_line(early_survey *survey, span line, parka_error *err) {
    parka_error fault;
    parka_status rc = survey->reader && line.size ? text_lines_add(survey->reader, line, &fault) : PARKA_OK;
    if (rc) early_survey_drop(survey);
    return rc == PARKA_NO_MEMORY ? err_memory(err) : PARKA_OK;
}

static bool may_be_one_line(span message) {
    return message.size && message.at[0] == '{' && !memchr(message.at, '\n', message.size) &&
           !memchr(message.at, '\r', message.size) && utf8_valid_bytes(message) == message.size;
}

parka_status early_survey_take_message(early_survey *survey, span message, buf *lines, bool *out_taken,
                                       parka_error *err) {
    *out_taken = false;
    if (!survey->reader || !may_be_one_line(message)) return PARKA_OK;

    /* The scanner reads past the end, so it gets the copy. */
    if (!buf_reserve(lines, message.size)) return err_memory(err);
    span copy = {memcpy(lines->data + lines->size, message.at, message.size), message.size};
    TRY(early_survey_add_line(survey, copy, err));

    *out_taken = survey->reader != NULL;
    if (*out_taken) lines->size += message.size;
    return PARKA_OK;
}

parka_status early_survey_finish(early_survey *survey, const col_field *known, size_t size_bytes,
                                 text_reader **out_reader, const text_file **out_file, parka_error *err) {
    *out_reader = NULL;
    if (!survey->reader) return PARKA_OK;
    if (!col_field_equals(known, &survey->known)) {
        early_survey_drop(survey);
        return PARKA_OK;
    }

    *out_reader = survey->reader;
    survey->reader = NULL;
    return text_lines_end(*out_reader, size_bytes, out_file, err);
}
