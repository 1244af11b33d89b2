/* What a workload asks for, from a profile file or from the run options. Each value is valid by
 * itself and remembers where it was written; the spec judges them together. */
#pragma once

#include "engine/spec/limits.h"
#include "engine/spec/screening.h"
#include "engine/spec/spec.h"
#include "engine/spec/values.h"

typedef struct {
    const VsNode *source;
    const VsNode *name, *sha256; /* or NULL */
} VsProfileInput;

typedef struct {
    const VsNode *script; /* NULL when there is no build */
    GPtrArray *files;     /* of VsNode */
    bool root;
    int64_t timeout_ms;
} VsProfileBuild;

typedef struct {
    VsTree *tree;
    char *path; /* with links resolved; NULL for the options */
    const VsNode *name, *description, *prepare, *setup, *release, *image;
    const VsNode *parameters;                                    /* not yet decoded */
    int64_t tier;                                                /* -1 when absent or invalid */
    GStrv command;                                               /* or NULL */
    GStrv env;                                                   /* NAME=VALUE; or NULL */
    GArray *inputs;                                              /* of VsProfileInput */
    GPtrArray *packages, *packs, *allow, *allow_local, *secrets; /* of VsNode */
    GPtrArray *bundles, *include;                                /* of VsNode */
    GPtrArray *services;                                         /* of VsService */
    bool root, sudo, workspace, screen;
    /* These stand for run options, which vs_options_read() leaves in the request. */
    const VsNode *parent_disk;
    GPtrArray *publish, *no_packs, *yara; /* of VsNode */
    GStrv settings;                       /* NAME=VALUE; or NULL */
    int lacks_history;
    int64_t stop_timeout_ms; /* -1 when absent */
    bool cold, keep_disk, no_state;
    VsReleaseLimits release_limits;
    VsScreeningKeys screening;
    VsLimits limits;
    VsProfileBuild build;
} VsProfile;

/* Holds whatever was valid, even when there are problems. NULL when nothing could be read. */
VsProfile *vs_profile_load(const char *path, VsProblems *problems);

/* An empty profile, to be filled key by key with nodes of its own tree. */
VsProfile *vs_profile_new(void);
void vs_profile_set(VsProfile *profile, const char *key, const VsNode *value, VsProblems *problems);

void vs_profile_free(VsProfile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(VsProfile, vs_profile_free)
