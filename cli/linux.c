/* The command's calls that only Linux has. Those of the library are in src/os/. */
#include <errno.h>

#include "cli.h"

const char *program_file(void) { return "/proc/self/exe"; }

const char *program_as_invoked(void) { return program_invocation_name; }
