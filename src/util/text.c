#include "util/text.h"

#include <ctype.h>

parka_status text_split(arena *a, const char *text, text_list *out, parka_error *err) {
    *out = (text_list){0};
    if (!text) return PARKA_OK;
    TRY(ARENA_NEW(a, out->at, strlen(text) / 2 + 1, err));
    while (*(text += strspn(text, ", "))) {
        size_t whole = strcspn(text, ","), size = whole;
        while (text[size - 1] == ' ') size--;
        if (!(out->at[out->count++] = arena_strndup(a, text, size))) return err_memory(err);
        text += whole;
    }
    return PARKA_OK;
}

bool text_list_has(text_list list, const char *text) {
    for (size_t i = 0; i < list.count; i++) {
        if (text_equal(list.at[i], text)) return true;
    }
    return false;
}

int text_order(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

void *arena_adopt(arena *a, buf *items) {
    void *copy = items->failed ? NULL : arena_alloc(a, items->size + 1, 1);
    if (copy && items->size) memcpy(copy, items->data, items->size);
    buf_clear(items);
    return copy;
}

void sort_runs(void *items, size_t count, size_t size, int (*order)(const void *, const void *)) {
    uint8_t *at = items;
    size_t head = MIN(count, 1);
    while (head < count && order(at + (head - 1) * size, at + head * size) <= 0) head++;
    size_t tail = count - head;
    /* The scratch space comes from malloc, as qsort's does. Without it, this falls back to qsort. */
    uint8_t *rest = tail && tail < head ? malloc(tail * size) : NULL;
    if (!rest) {
        sort_items(items, tail ? count : 0, size, order);
        return;
    }
    sort_items(memcpy(rest, at + head * size, tail * size), tail, size, order);
    while (tail) {
        bool from_head = head && order(at + (head - 1) * size, rest + (tail - 1) * size) > 0;
        uint8_t *into = at + (head + tail - 1) * size;
        memcpy(into, from_head ? at + --head * size : rest + --tail * size, size);
    }
    free(rest);
}

const char *text_shell_word(arena *a, const char *text) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-,=:";
    if (!text || !text[strspn(text, plain)]) return text;
    buf quoted = {.mem = a->mem};
    buf_put_byte(&quoted, '\'');
    for (; *text; text++) {
        if (*text == '\'') buf_put_text(&quoted, "'\\'");
        buf_put_byte(&quoted, (uint8_t)*text);
    }
    buf_put(&quoted, "'", 2);
    return arena_adopt(a, &quoted);
}
