/* How another process asks the running mirror for something: by a file in MIRROR_FOLDER, which the mirror looks for
 * between its rounds. It needs no port, and works wherever the lake is. */
#pragma once

#include "mirror/mirror.h"

typedef enum {
    REQUEST_RESYNC, /* It holds the patterns. The mirror removes it once its state has them as TABLE_COPYING. */
    REQUEST_VERIFY, /* The mirror answers, and keeps the snapshot open until the asker removes the request. */
} request_kind;

typedef struct {
    request_kind kind;
    char key[64], answer_key[64];
} request;

/* Gives a request that is waiting, if there is one. */
parka_status request_find(mirror *m, request *out, bool *out_found, parka_error *err);
/* Appends the file's text to `out`. A missing file is no failure. */
parka_status request_read(mirror *m, const char *key, buf *out, bool *out_found, parka_error *err);
parka_status request_answer(mirror *m, const request *asked, const json_t *answer, parka_error *err);
/* Removes it with its answer. Either side may do so, at any time. */
parka_status request_remove(mirror *m, const request *asked, parka_error *err);

/* Asks, and waits until the mirror has answered or removed the request. If no mirror runs, or it ends meanwhile, this
 * takes the lake's lock instead, and withdraws the request. The caller removes `out` even after a failure. */
parka_status request_make(mirror *m, request_kind kind, const char *text, request *out, buf *out_answer,
                          parka_error *err);
