/* Learns from a Dockerfile what its build needs from the host. The builder is its real reader:
 * whatever is missed here is just not supplied. The text may be hostile. */
#pragma once

#include "host/base/error.h"

typedef struct {
    char *written, *name; /* before and after its variables are filled in */
} VsBaseImage;

typedef struct {
    GArray *images;     /* of VsBaseImage, each once */
    GPtrArray *sources; /* of char*: paths and globs in the context; "." for all of it */
} VsDockerfileNeeds;

/* Only the stages that `target`, or else the last, depends on. `arguments` are NAME=VALUE. */
VsDockerfileNeeds *vs_dockerfile_scan(const char *text, char *const *arguments, const char *target,
                                      GError **error);
void vs_dockerfile_needs_free(VsDockerfileNeeds *needs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsDockerfileNeeds, vs_dockerfile_needs_free)
