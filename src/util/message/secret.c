#include "util/message/secret.h"

#include <ctype.h>
#include <strings.h>

#include "os/os.h"
#include "util/text.h"

#define HEADER "Authorization" /* Of HTTP, whose value follows a bare colon. */
#define WORD_ENDS " \t\r\n"
#define SHORTEST_QUOTED 4 /* A shorter word would be found everywhere. */

/* Names are compared without their punctuation, so that access.key, access_key and accessKey are one. */
bool secret_is_named(span name) {
    static const char *const parts[] = {
        "password",   "passwd",     "passphrase", "secret",          "token",         "credential",
        "jaas",       "bearer",     "userinfo",   "signature",       "authorization", "connectionstring",
        "accesskey",  "accountkey", "apikey",     "encryptionkey",   "privatekey",    "masterkey",
        "sessionkey", "signingkey", "licensekey", "authkey",         "columnkeys",    "keylist",
        "header",     "cookie",     "webhook",    "callbackhttpurl", "extraparams",   "kinit",
    };
    static const char *const whole_words[] = {"key", "pass", "pwd", "sas", "sig", "pem", "auth"};
    char letters[512];
    size_t size = 0, word_start = 0;
    for (size_t i = 0; i <= name.size; i++) {
        if (i < name.size && isalnum(name.at[i])) {
            if (size + 1 == sizeof letters) return true;
            letters[size++] = (char)tolower(name.at[i]);
            continue;
        }
        letters[size] = 0;
        if (text_list_has((text_list){COUNT_OF(whole_words), (const char **)whole_words}, letters + word_start))
            return true;
        word_start = size;
    }

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (strstr(letters, parts[i])) return true;
    }
    return false;
}

/* Puts the mask, or as much of it as fits, in place of the `size` bytes at `at`. Gives the place after it. */
static char *mask(char *at, size_t size) {
    size_t kept = MIN(size, strlen(SECRET_MASK));
    memset(at, '*', kept);
    memmove(at + kept, at + size, strlen(at + size) + 1);
    return at + kept;
}

/* `authority` follows "://". A password may hold a slash or an at sign that nobody escaped, so the last at sign ends
 * it.
 */
static void mask_password(char *authority, bool user_may_be_token) {
    size_t word_size = strcspn(authority, WORD_ENDS), user_size = strcspn(authority, WORD_ENDS ":/@");
    char *after_user = authority + user_size;
    if (*after_user == '@' && user_may_be_token) mask(authority, user_size);
    if (*after_user != ':') return;

    char *password = after_user + 1, *end = os_find_last_byte(password, '@', word_size - user_size - 1);
    size_t digits = text_digits(password);
    bool is_port = digits && digits <= 5 && strchr("/;?,", password[digits]);
    if (end && !is_port) mask(password, (size_t)(end - password));
}

static void mask_parameters(char *url) {
    for (char *at = url + strcspn(url, WORD_ENDS "?;"); *at && strchr("?;&", *at); at += strcspn(at, WORD_ENDS "?;&")) {
        char *name = at + 1;
        at = name + strcspn(name, WORD_ENDS "?;&=");
        if (*at == '=' && secret_is_named((span){(uint8_t *)name, (size_t)(at - name)}))
            at = mask(at + 1, strcspn(at + 1, WORD_ENDS ";&"));
    }
}

void secret_mask_urls(char *text) {
    for (char *at = text; (at = strstr(at, "://")); at += strlen("://")) {
        /* Azure's container@account is no secret, but what a web address has in that place is a token. */
        bool is_web =
            (at - text >= 4 && !strncasecmp(at - 4, "http", 4)) || (at - text >= 5 && !strncasecmp(at - 5, "https", 5));
        mask_password(at + strlen("://"), is_web);
        mask_parameters(at);
    }
}

void secret_mask_quoted(char *text, const char *secret) {
    for (size_t size; *secret; secret += size + (secret[size] != 0)) {
        size = strcspn(secret, WORD_ENDS "\"");
        for (char *at = text; size >= SHORTEST_QUOTED && (at = memmem(at, strlen(at), secret, size));)
            at = mask(at, size);
    }
}

/* A value may be a list of settings of its own: a JDBC address, JSON, or lines of properties. Their ways of quoting
 * differ, so all is hidden from the first secret on. Gives NULL if there is none. */
static const char *find_inner_secret(const char *value) {
    const char *name = value;
    for (const char *at = value; *at; at++) {
        if (isalnum((uint8_t)*at) || strchr("._-", *at)) continue;
        const char *sign = at + strspn(at, "\"' ");
        bool is_header =
            at - name >= (ptrdiff_t)strlen(HEADER) && !strncasecmp(at - strlen(HEADER), HEADER, strlen(HEADER));
        bool assigns = *sign == '=' || (*sign == ':' && (*at == '"' || is_header));
        if (assigns && secret_is_named((span){(const uint8_t *)name, (size_t)(at - name)})) return sign + 1;
        name = at + 1;
    }

    /* Oracle's address is jdbc:oracle:thin:user/password@host. */
    const char *slash = text_starts(value, "jdbc:oracle:") ? value + strcspn(value, "/@") : NULL;
    return slash && *slash == '/' ? slash + 1 : NULL;
}

void secret_put_shown(buf *out, const char *name, const char *value) {
    size_t start = out->size;
    const char *hidden = *value && secret_is_named(span_of_text(name)) ? value : NULL;
    buf_put(out, value, hidden ? 0 : strlen(value));
    buf_text(out);
    if (out->failed) return;

    char *shown = (char *)out->data + start;
    secret_mask_urls(shown);
    if (!hidden) hidden = find_inner_secret(shown);
    else hidden = shown;
    out->size = start + (hidden ? (size_t)(hidden - shown) : strlen(shown));
    if (hidden) buf_put_text(out, SECRET_MASK);
}
