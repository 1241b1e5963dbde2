/* The profiles of ~/.aws/config and ~/.aws/credentials. */
#pragma once

#include "util/text.h"

typedef struct {
    const char *config, *credentials; /* Paths, or NULL. A file that is not there is empty. */
} profile_files;

typedef struct {
    const char *name;
    bool found;
    size_t count;
    parka_option *at;
} aws_profile;

parka_status profile_load(arena *a, profile_files files, const char *name, aws_profile *out, parka_error *err);
/* NULL if it is absent or empty. The credentials file wins. */
const char *profile_get(const aws_profile *profile, const char *key);

/* A small file, such as a token's, without the white space at its ends. */
parka_status profile_read_text(arena *a, const char *path, char **out, parka_error *err);
