/* The functions of libpq that parka calls. The library is loaded on first use, so only a mirror needs it installed.
 * Thread-safe. */
#pragma once

#include <libpq-fe.h>

#include "util/error.h"

/* clang-format off */
#define LIBPQ_FUNCTIONS(X)                                                                                             \
    X(conninfoParse) X(conninfoFree) X(connectdbParams) X(pingParams) X(status) X(finish) X(errorMessage) X(socket)    \
    X(serverVersion) X(parameterStatus) X(setNoticeProcessor) X(getCancel) X(cancel) X(freeCancel) X(freemem)          \
    X(sendQuery) X(consumeInput) X(isBusy) X(getResult) X(resultStatus) X(resultErrorField) X(ntuples) X(getvalue)     \
    X(clear) X(getCopyData) X(putCopyData) X(putCopyEnd) X(flush)
/* clang-format on */

typedef struct {
#define DECLARE(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(DECLARE)
#undef DECLARE
} libpq_functions;

/* Usable once libpq_load has succeeded. */
extern libpq_functions libpq;

parka_status libpq_load(parka_error *err);
