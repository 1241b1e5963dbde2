#include "format/text/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

enum { STEP_BYTES = 64 << 10, MOST_GROWTH = 4 };

size_t text_count_lines(span text) {
    enum { RUN = 240 }; /* A byte can count this far, so that the loop runs on whole vectors. */
    size_t lines = 0;
    for (size_t start = 0; start < text.size; start += RUN) {
        const uint8_t *at = text.at + start;
        uint8_t some = 0;
        for (size_t i = 0, count = MIN(text.size - start, (size_t)RUN); i < count; i++)
            some += (at[i] == '\n') | ((at[i] == '\r') & (at[i + 1] != '\n'));
        lines += some;
    }
    return lines;
}

static const char *choose_encoding(const uint8_t head[4], const char *stated) {
    if (!memcmp(head, TEXT_BOM, 3)) return NULL;
    if (!memcmp(head, "\xFF\xFE\0\0", 4)) return "UTF-32LE";
    if (!memcmp(head, "\0\0\xFE\xFF", 4)) return "UTF-32BE";
    if (!memcmp(head, "\xFF\xFE", 2)) return "UTF-16LE";
    if (!memcmp(head, "\xFE\xFF", 2)) return "UTF-16BE";
    if (!stated || !strcasecmp(stated, "utf-8") || !strcasecmp(stated, "utf8") || !strcasecmp(stated, "utf-8-sig"))
        return NULL;
    return strcasecmp(stated, "latin-1") ? stated : "ISO-8859-1";
}

typedef struct {
    io_input *input;
    const char *name, *encoding;
    iconv_t converter;
    char *space;
    int fd;
} transcoder;

static parka_status transcode(const transcoder *t, parka_error *err) {
    uint64_t line = 1;
    for (uint64_t offset = 0; offset < t->input->size;) {
        size_t size = MIN(t->input->size - offset, (uint64_t)STEP_BYTES), left = size, room = MOST_GROWTH * STEP_BYTES;
        char *from = t->space, *start = t->space + STEP_BYTES, *into = start;
        TRY(io_read(t->input, offset, from, size, err));
        int fault = iconv(t->converter, &from, &left, &into, &room) == (size_t)-1 ? errno : 0;
        span made = {(const uint8_t *)start, (size_t)(into - start)};
        *into = '\n'; /* A final CR may have its LF in the next step. */
        line += text_count_lines(made);
        if (fault == EILSEQ || left == size) {
            return err_set(err, PARKA_BAD_INPUT, "%s, line %" PRIu64 ": the text is %s %s", t->name, line,
                           fault == EILSEQ ? "not" : "cut off inside a character of", t->encoding);
        }
        TRY(io_write_fd(t->fd, made, "a scratch file", err));
        offset += size - left;
    }
    return PARKA_OK;
}

parka_status text_to_utf8(mem_pool *mem, io_input *input, const char *name, const char *stated, io_input **out,
                          parka_error *err) {
    uint8_t head[4] = {' ', ' ', ' ', ' '};
    *out = NULL;
    TRY(io_read(input, 0, head, MIN(input->size, sizeof head), err));
    transcoder t = {input, name, choose_encoding(head, stated), .fd = -1};
    if (!t.encoding && memchr(head, 0, sizeof head)) {
        return err_set(
            err, PARKA_BAD_INPUT,
            "%s is not a text file in UTF-8, nor Parquet; if it is UTF-16 without a byte-order mark, set the "
            "file option encoding to utf-16le or utf-16be",
            name);
    }
    if (!t.encoding) return PARKA_OK;

    t.converter = iconv_open("UTF-8", t.encoding);
    if ((intptr_t)t.converter == -1)
        return err_set(err, PARKA_BAD_INPUT, "this system does not know the encoding '%s'", t.encoding);
    parka_status rc;
    TRY_DONE(MEM_NEW(mem, t.space, (1 + MOST_GROWTH) * STEP_BYTES, err));
    TRY_DONE(io_scratch_file(NULL, &t.fd, err));
    TRY_DONE(transcode(&t, err));
    rc = io_open_fd(mem, t.fd, name, out, err);
    t.fd = -1;
done:
    if (t.fd >= 0) close(t.fd);
    mem_free(t.space);
    iconv_close(t.converter);
    return rc;
}
