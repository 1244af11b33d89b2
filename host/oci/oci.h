/* OCI images as guest images. The manifest of one has "oci": its "reference", its "digest", the
 * "cache" of its layers, its "layers" and "config" as in host/oci/layout.h, and the facts of
 * host/flatten/flatten.h. */
#pragma once

#include "host/image/image.h"
#include "host/oci/reference.h"

typedef struct {
    const VsOciReference *source;
    bool anonymous; /* the operator's login is not used, nor an image that was pulled with it */
    bool again;     /* ask the registry, though the tag is cached */
} VsOciPull;

/* From the cache, or else pulled and flattened. */
VsImage *vs_oci_get(const VsOciPull *pull, GError **error);
/* NULL if it is not cached. */
VsImage *vs_oci_find(const VsOciPull *pull);

/* For a VsImageFill: makes the image of the OCI layout that a builder left in `layout`. It may
 * leave out only the layers that the folder `given` has, by their hex digits. `label` stands for
 * its reference. */
bool vs_oci_fill(const char *layout, const char *given, const char *label, const char *volume,
                 json_t *manifest, GError **error);

/* Removes the cached layers that no image has. */
void vs_oci_sweep(void);
