#include "store/s3/profile.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "util/vec.h"

#define BLANKS " \t\r\n"

static char *trim(char *text) {
    text += strspn(text, BLANKS);
    for (size_t size = strlen(text); size && strchr(BLANKS, text[size - 1]);) text[--size] = 0;
    return text;
}

/* The file need not be a regular one: /dev/null is a usual way to have no profiles. */
parka_status profile_read_text(arena *a, const char *path, char **out, parka_error *err) {
    buf text = {.mem = a->mem};
    char block[4096];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return err_system(err, "open", path);

    parka_status rc = PARKA_OK;
    for (ssize_t got; !rc && !text.failed && (got = read(fd, block, sizeof block));) {
        if (got > 0) buf_put(&text, block, (size_t)got);
        else if (errno != EINTR) rc = err_system(err, "read", path);
    }
    close(fd);

    buf_put_byte(&text, 0);
    char *whole = arena_adopt(a, &text);
    if (rc || !whole) return rc ? rc : err_memory(err);
    *out = trim(whole);
    return PARKA_OK;
}

/* The config file says "[profile name]", except that the default may go without the word. */
static bool opens_profile(char *line, bool in_config, const char *name) {
    line[strcspn(line, "]")] = 0;
    char *title = trim(line + 1);
    if (!in_config) return !strcmp(title, name);
    if (text_starts(title, "profile ") || text_starts(title, "profile\t"))
        return !strcmp(trim(title + strlen("profile")), name);
    return !strcmp(title, "default") && !strcmp(title, name);
}

typedef VEC(parka_option) setting_list;

/* Adds the settings that one file has for the profile. They point into `text`, which is cut up in place. */
static void gather(char *text, bool in_config, aws_profile *profile, setting_list *settings) {
    bool inside = false;
    size_t last_indent = SIZE_MAX;
    for (char *line; (line = strsep(&text, "\n"));) {
        size_t indent = strspn(line, " \t");
        line = trim(line);
        char *equals = strchr(line, '=');
        if (*line == '[') {
            inside = opens_profile(line, in_config, profile->name);
            profile->found |= inside;
            last_indent = SIZE_MAX;
        } else if (inside && equals && *line != '#' && *line != ';' && indent <= last_indent) {
            last_indent = indent; /* What is indented further belongs to this setting. */
            *equals = 0;
            parka_option setting = {trim(line), trim(equals + 1)};
            VEC_PUSH(settings, setting);
        }
    }
}

parka_status profile_load(arena *a, profile_files files, const char *name, aws_profile *out, parka_error *err) {
    const char *paths[] = {files.config, files.credentials};
    setting_list settings = {.mem = a->mem};
    parka_status rc = PARKA_OK;
    *out = (aws_profile){.name = name};
    for (size_t i = 0; !rc && i < COUNT_OF(paths); i++) {
        char *text = NULL;
        if (paths[i] && !access(paths[i], R_OK)) rc = profile_read_text(a, paths[i], &text, err);
        if (text) gather(text, i == 0, out, &settings);
    }

    parka_status adopted = VEC_ADOPT(&settings, a, &out->at, &out->count, rc ? NULL : err);
    return rc ? rc : adopted;
}

const char *profile_get(const aws_profile *profile, const char *key) {
    for (size_t i = profile->count; i > 0; i--) {
        if (!strcmp(profile->at[i - 1].key, key)) return *profile->at[i - 1].value ? profile->at[i - 1].value : NULL;
    }
    return NULL;
}
