/* The messages that wait for the next commit, as JSON Lines, which the text reader then turns into columns. A message
 * that cannot be read keeps its line, empty, so that a line's number says which message it is. */
#pragma once

#include "format/text/reader.h"
#include "format/text/sieve.h"
#include "ingest/kafka/message.h"
#include "ingest/kafka/positions.h"

typedef struct {
    ingest_load load;
    text_sieve sieve;
    ingest_sink *sink;
    message_reader reader;
    text_options text_options;
    buf messages, lines;
    buf kept;       /* What the quarantine needs beyond the lines: keys, envelopes and reasons. */
    size_t rows;    /* Messages that bring a row. */
    size_t stopper; /* The bad message that failed the latest commit, or COL_ABSENT. */
    struct backlog_rows *reading;
    bool is_stale; /* A row that others were moved for has turned out bad. */
} kafka_backlog;

/* `out` must not move, and the caller clears it even after a failure. */
parka_status backlog_init(ingest_sink *sink, kafka_backlog *out, parka_error *err);
void backlog_clear(kafka_backlog *backlog);

/* Unless bad messages are quarantined, one that cannot be read is a failure, and is not added. */
parka_status backlog_add(kafka_backlog *backlog, const kafka_event *event, parka_error *err);
size_t backlog_count(const kafka_backlog *backlog);
bool backlog_is_full(const kafka_backlog *backlog);
void backlog_reset(kafka_backlog *backlog);
/* Drops the stopper and all after it, and moves the positions back to them. */
void backlog_cut_at_stopper(kafka_backlog *backlog, kafka_positions *positions);
