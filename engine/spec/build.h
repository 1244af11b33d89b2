/* A profile's `build`: a script whose changes become a layer of the image. */
#pragma once

#include "engine/spec/gather.h"
#include "engine/spec/profile.h"

struct VsBuild {
    char *script;
    GStrv names;  /* of its files, or globs, as written */
    char *folder; /* where those are; NULL, until binding, for the current one */
    char *place;  /* of the key, as "FILE:LINE" */
    GStrv env;    /* the packs' and the profile's, and not the options' */
    bool root;
    int64_t timeout_ms;   /* or 0 */
    VsGathered *gathered; /* set by binding */
};

VsDecoder vs_decode_build; /* VsProfileBuild */

/* Sets the spec's `build`, if the profile has one. The spec has its tier, its workspace and only
 * the packs' variables. */
void vs_spec_build(VsSpec *spec, const VsProfile *profile, VsProblems *problems);
void vs_build_free(VsBuild *build);

/* Reads the files that the spec's build names, if it has one. */
bool vs_build_gather(const VsSpec *spec, GError **error);

/* Null, or an object with "run", "files" and "root". */
json_t *vs_build_describe(const VsBuild *build);
/* For a row of text; NULL for no build. */
char *vs_build_words(const VsBuild *build);
