#include "store/s3/roles.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/os.h"
#include "util/clock.h"
#include "util/digest/sha256.h"

#define TRIES 3
#define FIRST_PAUSE_US 100000
#define AGENT_CONNECT_MS 1000 /* It is on this machine, or nowhere. */
#define AGENT_STALL_MS 2000
#define CONTAINER_AGENT "169.254.170.2"
#define INSTANCE_AGENT "http://169.254.169.254"
#define INSTANCE_ROLES "/latest/meta-data/iam/security-credentials/"

/* "" if the reply names none. */
static const char *error_code(arena *a, const http_reply *reply) {
    xml_document answer;
    if (reply->status == 200 || xml_parse(a, buf_span(&reply->body), &answer, NULL)) return "";
    return xml_text(answer.top, "Code");
}

/* Sends a request, with retries, and gives the body of a success. The message for a refusal has only the status and the
 * error code, since the rest of the body may quote a secret. */
static parka_status ask(arena *a, const http_settings *settings, const http_request *request, const char **out,
                        parka_error *err) {
    util_clock *clock = clock_system();
    http_reply reply = http_reply_new(a->mem);
    parka_status rc;
    if (!request->url) return err_memory(err);

    bool busy;
    for (int tries = 1;; tries++) {
        rc = http_send(settings, request, &reply, err);
        busy = reply.transient || http_is_busy(reply.status) || text_equal(error_code(a, &reply), "Throttling");
        if (!busy || tries == TRIES) break;
        clock->sleep_us(clock, (int64_t)(clock->random(clock) % ((uint64_t)FIRST_PAUSE_US << tries)));
    }

    if (!rc && reply.status != 200) {
        const char *code = error_code(a, &reply);
        rc = err_set(err, PARKA_IO, "it answered %d%s%.64s", reply.status, *code ? " " : "", code);
    }
    /* The one PUT is the first request to an instance's agent. Silence there means that no keys were given at all. */
    if (rc && busy && strcmp(request->method, "PUT") != 0) err_mark_temporary(err);
    if (!rc && (!(*out = arena_strdup(a, buf_text(&reply.body))) || reply.body.failed)) rc = err_memory(err);
    http_reply_clear(&reply);
    return rc;
}

static parka_status take_keys(arena *a, const char *id, const char *secret, const char *token, const char *expiry,
                              aws_keys *out, parka_error *err) {
    if (!id || !*id || !secret || !*secret) return err_set(err, PARKA_IO, "its answer holds no keys");
    bool has_token = token && *token;
    *out = (aws_keys){arena_strdup(a, id), arena_strdup(a, secret), has_token ? arena_strdup(a, token) : NULL,
                      xml_parse_time(expiry)};
    if (expiry && !out->expires_ms) return err_set(err, PARKA_IO, "its Expiration is no ISO 8601 time");
    return out->id && out->secret && (out->token || !has_token) ? PARKA_OK : err_memory(err);
}

static const char *member(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name));
}

static parka_status keys_of_json(arena *a, const char *text, aws_keys *out, parka_error *err) {
    json_t *json = json_loads(text, 0, NULL);
    parka_status rc =
        take_keys(a, member(json, "AccessKeyId"), member(json, "SecretAccessKey"),
                  text_or(member(json, "SessionToken"), member(json, "Token")), member(json, "Expiration"), out, err);
    json_decref(json);
    return rc;
}

/* PARKA_NOT_FOUND would tell the caller that the table is missing, so a missing token file becomes PARKA_IO. */
static parka_status add_context(parka_status rc, const char *source, parka_error *err) {
    parka_status code = rc == PARKA_NOT_FOUND ? PARKA_IO : rc;
    return rc ? err_wrap(err, code, "no AWS credentials from %s", source) : rc;
}

static parka_status find_sts(arena *a, const s3_settings *settings, url_address *out, parka_error *err) {
    const char *url = settings->text[S3_STS_ENDPOINT];
    if (!url) { /* A store that is not AWS issues its own keys, and AWS must not be sent its secrets. */
        *out = settings->endpoint.host && !strstr(settings->endpoint.host, ".amazonaws.com")
                   ? settings->endpoint
                   : (url_address){true, aws_host(a, "sts", settings->text[S3_REGION]), ""};
        return out->host ? PARKA_OK : err_memory(err);
    }
    TRY(url_parse_address(a, url, "the STS endpoint", out, err));
    if (out->secure || settings->number[S3_ALLOW_HTTP]) return PARKA_OK;
    return err_set(err, PARKA_BAD_INPUT, "the STS endpoint has no TLS; to allow that, set AWS_ALLOW_HTTP=true");
}

