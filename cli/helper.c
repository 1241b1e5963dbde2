/* Hands the commands that need DuckDB to the Python package, as git does with its helpers. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

const helper helpers[] = {
    {
        .syntax = {.name = "sql",
                   .synonyms = "select|query|update|merge",
                   .summary = "Query and change tables with SQL",
                   .flags = COMMON_FLAGS | FLAG(FORMAT) | FLAG(OUTPUT) | FLAG(ESCAPE_FORMULAS)},
        .own_flags = "--table|--warehouse|--consistent|--param",
    },
    {
        .syntax = {.name = "pipeline",
                   .verbs = "run|status|explain|release",
                   .summary = "Keep a chain of derived tables up to date",
                   .flags = COMMON_FLAGS | FLAG(ONCE) | FLAG(JSON) | FLAG(METRICS) | FLAG(LOG_FORMAT)},
        .own_flags = "--rebuild",
    },
    {.own_flags = NULL},
};

/* `python -m parka`, but with advice if the package is missing. The package turns the garbage collector on again once
 * it is imported. */
static const char launcher[] =
    "import gc, importlib.util, runpy, sys\n"
    "gc.disable()\n"
    "if not importlib.util.find_spec('parka'):\n"
    "    sys.exit(f'parka: {sys.argv[1]} needs the Python package, which {sys.executable} '\n"
    "             'lacks; install it there, or set PARKA_PYTHON to a Python that has it')\n"
    "runpy.run_module('parka', run_name='__main__')\n";

static bool find_python_beside(const char *program, char path[static PATH_MAX]) {
    char *slash = strchr(program, '/') && realpath(program, path) ? strrchr(path, '/') : NULL;
    if (!slash) return false;
    size_t room = (size_t)(path + PATH_MAX - slash);
    return (size_t)snprintf(slash, room, "/python3") < room && !access(path, X_OK);
}

int helper_run(int argc, char **argv) {
    char beside[PATH_MAX];
    const char *python = getenv("PARKA_PYTHON");
    /* A wheel that holds its libraries keeps this program with them, and starts it from a script beside Python. */
    bool found = find_python_beside(program_file(), beside) || find_python_beside(program_as_invoked(), beside);
    if (!python || !*python) python = found ? beside : "python3";

    /* -P keeps the working folder off the import path, where a folder named parka would hide the package. */
    const char *start[] = {python, "-P", "-c", launcher};
    const char **arguments = (const char **)calloc(COUNT_OF(start) + (size_t)argc + 1, sizeof *arguments);
    if (!arguments) return failure("out of memory");
    for (size_t i = 0; i < COUNT_OF(start); i++) arguments[i] = start[i];
    for (int i = 0; i < argc; i++) arguments[COUNT_OF(start) + (size_t)i] = argv[i];
    execvp(python, (char *const *)arguments);
    fprintf(stderr, "parka: %s needs Python, but cannot run %s: %s; PARKA_PYTHON names another\n", argv[0], python,
            strerror(errno));
    free((void *)arguments);
    return EXIT_FAILURE;
}
