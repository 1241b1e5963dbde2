#include "util/message/notice.h"

#include <stdarg.h>
#include <stdio.h>

#include "util/message/escape.h"

enum { MOST_NOTICE_BYTES = 4096 };

static bool has_text(const buf *texts, const char *text) {
    for (size_t at = 0; at < texts->size; at += strlen((const char *)texts->data + at) + 1) {
        if (!strcmp((const char *)texts->data + at, text)) return true;
    }
    return false;
}

parka_status notice_add(notice_list *list, parka_error *err, const char *format, ...) {
    if (!list) return PARKA_OK;
    char raw[MOST_NOTICE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);

    buf escaped = {.mem = list->texts.mem};
    escape_put(&escaped, span_of_text(raw), false);
    const char *text = buf_text(&escaped);

    pthread_mutex_lock(&list->lock);
    if (!escaped.failed && !has_text(&list->texts, text)) buf_put(&list->texts, text, escaped.size + 1);
    bool failed = escaped.failed || list->texts.failed;
    pthread_mutex_unlock(&list->lock);
    buf_clear(&escaped);
    return failed ? err_memory(err) : PARKA_OK;
}

void notice_deliver(notice_list *list, parka_notice_fn *listener, void *user_data) {
    const char *texts = (const char *)list->texts.data;
    for (size_t at = 0; listener && at < list->texts.size; at += strlen(texts + at) + 1)
        listener(user_data, texts + at);
    buf_clear(&list->texts);
}