static parka_status ask_sts(arena *a, const s3_settings *settings, const aws_role *role, http_pairs form,
                            const aws_keys *source, aws_keys *out, parka_error *err) {
    url_address sts;
    TRY(find_sts(a, settings, &sts, err));

    http_add(&form, "Version", "2011-06-15");
    http_add(&form, "RoleArn", role->arn);
    http_add(&form, "RoleSessionName", text_or(role->session_name, "parka"));
    const char *body = url_encode_query(a, form), *path = arena_printf(a, "%s/", sts.path), *answer;
    if (!body || !path) return err_memory(err);

    http_request request = {.method = "POST",
                            .url = arena_printf(a, "http%s://%s%s", sts.secure ? "s" : "", sts.host, path)};
    http_add(&request.headers, "content-type", "application/x-www-form-urlencoded");
    sha256_hex hash = sha256_format(sha256_of(span_of_text(body)));
    sigv4_request signing = {.region = settings->text[S3_REGION],
                             .service = "sts",
                             .now_ms = clock_system()->now_ms(clock_system()),
                             .method = "POST",
                             .host = sts.host,
                             .path = path,
                             .query = "",
                             .payload_hash = hash.text};
    if (source) TRY(sigv4_sign(a, source, &signing, &request.headers, err));

    TRY(io_open_span(a->mem, span_of_text(body), &request.body, err));
    parka_status rc = ask(a, &settings->http, &request, &answer, err);
    io_close(request.body);
    if (rc) return rc;

    xml_document xml;
    TRY(xml_parse(a, span_of_text(answer), &xml, err));
    return take_keys(a, xml_text(xml.top, "AccessKeyId"), xml_text(xml.top, "SecretAccessKey"),
                     xml_text(xml.top, "SessionToken"), xml_text(xml.top, "Expiration"), out, err);
}

parka_status role_assume(arena *a, const s3_settings *settings, const aws_role *role, const aws_keys *source,
                         aws_keys *out, parka_error *err) {
    http_pairs form = {1, {{"Action", "AssumeRole"}}};
    http_add(&form, "ExternalId", role->external_id);
    return add_context(ask_sts(a, settings, role, form, source, out, err), "STS's AssumeRole", err);
}

parka_status role_of_web_identity(arena *a, const s3_settings *settings, const aws_role *role, const char *token_file,
                                  aws_keys *out, parka_error *err) {
    char *token;
    if (!role->arn) return err_set(err, PARKA_BAD_INPUT, "a web identity token needs a role: set AWS_ROLE_ARN");
    parka_status rc = profile_read_text(a, token_file, &token, err);
    if (!rc) {
        http_pairs form = {2, {{"Action", "AssumeRoleWithWebIdentity"}, {"WebIdentityToken", token}}};
        rc = ask_sts(a, settings, role, form, NULL, out, err);
    }
    return add_context(rc, "the web identity", err);
}

static http_settings agent_settings(const s3_settings *settings) {
    return (http_settings){settings->http.ca_file, "", .connect_ms = AGENT_CONNECT_MS, .stall_ms = AGENT_STALL_MS};
}

/* Whether the host is one to which AWS's own tools send the container's token without TLS. Cuts the port off `host`. */
static bool is_local_agent(char *host) {
    static const char *agents[] = {"localhost", CONTAINER_AGENT, "169.254.170.23", "[::1]", "[fd00:ec2::23]"};
    struct in_addr address;
    char *port = strrchr(host, ':');
    if (port && !strchr(port, ']')) *port = 0;
    if (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127) return true;
    return text_list_has((text_list){COUNT_OF(agents), agents}, host);
}

static parka_status ask_container(arena *a, const s3_settings *settings, aws_keys *out, parka_error *err) {
    const char *relative = settings->text[S3_CONTAINER_RELATIVE_URI], *answer;
    http_request request = {.method = "GET",
                            .url = relative ? arena_printf(a, "http://" CONTAINER_AGENT "%s", relative)
                                            : settings->text[S3_CONTAINER_FULL_URI]};
    http_settings agent = agent_settings(settings);
    url_address address;
    char *token = NULL;

    const char *origin = request.url ? arena_strndup(a, request.url, strcspn(request.url, "?")) : NULL;
    TRY(origin ? url_parse_address(a, origin, "its address", &address, err) : err_memory(err));
    char *host = arena_strdup(a, address.host);
    if (!host) return err_memory(err);
    if (!address.secure && !is_local_agent(host))
        return err_set(err, PARKA_BAD_INPUT, "its address is neither local nor https://");

    if (settings->text[S3_CONTAINER_TOKEN_FILE])
        TRY(profile_read_text(a, settings->text[S3_CONTAINER_TOKEN_FILE], &token, err));
    http_add(&request.headers, "authorization", text_or(token, settings->text[S3_CONTAINER_TOKEN]));
    TRY(ask(a, &agent, &request, &answer, err));
    return keys_of_json(a, answer, out, err);
}

