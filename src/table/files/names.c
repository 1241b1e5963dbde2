#include "table/files/names.h"

#include <ctype.h>

#define UUID_SHAPE "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"
#define SHORTEST_TIME_DIGITS 14 /* Early releases counted whole seconds. */

static span between(const char *from, const char *to) { return (span){(const uint8_t *)from, (size_t)(to - from)}; }

/* A UUID, whose first part a bucket's number may replace. More may follow it. */
static bool starts_with_uuid(span id) {
    static const char shape[] = UUID_SHAPE;
    for (size_t i = 0; i < strlen(shape); i++) {
        if (i == id.size || !(shape[i] == '-' ? id.at[i] == '-' : isxdigit(id.at[i]))) return false;
    }
    return true;
}

bool file_id_is_altered(span id) {
    for (size_t start = 0; start < id.size; start++) {
        if (!starts_with_uuid((span){id.at + start, id.size - start})) continue;
        size_t end = start + strlen(UUID_SHAPE);
        while (end < id.size && (id.at[end] == '-' || isdigit(id.at[end]))) end++;
        return start > 0 || end < id.size;
    }
    return false;
}

/* Three numbers with dashes between them, unless they are a date such as 2024-10-15. */
static bool is_write_token(const char *token, const char *end) {
    size_t widths[3];
    const char *at = token;
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        if (i && *at++ != '-') return false;
        widths[i] = text_digits(at);
        if (!widths[i]) return false;
        at += widths[i];
    }

    bool is_year = widths[0] == 4 && (text_starts(token, "19") || text_starts(token, "20"));
    return at == end && !(is_year && widths[1] == 2 && widths[2] == 2);
}

/* Hudi's own patterns pass sales_2024_01.parquet. Its writers make names with three traits: a UUID, a write token and a
 * time. One may be lacking: the metadata table and some connectors have other ids, the earliest releases had other
 * tokens, and a program can choose its own instants. A name with fewer than two is somebody else's. */
static file_name_parts accept_if_hudi_name(file_name_parts parts, const char *token, const char *token_end) {
    int traits = is_write_token(token, token_end) + (parts.instant.size >= SHORTEST_TIME_DIGITS);
    if (traits == 1) traits += starts_with_uuid(parts.file_id);
    return traits >= 2 ? parts : (file_name_parts){0};
}

static file_name_parts parse_log(const char *name) {
    const char *id_end = strchr(name, '_');
    const char *instant_end = id_end ? id_end + 1 + text_digits(id_end + 1) : NULL;
    if (!id_end || instant_end == id_end + 1 || !text_starts(instant_end, ".log.")) return (file_name_parts){0};
    const char *number = instant_end + strlen(".log."), *number_end = number + text_digits(number);
    const char *rest = number + strspn(number, "0123456789_-");
    if (number == number_end || (*rest && strcmp(rest, ".cdc") != 0)) return (file_name_parts){0};

    file_name_parts parts = {*rest ? FILE_CHANGES : FILE_LOG, between(name + 1, id_end),
                             between(id_end + 1, instant_end), (uint32_t)strtoul(number, NULL, 10)};
    return accept_if_hudi_name(parts, number_end + (*number_end == '_'), rest);
}

bool file_name_has_base_format(const char *name) {
    static const char *formats[] = {".parquet", ".orc", ".lance", ".hfile"};
    const char *extension = strrchr(name, '.');
    return *name != '.' && extension && text_list_has((text_list){COUNT_OF(formats), formats}, extension);
}

file_name_parts file_name_parse(const char *name) {
    if (*name == '.') return parse_log(name);
    const char *id_end = strchr(name, '_'), *token_end = id_end ? strchr(id_end + 1, '_') : NULL;
    if (!token_end || id_end == name || !file_name_has_base_format(name)) return (file_name_parts){0};
    const char *instant = token_end + 1, *extension = instant + text_digits(instant);
    if (extension == instant || extension != strrchr(name, '.')) return (file_name_parts){0};

    return accept_if_hudi_name((file_name_parts){FILE_BASE, between(name, id_end), between(instant, extension), 0},
                               id_end + 1, token_end);
}

const char *file_name_make(arena *a, file_kind kind, const char *file_id, const char *instant, const char *token) {
    if (kind == FILE_BASE) return arena_printf(a, "%s_%s_%s.parquet", file_id, token, instant);
    return arena_printf(a, ".%s_%s.log.1_%s%s", file_id, instant, token, kind == FILE_CHANGES ? ".cdc" : "");
}

const char *file_name_of_v6_log(arena *a, const char *file_id, const char *slice, uint32_t number, const char *writer) {
    return arena_printf(a, ".%s_%s.log.%u_%.8s-%.6s-%s", file_id, slice, number, writer, writer + 8, writer + 14);
}

tl_time file_name_writer(const char *name) {
    static const size_t widths[] = {8, 6, 3};
    const char *token = strrchr(name, '_');
    tl_time writer = {0};
    for (size_t i = 0, size = 0; token && i < COUNT_OF(widths); token += widths[i] + 1, size += widths[i++]) {
        size_t digits = *token ? text_digits(token + 1) : 0;
        if (digits != widths[i] && !(i == 2 && digits == 9)) return (tl_time){0};
        memcpy(writer.text + size, token + 1, widths[i]);
    }
    return writer;
}
