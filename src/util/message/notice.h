/* A notice tells the user something about a call that does not fail: that a title was skipped, that digits were cut, or
 * which types were chosen. Any thread may add a notice to a list, and the public call delivers them on its caller's
 * thread. Input is often read more than once, so a notice that is already in the list is not added again. */
#pragma once

#include <pthread.h>

#include "util/buf.h"

typedef struct {
    pthread_mutex_t lock;
    buf texts; /* Each ends in a NUL. */
} notice_list;

#define NOTICE_LIST_INIT(pool) ((notice_list){.lock = PTHREAD_MUTEX_INITIALIZER, .texts.mem = (pool)})

/* Escapes the text, as an error's message is. `list` may be NULL, where nobody listens. */
parka_status notice_add(notice_list *list, parka_error *err, const char *format, ...) PRINTF_LIKE(3);
/* Gives each notice to `listener`, unless that is NULL, and empties the list, which then holds no memory. */
void notice_deliver(notice_list *list, parka_notice_fn *listener, void *user_data);
