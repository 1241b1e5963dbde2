/* Fetches temporary AWS credentials from each of the services that issue them. The keys live in `a`. */
#pragma once

#include "store/s3/settings.h"
#include "store/s3/sigv4.h"

typedef struct {
    const char *arn;
    const char *session_name, *external_id; /* Or NULL. */
} aws_role;

/* From STS, in return for other keys or for the token in a file. */
parka_status role_assume(arena *a, const s3_settings *settings, const aws_role *role, const aws_keys *source,
                         aws_keys *out, parka_error *err);
parka_status role_of_web_identity(arena *a, const s3_settings *settings, const aws_role *role, const char *token_file,
                                  aws_keys *out, parka_error *err);
/* From the agent of ECS or EKS. */
parka_status role_of_container(arena *a, const s3_settings *settings, aws_keys *out, parka_error *err);
/* From EC2's metadata service, version 2. */
parka_status role_of_instance(arena *a, const s3_settings *settings, aws_keys *out, parka_error *err);
/* From a profile's credential_process. */
parka_status role_of_process(arena *a, const char *command, aws_keys *out, parka_error *err);
