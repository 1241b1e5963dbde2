/* Error handling, and a few macros that every file needs. A function returns a parka_status, and describes a failure in
 * the caller's parka_error, which may be NULL. The function that finds a fault says what is wrong (err_set), and each
 * caller prefixes where it was (err_wrap). */
#pragma once

#include "parka.h"

#define PRINTF_LIKE(at) __attribute__((format(printf, (at), (at) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Returns a failure at once. It is for functions that have nothing to free. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        parka_status try_status = (call);                                                                              \
        if (try_status) return try_status;                                                                             \
    } while (0)

/* Stores a failure in `rc` and leaves through the `done` label. */
#define TRY_DONE(call)                                                                                                 \
    do {                                                                                                               \
        rc = (call);                                                                                                   \
        if (rc) goto done;                                                                                             \
    } while (0)

void err_describe(parka_error *err, parka_status code, const char *format, ...) PRINTF_LIKE(3);
void err_prefix(parka_error *err, parka_status code, const char *format, ...) PRINTF_LIKE(3);

/* Macros, so that compilers and analysers see which code comes back. `code` is evaluated twice. */
#define err_set(err, code, ...) (err_describe((err), (code), __VA_ARGS__), (code))
#define err_wrap(err, code, ...) (err_prefix((err), (code), __VA_ARGS__), (code)) /* "<prefix>: <message>" */
#define err_memory(err) err_set((err), PARKA_NO_MEMORY, "out of memory")

/* Turns a failure of storage into PARKA_COMMIT_UNKNOWN. The instant goes at the message's end, where no prefix can cut
 * it off. */
parka_status err_in_doubt(parka_error *err, const char *instant);

/* Says that the failure in `err` may pass by itself, for parka_error_is_temporary. The mark is words at the message's
 * end, since the message is all that every caller hands on. */
void err_mark_temporary(parka_error *err);

/* Describes `errno` as PARKA_NOT_FOUND, PARKA_EXISTS or PARKA_IO: "cannot <verb> <path>: <reason>". */
parka_status err_system(parka_error *err, const char *verb, const char *path);
