/* Builds a Dockerfile with buildah, in a sealed Tier 1 VM that has the run's grants and no secret.
 */
#pragma once

#include "engine/spec/spec.h"

/* From the cache, unless the Dockerfile, its arguments, its base images or the files that it copies
 * have changed. With `only_cached` nothing is pulled or built, and NULL may come with no error. */
VsImage *vs_dockerfile_image(const VsSpec *spec, bool only_cached, bool again, GError **error);
