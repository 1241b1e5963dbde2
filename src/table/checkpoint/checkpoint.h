/* A checkpoint says which rows a consumer has read: from which source, from which position, and up to which. Its
 * text is a JSON object. Each kind of source has its own format for positions. */
#pragma once

#include <jansson.h>

#include "util/buf.h"

/* A source whose name starts like this has its `to` written under the keys of Hudi's Streamer too. */
#define CHECKPOINT_KAFKA "kafka:"

typedef struct {
    const char *source;
    const char *from; /* NULL for the beginning. */
    const char *to;
    json_t *parsed;  /* After checkpoint_parse, it owns the other members. */
    json_t *details; /* Whatever else the source's reader must know when it starts again, or NULL. */
} checkpoint;

static inline bool checkpoint_is_well_formed(const char *text) { return text[0] == '{'; }

parka_status checkpoint_format(const checkpoint *range, buf *out, parka_error *err);
/* The caller clears `out` even after a failure. */
parka_status checkpoint_parse(const char *text, checkpoint *out, parka_error *err);
void checkpoint_clear(checkpoint *range);
