/* A root that is not one of ours: an OCI image, or what a Dockerfile makes. */
#pragma once

#include "engine/spec/profile.h"
#include "host/oci/oci.h"

struct VsForeign {
    VsOciReference *reference; /* or else: */
    char *dockerfile, *context, *target;
    GStrv arguments;

    const char *entrypoint; /* from --entrypoint, or NULL */
    bool bare_command;      /* the profile's, or a shell: the image's ENTRYPOINT has no part */
    bool prefers_own;       /* its CMD comes before the spec's command */

    /* Set by vs_spec_adopt_image(). */
    VsImage *root;
    GStrv env; /* its ENV, which every other variable overrides */
};

/* Sets the spec's `foreign` if an image is named. Its tier has been applied. */
void vs_spec_foreign(VsSpec *spec, const VsRequest *request, const VsProfile *profile,
                     VsProblems *problems);
void vs_foreign_free(VsForeign *foreign);

/* Takes `root`, and has the spec's account and command follow its configuration. */
bool vs_spec_adopt_image(VsSpec *spec, VsImage *root, GError **error);

/* For a report: null, or its reference or Dockerfile, and its digest once it is cached. */
json_t *vs_foreign_describe(const VsForeign *foreign);
