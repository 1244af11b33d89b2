/* Has skopeo copy an image into an OCI layout. What it reads is hostile, so it runs in a cell,
 * which has a network and a login only for a registry. */
#pragma once

#include "host/oci/reference.h"

/* Works in the empty folder `draft`, and leaves the layout in its VS_SKOPEO_LAYOUT, with stand-ins
 * for the layers that `cache` has. For a registry, sets *digest to the one that it has there. */
bool vs_skopeo_copy(const VsOciReference *source, bool anonymous, const char *cache,
                    const char *draft, char **digest, GError **error);
#define VS_SKOPEO_LAYOUT "layout"
