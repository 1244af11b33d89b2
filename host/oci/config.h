/* What an image's configuration means for a run, as Docker reads it. All of it may be hostile. */
#pragma once

#include "guest/wire/protocol.h"
#include "host/base/error.h"
#include "host/base/json.h"

typedef struct {
    GStrv env;             /* NAME=VALUE */
    GStrv entrypoint, cmd; /* never NULL */
    /* Its USER, by the image's own /etc/passwd and /etc/group, and its WORKDIR. */
    VsAccountPayload account;
} VsOciConfig;

/* `oci` is as in an image's manifest. `user` replaces its USER, unless it is NULL. */
VsOciConfig *vs_oci_config_read(const json_t *oci, const char *user, GError **error);
void vs_oci_config_free(VsOciConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsOciConfig, vs_oci_config_free)
