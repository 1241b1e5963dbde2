/* Reads a named profile from ~/.aws/config and ~/.aws/credentials, the INI files of AWS's own tools. */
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
/* The value of a setting, or NULL if it is absent or empty. The credentials file outranks the config file. */
const char *profile_get(const aws_profile *profile, const char *key);

/* Reads a small file, such as a token's, and trims the white space at its ends. */
parka_status profile_read_text(arena *a, const char *path, char **out, parka_error *err);
