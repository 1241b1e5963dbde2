#include "table/files.h"

static span between(const char *from, const char *to) { return (span){(const uint8_t *)from, (size_t)(to - from)}; }

static file_name_parts parse_log(const char *name) {
    const char *id_end = strchr(name, '_');
    const char *instant_end = id_end ? id_end + 1 + text_digits(id_end + 1) : NULL;
    if (!id_end || instant_end == id_end + 1 || !text_starts(instant_end, ".log.")) return (file_name_parts){0};
    const char *number = instant_end + strlen(".log.");
    const char *rest = number + strspn(number, "0123456789_-");
    if (!text_digits(number) || (*rest && strcmp(rest, ".cdc") != 0)) return (file_name_parts){0};
    return (file_name_parts){*rest ? FILE_CHANGES : FILE_LOG, between(name + 1, id_end),
                             between(id_end + 1, instant_end), (uint32_t)strtoul(number, NULL, 10)};
}

file_name_parts file_name_parse(const char *name) {
    static const char *formats[] = {".parquet", ".orc", ".lance", ".hfile"};
    if (*name == '.') return parse_log(name);
    const char *id_end = strchr(name, '_'), *instant = strrchr(name, '_');
    if (id_end == instant || id_end == name) return (file_name_parts){0};
    const char *extension = instant + 1 + text_digits(instant + 1);
    if (extension == instant + 1 || !text_list_has((text_list){COUNT_OF(formats), formats}, extension))
        return (file_name_parts){0};
    return (file_name_parts){FILE_BASE, between(name, id_end), between(instant + 1, extension), 0};
}

const char *file_name_make(arena *a, file_kind kind, const char *file_id, const char *instant, const char *token) {
    if (kind == FILE_BASE) return arena_printf(a, "%s_%s_%s.parquet", file_id, token, instant);
    return arena_printf(a, ".%s_%s.log.1_%s%s", file_id, instant, token, kind == FILE_CHANGES ? ".cdc" : "");
}

const char *file_name_of_old_log(arena *a, const char *file_id, const char *slice, uint32_t number,
                                 const char *writer) {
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
