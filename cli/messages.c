/* What the command says to people. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli.h"

int wrong_call(const command *chosen, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char message[2048];
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    failure(message);
    fprintf(stderr, "Try 'parka %s%s--help'.\n", chosen ? chosen->name : "", chosen ? " " : "");
    return EXIT_WRONG_CALL;
}

int failure(const char *message) {
    char *safe = escaped(message, true);
    fprintf(stderr, "parka: %s\n", safe);
    parka_text_free(safe);
    return EXIT_FAILURE;
}

int commit_failure(parka_status rc, const parka_error *err) {
    int status = failure(err->message);
    return rc == PARKA_COMMIT_UNKNOWN ? EXIT_COMMIT_UNKNOWN : status;
}

char *escaped(const char *text, bool keep_layout) {
    char *safe;
    if (!parka_text_escape(text, keep_layout, &safe, NULL)) return safe;
    fputs("parka: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void print_escaped(FILE *out, const char *text, bool keep_layout) {
    char *safe = escaped(text, keep_layout);
    fputs(safe, out);
    parka_text_free(safe);
}

void nearest_offer(text_nearest *best, const char *name, const char *synonyms) {
    size_t length = strlen(best->typed);
    size_t distance = find_choice(synonyms, best->typed) ? 0 : text_distance(best->typed, name);
    /* "partition" for "partition-by", and "record-key" for "key". */
    bool is_part = length >= 3 && strlen(name) >= 3 && (strstr(name, best->typed) || strstr(best->typed, name));
    if (!is_part && distance > (length + 1) / 3) return;
    if (best->name && distance >= best->distance) return;
    best->name = name;
    best->distance = distance;
}

figure format_count(int64_t count) {
    char digits[24];
    figure out = {0};
    int length = snprintf(digits, sizeof digits, "%lld", (long long)count);
    char *at = out.text;
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) *at++ = ',';
        *at++ = digits[i];
    }
    return out;
}

figure format_size(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++) size /= 1024;
    figure out;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit ? 1 : 0, size, units[unit]);
    return out;
}

uint32_t terminal_width(FILE *stream) {
    struct winsize size;
    if (!isatty(fileno(stream))) return 0;
    return !ioctl(fileno(stream), TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : 80;
}
