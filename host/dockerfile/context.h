/* The part of a folder that a build gets: what the Dockerfile copies, less what .dockerignore
 * names, .git, and what is secret-shaped. Links stay links, and are never followed. */
#pragma once

#include "host/base/error.h"
#include "host/base/sha256.h"

typedef struct {
    const char *folder;       /* absolute */
    const GPtrArray *sources; /* as in VsDockerfileNeeds */
    const char *ignores;      /* the text of its .dockerignore */
    char *const *include;     /* as for vs_screen_source() */
    bool narrates;            /* even without a copy */
} VsBuildContext;

/* Hashes it. If `copy` is not NULL, also makes that folder of it, and says what was held back. */
bool vs_build_context_read(const VsBuildContext *context, const char *copy,
                           char sha256[VS_SHA256_HEX_SIZE], GError **error);
