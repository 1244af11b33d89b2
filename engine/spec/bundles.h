/* Bundles in a run: each is an input that must be staged exactly as its manifest says. */
#pragma once

#include "engine/spec/spec.h"
#include "host/yaml/fields.h"

/* The guest's release: the one `asked` for (may be NULL), or the one that the bundles are for, or
 * the default. It is a problem if a bundle would not install on it. */
const char *vs_bundles_release(char *const *entries, const VsNode *asked, VsProblems *problems);

/* Adds the spec's bundles to its inputs, and VOIDSEAL_BUNDLES to its variables. */
bool vs_bundles_attach(VsSpec *spec, GError **error);

/* Refuses unless each bundle among what was really `staged` (not surveyed) is unchanged. */
bool vs_bundles_judge(const VsSpec *spec, const VsStaged *staged, GError **error);
