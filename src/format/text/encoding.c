#include "format/text/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#include "util/utf8.h"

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
    if (!memcmp(head, "\xFF\xFE", 2) || (head[0] && !head[1] && head[2] && !head[3])) return "UTF-16LE";
    if (!memcmp(head, "\xFE\xFF", 2) || (!head[0] && head[1] && !head[2] && head[3])) return "UTF-16BE";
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

typedef struct {
    size_t run; /* Of bytes that are not ASCII. */
    size_t strays, sequences;
    bool foreign;
} western_evidence;

/* Words in other scripts have no ASCII letter between theirs, and Windows-1252 leaves five bytes unused. */
static void weigh(span text, size_t size, western_evidence *seen) {
    enum { LONGEST_RUN = 3 };
    for (size_t i = 0; i < size; i++) {
        span rest = {text.at + i, text.size - i};
        uint32_t character;
        seen->run = *rest.at < 0x80 ? 0 : seen->run + 1;
        if (!seen->run) continue;
        seen->foreign |= seen->run > LONGEST_RUN || strchr("\x81\x8D\x8F\x90\x9D", *rest.at);
        bool may_be_cut = *rest.at >= 0xC2 && (rest.size == 1 || (rest.size < 4 && utf8_is_continuation(rest.at[1])));
        if (seen->run > 1) continue;
        if (utf8_take(&rest, &character)) seen->sequences++;
        else seen->strays += !may_be_cut;
    }
}

/* A pair such as "ß" and a closing quote is valid UTF-8 by chance. More than a few mean UTF-8 that is damaged. */
parka_status text_is_windows_1252(mem_pool *mem, io_input *input, bool *out, parka_error *err) {
    enum { LOOK_AHEAD = 4, STRAYS_FOR_A_SEQUENCE = 100 };
    western_evidence seen = {0};
    uint8_t *bytes;
    parka_status rc = MEM_NEW(mem, bytes, STEP_BYTES + LOOK_AHEAD, err);
    for (uint64_t offset = 0; !rc && !seen.foreign && offset < input->size; offset += STEP_BYTES) {
        size_t size = MIN(input->size - offset, (uint64_t)STEP_BYTES + LOOK_AHEAD);
        rc = io_read(input, offset, bytes, size, err);
        if (!rc) weigh((span){bytes, size}, MIN(size, (size_t)STEP_BYTES), &seen);
    }
    mem_free(bytes);
    *out = !seen.foreign && seen.strays > STRAYS_FOR_A_SEQUENCE * seen.sequences;
    return rc;
}
