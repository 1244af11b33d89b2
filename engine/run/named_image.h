/* An image that a project's file names. Such a file grants nothing, so the host pulls it only from
 * a well-known public registry, with no login; or from one that the run is granted. */
#pragma once

#include "engine/spec/spec.h"
#include "host/oci/oci.h"

/* With `only_cached` nothing is pulled, and NULL may come with no error. */
VsImage *vs_named_image(const VsSpec *spec, const VsOciReference *reference, bool only_cached,
                        bool again, GError **error);