parka_status role_of_container(arena *a, const s3_settings *settings, aws_keys *out, parka_error *err) {
    if (!settings->text[S3_CONTAINER_RELATIVE_URI] && !settings->text[S3_CONTAINER_FULL_URI])
        return err_set(err, PARKA_BAD_INPUT,
                       "the container's role needs AWS_CONTAINER_CREDENTIALS_RELATIVE_URI or _FULL_URI");
    return add_context(ask_container(a, settings, out, err), "the container's agent", err);
}

static parka_status ask_instance(arena *a, const s3_settings *settings, aws_keys *out, parka_error *err) {
    http_settings agent = agent_settings(settings);
    url_address address;
    const char *token, *roles, *answer;
    if (settings->number[S3_METADATA_DISABLED]) return err_set(err, PARKA_IO, "AWS_EC2_METADATA_DISABLED is set");

    TRY(url_parse_address(a, text_or(settings->text[S3_METADATA_ENDPOINT], INSTANCE_AGENT), "its address", &address,
                          err));
    const char *origin = arena_printf(a, "http%s://%s%s", address.secure ? "s" : "", address.host, address.path);
    if (!origin) return err_memory(err);

    /* Get a session token, with it the name of the instance's role, and then that role's keys. */
    http_request request = {.method = "PUT", .url = arena_printf(a, "%s/latest/api/token", origin)};
    http_add(&request.headers, "x-aws-ec2-metadata-token-ttl-seconds", "60");
    TRY(ask(a, &agent, &request, &token, err));

    request = (http_request){.method = "GET", .url = arena_printf(a, "%s" INSTANCE_ROLES, origin)};
    http_add(&request.headers, "x-aws-ec2-metadata-token", token);
    TRY(ask(a, &agent, &request, &roles, err));

    request.url = arena_printf(a, "%s" INSTANCE_ROLES "%.*s", origin, (int)strcspn(roles, "\r\n"), roles);
    TRY(ask(a, &agent, &request, &answer, err));
    return keys_of_json(a, answer, out, err);
}

parka_status role_of_instance(arena *a, const s3_settings *settings, aws_keys *out, parka_error *err) {
    return add_context(ask_instance(a, settings, out, err),
                       "the storage options, the AWS_* variables, a profile or the instance's role", err);
}

/* This may run on a thread that has every signal blocked, which the program must not inherit. */
static int spawn_shell(const char *command, int output_fd, pid_t *out) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    /* Our standard input may hold the rows to write. */
    if (!failure) failure = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!failure)
        failure =
            posix_spawn(out, "/bin/sh", &actions, &attributes, (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static parka_status run_process(const char *command, buf *output, parka_error *err) {
    int ends[2], status = 0;
    pid_t child;
    char block[4096];
    if (os_pipe(ends)) return err_system(err, "make", "a pipe");

    int failure = spawn_shell(command, ends[1], &child);
    close(ends[1]);
    for (ssize_t got; !failure && (got = read(ends[0], block, sizeof block)) && (got > 0 || errno == EINTR);)
        buf_put(output, block, (size_t)MAX(got, 0));
    close(ends[0]);
    if (failure) return err_set(err, PARKA_IO, "cannot start /bin/sh: %s", strerror(failure));

    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    if (WIFSIGNALED(status)) return err_set(err, PARKA_IO, "signal %d ended it", WTERMSIG(status));
    return WEXITSTATUS(status) ? err_set(err, PARKA_IO, "it ended with status %d", WEXITSTATUS(status))
                               : buf_status(output, err);
}

parka_status role_of_process(arena *a, const char *command, aws_keys *out, parka_error *err) {
    buf output = {.mem = a->mem};
    parka_status rc = run_process(command, &output, err);
    if (!rc) rc = keys_of_json(a, buf_text(&output), out, err);
    buf_clear(&output);
    return add_context(rc, "the profile's credential_process", err);
}
