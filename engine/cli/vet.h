/* voidseal vet: a run of the vet profile, on a package that may have to be fetched first. */
#pragma once

#include "engine/run/run.h"

typedef struct {
    bool is_npm;
    char *requirement; /* as npm or pip takes it */
} VsPackage;

int vs_verb_vet(int argc, char **argv);
/* Adds the profile and the package to `options`. A dry run fetches nothing. */
bool vs_vet_complete(VsRunOptions *options, const char *operand, GError **error);
